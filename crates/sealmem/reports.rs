//! What `sealmem crash` and `sealmem check` found, and the tables that they print with `--csv`.

mod check;
mod crash;
mod search;

pub use self::check::{CheckReport, Checked};
pub use self::crash::CrashReport;
pub use self::search::Search;
