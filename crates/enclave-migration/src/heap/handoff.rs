//! Trees that travel as they are: their ciphertext on its way out, and on its way in.

use std::sync::Arc;

use sealmem_engine::{LINE_BYTES, Line, MappedStore};

use super::incoming::{COUNTER_BYTES, Counters, IncomingTree};
use super::map::TREES;
use super::trees::{Engine, Tree};
use super::{Map, Trees};
use crate::Error;
use crate::batch::{Batch, copy_runs};
use crate::pages::{PAGE, Pages, SPAN, SPAN_PAGES};
use crate::vector::PageVector;
use crate::wire::Group;
use crate::wrapping::Wrapping;

/// After this many failed pages, a tree verifies only framed ones. Each bad raw page may be a guess at a MAC, and a key
/// can bear few.
const MAX_FORGERIES: u8 = 16;

/// The ciphertext of a heap whose keys have left. Serving it takes no cryptography, and no trust.
#[derive(Clone)]
pub(crate) struct Ciphertext {
    pub(crate) map: Map,
    trees: Arc<[MappedStore]>,
}

impl Ciphertext {
    /// The data and the MACs of `span`.
    pub(crate) fn span(&self, span: usize) -> [&[u8]; 2] {
        let [data, macs, _] = self.map.parts(span);
        [data, macs].map(|part| &self.trees[span % TREES].bytes()[part])
    }

    pub(crate) fn nodes(&self, group: Group) -> Result<&[u8], Error> {
        self.map.nodes(group).map(|range| &self.trees[group.tree].bytes()[range])
    }

    /// Those of `pages` whose counters differ from `known`. With no `known` counters, those that were ever written.
    pub(crate) fn changed_pages(&self, pages: Pages, known: Option<&Counters>) -> Pages {
        let [.., leaves] = self.map.parts(pages.span);
        let leaves = self.trees[pages.span % TREES].bytes()[leaves].chunks(LINE_BYTES);
        let differs = |(place, leaf): (usize, &[u8])| {
            u64::from(
                leaf[..COUNTER_BYTES]
                    != known.map_or([0; COUNTER_BYTES], |counters| counters[place]),
            ) << place
        };
        pages.within(leaves.enumerate().map(differs).sum())
    }
}

impl Trees {
    pub(crate) fn release(&self) -> Ciphertext {
        Ciphertext { map: self.map.clone(), trees: self.take_ciphertext().into() }
    }

    /// Copies those of `pages` that have changed since their counters were `sent`, and brings those up to date.
    pub(crate) fn copy_changed(
        &self,
        pages: Pages,
        sent: &mut Counters,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let mut tree = self.lock(pages.span);
        let engine = self.engine(pages.span, &mut tree)?;
        batch.pages = pages.try_filter(|place| {
            let now = counters(engine, pages, place)?;
            Ok::<_, Error>(std::mem::replace(&mut sent[place], now) != now)
        })?;
        let [data, macs, _] = self.map.parts(pages.span);
        let frame = engine.store().bytes();
        copy_runs(batch.pages, &frame[data], &mut batch.data);
        copy_runs(batch.pages, &frame[macs], &mut batch.tags);
        Ok(())
    }

    /// Keeps pages that cannot be verified yet, since the roots have not come.
    pub(crate) fn keep_early(&self, batch: &Batch, counters: &Counters) {
        let span = batch.pages.span;
        let mut tree = self.lock(batch.pages.span);
        self.copy_in(&mut tree, batch.written, batch);
        let early = &mut tree.incoming.early;
        early.resize(early.len().max(span / TREES + 1), [[0; COUNTER_BYTES]; SPAN_PAGES]);
        for place in batch.pages.places() {
            early[span / TREES][place] = counters[place];
        }
    }

    /// Stores a group of tree nodes. A repeat is dropped, since the engine may have changed the first copy.
    pub(crate) fn install_nodes(&self, group: Group, lines: &[u8]) -> Result<(), Error> {
        let range = self.map.nodes(group)?;
        let mut tree = self.lock(group.tree);
        if lines.len() != range.len() {
            return Err(Error::Protocol);
        } else if !tree.incoming.is_over && tree.incoming.groups.insert(group) {
            tree.dram().bytes_mut()[range].copy_from_slice(lines);
        }
        Ok(())
    }

    /// Puts pages in place with no check, to be [adopted](Self::adopt) later.
    pub(super) fn store_unverified(
        &self,
        batch: &Batch,
        restored: &PageVector,
    ) -> Result<(), Error> {
        let mut tree = self.lock(batch.pages.span);
        if self.awaits(&tree, batch.pages)? {
            let missing = restored.missing(batch.pages);
            self.copy_in(&mut tree, missing.within(batch.written.mask), batch);
            *tree.incoming.unverified.entry(missing.span).or_default() |= missing.mask;
        }
        Ok(())
    }

    /// Puts pages in place, and verifies them. The verified counters decide which lines must be there, whatever the batch says was written.
    pub(super) fn install(&self, batch: &Batch, restored: &PageVector) -> Result<(), Error> {
        let mut tree = self.lock(batch.pages.span);
        if !self.awaits(&tree, batch.pages)? {
            return Ok(());
        }
        let may_test =
            batch.wrapping == Wrapping::Framed || tree.incoming.forgeries < MAX_FORGERIES;
        let installed = restored.install(batch.pages, |own| {
            tree.incoming.forget(own);
            self.copy_in(&mut tree, own.within(batch.written.mask), batch);
            let engine = self.engine(own.span, &mut tree)?;
            own.places().try_for_each(|place| {
                if may_test && engine.is_intact(offset(own, place))? {
                    Ok(())
                } else {
                    Err(Error::BadPage { address: (own.number(place) * PAGE) as u64 })
                }
            })
        });
        tree.incoming.forgeries = tree.incoming.forgeries.saturating_add(installed.is_err().into());
        installed.map(drop)
    }

    /// Installs those of `pages` that need not be fetched: they have landed, were never written, or came early and have not
    /// changed since. It says whether all of those verified.
    pub(super) fn adopt(&self, pages: Pages, restored: &PageVector) -> Result<bool, Error> {
        let mut tree = self.lock(pages.span);
        if !self.has_path(&tree, pages) {
            return Ok(true);
        }
        let incoming = &tree.incoming;
        let landed = incoming.unverified.get(&pages.span).copied().unwrap_or(0);
        let early = incoming.early.get(pages.span / TREES).copied();
        let mut forgeries = incoming.forgeries;
        let engine = self.engine(pages.span, &mut tree)?;
        let candidates = restored.missing(pages).try_filter(|place| {
            let as_sent = early.map_or([0; COUNTER_BYTES], |counters| counters[place]);
            Ok::<_, Error>(landed >> place & 1 == 1 || counters(engine, pages, place)? == as_sent)
        })?;
        let good = candidates.try_filter(|place| {
            let is_good = forgeries < MAX_FORGERIES && engine.is_intact(offset(pages, place))?;
            forgeries = forgeries.saturating_add(u8::from(!is_good));
            Ok::<_, Error>(is_good)
        })?;
        tree.incoming.forgeries = forgeries;
        tree.incoming.forget(candidates.within(!good.mask));
        restored.install(good, |_| Ok(())).map(|_| good == candidates)
    }

    pub(super) fn end_incoming(&self) {
        for tree in 0..TREES {
            self.lock(tree).incoming = IncomingTree { is_over: true, ..IncomingTree::default() };
        }
    }

    /// Whether `tree` still accepts pages. It is an error if `pages` come before their nodes.
    fn awaits(&self, tree: &Tree, pages: Pages) -> Result<bool, Error> {
        if tree.incoming.is_over {
            Ok(false)
        } else if self.has_path(tree, pages) {
            Ok(true)
        } else {
            Err(Error::Protocol)
        }
    }

    fn has_path(&self, tree: &Tree, pages: Pages) -> bool {
        self.map.path(pages.span).all(|group| tree.incoming.groups.contains(&group))
    }

    fn copy_in(&self, tree: &mut Tree, pages: Pages, batch: &Batch) {
        let [data, macs, _] = self.map.parts(pages.span);
        let frame = tree.dram().bytes_mut();
        copy_runs(pages, &batch.data, &mut frame[data]);
        copy_runs(pages, &batch.tags, &mut frame[macs]);
    }
}

fn offset(pages: Pages, place: usize) -> u64 {
    (Map::place(pages.span * SPAN).1 + place * PAGE) as u64
}

fn counters(engine: &mut Engine, pages: Pages, place: usize) -> Result<[u8; COUNTER_BYTES], Error> {
    let leaf: Line = engine.leaf(offset(pages, place))?;
    Ok(std::array::from_fn(|at| leaf.as_bytes()[at]))
}
