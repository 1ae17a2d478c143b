//! What a connection has done.

/// What one end of a [`Connection`](crate::Connection) has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The bytes of the offers and bodies that this end has begun to send.
    pub sent_bytes: u64,
    /// How often a new link took the place of a lost one.
    pub reconnections: u64,
}
