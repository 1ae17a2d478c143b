//! Judges a secure memory by running it.
//!
//! A [`crash::Sweep`] cuts the power wherever the persistent state changes, runs the scheme's real
//! recovery, and checks what survived:
//!
//! ```
//! use sealmem_engine::{Batch, Config, Scheme};
//! use sealmem_oracle::crash::{Options, Outcome, Sweep};
//!
//! let mut requests = Batch::new();
//! (0..10).for_each(|byte| requests.write(0x1000, &[byte; 64]));
//! let sweep = |name| {
//!     let config = Config::new(Scheme::named(name).unwrap(), 1 << 20);
//!     Sweep::new(config, &requests, Options::default())?.run()
//! };
//!
//! assert!(sweep("scue")?.passed());
//! // Each write changes the root and then its leaf, and the power can fail between the two.
//! assert_eq!(sweep("bmt-eager")?.outcomes[Outcome::FalseAlarm], 10);
//! # Ok::<(), sealmem_oracle::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod crash;
mod error;
mod ledger;
mod plain;

pub use error::Error;
