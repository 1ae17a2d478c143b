//! All that one step did.

use std::io;
use std::sync::Arc;

use sealmem_engine::{LineAddr, Role};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::query::Query;
use crate::value::level_of;
use crate::{Error, Fields, StepOutcome, Value};

/// One step: its request, its response, and the operations between them in the order that they ran.
///
/// The field `op` of an operation is its kind, and all of a kind have the same fields.
/// `docs/hardware.md` in the repository lists them, and says which orders are promised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    outcome: StepOutcome,
    explanation: Option<String>,
    fields: Fields,
    operations: Vec<Fields>,
    /// The names of the scheme's own registers, which a query may ask for.
    registers: Arc<[&'static str]>,
}

/// How a request was answered.
#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) outcome: StepOutcome,
    response: Option<Vec<u8>>,
    /// The counter block that a request to a tree is for.
    pub(crate) block: Option<LineAddr>,
    fault_role: Option<Role>,
    fault_line: Option<LineAddr>,
    explanation: Option<String>,
}

impl Answer {
    pub(crate) fn ok(response: Option<Vec<u8>>) -> Self {
        Self {
            outcome: StepOutcome::Ok,
            response,
            block: None,
            fault_role: None,
            fault_line: None,
            explanation: None,
        }
    }

    pub(crate) fn failed(outcome: StepOutcome, explanation: &impl ToString) -> Self {
        Self { outcome, explanation: Some(explanation.to_string()), ..Self::ok(None) }
    }

    pub(crate) fn blaming(self, role: Role, line: impl Into<Option<LineAddr>>) -> Self {
        Self { fault_role: Some(role), fault_line: line.into(), ..self }
    }
}

impl Record {
    /// The version of the format. It rises if a field goes or changes its meaning, and not when
    /// fields or kinds of operation are added.
    pub const VERSION: u32 = 1;

    /// `request` has the [fields of its request](crate::Request::fields).
    pub(crate) fn new(
        number: u64,
        request: Fields,
        answer: Answer,
        mut operations: Vec<Fields>,
        registers: Arc<[&'static str]>,
    ) -> Self {
        let Answer { outcome, response, block, fault_role, fault_line, explanation } = answer;
        let mut fields = request;
        if let Some(block) = block {
            fields.set("address", block);
        }
        let mut fields = fields
            .with("version", Value::Count(Self::VERSION.into()))
            .with("number", Value::Count(number))
            .with("outcome", Value::Name(outcome.name()))
            .with("response_bytes", response.map(Value::Bytes))
            .with("fault_role", fault_role)
            .with("fault_level", fault_role.and_then(level_of))
            .with("fault_address", fault_line);
        fields.record = number;
        for operation in &mut operations {
            operation.record = number;
        }
        Self { outcome, explanation, fields, operations, registers }
    }

    /// Its place among its model's steps, from 0 and with no gaps.
    pub fn number(&self) -> u64 {
        self.fields.record
    }

    /// How it ended.
    pub fn outcome(&self) -> StepOutcome {
        self.outcome
    }

    /// Why the outcome is not [`Ok`](StepOutcome::Ok), in words that may change.
    pub fn explanation(&self) -> Option<&str> {
        self.explanation.as_deref()
    }

    /// The bytes that a read or a tree gave, if it gave any.
    pub fn response(&self) -> Option<&[u8]> {
        self.fields.bytes("response_bytes").ok().flatten()
    }

    /// Its own fields: `version`, `number`, `request`, `address`, `length`, `index`, `data_bytes`,
    /// `outcome`, `response_bytes`, `fault_role`, `fault_level` and `fault_address`.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Its operations.
    pub fn operations(&self) -> &[Fields] {
        &self.operations
    }

    /// Its operations that have every `FIELD=VALUE` of `query`, such as `op=transfer level=0`. A number
    /// is decimal or has `0x`, and a flag is `true`, `false`, `1` or `0`.
    ///
    /// # Errors
    /// If no kind of operation has those fields, or they cannot hold those values.
    pub fn find(&self, query: &str) -> Result<impl Iterator<Item = &Fields> + use<'_>, Error> {
        let query = Query::parse(query, &self.registers)?;
        Ok(self.operations.iter().filter(move |operation| query.matches(operation)))
    }

    /// The index of the first such operation at `start` or later.
    ///
    /// # Errors
    /// As for [`find`](Self::find), or if `start` is more than the number of operations.
    pub fn position(&self, query: &str, start: usize) -> Result<Option<usize>, Error> {
        let query = Query::parse(query, &self.registers)?;
        let count = self.operations.len();
        let later = self.operations.get(start..).ok_or_else(|| {
            Error::usage(format!("the record has {count} operations, so none from {start} on"))
        })?;
        Ok(later.iter().position(|operation| query.matches(operation)).map(|at| start + at))
    }

    /// How the first line of a log of records starts.
    pub const LOG_START: &str = r#"{"version":1,"number":"#;

    /// Writes it as one line of JSON, with the newline. It makes many small writes, so buffer `output`.
    ///
    /// # Errors
    /// Those of `output`.
    pub fn write_json_line(&self, mut output: impl io::Write) -> io::Result<()> {
        serde_json::to_writer(&mut output, self)?;
        output.write_all(b"\n")
    }
}

/// Its own fields, and then `operations`.
impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.fields.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.serialize_entry("operations", &self.operations)?;
        map.end()
    }
}
