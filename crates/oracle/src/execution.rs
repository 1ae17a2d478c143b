//! Playing steps on a memory beside the plain model, until one of them breaks a property.

mod blame;
mod eavesdropper;
mod model;
mod requests;
mod story;
mod tally;

use std::cell::RefMut;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::Discriminant;

use rustc_hash::FxHashMap;
use sealmem_engine::{Direction, LineAddr};

use self::blame::Violation;
use self::eavesdropper::{Eavesdropper, Written};
use self::model::Model;
use self::requests::PendingRequests;
pub use self::story::{Scene, Story};
pub(crate) use self::story::{play_and_narrate, prepare};
pub use self::tally::Tally;
use crate::adversary::{Adversary, TamperOperation};
use crate::coverage::CoverageEvent;
use crate::machine::{Answer, Call, Harness, Machine};
use crate::step::{Data, Step, Tamper};
use crate::wire::StoreState;
use crate::{Alarm, Error, Place, Property, Wire};

/// Exhausting a counter within this many writes counts as a failure, since such a memory is of no
/// use.
const FEWEST_WRITES: u64 = 64;

/// Something that happened in a step, for the story.
#[derive(Clone, Debug)]
enum Note {
    Wrote(u64),
    /// A read gave the right data. If it was of one line, this is the number of the write that it
    /// showed.
    Gave(Option<u64>),
    Flushed,
    Fenced,
    Recovered,
    Alarm(Alarm),
    Refused,
    Cut {
        is_acknowledged: bool,
    },
    Off,
    /// The attack of this step landed, and changed these lines.
    Altered(usize, Vec<LineAddr>),
    /// The call ended before the fetch that this step waited for.
    Missed(usize),
    /// The memory fetched what this step altered.
    Fetched(usize),
    /// A property was broken. `is_news` is false if it had been broken already.
    Broke {
        violation: Violation,
        is_news: bool,
    },
}

/// One run.
pub(crate) struct Execution<'a> {
    harness: &'a Harness,
    machine: Box<dyn Machine>,
    wire: Wire,
    model: Model,
    /// The checker of what leaks on the bus. It is slow, so it is `None` unless secrecy is judged.
    eavesdropper: Option<Eavesdropper>,
    pending: PendingRequests,
    /// What the last call read.
    output: Vec<u8>,
    /// The store's counts of fetches and stores when that call began.
    traffic_before: (u64, u64),
    snapshots: FxHashMap<u32, usize>,
    /// For each attack that has landed, its kind if it has taken effect.
    effects: Vec<Option<Property>>,
    /// The cut that waits for the next call.
    cut: Option<u32>,
    is_off: bool,
    has_crashed: bool,
    is_locked: bool,
    is_over: bool,
    /// A property whose breaking ends the run, even inside a burst.
    pub(crate) ends_at: Option<Property>,
    judged_repeats: Vec<Discriminant<Violation>>,
    broken: Vec<Property>,
    played: Vec<Step>,
    /// What the last step did.
    notes: Vec<Note>,
    tally: Tally,
}

impl<'a> Execution<'a> {
    pub(crate) fn new(harness: &'a Harness, eavesdrops: bool) -> Result<Self, Error> {
        let wire = Wire::default();
        let machine = harness.start(&wire)?;
        wire.state().sent = eavesdrops.then(Vec::new);
        Ok(Self {
            harness,
            machine,
            wire,
            model: Model::new(harness.manifest().is_some_and(|manifest| manifest.has_epochs)),
            eavesdropper: eavesdrops.then(Eavesdropper::default),
            pending: PendingRequests::default(),
            output: Vec::new(),
            traffic_before: (0, 0),
            snapshots: FxHashMap::default(),
            effects: Vec::new(),
            cut: None,
            is_off: false,
            has_crashed: false,
            is_locked: false,
            is_over: false,
            ends_at: None,
            judged_repeats: Vec::new(),
            broken: Vec::new(),
            played: Vec::new(),
            notes: Vec::new(),
            tally: Tally::default(),
        })
    }

    /// Replaces its machine with what `wrap` makes of that machine and the wire.
    pub(crate) fn wrap_machine(
        self,
        wrap: impl FnOnce(Box<dyn Machine>, Wire) -> Box<dyn Machine>,
    ) -> Self {
        Self { machine: wrap(self.machine, self.wire.clone()), ..self }
    }

    /// Plays `steps` until the run is over.
    pub(crate) fn run(&mut self, steps: &[Step]) -> &mut Self {
        for step in steps {
            if !self.step(*step) {
                break;
            }
        }
        self
    }

    /// Says whether the run goes on after `step`.
    pub(crate) fn step(&mut self, step: Step) -> bool {
        if self.is_over {
            return false;
        }
        self.notes.clear();
        self.played.push(step);
        match step {
            Step::Read(request) => self.read(request),
            Step::Write { request, times, data } => self.write(request, times, data),
            Step::Flush | Step::Fence => {
                self.power_on();
                self.call(if step == Step::Flush { Call::Flush } else { Call::Fence });
            }
            Step::Recover if self.is_off => self.call(Call::Recover),
            Step::Recover => {}
            Step::Crash { after: None } => self.crash(),
            Step::Crash { after } => self.cut = after,
            Step::Snapshot(number) => _ = self.snapshots.insert(number, self.wire.state().time()),
            Step::Tamper { tamper, after } => self.tamper(tamper, after),
        }
        self.record_attack_effects();
        !self.is_over
    }

    /// How many steps were played.
    pub(crate) fn steps(&self) -> usize {
        self.played.len()
    }

    /// Whether the last step left the run as it was, or ended it.
    pub(crate) fn is_dead_end(&self) -> bool {
        self.is_over
            || self.is_locked
            || matches!(&self.notes[..], [Note::Altered(_, lines)] if lines.is_empty())
    }

    /// Whether the power failed inside a call of the last step.
    pub(crate) fn was_cut(&self) -> bool {
        !self.is_over && self.notes.iter().any(|note| matches!(note, Note::Cut { .. }))
    }

    /// Whether a read or a write could still be served.
    pub(crate) fn goes_on(&self) -> bool {
        !self.is_over && !self.is_locked
    }

    pub(crate) fn is_off(&self) -> bool {
        self.is_off
    }

    pub(crate) fn tally(&self) -> Tally {
        let eavesdropper = self.eavesdropper.as_ref();
        let (pads, rewrites) = eavesdropper
            .map_or((0, 0), |eavesdropper| (eavesdropper.pad_count, eavesdropper.rewrites));
        Tally { nonces: self.store().nonces, pads, rewrites, ..self.tally }
    }

    /// What it has cost so far, in lines that crossed the bus and calls.
    pub(crate) fn work(&self) -> u64 {
        let store = self.store();
        store.fetches + store.stores + self.tally.operations
    }

    pub(crate) fn broken(&self) -> &[Property] {
        &self.broken
    }

    pub(crate) fn store(&self) -> RefMut<'_, StoreState> {
        self.wire.state()
    }

    pub(crate) fn locate(&self, line: LineAddr) -> Vec<Place> {
        self.machine.locate(line)
    }

    /// Whether a read of `line` may give more than one thing.
    pub(crate) fn is_in_doubt(&self, line: LineAddr) -> bool {
        self.model.is_in_doubt(line)
    }

    /// Whether the last write to `line` that may have happened was of `data`.
    pub(crate) fn may_hold(&self, line: LineAddr, data: Data) -> bool {
        self.model.newest(line).1 == self.model.content(data, 0, line)
    }

    /// A hash of all that decides what the memory will do, and how that will be judged, if only `lines` are used.
    pub(crate) fn fingerprint(&self, lines: &[LineAddr]) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.is_off.hash(&mut hasher);
        self.machine.hash_state(&mut hasher);
        self.model.hash_state(lines, &mut hasher);
        self.store().hash_state(&mut hasher);
        hasher.finish()
    }

    /// What `tamper` would do to the store.
    pub(crate) fn plan(&self, tamper: Tamper) -> TamperOperation {
        let adversary = Adversary {
            layout: self.harness.layout(),
            data: self.harness.data(),
            locate: &|line| self.machine.locate(line),
            time_of_snapshot: &|number| self.snapshots.get(&number).copied().unwrap_or(0),
            store: &*self.store(),
        };
        adversary.plan(tamper)
    }

    /// Recovers the memory if its power is off. No step asked for this recovery, so a waiting cut
    /// is kept for the next call.
    fn power_on(&mut self) {
        if self.is_off && !self.is_over {
            let cut = self.cut.take();
            self.call(Call::Recover);
            self.cut = cut;
        }
    }

    /// Makes a call that has no requests.
    fn call(&mut self, call: Call<'_>) {
        if !self.is_over {
            let is_cut = self.cut.is_some();
            let answer = self.begin_call(call);
            self.end_call(call, &answer, &[], is_cut);
        }
    }

    /// Calls the memory, and sees what the adversary did meanwhile.
    fn begin_call(&mut self, call: Call<'_>) -> Answer {
        let cut = self.cut.take().filter(|_| !self.is_locked);
        self.is_off = false;
        let (kind, operations) = match call {
            Call::Requests(batch) => {
                let writes = batch.requests().any(|(direction, ..)| direction == Direction::Write);
                (u8::from(writes), batch.len() as u64)
            }
            Call::Flush => (2, 1),
            Call::Fence => (3, 1),
            Call::Recover => (4, 1),
        };
        if !self.is_locked {
            self.tally.operations += operations;
        }
        let mut store = self.wire.state();
        store.coverage.note(CoverageEvent::Call(kind));
        self.traffic_before = (store.fetches, store.stores);
        drop(store);

        let answer = self.machine.call(call, cut, &mut self.output);
        self.notes
            .extend(self.wire.state().waiting.drain(..).map(|(_, step, _)| Note::Missed(step)));
        self.record_attack_effects();
        answer
    }

    /// Judges what crossed the bus in a call, and its `answer`. If a cut was waiting, the power is off afterwards.
    fn end_call(&mut self, call: Call<'_>, answer: &Answer, written: &[Written], is_cut: bool) {
        self.judge_bus(answer, written);
        match (answer, call) {
            (&Answer::Cut { is_acknowledged }, _) => {
                self.note_power_cut();
                self.notes.push(Note::Cut { is_acknowledged });
            }
            (Answer::Failed { alarm, .. }, _) => {
                self.judge_alarm(alarm, matches!(call, Call::Recover))
            }
            // A flush with nothing to do need not ask whether the memory is locked.
            (Answer::Done, Call::Requests(_)) if self.is_locked => {
                self.violate(Violation::Unlocked)
            }
            (Answer::Done, Call::Requests(_)) => {}
            (Answer::Done, Call::Flush | Call::Fence) => {
                self.model.fence();
                let is_flush = matches!(call, Call::Flush);
                self.notes.push(if is_flush { Note::Flushed } else { Note::Fenced });
            }
            (Answer::Done, Call::Recover) => {
                self.tally.recoveries += 1;
                self.notes.push(Note::Recovered);
            }
        }
        if is_cut {
            self.crash();
        }
    }

    /// Looks for a nonce that has come twice, and for what an eavesdropper has learnt.
    fn judge_bus(&mut self, answer: &Answer, written: &[Written]) {
        let mut store = self.wire.state();
        let magnitude = |count: u64| (count + 1).ilog2();
        let fetches = magnitude(store.fetches - self.traffic_before.0);
        let stores = magnitude(store.stores - self.traffic_before.1);
        let is_alarm = matches!(answer, Answer::Failed { .. });
        store.coverage.note(CoverageEvent::End { fetches, stores, is_alarm });

        let mut violations = Vec::from_iter(store.reuse.take().map(Violation::Reuse));
        if let Some((eavesdropper, sent)) = self.eavesdropper.as_mut().zip(store.sent.as_mut()) {
            let leaks = eavesdropper.observe_call(
                sent,
                written,
                matches!(answer, Answer::Done),
                &self.model,
            );
            violations.extend(leaks.into_iter().map(Violation::Leak));
            sent.clear();
        }
        drop(store);
        for violation in violations {
            self.violate(violation);
        }
    }

    fn judge_alarm(&mut self, alarm: &Alarm, is_recovery: bool) {
        if self.is_locked {
            self.notes.push(Note::Refused);
            return;
        }
        self.is_locked = true;
        self.notes.push(Note::Alarm(alarm.clone()));
        match alarm {
            Alarm::Exhausted
                if self.harness.is_near_limits || self.model.writes() > FEWEST_WRITES => {}
            Alarm::Exhausted if self.tally.took_effect == 0 => {
                self.violate(Violation::EarlyExhaustion)
            }
            Alarm::StaleCounter if self.tally.took_effect == 0 => {
                self.violate(Violation::StaleCounter)
            }
            Alarm::NoRecovery if is_recovery && self.harness.claims(Property::Crash) => {
                self.violate(Violation::NoRecovery)
            }
            Alarm::NoRecovery if is_recovery => self.is_over = true,
            _ if self.tally.took_effect == 0 => self.violate(Violation::FalseAlarm),
            _ => self.tally.caught = self.tally.took_effect,
        }
    }

    fn crash(&mut self) {
        if !self.is_off {
            self.machine.crash();
            self.note_power_cut();
            self.notes.push(Note::Off);
        }
    }

    fn note_power_cut(&mut self) {
        self.is_off = true;
        self.has_crashed = true;
        let layout = self.harness.layout();
        self.model.power_cut(|line| layout.is_some_and(|layout| layout.is_volatile(line)));
        if let Some(eavesdropper) = &mut self.eavesdropper {
            eavesdropper.forget_unsent();
        }
    }

    fn tamper(&mut self, tamper: Tamper, after: Option<u32>) {
        let step = self.played.len() - 1;
        let operation = self.plan(tamper);
        match after {
            Some(fetches) => self.store().waiting.push((fetches, step, operation)),
            None => self.store().attack(step, &operation),
        }
        self.tally.attacks += 1;
    }

    /// Records which attacks have landed or taken effect since the last call.
    fn record_attack_effects(&mut self) {
        let mut store = self.wire.state();
        for attack in &mut store.attacks[self.effects.len()..] {
            self.notes.push(Note::Altered(attack.step, std::mem::take(&mut attack.lines)));
            self.effects.push(None);
        }
        let mut fetched = std::mem::take(&mut store.newly_fetched);
        fetched.sort_unstable();
        if !self.is_locked {
            for index in fetched {
                let attack = &store.attacks[index];
                self.effects[index] = Some(attack.kind);
                self.tally.took_effect += 1;
                self.notes.push(Note::Fetched(attack.step));
            }
        }
    }
}
