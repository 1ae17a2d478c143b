//! Data, tags, each level of the tree and the side band, one after another.

use integrity_tree::{Counters, Design, Family, Geometry, Monolithic};
use mee_core::LineAddr;
use sealmem_bus::SideBand;

use super::{LINE, Metadata, WORD_BYTES, blame, check_base, mee};
use crate::{ConfigError, Dimensions, MacTable, PAGE_BYTES, Parts, Shape, TagSite};

const HASHES_PER_NODE: u64 = 8;
const FOREST_LEVELS: usize = 3;
const FOREST_TOP_ARITY: u64 = 16;
const FOREST_ROOTS_PER_LINE: u64 = 8;

pub(super) fn lay_out(
    dimensions: &Dimensions,
    parts: Option<&Parts>,
    macs: Option<MacTable>,
) -> Result<Metadata, ConfigError> {
    let lines = dimensions.size_bytes / LINE;
    let mac_lines_at =
        |site| macs.filter(|macs| macs.site() == site).map_or(0, |macs| macs.lines_for(lines));
    let tree_offset = lines + mac_lines_at(TagSite::Lines);
    let counter_leaves =
        parts.map_or(0, |parts| lines.div_ceil(parts.counters.format().arity().max(1) as u64));
    let leaves = counter_leaves + mac_lines_at(TagSite::Tree);
    let design_at = |base: u64| {
        let first = LineAddr::containing(base).plus(tree_offset);
        parts.map(|parts| design(parts, leaves, dimensions.levels, first)).transpose()
    };

    // The region's size decides which bases will do, so it is worked out at 0 first.
    let at_zero = design_at(0)?;
    let end = match at_zero.as_ref().map(|design| design.geometry.root()) {
        Some(root) => root.placement().line(root.nodes()).address(),
        None => tree_offset * LINE,
    };
    let covered_bytes = end.next_multiple_of(PAGE_BYTES);
    let has_side_tags = at_zero.is_some_and(|design| design.side_band_nodes() > 0);
    let has_side_band = has_side_tags || mac_lines_at(TagSite::SideBand) > 0;
    let side_bytes = if has_side_band { covered_bytes / LINE * WORD_BYTES } else { 0 };
    let region_bytes = covered_bytes + side_bytes.next_multiple_of(PAGE_BYTES);
    check_base(dimensions.base, PAGE_BYTES, region_bytes)?;

    let first = LineAddr::containing(dimensions.base);
    let first_holder = first.plus(covered_bytes / LINE);
    let side_band = SideBand::new(first, first_holder);
    let holders = first_holder.number()..first_holder.number() + side_bytes / LINE;
    let mut design = design_at(dimensions.base)?;
    if let Some(design) = design.as_mut().filter(|_| has_side_tags) {
        design.side_band = Some(side_band);
    }
    let macs = macs.map(|macs| match macs.site() {
        TagSite::Lines => macs.placed(first.plus(lines), 0),
        TagSite::SideBand => macs.placed(first_holder, 0),
        TagSite::Tree => macs.placed(first.plus(tree_offset + counter_leaves), counter_leaves),
    });
    Ok(Metadata {
        root_bytes: parts
            .zip(design.as_ref())
            .map_or(0, |(parts, design)| root_bytes(parts, &design.geometry)),
        design,
        macs,
        side_band: has_side_band.then_some((side_band, holders)),
        is_table_1: false,
        region_bytes,
    })
}

/// The tree of `parts` over so many `leaves`, from the line `first`.
fn design(
    parts: &Parts,
    leaves: u64,
    levels: Option<u8>,
    first: LineAddr,
) -> Result<Design, ConfigError> {
    let arities = arities(parts, leaves, levels)?;
    let geometry = Geometry::new(leaves, &arities, first).map_err(blame("tree.levels"))?;
    let mut design = Design::new(geometry, parts.counters.clone(), family(parts, arities.len()));
    design.node_code.clone_from(&parts.node_code);
    Ok(design)
}

/// The children of a node on each level above the leaves, the root included.
fn arities(parts: &Parts, leaves: u64, levels: Option<u8>) -> Result<Vec<u64>, ConfigError> {
    if matches!(parts.family, Family::None) {
        // One nominal root, which nothing reads.
        return Ok(vec![leaves.next_power_of_two()]);
    }
    let usual = |level: usize| {
        let slots = parts.family.counters(level).map(|counters| counters.format().arity() as u64);
        let given = parts.arities.get(level - 1).or(parts.arities.last());
        given.copied().or(slots).unwrap_or(HASHES_PER_NODE)
    };
    if (1..Geometry::MAX_LEVELS).any(|level| usual(level) < 2) {
        return Err(ConfigError::new(Some("tree.arity"), "a node has at least 2 children"));
    }
    let nodes_on =
        |level: usize| (1..=level).fold(leaves, |nodes, above| nodes.div_ceil(usual(above)));
    let fewest_with_root =
        |nodes| (1..Geometry::MAX_LEVELS).find(|level| nodes_on(*level) <= nodes).unwrap_or(1);
    let count = match (levels, parts.shape) {
        (Some(..2), Shape::Forest) => {
            return Err(ConfigError::new(Some("tree.levels"), "a forest has at least 2 levels"));
        }
        (Some(levels), _) => levels.into(),
        (None, Shape::Forest) => forest_levels(leaves, usual),
        (None, Shape::Mee) => fewest_with_root(mee::DEFAULT_ROOT_NODES),
        (None, _) => fewest_with_root(1),
    };
    let mut arities: Vec<_> = (1..=count).map(usual).collect();
    match (parts.shape, &mut arities[..]) {
        (Shape::Forest, [.., top, root]) => {
            *top = if parts.arities.is_empty() { FOREST_TOP_ARITY.min(*top) } else { *top };
            *root = FOREST_ROOTS_PER_LINE;
        }
        (Shape::FullRoot, [.., below, root]) if count == fewest_with_root(1) => {
            *below = nodes_on(count - 2).div_ceil(*root);
        }
        _ => {}
    }
    Ok(arities)
}

/// The usual levels of a forest, or more if the roots of so many trees would not fit on chip.
fn forest_levels(leaves: u64, arity: impl Fn(usize) -> u64) -> usize {
    let roots_fit = |levels: &usize| {
        let below_tops = (1..levels - 1).fold(leaves, |nodes, level| nodes.div_ceil(arity(level)));
        let trees = below_tops.div_ceil(FOREST_TOP_ARITY.min(arity(levels - 1)));
        trees <= Geometry::MAX_ROOT_NODES * FOREST_ROOTS_PER_LINE
    };
    (FOREST_LEVELS..Geometry::MAX_LEVELS).find(roots_fit).unwrap_or(FOREST_LEVELS)
}

/// The roots of a forest are counters that share nothing, so that each tree can leave alone.
fn family(parts: &Parts, levels: usize) -> Family {
    if parts.shape != Shape::Forest || !matches!(parts.family, Family::Counters(_)) {
        return parts.family.clone();
    }
    let stored = (1..levels).filter_map(|level| parts.family.counters(level).cloned());
    Family::Counters(stored.chain([Counters::Monolithic(Monolithic::EIGHT_OF_64)]).collect())
}

fn root_bytes(parts: &Parts, geometry: &Geometry) -> u64 {
    match (&parts.family, parts.shape, geometry.stored_levels().last()) {
        (Family::None, ..) => 0,
        (_, Shape::Forest, Some(tops)) => tops.nodes() * WORD_BYTES,
        _ => geometry.root().bytes(),
    }
}
