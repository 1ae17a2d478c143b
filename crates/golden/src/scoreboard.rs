//! Checking a design by its results, whatever the order of its transfers.

mod any_order;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use sealmem_engine::{Line, LineAddr};

use crate::difference::difference;
use crate::orders::Orders;
use crate::place::{first_covered_by, role_at};
use crate::value::{Field, level_of};
use crate::{Error, Mismatch, Model, Record, StepOutcome, Value, schema};

/// Checks a design's responses and its flushed memory against a [`Model`].
///
/// Step the model in the order in which the design accepts requests. The design may answer them in any
/// order, and read and write memory as it likes. If it may also serve them in another order,
/// [say so](Self::accept_any_order).
///
/// ```
/// use sealmem_engine::{Config, Keys, Line, Scheme};
/// use sealmem_golden::{Model, Request, Scoreboard, StepOutcome};
///
/// let config = Config::new(Scheme::named("bmt-eager").unwrap(), 2 << 20);
/// let mut model = Model::tree(config, Keys::from_bytes([1; 16], [2; 16], [3; 64]))?;
/// let mut scoreboard = Scoreboard::new();
///
/// scoreboard.expect(0, &model.step(&Request::Update { leaf: 5, block: Line::from([9; 64]) })?);
/// scoreboard.expect(1, &model.step(&Request::Verify { leaf: 5 })?);
/// scoreboard.check_response(1, StepOutcome::Ok, &[9; 64])?;
/// scoreboard.check_response(0, StepOutcome::Ok, &[])?;
///
/// // This design has stored nothing.
/// model.step(&Request::Flush)?;
/// let error = scoreboard.check_flushed(&model).unwrap_err().to_string();
/// assert!(error.contains("at address 0x240140 on level 0: memory.counter[0]"), "{error}");
/// # Ok::<(), sealmem_golden::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scoreboard {
    waiting: BTreeMap<u64, VecDeque<Expected>>,
    lines: BTreeMap<LineAddr, Line>,
    side_words: BTreeMap<LineAddr, u64>,
    ignored: Vec<Ignored>,
    /// The data lines that it has expected a write to.
    written: BTreeSet<LineAddr>,
    /// If it accepts any order, the legal orders of each line that was used.
    orders: Option<BTreeMap<LineAddr, Orders>>,
}

/// Data that a design may give as it likes. Its outcome is still checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ignored {
    /// That of a read of a line that was never written. The model gives zeros.
    BlankReads,
    /// That of a request which failed. By default it must be zeros, since a design should release nothing then.
    FailedData,
}

#[derive(Clone, Debug)]
struct Expected {
    record: u64,
    address: Option<u64>,
    outcome: StepOutcome,
    response: Option<Vec<u8>>,
    checks_data: bool,
    /// Whether it is among the [`Orders`] of its line, which then decide its data.
    is_in_orders: bool,
    /// Whether it advances a counter. Its data must then be the model's, whatever the order.
    is_advance: bool,
}

impl Scoreboard {
    /// One that waits for nothing, over a memory of zeros.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves such data unchecked, in the answers that it is told to expect from now on.
    pub fn ignore(&mut self, ignored: Ignored) {
        if !self.ignored.contains(&ignored) {
            self.ignored.push(ignored);
        }
    }

    /// Waits for the design to answer as `record` did, under the transaction `id`. Answers that share
    /// an `id` must come in order, as on AXI. At a reset it forgets what memory held.
    pub fn expect(&mut self, id: u64, record: &Record) {
        let request = record.fields().name("request").unwrap_or_default();
        match request {
            Some("write") => {
                self.written.extend(record.fields().address().map(LineAddr::containing))
            }
            Some("reset") => self.forget_memory(),
            _ => {}
        }
        let is_ignored = self.ignored.iter().any(|ignored| match ignored {
            Ignored::BlankReads => request == Some("read") && self.is_blank(record),
            Ignored::FailedData => record.outcome() != StepOutcome::Ok,
        });
        let is_in_orders = self.add_to_orders(id, record);
        self.waiting.entry(id).or_default().push_back(Expected {
            record: record.number(),
            address: record.fields().address(),
            outcome: record.outcome(),
            response: record.response().map(<[u8]>::to_vec),
            checks_data: matches!(request, Some("read" | "verify" | "advance")) && !is_ignored,
            is_in_orders,
            is_advance: request == Some("advance"),
        });
    }

    /// Checks the design's answer to the oldest request that waits under `id`. If a request for bytes
    /// failed, `data` must be empty or zeros. It is ignored for a request that gives none, like a write.
    ///
    /// # Errors
    /// If the outcome or the data differs, or nothing waits under `id`. If `data` has not the length of
    /// the [response](Record::response) that is [`Error::Usage`], and the request still waits.
    pub fn check_response(
        &mut self,
        id: u64,
        outcome: StepOutcome,
        data: &[u8],
    ) -> Result<(), Error> {
        let Some(oldest) = self.waiting.get(&id).and_then(VecDeque::front).cloned() else {
            return Err(Mismatch::new("response_id", Value::Absent, Value::Count(id)).into());
        };
        let result = if oldest.is_in_orders {
            self.check_in_any_order(&oldest, outcome, data)
        } else {
            oldest.check(outcome, data)
        };
        if !matches!(result, Err(Error::Usage(_)))
            && let Some(queue) = self.waiting.get_mut(&id)
        {
            queue.pop_front();
            if queue.is_empty() {
                self.waiting.remove(&id);
            }
        }
        result
    }

    /// Notes that the design's memory now holds `content` at `line`. Only the last write to each line
    /// counts. Tell it of a change through the back door too.
    pub fn observe_write(&mut self, line: LineAddr, content: &Line) {
        self.lines.insert(line, *content);
    }

    /// The same for the word of the side band that travels with `line`.
    pub fn observe_side_band(&mut self, line: LineAddr, word: u64) {
        self.side_words.insert(line, word);
    }

    /// Checks that every request was answered. It needs no flush, so it can end a test of an attack.
    ///
    /// # Errors
    /// For the oldest that was not.
    pub fn check_answered(&self) -> Result<(), Error> {
        let oldest = self.waiting.values().flatten().min_by_key(|expected| expected.record);
        oldest.map_or(Ok(()), |unanswered| Err(unanswered.outcome_mismatch(Value::Absent)))
    }

    /// Checks that every request was answered, and that the writes that were observed add up to the
    /// model's memory. The lowest address comes first, so a wrong node is named before its ancestors.
    /// Every bit counts, so a design must write zeros to those that a read ignores.
    ///
    /// # Errors
    /// For the first difference, or if the model's latest step was not a flush.
    pub fn check_flushed(&self, model: &Model) -> Result<(), Error> {
        model.require_flushed()?;
        self.check_answered()?;
        let layout = model.layout();
        let mut lines = BTreeMap::new();
        let mut side_words = BTreeMap::new();
        for (line, content) in model.store().lines() {
            match first_covered_by(layout, line) {
                Some(first) => {
                    side_words.extend((0..).map(|index| first.plus(index)).zip(content.words()))
                }
                None => _ = lines.insert(line, *content),
            }
        }
        let level_at = |line| role_at(layout, line).and_then(level_of);
        let in_lines =
            first_difference(&lines, &self.lines).and_then(|(line, [expected, actual])| {
                Some((
                    line,
                    difference(layout, "memory", role_at(layout, line), &expected, &actual)?,
                ))
            });
        let in_words = first_difference(&side_words, &self.side_words).map(|(line, words)| {
            (line, Mismatch::new("memory.side_band", Value::Word(words[0]), Value::Word(words[1])))
        });
        let first = in_lines.into_iter().chain(in_words).min_by_key(|(line, _)| *line);
        first.map_or(Ok(()), |(line, mismatch)| Err(model.locate(mismatch, line, level_at(line))))
    }

    fn forget_memory(&mut self) {
        self.lines.clear();
        self.side_words.clear();
        self.written.clear();
        if let Some(orders) = &mut self.orders {
            orders.clear();
        }
    }

    /// Whether `record` is a read of a line that was never written. Its counter says so, if the scheme has counters.
    fn is_blank(&self, record: &Record) -> bool {
        let Some(response) = record.response() else { return false };
        let fields = record.fields();
        match record.operations().iter().find(|operation| operation.is(&schema::PAD)) {
            Some(pad) => matches!(pad.number("counter"), Ok(None)),
            None => {
                let line = LineAddr::containing(fields.address().unwrap_or_default());
                matches!(fields.name("request"), Ok(Some("read")))
                    && !self.written.contains(&line)
                    && response.iter().all(|byte| *byte == 0)
            }
        }
    }
}

impl Expected {
    fn check(&self, outcome: StepOutcome, data: &[u8]) -> Result<(), Error> {
        if outcome != self.outcome {
            return Err(self.outcome_mismatch(Value::Name(outcome.name())));
        }
        if !self.checks_data {
            return Ok(());
        }
        // A design must release nothing that failed its check.
        let zeros = vec![0; data.len()];
        match self.response.as_deref().unwrap_or(&zeros) {
            expected if expected == data => Ok(()),
            expected if expected.len() != data.len() => {
                Err(Error::length("response_bytes", expected, data))
            }
            expected => {
                Err(self.mismatch("response_bytes", [expected, data].map(Field::into_value)))
            }
        }
    }

    fn outcome_mismatch(&self, outcome: Value) -> Error {
        self.mismatch("outcome", [Value::Name(self.outcome.name()), outcome])
    }

    fn mismatch(&self, field: &str, [expected, actual]: [Value; 2]) -> Error {
        let record = Some(self.record);
        Mismatch { record, address: self.address, ..Mismatch::new(field, expected, actual) }.into()
    }
}

/// The lowest line at which two memories differ, and what each holds. What is left out is zeros.
fn first_difference<T: Copy + Default + PartialEq>(
    expected: &BTreeMap<LineAddr, T>,
    actual: &BTreeMap<LineAddr, T>,
) -> Option<(LineAddr, [T; 2])> {
    let at = |line| [expected, actual].map(|memory| memory.get(line).copied().unwrap_or_default());
    let all = expected.keys().chain(actual.keys()).map(|line| (*line, at(line)));
    all.filter(|(_, [expected, actual])| expected != actual).min_by_key(|(line, _)| *line)
}
