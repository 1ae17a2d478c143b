//! The cryptography of Intel's Memory Encryption Engine (MEE), bit for bit.
//!
//! ```
//! use mee_core::{Cipher, Keys, Lfsr56, Line, LineAddr, Nonce};
//!
//! let cipher = Cipher::new(&Keys::from_bytes([1; 16], [2; 16], [3; 64]));
//! let version = Lfsr56::INIT.successor().expect("a new counter is not exhausted");
//! let nonce = Nonce::new(LineAddr::containing(0x1000), version);
//!
//! let mut line = Line::from([0x5a; 64]);
//! let tag = cipher.seal(nonce, &mut line);
//!
//! let mut forged = line;
//! forged.as_bytes_mut()[0] ^= 1;
//! assert!(cipher.open(nonce, &mut forged, tag).is_err());
//!
//! cipher.open(nonce, &mut line, tag)?;
//! assert_eq!(line, Line::from([0x5a; 64]));
//! # Ok::<(), mee_core::CipherError>(())
//! ```
//!
//! The design is from Shay Gueron's "A Memory Encryption Engine Suitable for General Purpose
//! Processors". [`reference`](mod@reference) states it in plain code, and every [`Backend`] is
//! tested against that. The paper leaves byte order open; ours was not compared with Intel
//! hardware.
//!
//! A [`Suite`] puts other MACs, and the hashes of a Merkle tree, beside the same encryption.
//!
//! **A nonce must never be used twice under one key.** One repeat reveals plaintext and lets an
//! adversary forge other lines. This crate leaves that to its caller; `sealmem-engine` does it
//! for you.

#![no_std]

#[cfg(feature = "std")]
extern crate std;

mod backend;
mod bounds;
mod cipher;
mod claim;
mod counter;
mod digest;
mod keys;
mod line;
mod nonce;
pub mod reference;
mod sha256;
mod suite;
mod tag;

pub use backend::{Backend, BackendError};
pub use bounds::Bounds;
pub use cipher::{Cipher, CipherError};
pub use claim::{Claim, Stored};
pub use counter::Lfsr56;
pub use digest::{Digest, TreeHash};
pub use keys::Keys;
pub use line::{LINE_BYTES, Line, LineAddr};
pub use nonce::{ByteOrder, Nonce, TagNonce, Wiring};
pub use suite::{Mac, Suite};
pub use tag::Tag;

/// The 56 bits of a word that hold a counter or a tag.
const LOW_56: u64 = (1 << 56) - 1;
