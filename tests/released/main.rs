//! Programs that follow a release's user docs keep working. Each release has a folder here, which never changes:
//!
//! | In it | Tested by |
//! |---|---|
//! | `examples/`, in Rust | This file, which compiles them and runs their tests |
//! | `examples/`, in C and SystemVerilog | `.ci/hardware` |
//! | `programs.md`, the Rust in its manual | The facade's doc tests |
//! | `docs/`, the commands in its manual | `tests/cli/docs.rs` |

#![cfg(test)]
#![allow(warnings, reason = "these programs cannot be changed to please a later lint")]

#[path = "0.1.0/examples"]
mod release_0_1_0 {
    mod check_policy;
    mod key_value;
    mod migratable;
    mod own_commands;
    mod own_counters;
    mod own_policy;
}
