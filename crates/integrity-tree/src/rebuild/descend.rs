//! Verifying every stored node, from the root down.

use mee_core::Line;
use rayon::prelude::*;

use super::{NODES_PER_BATCH, NODES_PER_TASK, Rebuilder, Written, quiet_bus};
use crate::geometry::Position;
use crate::node::{Fetched, Stamps, Verified};
use crate::{Error, Observer, Store};

impl<S: Store, O: Observer> Rebuilder<'_, S, O> {
    /// Calls `found` with the leaves that are not blank, a batch at a time, lowest first.
    pub(super) fn descend(
        &mut self,
        root: &[Line],
        found: &mut dyn FnMut(Written),
    ) -> Result<(), Error> {
        let root: Vec<_> = (0..).zip(root.iter().copied()).collect();
        self.verify_children(self.rules.ladder().root_level() - 1, &root, found)
    }

    /// Verifies the nodes of `level` beneath `parents`, and then all beneath those.
    fn verify_children(
        &mut self,
        level: u8,
        parents: &[(u64, Line)],
        found: &mut dyn FnMut(Written),
    ) -> Result<(), Error> {
        let rules = self.rules;
        let (shape, binding) = (rules.ladder().level(level), &rules.layer(level).binding);
        for batch in parents.chunks(NODES_PER_BATCH.div_ceil(shape.siblings() as usize)) {
            let mut fetched = Vec::new();
            for (index, parent) in batch {
                let children = (index * shape.siblings()..shape.nodes()).zip(0..shape.siblings());
                for (index, _) in children.filter(|it| binding.is_written(parent, it.1 as usize)) {
                    let mut node = Fetched::default();
                    node.read::<false>(self.bus, rules, Position { level, index })?;
                    fetched.push((node, parent));
                }
            }
            let check = |bus: &mut _, (node, parent): &(Fetched, &Line)| {
                let mut verified = Verified::default();
                node.verify::<false>(bus, rules, (parent, Stamps::default()), &mut verified)?;
                Ok((node.position.index, verified.content))
            };
            let tasks = fetched.par_iter().with_min_len(NODES_PER_TASK);
            let checked: Vec<Result<_, Error>> = tasks.map_init(quiet_bus, check).collect();
            let children = checked.into_iter().collect::<Result<Vec<_>, _>>()?;
            match level.checked_sub(1) {
                Some(below) => self.verify_children(below, &children, found)?,
                None => found(children),
            }
        }
        Ok(())
    }
}
