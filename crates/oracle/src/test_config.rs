//! A subject on one machine, and what its own layout shows of that.

use sealmem_engine::{Counters, LINE_BYTES, LineAddr, Role};

use crate::adversary::Targets;
use crate::machine::Harness;
use crate::script::Script;
use crate::setup::MINOR_BITS;
use crate::step::{Age, Step, Tamper};
use crate::{Error, Place, Wire};

#[derive(Clone)]
pub(crate) struct TestConfig {
    pub(crate) harness: Harness,
    /// How many data lines are under one node of each level, leaves first, with the nodes of the root.
    pub(crate) spans: Vec<u64>,
    pub(crate) targets: Targets,
    /// Whether a run may cut its power.
    pub(crate) may_crash: bool,
    /// If a counter [skips ahead](crate::skip): the steps of that counter that then carry it past the skip.
    pub(crate) steps_to_carry: u32,
}

impl TestConfig {
    pub(crate) fn new(harness: Harness) -> Result<Self, Error> {
        let machine = harness.start(&Wire::default())?;
        let own = machine.locate(LineAddr::default());
        let regions = (0..harness.regions().len() as u8).map(Role::Region);
        let roles = own.iter().map(|place| place.role).chain(regions).collect();
        let targets = Targets { roles, is_small: true };

        let spans = match harness.layout().and_then(|layout| layout.design()) {
            Some(design) => {
                let arity = design.counters.format().arity() as u64;
                let siblings = design.geometry.stored_levels().iter().map(|level| level.siblings());
                let factors = [arity].into_iter().chain(siblings);
                factors
                    .scan(1, |span: &mut u64, factor| {
                        *span = span.saturating_mul(factor);
                        Some(*span)
                    })
                    .collect()
            }
            // A black box shows them by the first line that has another node than line 0.
            None => {
                let span = |level| {
                    let is_apart = |line: &u64| {
                        let is_shared =
                            |place: &Place| place.role == Role::Tree(level) && own.contains(place);
                        !machine.locate(LineAddr::from_number(*line)).iter().any(is_shared)
                    };
                    let powers = (0..u64::BITS).map(|bit| 1 << bit);
                    powers
                        .take_while(|line| *line < harness.lines)
                        .find(is_apart)
                        .unwrap_or(harness.lines)
                };
                (0..roles.levels().max(1)).map(span).collect()
            }
        };
        Ok(Self { harness, spans, targets, may_crash: true, steps_to_carry: 0 })
    }

    /// The data line of this `number`, counting round past the last.
    pub(crate) fn line(&self, number: u64) -> LineAddr {
        LineAddr::from_number(number % self.harness.lines)
    }

    pub(crate) fn last_line(&self) -> LineAddr {
        self.line(self.harness.lines - 1)
    }

    /// How many requests a run gets here in place of `length`. With narrow minors every few writes encrypt a page again,
    /// and a long run would show little that a short one does not.
    pub(crate) fn affordable(&self, length: u64) -> u64 {
        let has_split_leaves = self
            .harness
            .layout()
            .and_then(|layout| layout.design())
            .is_some_and(|design| matches!(design.counters, Counters::Split(_)));
        let is_narrow =
            has_split_leaves && self.harness.setup.count(MINOR_BITS).is_some_and(|bits| bits <= 4);
        if is_narrow { length.min(32 + length / 8) } else { length }
    }

    pub(crate) fn size_bytes(&self) -> u64 {
        self.harness.lines * LINE_BYTES as u64
    }

    /// The first line under `slot` of the first node of `level`, if the memory has one.
    pub(crate) fn line_under(&self, level: u8, slot: usize) -> Option<LineAddr> {
        let span = match level.checked_sub(1) {
            Some(below) => *self.spans.get(usize::from(below))?,
            None => 1,
        };
        let end = self.harness.lines.min(*self.spans.get(usize::from(level))?);
        Some(span.saturating_mul(slot as u64))
            .filter(|number| *number < end)
            .map(LineAddr::from_number)
    }

    /// The steps that advance the counter over `line` on `level` so many `times`. Above the leaves a lazy tree does so
    /// only when it is flushed.
    pub(crate) fn advance(level: u8, line: LineAddr, times: u32) -> Vec<Step> {
        match level {
            0 => Vec::from_iter((times > 0).then(|| Step::write(line, times))),
            _ => [Step::write(line, 1), Step::Flush].repeat(times as usize),
        }
    }

    /// The script of `steps` on this machine. A restore from a snapshot that was never taken
    /// becomes a restore of the blank start.
    pub(crate) fn script(&self, mut steps: Vec<Step>) -> Script {
        let mut taken = Vec::new();
        for step in &mut steps {
            match step {
                Step::Snapshot(number) => taken.push(Age::Snapshot(*number)),
                Step::Tamper {
                    tamper: Tamper::Restore { age: age @ Age::Snapshot(_), .. },
                    ..
                } if !taken.contains(age) => *age = Age::Blank,
                _ => {}
            }
        }
        let mut setup = self.harness.setup.clone();
        setup.eavesdrops = false;
        Script { scheme: Some(self.harness.name.clone()), setup, steps, schedule: None }
    }
}
