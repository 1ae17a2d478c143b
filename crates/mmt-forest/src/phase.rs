//! The parts of a transfer, for whoever wants to time them.

use std::sync::Arc;

/// A part of a transfer. The two ends work at once, so their phases overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// The sender writes back its nodes and takes the roots.
    Seal,
    /// The sender verifies and decrypts its secure memory, for the secure channel.
    MemoryRead,
    /// The sender's AES-GCM, over an offer or the secure channel's body.
    Encrypt,
    /// The sender writes to the socket, or waits to.
    Send,
    /// The receiver reads a body from the socket, or waits to.
    Receive,
    /// The receiver's AES-GCM, over the secure channel's body.
    Decrypt,
    /// The receiver encrypts into new trees, for the secure channel.
    MemoryWrite,
    /// The receiver verifies a closure from its roots.
    Verify,
}

/// It is told when one end of a connection [begins and ends each phase](crate::Options::observe). A phase may come many times
/// in one transfer.
pub trait PhaseObserver: Send + Sync {
    /// The calling thread begins `phase`.
    fn begin(&self, phase: Phase);
    /// The calling thread has ended it.
    fn end(&self, phase: Phase);
}

/// A connection's observer, if it has one.
#[derive(Clone, Default)]
pub(crate) struct Observer(pub(crate) Option<Arc<dyn PhaseObserver>>);

impl Phase {
    /// Every phase, the sender's first.
    pub const ALL: &[Self] = &[
        Self::Seal,
        Self::MemoryRead,
        Self::Encrypt,
        Self::Send,
        Self::Receive,
        Self::Decrypt,
        Self::MemoryWrite,
        Self::Verify,
    ];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Seal => "seal",
            Self::MemoryRead => "memory_read",
            Self::Encrypt => "encrypt",
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Decrypt => "decrypt",
            Self::MemoryWrite => "memory_write",
            Self::Verify => "verify",
        }
    }
}

impl Observer {
    pub(crate) fn begin(&self, phase: Phase) {
        if let Some(observer) = &self.0 {
            observer.begin(phase);
        }
    }

    pub(crate) fn end(&self, phase: Phase) {
        if let Some(observer) = &self.0 {
            observer.end(phase);
        }
    }

    pub(crate) fn during<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        self.begin(phase);
        let result = work();
        self.end(phase);
        result
    }
}
