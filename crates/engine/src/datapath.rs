//! Serving one line: the scheme's [`Protection`], with its tree and its keys.

mod lines;
mod mac_cache;
mod page;
mod port;
mod reencryption;

use std::hash::{Hash, Hasher};

use integrity_tree::{Error, Tree};

pub(crate) use self::lines::Lines;
use self::port::LinePort;
pub(crate) use self::reencryption::{Finished, is_under};
use crate::frames::LINES_PER_PAGE;
use crate::span::Span;
use crate::{
    Backend, Bus, Config, ConfigError, CounterMode, Counters, Event, FastPath, Keys, Layout, Line,
    LineAddr, Mac, Observer, Position, Protection, Role, Stamp, Store, Value,
};

/// Reads an unprotected line.
#[inline(always)]
pub(crate) fn read_plain(
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    output: &mut [u8],
) -> Result<(), Error> {
    let mut line = Line::ZERO;
    bus.read(Role::Data, span.line(), &mut line)?;
    span.copy_out(&line, output);
    bus.emit(Event::Done);
    Ok(())
}

/// Writes an unprotected line.
#[inline(always)]
pub(crate) fn write_plain(
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    input: &[u8],
) -> Result<(), Error> {
    let mut line = Line::ZERO;
    let mut ready = Stamp::START;
    if !span.is_whole_line() {
        ready = bus.read(Role::Data, span.line(), &mut line)?;
    }
    span.copy_in(input, &mut line);
    bus.write(Role::Data, span.line(), &line, [ready])?;
    Ok(bus.answer_write()?)
}

/// All that protects a memory's lines.
pub(crate) struct Datapath {
    pub(crate) keys: Box<Keys>,
    /// `None` if the scheme has no counters.
    pub(crate) tree: Option<Tree>,
    pub(crate) lines: Lines,
    /// `None` for [`CounterMode`] when that is compiled into the loop over a batch.
    pub(crate) protection: Option<Box<dyn Protection>>,
    verify_old_data: bool,
    /// Whether it can take the [Carter-Wegman fast path](FastPath::CarterWegman).
    pub(crate) is_carter_wegman: bool,
    /// The format of its leaves, if it can serve [whole pages](page).
    page_format: Option<Counters>,
}

impl Datapath {
    /// That of a scheme which [is protected](Layout::is_protected).
    pub(crate) fn new(
        config: &Config,
        layout: &Layout,
        keys: Box<Keys>,
        backend: Backend,
    ) -> Result<Self, crate::Error> {
        let mut lines = Lines::new(config, layout, &keys, backend)?;
        let tree = layout.design().zip(layout.manifest().policy());
        let tree =
            tree.map(|(design, policy)| Tree::new(design.clone(), lines.suite.clone(), policy));
        let tree = tree.transpose().map_err(|error| ConfigError::new(None, error))?;

        let mut protection = layout.manifest().protection(&keys);
        lines.may_defer_checks = protection.is_none() && lines.suite.mac() == Mac::HmacSha256;
        if !config.fast_paths.has(FastPath::InlineCounterMode) {
            protection.get_or_insert_with(|| Box::new(CounterMode));
        }
        let is_carter_wegman = config.fast_paths.has(FastPath::CarterWegman)
            && protection.is_none()
            && lines.has_plain_carter_wegman_tags();
        let serves_pages = config.fast_paths.has(FastPath::WholePages)
            && is_carter_wegman
            && !layout.manifest().needs_queue;
        let counters = layout.design().map(|design| design.counters.clone());
        Ok(Self {
            keys,
            tree,
            lines,
            protection,
            verify_old_data: config.verify_old_data && layout.macs().is_some(),
            is_carter_wegman,
            page_format: counters
                .filter(|counters| serves_pages && counters.format().arity() == LINES_PER_PAGE),
        })
    }

    /// From now on a line that holds data under a counter that says "never written" does not verify.
    /// After a crash that may have lost counters, such a line is a lost write and not junk.
    pub(crate) fn distrust_blank_counters(&mut self) {
        self.lines.may_have_lost_counters = true;
        // The fast paths take such a counter at its word.
        self.is_carter_wegman = false;
        self.page_format = None;
    }

    /// Only a verified line reaches `output`.
    #[inline(always)]
    pub(crate) fn read<const CARTER_WEGMAN: bool>(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        output: &mut [u8],
    ) -> Result<(), Error> {
        let (Some(tree), true) = (&mut self.tree, CARTER_WEGMAN || self.protection.is_none())
        else {
            return self.read_through_trait(bus, span, output);
        };
        let mut port = LinePort::<_, _, CARTER_WEGMAN>::new(Some(tree), &mut self.lines, bus)?;
        CounterMode::read_line(
            &mut port,
            span.line(),
            #[inline(always)]
            |plaintext| span.copy_out(plaintext, output),
        )?;
        port.bus().emit(Event::Done);
        port.finish()
    }

    #[inline(always)]
    pub(crate) fn write<const CARTER_WEGMAN: bool>(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        input: &[u8],
    ) -> Result<(), Error> {
        let (Some(tree), true) = (&mut self.tree, CARTER_WEGMAN || self.protection.is_none())
        else {
            return self.write_through_trait(bus, span, input);
        };
        let mut port = LinePort::<_, _, CARTER_WEGMAN>::new(Some(tree), &mut self.lines, bus)?;
        let needs_old = !span.is_whole_line() || self.verify_old_data;
        CounterMode::write_line(
            &mut port,
            span.line(),
            needs_old,
            #[inline(always)]
            |data| span.copy_in(input, data),
        )?;
        port.finish_write(&mut CounterMode)
    }

    #[inline(never)]
    fn read_through_trait(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        output: &mut [u8],
    ) -> Result<(), Error> {
        self.with_port(bus, |protection, mut port| {
            let plaintext = protection.read(&mut port, span.line())?;
            span.copy_out(&plaintext, output);
            port.bus().commit()?;
            port.bus().emit(Event::Done);
            port.finish()
        })
    }

    #[inline(never)]
    fn write_through_trait(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        span: Span,
        input: &[u8],
    ) -> Result<(), Error> {
        let needs_old = !span.is_whole_line() || self.verify_old_data;
        self.with_port(bus, |protection, mut port| {
            if needs_old {
                protection.modify(&mut port, span.line(), &|line| span.copy_in(input, line))?;
            } else {
                let mut plaintext = Value::new(Line::ZERO);
                span.copy_in(input, &mut plaintext);
                protection.write(&mut port, span.line(), plaintext)?;
            }
            port.finish_write(protection)
        })
    }

    /// Starts a request, and gives `serve` the data path and its port.
    #[inline(always)]
    fn with_port<S: Store, O: Observer, T>(
        &mut self,
        bus: &mut Bus<S, O>,
        serve: impl FnOnce(&mut dyn Protection, LinePort<'_, S, O, false>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let port = LinePort::new(self.tree.as_mut(), &mut self.lines, bus)?;
        match &mut self.protection {
            Some(protection) => serve(&mut **protection, port),
            None => serve(&mut CounterMode, port),
        }
    }

    /// Writes back all dirty metadata, and empties the caches and the write queue.
    pub(crate) fn flush(&mut self, bus: &mut Bus<impl Store, impl Observer>) -> Result<(), Error> {
        self.with_port(bus, |protection, mut port| {
            protection.flush(&mut port)?;
            port.bus().commit()?;
            port.end_write(protection)
        })?;
        if let Some(cache) = &mut self.lines.mac_cache {
            cache.flush(bus)?;
        }
        match &mut self.tree {
            Some(tree) => tree.flush(bus),
            None => Ok(bus.drain()?),
        }
    }

    pub(crate) fn hash_state(&self, with_slots: bool, hasher: &mut impl Hasher) {
        if let Some(tree) = &self.tree {
            tree.hash_state(with_slots, hasher);
        }
        if let Some(cache) = &self.lines.mac_cache {
            format!("{cache:?}").hash(hasher);
        }
    }

    /// How many lines of metadata are newer in a cache than in the store.
    pub(crate) fn dirty_lines(&self) -> usize {
        let macs = self.lines.mac_cache.as_ref().map_or(0, |cache| cache.dirty_lines());
        macs + self.tree.as_ref().map_or(0, Tree::dirty_nodes)
    }

    /// Hints at the metadata of `line` that is too plentiful for the host's own caches.
    #[inline(always)]
    pub(crate) fn prefetch(&self, store: &impl Store, line: LineAddr) {
        let index = self.lines.index_of(line);
        if let Some(macs) = &self.lines.macs {
            store.prefetch(macs.locate(index).0);
        }
        let Some(tree) = &self.tree else { return };
        let design = tree.design();
        let (leaf, _) = tree.locate(index);
        for (node, _) in design.geometry.path(leaf).take(3) {
            store.prefetch(node);
        }
        if let Some(side_band) = &design.side_band {
            let leaf = design.geometry.line_of(Position { level: 0, index: leaf });
            store.prefetch(side_band.locate(leaf).0);
        }
    }
}
