//! Saying exactly what diverged.

use std::fmt;

use crate::Value;

/// The first difference between a design and the model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The number of the record that it was compared with, or of the latest.
    pub record: Option<u64>,
    /// The address of the line or the request.
    pub address: Option<u64>,
    /// The level of the tree, if the line is one of its nodes.
    pub level: Option<u8>,
    /// What differs, such as `counter.new`, `response_bytes` or `root.hash[3]`.
    pub field: String,
    /// The model's value.
    pub expected: Value,
    /// The design's.
    pub actual: Value,
}

impl Mismatch {
    /// A mismatch whose record, address and level are not known yet.
    pub(crate) fn new(field: impl ToString, expected: Value, actual: Value) -> Self {
        Self {
            record: None,
            address: None,
            level: None,
            field: field.to_string(),
            expected,
            actual,
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("mismatch")?;
        if let Some(record) = self.record {
            write!(f, " in record {record}")?;
        }
        if let Some(address) = self.address {
            write!(f, " at address {address:#x}")?;
        }
        if let Some(level) = self.level {
            write!(f, " on level {level}")?;
        }
        write!(f, ": {}: expected {}, actual {}", self.field, self.expected, self.actual)?;
        if let (Value::Bytes(expected), Value::Bytes(actual)) = (&self.expected, &self.actual)
            && let Some(first) = expected.iter().zip(actual).position(|(a, b)| a != b)
        {
            write!(f, " (first in byte {first})")?;
        }
        Ok(())
    }
}

impl std::error::Error for Mismatch {}
