//! A whole memory, with its power on or off.

use sealmem_engine::{
    Check, Chip, Error as EngineError, LINE_BYTES, Layout, Line, PoweredOff, RecoveryError,
    Registers, Role, SecureMemory, SparseStore,
};

use crate::place::{role_at, root_role};
use crate::record::Answer;
use crate::tap::Tap;
use crate::{Error, Request, StepOutcome};

#[derive(Debug)]
pub(super) enum Memory {
    On(Box<SecureMemory<SparseStore, Tap>>),
    Off(Box<PoweredOff>),
    /// Stands in while a crash or a recovery has the machine.
    Switching(SparseStore),
}

impl Memory {
    pub(super) fn new(memory: SecureMemory<SparseStore, Tap>) -> Self {
        Self::On(memory.into())
    }

    pub(super) fn serve(&mut self, request: &Request, tap: Tap) -> Result<Answer, Error> {
        match (&mut *self, request) {
            (_, Request::Verify { .. } | Request::Update { .. } | Request::Advance { .. }) => {
                let name = request.name();
                Err(Error::usage(format!("`{name}` is for a tree alone; make a model of one")))
            }
            (Self::On(memory), Request::Read { address, length }) => {
                check_within_line(*address, *length)?;
                let mut data = vec![0; *length];
                answer(memory.read(*address, &mut data).map(|()| Some(data)))
            }
            (Self::On(memory), Request::Write { address, data }) => {
                check_within_line(*address, data.len())?;
                answer(memory.write(*address, data).map(|()| None))
            }
            (Self::On(memory), Request::Flush) => answer(memory.flush().map(|()| None)),
            (Self::On(memory), Request::Fence) => answer(memory.fence().map(|()| None)),
            (Self::On(memory), &Request::Preset { address, level, counter }) => {
                match memory.preset_counter(address, level, counter) {
                    Ok(false) => Err(Error::cannot_preset(level, counter)),
                    preset => answer(preset.map(|_| None)),
                }
            }
            (Self::On(_), Request::Crash) => {
                self.power_off(SecureMemory::crash);
                Ok(Answer::ok(None))
            }
            (Self::On(memory), Request::ShutDown) => {
                // Shutting down flushes too, but does not say how that ended.
                let flushed = memory.flush();
                self.power_off(SecureMemory::shut_down);
                answer(flushed.map(|()| None))
            }
            (_, Request::Recover) => self.recover(tap),
            _ => Err(Error::usage("the power is off; recover first")),
        }
    }

    pub(super) fn unlock(&mut self) {
        if let Self::On(memory) = self {
            memory.unlock();
        }
    }

    pub(super) fn replace_chip(&mut self, chip: Chip) -> Result<(), Error> {
        match self.take() {
            Self::Off(machine) => {
                *self = Self::Off(PoweredOff::new(chip, machine.into_parts().1).into())
            }
            other => {
                *self = other;
                return Err(Error::usage("the power is on; crash first"));
            }
        }
        Ok(())
    }

    fn power_off(&mut self, cut: fn(SecureMemory<SparseStore, Tap>) -> PoweredOff) {
        *self = match self.take() {
            Self::On(memory) => Self::Off(cut(*memory).into()),
            other => other,
        };
    }

    fn recover(&mut self, tap: Tap) -> Result<Answer, Error> {
        let answer;
        (*self, answer) = match self.take() {
            Self::Off(machine) => match machine.recover_with(tap) {
                Ok((memory, _)) => (Self::new(memory), Ok(Answer::ok(None))),
                Err(failure) => {
                    let answer = unrecovered(failure.error, failure.machine.chip().layout());
                    (Self::Off(failure.machine), answer)
                }
            },
            other => (other, Err(Error::usage("the power is on; crash or shut down first"))),
        };
        answer
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Switching(SparseStore::new()))
    }

    pub(super) fn root(&self) -> Box<dyn Iterator<Item = &Line> + '_> {
        match self {
            Self::On(memory) => Box::new(memory.root()),
            Self::Off(machine) => Box::new(machine.chip().root().iter()),
            Self::Switching(_) => Box::new(std::iter::empty()),
        }
    }

    pub(super) fn registers(&self) -> Option<&Registers> {
        match self {
            Self::On(memory) => Some(memory.registers()),
            Self::Off(machine) => Some(machine.chip().registers()),
            Self::Switching(_) => None,
        }
    }

    pub(super) fn store(&self) -> &SparseStore {
        match self {
            Self::On(memory) => memory.store(),
            Self::Off(machine) => machine.store(),
            Self::Switching(store) => store,
        }
    }

    pub(super) fn store_mut(&mut self) -> &mut SparseStore {
        match self {
            Self::On(memory) => memory.store_mut(),
            Self::Off(machine) => machine.store_mut(),
            Self::Switching(store) => store,
        }
    }
}

fn check_within_line(address: u64, length: usize) -> Result<(), Error> {
    let room = LINE_BYTES - address as usize % LINE_BYTES;
    if (1..=room).contains(&length) {
        return Ok(());
    }
    Err(Error::usage(format!(
        "a request stays within one line, so at {address:#x} it has 1 to {room} bytes, not {length}"
    )))
}

fn answer(served: Result<Option<Vec<u8>>, EngineError>) -> Result<Answer, Error> {
    served.map(Answer::ok).or_else(|error| match error {
        EngineError::Integrity(violation) => {
            Ok(Answer::failed(StepOutcome::Violation, &error)
                .blaming(violation.role, violation.line))
        }
        EngineError::Exhausted { level, line, .. } => {
            Ok(Answer::failed(StepOutcome::Exhausted, &error).blaming(Role::Tree(level), line))
        }
        EngineError::Locked | EngineError::ReadOnly => {
            Ok(Answer::failed(StepOutcome::Locked, &error))
        }
        other => Err(other.into()),
    })
}

fn unrecovered(error: RecoveryError, layout: &Layout) -> Result<Answer, Error> {
    match error {
        RecoveryError::Refused(refusal) => {
            let refused = Answer::failed(StepOutcome::Violation, &refusal);
            // With no line at fault it is the root that differs, unless the check is the scheme's own.
            let root = root_role(layout).filter(|_| refusal.check != Check::Own);
            Ok(match refusal.line.and_then(|line| role_at(layout, line)).or(root) {
                Some(role) => refused.blaming(role, refusal.line),
                None => refused,
            })
        }
        RecoveryError::Locked => Ok(Answer::failed(StepOutcome::Locked, &error)),
        RecoveryError::Engine(error) => answer(Err(error)),
        other => Ok(Answer::failed(StepOutcome::Unrecoverable, &other)),
    }
}
