//! Our own engine as a subject. A cut inside a call is made by taking the call back, and making only its
//! first persistent changes again.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use sealmem_engine::{
    Backend, Chip, Config, Event, Keys, Line, LineAddr, Location, Observer, Persist, PoweredOff,
    RecoveryError, Role, Scheme, SecureMemory, Store,
};

use super::{Answer, Call, Machine};
use crate::ledger::{Exposure, Watcher};
use crate::seed::seeded_keys;
use crate::setup::Setup;
use crate::{Alarm, Error, Place, Wire};

const WORD_BYTES: usize = 8;

/// All that is the same for every run of one set-up.
pub(super) struct Blueprint {
    config: Config,
    keys: Keys,
    backend: Backend,
    chip: Chip,
}

pub(super) struct Engine {
    /// `None` only in the middle of a call.
    power: Option<Power>,
    /// The persistent state before the call in progress.
    chip: Chip,
    tap: Tap,
    wire: Wire,
}

enum Power {
    On(Box<SecureMemory<Wire, Tap>>),
    Off(Box<PoweredOff<Wire>>),
}

/// Shared, since a recovery that fails drops its observer.
#[derive(Clone, Default)]
struct Tap(Rc<RefCell<Heard>>);

/// What the call in progress has done.
#[derive(Default)]
struct Heard {
    watcher: Watcher,
    changes: Vec<Persist>,
    /// Each with the number of changes up to and with its own.
    exposures: Vec<(Exposure, usize)>,
    /// How many changes came before the acknowledgement.
    done_after: Option<usize>,
}

/// A store for changes that the real one has had already.
struct Nowhere;

impl Blueprint {
    pub(super) fn new(scheme: &Scheme, setup: &Setup) -> Result<Self, Error> {
        let keys = seeded_keys(setup.seed);
        let config = setup.config(scheme)?;
        let memory = SecureMemory::builder(config.clone()).keys(keys.clone()).build()?;
        Ok(Self { config, keys, backend: memory.backend(), chip: memory.crash().into_parts().0 })
    }

    pub(super) fn start(&self, wire: &Wire) -> Result<Engine, Error> {
        let builder = SecureMemory::builder(self.config.clone())
            .keys(self.keys.clone())
            .backend(self.backend);
        let tap = Tap::default();
        let memory = builder.store(wire.clone()).observer(tap.clone()).build()?;
        Ok(Engine {
            power: Some(Power::On(memory.into())),
            chip: self.chip.clone(),
            tap,
            wire: wire.clone(),
        })
    }
}

impl Engine {
    fn serve(&mut self, call: Call<'_>) -> Result<Line, Alarm> {
        let mut line = Line::ZERO;
        let (power, result) = match (self.power.take(), call) {
            (Some(Power::On(mut memory)), _) => {
                let result = match call {
                    Call::Read(at) => memory.read(at.address(), line.as_bytes_mut()),
                    Call::Write(at, content) => memory.write(at.address(), content.as_bytes()),
                    Call::Flush | Call::Recover => memory.flush(),
                };
                (Some(Power::On(memory)), result.map_err(alarm))
            }
            (Some(Power::Off(machine)), Call::Recover) => match machine
                .recover_unguarded(self.tap.clone())
            {
                Ok((memory, _)) => (Some(Power::On(memory.into())), Ok(())),
                Err(failure) => (Some(Power::Off(failure.machine)), Err(refusal(failure.error))),
            },
            // The types let nothing but a recovery reach a machine that is off.
            (power, _) => (power, Err(refusal(RecoveryError::Locked))),
        };
        self.power = power;
        result.map(|()| line)
    }

    fn turn_off(&mut self, machine: PoweredOff<Wire>) {
        self.chip = machine.chip().clone();
        self.power = Some(Power::Off(machine.into()));
    }
}

impl Machine for Engine {
    fn call(&mut self, call: Call<'_>, cut: Option<u32>) -> Answer {
        let before = cut.map(|changes| (changes as usize, self.wire.far().checkpoint()));
        let result = self.serve(call);
        let tap = self.tap.clone();
        let heard = &mut *tap.0.borrow_mut();
        let cut = before.filter(|(changes, _)| *changes < heard.changes.len());
        let (kept, done_after) =
            (cut.as_ref().map_or(usize::MAX, |it| it.0), heard.done_after.take());
        let exposures = heard.exposures.drain(..).filter(|(_, change)| *change <= kept);
        exposures.for_each(|(exposure, _)| self.wire.far().expose(exposure));
        // Neither store can fail.
        let Some((_, checkpoint)) = cut else {
            heard.changes.drain(..).for_each(|change| _ = self.chip.apply(&change, &mut Nowhere));
            return Answer::Whole(result);
        };
        self.wire.far().go_back(checkpoint);
        heard
            .changes
            .drain(..)
            .take(kept)
            .for_each(|change| _ = self.chip.apply(&change, &mut self.wire));
        heard.watcher = Watcher::default();
        self.turn_off(PoweredOff::new(self.chip.clone(), self.wire.clone()));
        Answer::Cut { is_acknowledged: done_after.is_some_and(|changes| changes <= kept) }
    }

    fn crash(&mut self) {
        match self.power.take() {
            Some(Power::On(memory)) => self.turn_off(memory.crash()),
            power => self.power = power,
        }
        *self.tap.0.borrow_mut() = Heard::default();
    }

    fn metadata(&self, line: LineAddr) -> Vec<Place> {
        let place = |Location { role, line, field, in_side_band, .. }| match in_side_band
            || role == Role::Mac
        {
            true => Place::bytes(role, line, field * WORD_BYTES..(field + 1) * WORD_BYTES),
            false => Place::line(role, line),
        };
        let locations = self.chip.layout().locate(line.address()).into_iter();
        locations.filter(|location| !location.on_chip).map(place).collect()
    }
}

fn alarm(error: sealmem_engine::Error) -> Alarm {
    match error {
        sealmem_engine::Error::Exhausted { .. } => Alarm::Exhausted,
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
        if event == Event::Done {
            let heard = &mut *self.0.borrow_mut();
            heard.done_after = Some(heard.changes.len());
        } else if Watcher::heeds(event) {
            self.0.borrow_mut().watcher.observe(event);
        }
    }

    fn persist(&mut self, change: &Persist) {
        let Heard { watcher, changes, exposures, .. } = &mut *self.0.borrow_mut();
        changes.push(change.clone());
        watcher.persist(change, |exposure| exposures.push((exposure, changes.len())));
    }
}

impl Store for Nowhere {
    fn read(&mut self, _: LineAddr, _: &mut Line) -> io::Result<()> {
        Ok(())
    }

    fn write(&mut self, _: LineAddr, _: &Line) -> io::Result<()> {
        Ok(())
    }
}
