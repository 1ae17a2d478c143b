//! Safe points: the gate that every call goes through.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::Error;

#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<GateAndCalls>,
    changed: Condvar,
}

#[derive(Default)]
struct GateAndCalls {
    gate: GateState,
    inside: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum GateState {
    #[default]
    Open,
    /// The gate is open, and a migration has the right to close it.
    Reserved,
    Closed,
    Gone,
}

impl Gate {
    pub(super) fn enter(&self, timeout: Duration) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.gate == GateState::Closed {
            self.changed.wait_while_for(
                &mut state,
                |state| state.gate == GateState::Closed,
                timeout,
            );
        }
        match state.gate {
            GateState::Closed => return Err(Error::TimedOut),
            GateState::Gone => return Err(Error::Migrated),
            GateState::Open | GateState::Reserved => state.inside += 1,
        }
        Ok(())
    }

    pub(super) fn leave(&self) {
        let mut state = self.state.lock();
        state.inside -= 1;
        if state.gate == GateState::Closed {
            self.changed.notify_all();
        }
    }

    pub(crate) fn reserve(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        match state.gate {
            GateState::Open => state.gate = GateState::Reserved,
            GateState::Gone => return Err(Error::Migrated),
            GateState::Reserved | GateState::Closed => return Err(Error::Busy),
        }
        Ok(())
    }

    /// Closes the gate to new calls, and returns whether the open ones ended within `timeout`.
    pub(crate) fn close(&self, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        state.gate = GateState::Closed;
        self.changed.wait_while_for(&mut state, |state| state.inside > 0, timeout);
        state.inside == 0
    }

    pub(crate) fn reopen(&self) {
        self.set(GateState::Open);
    }

    pub(crate) fn shut_for_good(&self) {
        self.set(GateState::Gone);
    }

    fn set(&self, gate: GateState) {
        self.state.lock().gate = gate;
        self.changed.notify_all();
    }
}
