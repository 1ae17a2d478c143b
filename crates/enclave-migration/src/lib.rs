//! Live migration of an emulated enclave, with a downtime that does not grow with its heap.
//!
//! ```
//! use enclave_migration::attest::{Authority, Measurement, Node};
//! use enclave_migration::{Config, Destination, Enclave, Method, Options, Region};
//!
//! let folder = tempfile::tempdir()?;
//! let anywhere = "127.0.0.1:0".parse()?;
//! let authority = Authority::open(folder.path())?;
//! let machine = authority.machine()?;
//! let authority = authority.serve(anywhere, |_, _| {})?;
//! let enrol = || Node::enrol(&machine, Measurement::default(), authority.address());
//!
//! // Its globals are the handle of one region.
//! let software = Measurement::of("my enclave");
//! let enclave = Enclave::launch(Config::new(software, 64 << 20), |heap| {
//!     let letter = heap.allocate(14)?;
//!     heap.write(letter, 0, b"attack at dawn").map(|()| letter)
//! })?;
//!
//! let destination = Destination::listen(&enrol()?, anywhere, software, Options::new())?;
//! let departure = enclave.migrate(&enrol()?, destination.address(), Method::RootHandoff, Options::new())?;
//! let (moved, arrival) = destination.accept::<Region>()?;
//!
//! let call = moved.enter()?;
//! let mut text = [0; 14];
//! call.read(*call.globals(), 0, &mut text)?;
//! assert_eq!(&text, b"attack at dawn");
//!
//! arrival.wait()?;
//! departure.wait().into_result()?;
//! assert!(enclave.enter().is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An enclave never runs in two places, whatever the network does and whichever process dies. [`Method::PostCopy`]
//! is ConstMig, from "Secure and Efficient Migration of Large Enclaves in a Data Center".
//!
//! | To | Start at |
//! |---|---|
//! | Write an application that can migrate | [`Enclave`], [`Call`], [`Heap`] |
//! | Send it away | [`Enclave::migrate`], [`Method`] |
//! | Take it in | [`Destination`], [`Tracker`] |

mod batch;
mod destination;
mod enclave;
mod error;
mod heap;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod keys;
mod metadata;
mod options;
mod pages;
mod protocol;
mod source;
mod stats;
mod task;
mod vector;
mod wire;
mod wrapping;

pub use destination::{Arrival, Destination};
pub use enclave::{Call, Config, Enclave};
pub use error::Error;
pub use heap::{Heap, Region};
pub use options::{Method, Options, Tracker};
pub use sealmem_attest as attest;
pub use sealmem_engine as engine;
pub use source::{Departure, MigrationOutcome};
pub use stats::Stats;
