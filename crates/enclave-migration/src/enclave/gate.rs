//! Safe points: the gate that every call goes through.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::Error;

#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    door: Door,
    inside: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Door {
    #[default]
    Open,
    /// It is open, and a migration has the right to close it.
    Reserved,
    Closed,
    Gone,
}

impl Gate {
    pub(super) fn enter(&self, timeout: Duration) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.door == Door::Closed {
            self.changed.wait_while_for(&mut state, |state| state.door == Door::Closed, timeout);
        }
        match state.door {
            Door::Closed => return Err(Error::TimedOut),
            Door::Gone => return Err(Error::Migrated),
            Door::Open | Door::Reserved => state.inside += 1,
        }
        Ok(())
    }

    pub(super) fn leave(&self) {
        let mut state = self.state.lock();
        state.inside -= 1;
        if state.door == Door::Closed {
            self.changed.notify_all();
        }
    }

    pub(crate) fn reserve(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        match state.door {
            Door::Open => state.door = Door::Reserved,
            Door::Gone => return Err(Error::Migrated),
            Door::Reserved | Door::Closed => return Err(Error::Busy),
        }
        Ok(())
    }

    /// Lets no new call in, and says whether the last has ended within `timeout`.
    pub(crate) fn close(&self, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        state.door = Door::Closed;
        self.changed.wait_while_for(&mut state, |state| state.inside > 0, timeout);
        state.inside == 0
    }

    pub(crate) fn reopen(&self) {
        self.set(Door::Open);
    }

    pub(crate) fn shut_for_good(&self) {
        self.set(Door::Gone);
    }

    fn set(&self, door: Door) {
        self.state.lock().door = door;
        self.changed.notify_all();
    }
}
