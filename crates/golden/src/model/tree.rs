//! A tree with no data beneath it.

use integrity_tree::{Bus, Error as TreeError, Tree};
use mee_core::Suite;
use sealmem_engine::{
    Config, Event, LINE_BYTES, Layout, Line, LineAddr, Registers, Role, SparseStore,
};

use crate::record::Answer;
use crate::tap::Tap;
use crate::{Error, Request, StepOutcome};

#[derive(Debug)]
pub(super) struct StandaloneTree {
    tree: Tree,
    bus: Bus<SparseStore, Tap>,
    watches_fences: bool,
    /// The address of the first data line that it would cover.
    base: u64,
}

impl StandaloneTree {
    pub(super) fn new(
        config: &Config,
        layout: &Layout,
        suite: Suite,
        tap: Tap,
    ) -> Result<Self, Error> {
        let made_of = layout.manifest().policy().zip(layout.design());
        let Some((policy, design)) = made_of.filter(|_| layout.root_bytes() > 0) else {
            let name = config.scheme.name();
            return Err(Error::usage(format!("{name} has no tree; try bmt-eager, hmt or sgx")));
        };
        let tree = Tree::new(design.clone(), suite, policy).map_err(Error::usage)?;
        let mut bus = Bus::new(SparseStore::new(), tap);
        bus.set_queue(config.used_queue());
        layout.declare_to(&mut bus);
        Ok(Self { tree, bus, watches_fences: layout.manifest().watches_fences, base: config.base })
    }

    pub(super) fn serve(&mut self, request: &Request) -> Result<Answer, Error> {
        let served = match request {
            Request::Flush => self.tree.flush(&mut self.bus).map(|()| None),
            Request::Fence if self.watches_fences => self.tree.fence(&mut self.bus).map(|()| None),
            Request::Fence => Ok(None),
            &Request::Preset { address, level, counter } => {
                match self.preset(address, level, counter) {
                    Ok(false) => return Err(Error::cannot_preset(level, counter)),
                    preset => preset.map(|_| None),
                }
            }
            Request::Verify { .. } | Request::Update { .. } | Request::Advance { .. } => {
                self.visit(request)
            }
            _ => {
                let name = request.name();
                let others = "verify, update, advance, fence and flush";
                return Err(Error::usage(format!("a tree alone takes {others}, not `{name}`")));
            }
        };
        let mut answer = match served {
            Ok(response) => Answer::ok(response.map(|block| block.as_bytes().to_vec())),
            Err(error) => failed(error)?,
        };
        answer.block = self.block_of(request);
        Ok(answer)
    }

    fn visit(&mut self, request: &Request) -> Result<Option<Line>, TreeError> {
        let mut visit = self.tree.visit(&mut self.bus)?;
        let leaf = match request {
            Request::Verify { leaf } => Some(visit.leaf(*leaf)?),
            Request::Update { leaf, block } => visit.update(*leaf, block).map(|()| None)?,
            Request::Advance { counter } => {
                let entry = visit.entry(*counter)?;
                visit.advance(entry, &mut Vec::new()).map(|_| Some(entry.leaf()))?
            }
            _ => None,
        };
        let response = leaf.map(|leaf| *visit.content(leaf));
        let bus = visit.bus();
        bus.commit()?;
        bus.emit(Event::Done);
        visit.finish().map(|()| response)
    }

    fn preset(&mut self, address: u64, level: u8, counter: u64) -> Result<bool, TreeError> {
        let index = address.wrapping_sub(self.base) / LINE_BYTES as u64;
        let is_set =
            self.tree.visit(&mut self.bus)?.preset(index, level, counter, &mut Vec::new())?;
        self.tree.flush(&mut self.bus)?;
        Ok(is_set)
    }

    pub(super) fn unlock(&mut self) {
        self.tree.unlock();
    }

    /// Where the counter block is that `request` is for.
    fn block_of(&self, request: &Request) -> Option<LineAddr> {
        let leaf = match *request {
            Request::Verify { leaf } | Request::Update { leaf, .. } => leaf,
            Request::Advance { counter } => self.tree.locate(counter).0,
            _ => return None,
        };
        self.tree.design().geometry.path(leaf).next().map(|(line, _)| line)
    }

    pub(super) fn root(&self) -> impl Iterator<Item = &Line> {
        self.tree.root()
    }

    pub(super) fn registers(&self) -> &Registers {
        self.bus.registers()
    }

    pub(super) fn store(&self) -> &SparseStore {
        self.bus.store()
    }

    pub(super) fn store_mut(&mut self) -> &mut SparseStore {
        self.bus.store_mut()
    }
}

fn failed(error: TreeError) -> Result<Answer, Error> {
    match error {
        TreeError::Mismatch { role, line, .. } => {
            Ok(Answer::failed(StepOutcome::Violation, &error).blaming(role, line))
        }
        TreeError::Exhausted { level, line, .. } => {
            Ok(Answer::failed(StepOutcome::Exhausted, &error).blaming(Role::Tree(level), line))
        }
        TreeError::Locked => Ok(Answer::failed(StepOutcome::Locked, &error)),
        TreeError::Uncovered { .. } | TreeError::NotRewritable => Err(Error::usage(error)),
        other => Err(sealmem_engine::Error::Tree(other).into()),
    }
}
