//! The values of fields, and their form in JSON.

use std::fmt;

use sealmem_engine::{Direction, Line, LineAddr, Role};
use serde::{Serialize, Serializer};

/// The value of one field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// The field does not apply, or the value was never written or computed. It is JSON's `null`.
    Absent,
    /// Yes or no.
    Flag(bool),
    /// A count or an index, which a JSON number holds exactly.
    Count(u64),
    /// An address, a counter or a tag. In JSON it is a string such as `"0x40"`.
    Word(u64),
    /// Bytes, lowest address first. In JSON they are a string of hex digits.
    Bytes(Vec<u8>),
    /// One of a few names.
    Name(&'static str),
}

impl Value {
    /// A count or a word as it is, and a flag as 0 or 1.
    pub fn number(&self) -> Option<u64> {
        match *self {
            Self::Flag(flag) => Some(flag.into()),
            Self::Count(number) | Self::Word(number) => Some(number),
            _ => None,
        }
    }
}

pub(crate) fn level_of(role: Role) -> Option<u8> {
    if let Role::Tree(level) = role { Some(level) } else { None }
}

/// As in JSON, without quotes.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("null"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Word(word) => write!(f, "{word:#x}"),
            Self::Bytes(bytes) => f.write_str(&hex::encode(bytes)),
            Self::Name(name) => f.write_str(name),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Absent => serializer.serialize_none(),
            Self::Flag(flag) => serializer.serialize_bool(flag),
            Self::Count(count) => serializer.serialize_u64(count),
            _ => serializer.collect_str(self),
        }
    }
}

/// What has one obvious form as a [`Value`].
pub(crate) trait Field {
    fn into_value(self) -> Value;
}

macro_rules! fields {
    ($($kind:ty: $name:ident => $value:expr;)*) => {$(
        impl Field for $kind {
            fn into_value(self) -> Value {
                let $name = self;
                $value
            }
        }
    )*};
}

fields! {
    Value: value => value;
    bool: value => Value::Flag(value);
    u8: value => Value::Count(value.into());
    usize: value => Value::Count(value as u64);
    u64: value => Value::Word(value);
    LineAddr: value => Value::Word(value.address());
    &[u8]: value => Value::Bytes(value.to_vec());
    Line: value => Value::Bytes(value.as_bytes().to_vec());
    Direction: value => Value::Name(if value == Direction::Read { "read" } else { "write" });
    Role: value => Value::Name(match value {
        Role::Data => "data",
        Role::Mac => "mac",
        Role::Tree(_) => "tree",
        Role::Region(_) => "region",
        _ => "other",
    });
}

impl<T: Field> Field for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Absent, T::into_value)
    }
}
