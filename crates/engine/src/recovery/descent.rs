//! Verifying every stored node, from the root down, in bounded memory.

use integrity_tree::{Error, Fetched, Tree};

use super::written::Written;
use crate::threads::map_in_parallel;
use crate::{Bus, Line, Observer, Position, Store};

/// How many nodes are read before they are checked. A descent holds this many on each level.
const NODES_PER_STEP: usize = 4096;

/// How far a descent has come.
#[derive(Debug)]
pub(crate) struct Descent {
    /// Verified nodes whose children are still to be read, with their level. The last are the lowest.
    waiting: Vec<(u8, Written)>,
}

impl Descent {
    /// One that starts from `root`.
    pub(crate) fn new<'a>(tree: &Tree, root: impl IntoIterator<Item = &'a Line>) -> Self {
        let root = (0..).zip(root.into_iter().copied()).collect();
        Self { waiting: vec![(tree.design().geometry.root_level(), root)] }
    }

    /// The next batch of leaves that are not blank, lowest first.
    pub(crate) fn next_leaves(
        &mut self,
        tree: &Tree,
        bus: &mut Bus<impl Store, impl Observer>,
    ) -> Result<Option<Written>, Error> {
        while let Some((level, mut nodes)) = self.waiting.pop() {
            let Some(below) = level.checked_sub(1) else { return Ok(Some(nodes)) };
            let arity = tree.design().geometry.stored_levels()[usize::from(below)].siblings();
            let later = nodes.split_off(NODES_PER_STEP.div_ceil(arity as usize).min(nodes.len()));
            if !later.is_empty() {
                self.waiting.push((level, later));
            }
            self.waiting.push((below, verify_children(tree, bus, below, &nodes)?));
        }
        Ok(None)
    }
}

/// The nodes of `level` beneath `parents` that are not blank.
fn verify_children(
    tree: &Tree,
    bus: &mut Bus<impl Store, impl Observer>,
    level: u8,
    parents: &Written,
) -> Result<Written, Error> {
    let codec = tree.codec();
    let mut fetched = Vec::new();
    for (index, parent) in parents {
        let above = Position { level: level + 1, index: *index };
        for index in tree.design().geometry.descendants(above, level) {
            let position = Position { level, index };
            if codec.is_written(position, parent) {
                fetched.push((index, codec.fetch(bus, position)?, parent));
            }
        }
    }
    let check =
        |(index, node, parent): &(u64, Fetched, &Line)| Ok((*index, codec.verify(node, parent)?));
    map_in_parallel(&fetched, &check).into_iter().collect()
}
