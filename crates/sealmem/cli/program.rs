//! The program that the command line is running as.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::cli::failure::Failure;

/// The hidden command that makes this program a worker of another.
pub(crate) const WORKER_ARGUMENTS: [&str; 2] = ["forest", "worker"];

static SCRIPT: OnceLock<Script> = OnceLock::new();

/// A script that runs the command line from a library, as the command in the Python package does. The process is then
/// an interpreter, whose own file and arguments mean nothing to us.
#[derive(Clone, Debug)]
pub struct Script {
    /// The script's file, which can be started again as a worker.
    pub path: PathBuf,
    /// The arguments after that.
    pub arguments: Vec<OsString>,
    /// The file that holds this code. A sweep keeps the results of one such build apart from another's.
    pub library: PathBuf,
}

pub(super) fn set(script: Script) {
    SCRIPT.get_or_init(|| script);
}

pub(crate) fn script() -> Option<&'static Script> {
    SCRIPT.get()
}

/// Its name as it was typed, and then its arguments.
pub(crate) fn arguments() -> Vec<OsString> {
    match script() {
        Some(script) => {
            [script.path.clone().into()].into_iter().chain(script.arguments.clone()).collect()
        }
        None => env::args_os().collect(),
    }
}

/// The file that starts it again.
pub(crate) fn file() -> Result<PathBuf, Failure> {
    let path = script().map_or_else(env::current_exe, |script| std::path::absolute(&script.path));
    path.map_err(|error| Failure::trouble(format!("cannot find this program's file: {error}")))
}
