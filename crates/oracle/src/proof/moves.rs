//! Every way on from one state of the tiny machine.
//!
//! A memory cannot be copied, so a state is the steps that lead to it, and each move plays them again. Tampering matters
//! only when the memory fetches what was altered. So the adversary acts just before a fetch, and puts all back after the
//! call, and no state has an altered store.

use std::time::Instant;

use rustc_hash::FxHashSet;
use sealmem_engine::{LineAddr, Persist, Role};

use super::tiny::TinyMachine;
use crate::adversary::{Recording, TamperOperation};
use crate::execution::Execution;
use crate::step::{Age, Data, Extent, RegionLine, Request, Step, Tamper};
use crate::test_config::TestConfig;
use crate::wire::CallTrace;
use crate::{Error, Place, Property};

/// A line's writes go through so many values in turn, which is more than a narrow counter allows.
const VALUES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    fingerprint: u64,
    /// Whether an attack has taken effect, after which no alarm is false.
    is_attacked: bool,
    /// Whether a crash has ruled out further attacks. That happens only if the scheme does not
    /// claim to withstand both together.
    bars_attacks: bool,
}

impl Key {
    pub(super) fn unattacked(self) -> Self {
        Self { is_attacked: false, ..self }
    }
}

pub(super) struct ReachedState {
    pub(super) key: Key,
    steps: Vec<Step>,
}

#[derive(Default)]
pub(super) struct Expansion {
    pub(super) next: Vec<ReachedState>,
    pub(super) transitions: u64,
    /// A claim, and steps that break it.
    pub(super) broken: Option<(Property, Vec<Step>)>,
    keys: FxHashSet<Key>,
    /// The lists of changes that have been cut at every point. Attacks that give a call the same
    /// changes also give the same states when it is cut.
    cut_already: FxHashSet<(Vec<Persist>, Option<usize>)>,
}

/// A place that the adversary can alter, and the words of a script for it.
struct Target {
    place: Place,
    extent: Extent,
    /// For a MAC, its data line. The engine looks at a MAC only with that, and else just copies it.
    only_with: Option<LineAddr>,
    /// The flip and the splices of it that the scheme claims to withstand.
    forgeries: Vec<Tamper>,
}

/// One call from one state, with the adversary's choices so far.
#[derive(Clone)]
struct Move<'a> {
    from: &'a ReachedState,
    targets: &'a [Target],
    call: Step,
    cut: Option<u32>,
    attacks: Vec<Step>,
    /// The first fetch and target at which the adversary has yet to choose.
    next_choice: (usize, usize),
}

pub(super) struct Explorer<'a> {
    config: &'a TestConfig,
    tiny: &'a TinyMachine,
    deadline: Option<Instant>,
}

impl<'a> Explorer<'a> {
    pub(super) fn new(tiny: &'a TinyMachine, deadline: Option<Instant>) -> Self {
        Self { config: &tiny.config, tiny, deadline }
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(super) fn start(&self) -> Result<ReachedState, Error> {
        let fingerprint = self.play(&[])?.fingerprint(&self.tiny.written);
        Ok(ReachedState {
            key: Key { fingerprint, is_attacked: false, bars_attacks: false },
            steps: Vec::new(),
        })
    }

    pub(super) fn expand(&self, from: &ReachedState) -> Result<Expansion, Error> {
        let execution = self.play(&from.steps)?;
        let targets = if from.key.bars_attacks { Vec::new() } else { self.targets(&execution) };
        let mut calls = vec![Step::Recover];
        if !execution.is_off() {
            calls = vec![Step::Flush];
            if self.config.harness.watches_fences() {
                calls.push(Step::Fence);
            }
            if self.may_crash(from.key.is_attacked) {
                calls.push(Step::Crash { after: None });
            }
            calls.extend(self.tiny.read.iter().map(|line| Step::read(*line)));
            for (first, &line) in (0..).step_by(VALUES as usize).zip(&self.tiny.written) {
                let data = next_data(&execution, line, first);
                calls.push(Step::Write { request: Request::whole(line), times: 1, data });
            }
        }
        let mut expansion = Expansion::default();
        for call in calls {
            let honest = Move {
                from,
                targets: &targets,
                call,
                cut: None,
                attacks: Vec::new(),
                next_choice: (0, 0),
            };
            expansion.cut_already.clear();
            self.branch(&honest, &mut expansion)?;
        }
        Ok(expansion)
    }

    fn claims(&self, property: Property) -> bool {
        self.config.harness.claims(property)
    }

    fn may_crash(&self, is_attacked: bool) -> bool {
        self.config.may_crash
            && self.claims(Property::Crash)
            && (!is_attacked || self.claims(Property::Rollback))
    }

    fn play(&self, steps: &[Step]) -> Result<Execution<'a>, Error> {
        let mut execution = Execution::new(&self.config.harness, false)?;
        execution.run(steps);
        Ok(execution)
    }

    /// Makes `chosen` whole and with each cut, and then with each further attack.
    fn branch(&self, chosen: &Move<'_>, expansion: &mut Expansion) -> Result<(), Error> {
        if expansion.broken.is_some() || self.is_out_of_time() {
            return Ok(());
        }
        let (execution, trace) = self.make(chosen, expansion)?;
        let CallTrace { fetches, changes, done_after, has_idle_attack } = trace;
        // All that could follow has been tried without that attack.
        if has_idle_attack {
            return Ok(());
        }
        let count = changes.len() as u32;
        let is_attacked = chosen.from.key.is_attacked || !chosen.attacks.is_empty();
        if self.may_crash(is_attacked) && expansion.cut_already.insert((changes, done_after)) {
            for changes in 0..count {
                self.make(&Move { cut: Some(changes), ..chosen.clone() }, expansion)?;
            }
        }
        for (fetch, (line, time)) in fetches.iter().copied().enumerate() {
            for (number, target) in chosen.targets.iter().enumerate() {
                let is_unused = target
                    .only_with
                    .is_some_and(|data| fetches.iter().all(|(line, _)| *line != data));
                if target.place.line != line || is_unused || (fetch, number) < chosen.next_choice {
                    continue;
                }
                for tamper in self.choices(&execution, chosen, target, time) {
                    let mut further = Move { next_choice: (fetch, number + 1), ..chosen.clone() };
                    further.attacks.push(Step::Tamper { tamper, after: Some(fetch as u32) });
                    self.branch(&further, expansion)?;
                }
            }
        }
        Ok(())
    }

    /// Makes one move, and notes where it leads.
    fn make(
        &self,
        chosen: &Move<'_>,
        expansion: &mut Expansion,
    ) -> Result<(Execution<'a>, CallTrace), Error> {
        let mut execution = self.play(&chosen.from.steps)?;
        let mut steps = chosen.attacks.clone();
        steps.extend(chosen.cut.map(|changes| Step::Crash { after: Some(changes) }));
        steps.push(chosen.call);
        execution.store().trace = Some(CallTrace::default());
        execution.run(&steps);
        let trace = execution.store().trace.take().unwrap_or_default();
        expansion.transitions += 1;

        let played = steps.len();
        if !execution.goes_on() {
            // It must stay locked.
            steps.extend([Step::read(self.tiny.read[1]), Step::write(self.tiny.read[1], 1)]);
        } else if !chosen.attacks.is_empty() {
            steps.push(Step::attack(Tamper::Restore {
                extent: Extent::Everything,
                age: Age::Back(0),
            }));
        }
        execution.run(&steps[played..]);

        let all_steps = || [&chosen.from.steps[..], &steps].concat();
        if let Some(property) = execution.broken().iter().find(|property| self.claims(**property)) {
            expansion.broken.get_or_insert((*property, all_steps()));
        } else if execution.goes_on() {
            let key = Key {
                fingerprint: execution.fingerprint(&self.tiny.written),
                is_attacked: execution.tally().took_effect > 0,
                bars_attacks: chosen.from.key.bars_attacks
                    || execution.is_off() && !self.claims(Property::Rollback),
            };
            if !expansion.keys.contains(&key.unattacked()) && expansion.keys.insert(key) {
                expansion.next.push(ReachedState { key, steps: all_steps() });
            }
        }
        Ok((execution, trace))
    }

    /// All that the adversary can put in `target` for a fetch at `time`. It alters a place once in a call.
    fn choices(
        &self,
        execution: &Execution<'_>,
        chosen: &Move<'_>,
        target: &Target,
        time: usize,
    ) -> Vec<Tamper> {
        let made = || {
            chosen.attacks.iter().filter_map(|step| match step {
                Step::Tamper { tamper, .. } => Some(*tamper),
                _ => None,
            })
        };
        if made().any(|tamper| places_of(&execution.plan(tamper)).contains(&target.place)) {
            return Vec::new();
        }
        let mut choices = target.forgeries.clone();
        let restore = |changes| Tamper::Restore { extent: target.extent, age: Age::Back(changes) };
        if self.claims(Property::Replay) {
            let store = execution.store();
            let mut versions: Vec<_> = store
                .past(target.place.line, time)
                .map(|line| &line[target.place.bytes.clone()])
                .collect();
            versions.dedup();
            let different =
                (1..versions.len()).filter(|back| !versions[..*back].contains(&versions[*back]));
            choices.extend(different.map(|back| restore(back as u32)));
        }
        choices.retain(|choice| made().all(|other| goes_with(*choice, other)));
        choices
    }

    /// The places of the lines that are read, and every line of each region.
    fn targets(&self, execution: &Execution<'_>) -> Vec<Target> {
        let lines = &self.tiny.read;
        let mut candidates = Vec::new();
        for (index, &line) in lines.iter().enumerate() {
            for roles in self.config.targets.roles.without_regions().each() {
                let splice = Tamper::Splice { line, roles, from: lines[usize::from(index == 0)] };
                candidates.push((
                    Extent::Path { line, roles },
                    Tamper::Flip { line, roles, bit: 0 },
                    splice,
                ));
            }
        }
        for (region, own) in (0..).zip(self.config.harness.regions()) {
            for recent in 0..(own.lines.end - own.lines.start) as u32 {
                let target = RegionLine { region, recent };
                let splice = Tamper::SpliceRegion { target, from: u32::from(recent == 0) };
                candidates.push((
                    Extent::RegionLine(target),
                    Tamper::FlipRegion { target, bit: 0 },
                    splice,
                ));
            }
        }

        let mut targets: Vec<Target> = Vec::new();
        for (extent, flip, splice) in candidates {
            let places = places_of(&execution.plan(Tamper::Restore { extent, age: Age::Blank }));
            let is_new = |place: &Place| targets.iter().all(|target| target.place != *place);
            let Some(place) = places.into_iter().next().filter(is_new) else { continue };
            let is_other_place = !matches!(execution.plan(splice), TamperOperation::Copy(pairs) if pairs.iter().all(|(to, from)| to == from));
            let mut forgeries = Vec::new();
            if self.claims(Property::Spoof) {
                forgeries.push(flip);
            }
            if self.claims(Property::Splice) && is_other_place {
                forgeries.push(splice);
            }
            let only_with = match extent {
                Extent::Path { line, .. } if place.role == Role::Mac => Some(line),
                _ => None,
            };
            targets.push(Target { place, extent, only_with, forgeries });
        }
        targets
    }
}

/// What to write to `line`, whose values start at `first`: something that it has not held.
fn next_data(execution: &Execution<'_>, line: LineAddr, first: u32) -> Data {
    let value = |turn: u32| Data::Value(first + turn % VALUES);
    // A write that was cut off before it reached memory is made again as it was, or each try would be a new state.
    if execution.is_in_doubt(line) {
        return value(execution.store().past(line, usize::MAX).count() as u32 - 1);
    }
    let last = (0..VALUES).find(|turn| execution.may_hold(line, value(*turn)));
    value(last.map_or(0, |turn| turn + 1))
}

/// Whether two attacks may share a call. A call has one flip, or any splices, or any replays, since
/// a mix would multiply the moves by hundreds.
fn goes_with(first: Tamper, second: Tamper) -> bool {
    use Tamper::{Restore, Splice, SpliceRegion};
    matches!(
        (first, second),
        (Restore { .. }, Restore { .. })
            | (Splice { .. } | SpliceRegion { .. }, Splice { .. } | SpliceRegion { .. })
    )
}

/// The places that `operation` alters.
fn places_of(operation: &TamperOperation) -> Vec<Place> {
    match operation {
        TamperOperation::Flip { places, .. } | TamperOperation::Restore { places, .. } => {
            places.clone()
        }
        TamperOperation::Copy(pairs) => pairs.iter().map(|(to, _)| to.clone()).collect(),
        TamperOperation::Advance { place, .. } => vec![place.clone()],
    }
}
