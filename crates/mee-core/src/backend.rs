//! The back ends, and the choice among them.
//!
//! All of the crate's `unsafe` is below this module: calls into code that needs CPU features, and
//! vector loads and stores.

#![allow(unsafe_code)]

use core::fmt;
use core::str::FromStr;

#[cfg(target_arch = "x86_64")]
mod aesni;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod armv8;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dispatch;
mod portable;
mod prefetch;
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
mod schedule;
#[cfg(target_arch = "x86_64")]
pub(crate) mod sha_avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod sha_avx512;
#[cfg(target_arch = "x86_64")]
mod shani;

pub(crate) use dispatch::Dispatch;
#[cfg(target_arch = "x86_64")]
pub(crate) use shani::ShaNi;

/// What a kernel does to a line. These are constants because an enum cannot be a const parameter.
pub(crate) mod job {
    /// Apply the pad; the tag is meaningless.
    pub(crate) const PAD: u8 = 0;
    /// Apply the pad and tag the result.
    pub(crate) const SEAL: u8 = 1;
    /// Tag the line and then apply the pad.
    pub(crate) const OPEN: u8 = 2;
}

/// An implementation of the cryptography. All give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The `aes` crate and integer multiplication. It runs anywhere.
    Portable,
    /// AES-NI and PCLMULQDQ on x86-64, with AVX2 if the CPU has that.
    Aesni,
    /// VAES and VPCLMULQDQ on x86-64 with AVX2.
    Vaes256,
    /// VAES and VPCLMULQDQ on x86-64 with AVX-512.
    Vaes,
    /// AES and PMULL on 64-bit ARM.
    Armv8,
}

/// Why a back end cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// No back end has that name.
    #[error("no such back end; this CPU can run {}", Available)]
    Unknown,
    /// This CPU lacks the back end's instructions.
    #[error("this CPU cannot run the {0} back end; it can run {others}", others = Available)]
    Unavailable(Backend),
}

impl Backend {
    /// The environment variable that forces a back end.
    pub const VARIABLE: &str = "SEALMEM_BACKEND";

    const SLOWEST_FIRST: [Self; 5] =
        [Self::Portable, Self::Armv8, Self::Aesni, Self::Vaes256, Self::Vaes];

    /// The back ends that this CPU can run, slowest first.
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        Self::SLOWEST_FIRST.into_iter().filter(|backend| dispatch::cpu_runs(*backend))
    }

    /// The fastest back end that this CPU can run.
    pub fn fastest() -> Self {
        Self::available().next_back().unwrap_or(Self::Portable)
    }

    /// The back end that [`VARIABLE`](Self::VARIABLE) forces, if it is set and not empty.
    ///
    /// # Errors
    /// If it names no back end, or one that this CPU cannot run.
    #[cfg(feature = "std")]
    pub fn from_env() -> Result<Option<Self>, BackendError> {
        let Some(name) = std::env::var_os(Self::VARIABLE).filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let backend = name.to_string_lossy().parse()?;
        if dispatch::cpu_runs(backend) {
            Ok(Some(backend))
        } else {
            Err(BackendError::Unavailable(backend))
        }
    }

    /// The back end that is [forced](Self::from_env), or else the fastest.
    ///
    /// # Errors
    /// As for [`from_env`](Self::from_env).
    #[cfg(feature = "std")]
    pub fn chosen() -> Result<Self, BackendError> {
        Ok(Self::from_env()?.unwrap_or_else(Self::fastest))
    }

    /// Calls `work`, compiled for the CPUs that run this back end. It changes no result.
    ///
    /// Put a hot loop inside, and mark the closure and what it calls `#[inline(always)]`. With AVX2 or AVX-512,
    /// a line then moves in two instructions or one, and the cipher is inlined.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        dispatch::run(self, work)
    }

    /// The name that [`VARIABLE`](Self::VARIABLE) and reports use.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Aesni => "aesni",
            Self::Vaes256 => "vaes256",
            Self::Vaes => "vaes",
            Self::Armv8 => "armv8",
        }
    }
}

impl FromStr for Backend {
    type Err = BackendError;

    fn from_str(name: &str) -> Result<Self, BackendError> {
        let named = |backend: &Self| backend.name().eq_ignore_ascii_case(name);
        Self::SLOWEST_FIRST.into_iter().find(named).ok_or(BackendError::Unknown)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Displays as the list of available back ends.
struct Available;

impl fmt::Display for Available {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Backend::available().enumerate().try_for_each(|(place, backend)| {
            write!(f, "{}{backend}", if place == 0 { "" } else { ", " })
        })
    }
}

/// Reduces a carry-less product of two words modulo x^64 + x^4 + x^3 + x + 1.
#[inline(always)]
fn reduce(product: u128) -> u64 {
    let high = (product >> 64) as u64;
    let low = product as u64;
    // Folding `high` down pushes these bits out at the top, to be folded in turn. Bit 127 of a
    // product is never set, so nothing comes from the x term.
    let folded = high ^ (high >> 61) ^ (high >> 60);
    low ^ folded ^ (folded << 1) ^ (folded << 3) ^ (folded << 4)
}
