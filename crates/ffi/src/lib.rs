//! The [golden model](sealmem_golden) for C, and for SystemVerilog over DPI-C.
//!
//! ```
//! use std::mem::MaybeUninit;
//!
//! use sealmem_ffi::*;
//!
//! let mut config = MaybeUninit::uninit();
//! let mut model = MaybeUninit::uninit();
//! let mut text = [0; 4];
//! // SAFETY: each buffer has its length, and each output is read after it was written.
//! unsafe {
//!     assert_eq!(sealmem_config_new(c"sgx".as_ptr(), Some(&mut config)), SEALMEM_OK);
//!     assert_eq!(sealmem_model_new(config.assume_init(), Some(&mut model)), SEALMEM_OK);
//!     let config = config.assume_init();
//!     let model = model.assume_init();
//!     assert_eq!(sealmem_write(model, 0x40, b"seal".as_ptr(), 4), SEALMEM_OK);
//!     assert_eq!(sealmem_read(model, 0x40, text.as_mut_ptr(), 4), SEALMEM_OK);
//!     sealmem_model_free(model);
//!     sealmem_config_free(config);
//! }
//! assert_eq!(&text, b"seal");
//! ```
//!
//! `include/sealmem.h` and `include/sealmem_pkg.sv` are generated from this crate. The interface has no
//! structure, and fields are asked for by name, so it can grow without breaking a caller.
//!
//! # Safety
//! Every unsafe function has one contract. A pointer to a string is null or ends in a zero. A pointer
//! to bytes is null or has the `length` that follows it, and nothing else uses them during the call.
//! A pointer to a number is null or has room for it. Handles are looked up and never followed, so
//! any value is safe.

#![allow(unsafe_code, reason = "this is the C interface")]
#![allow(clippy::missing_safety_doc, reason = "the one contract is above, and in the header")]

mod handles;
mod pointers;
mod status;

// The header lists functions in the order of their modules.
mod config;
mod model;
mod record;

mod back_door;
mod declared;
mod scoreboard;

mod controller;
mod security_engine;

pub use back_door::*;
pub use config::*;
pub use controller::*;
pub use declared::*;
pub use model::*;
pub use record::*;
pub use scoreboard::*;
pub use security_engine::*;
pub use status::*;
