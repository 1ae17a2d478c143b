//! Opening the traces that `sealmem._traces` describes.

use std::io::Cursor;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sealmem::replay::Settings;
use sealmem::trace::{Arrays, Format, Pattern, Sharing, Syntax, Trace};

use crate::errors::{Raise, TraceError};

/// The trace of each core, and how to read them.
#[derive(Debug, FromPyObject)]
pub(crate) struct Sources {
    cores: Vec<Source>,
    format: Option<String>,
    columns: Option<String>,
    shared: bool,
}

#[derive(Debug, FromPyObject)]
enum Source {
    /// A file, a folder or `workload:NAME`.
    Path(PathBuf),
    /// A DataFrame, which the reader of CSV then treats as it does a file.
    Table { csv: PyBackedBytes },
    /// A byte for each direction, and otherwise 64-bit words in the host's order.
    Arrays {
        addresses: PyBackedBytes,
        writes: PyBackedBytes,
        sizes: Option<PyBackedBytes>,
        gaps: Option<PyBackedBytes>,
        cycles: Option<PyBackedBytes>,
    },
}

impl Sources {
    pub(crate) fn open(self, settings: &Settings) -> PyResult<Trace> {
        let syntax = match (&self.format, &self.columns) {
            (None, None) => Syntax::Detected,
            (Some(name), None) => Syntax::Format(Format::named(name).ok_or_else(|| {
                TraceError::new_err(format!(
                    "there is no format `{name}`; `sealmem trace formats` lists them"
                ))
            })?),
            (None, Some(columns)) => Syntax::Columns(columns.parse().map_err(Raise::raise)?),
            (Some(_), Some(_)) => {
                return Err(TraceError::new_err(
                    "give a trace its format or its columns, and not both",
                ));
            }
        };
        let traces = self.cores.into_iter().map(|source| source.open(&syntax, settings));
        let sharing = if self.shared { Sharing::Threads } else { Sharing::Processes };
        Trace::from_cores(traces.collect::<PyResult<_>>()?, sharing).map_err(Raise::raise)
    }
}

impl Source {
    fn open(self, syntax: &Syntax, settings: &Settings) -> PyResult<Trace> {
        let trace = match self {
            Self::Path(path) => match Pattern::of_source(&path.to_string_lossy()) {
                Some(pattern) => {
                    return settings.workload(pattern.map_err(Raise::raise)?).map_err(Raise::raise);
                }
                None => Trace::open(path, syntax.clone()),
            },
            Self::Table { csv } => {
                Trace::from_reader("DataFrame", Cursor::new(csv), Some(Format::Csv))
            }
            Self::Arrays { addresses, writes, sizes, gaps, cycles } => {
                let arrays = Arrays {
                    addresses: words(addresses),
                    writes: writes.iter().map(|byte| *byte != 0).collect(),
                    sizes: sizes.map(words),
                    gaps: gaps.map(words),
                    cycles: cycles.map(words),
                };
                Trace::from_arrays("arrays", arrays)
            }
        };
        trace.map_err(Raise::raise)
    }
}

fn words(bytes: PyBackedBytes) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}
