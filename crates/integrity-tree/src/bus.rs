//! A store and an observer, joined so that no transfer goes unreported.

use mee_core::{Line, LineAddr};

use crate::{Direction, Error, Event, Observer, Role, Store};

/// The chip's way to untrusted memory. Every transfer on it is an [`Event`].
#[derive(Debug)]
pub struct Bus<S, O = ()> {
    store: S,
    observer: O,
}

impl<S: Store, O: Observer> Bus<S, O> {
    /// Joins `store` and `observer`.
    pub fn new(store: S, observer: O) -> Self {
        Self { store, observer }
    }

    /// Fetches the line at `address`, which nothing has verified yet.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn read(&mut self, role: Role, address: LineAddr, line: &mut Line) -> Result<(), Error> {
        self.emit(Event::Transfer { direction: Direction::Read, role, line: address });
        self.store.read(address, line).map_err(|source| Error::Store { line: address, source })
    }

    /// Sends `line` to `address`.
    ///
    /// # Errors
    /// The store's own.
    #[inline(always)]
    pub fn write(&mut self, role: Role, address: LineAddr, line: &Line) -> Result<(), Error> {
        self.emit(Event::Transfer { direction: Direction::Write, role, line: address });
        self.store.write(address, line).map_err(|source| Error::Store { line: address, source })
    }

    /// Tells the observer of something that happens on chip.
    #[inline(always)]
    pub fn emit(&mut self, event: Event) {
        self.observer.observe(event);
    }
}

impl<S, O> Bus<S, O> {
    /// The store.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// The store, as an adversary has it.
    pub fn store_mut(&mut self) -> &mut S {
        &mut self.store
    }

    /// The observer.
    pub fn observer(&self) -> &O {
        &self.observer
    }

    /// The observer, to reset or drain.
    pub fn observer_mut(&mut self) -> &mut O {
        &mut self.observer
    }

    /// Gives back the store and the observer.
    pub fn into_parts(self) -> (S, O) {
        (self.store, self.observer)
    }
}
