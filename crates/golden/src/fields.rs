//! Named values: the one vocabulary of Rust, JSON and C.

use sealmem_engine::{LineAddr, Role};
use serde::{Serialize, Serializer};

use crate::schema::{self, Class, FieldType, Kind};
use crate::value::{Field, level_of};
use crate::{Error, Mismatch, Value};

/// The named values of a [`Record`](crate::Record), or of one of its operations, in a fixed order.
#[derive(Clone, PartialEq, Eq)]
pub struct Fields {
    kind: &'static Kind,
    values: Vec<Value>,
    /// The number of the record that they are part of.
    pub(crate) record: u64,
}

impl Fields {
    /// The field called `name`.
    ///
    /// # Errors
    /// If there is none. The error lists those that there are.
    pub fn get(&self, name: &str) -> Result<&Value, Error> {
        self.column(name).map(|(_, value)| value)
    }

    /// The [number](Value::number) called `name`, unless it is null.
    ///
    /// # Errors
    /// If there is no such field, or it is of another type.
    pub fn number(&self, name: &str) -> Result<Option<u64>, Error> {
        self.typed(name, Class::Number).map(Value::number)
    }

    /// The bytes called `name`, unless they are null.
    ///
    /// # Errors
    /// As for [`number`](Self::number).
    pub fn bytes(&self, name: &str) -> Result<Option<&[u8]>, Error> {
        let value = self.typed(name, Class::Bytes)?;
        Ok(if let Value::Bytes(bytes) = value { Some(bytes) } else { None })
    }

    /// The name in the field called `name`, unless it is null.
    ///
    /// # Errors
    /// As for [`number`](Self::number).
    pub fn name(&self, name: &str) -> Result<Option<&'static str>, Error> {
        let value = self.typed(name, Class::Name)?;
        Ok(if let Value::Name(text) = value { Some(text) } else { None })
    }

    /// Every field, with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.kind.columns.iter().map(|column| column.name).zip(&self.values)
    }

    /// Compares a design's value with the field called `name`. All kinds of [number](Value::number)
    /// compare alike.
    ///
    /// # Errors
    /// [`Error::Mismatch`] if they differ. [`Error::Absent`] if the field is null and `actual` is not.
    /// [`Error::Usage`] if there is no such field, or `actual` has another type or length.
    pub fn check(&self, name: &str, actual: Value) -> Result<(), Error> {
        let expected = match actual {
            Value::Absent => self.get(name),
            Value::Flag(_) | Value::Count(_) | Value::Word(_) => self.typed(name, Class::Number),
            Value::Bytes(_) => self.typed(name, Class::Bytes),
            Value::Name(_) => self.typed(name, Class::Name),
        }?;
        let field = || self.kind.op.map_or(name.to_owned(), |kind| format!("{kind}.{name}"));
        let actual = match (expected, actual.number()) {
            (Value::Flag(_), Some(number @ 0..=1)) => Value::Flag(number == 1),
            (Value::Count(_), Some(number)) => Value::Count(number),
            (Value::Word(_), Some(number)) => Value::Word(number),
            _ => actual,
        };
        match (expected, &actual) {
            _ if *expected == actual => Ok(()),
            (Value::Absent, _) => Err(Error::Absent(field())),
            (Value::Bytes(expected), Value::Bytes(actual)) if expected.len() != actual.len() => {
                Err(Error::length(name, expected, actual))
            }
            _ => Err(Error::from(Mismatch {
                record: Some(self.record),
                address: self.address(),
                level: self.value("level").and_then(Value::number).map(|level| level as u8),
                ..Mismatch::new(field(), expected.clone(), actual)
            })),
        }
    }

    /// The fields of `kind`, all null but for `op`.
    pub(crate) fn of(kind: &'static Kind) -> Self {
        let mut values = vec![Value::Absent; kind.columns.len()];
        if let Some(op) = kind.op {
            values[0] = Value::Name(op);
        }
        Self { kind, values, record: 0 }
    }

    pub(crate) fn with(mut self, name: &str, value: impl Field) -> Self {
        self.set(name, value);
        self
    }

    /// Adds what a line holds and where it is.
    pub(crate) fn at(self, role: Role, line: LineAddr) -> Self {
        self.with("role", role).with("level", level_of(role)).with("address", line)
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Field) {
        let position = self.kind.position(name);
        debug_assert!(position.is_some(), "the table lacks `{name}`");
        if let Some(position) = position {
            self.values[position] = value.into_value();
        }
    }

    pub(crate) fn is(&self, kind: &Kind) -> bool {
        self.kind.op == kind.op
    }

    pub(crate) fn address(&self) -> Option<u64> {
        self.value("address")?.number()
    }

    pub(crate) fn value(&self, name: &str) -> Option<&Value> {
        self.kind.position(name).map(|position| &self.values[position])
    }

    fn column(&self, name: &str) -> Result<(FieldType, &Value), Error> {
        let at = self.kind.position(name).ok_or_else(|| schema::no_field(name, &[self.kind]))?;
        Ok((self.kind.columns[at].field_type, &self.values[at]))
    }

    fn typed(&self, name: &str, wanted: Class) -> Result<&Value, Error> {
        let (field_type, value) = self.column(name)?;
        if field_type.class() == wanted {
            return Ok(value);
        }
        Err(Error::usage(format!(
            "`{name}` is {}, not {}",
            field_type.class().noun(),
            wanted.noun()
        )))
    }
}

impl std::fmt::Debug for Fields {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
