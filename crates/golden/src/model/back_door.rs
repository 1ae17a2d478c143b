//! A model's memory and registers, outside any step.

use std::collections::BTreeMap;

use sealmem_engine::{Chip, Direction, Line, LineAddr, Role, Store};

use super::{Model, Subject};
use crate::difference::difference;
use crate::place::{first_covered_by, is_in_region, side_word_of, stored_at};
use crate::record::Answer;
use crate::{Error, Fields, Mismatch, Record, Request, StepOutcome, Value, schema};

impl Model {
    /// What memory holds at `line`. Like all of the back door, it sees no cache and no write queue, and
    /// makes no record.
    ///
    /// # Errors
    /// If the model keeps nothing there, as at the root's nominal addresses.
    pub fn peek(&self, line: LineAddr) -> Result<Line, Error> {
        self.require_stored(line).map(|()| *self.store().get(line))
    }

    /// Replaces what memory holds at `line`, as an adversary would.
    ///
    /// # Errors
    /// As for [`peek`](Self::peek), or if the host is out of memory.
    pub fn poke(&mut self, line: LineAddr, content: &Line) -> Result<(), Error> {
        self.replace_line(line, content)?;
        self.remember(&Request::Poke { line, content: *content });
        Ok(())
    }

    /// The word of the side band that travels with `line`.
    ///
    /// # Errors
    /// If none does.
    pub fn peek_side_band(&self, line: LineAddr) -> Result<u64, Error> {
        self.side_word_of(line).map(|(holder, index)| self.store().get(holder).word(index))
    }

    /// Replaces that word.
    ///
    /// # Errors
    /// If there is none, or the host is out of memory.
    pub fn poke_side_band(&mut self, line: LineAddr, word: u64) -> Result<(), Error> {
        self.replace_side_word(line, word)?;
        self.remember(&Request::PokeSideBand { line, word });
        Ok(())
    }

    /// Gives a model whose power is off the persistent state of `chip`, and a store of these `lines` and zeros, as a cut inside a
    /// request would leave them. If anything differs, it gives a `preset` record of what a design must be given likewise.
    ///
    /// # Errors
    /// If the power is on, or the host is out of memory.
    pub fn load(
        &mut self,
        chip: Chip,
        lines: &BTreeMap<LineAddr, Line>,
    ) -> Result<Option<Record>, Error> {
        let mut operations = Vec::new();
        for own in &self.layout.manifest().registers {
            for index in 0..own.register.lines() {
                let content = chip.registers().get(own.register, index);
                if self.register(own.name, index)? != content {
                    let write =
                        Fields::of(&schema::REGISTER).with("register", Value::Name(own.name));
                    operations.push(write.with("index", index).with("line_bytes", content));
                }
            }
        }
        let has_other_root = chip.root() != self.root;
        match &mut self.subject {
            Subject::Memory(memory) => memory.replace_chip(chip)?,
            Subject::Tree(_) => return Err(Error::usage("a tree alone has no power to cut")),
        }
        self.history = None;

        let mut all = BTreeMap::from_iter(self.store().lines().map(|(line, _)| (line, Line::ZERO)));
        all.extend(lines);
        let mut changed = Vec::new();
        for (line, content) in &all {
            let old = *self.store().get(*line);
            match first_covered_by(&self.layout, *line) {
                Some(first) => {
                    let words = (0..8).filter(|word| old.word(*word) != content.word(*word));
                    changed.extend(words.map(|word| first.plus(word as u64)));
                }
                None if old != *content => changed.push(*line),
                None => continue,
            }
            self.replace(*line, content)?;
        }
        changed.sort_unstable();
        changed.dedup();
        for line in changed {
            let Some(role) = stored_at(&self.layout, line) else { continue };
            let store =
                Fields::of(&schema::TRANSFER).with("direction", Direction::Write).at(role, line);
            let store = store.with("line_bytes", *self.store().get(line)).with("queued", false);
            operations.push(store.with("side_band", self.peek_side_band(line).ok()));
        }
        if operations.is_empty() && !has_other_root {
            return Ok(None);
        }
        let request = Fields::of(&schema::RECORD).with("request", Value::Name("preset"));
        Ok(Some(self.record(request, Answer::ok(None), operations)))
    }

    /// Whether it takes a [preset](Request::Preset) at all. A scheme that keeps its own registers or sums of counters would
    /// not hear of one.
    pub fn has_presets(&self) -> bool {
        let manifest = self.layout.manifest();
        let is_summed = manifest.policy().is_some_and(|policy| policy.durability().is_summed)
            && self.layout.design().is_some_and(|design| design.can_sum());
        self.layout.design().is_some()
            && manifest.registers.is_empty()
            && !manifest.needs_queue
            && !is_summed
    }

    pub(super) fn check_can_preset(&self) -> Result<(), Error> {
        if !self.has_presets() {
            let name = self.config.scheme.name();
            return Err(Error::usage(format!(
                "{name} has no counters, or keeps registers or sums that a preset would leave behind"
            )));
        } else if !self.is_flushed {
            return Err(Error::usage(
                "a preset changes memory and no cache; flush the model first",
            ));
        }
        Ok(())
    }

    fn remember(&mut self, request: &Request) {
        if let Some(history) = &mut self.history {
            history.add(request, StepOutcome::Ok);
        }
    }

    pub(super) fn replace_line(&mut self, line: LineAddr, content: &Line) -> Result<(), Error> {
        self.require_stored(line)?;
        self.replace(line, content)
    }

    pub(super) fn replace_side_word(&mut self, line: LineAddr, word: u64) -> Result<(), Error> {
        let (holder, index) = self.side_word_of(line)?;
        let mut words = *self.store().get(holder);
        words.set_word(index, word);
        self.replace(holder, &words)
    }

    /// Where the scheme's own region `name` lies: its first line, and how many it has.
    ///
    /// # Errors
    /// If it has no such region. The error lists those that it has.
    pub fn region(&self, name: &str) -> Result<(LineAddr, u64), Error> {
        let region = named("region", name, &self.layout.manifest().regions, |own| own.name)?;
        Ok((LineAddr::from_number(region.lines.start), region.lines.end - region.lines.start))
    }

    /// Line `index` of the scheme's own register `name`, with zeros past the register's end.
    ///
    /// # Errors
    /// If it has no such register, or that has no such line.
    pub fn register(&self, name: &str, index: usize) -> Result<Line, Error> {
        let own = named("register", name, &self.layout.manifest().registers, |own| own.name)?;
        let lines = own.register.lines();
        if index >= lines {
            return Err(Error::usage(format!("`{name}` has {lines} lines, so no line {index}")));
        }
        let registers = match &self.subject {
            Subject::Memory(memory) => memory.registers(),
            Subject::Tree(tree) => Some(tree.registers()),
        };
        Ok(registers.map(|registers| registers.get(own.register, index)).unwrap_or_default())
    }

    /// Checks that line of a design's register.
    ///
    /// # Errors
    /// If it differs, and as for [`register`](Self::register).
    pub fn check_register(&self, name: &str, index: usize, content: &Line) -> Result<(), Error> {
        let expected = self.register(name, index)?;
        match difference(&self.layout, &format!("{name}[{index}]"), None, &expected, content) {
            Some(mismatch) => {
                Err(Mismatch { record: self.steps.checked_sub(1), ..mismatch }.into())
            }
            None => Ok(()),
        }
    }

    /// The scheme's own statistic `name`, counted since the model was made.
    ///
    /// # Errors
    /// If it has no such statistic.
    pub fn stat(&self, name: &str) -> Result<u64, Error> {
        named("statistic", name, self.recorder.stats(), |stat| stat.0).map(|stat| stat.1)
    }

    fn side_word_of(&self, line: LineAddr) -> Result<(LineAddr, usize), Error> {
        self.require_stored(line).and_then(|()| side_word_of(&self.layout, line))
    }

    /// Refuses a line at which memory keeps nothing, since an attack on it would look as if it had
    /// been withstood.
    fn require_stored(&self, line: LineAddr) -> Result<(), Error> {
        let what = match (&self.subject, stored_at(&self.layout, line)) {
            (_, Some(Role::Tree(_) | Role::Region(_))) | (Subject::Memory(_), Some(_)) => {
                return Ok(());
            }
            _ if self.config.pass_through && !is_in_region(&self.layout, line) => return Ok(()),
            (Subject::Memory(_), _) => "data, tags or node",
            (Subject::Tree(_), _) => "node",
        };
        Err(Error::usage(format!("memory has no {what} at {line}; the root is on chip")))
    }

    fn replace(&mut self, line: LineAddr, content: &Line) -> Result<(), Error> {
        let store = match &mut self.subject {
            Subject::Memory(memory) => memory.store_mut(),
            Subject::Tree(tree) => tree.store_mut(),
        };
        let failed = |source| sealmem_engine::Error::store(line, source);
        Ok(store.write(line, content).map_err(failed)?)
    }
}

/// The one of `all` that is called `name`. `kind` says what they are, for the error.
fn named<'a, T>(
    kind: &str,
    name: &str,
    all: &'a [T],
    name_of: impl Fn(&T) -> &'static str,
) -> Result<&'a T, Error> {
    all.iter().find(|item| name_of(item) == name).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(&name_of).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Error::usage(format!("the scheme has no {kind} `{}`; it has {names}", name.escape_debug()))
    })
}
