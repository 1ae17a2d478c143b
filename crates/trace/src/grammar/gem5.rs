//! gem5's text: its packet traces as its decoder prints them, and three of its debug logs.

mod debug;
mod packets;

pub(crate) use self::debug::is_gem5_line;
pub(super) use self::debug::{exec, memory_access, memory_controller};
pub(super) use self::packets::reading as packets;
