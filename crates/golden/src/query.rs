//! Choosing operations by their fields.

use sealmem_engine::LINE_BYTES;

use crate::schema::{self, Column, FieldType, Kind};
use crate::{Error, Fields, Value};

/// Terms that some kind of operation can meet. Any others are refused, or a bench would find nothing
/// to check and pass.
#[derive(Debug)]
pub(crate) struct Query(Vec<(&'static str, Value)>);

impl Query {
    /// Parses `query`. `registers` are the names of the scheme's own registers.
    pub(crate) fn parse(query: &str, registers: &[&'static str]) -> Result<Self, Error> {
        // The kinds of operation that can meet every term so far.
        let mut kinds = schema::OPERATIONS.to_vec();
        let mut terms = Vec::new();
        for term in query.split_whitespace() {
            let Some((name, text)) = term.split_once('=') else {
                let problem = format!("`{query}` is no query; write it like `op=tag level=0`");
                return Err(Error::usage(problem));
            };
            if terms.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Error::usage(format!("`{query}` has `{name}` twice")));
            }
            let column_of = |kind: &Kind| Some(kind.columns[kind.position(name)?]);
            let columns: Vec<_> = kinds.iter().filter_map(|kind| column_of(kind)).collect();
            if columns.is_empty() {
                return Err(schema::no_field(name, &kinds));
            }
            let read = |column: &Column| Some((column.name, value(column, text, registers)?));
            let Some(term) = columns.iter().find_map(read) else {
                let choices =
                    columns.iter().flat_map(|column| column.field_type.choices(registers));
                let choices = schema::listed(choices.copied());
                return Err(Error::usage(format!(
                    "`{name}` cannot be `{text}`; it takes {choices}"
                )));
            };
            kinds.retain(|kind| column_of(kind).is_some_and(|column| read(&column).is_some()));
            terms.push(term);
        }
        Ok(Self(terms))
    }

    pub(crate) fn matches(&self, operation: &Fields) -> bool {
        self.0.iter().all(|(name, value)| operation.value(name) == Some(value))
    }
}

/// What `text` means, if `column` can hold it.
fn value(column: &Column, text: &str, registers: &[&'static str]) -> Option<Value> {
    if text == "null" {
        return column.may_be_null.then_some(Value::Absent);
    }
    let bytes = || hex::decode(text).ok().filter(|bytes| !bytes.is_empty());
    let one_of = |names: &[&'static str]| names.iter().copied().find(|name| *name == text);
    match column.field_type {
        FieldType::Flag => {
            let by_number = || number(text).filter(|bit| *bit <= 1).map(|bit| bit == 1);
            text.parse().ok().or_else(by_number).map(Value::Flag)
        }
        FieldType::Count => number(text).map(Value::Count),
        FieldType::Word => number(text).map(Value::Word),
        FieldType::Address => number(text)
            .filter(|address| address.is_multiple_of(LINE_BYTES as u64))
            .map(Value::Word),
        FieldType::Bytes => bytes().map(Value::Bytes),
        FieldType::Line => bytes().filter(|bytes| bytes.len() == LINE_BYTES).map(Value::Bytes),
        FieldType::Name(names) => one_of(names).map(Value::Name),
        FieldType::Register => one_of(registers).map(Value::Name),
    }
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        // Leading zeros come from `%h` with no `0x`, which decimal would misread.
        None if text.len() > 1 && text.starts_with('0') => None,
        None => text.parse().ok(),
    }
}
