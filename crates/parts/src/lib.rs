//! What a secure-memory scheme is built from.
//!
//! **A scheme declares what it owns, and every tool works from the declaration.**
//!
//! | To | Start at |
//! |---|---|
//! | Declare parameters, statistics, regions of memory, registers and claims | [`Setup`] |
//! | Choose counters, a MAC and a tree | [`Parts`] |
//! | Bring an update policy | [`Update`] |
//! | Bring a cipher, a MAC or another data path | [`Protection`] |
//! | Bring a recovery | [`Recovering`] |
//! | Read what a scheme declared, and where it lies | [`Layout`], [`Manifest`] |
//!
//! `sealmem-schemes` has the `Scheme` that holds a declaration, and `sealmem-engine` runs it.

#![forbid(unsafe_code)]

mod config_error;
mod controller;
mod counter_mode;
mod dimensions;
mod layout;
mod mac_table;
mod manifest;
pub mod parse;
mod parts;
mod property;
mod protection;
mod recovery;
mod secrets;
mod setup;
mod size;
mod update;

pub use config_error::ConfigError;
pub use controller::Controller;
pub use counter_mode::CounterMode;
pub use dimensions::Dimensions;
pub use layout::{Layout, LevelNames, Location};
pub use mac_table::{MacTable, TagPacking, TagRegion};
pub use manifest::{Manifest, OwnRegion, OwnRegister, Parameter, ParameterValue};
pub use parts::{Parts, Shape, TagSite};
pub use property::Property;
pub use protection::{LineFunction, MacLine, Port, Protection};
pub use recovery::{Check, NodeSet, Recovering, Recovery, RecoveryFailure, Refusal};
#[doc(no_inline)]
pub use sealmem_bus::{Direction, Hardware, Region, Register, Role, Stat, Value};
pub use secrets::Secrets;
pub use setup::Setup;
pub use size::Size;
pub use update::Update;

/// The size of a page, the unit of a memory's size and of host allocation.
pub const PAGE_BYTES: u64 = 4096;
