//! Migratable Merkle Trees: hand secure memory to another process without encrypting it again.
//!
//! ```
//! use mmt_forest::attest::{Authority, Measurement, Node};
//! use mmt_forest::{ForestConfig, Monitor, Options, Outcome};
//!
//! let folder = tempfile::tempdir()?;
//! let anywhere = "127.0.0.1:0".parse()?;
//! let authority = Authority::open(folder.path())?;
//! let machine = authority.machine()?;
//! let authority = authority.serve(anywhere, |_, _| {})?;
//! let launch = || -> Result<_, mmt_forest::Error> {
//!     let node = Node::enrol(&machine, Measurement::default(), authority.address())?;
//!     Ok(Monitor::new(node, ForestConfig::new())?.launch(Measurement::of("my enclave")))
//! };
//! let alice = launch()?;
//! let bob = launch()?;
//! let listener = bob.listen(anywhere, Options::new())?;
//! let to_bob = alice.connect(listener.address(), Options::new())?;
//! let from_alice = listener.accept()?;
//!
//! let mut letter = alice.allocate(14)?;
//! letter.write(0, b"attack at dawn")?;
//! assert!(matches!(to_bob.send(letter, 0).wait(), Outcome::Moved));
//!
//! let mut letter = from_alice.receive()?.into_writable().unwrap();
//! letter.write(10, b"dusk")?;
//! assert_eq!(letter.to_vec()?, b"attack at dusk");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Ciphertext, MACs and tree nodes travel as they lie in memory, and only the roots are sealed. There is never
//! more than one writable copy of a tree, whatever the network does and whichever process dies. The design is
//! that of "Efficient Distributed Secure Memory with Migratable Merkle Tree".
//!
//! | To | Start at |
//! |---|---|
//! | Run enclaves, and hold memory by capability | [`Monitor`], [`Enclave`], [`Writable`] |
//! | Move or copy memory to another process | [`Connection`] |
//! | See physical memory as the host or an adversary does | [`Forest`] |

#![forbid(unsafe_code)]

mod channel;
mod connection;
mod error;
mod forest;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod fuzzing;
mod memory_kind;
mod monitor;
mod phase;
mod protocol;
mod stats;
mod wire;

pub use channel::Channel;
pub use connection::{Connection, Copying, Listener, Message, Moving, Options, Outcome};
pub use error::Error;
pub use forest::{Forest, ForestConfig, GlobalAddress};
pub use memory_kind::MemoryKind;
pub use monitor::{Enclave, Monitor, Object, ObjectId, Writable};
pub use phase::{Phase, PhaseObserver};
pub use protocol::{Refusal, RootState};
pub use sealmem_attest as attest;
pub use sealmem_engine as engine;
pub use stats::Stats;
