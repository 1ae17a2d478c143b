//! Where data, tags and tree nodes lie: the MEE paper's Table 1, at any size and base.

use std::ops::RangeInclusive;

use integrity_tree::{Geometry, Placement};

use crate::{Config, ConfigError, LINE_BYTES, LineAddr, PAGE_BYTES, Role, Size};

const MAX_DATA_BYTES: u64 = 512 << 30;
const TAGS_PER_LINE: u64 = 8;
/// The largest region of the paper, which has four levels by default.
const PAPER_REGION_BYTES: u64 = 256 << 20;
/// 4 KiB.
const DEFAULT_ROOT_NODES: u64 = 64;

/// The map of a memory's region: the data, and the metadata that protects it.
///
/// The region is the smallest power of two whose first three quarters hold the data. Lines of tags
/// and of versions alternate from there. Level `Lk` starts `region / 64 / 8^k` before the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    base: u64,
    data_bytes: u64,
    region_bytes: u64,
    metadata: Option<Metadata>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Metadata {
    pub(crate) tags: Tags,
    pub(crate) geometry: Geometry,
}

/// Where the tags of data lines lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tags(Placement);

impl Tags {
    /// The line and word that hold the tag of data line `index`. Words count down, as in Table 1.
    #[inline(always)]
    pub(crate) fn locate(self, index: u64) -> (LineAddr, usize) {
        (self.0.line(index / TAGS_PER_LINE), (!index % TAGS_PER_LINE) as usize)
    }
}

/// One piece of the metadata that protects a data line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// What the line holds.
    pub role: Role,
    /// Where it is.
    pub line: LineAddr,
    /// Which of its eight words belongs to the data line.
    pub field: usize,
    /// Whether it is part of the root, so that the address is nominal and the store never has it.
    pub on_chip: bool,
}

/// How a memory serves an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    Data,
    Outside,
}

impl Layout {
    pub(crate) fn new(config: &Config) -> Result<Self, ConfigError> {
        let (base, data_bytes) = (config.base, checked_size(config.size_bytes)?);
        if config.scheme.protection.is_none() {
            check_base(base, PAGE_BYTES, data_bytes)?;
            return Ok(Self { base, data_bytes, region_bytes: data_bytes, metadata: None });
        }
        let region_bytes = (data_bytes * 4).div_ceil(3).next_power_of_two();
        check_base(base, region_bytes, region_bytes)?;

        let lines = data_bytes / LINE_BYTES as u64;
        let at = |offset: u64| LineAddr::containing(base + offset);
        let tags = at(region_bytes / 4 * 3);
        let mut placements = vec![Placement::alternating(tags.plus(1))];
        placements.extend(
            (0..checked_levels(config.levels, region_bytes, lines)?).map(|k| {
                Placement::contiguous(at(region_bytes - slot_bytes(region_bytes, k).max(1)))
            }),
        );
        let geometry = Geometry::new(lines, &placements)
            .map_err(|error| ConfigError::new(Some("tree.levels"), error))?;
        let metadata = Metadata { tags: Tags(Placement::alternating(tags)), geometry };
        Ok(Self { base, data_bytes, region_bytes, metadata: Some(metadata) })
    }

    /// The addresses of the protected data.
    pub fn data(&self) -> RangeInclusive<u64> {
        self.base..=self.base + (self.data_bytes - 1)
    }

    /// The bytes of protected data.
    pub fn data_bytes(&self) -> u64 {
        self.data_bytes
    }

    /// The size of the whole region: data, metadata and the reserved gaps that align them.
    pub fn region_bytes(&self) -> u64 {
        self.region_bytes
    }

    /// The bytes that the tags of data lines take.
    pub fn mac_bytes(&self) -> u64 {
        self.metadata.as_ref().map_or(0, |_| self.data_bytes / TAGS_PER_LINE)
    }

    /// The bytes that the tree takes in memory, versions included.
    pub fn tree_bytes(&self) -> u64 {
        self.geometry()
            .map_or(0, |tree| tree.stored_levels().iter().map(|level| level.bytes()).sum())
    }

    /// The size of the on-chip root, rounded up to a power of two as in Table 1.
    pub fn root_bytes(&self) -> u64 {
        self.geometry().map_or(0, |tree| tree.root().bytes().next_power_of_two())
    }

    /// The tree's shape, if the scheme has one.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.metadata.as_ref().map(|metadata| &metadata.geometry)
    }

    /// What the scheme's paper calls a level of the tree: `version` for 0, then `L0`, `L1`, ...
    pub fn level_name(&self, level: u8) -> String {
        level_name(level)
    }

    /// The metadata that protects the byte at `address`: its tag, then its path to the root. It is
    /// empty if nothing protects that byte.
    pub fn locate(&self, address: u64) -> Vec<Location> {
        let Some(metadata) = self.metadata.as_ref().filter(|_| self.data().contains(&address))
        else {
            return Vec::new();
        };
        let index = (address - self.base) / LINE_BYTES as u64;
        let (line, field) = metadata.tags.locate(index);
        let stored = metadata.geometry.stored_levels().len();
        let path = (0..).zip(metadata.geometry.path(index)).map(|(level, (line, field))| {
            Location { role: Role::Tree(level), line, field, on_chip: usize::from(level) == stored }
        });
        std::iter::once(Location { role: Role::Mac, line, field, on_chip: false })
            .chain(path)
            .collect()
    }

    pub(crate) fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    /// The zone of the byte at `address`, which must not be in the seized part of the region.
    #[inline(always)]
    pub(crate) fn zone(&self, address: u64) -> Zone {
        if address.wrapping_sub(self.base) < self.data_bytes { Zone::Data } else { Zone::Outside }
    }

    /// Whether all of `length` bytes from `address` are data.
    #[inline(always)]
    pub(crate) fn holds(&self, address: u64, length: usize) -> bool {
        let offset = address.wrapping_sub(self.base);
        offset <= self.data_bytes && length as u64 <= self.data_bytes - offset
    }

    /// Whether the range is within the address space and clear of the region's metadata and gaps.
    pub(crate) fn avoids_metadata(&self, address: u64, length: usize) -> bool {
        let (start, end) = (u128::from(address), u128::from(address) + length as u128);
        let seized = [self.data_bytes, self.region_bytes]
            .map(|offset| u128::from(self.base) + u128::from(offset));
        end <= 1 << 64 && start.max(seized[0]) >= end.min(seized[1])
    }
}

pub(crate) fn level_name(level: u8) -> String {
    level.checked_sub(1).map_or_else(|| "version".to_owned(), |k| format!("L{k}"))
}

/// The room that Table 1 gives level `Lk` and all above it.
fn slot_bytes(region_bytes: u64, k: u8) -> u64 {
    (region_bytes / 64).checked_shr(3 * u32::from(k)).unwrap_or(0)
}

fn checked_size(bytes: u64) -> Result<u64, ConfigError> {
    let problem = if bytes > MAX_DATA_BYTES {
        format!("a memory holds at most {}, not {}", Size(MAX_DATA_BYTES), Size(bytes))
    } else if bytes == 0 || !bytes.is_multiple_of(PAGE_BYTES) {
        let whole = Size(bytes.next_multiple_of(PAGE_BYTES).max(PAGE_BYTES));
        format!(
            "a memory is a whole number of 4KiB pages, which {} is not; try {whole}",
            Size(bytes)
        )
    } else {
        return Ok(bytes);
    };
    Err(ConfigError::new(Some("memory.size"), problem))
}

fn check_base(base: u64, alignment: u64, bytes: u64) -> Result<(), ConfigError> {
    let usable = base.min(bytes.wrapping_neg()) / alignment * alignment;
    if usable == base {
        return Ok(());
    }
    let (alignment, bytes) = (Size(alignment), Size(bytes));
    let problem = format!(
        "a {bytes} region must start at a multiple of {alignment} and end within the address \
         space, which {base:#x} does not give; try {usable:#x}"
    );
    Err(ConfigError::new(Some("memory.base"), problem))
}

fn checked_levels(wanted: Option<u8>, region_bytes: u64, lines: u64) -> Result<u8, ConfigError> {
    // Every level but the root needs at least a line of the region.
    let most = (0..).find(|k| slot_bytes(region_bytes, *k) < LINE_BYTES as u64).unwrap_or(0) + 1;
    let fewest_with_root = |nodes: u64| {
        let roots = Geometry::nodes_by_level(lines).skip(1);
        (1..most).zip(roots).find(|(_, root)| *root <= nodes).map_or(most, |(levels, _)| levels)
    };
    let fewest = fewest_with_root(Geometry::MAX_ROOT_NODES);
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
