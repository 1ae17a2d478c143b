//! Where data, tags and tree nodes lie.

mod coverage;
mod mee;
mod packed;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use integrity_tree::{Caches, Design, DesignError, Family, Geometry};
use mee_core::{LINE_BYTES, LineAddr};
use sealmem_bus::{Bus, Role, SideBand};

use crate::{
    ConfigError, Dimensions, MacTable, Manifest, OwnRegion, PAGE_BYTES, Parts, Recovery, Size,
    TagSite,
};

const MAX_DATA_BYTES: u64 = 16 << 40;
const LINE: u64 = LINE_BYTES as u64;
const WORD_BYTES: u64 = 8;

/// A scheme as it is in one memory: where its data and metadata lie, and [all that it declared](Self::manifest).
///
/// The MEE's parts get its paper's Table 1. All others get the data, the lines of MACs, each level of
/// the tree from the leaves up, and any side band, one after another. The scheme's own regions come last.
#[derive(Clone, Debug)]
pub struct Layout {
    base: u64,
    data_bytes: u64,
    metadata: Metadata,
    manifest: Arc<Manifest>,
}

#[derive(Clone, Debug)]
struct Metadata {
    design: Option<Design>,
    macs: Option<MacTable>,
    /// The side band, and the lines of the store that hold it.
    side_band: Option<(SideBand, Range<u64>)>,
    is_table_1: bool,
    region_bytes: u64,
    root_bytes: u64,
}

/// What the levels of a tree are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LevelNames {
    is_table_1: bool,
}

impl LevelNames {
    /// As [`Layout::level_name`].
    pub fn of(self, level: u8) -> String {
        match level {
            0 if self.is_table_1 => "version".to_owned(),
            0 => "leaf".to_owned(),
            _ if self.is_table_1 => format!("L{}", level - 1),
            _ => format!("L{level}"),
        }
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
    /// Which of its tags, counters or hashes leads to the data line.
    pub field: usize,
    /// Whether it is part of the root, so that the address is nominal and the store never has it.
    pub on_chip: bool,
    /// Whether it is a tag in the side band: word `field` of a line that never crosses the bus whole.
    pub in_side_band: bool,
    first_byte: usize,
    end_byte: usize,
}

impl Location {
    /// The bytes of the line that it takes: those of one MAC, or all of a node.
    pub fn bytes(&self) -> Range<usize> {
        self.first_byte..self.end_byte
    }

    fn new(role: Role, line: LineAddr, field: usize, bytes: Range<usize>) -> Self {
        let Range { start: first_byte, end: end_byte } = bytes;
        Self { role, line, field, on_chip: false, in_side_band: false, first_byte, end_byte }
    }
}

impl Layout {
    /// Places all but a scheme's own regions.
    pub(crate) fn new(
        dimensions: &Dimensions,
        parts: Option<&Parts>,
        own_macs: Option<MacTable>,
    ) -> Result<Self, ConfigError> {
        let data_bytes = checked_size(dimensions.size_bytes)?;
        let mut metadata = match parts {
            Some(parts) if own_macs.is_none() && parts.has_mee_layout() => {
                mee::lay_out(dimensions, parts)?
            }
            _ => {
                let tags =
                    parts.and_then(Parts::tag_site).map(|site| MacTable::new(site, u64::BITS));
                packed::lay_out(dimensions, parts, own_macs.or(tags))?
            }
        };
        if let Some((parts, design)) = parts.zip(metadata.design.as_mut()) {
            design.caches = caches(dimensions, parts, &design.geometry)?;
            design.write_through = parts.write_through;
            design.fast_paths = dimensions.fast_paths;
        }
        Ok(Self { base: dimensions.base, data_bytes, metadata, manifest: Arc::default() })
    }

    /// Places `regions`, each a name and a count of lines, on pages of their own after all else.
    pub(crate) fn with_manifest(
        mut self,
        mut manifest: Manifest,
        regions: &[(&'static str, u64)],
    ) -> Result<Self, ConfigError> {
        for &(name, lines) in regions {
            let first = self.base / LINE + self.metadata.region_bytes / LINE;
            manifest.regions.push(OwnRegion { name, lines: first..first + lines });
            self.metadata.region_bytes += (lines * LINE).next_multiple_of(PAGE_BYTES);
        }
        check_base(self.base, PAGE_BYTES, self.metadata.region_bytes)?;
        Ok(Self { manifest: manifest.into(), ..self })
    }

    pub(crate) fn design_mut(&mut self) -> Option<&mut Design> {
        self.metadata.design.as_mut()
    }

    /// All that the scheme declared.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Whether the scheme has a data path, and so keys. If not, memory holds plaintext.
    pub fn is_protected(&self) -> bool {
        self.design().is_some() || self.manifest.has_own_protection()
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
        self.metadata.region_bytes
    }

    /// The bytes that the MACs of data lines take, unless they are leaves of the tree.
    pub fn mac_bytes(&self) -> u64 {
        let lines = self.data_bytes / LINE;
        match self.macs() {
            Some(macs) if macs.site() == TagSite::Lines => macs.lines_for(lines) * LINE,
            Some(macs) if macs.site() == TagSite::SideBand => lines * u64::from(macs.bits()) / 8,
            _ => 0,
        }
    }

    /// The bytes of the scheme's own regions.
    pub fn own_bytes(&self) -> u64 {
        self.manifest.regions.iter().map(|own| (own.lines.end - own.lines.start) * LINE).sum()
    }

    /// The bytes that the tree takes in memory, with its leaves and any tags in the side band.
    pub fn tree_bytes(&self) -> u64 {
        self.design().map_or(0, |design| {
            let nodes: u64 =
                design.geometry.stored_levels().iter().map(|level| level.bytes()).sum();
            nodes + design.side_band_nodes() * WORD_BYTES
        })
    }

    /// The size of the on-chip root. The MEE's is rounded up to a power of two, as in Table 1.
    pub fn root_bytes(&self) -> u64 {
        self.metadata.root_bytes
    }

    /// What the tree is made of, if the scheme has counters.
    pub fn design(&self) -> Option<&Design> {
        self.metadata.design.as_ref()
    }

    /// The tree's shape, if the scheme has counters.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.design().map(|design| &design.geometry)
    }

    /// Where the MACs of data lines are, if they have any.
    pub fn macs(&self) -> Option<MacTable> {
        self.metadata.macs
    }

    /// Whether those are in lines of their own, which can be cached.
    pub fn has_mac_lines(&self) -> bool {
        self.macs().is_some_and(|macs| macs.site() == TagSite::Lines)
    }

    /// Where the words are kept that travel with lines, if any do.
    pub fn side_band(&self) -> Option<SideBand> {
        self.metadata.side_band.as_ref().map(|(side_band, _)| *side_band)
    }

    /// Whether the store keeps words of the side band in `line`.
    pub fn holds_side_band(&self, line: LineAddr) -> bool {
        self.metadata
            .side_band
            .as_ref()
            .is_some_and(|(_, holders)| holders.contains(&line.number()))
    }

    /// Tells `bus` of the scheme's own regions and registers.
    pub fn declare_to<S, O>(&self, bus: &mut Bus<S, O>) {
        bus.set_regions(self.manifest.regions.iter().map(|own| own.lines.clone()).collect());
        bus.set_own_registers(self.manifest.registers.iter().map(|own| own.register).collect());
    }

    /// The number of the scheme's own region that `line` is in, if any.
    pub fn region_at(&self, line: LineAddr) -> Option<u8> {
        let regions = &self.manifest.regions;
        regions.iter().position(|own| own.lines.contains(&line.number())).map(|number| number as u8)
    }

    /// How the memory is recovered after a crash, if it can be.
    pub fn recovery(&self) -> Option<&Recovery> {
        self.manifest.recovery.as_ref()
    }

    /// What a level of the tree is called: `leaf`, `L1`, `L2`, or in the MEE `version`, `L0`, `L1`.
    pub fn level_name(&self, level: u8) -> String {
        self.level_names().of(level)
    }

    /// The same for any level, in a form that can be copied.
    pub fn level_names(&self) -> LevelNames {
        LevelNames { is_table_1: self.metadata.is_table_1 }
    }

    /// The metadata that protects the byte at `address`: its MAC, then its path to the root. It is
    /// empty if nothing protects that byte.
    pub fn locate(&self, address: u64) -> Vec<Location> {
        let mut all = Vec::new();
        if !self.data().contains(&address) {
            return all;
        }
        let index = (address - self.base) / LINE;
        if let Some(macs) = self.macs() {
            let (line, field) = macs.locate(index);
            match self.design().filter(|_| macs.site() == TagSite::Tree) {
                Some(design) => add_path(&mut all, design, macs.leaf(index), field),
                None => all.push(Location {
                    in_side_band: macs.site() == TagSite::SideBand,
                    ..Location::new(Role::Mac, line, field, macs.bytes(index))
                }),
            }
        }
        if let Some(design) = self.design() {
            let arity = design.counters.format().arity() as u64;
            add_path(&mut all, design, index / arity, (index % arity) as usize);
        }
        all
    }

    /// The last line that can cross the bus. Any after it hold the side band, or are padding. With regions of
    /// the scheme's own, the [side band](Self::holds_side_band) lies before it.
    pub fn last_line(&self) -> LineAddr {
        match (self.manifest.regions.last(), &self.metadata.side_band) {
            (Some(own), _) => LineAddr::from_number(own.lines.end - 1),
            (None, Some((_, holders))) => LineAddr::from_number(holders.start - 1),
            (None, None) => LineAddr::containing(self.base + (self.region_bytes() - 1)),
        }
    }

    /// Whether the byte at `address` is protected data.
    #[inline(always)]
    pub fn is_data(&self, address: u64) -> bool {
        address.wrapping_sub(self.base) < self.data_bytes
    }

    /// Whether all of `length` bytes from `address` are data.
    #[inline(always)]
    pub fn holds(&self, address: u64, length: usize) -> bool {
        let offset = address.wrapping_sub(self.base);
        offset <= self.data_bytes && length as u64 <= self.data_bytes - offset
    }

    /// Whether the range is within the address space and clear of the region's metadata and gaps.
    pub fn avoids_metadata(&self, address: u64, length: usize) -> bool {
        let start = u128::from(address);
        let end = u128::from(address) + length as u128;
        let seized = [self.data_bytes, self.region_bytes()]
            .map(|offset| u128::from(self.base) + u128::from(offset));
        end <= 1 << 64 && start.max(seized[0]) >= end.min(seized[1])
    }
}

fn add_path(all: &mut Vec<Location>, design: &Design, leaf: u64, mut field: usize) {
    let stored = design.geometry.stored_levels().len();
    let levels = if matches!(design.family, Family::None) { 1 } else { stored + 1 };
    for (level, (line, slot)) in design.geometry.path(leaf).take(levels).enumerate() {
        let role = Role::Tree(level as u8);
        let on_chip = level == stored;
        all.push(Location { on_chip, ..Location::new(role, line, field, 0..LINE_BYTES) });
        let has_side_word = !on_chip && design.has_side_word(level);
        if let Some(side_band) = design.side_band.filter(|_| has_side_word) {
            let (line, field) = side_band.locate(line);
            let word = field * WORD_BYTES as usize..(field + 1) * WORD_BYTES as usize;
            all.push(Location { in_side_band: true, ..Location::new(role, line, field, word) });
        }
        field = slot;
    }
}

fn caches(
    dimensions: &Dimensions,
    parts: &Parts,
    geometry: &Geometry,
) -> Result<Caches, ConfigError> {
    let levels = geometry.stored_levels().len();
    match &dimensions.cache_split {
        _ if !parts.has_cache_per_level => Ok(Caches::Unified(dimensions.cache)),
        None => Caches::split(dimensions.cache, geometry).map_err(blame("metadata_cache.size")),
        Some(sizes) if sizes.len() < levels => Err(ConfigError::new(
            Some("metadata_cache.split"),
            format!("the tree has {levels} levels in memory, so give as many sizes, leaves first"),
        )),
        Some(sizes) => {
            Caches::sized(dimensions.cache, &sizes[..levels]).map_err(blame("metadata_cache.split"))
        }
    }
}

fn blame(key: &'static str) -> impl Fn(DesignError) -> ConfigError {
    move |error| ConfigError::new(Some(key), error)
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
    let alignment = Size(alignment);
    let bytes = Size(bytes);
    let problem = format!(
        "a {bytes} region must start at a multiple of {alignment} and end within the address \
         space, which {base:#x} does not give; try {usable:#x}"
    );
    Err(ConfigError::new(Some("memory.base"), problem))
}
