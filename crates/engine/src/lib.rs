//! [`SecureMemory`]: encrypted, authenticated, replay-protected memory over an untrusted store.
//!
//! ```
//! use sealmem_engine::{Config, Error, LineAddr, Scheme, SecureMemory};
//!
//! let mut memory = SecureMemory::new(Config::new(Scheme::sgx(), 96 << 20))?;
//! memory.write(0x1000, b"attack at dawn")?;
//!
//! let mut text = [0; 14];
//! memory.read(0x1000, &mut text)?;
//! assert_eq!(&text, b"attack at dawn");
//!
//! // The adversary owns the store, and flips one bit of ciphertext.
//! memory.store_mut().get_mut(LineAddr::containing(0x1000))?.as_bytes_mut()[0] ^= 1;
//! assert!(matches!(memory.read(0x1000, &mut text), Err(Error::Integrity(_))));
//! assert!(matches!(memory.write(0, b"anything"), Err(Error::Locked)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`SecureMemory::crash`] cuts the power, and [`PoweredOff::recover`] runs the scheme's recovery.
//!
//! This emulates a chip. Its keys and caches are in this process's own memory, which nothing here
//! protects.

mod batch;
mod builder;
mod chip;
mod config;
mod config_json;
mod datapath;
mod dump;
mod error;
mod frames;
mod mapped;
mod memory;
mod power;
mod recovery;
mod span;
mod sparse;
mod threads;

pub use batch::{Batch, BatchError};
pub use builder::Builder;
pub use chip::Chip;
pub use config::Config;
pub use dump::{DumpDir, DumpError};
pub use error::{Error, Violation};
pub use integrity_tree::{
    CacheConfig, Counters, Family, FastPath, FastPaths, Position, Reencryption, Replacement,
};
pub use mapped::MappedStore;
pub use mee_core::{Backend, Keys, LINE_BYTES, Line, LineAddr, Mac, Nonce, TreeHash};
pub use memory::{Checker, SecureMemory};
pub use power::PoweredOff;
pub use recovery::{
    IncrementalRecovery, Layered, Recovered, RecoveryCost, RecoveryError, Unrecovered,
};
pub use sealmem_bus::*;
pub use sealmem_parts::*;
pub use sealmem_schemes::*;
pub use sparse::SparseStore;
pub use threads::ensure_threads;
pub use {integrity_tree, mee_core};
