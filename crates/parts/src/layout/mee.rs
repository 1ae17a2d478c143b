//! The MEE paper's Table 1, at any size and base.
//!
//! The region is the smallest power of two whose first three quarters hold the data. Lines of tags
//! and of versions alternate from there, or each have a region. Level `Lk` starts `region / 64 / 8^k` before the end.

use integrity_tree::{Design, Geometry, Placement};
use mee_core::{LineAddr, Mac};

use super::{LINE, Metadata, blame, check_base};
use crate::{ConfigError, Dimensions, MacTable, Parts, Size, TagPacking, TagRegion};

const ARITY: u64 = 8;
/// The largest region of the paper, which has four levels by default.
const PAPER_REGION_BYTES: u64 = 256 << 20;
/// 4 KiB.
pub(super) const DEFAULT_ROOT_NODES: u64 = 64;
/// 64 KiB.
const MAX_ROOT_NODES: u64 = 1024;

pub(super) fn lay_out(dimensions: &Dimensions, parts: &Parts) -> Result<Metadata, ConfigError> {
    if parts.tag_packing == TagPacking::Row && parts.mac != Some(Mac::CarterWegman) {
        let problem = "a row holds tags of 56 bits, which only carter-wegman has; use rising-words";
        return Err(ConfigError::new(Some("mac.packing"), problem));
    }
    let region_bytes = (dimensions.size_bytes * 4).div_ceil(3).next_power_of_two();
    check_base(dimensions.base, region_bytes, region_bytes)?;
    let leaves = dimensions.size_bytes / LINE / ARITY;
    let levels = checked_levels(dimensions.levels, region_bytes, leaves)?;

    let at = |offset: u64| LineAddr::containing(dimensions.base + offset);
    let tags = at(region_bytes / 4 * 3);
    let (tag_lines, versions) = match parts.tag_region {
        TagRegion::Interleaved => {
            (Placement::alternating(tags), Placement::alternating(tags.plus(1)))
        }
        TagRegion::Separate => {
            let most_tag_lines = region_bytes / 4 * 3 / LINE / ARITY;
            (Placement::contiguous(tags), Placement::contiguous(tags.plus(most_tag_lines)))
        }
    };
    let mut placements = vec![versions];
    let level = |k| Placement::contiguous(at(region_bytes - slot_bytes(region_bytes, k).max(1)));
    placements.extend((0..levels).map(level));
    let geometry = Geometry::new(leaves, &vec![ARITY; levels.into()], tags)
        .and_then(|geometry| geometry.placed(&placements))
        .map_err(blame("tree.levels"))?;
    Ok(Metadata {
        root_bytes: geometry.root().bytes().next_power_of_two(),
        design: Some(Design::new(geometry, parts.counters.clone(), parts.family.clone())),
        macs: Some(MacTable::of_mee(tag_lines, parts.tag_packing)),
        side_band: None,
        is_table_1: true,
        region_bytes,
    })
}

/// The room that Table 1 gives level `Lk` and all above it.
fn slot_bytes(region_bytes: u64, k: u8) -> u64 {
    (region_bytes / 64).checked_shr(3 * u32::from(k)).unwrap_or(0)
}

fn checked_levels(wanted: Option<u8>, region_bytes: u64, leaves: u64) -> Result<u8, ConfigError> {
    // Every level but the root needs at least a line of the region.
    let most = (0..).find(|k| slot_bytes(region_bytes, *k) < LINE).unwrap_or(0) + 1;
    let fewest_with_root = |nodes: u64| {
        (1..most)
            .find(|levels| leaves.div_ceil(ARITY.pow((*levels).into())) <= nodes)
            .unwrap_or(most)
    };
    let fewest = fewest_with_root(MAX_ROOT_NODES);
    match wanted {
        None if region_bytes <= PAPER_REGION_BYTES => Ok(most.min(4)),
        None => Ok(fewest_with_root(DEFAULT_ROOT_NODES)),
        Some(levels) if (fewest..=most).contains(&levels) => Ok(levels),
        Some(levels) => Err(ConfigError::new(
            Some("tree.levels"),
            format!(
                "a {} region takes {fewest} to {most} levels, not {levels}",
                Size(region_bytes)
            ),
        )),
    }
}
