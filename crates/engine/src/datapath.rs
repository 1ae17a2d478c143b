//! What happens to one line on its way to or from memory.

use integrity_tree::{Bus, Tree};
use mee_core::{Cipher, Lfsr56, Nonce, Tag};

use crate::layout::{Metadata, Tags};
use crate::scheme::Protection;
use crate::span::Span;
use crate::{Config, Direction, Event, Keys, Line, LineAddr, Observer, Role, Store};

type TreeResult<T> = Result<T, integrity_tree::Error>;

/// Reads an unprotected line.
#[inline(always)]
pub(crate) fn read_plain(
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    output: &mut [u8],
) -> TreeResult<()> {
    let mut line = Line::ZERO;
    bus.read(Role::Data, span.line(), &mut line)?;
    span.copy_out(&line, output);
    Ok(())
}

/// Writes an unprotected line.
#[inline(always)]
pub(crate) fn write_plain(
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    input: &[u8],
) -> TreeResult<()> {
    let mut line = Line::ZERO;
    if !span.is_whole_line() {
        bus.read(Role::Data, span.line(), &mut line)?;
    }
    span.copy_in(input, &mut line);
    bus.write(Role::Data, span.line(), &line)
}

/// The path of protected lines: counter mode, a tag for each line, and the tree over the counters.
#[derive(Debug)]
pub(crate) struct Datapath {
    pub(crate) keys: Keys,
    pub(crate) tree: Tree,
    cipher: Cipher,
    first_line: LineAddr,
    tags: Tags,
    verify_old_data: bool,
}

impl Datapath {
    pub(crate) fn new(
        config: &Config,
        protection: Protection,
        metadata: &Metadata,
        keys: Keys,
        cipher: Cipher,
    ) -> Self {
        let geometry = metadata.geometry.clone();
        Self {
            keys,
            tree: Tree::new(geometry, config.cache, cipher.clone(), (protection.policy)()),
            cipher,
            first_line: LineAddr::containing(config.base),
            tags: metadata.tags,
            verify_old_data: config.verify_old_data,
        }
    }

    /// Only a verified line reaches `output`.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        output: &mut [u8],
    ) -> TreeResult<()> {
        let index = self.index_of(span.line());
        let (tag_line, field) = self.tags.locate(index);
        let counter = self.tree.entry(bus, index)?.counter();
        let (mut line, mut tags) = (Line::ZERO, Line::ZERO);
        bus.read(Role::Data, span.line(), &mut line)?;
        bus.read(Role::Mac, tag_line, &mut tags)?;
        open(bus, &self.cipher, span.line(), counter, &mut line, tags.word(field))?;
        if counter == Lfsr56::INIT {
            bus.emit(Event::Blank);
        }
        span.copy_out(&line, output);
        self.tree.trim(bus)
    }

    /// Verifies the counters, and the old data if any of it stays, before it changes anything.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        input: &[u8],
    ) -> TreeResult<()> {
        let index = self.index_of(span.line());
        let (tag_line, field) = self.tags.locate(index);
        let entry = self.tree.entry(bus, index)?;
        let (mut line, mut tags) = (Line::ZERO, Line::ZERO);
        bus.read(Role::Mac, tag_line, &mut tags)?;
        if !span.is_whole_line() || self.verify_old_data {
            bus.read(Role::Data, span.line(), &mut line)?;
            open(bus, &self.cipher, span.line(), entry.counter(), &mut line, tags.word(field))?;
        }
        span.copy_in(input, &mut line);

        let nonce = Nonce::new(span.line(), entry.advance(bus)?);
        emit_crypto(bus, Direction::Write, nonce);
        tags.set_word(field, self.cipher.seal(nonce, &mut line).value());
        bus.write(Role::Data, span.line(), &line)?;
        bus.write(Role::Mac, tag_line, &tags)?;
        self.tree.trim(bus)
    }

    /// Hints at the metadata of `line` that is too plentiful for the host's own caches.
    #[inline(always)]
    pub(crate) fn prefetch(&self, store: &impl Store, line: LineAddr) {
        let index = self.index_of(line);
        store.prefetch(self.tags.locate(index).0);
        self.tree.geometry().path(index).take(3).for_each(|(node, _)| store.prefetch(node));
    }

    #[inline(always)]
    fn index_of(&self, line: LineAddr) -> u64 {
        line.number() - self.first_line.number()
    }
}

#[inline(always)]
fn emit_crypto(bus: &mut Bus<impl Store, impl Observer>, direction: Direction, nonce: Nonce) {
    bus.emit(Event::Pad { direction, nonce });
    bus.emit(Event::Tag { direction, role: Role::Data, nonce });
}

/// Verifies and decrypts `line`, which came from `address`.
#[inline(always)]
fn open(
    bus: &mut Bus<impl Store, impl Observer>,
    cipher: &Cipher,
    address: LineAddr,
    counter: Lfsr56,
    line: &mut Line,
    tag: u64,
) -> TreeResult<()> {
    let nonce = Nonce::new(address, counter);
    emit_crypto(bus, Direction::Read, nonce);
    if counter == Lfsr56::INIT {
        // It was never written, so what memory holds is the adversary's choice.
        *line = Line::ZERO;
        return Ok(());
    }
    let opened = cipher.open(nonce, line, Tag::from_word(tag));
    opened.map_err(|_| integrity_tree::Error::Mismatch { role: Role::Data, line: address })
}
