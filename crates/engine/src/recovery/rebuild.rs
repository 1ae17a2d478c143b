//! Working out the nodes above one level, by hashes or by sums. The host visits only those that are not blank.

use std::collections::BTreeMap;

use integrity_tree::{Error, Tree};

use super::blame;
use super::tools::Tools;
use super::written::Written;
use crate::threads::map_in_parallel;
use crate::{Check, Family, Line, NodeSet, Observer, Position, RecoveryFailure, Refusal, Store};

/// The trusted nodes that a rebuilt tree must end in.
#[derive(Debug)]
pub(super) struct Goal {
    /// The first of the nodes at the top, and what the chip holds from there on.
    pub(super) top: Position,
    pub(super) held: Vec<Line>,
    /// The roots of subtrees that their parents know nothing of.
    pub(super) unlinked: BTreeMap<Position, Line>,
}

impl Goal {
    pub(super) fn new(top: Position, held: Vec<Line>) -> Self {
        Self { top, held, unlinked: BTreeMap::new() }
    }

    /// Those of `nodes`, which are on `level`, that their parents do know of.
    pub(super) fn linked(&self, level: u8, nodes: &[(u64, Line)]) -> Written {
        let is_linked = |index| !self.unlinked.contains_key(&Position { level, index });
        nodes.iter().filter(|(index, _)| is_linked(*index)).copied().collect()
    }
}

impl<S: Store, O: Observer> Tools<'_, S, O> {
    /// Works out every level from `base` to the top of `goal`, and checks the result against that. If it passes, all
    /// between them is to be written.
    pub(super) fn rebuild(&mut self, base: NodeSet, goal: &Goal) -> Result<(), RecoveryFailure> {
        let tree = self.tree()?;
        let lowest = goal.unlinked.keys().next().unwrap_or(&goal.top);
        if base.level() >= lowest.level {
            return Err(Error::Misuse("rebuilt from a level that is not below its roots").into());
        }
        self.with_memo(|memo, tools| memo.rebuild(tools, &base, goal))
            .unwrap_or_else(|| self.rebuild_all(&base, goal))?;
        self.has_checked = true;
        self.count_rebuild(tree, &base, goal.top.level);
        Ok(())
    }

    fn rebuild_all(&mut self, base: &NodeSet, goal: &Goal) -> Result<(), RecoveryFailure> {
        let tree = self.tree()?;
        let blank = tree.codec().blank(base.level());
        let mut levels: Vec<Written> =
            vec![base.nodes().filter(|(_, node)| *node != blank).collect()];
        for (height, level) in (base.level()..goal.top.level).enumerate() {
            let above = parents(tree, level, &goal.linked(level, &levels[height]));
            levels.push(above.map_err(blame(Check::Root, self.layout))?);
        }
        self.check_goal(goal, |at| {
            let nodes = levels.get(usize::from(at.level - base.level()))?;
            let place = nodes.binary_search_by_key(&at.index, |(index, _)| *index).ok()?;
            Some(nodes[place].1)
        })?;
        levels[0].retain(|(index, _)| base.is_changed(*index));
        self.held.nodes.extend((base.level()..goal.top.level).zip(levels));
        Ok(())
    }

    /// Checks each node of `goal` against the one that was `rebuilt` there, which is blank if there is none.
    pub(super) fn check_goal(
        &self,
        goal: &Goal,
        rebuilt: impl Fn(Position) -> Option<Line>,
    ) -> Result<(), RecoveryFailure> {
        let tree = self.tree()?;
        let top = (goal.top.index..).map(|index| Position { index, ..goal.top }).zip(&goal.held);
        for (position, held) in goal.unlinked.iter().map(|(at, held)| (*at, held)).chain(top) {
            let found = rebuilt(position).unwrap_or(tree.codec().blank(position.level));
            if found != *held {
                return Err(self.refuse(tree, position, held, &found).into());
            }
        }
        Ok(())
    }

    /// Counts every node over the range of `base`, blank or not.
    fn count_rebuild(&mut self, tree: &Tree, base: &NodeSet, top_level: u8) {
        let indices = base.indices();
        if indices.is_empty() {
            return;
        }
        let ancestor = |index, level| {
            tree.design().geometry.ancestor(Position { level: base.level(), index }, level).index
        };
        let nodes_on =
            |level| ancestor(indices.end - 1, level) - ancestor(indices.start, level) + 1;
        let above: u64 = (base.level() + 1..top_level).map(nodes_on).sum();
        self.held.cost.writes += base.changed_count() + above;
        // Each node is hashed into its parent, or else tagged as it is stored. A sum is free.
        self.held.cost.tree_hashes += match tree.design().family {
            Family::Hashes(_) => nodes_on(base.level()) + above,
            _ => base.changed_count() + above,
        };
    }

    /// Names the first slot in which the node that was `found` differs from the one that is `held` at `position`.
    fn refuse(&self, tree: &Tree, position: Position, held: &Line, found: &Line) -> Refusal {
        let design = tree.design();
        let level = position.level - 1;
        let slot = tree.codec().first_difference(position.level, held, found).unwrap_or(0);
        let child = design.geometry.descendants(position, level).start + slot as u64;
        let (holder, number) = if position.level == design.geometry.root_level() {
            ("root", child)
        } else {
            ("anchor", slot as u64)
        };
        let problem = match design.counters_at(position.level.into()) {
            Some(counters) => {
                let count = |node| counters.format().counter(node, slot).unwrap_or(0);
                format!(
                    "{holder} counter {number} is {}, but the leaves beneath it add up to {}",
                    count(held),
                    count(found)
                )
            }
            None => {
                format!("the tree that was rebuilt does not match hash {number} of the {holder}")
            }
        };
        let data = self.layout.data_under_node(Position { level, index: child });
        Refusal::new(Check::Root, problem).at(None, data)
    }
}

/// The parents of `children`, which are on `level`.
pub(super) fn parents(tree: &Tree, level: u8, children: &Written) -> Result<Written, Error> {
    let codec = tree.codec();
    let geometry = &tree.design().geometry;
    let parent_of = |index| geometry.ancestor(Position { level, index }, level + 1).index;
    let families: Vec<_> = children.chunk_by(|a, b| parent_of(a.0) == parent_of(b.0)).collect();
    let build = |family: &&[(u64, Line)]| {
        let mut parent = codec.blank(level + 1);
        for (index, child) in *family {
            codec.link(Position { level, index: *index }, child, &mut parent)?;
        }
        Ok((parent_of(family[0].0), parent))
    };
    map_in_parallel(&families, &build).into_iter().collect()
}
