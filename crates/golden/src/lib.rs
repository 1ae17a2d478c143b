//! A golden model to step beside hardware: one request in, every transfer and intermediate value out.
//!
//! ```
//! use sealmem_engine::{Config, Keys, LineAddr, Scheme};
//! use sealmem_golden::{Model, Request, StepOutcome};
//!
//! let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
//! let mut model = Model::new(Config::new(Scheme::sgx(), 96 << 20), keys)?;
//!
//! let record = model.step(&Request::Write { address: 0x40, data: vec![7; 64] })?;
//! let counter = record.find("op=counter")?.next().unwrap();
//! assert_eq!((counter.number("address")?, counter.number("new")?), (Some(0x600_0040), Some(2)));
//! record.write_json_line(&mut std::io::sink())?;
//!
//! // Through the back door, flip one bit of the ciphertext.
//! let line = LineAddr::containing(0x40);
//! let mut forged = model.peek(line)?;
//! forged.as_bytes_mut()[0] ^= 1;
//! model.poke(line, &forged)?;
//! let record = model.step(&Request::Read { address: 0x40, length: 64 })?;
//! assert_eq!(record.outcome(), StepOutcome::Violation);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The model is the engine itself, with an observer that hears its values. [`Model::tree`] drives a
//! tree with no data beneath it. [`Fields::check`] compares one value in lock-step, and a
//! [`Scoreboard`] checks a design that orders its transfers in its own way. A [`Suite`] gives the requests and the
//! attacks to test it with.
//!
//! Records hold plaintext, pads and hashes that reveal the keys, so use only test keys.

#![forbid(unsafe_code)]

mod coverage;
mod difference;
mod error;
mod fields;
mod mismatch;
mod model;
mod orders;
mod place;
mod query;
mod record;
mod recorder;
mod request;
mod schema;
mod scoreboard;
mod suite;
mod tap;
mod value;

pub use coverage::Goal;
pub use error::Error;
pub use fields::Fields;
pub use mismatch::Mismatch;
pub use model::Model;
pub use record::Record;
pub use request::{Request, StepOutcome};
pub use scoreboard::{Ignored, Scoreboard};
pub use sealmem_engine as engine;
pub use suite::Suite;
pub use value::Value;
