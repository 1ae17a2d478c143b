//! Our own engine as a subject. A cut inside a call is made by taking the call back, and making only its
//! first persistent changes again.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash};
use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sealmem_engine::integrity_tree::Error as TreeError;
use sealmem_engine::{
    Backend, Chip, Config, Direction, Event, Keys, Layout, Line, LineAddr, Observer, Persist,
    PoweredOff, RecoveryError, Role, SecureMemory, Store,
};

use super::{Answer, Call, Machine};
use crate::adversary::places_in;
use crate::coverage::Coverage;
use crate::ledger::{BusMonitor, Exposure, committed_lines};
use crate::{Alarm, Error, Place, Wire};

/// How many lines of the scheme's own regions are noted for one call, which may scan a whole
/// region.
const MOST_REGION_PLACES: usize = 16;

/// All that is the same for every run of one set-up.
pub(super) struct Blueprint {
    config: Config,
    pub(super) keys: Keys,
    backend: Backend,
    chip: Chip,
}

/// A running memory on our engine. Its observer is the `tap`, or `()`.
struct Engine<O> {
    /// `None` only in the middle of a call.
    power: Option<Power<O>>,
    observer: O,
    /// The persistent state before the call in progress.
    chip: Chip,
    tap: Tap,
    wire: Wire,
    /// For each data line, the lines of the scheme's own regions that crossed the bus with its last write, or
    /// else with its first read. No layout says what those protect, so the adversary learns it by watching.
    region_places: FxHashMap<LineAddr, Vec<Place>>,
}

enum Power<O> {
    On(Box<SecureMemory<Wire, O>>),
    Off(Box<PoweredOff<Wire>>),
}

/// The observer that records each call. Its log is shared, since a recovery that fails drops its
/// observer.
#[derive(Clone)]
struct Tap {
    log: Rc<RefCell<CallLog>>,
    wire: Wire,
}

/// What the call in progress has done.
#[derive(Default)]
struct CallLog {
    monitor: BusMonitor,
    changes: Vec<Persist>,
    /// The lines that left the chip, each with the number of changes up to and including its own.
    exposures: Vec<(Exposure, usize)>,
    /// How many changes came before the last line was acknowledged.
    done_after: Option<usize>,
    /// The lines of the scheme's own regions that it fetched or stored, each once.
    region_places: Vec<Place>,
}

/// A store that discards writes. It is for applying a change to the chip when the real store has
/// had it already.
struct NullStore;

impl Blueprint {
    pub(super) fn new(config: Config, keys: Keys) -> Result<Self, Error> {
        let memory = SecureMemory::builder(config.clone()).keys(keys.clone()).build()?;
        Ok(Self { config, keys, backend: memory.backend(), chip: memory.crash().into_parts().0 })
    }

    pub(super) fn layout(&self) -> &Layout {
        self.chip.layout()
    }

    pub(super) fn start(&self, wire: &Wire, is_observed: bool) -> Result<Box<dyn Machine>, Error> {
        let tap = Tap { log: Rc::default(), wire: wire.clone() };
        if is_observed { self.start_with(tap.clone(), tap) } else { self.start_with((), tap) }
    }

    fn start_with<O: Observer + Clone + 'static>(
        &self,
        observer: O,
        tap: Tap,
    ) -> Result<Box<dyn Machine>, Error> {
        let wire = tap.wire.clone();
        let builder = SecureMemory::builder(self.config.clone())
            .keys(self.keys.clone())
            .backend(self.backend);
        let memory = builder.store(wire.clone()).observer(observer.clone()).build()?;
        Ok(Box::new(Engine {
            power: Some(Power::On(memory.into())),
            observer,
            chip: self.chip.clone(),
            tap,
            wire,
            region_places: FxHashMap::default(),
        }))
    }
}

impl<O: Observer + Clone> Engine<O> {
    fn serve(&mut self, call: Call<'_>, output: &mut Vec<u8>) -> Answer {
        let (power, answer) = match (self.power.take(), call) {
            (Some(Power::On(mut memory)), _) => {
                let answer = match call {
                    Call::Requests(batch) => match memory.execute(batch, output) {
                        Ok(()) => Answer::Done,
                        Err(failure) => {
                            Answer::Failed { served: failure.index, alarm: alarm(failure.error) }
                        }
                    },
                    Call::Fence => memory.fence().map_err(alarm).into(),
                    Call::Flush | Call::Recover => memory.flush().map_err(alarm).into(),
                };
                (Some(Power::On(memory)), answer)
            }
            (Some(Power::Off(machine)), Call::Recover) => {
                match machine.recover_unguarded(self.observer.clone()) {
                    Ok((memory, _)) => (Some(Power::On(memory.into())), Answer::Done),
                    Err(failure) => {
                        (Some(Power::Off(failure.machine)), Err(refusal(failure.error)).into())
                    }
                }
            }
            // The types let nothing but a recovery reach a machine that is off.
            (power, _) => (power, Err(refusal(RecoveryError::Locked)).into()),
        };
        self.power = power;
        answer
    }

    fn learn_region_places(&mut self, call: Call<'_>, places: Vec<Place>) {
        let Call::Requests(batch) = call else { return };
        for (direction, address, _) in batch.requests().filter(|_| !places.is_empty()) {
            let known = self.region_places.entry(LineAddr::containing(address)).or_default();
            if direction == Direction::Write || known.is_empty() {
                known.clone_from(&places);
            }
        }
    }

    fn turn_off(&mut self, machine: PoweredOff<Wire>) {
        self.chip = machine.chip().clone();
        self.power = Some(Power::Off(machine.into()));
    }
}

impl<O: Observer + Clone> Machine for Engine<O> {
    fn call(&mut self, call: Call<'_>, cut: Option<u32>, output: &mut Vec<u8>) -> Answer {
        let before = cut.map(|changes| (changes as usize, self.wire.state().checkpoint()));
        // A line is overheard when it commits, and not when it drains, so that it goes with its own write.
        let mut sent = if O::JOURNALS { self.wire.state().sent.take() } else { None };
        let mut answer = self.serve(call, output);
        let log = self.tap.log.clone();
        let log = &mut *log.borrow_mut();
        self.learn_region_places(call, std::mem::take(&mut log.region_places));
        let done_after = log.done_after.take();

        let cut = before.filter(|(changes, _)| *changes < log.changes.len());
        let kept = cut.as_ref().map_or(usize::MAX, |(changes, _)| *changes);
        log.changes.truncate(kept);
        if let Some(trace) = &mut self.wire.state().trace {
            trace.changes.clone_from(&log.changes);
            trace.done_after = done_after;
        }
        for (exposure, _) in log.exposures.drain(..).filter(|(_, change)| *change <= kept) {
            self.wire.state().expose(exposure);
        }
        if let Some(sent) = &mut sent {
            sent.extend(log.changes.iter().flat_map(committed_lines));
        }
        // Neither store can fail.
        if let Some((_, checkpoint)) = cut {
            self.wire.state().restore(checkpoint);
            for change in log.changes.drain(..) {
                let _ = self.chip.apply(&change, &mut self.wire);
            }
            log.monitor = BusMonitor::default();
            self.turn_off(PoweredOff::new(self.chip.clone(), self.wire.clone()));
            answer =
                Answer::Cut { is_acknowledged: done_after.is_some_and(|changes| changes <= kept) };
        }
        for change in log.changes.drain(..) {
            let _ = self.chip.apply(&change, &mut NullStore);
        }
        if sent.is_some() {
            self.wire.state().sent = sent;
        }
        answer
    }

    fn crash(&mut self) {
        let sent = self.wire.state().sent.take();
        let has_epochs = self.chip.layout().manifest().has_epochs;
        match self.power.take() {
            // The memory's own `crash` would let it end its epoch first.
            Some(Power::On(memory)) if has_epochs && O::JOURNALS && !memory.is_locked() => {
                self.turn_off(PoweredOff::new(self.chip.clone(), self.wire.clone()))
            }
            Some(Power::On(memory)) => self.turn_off(memory.crash()),
            power => self.power = power,
        }
        self.wire.state().sent = sent;
        *self.tap.log.borrow_mut() = CallLog::default();
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        let mut places = places_in(self.chip.layout(), line);
        places.extend(self.region_places.get(&line).into_iter().flatten().cloned());
        places
    }

    fn chip(&self) -> Option<&Chip> {
        Some(&self.chip)
    }

    fn hash_state(&self, hasher: &mut DefaultHasher) {
        match &self.power {
            Some(Power::On(memory)) => memory.hash_state(hasher),
            _ => self.chip.registers().hash(hasher),
        }
    }
}

fn alarm(error: sealmem_engine::Error) -> Alarm {
    match error {
        sealmem_engine::Error::Exhausted { .. } => Alarm::Exhausted,
        sealmem_engine::Error::Tree(TreeError::StaleCounter) => Alarm::StaleCounter,
        _ => Alarm::Integrity(error.to_string()),
    }
}

fn refusal(error: RecoveryError) -> Alarm {
    match error {
        RecoveryError::NoRecovery => Alarm::NoRecovery,
        RecoveryError::Engine(error) => alarm(error),
        _ => Alarm::Integrity(error.to_string()),
    }
}

impl Observer for Tap {
    const JOURNALS: bool = true;

    #[inline(always)]
    fn observe(&mut self, event: Event) {
        if Coverage::observes(event) {
            self.wire.state().coverage.observe(event);
        }
        match event {
            Event::Request { .. } => self.log.borrow_mut().done_after = None,
            Event::Done => {
                let log = &mut *self.log.borrow_mut();
                log.done_after = Some(log.changes.len());
            }
            Event::Transfer { role: role @ Role::Region(_), line, .. } => {
                let places = &mut self.log.borrow_mut().region_places;
                if places.len() < MOST_REGION_PLACES
                    && places.iter().all(|place| place.line != line)
                {
                    places.push(Place::line(role, line));
                }
            }
            _ if BusMonitor::observes(event) => self.log.borrow_mut().monitor.observe(event),
            _ => {}
        }
    }

    fn persist(&mut self, change: &Persist) {
        let CallLog { monitor, changes, exposures, .. } = &mut *self.log.borrow_mut();
        changes.push(change.clone());
        monitor.persist(change, |exposure| exposures.push((exposure, changes.len())));
    }
}

impl Store for NullStore {
    fn read(&mut self, _: LineAddr, _: &mut Line) -> io::Result<()> {
        Ok(())
    }

    fn write(&mut self, _: LineAddr, _: &Line) -> io::Result<()> {
        Ok(())
    }
}
