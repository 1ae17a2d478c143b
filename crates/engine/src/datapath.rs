//! What happens to one line on its way to or from memory.

use integrity_tree::{Bus, Tree};
use mee_core::{Cipher, CipherError, Lfsr56, Nonce, Tag};

use crate::layout::{Metadata, Tags};
use crate::scheme::Protection;
use crate::span::Span;
use crate::{
    BatchError, Config, Direction, Error, Event, Keys, Line, LineAddr, Observer, Role, Store,
};

type TreeResult<T> = Result<T, integrity_tree::Error>;

/// Reads that are opened together. Two rounds of the widest kernel.
const GROUP: usize = 8;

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
    pending: Pending,
}

/// Lines that were fetched and are not yet verified. None of them has reached the caller.
#[derive(Default)]
struct Pending {
    count: usize,
    lines: [Line; GROUP],
    nonces: [Nonce; GROUP],
    tags: [Tag; GROUP],
    /// The request that each belongs to, and where its bytes go.
    owners: [(usize, Span); GROUP],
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
            pending: Pending::default(),
        }
    }

    /// Fetches a line for request `request`. Its bytes reach `output` in [`settle`](Self::settle),
    /// which must be called when [`is_full`](Self::is_full) and before any write.
    #[inline(always)]
    pub(crate) fn begin_read(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        request: usize,
        span: Span,
        output: &mut [u8],
    ) -> TreeResult<()> {
        let index = self.index_of(span.line());
        let (tag_line, field) = self.tags.locate(index);
        let counter = self.tree.entry(bus, index)?.counter();
        let (pending, nonce) = (&mut self.pending, Nonce::new(span.line(), counter));
        let place = pending.count % GROUP;
        let mut tags = Line::ZERO;
        bus.read(Role::Data, span.line(), &mut pending.lines[place])?;
        bus.read(Role::Mac, tag_line, &mut tags)?;
        emit_crypto(bus, Direction::Read, nonce);
        if counter == Lfsr56::INIT {
            bus.emit(Event::Blank);
            span.copy_out(&Line::ZERO, output);
        } else {
            pending.nonces[place] = nonce;
            pending.tags[place] = Tag::from_word(tags.word(field));
            pending.owners[place] = (request, span);
            pending.count += 1;
        }
        self.tree.trim(bus)
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.pending.count == GROUP
    }

    /// Verifies and decrypts the pending lines, and hands over those before any mismatch.
    #[inline(always)]
    pub(crate) fn settle(&mut self, output: &mut [u8]) -> Result<(), BatchError> {
        if self.pending.count == 0 { Ok(()) } else { self.open_pending(output) }
    }

    #[inline(never)]
    fn open_pending(&mut self, output: &mut [u8]) -> Result<(), BatchError> {
        let Pending { count, lines, nonces, tags, owners } = &mut self.pending;
        let count = std::mem::take(count);
        let verified =
            match self.cipher.open_batch(&nonces[..count], &mut lines[..count], &tags[..count]) {
                Ok(()) => count,
                Err(CipherError::Forged { index }) => index,
                Err(_) => 0,
            };
        for (line, (_, span)) in lines[..verified].iter().zip(&*owners) {
            span.copy_out(line, output);
        }
        match owners[..count].get(verified) {
            None => Ok(()),
            Some(&(index, span)) => Err(BatchError {
                index,
                error: Error::from_tree(mismatch(span), Some(span.address)),
            }),
        }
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
            let nonce = Nonce::new(span.line(), entry.counter());
            bus.read(Role::Data, span.line(), &mut line)?;
            emit_crypto(bus, Direction::Read, nonce);
            if entry.counter() == Lfsr56::INIT {
                line = Line::ZERO;
            } else {
                let tag = Tag::from_word(tags.word(field));
                self.cipher.open(nonce, &mut line, tag).map_err(|_| mismatch(span))?;
            }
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
        self.tree.geometry().path(index).take(2).for_each(|(node, _)| store.prefetch(node));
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

#[cold]
fn mismatch(span: Span) -> integrity_tree::Error {
    integrity_tree::Error::Mismatch { role: Role::Data, line: span.line() }
}

/// The lines may hold plaintext.
impl std::fmt::Debug for Pending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pending").field("count", &self.count).finish_non_exhaustive()
    }
}
