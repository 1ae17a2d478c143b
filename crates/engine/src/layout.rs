//! Where data, tags and tree nodes lie.

mod coverage;
mod mee;
mod packed;

use std::ops::{Range, RangeInclusive};

use integrity_tree::{Caches, Design, DesignError, Family, Geometry, SideBand};
use mee_core::Mac;

use crate::tags::Tags;
use crate::{
    Config, ConfigError, LINE_BYTES, LineAddr, PAGE_BYTES, Parts, Recovery, Role, Size, TagSite,
};

const MAX_DATA_BYTES: u64 = 512 << 30;
const LINE: u64 = LINE_BYTES as u64;
const WORD_BYTES: u64 = 8;

/// The map of a memory's region: the data, and the metadata that protects it.
///
/// The MEE's parts get its paper's Table 1. All others get the data, the lines of tags, each level of
/// the tree from the leaves up, and any side band, one after another.
#[derive(Clone, Debug)]
pub struct Layout {
    base: u64,
    data_bytes: u64,
    metadata: Option<Metadata>,
    recovery: Option<Recovery>,
}

#[derive(Clone, Debug)]
pub(crate) struct Metadata {
    pub(crate) design: Design,
    pub(crate) tags: Option<Tags>,
    /// The side band, and the lines of the store that hold it.
    pub(crate) side_band: Option<(SideBand, Range<u64>)>,
    pub(crate) is_table_1: bool,
    region_bytes: u64,
    root_bytes: u64,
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
}

/// How a memory serves an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    Data,
    Outside,
}

impl Config {
    /// Checks the configuration and works out where everything lies.
    ///
    /// # Errors
    /// If a value is impossible, or the scheme's parts are unsound or meaningless together. The error
    /// says why, and suggests what would work.
    pub fn layout(&self) -> Result<Layout, ConfigError> {
        Layout::new(self)
    }
}

impl Layout {
    fn new(config: &Config) -> Result<Self, ConfigError> {
        let (base, data_bytes) = (config.base, checked_size(config.size_bytes)?);
        config.scheme.check()?;
        let Some(parts) = config.scheme.parts() else {
            check_base(base, PAGE_BYTES, data_bytes)?;
            return Ok(Self {
                base,
                data_bytes,
                metadata: None,
                recovery: Some(Recovery::NOTHING),
            });
        };
        let lay_out = if mee::fits(parts) { mee::lay_out } else { packed::lay_out };
        let mut metadata = lay_out(config, parts)?;
        let design = &mut metadata.design;
        design.caches = caches(config, parts, &design.geometry)?;
        design.write_through = parts.write_through;
        let mac = parts.mac.unwrap_or(Mac::CarterWegman);
        let policy = parts.policy();
        design.check(mac, &*policy).map_err(|error| ConfigError::new(None, error))?;
        let mut recovery = Recovery::after_crash(design, policy.durability());
        if let Some(recovery) = &mut recovery
            && recovery.trusts_tags_for_counters()
            && !mac.survives_repeated_nonces()
        {
            if !config.is_from_dump {
                let problem = format!(
                    "its recovery takes counters from tags, under nonces that an adversary can \
                     influence, and one forgery or repeated nonce breaks {}; use hmac-sha256 or polyval",
                    mac.name()
                );
                return Err(ConfigError::new(Some("mac.function"), problem));
            }
            recovery.keeps_counters = false;
        }
        Ok(Self { base, data_bytes, metadata: Some(metadata), recovery })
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
        self.metadata.as_ref().map_or(self.data_bytes, |metadata| metadata.region_bytes)
    }

    /// The bytes that the tags of data lines take, unless they are leaves of the tree.
    pub fn mac_bytes(&self) -> u64 {
        let is_apart = self.tags().is_some_and(|tags| tags.site != TagSite::Tree);
        if is_apart { self.data_bytes / LINE * WORD_BYTES } else { 0 }
    }

    /// The bytes that the tree takes in memory, with its leaves and any tags in the side band.
    pub fn tree_bytes(&self) -> u64 {
        self.design().map_or(0, |design| {
            let nodes: u64 = design.geometry.stored_levels().iter().map(|it| it.bytes()).sum();
            nodes + design.side_band_nodes() * WORD_BYTES
        })
    }

    /// The size of the on-chip root. The MEE's is rounded up to a power of two, as in Table 1.
    pub fn root_bytes(&self) -> u64 {
        self.metadata.as_ref().map_or(0, |metadata| metadata.root_bytes)
    }

    /// What the tree is made of, if the scheme has counters.
    pub fn design(&self) -> Option<&Design> {
        self.metadata.as_ref().map(|metadata| &metadata.design)
    }

    /// The tree's shape, if the scheme has counters.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.design().map(|design| &design.geometry)
    }

    /// Where the words are kept that travel with lines, if any do.
    #[doc(hidden)]
    pub fn side_band(&self) -> Option<SideBand> {
        self.metadata.as_ref()?.side_band.as_ref().map(|(side_band, _)| *side_band)
    }

    /// How the memory is recovered after a crash, if it can be.
    pub fn recovery(&self) -> Option<Recovery> {
        self.recovery
    }

    /// What a level of the tree is called: `leaf`, `L1`, `L2`, or in the MEE `version`, `L0`, `L1`.
    pub fn level_name(&self, level: u8) -> String {
        level_name(level, self.is_table_1())
    }

    /// The metadata that protects the byte at `address`: its tag, then its path to the root. It is
    /// empty if nothing protects that byte.
    pub fn locate(&self, address: u64) -> Vec<Location> {
        let Some(design) = self.design().filter(|_| self.data().contains(&address)) else {
            return Vec::new();
        };
        let (index, mut all) = ((address - self.base) / LINE, Vec::new());
        if let Some(tags) = self.tags() {
            let (line, field) = tags.locate(index);
            let in_side_band = tags.site == TagSite::SideBand;
            match tags.site {
                TagSite::Tree => add_path(&mut all, design, tags.leaf(index), field),
                _ => all.push(Location {
                    role: Role::Mac,
                    line,
                    field,
                    on_chip: false,
                    in_side_band,
                }),
            }
        }
        let arity = design.counters.format().arity() as u64;
        add_path(&mut all, design, index / arity, (index % arity) as usize);
        all
    }

    pub(crate) fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    /// The last line of the region, or the last before its side band.
    pub(crate) fn last_line(&self) -> LineAddr {
        match self.metadata.as_ref().and_then(|metadata| metadata.side_band.as_ref()) {
            Some((_, holders)) => LineAddr::from_number(holders.start - 1),
            None => LineAddr::containing(self.base + (self.region_bytes() - 1)),
        }
    }

    pub(crate) fn is_table_1(&self) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.is_table_1)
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
        let seized = [self.data_bytes, self.region_bytes()]
            .map(|offset| u128::from(self.base) + u128::from(offset));
        end <= 1 << 64 && start.max(seized[0]) >= end.min(seized[1])
    }

    pub(crate) fn tags(&self) -> Option<Tags> {
        self.metadata.as_ref()?.tags
    }
}

pub(crate) fn level_name(level: u8, is_table_1: bool) -> String {
    match (level, is_table_1) {
        (0, true) => "version".to_owned(),
        (0, false) => "leaf".to_owned(),
        _ => format!("L{}", level - u8::from(is_table_1)),
    }
}

fn add_path(all: &mut Vec<Location>, design: &Design, leaf: u64, mut field: usize) {
    let stored = design.geometry.stored_levels().len();
    let levels = if matches!(design.family, Family::None) { 1 } else { stored + 1 };
    for (level, (line, slot)) in design.geometry.path(leaf).take(levels).enumerate() {
        let (role, on_chip) = (Role::Tree(level as u8), level == stored);
        all.push(Location { role, line, field, on_chip, in_side_band: false });
        let has_side_tag = !on_chip && design.counters_at(level).is_some_and(|it| it.fills_line());
        if let Some(side_band) = design.side_band.filter(|_| has_side_tag) {
            let (line, field) = side_band.locate(line);
            all.push(Location { role, line, field, on_chip, in_side_band: true });
        }
        field = slot;
    }
}

fn caches(config: &Config, parts: &Parts, geometry: &Geometry) -> Result<Caches, ConfigError> {
    let levels = geometry.stored_levels().len();
    match &config.cache_split {
        _ if !parts.has_cache_per_level => Ok(Caches::Unified(config.cache)),
        None => Caches::split(config.cache, geometry).map_err(blame("metadata_cache.size")),
        Some(sizes) if sizes.len() < levels => Err(ConfigError::new(
            Some("metadata_cache.split"),
            format!("the tree has {levels} levels in memory, so give as many sizes, leaves first"),
        )),
        Some(sizes) => {
            Caches::sized(config.cache, &sizes[..levels]).map_err(blame("metadata_cache.split"))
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
    let (alignment, bytes) = (Size(alignment), Size(bytes));
    let problem = format!(
        "a {bytes} region must start at a multiple of {alignment} and end within the address \
         space, which {base:#x} does not give; try {usable:#x}"
    );
    Err(ConfigError::new(Some("memory.base"), problem))
}
