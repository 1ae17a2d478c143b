//! Playing steps on a memory beside the plain model, until one of them breaks a property.

mod adversary;
mod model;
mod story;

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use sealmem_engine::{LineAddr, Nonce};
use serde::Serialize;

use self::adversary::Adversary;
use self::model::Model;
pub(crate) use self::story::tell;
pub use self::story::{Beat, Story};
use crate::machine::{Answer, Call, Machine, Rig};
use crate::script::{Step, Tamper};
use crate::{Alarm, Error, Property, Subject, Wire};

/// How much some runs did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Reads, writes, flushes and recoveries of a memory that was not locked.
    pub operations: u64,
    /// The reads among them that gave the right data.
    pub reads: u64,
    /// The recoveries among them that accepted the memory.
    pub recoveries: u64,
    /// Lines that left the chip under a known nonce.
    pub nonces: u64,
    /// Attacks that were tried.
    pub attacks: u64,
    /// Those that changed a line which the memory then fetched.
    pub took_effect: u64,
    /// Those among the last that an alarm followed. The rest did no harm, unless a property broke.
    pub caught: u64,
}

/// What went wrong.
#[derive(Clone, Debug)]
enum Violation {
    /// A read gave the data of write `found`, or of none, in place of that of write `latest`.
    Read {
        found: Option<u64>,
        latest: u64,
    },
    FalseAlarm,
    Unlocked,
    Reuse(Nonce),
    NoRecovery,
}

/// Something that happened in a step, for the story.
#[derive(Clone, Debug)]
enum Note {
    Wrote(u64),
    Gave(u64),
    Flushed,
    Recovered,
    Alarm(Alarm),
    Refused,
    Cut {
        is_acknowledged: bool,
    },
    Off,
    Altered(Vec<LineAddr>),
    /// The memory fetched what this step altered.
    Fetched(usize),
    Broke(Violation),
}

/// An attack that was to change the store.
#[derive(Clone, Copy, Debug)]
struct Attack {
    kind: Property,
    step: usize,
    is_fetched: bool,
}

/// One run.
pub(crate) struct Play<'a> {
    subject: &'a Subject,
    rig: &'a Rig,
    machine: Box<dyn Machine>,
    wire: Wire,
    model: Model,
    snapshots: FxHashMap<u32, usize>,
    attacks: Vec<Attack>,
    /// The cut that waits for the next call.
    cut: Option<u32>,
    is_off: bool,
    has_crashed: bool,
    is_locked: bool,
    is_over: bool,
    broken: Vec<Property>,
    steps: usize,
    /// What the last step did.
    notes: Vec<Note>,
    tally: Tally,
}

impl<'a> Play<'a> {
    pub(crate) fn new(subject: &'a Subject, rig: &'a Rig) -> Result<Self, Error> {
        let wire = Wire::default();
        Ok(Self {
            subject,
            rig,
            machine: rig.start(&wire)?,
            wire,
            model: Model::default(),
            snapshots: FxHashMap::default(),
            attacks: Vec::new(),
            cut: None,
            is_off: false,
            has_crashed: false,
            is_locked: false,
            is_over: false,
            broken: Vec::new(),
            steps: 0,
            notes: Vec::new(),
            tally: Tally::default(),
        })
    }

    /// Plays `steps` until the run is over.
    pub(crate) fn run(&mut self, steps: &[Step]) -> &mut Self {
        steps.iter().take_while(|step| self.step(**step)).for_each(drop);
        self
    }

    /// Says whether the run goes on after `step`.
    fn step(&mut self, step: Step) -> bool {
        if self.is_over {
            return false;
        }
        self.notes.clear();
        match step {
            Step::Read(line) => self.request(Call::Read(line)),
            Step::Flush => self.request(Call::Flush),
            Step::Write { line, times } => self.write(line, times),
            Step::Recover if self.is_off => _ = self.call(Call::Recover),
            Step::Recover => {}
            Step::Crash { after: None } => self.crash(),
            Step::Crash { after } => self.cut = after,
            Step::Snapshot(number) => _ = self.snapshots.insert(number, self.wire.far().time()),
            Step::Tamper { tamper, after } => self.tamper(tamper, after),
        }
        self.look_at_the_bus();
        self.steps += 1;
        !self.is_over
    }

    /// How many steps were played.
    pub(crate) fn steps(&self) -> usize {
        self.steps
    }

    /// Whether the last step left the run as it was, or ended it.
    pub(crate) fn is_dead_end(&self) -> bool {
        self.is_over
            || self.is_locked
            || matches!(&self.notes[..], [Note::Altered(lines)] if lines.is_empty())
    }

    /// Whether the power failed inside a call of the last step.
    pub(crate) fn was_cut(&self) -> bool {
        !self.is_over && self.notes.iter().any(|note| matches!(note, Note::Cut { .. }))
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally { nonces: self.wire.far().nonces, ..self.tally }
    }

    pub(crate) fn broken(&self) -> &[Property] {
        &self.broken
    }

    fn write(&mut self, line: LineAddr, times: u32) {
        // A cut that waits is for the last of them.
        let cut = self.cut.take();
        for left in (0..times).rev() {
            self.power_on();
            if self.is_over || self.is_locked && left > 0 {
                continue;
            }
            self.cut = cut.filter(|_| left == 0);
            let (number, data) = self.model.next_write();
            match self.call(Call::Write(line, &data)) {
                Answer::Whole(Ok(_)) | Answer::Cut { is_acknowledged: true } => {
                    self.model.acknowledge(line, number)
                }
                _ => self.model.interrupt(line, number),
            }
            self.notes.push(Note::Wrote(number));
        }
    }

    fn request(&mut self, call: Call<'_>) {
        self.power_on();
        if self.is_over {
            return;
        }
        match (self.call(call), call) {
            (Answer::Whole(Ok(content)), Call::Read(line)) => match self.model.identify(&content) {
                Some(write) if self.model.admit(line, write) => {
                    self.tally.reads += 1;
                    self.notes.push(Note::Gave(write));
                }
                found => self.violate(Violation::Read { found, latest: self.model.latest(line) }),
            },
            (Answer::Whole(Ok(_)), _) => self.notes.push(Note::Flushed),
            _ => {}
        }
    }

    /// A recovery that no step asked for takes no cut that is waiting.
    fn power_on(&mut self) {
        if self.is_off && !self.is_over {
            let cut = self.cut.take();
            self.call(Call::Recover);
            self.cut = cut;
        }
    }

    fn call(&mut self, call: Call<'_>) -> Answer {
        let (cut, is_recovery) = (self.cut.take(), matches!(call, Call::Recover));
        self.is_off = false;
        self.tally.operations += u64::from(!self.is_locked);
        let answer = self.machine.call(call, cut.filter(|_| !self.is_locked));
        self.wire.far().waiting.clear();
        self.look_at_the_bus();
        match &answer {
            Answer::Cut { is_acknowledged } => {
                (self.is_off, self.has_crashed) = (true, true);
                self.notes.push(Note::Cut { is_acknowledged: *is_acknowledged });
            }
            // One with nothing to do need not ask whether it is locked.
            Answer::Whole(Ok(_))
                if self.is_locked && !matches!(call, Call::Flush | Call::Recover) =>
            {
                self.violate(Violation::Unlocked)
            }
            Answer::Whole(Ok(_)) if is_recovery => {
                self.tally.recoveries += 1;
                self.notes.push(Note::Recovered);
            }
            Answer::Whole(Ok(_)) => {}
            Answer::Whole(Err(alarm)) => self.hear(alarm),
        }
        if cut.is_some() {
            self.crash();
        }
        answer
    }

    fn hear(&mut self, alarm: &Alarm) {
        if std::mem::replace(&mut self.is_locked, true) {
            return self.notes.push(Note::Refused);
        }
        self.notes.push(Note::Alarm(alarm.clone()));
        match alarm {
            Alarm::Exhausted => {}
            Alarm::NoRecovery if self.subject.claims().contains(&Property::Crash) => {
                self.violate(Violation::NoRecovery)
            }
            Alarm::NoRecovery => self.is_over = true,
            _ if self.tally.took_effect == 0 => self.violate(Violation::FalseAlarm),
            _ => self.tally.caught = self.tally.took_effect,
        }
    }

    fn crash(&mut self) {
        if !std::mem::replace(&mut self.is_off, true) {
            self.machine.crash();
            self.has_crashed = true;
            self.notes.push(Note::Off);
        }
    }

    fn tamper(&mut self, tamper: Tamper, after: Option<u32>) {
        let mut store = self.wire.far();
        let (machine, snapshots, lines) = (&*self.machine, &self.snapshots, self.rig.lines);
        let adversary = Adversary { machine, store: &store, snapshots, lines };
        let (patches, kind) = adversary.plan(tamper);
        // One that waits may yet change a line that the memory writes before then.
        let changed = patches.iter().filter(|patch| after.is_some() || adversary.changes(patch));
        let mut lines: Vec<_> = changed.map(|patch| patch.line).collect();
        lines.dedup();
        let number = self.attacks.len();
        self.attacks.push(Attack { kind, step: self.steps, is_fetched: false });
        store.fetched.push(false);
        match after {
            Some(fetches) => store.waiting.push((fetches, number, patches)),
            None => store.alter(number, &patches),
        }
        self.tally.attacks += 1;
        self.notes.push(Note::Altered(lines));
    }

    /// Sees which attacks have taken effect, and whether a nonce has come twice.
    fn look_at_the_bus(&mut self) {
        let mut store = self.wire.far();
        for (attack, is_fetched) in self.attacks.iter_mut().zip(&store.fetched) {
            if *is_fetched && !self.is_locked && !std::mem::replace(&mut attack.is_fetched, true) {
                self.tally.took_effect += 1;
                self.notes.push(Note::Fetched(attack.step));
            }
        }
        let reuse = store.reuse.take();
        drop(store);
        reuse.into_iter().for_each(|nonce| self.violate(Violation::Reuse(nonce)));
    }

    /// Which property that breaks follows from what it took. A repeated nonce does not end the run, or it
    /// would hide the stale data that it may lead to.
    fn violate(&mut self, violation: Violation) {
        let attack = self.attacks.iter().filter(|it| it.is_fetched).map(|it| it.kind).max();
        let cause = match (self.has_crashed, attack) {
            (true, Some(_)) => Property::Rollback,
            (true, None) => Property::Crash,
            (false, attack) => attack.unwrap_or(Property::Correct),
        };
        let properties: &[_] = match violation {
            Violation::Reuse(_) if !self.has_crashed => &[Property::PadUnique],
            Violation::Reuse(_) if self.subject.claims().contains(&cause) => {
                &[Property::PadUnique, cause]
            }
            Violation::NoRecovery => &[Property::Crash],
            _ => &[cause],
        };
        let new: Vec<_> =
            properties.iter().filter(|it| !self.broken.contains(it)).copied().collect();
        let ends = !matches!(violation, Violation::Reuse(_));
        if !self.is_over && (ends || !new.is_empty()) {
            self.broken.extend(new);
            self.notes.push(Note::Broke(violation));
            self.is_over = ends;
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.operations += other.operations;
        self.reads += other.reads;
        self.recoveries += other.recoveries;
        self.nonces += other.nonces;
        self.attacks += other.attacks;
        self.took_effect += other.took_effect;
        self.caught += other.caught;
    }
}
