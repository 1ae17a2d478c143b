//! The module `sealmem._native`. The package in `python/sealmem` gives it its public face.
//!
//! The doc comments of its classes are their Python docstrings. `python/sealmem/_native.pyi` has their types.

mod background;
mod black_box;
mod errors;
mod golden;
mod memory;
mod records;
mod scoreboard;
mod settings;
mod tables;
mod traces;

use std::ffi::OsString;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyMemoryView};
use sealmem::cli::Script;
use sealmem::{LINE_BYTES, Line, LineAddr};

use crate::errors::UsageError;

/// The native half of sealmem.
#[pymodule]
mod _native {
    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::{
        black_box::Wire,
        golden::{Model, Suite},
        memory::SecureMemory,
        records::{Fields, Record},
        run_command,
        scoreboard::Scoreboard,
        tables::{check, crash, replay, sweep},
    };
}

/// Runs the command line as the script at `path`, and gives its exit code.
#[pyfunction]
fn run_command(py: Python<'_>, path: PathBuf, arguments: Vec<OsString>, library: PathBuf) -> u8 {
    py.detach(|| sealmem::cli::run_script(Script { path, arguments, library }))
}

/// The bytes of any object that has a buffer, such as a `memoryview` or a numpy array.
#[derive(Debug)]
struct Buffer(PyBackedBytes);

impl<'py> FromPyObject<'_, 'py> for Buffer {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyBytes>() {
            Ok(bytes) => Ok(Self(bytes.to_owned().into())),
            Err(_) => Ok(Self(PyMemoryView::from(&object)?.call_method0("tobytes")?.extract()?)),
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A panic has already reached Python as an exception, so a poisoned lock is no news.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The line that starts at `address`.
fn line_at(address: u64) -> PyResult<LineAddr> {
    let line = LineAddr::containing(address);
    if line.address() != address {
        return Err(UsageError::new_err(format!(
            "{address:#x} is not the start of a line; give a multiple of {LINE_BYTES}"
        )));
    }
    Ok(line)
}

fn line_of(bytes: &[u8]) -> PyResult<Line> {
    let whole = <[u8; LINE_BYTES]>::try_from(bytes);
    whole.map(Line::from).map_err(|_| {
        UsageError::new_err(format!("a line has {LINE_BYTES} bytes, not {}", bytes.len()))
    })
}
