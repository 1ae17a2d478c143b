//! Emulated remote attestation: machines, an authority that admits them, and attested links between them.
//!
//! ```
//! use std::sync::mpsc;
//!
//! use sealmem_attest::{Authority, Measurement, Node};
//!
//! let folder = tempfile::tempdir()?;
//! let anywhere = "127.0.0.1:0".parse()?;
//! let authority = Authority::open(folder.path())?;
//! let machine = authority.machine()?;
//! let authority = authority.serve(anywhere, |_, _| {})?;
//! let enrol = || Node::enrol(&machine, Measurement::default(), authority.address());
//! let alice = enrol()?;
//! let bob = enrol()?;
//!
//! let (links, accepted) = mpsc::channel();
//! let server = bob.listen(anywhere, move |_, link| _ = links.send(link))?;
//! alice.connect(server.address())?.send(b"hello")?;
//!
//! let mut link = accepted.recv()??;
//! assert_eq!(link.peer().identity(), alice.identity());
//! assert_eq!(link.receive(100)?, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! **It is emulated.** A machine's key is a file, and a node says what its own measurement is. Whoever has
//! that file can claim to run anything.

#![forbid(unsafe_code)]

mod authority;
mod enrolment;
mod error;
mod evidence;
mod files;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod fuzzing;
mod identity;
mod keys;
mod link;
mod machine;
mod node;
mod server;
mod socket;
mod tls;
pub mod transport;
mod wire;

pub use authority::Authority;
pub use error::{Error, Refusal};
pub use identity::{Identity, MachineId, Measurement, Peer};
pub use link::{Closer, Link, LinkReader, LinkWriter, SealedFrame, UnopenedFrame};
pub use machine::Machine;
pub use node::Node;
pub use server::Server;
