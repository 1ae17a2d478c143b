//! The tree that a recovery rebuilt, kept so that the next works out only the paths that changed.

use std::collections::{BTreeMap, BTreeSet};

use crate::recovery::blame;
use crate::recovery::rebuild::{Goal, parents};
use crate::recovery::tools::Tools;
use crate::recovery::written::Written;
use crate::{Check, Line, NodeSet, Observer, Position, RecoveryFailure, Store};

#[derive(Debug)]
pub(in crate::recovery) struct Rebuilt {
    top: Position,
    base_level: u8,
    /// Whether all of the base is to be written, as after a search.
    is_all_changed: bool,
    /// From the base up to `top`. Of the base it has only the nodes that are to be written.
    levels: Vec<BTreeMap<u64, Line>>,
    /// The nodes that were left out of their parents.
    unlinked: BTreeSet<Position>,
    /// The nodes of the base whose paths are out of date.
    pub(super) stale: BTreeSet<u64>,
    /// The nodes that have changed, here or in the store, since this tree was last written.
    pub(in crate::recovery) unwritten: BTreeSet<Position>,
    /// Whether it has never been written.
    pub(in crate::recovery) is_new: bool,
}

impl Rebuilt {
    pub(super) fn new(base: &NodeSet, top: Position) -> Self {
        Self {
            top,
            base_level: base.level(),
            is_all_changed: base.is_all_changed(),
            levels: vec![BTreeMap::new(); usize::from(top.level - base.level()) + 1],
            unlinked: BTreeSet::new(),
            stale: base.nodes().map(|(index, _)| index).collect(),
            unwritten: BTreeSet::new(),
            is_new: true,
        }
    }

    /// Whether it can be brought up to date with `base`, which is of the same stored nodes.
    pub(super) fn is_for(&self, base: &NodeSet, top: Position) -> bool {
        self.top == top && self.is_all_changed == base.is_all_changed()
    }

    /// What the recovery writes at `node`, if anything.
    pub(in crate::recovery) fn written_at(&self, node: Position) -> Option<&Line> {
        let height =
            node.level.checked_sub(self.base_level).filter(|_| node.level < self.top.level)?;
        self.levels[usize::from(height)].get(&node.index)
    }

    /// Works out the stale paths from `base`, and checks the result against `goal`.
    pub(super) fn update<S: Store, O: Observer>(
        &mut self,
        tools: &Tools<'_, S, O>,
        base: &NodeSet,
        goal: &Goal,
    ) -> Result<(), RecoveryFailure> {
        let tree = tools.tree()?;
        let geometry = &tree.design().geometry;
        let blank = tree.codec().blank(self.base_level);
        let in_base = |index| base.get(index).copied().filter(|node| *node != blank);
        self.stale.extend(base.edited());
        let unlinked = goal.unlinked.keys().copied().collect();
        let first_beneath = |node: &Position| geometry.descendants(*node, self.base_level).start;
        self.stale.extend(self.unlinked.symmetric_difference(&unlinked).map(first_beneath));
        self.unlinked = unlinked;

        let mut indices: Vec<_> = self.stale.iter().copied().collect();
        let changed = indices.iter().filter(|index| base.is_changed(**index));
        let nodes = changed.filter_map(|index| Some((*index, in_base(*index)?))).collect();
        self.replace(self.base_level, &indices, nodes);

        for level in self.base_level..self.top.level {
            for index in &mut indices {
                *index = geometry.ancestor(Position { level, index: *index }, level + 1).index;
            }
            indices.dedup();
            let mut children = Written::new();
            for &index in &indices {
                let family = geometry.descendants(Position { level: level + 1, index }, level);
                if level == self.base_level {
                    children.extend(family.filter_map(|child| Some((child, in_base(child)?))));
                } else {
                    let nodes = self.levels[usize::from(level - self.base_level)].range(family);
                    children.extend(nodes.map(|(child, node)| (*child, *node)));
                }
            }
            let nodes = parents(tree, level, &goal.linked(level, &children))
                .map_err(blame(Check::Root, tools.layout))?;
            self.replace(level + 1, &indices, nodes);
        }
        // The next recovery may not make these edits.
        self.stale = base.edited().collect();
        tools.check_goal(goal, |at| {
            self.levels.get(usize::from(at.level - self.base_level))?.get(&at.index).copied()
        })
    }

    /// Puts `nodes` in place of those of `level` at `indices`.
    fn replace(&mut self, level: u8, indices: &[u64], nodes: Written) {
        let kept = &mut self.levels[usize::from(level - self.base_level)];
        for &index in indices {
            kept.remove(&index);
            self.unwritten.insert(Position { level, index });
        }
        kept.extend(nodes);
    }
}
