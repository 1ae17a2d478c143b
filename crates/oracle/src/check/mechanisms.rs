//! What a scheme does only now and then, and a short way to each. No claim holds unless a run has been through them.

use std::fmt;
use std::sync::Arc;

use sealmem_engine::LINE_BYTES;

use crate::Reached;
use crate::generate::{Machines, Run};
use crate::script::MAX_STEPS;
use crate::skip::{Skip, steps_to_overflow};
use crate::step::Step;
use crate::test_config::TestConfig;

pub(super) struct Mechanism {
    kind: Kind,
    /// A run that should reach it, unless a script has no room for one.
    pub(super) trigger: Option<Run>,
}

#[derive(Clone, Copy)]
enum Kind {
    Overflow(u8),
    Eviction,
    FormatChange,
}

impl Mechanism {
    /// The mechanisms of the subject. The list is empty for a black box, which does not report
    /// them.
    pub(super) fn all_of(machines: &Machines<'_>) -> Vec<Self> {
        let highest_format = machines.formats().last().map_or(0, |(level, _)| *level);
        let levels = 0..(machines.cramped.spans.len() as u8).max(highest_format + 1);
        levels
            .filter_map(|level| overflow(machines, level))
            .chain(eviction(&machines.cramped))
            .chain(format_change(machines))
            .collect()
    }

    pub(super) fn is_in(&self, reached: &Reached) -> bool {
        match self.kind {
            Kind::Overflow(level) => {
                reached.overflows.get(usize::from(level)).is_some_and(|count| *count > 0)
            }
            Kind::Eviction => reached.evictions > 0,
            Kind::FormatChange => reached.format_changes > 0,
        }
    }

    /// Whether a script has room to get to it.
    pub(super) fn is_within_reach(&self) -> bool {
        self.trigger.is_some()
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Overflow(level) => write!(f, "an overflow on level {level}"),
            Kind::Eviction => f.write_str("an eviction"),
            Kind::FormatChange => f.write_str("a change of format"),
        }
    }
}

/// An overflow on `level`, with a run that causes it. It is `None` if no such overflow is known.
fn overflow(machines: &Machines<'_>, level: u8) -> Option<Mechanism> {
    let steps_on = |config: &TestConfig| {
        config.line_under(level, 0)?;
        steps_to_overflow(config.harness.layout()?.design()?.counters_at(level.into())?.format())
    };
    let is_on_cramped = usize::from(level) < machines.cramped.spans.len();
    let mut configs =
        vec![if is_on_cramped { &machines.cramped } else { &machines.largest }.clone()];
    // A wide minor gets to its limit by a skip.
    for field in machines.fields_on(level) {
        configs.extend(
            machines
                .skipping(Skip { level, bits: field.bits.clone() }, field)
                .filter(|_| field.steps_to_carry <= 2),
        );
    }
    let ways = configs.iter().filter_map(|config| Some((config, steps_on(config)?)));
    let (config, steps) = ways.min_by_key(|(_, steps)| *steps)?;

    let line = config.line(0);
    let mut lines = vec![line];
    lines.extend([config.line_under(level, 1), config.line_under(0, 1)].into_iter().flatten());
    // The siblings have something to lose.
    let mut run: Vec<_> = lines[1..].iter().map(|line| Step::write(*line, 1)).collect();
    // A policy may not tell a parent of every write.
    run.extend(TestConfig::advance(
        level,
        line,
        if level > 0 && steps < 100 { 2 * steps + 1 } else { steps },
    ));
    let trigger =
        (run.len() < MAX_STEPS - 100).then(|| Run { config: config.clone(), lines, steps: run });
    Some(Mechanism { kind: Kind::Overflow(level), trigger })
}

/// A change of encoding, with a run that causes it. It is `None` unless some format changes its
/// encoding as its slots advance in turn.
fn format_change(machines: &Machines<'_>) -> Option<Mechanism> {
    machines.formats().into_iter().find_map(|(level, counters)| {
        let config = machines.having(level);
        let format = counters.format();
        let lines: Vec<_> =
            (0..format.arity()).map_while(|slot| config.line_under(level, slot)).collect();
        let mut node = format.blank();
        let mut steps = Vec::new();
        for (slot, line) in lines.iter().enumerate().cycle().take(MAX_STEPS / 4) {
            format.advance(&mut node, slot);
            steps.extend(TestConfig::advance(level, *line, 1));
            if format.encoding(&node) != format.encoding(&format.blank()) {
                let trigger = Run { config: config.clone(), lines: lines.clone(), steps };
                return Some(Mechanism { kind: Kind::FormatChange, trigger: Some(trigger) });
            }
        }
        None
    })
}

/// An eviction, with a run that causes it. It is `None` if the cache has room for all the leaves
/// that share a set.
fn eviction(config: &Arc<TestConfig>) -> Option<Mechanism> {
    let cache = *config.harness.layout()?.design()?.caches.all().first()?;
    let ways = u64::from(cache.ways());
    let stride = (cache.bytes() / LINE_BYTES as u64).checked_div(ways).filter(|sets| *sets > 0)?
        * config.spans[0];
    let numbers = (0..=ways).map(|index| index * stride);
    if ways * stride >= config.harness.lines {
        return None;
    }
    let lines: Vec<_> = numbers.map(|number| config.line(number)).collect();
    let steps = lines.iter().map(|line| Step::write(*line, 1)).collect();
    Some(Mechanism {
        kind: Kind::Eviction,
        trigger: Some(Run { config: config.clone(), lines, steps }),
    })
}
