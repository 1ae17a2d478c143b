//! Runs with no fixed shape. Each draws its own working set and its own mix of steps, and leaves some kinds out
//! altogether, as in swarm testing: a flaw that needs a thousand writes with no flush never shows in an even mix.
//!
//! A run is some rounds of honest steps, each with the trouble that its property is about. Every step is legal in every
//! state, so any run can be cut, repeated or continued. Nothing here knows any scheme.

mod faults;
mod honest;
mod machines;
mod working_set;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sealmem_engine::LineAddr;

use self::honest::Mix;
pub(crate) use self::machines::{Machines, fit};
use crate::Property;
use crate::rng::SeededRng;
use crate::script::{MAX_STEPS, MAX_WRITES};
use crate::step::{Data, Request, Step};
use crate::test_config::TestConfig;

/// The most steps of a run before its ending, so that a script has room for the ending too.
const MOST_STEPS: usize = MAX_STEPS * 6 / 10;
const MOST_REQUESTS: u64 = MAX_WRITES * 8 / 10;
/// An ending reads up to so many lines or ranges.
const MOST_READ_BACK: usize = 1000;

/// The steps of a run so far, on its machine.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) config: Arc<TestConfig>,
    /// Its working set, which is never empty. The line that was attacked last comes first.
    pub(crate) lines: Vec<LineAddr>,
    pub(crate) steps: Vec<Step>,
}

/// Adds steps to a run.
struct Generator<'a> {
    rng: &'a mut SeededRng,
    run: &'a mut Run,
    property: Property,
    mix: Mix,
    /// How many lines the run reads and writes.
    requests: u64,
    /// A line that honest steps leave alone, so that an attack on it lies in wait.
    spared: Option<LineAddr>,
}

impl Run {
    /// A run of about `length` requests that tries to break `property`.
    pub(crate) fn draw(
        config: Arc<TestConfig>,
        rng: &mut SeededRng,
        property: Property,
        length: u64,
    ) -> Self {
        let length = config.affordable(length);
        let lines = working_set::draw(&config, rng, length);
        let mut run = Self { config, lines, steps: Vec::new() };
        let mut generator = Generator::new(rng, &mut run, property);
        generator.open(length);
        generator.rounds(length);
        run
    }

    /// This run, changed and then continued for about `length` requests.
    pub(crate) fn grow(&self, rng: &mut SeededRng, property: Property, length: u64) -> Self {
        let length = self.config.affordable(length);
        let mut run = self.clone();
        let steps = std::mem::take(&mut run.steps);
        let start = rng.below(steps.len() as u64) as usize;
        let end = steps.len().min(start + rng.log_uniform(32) as usize);
        let mut generator = Generator::new(rng, &mut run, property);
        match generator.rng.below(4) {
            // Whatever a stretch brought nearer, more of it may reach.
            0 => {
                generator.extend(&steps[..start]);
                generator.repeat(&steps[start..end], length);
                generator.extend(&steps[end..]);
            }
            1 => {
                generator.extend(&steps[..end]);
                generator.rounds(length);
                generator.extend(&steps[end..]);
                return run;
            }
            2 => generator.extend(&steps[..end]),
            _ => generator.extend(&steps),
        }
        generator.rounds(length);
        run
    }

    /// This run, followed by a round of attacks or crashes.
    pub(crate) fn with_faults(&self, rng: &mut SeededRng, property: Property) -> Self {
        let mut run = self.clone();
        Generator::new(rng, &mut run, property).add_round(0);
        run
    }

    /// Reads all that was written, and the rest of the working set. If `property` covers nonces it then writes each line,
    /// which would repeat one that was lost.
    pub(crate) fn ending(&self, rng: &mut SeededRng, property: Property) -> Vec<Step> {
        let written = self.steps.iter().filter_map(|step| match step {
            Step::Write { request, .. } => Some(*request),
            _ => None,
        });
        let whole_lines = written.map(|request| Request {
            bytes: request.lines() as u32 * Request::whole(request.first_line()).bytes,
            ..Request::whole(request.first_line())
        });
        let neighbour = self.config.line(self.lines[0].number() ^ 1);
        let lines = self.lines.iter().chain([&neighbour]).map(|line| Request::whole(*line));
        let mut seen = FxHashSet::default();
        let unique = lines.chain(whole_lines).filter(|request| seen.insert(*request));
        let reads: Vec<_> = unique.take(MOST_READ_BACK).map(Step::Read).collect();

        let mut steps = Vec::from_iter(rng.chance(60).then_some(Step::Flush));
        steps.extend(&reads);
        if covers_nonces(property) {
            let data = if property == Property::FreshCiphertext { Data::Same } else { Data::New };
            let lines = || self.lines.iter().take(MOST_READ_BACK).map(|line| Request::whole(*line));
            steps.extend(lines().map(|request| Step::Write { request, times: 1, data }));
            steps.push(Step::Flush);
            steps.extend(lines().map(Step::Read));
        }
        steps
    }
}

/// Whether a counter that is lost or comes back can break `property`, though every read is right.
pub(crate) fn covers_nonces(property: Property) -> bool {
    !matches!(property, Property::Correct | Property::Spoof | Property::Splice | Property::Replay)
}

impl<'a> Generator<'a> {
    fn new(rng: &'a mut SeededRng, run: &'a mut Run, property: Property) -> Self {
        let mix = Mix::draw(rng, &run.config, property);
        let requests = run.steps.iter().map(|step| step.lines_served()).sum();
        Self { rng, run, property, mix, requests, spared: None }
    }

    /// Adds the opening steps. Most runs first write every line to memory, so that an adversary has
    /// something to alter.
    fn open(&mut self, length: u64) {
        let config = self.run.config.clone();
        if let Some(skip) = &config.harness.setup.skip {
            let first = LineAddr::default();
            self.run.lines.insert(0, first);
            let carry = u64::from(config.steps_to_carry);
            let more =
                if carry <= 8 * length { (carry + 2).saturating_sub(self.rng.below(5)) } else { 0 };
            self.extend(&TestConfig::advance(skip.level, first, 2 + more as u32));
        }
        if self.rng.chance(60) {
            let writes: Vec<_> = self.run.lines.iter().map(|line| Step::write(*line, 1)).collect();
            self.extend(&writes);
            self.maybe(70, Step::Flush);
        }
    }

    fn rounds(&mut self, length: u64) {
        // The first attack that is caught ends a run, while a memory may survive any number of crashes.
        let most = if self.property == Property::Crash { length / 6 } else { 3 };
        let rounds = self.rng.log_uniform(most);
        for _ in 0..rounds {
            self.add_round(length / rounds);
        }
    }

    /// Adds `step`, unless the run is as long as a script may be.
    fn push(&mut self, step: Step) {
        let requests = self.requests + step.lines_served();
        if self.run.steps.len() < MOST_STEPS && requests <= MOST_REQUESTS {
            self.requests = requests;
            self.run.steps.push(step);
        }
    }

    fn extend(&mut self, steps: &[Step]) {
        for step in steps {
            self.push(*step);
        }
    }

    fn maybe(&mut self, percent: u32, step: Step) {
        if self.rng.chance(percent) {
            self.push(step);
        }
    }

    /// Adds `body` at least twice, for about `length` requests.
    fn repeat(&mut self, body: &[Step], length: u64) {
        let each: u64 = body.iter().map(|step| step.lines_served().max(1)).sum();
        for _ in 0..(length / each.max(1)).max(2) {
            self.extend(body);
        }
    }

    fn line(&mut self) -> LineAddr {
        let lines = &self.run.lines;
        let place = self.rng.below(lines.len() as u64) as usize;
        if Some(lines[place]) == self.spared {
            lines[(place + 1) % lines.len()]
        } else {
            lines[place]
        }
    }
}
