//! STAR: a lazy counter tree that recovers only the nodes which were dirty in the cache.
//!
//! A counter advances only when its child is stored, so the child's tag carries the counter's low bits to memory at no
//! cost. A bitmap says which nodes are stale, and each is restored from the tags of its children. An old child would give
//! old bits, so a hash tree over the dirty nodes, the cache-tree, checks the result.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use integrity_tree::{
    Change, Counters, Design, Durability, Error, Family, Geometry, Monolithic, Nodes, Policy,
    Position, Trusted,
};
use mee_core::{LINE_BYTES, Line, Mac};
use sealmem_parts::{
    Check, ConfigError, Hardware, Parts, Property, Recovering, RecoveryFailure, Refusal, Region,
    Register, Setup, Stat, Update, Value,
};

use super::TAG_LINES;
use crate::Scheme;

const BITS_PER_LINE: u64 = 8 * LINE_BYTES as u64;
const WORDS_PER_LINE: usize = 8;
/// A node's hash has its number as the label. Those of the cache-tree have their level from this bit, above any number.
const LABEL_SHIFT: u32 = 48;

const IN_PLACE: &str = "UNSOUND: recovery stores each restored node under the counter that its stale copy has, so that \
                        copy can be replayed afterwards.";

pub(crate) fn star() -> Scheme {
    let scheme = Scheme::new("star", |setup| {
        let counters = Counters::Monolithic(Monolithic::EIGHT_OF_56);
        let above = Family::Counters(vec![counters.clone()]);
        let mut parts = Parts::new(counters, Some(Mac::HmacSha256), above);
        let meaning = "For star: the low bits of a counter that its child's tag carries";
        parts.counter_bits_in_tags = setup.param("star.counter_bits", 10, 1..=16, meaning)? as u32;
        setup.stress("star.counter_bits", 2);
        let meaning = "For star: where recovery puts the nodes that it restores: cache, or memory, which is unsound";
        let is_in_place =
            setup.choice("star.restore_to", &[("cache", false), ("memory", true)], meaning)?;
        let name = if is_in_place { "star-in-place" } else { "star" };
        let update = Update::declaring(name, move |setup, parts, design| {
            declare(setup, parts, design, is_in_place)
        });
        parts.update = if is_in_place { update.unsound(IN_PLACE) } else { update };
        setup.parts(parts);
        setup.claim(Property::VOLATILE);
        Ok(())
    });
    scheme
        .with_summary("STAR: a lazy counter tree whose stale nodes are restored from bits in their children's tags")
        .with_source("Huang and Hua, \"A Write-Friendly and Fast-Recovery Scheme for Security Metadata in Non-Volatile Memories\"")
        .with_departures(&[
            "Restored nodes go back into the cache as dirty ones. The paper can be read as storing them, which allows a replay: star.restore_to=memory.",
            "A node is stored whenever a counter's low bits wrap. The paper stores it after 2^10 steps, and does not treat the carry.",
            "The cache-tree covers a keyed hash of each dirty node, where the paper has its MAC. So restoring a node reads no parent.",
            "The cache-tree has storage of its own, outside the metadata cache, and its root commits with each write.",
            "The bitmap lines in the ADR domain are a persistent register, and are not flushed at a crash. All layers share them.",
            TAG_LINES,
        ])
}

fn declare(
    setup: &mut Setup<'_>,
    parts: &Parts,
    design: &Design,
    is_in_place: bool,
) -> Result<Star, ConfigError> {
    let geometry = design.geometry.clone();
    let format_at = |level| match design.counters_at(level) {
        Some(Counters::Monolithic(format)) if parts.counter_bits_in_tags > 0 => Some(*format),
        _ => None,
    };
    let formats = (0..=geometry.stored_levels().len()).map(format_at).collect::<Option<_>>();
    let problem = "STAR needs mono counters on every level, and tags that carry their low bits, as the scheme star has";
    let formats = formats.ok_or(ConfigError::new(None, problem))?;

    let cache_lines = design.caches.bytes() / LINE_BYTES as u64;
    let ways = design.caches.all().first().map_or(1, |cache| cache.ways());
    let sets = (cache_lines / u64::from(ways)).max(1);
    // A word for each set, and a seventh as much for the levels above.
    setup.sram("cache_tree", 8 * (sets + sets / 7));
    let nodes = geometry.stored_levels().iter().map(|level| level.nodes()).sum();
    let star = Star {
        bitmap: Bitmap::declare(setup, nodes)?,
        cache_tree: CacheTree::new(sets),
        root: setup.register("cache_tree_root", 8),
        geometry,
        formats,
        low_bits: (1 << parts.counter_bits_in_tags) - 1,
        // A request can dirty one node more than the cache holds, until its evictions are done.
        max_dirty_nodes: cache_lines as usize + 1,
        is_in_place,
        wraps: setup.stat("counter_wraps"),
    };
    let blank = star.clone();
    setup.recovery("stale", "restore the stale nodes", move |memory| blank.recover(memory));
    setup.claim(Property::PERSISTENT);
    Ok(star)
}

#[derive(Clone, Debug)]
struct Star {
    bitmap: Bitmap,
    cache_tree: CacheTree,
    /// The root of the cache-tree.
    root: Register,
    geometry: Geometry,
    /// The counters of each level.
    formats: Vec<Monolithic>,
    /// The bits of a counter that a tag carries.
    low_bits: u64,
    max_dirty_nodes: usize,
    is_in_place: bool,
    /// Nodes that were stored because the low bits of a counter wrapped.
    wraps: Stat,
}

impl Star {
    fn recover(&self, memory: &mut dyn Recovering) -> Result<(), RecoveryFailure> {
        let mut cache_tree = self.cache_tree.clone();
        for number in self.bitmap.marked(memory, self.max_dirty_nodes)? {
            let position = self.geometry.node_numbered(number).ok_or_else(bad_bitmap)?;
            let format = self.formats[usize::from(position.level)];
            let mut node = memory.read_node(position)?;
            for (slot, tag) in memory.child_tags(position)?.into_iter().enumerate() {
                let high_bits = format.get(&node, slot) & !self.low_bits;
                format.set(&mut node, slot, high_bits | tag & self.low_bits);
            }
            cache_tree.insert(number, memory.keyed_hash(number, &node));
            memory.restore_to_cache(position, node);
        }
        let root = cache_tree.root(&mut |label, line| memory.keyed_hash(label, line));
        memory.compare(self.root, 0, &root)
    }

    /// Takes in that `node` has changed, and memory does not have that.
    fn note_dirty(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<Value<()>, Error> {
        let number = self.geometry.number_of(tree.position(node)?);
        let hash = tree.keyed_hash(number, Value::new(tree.content(node)?));
        if self.cache_tree.insert(number, *hash) {
            self.bitmap.set(tree.hardware(), number, true)?;
        }
        Ok(hash.map(drop))
    }

    /// Takes in that `node` has been stored.
    fn note_clean(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        let number = self.geometry.number_of(tree.position(node)?);
        if self.cache_tree.remove(number) {
            self.bitmap.set(tree.hardware(), number, false)?;
        }
        Ok(())
    }

    /// Brings the cache-tree and its register up to date, one hash after another from the step `ready`.
    fn update_root(&mut self, tree: &mut dyn Nodes, mut ready: Value<()>) -> Result<(), Error> {
        let root = self.cache_tree.root(&mut |label, line| {
            let hash = tree.keyed_hash(label, ready.map(|()| *line));
            ready = hash.map(drop);
            *hash
        });
        Ok(tree.hardware().set_register(self.root, 0, root)?)
    }

    fn slot_in_parent(&self, node: Position) -> usize {
        (node.index % self.geometry.stored_levels()[usize::from(node.level)].siblings()) as usize
    }

    /// Stores a restored `node` under the counter that its stale copy has. **This is unsound.**
    fn store_in_place(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        let position = tree.position(node)?;
        let parent = tree.parent(node)?;
        let format = self.formats[usize::from(position.level) + 1];
        // A counter of 0 says that the node was never written, so it has to advance.
        if format.get(&tree.content(parent)?, self.slot_in_parent(position)) == 0 {
            return self.write_back(tree, node);
        }
        tree.seal(node, parent)?;
        tree.store(node)?;
        self.note_clean(tree, node)
    }

    /// Takes in that counter `slot` of `node` has advanced.
    fn advanced(&mut self, tree: &mut dyn Nodes, node: Trusted, slot: usize) -> Result<(), Error> {
        if tree.is_root(node)? {
            return self.update_root(tree, Value::new(()));
        }
        let format = self.formats[usize::from(tree.level(node)?)];
        if format.get(&tree.content(node)?, slot) & self.low_bits == 0 {
            // No tag has the high bits, and those have just changed.
            tree.hardware().count(self.wraps);
            return self.write_back(tree, node);
        }
        let hashed = self.note_dirty(tree, node)?;
        self.update_root(tree, hashed)
    }
}

impl Policy for Star {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        self.advanced(tree, change.leaf, change.slot.unwrap_or(0))
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        let slot = self.slot_in_parent(tree.position(node)?);
        let parent = tree.commit(node)?;
        self.note_clean(tree, node)?;
        self.advanced(tree, parent, slot)
    }

    /// The cache-tree was lost with the power, but for its root.
    fn resumed(&mut self, tree: &mut dyn Nodes) -> Result<(), Error> {
        for node in tree.dirty_nodes() {
            let number = self.geometry.number_of(tree.position(node)?);
            let hash = tree.keyed_hash(number, Value::new(tree.content(node)?));
            self.cache_tree.insert(number, *hash);
        }
        if self.is_in_place {
            tree.dirty_nodes().into_iter().try_for_each(|node| self.store_in_place(tree, node))?;
        }
        self.update_root(tree, Value::new(()))
    }

    fn durability(&self) -> Durability {
        let mut durability = Durability::default();
        durability.commits_root = true;
        durability.updates_root_first = true;
        durability
    }
}

/// An 8-ary hash tree over the sets of the cache, each of which hashes its dirty nodes in order. Zeros stand for
/// no dirty node.
#[derive(Clone, Debug)]
struct CacheTree {
    set_count: u64,
    /// The hash of each dirty node, by its set and then its number.
    dirty: BTreeMap<(u64, u64), u64>,
    /// The sets that have changed since the root was worked out.
    changed_sets: BTreeSet<u64>,
    /// The nodes that are not zeros, on each level from the sets up. The last level has one.
    levels: Vec<BTreeMap<u64, Line>>,
    root: Line,
}

impl CacheTree {
    fn new(set_count: u64) -> Self {
        let levels = (set_count.max(2) - 1).ilog(WORDS_PER_LINE as u64) + 1;
        Self {
            set_count,
            dirty: BTreeMap::new(),
            changed_sets: BTreeSet::new(),
            levels: vec![BTreeMap::new(); levels as usize],
            root: Line::ZERO,
        }
    }

    /// Says whether the node was clean.
    fn insert(&mut self, number: u64, hash: u64) -> bool {
        self.changed_sets.insert(number % self.set_count);
        self.dirty.insert((number % self.set_count, number), hash).is_none()
    }

    /// Says whether the node was dirty.
    fn remove(&mut self, number: u64) -> bool {
        self.changed_sets.insert(number % self.set_count);
        self.dirty.remove(&(number % self.set_count, number)).is_some()
    }

    /// Hashes the paths of the sets that have changed, and gives a line with the root in its first word.
    fn root(&mut self, hash: &mut dyn FnMut(u64, &Line) -> u64) -> Line {
        let sets = std::mem::take(&mut self.changed_sets);
        let mut changed: Vec<_> =
            sets.into_iter().map(|set| (set, self.hash_set(set, hash))).collect();
        for (height, level) in (2..).zip(&mut self.levels) {
            let parent_of = |index: u64| index / WORDS_PER_LINE as u64;
            let families = changed.chunk_by(|a, b| parent_of(a.0) == parent_of(b.0));
            changed = Vec::from_iter(families.map(|children| {
                let index = parent_of(children[0].0);
                let node = level.entry(index).or_default();
                children.iter().for_each(|(child, word)| {
                    node.set_word(*child as usize % WORDS_PER_LINE, *word)
                });
                if *node == Line::ZERO {
                    level.remove(&index);
                    return (index, 0);
                }
                (index, hash(height << LABEL_SHIFT | index, node))
            }));
        }
        if let [(_, root)] = changed[..] {
            self.root.set_word(0, root);
        }
        self.root
    }

    /// A set with more than eight dirty nodes takes a chain of hashes.
    fn hash_set(&self, set: u64, hash: &mut dyn FnMut(u64, &Line) -> u64) -> u64 {
        let nodes = Vec::from_iter(self.dirty.range((set, 0)..(set + 1, 0)).map(|(_, hash)| *hash));
        nodes.chunks(WORDS_PER_LINE).fold(0, |so_far, words| {
            let mut line = Line::ZERO;
            words.iter().enumerate().for_each(|(place, word)| line.set_word(place, *word));
            line.set_word(0, line.word(0) ^ so_far);
            hash(1 << LABEL_SHIFT | set, &line)
        })
    }
}

/// A bit for each node that is stale in memory. Each layer above has a bit for each line below that is not zeros, up to
/// one line on chip. The others lie in memory, where **nothing protects them**: the cache-tree shows any lie.
#[derive(Clone, Debug)]
struct Bitmap {
    region: Region,
    /// The lines of the region that each layer takes, from the nodes' own bits up.
    layers: Vec<Range<u64>>,
    top: Register,
    /// The few lines of the region that the ADR domain holds, and for each its index plus one.
    adr_lines: Register,
    adr_tags: Register,
    /// The ways of those, least recently used first.
    recency: Vec<usize>,
    hits: Stat,
    misses: Stat,
}

fn bad_bitmap() -> Refusal {
    Refusal::new(Check::Own, "the bitmap marks nodes that cannot have been dirty")
}

impl Bitmap {
    fn declare(setup: &mut Setup<'_>, nodes: u64) -> Result<Self, ConfigError> {
        let meaning = "For star: the lines of the bitmap that the ADR domain holds";
        let ways = setup.param("star.adr_lines", 16, 1..=256, meaning)? as u32;
        setup.stress("star.adr_lines", 1);
        let mut layers = Vec::new();
        let mut end = 0;
        let mut bits = nodes;
        while bits > BITS_PER_LINE {
            bits = bits.div_ceil(BITS_PER_LINE);
            layers.push(end..end + bits);
            end += bits;
        }
        Ok(Self {
            region: setup.region("bitmap", end.max(1)),
            layers,
            top: setup.register("bitmap_top", LINE_BYTES as u32),
            adr_lines: setup.register("bitmap_lines", ways * LINE_BYTES as u32),
            adr_tags: setup.register("bitmap_tags", ways * 8),
            recency: (0..ways as usize).collect(),
            hits: setup.stat("bitmap_hits"),
            misses: setup.stat("bitmap_misses"),
        })
    }

    /// Sets or clears the bit of node `number`, and those above it if its line becomes zeros or stops being so.
    fn set(&mut self, hardware: &mut dyn Hardware, number: u64, is_set: bool) -> Result<(), Error> {
        let mut bit = number;
        for layer in 0..=self.layers.len() {
            let (register, index) = match self.layers.get(layer) {
                Some(lines) => {
                    (self.adr_lines, self.fetch(hardware, lines.start + bit / BITS_PER_LINE)?)
                }
                None => (self.top, 0),
            };
            let old = hardware.register(register, index)?;
            let mut new = old;
            new.set_bits((bit % BITS_PER_LINE) as u32, 1, is_set.into());
            hardware.set_register(register, index, new)?;
            if (old == Line::ZERO) == (new == Line::ZERO) {
                break;
            }
            bit /= BITS_PER_LINE;
        }
        Ok(())
    }

    /// Brings line `index` of the region into the ADR domain, and gives its way.
    fn fetch(&mut self, hardware: &mut dyn Hardware, index: u64) -> Result<usize, Error> {
        let tag_of = |way| {
            Ok(hardware.register(self.adr_tags, way / WORDS_PER_LINE)?.word(way % WORDS_PER_LINE))
        };
        let found = self.find::<Error>(index, tag_of)?;
        let way = self.recency.remove(found.unwrap_or(0));
        self.recency.push(way);
        hardware.count(if found.is_some() { self.hits } else { self.misses });
        if found.is_none() {
            let mut tags = hardware.register(self.adr_tags, way / WORDS_PER_LINE)?;
            if let Some(victim) = tags.word(way % WORDS_PER_LINE).checked_sub(1) {
                let content = hardware.register(self.adr_lines, way)?;
                hardware.write_region(self.region, victim, Value::new(content))?;
            }
            let content = hardware.read_region(self.region, index)?;
            tags.set_word(way % WORDS_PER_LINE, index + 1);
            hardware.set_register(self.adr_tags, way / WORDS_PER_LINE, tags)?;
            hardware.set_register(self.adr_lines, way, *content)?;
        }
        Ok(way)
    }

    /// The place in `recency` of the way that holds line `index` of the region, if one does.
    fn find<E>(
        &self,
        index: u64,
        tag_of: impl Fn(usize) -> Result<u64, E>,
    ) -> Result<Option<usize>, E> {
        for (place, way) in self.recency.iter().enumerate().rev() {
            if tag_of(*way)? == index + 1 {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// The numbers of the nodes whose bits are set. It reads only the lines that the layer above marks, and refuses
    /// more than `limit` on any layer.
    fn marked(
        &self,
        memory: &mut dyn Recovering,
        limit: usize,
    ) -> Result<Vec<u64>, RecoveryFailure> {
        let mut marked = Vec::from_iter(set_bits(memory.register(self.top, 0)?));
        for lines in self.layers.iter().rev() {
            let mut below = Vec::new();
            for number in marked {
                let index = Some(lines.start + number).filter(|index| lines.contains(index));
                let line = self.read(memory, index.ok_or_else(bad_bitmap)?)?;
                below.extend(set_bits(line).map(|bit| number * BITS_PER_LINE + bit));
                if below.len() > limit {
                    return Err(bad_bitmap().into());
                }
            }
            marked = below;
        }
        Ok(marked)
    }

    fn read(&self, memory: &mut dyn Recovering, index: u64) -> Result<Line, RecoveryFailure> {
        let tag_of = |way| {
            Ok(memory.register(self.adr_tags, way / WORDS_PER_LINE)?.word(way % WORDS_PER_LINE))
        };
        match self.find::<RecoveryFailure>(index, tag_of)? {
            Some(place) => memory.register(self.adr_lines, self.recency[place]),
            None => memory.read_region(self.region, index),
        }
    }
}

/// The numbers of the bits that are set in `line`.
fn set_bits(line: Line) -> impl Iterator<Item = u64> {
    (0..).step_by(64).zip(line.words()).flat_map(|(first, word)| {
        let words = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        words
            .take_while(|rest| *rest != 0)
            .map(move |rest| first + u64::from(rest.trailing_zeros()))
    })
}
