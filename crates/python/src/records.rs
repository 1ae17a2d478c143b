//! The classes `Record` and `Fields`.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use sealmem::golden::{self, Value};

use crate::Buffer;
use crate::errors::Raise;

/// All that one step of a `Model` did.
#[derive(Debug)]
#[pyclass(frozen, module = "sealmem")]
pub(crate) struct Record(pub(crate) golden::Record);

#[pymethods]
impl Record {
    /// Its place among its model's steps, from 0.
    #[getter]
    fn number(&self) -> u64 {
        self.0.number()
    }

    /// How it ended: "ok", "violation", "exhausted", "locked" or "unrecoverable".
    #[getter]
    fn outcome(&self) -> &'static str {
        self.0.outcome().name()
    }

    /// Why the outcome is not "ok".
    #[getter]
    fn explanation(&self) -> Option<&str> {
        self.0.explanation()
    }

    /// The bytes that a read or a tree gave, if it gave any.
    #[getter]
    fn response(&self) -> Option<&[u8]> {
        self.0.response()
    }

    /// Its own fields, such as `request`, `address` and `data_bytes`.
    #[getter]
    fn fields(&self) -> Fields {
        Fields(self.0.fields().clone())
    }

    /// Its operations, in order. With a `query` like "op=transfer level=0", only those that have all of those values.
    ///
    /// A query that no operation could meet raises `UsageError`, so that a bench cannot pass by finding nothing.
    #[pyo3(signature = (query=""))]
    fn find(&self, query: &str) -> PyResult<Vec<Fields>> {
        Ok(self.0.find(query).map_err(Raise::raise)?.cloned().map(Fields).collect())
    }

    /// The record as a line of the log that `sealmem steps` writes.
    fn to_json(&self) -> PyResult<String> {
        let mut line = Vec::new();
        self.0.write_json_line(&mut line)?;
        Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
    }

    fn __repr__(&self) -> String {
        format!(
            "<Record {}: {}, {} operations>",
            self.0.number(),
            self.0.outcome(),
            self.0.operations().len()
        )
    }
}

/// The named values of a `Record`, or of one of its operations. `fields["tag"]` gives one, and `dict(fields)` all.
#[derive(Debug)]
#[pyclass(frozen, mapping, module = "sealmem")]
pub(crate) struct Fields(golden::Fields);

/// A value of the design under test.
#[derive(FromPyObject)]
enum Actual {
    Number(u64),
    Bytes(Buffer),
}

#[pymethods]
impl Fields {
    fn __getitem__(&self, py: Python<'_>, name: &str) -> PyResult<Py<PyAny>> {
        match self.0.get(name).map_err(|error| PyKeyError::new_err(error.to_string()))? {
            Value::Flag(flag) => flag.into_py_any(py),
            Value::Bytes(bytes) => bytes.into_py_any(py),
            Value::Name(name) => name.into_py_any(py),
            number_or_absent => number_or_absent.number().into_py_any(py),
        }
    }

    /// The names of the fields.
    fn keys(&self) -> Vec<&'static str> {
        self.0.iter().map(|(name, _)| name).collect()
    }

    /// Raises `MismatchError` unless the field called `name` is `actual`. The message names the record, the address and
    /// the field.
    fn check(&self, name: &str, actual: Actual) -> PyResult<()> {
        let actual = match actual {
            Actual::Number(number) => Value::Word(number),
            Actual::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
        };
        self.0.check(name, actual).map_err(Raise::raise)
    }

    fn __repr__(&self) -> String {
        let each = Vec::from_iter(self.0.iter().map(|(name, value)| format!("{name}={value}")));
        format!("<Fields {}>", each.join(" "))
    }
}
