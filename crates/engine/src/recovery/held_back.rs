//! What a recovery's code wants written. None of it is until that code has returned.

use std::collections::BTreeMap;

use integrity_tree::{Codec, Error, Tree};

use super::RecoveryCost;
use super::written::Written;
use crate::threads::map_in_parallel;
use crate::{Bus, Hardware, Line, Observer, Position, Region, Register, Store, Value};

/// The writes of a recovery, and its cost with them.
#[derive(Debug, Default)]
pub(super) struct HeldBack {
    pub(super) cost: RecoveryCost,
    /// By level.
    pub(super) nodes: Vec<(u8, Written)>,
    /// The nodes that go into the cache, and not to memory.
    pub(super) cached: Vec<(Position, Line)>,
    /// By region and index.
    pub(super) lines: BTreeMap<(u8, u64), Line>,
    pub(super) registers: Vec<(Register, usize, Line)>,
}

impl HeldBack {
    /// Writes the nodes, and then all else in one group.
    pub(super) fn write(
        self,
        tree: Option<&Tree>,
        bus: &mut Bus<impl Store, impl Observer>,
    ) -> Result<(), Error> {
        if let Some(tree) = tree {
            for (level, nodes) in &self.nodes {
                write_nodes(tree.codec(), bus, *level, nodes)?;
            }
        }
        for ((region, index), content) in self.lines {
            bus.write_region(Region(region), index, Value::new(content))?;
        }
        for (register, index, content) in self.registers {
            bus.set_with_group(register, index, content);
        }
        Ok(bus.commit()?)
    }
}

/// Each node commits by itself, so that a recovery can be cut off and run again.
pub(super) fn write_nodes(
    codec: &Codec,
    bus: &mut Bus<impl Store, impl Observer>,
    level: u8,
    nodes: &Written,
) -> Result<(), Error> {
    let position = |index| Position { level, index };
    let tags = map_in_parallel(nodes, &|(index, node)| codec.tag_by_sum(position(*index), node));
    for ((index, node), tag) in nodes.iter().zip(tags) {
        codec.write(bus, position(*index), node, tag)?;
        bus.commit()?;
    }
    Ok(())
}
