//! The one thing about signals that safe Rust cannot ask.

#![allow(unsafe_code, reason = "one read-only call of `sigaction`")]

/// Whether this process ignores SIGHUP, as it does under `nohup`. A program that catches signals in order to
/// [remove its temporaries](crate::remove_temporaries) should then leave that one alone.
pub fn is_hangup_ignored() -> bool {
    // SAFETY: `sigaction` is a plain C struct, for which all zeros are a valid value.
    let mut current: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with a null new action the call changes nothing, and only writes to `current`.
    let status = unsafe { libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current) };
    status == 0 && current.sa_sigaction == libc::SIG_IGN
}
