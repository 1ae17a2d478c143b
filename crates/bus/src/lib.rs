//! The way from a secure chip to untrusted memory, and all that outlasts a power cut.
//!
//! A [`Bus`] joins a [`Store`], which the adversary owns, and an [`Observer`], which hears each step of
//! the modelled hardware. It holds the write queue and the persistent [`Register`]s, and makes atomic
//! [`Group`]s of what is written to both. A scheme reaches it through [`Hardware`].
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use mee_core::{Line, LineAddr};
//! use sealmem_bus::{Bus, Graph, Role};
//!
//! // Copy a line. The write waits for the read.
//! let mut bus = Bus::new(BTreeMap::new(), Graph::new());
//! let mut line = Line::ZERO;
//! let arrived = bus.read(Role::Data, LineAddr::from_number(1), &mut line)?;
//! bus.write(Role::Data, LineAddr::from_number(2), &line, [arrived])?;
//!
//! let steps = bus.observer_mut().take();
//! assert_eq!(steps[1].after, [steps[0].stamp]);
//! # Ok::<(), sealmem_bus::BusError>(())
//! ```

#![forbid(unsafe_code)]

mod bus;
mod deferred;
mod error;
mod event;
mod graph;
mod hardware;
mod journal;
mod observer;
mod persistent;
mod probe;
mod queue;
mod registers;
mod side_band;
mod store;
mod value;

pub use bus::Bus;
pub use deferred::{DeferredChecks, FailedCheck};
pub use error::BusError;
pub use event::{Direction, Event, Role};
pub use graph::{Graph, GraphStep};
pub use hardware::{Hardware, Region, Stat};
pub use journal::{Group, Persist};
pub use observer::{Observer, Stamp};
pub use persistent::Persistent;
pub use probe::Probe;
pub use queue::QueueConfig;
pub use registers::{Field, Register, Registers};
pub use side_band::SideBand;
pub use store::Store;
pub use value::Value;
