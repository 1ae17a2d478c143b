//! A node's bytes. A [`Fetched`] node cannot be read; only verifying it gives [`Counters`].

use mee_core::{Cipher, Lfsr56, Line, LineAddr, Nonce};

use crate::geometry::Position;
use crate::{Bus, Direction, Error, Event, Observer, Role, Store};

/// A node as it came from memory, and where from.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fetched {
    packed: Line,
    line: LineAddr,
    pub(crate) position: Position,
}

impl Fetched {
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        position: Position,
        line: LineAddr,
    ) -> Result<(), Error> {
        (self.position, self.line) = (position, line);
        bus.read(Role::Tree(position.level), line, &mut self.packed)
    }

    /// Checks the node against `counter`, its counter in a trusted parent.
    #[inline(always)]
    pub(crate) fn verify(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        cipher: &Cipher,
        counter: Lfsr56,
    ) -> Result<Counters, Error> {
        let (role, line) = (Role::Tree(self.position.level), self.line);
        let nonce = Nonce::new(line, counter);
        bus.emit(Event::Tag { direction: Direction::Read, role, nonce });
        let mut counters = Counters(self.packed);
        if counter == Lfsr56::INIT {
            // It was never written, so what memory holds is the adversary's choice.
            counters = Counters::unwritten();
        } else if cipher.open_counters(nonce, &mut counters.0).is_err() {
            return Err(Error::Mismatch { role, line });
        }
        Ok(counters)
    }
}

/// The eight counters of a trusted node, without a tag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counters(Line);

impl Counters {
    #[inline]
    pub(crate) fn unwritten() -> Self {
        Self(Line::from_words([Lfsr56::INIT.value(); 8]))
    }

    #[inline]
    pub(crate) fn get(&self, field: usize) -> Lfsr56 {
        Lfsr56::from_word(self.0.word(field))
    }

    /// Increments a counter and returns its new value, unless it is exhausted.
    #[inline]
    pub(crate) fn advance(&mut self, field: usize) -> Option<Lfsr56> {
        let next = self.get(field).successor()?;
        self.0.set_word(field, next.value());
        Some(next)
    }

    pub(crate) fn as_line(&self) -> &Line {
        &self.0
    }

    /// Tags the node under `counter`, which must be fresh, and sends it to `line`.
    #[inline(always)]
    pub(crate) fn write(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        cipher: &Cipher,
        (level, line): (u8, LineAddr),
        counter: Lfsr56,
    ) -> Result<(), Error> {
        let (role, nonce) = (Role::Tree(level), Nonce::new(line, counter));
        bus.emit(Event::Tag { direction: Direction::Write, role, nonce });
        bus.write(role, line, &cipher.seal_counters(nonce, &self.0))
    }
}
