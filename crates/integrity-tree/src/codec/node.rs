//! A node's bytes on their way from and to memory. A [`Fetched`] node cannot be read; only verifying
//! it gives a [`Verified`] one.

use mee_core::{Claim, Line, LineAddr, Mac, Nonce, Stored, Tag, TreeHash};
use sealmem_bus::{Bus, Direction, Event, Observer, Probe, Role, Stamp, Store};

use super::{Binding, Codec, TagPlace, hash_slot};
use crate::counters::Lfsr;
use crate::{CounterFormat, Error, Position};

/// The steps after which a node on chip is ready for each use.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeStamps {
    /// It is on chip, though perhaps still in a speculative buffer.
    pub(crate) arrived: Stamp,
    /// Every change to it so far has been computed.
    pub(crate) known: Stamp,
    /// It and all above it have been verified.
    pub(crate) trusted: Stamp,
    /// Its tag has been computed.
    pub(crate) sealed: Stamp,
}

/// A node as it came from memory. Only a [`Codec`] can say what it holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fetched {
    packed: Line,
    side_word: u64,
    line: LineAddr,
    pub(crate) arrived: Stamp,
    pub(crate) position: Position,
    /// Its slot in its parent.
    pub(crate) slot: usize,
}

/// A node that may be trusted, without its tag.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Verified {
    pub(crate) content: Line,
    pub(crate) stamps: NodeStamps,
}

impl Fetched {
    /// Reads the node at `position`, and gives that of its parent.
    #[inline(always)]
    pub(crate) fn read<const MEE: bool>(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        codec: &Codec,
        position: Position,
    ) -> Result<Position, Error> {
        let (line, (parent, slot)) =
            (codec.levels().line_of(position), codec.levels().parent::<MEE>(position));
        self.position = position;
        self.line = line;
        self.slot = slot;
        self.arrived = bus.read(Role::Tree(position.level), line, &mut self.packed)?;
        if !MEE && codec.design.side_band.is_some() {
            self.read_side_word(bus, codec)?;
        }
        Ok(parent)
    }

    #[inline(never)]
    fn read_side_word(
        &mut self,
        bus: &mut Bus<impl Store, impl Observer>,
        codec: &Codec,
    ) -> Result<(), Error> {
        if let Some(band) = codec.layer(self.position.level).side_band {
            let ((holder, word), mut words) = (band.locate(self.line), Line::ZERO);
            bus.read_side_band(holder, &mut words)?;
            self.side_word = words.word(word);
            bus.probe(|| Probe::SideWord { line: self.line, word: self.side_word });
        }
        Ok(())
    }

    /// Checks the node against `parent`, which is trusted. If that says that the node was never
    /// written, what memory holds is the adversary's choice and is ignored.
    #[inline(always)]
    pub(crate) fn verify<const MEE: bool>(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        codec: &Codec,
        parent: &Line,
        above: NodeStamps,
        verified: &mut Verified,
    ) -> Result<(), Error> {
        // It is filled in place, since each copy of a line would hold up the level below.
        let content = &mut verified.content;
        *content = self.packed;
        let checked = if MEE {
            let counter = Lfsr.counter(parent, self.slot);
            let (nonce, checked) = self.emit_tag(bus, counter, above);
            bus.probe(|| self.tag_probe(counter, TagPlace::Packed));
            if counter.is_none() {
                *content = Lfsr.blank();
            } else if codec.suite.cipher().open_counters(nonce, content).is_err() {
                return Err(self.mismatch());
            }
            checked
        } else {
            self.check(bus, codec, parent, above, content)?
        };
        let level = self.position.level;
        let trusted = bus.step(Event::Verified { level }, [checked, above.arrived, above.trusted]);
        verified.stamps = NodeStamps { trusted, ..self.stamps() };
        Ok(())
    }

    /// Takes the node on trust, as HMT's paper does when it updates one.
    pub(crate) fn assume(&self, codec: &Codec, parent: &Line) -> Verified {
        let layer = codec.layer(self.position.level);
        let is_written = layer.binding.is_written(parent, self.slot);
        let content = if is_written { self.packed } else { layer.blank };
        Verified { content, stamps: self.stamps() }
    }

    /// What memory holds, without any tag. Zeros are a blank node.
    pub(super) fn unverified(&self, codec: &Codec) -> Line {
        let layer = codec.layer(self.position.level);
        match layer.binding {
            _ if self.packed == Line::ZERO => layer.blank,
            Binding::Tag { place, .. } => self.untagged(place).0,
            _ => self.packed,
        }
    }

    /// The tag that memory holds, or 0 if its level has none.
    pub(super) fn stored_tag(&self, codec: &Codec) -> u64 {
        match codec.layer(self.position.level).binding {
            Binding::Tag { place, .. } => self.untagged(place).1,
            _ => 0,
        }
    }

    /// Leaves only what was authenticated in `content`.
    #[inline(never)]
    fn check(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        codec: &Codec,
        parent: &Line,
        above: NodeStamps,
        content: &mut Line,
    ) -> Result<Stamp, Error> {
        let level = self.position.level;
        let suite = &codec.suite;
        let layer = codec.layer(level);
        let (matches, checked) = match &layer.binding {
            // A store starts as zeros, which not every format takes for blank.
            Binding::None => ((*content != Line::ZERO).then_some(true), self.arrived),
            Binding::Hash { function, slot_bytes } => {
                let slot = &parent.as_bytes()[hash_slot(self.slot, *slot_bytes)];
                let hash = Event::Hash { direction: Direction::Read, level };
                let hashed = bus.step(hash, [self.arrived]);
                bus.probe(|| Probe::Hash {
                    direction: Direction::Read,
                    level,
                    line: self.line,
                    content: self.packed,
                    parent: *parent,
                    slot: hash_slot(self.slot, *slot_bytes),
                });
                let matches = || {
                    self.defer_hash(bus, *function, slot)
                        || suite.hash(*function, self.line, content).matches(slot)
                };
                ((!is_zero(slot)).then(matches), hashed)
            }
            Binding::Tag { parent: counters, place } => {
                let counter = counters.counter(parent, self.slot);
                let (nonce, checked) = self.emit_tag(bus, counter, above);
                bus.probe(|| self.tag_probe(counter, *place));
                let mut checked = checked;
                let matches = counter.map(|_| {
                    self.defer_tag(bus, codec, nonce, *place, content)
                        || self.open(codec, nonce, *place, content)
                        || self.repair(bus, codec, nonce, *place, content, &mut checked)
                });
                (matches, checked)
            }
        };
        match matches {
            Some(false) => return Err(self.mismatch()),
            Some(true) => {}
            None => *content = layer.blank,
        }
        Ok(checked)
    }

    /// Puts off comparing the node's hash with `slot`, if that is possible and wanted. Says whether it did.
    #[inline(always)]
    fn defer_hash<S, O>(&self, bus: &mut Bus<S, O>, function: TreeHash, slot: &[u8]) -> bool {
        let (TreeHash::HmacSha256, Ok(word)) = (function, slot.try_into()) else { return false };
        let nonce = Nonce::new(self.line, 0u64);
        bus.defer(self.role(), || Claim {
            line: self.packed,
            nonce,
            stored: Stored::Hash(u64::from_le_bytes(word)),
        })
    }

    /// The same for its tag, and then it leaves what that covers in `content`. A node that could be repaired cannot wait.
    #[inline(always)]
    fn defer_tag<S, O>(
        &self,
        bus: &mut Bus<S, O>,
        codec: &Codec,
        nonce: Nonce,
        place: TagPlace,
        content: &mut Line,
    ) -> bool {
        if codec.suite.mac() != Mac::HmacSha256 || codec.design.node_code.is_some() {
            return false;
        }
        bus.defer(self.role(), || {
            let word;
            (*content, word) = self.untagged(place);
            let stored = match place {
                TagPlace::Packed => Stored::PackedTag(Tag::from_word(word)),
                _ => Stored::Tag(word),
            };
            Claim { line: *content, nonce, stored }
        })
    }

    /// Whether the node matches its tag under `nonce`. It leaves what that covers in `content`.
    #[inline(always)]
    fn open(&self, codec: &Codec, nonce: Nonce, place: TagPlace, content: &mut Line) -> bool {
        let word;
        (*content, word) = self.untagged(place);
        match place {
            TagPlace::Packed => {
                Tag::from_word(codec.suite.tag(nonce, content)) == Tag::from_word(word)
            }
            _ => codec.suite.matches(nonce, content, word),
        }
    }

    /// Whether any [repair](crate::NodeCode::repairs) of the node opens. Each try follows the step `checked`.
    #[cold]
    fn repair(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        codec: &Codec,
        nonce: Nonce,
        place: TagPlace,
        content: &mut Line,
        checked: &mut Stamp,
    ) -> bool {
        let Some(code) = &codec.design.node_code else { return false };
        for packed in code.repairs(&self.packed, self.side_word) {
            let repaired = Self { packed, ..*self };
            let tag = Event::Tag { direction: Direction::Read, role: self.role(), nonce };
            *checked = bus.step(tag, [*checked]);
            bus.probe(|| repaired.tag_probe(Some(nonce.counter()), place));
            if repaired.open(codec, nonce, place, content) {
                if let Some(stat) = code.stat() {
                    bus.emit(Event::Stat(stat));
                }
                return true;
            }
        }
        false
    }

    #[inline(always)]
    fn emit_tag(
        &self,
        bus: &mut Bus<impl Store, impl Observer>,
        counter: Option<u64>,
        above: NodeStamps,
    ) -> (Nonce, Stamp) {
        let nonce = Nonce::new(self.line, counter.unwrap_or(0));
        let tag = Event::Tag { direction: Direction::Read, role: self.role(), nonce };
        (nonce, bus.step(tag, [self.arrived, above.arrived]))
    }

    /// What the tag covers, and the tag.
    #[inline(always)]
    fn untagged(&self, place: TagPlace) -> (Line, u64) {
        let mut content = self.packed;
        match place {
            TagPlace::Packed => {
                let (content, tag) = Tag::unpack(&content);
                (content, tag.value())
            }
            TagPlace::LastWord => {
                content.set_word(7, 0);
                (content, self.packed.word(7))
            }
            TagPlace::SideBand => (content, self.side_word),
        }
    }

    fn tag_probe(&self, counter: Option<u64>, place: TagPlace) -> Probe {
        let (content, word) = self.untagged(place);
        let direction = Direction::Read;
        let role = self.role();
        let line = self.line;
        Probe::Tag { direction, role, line, counter, content, word }
    }

    #[inline(always)]
    fn stamps(&self) -> NodeStamps {
        NodeStamps { arrived: self.arrived, known: self.arrived, ..NodeStamps::default() }
    }

    #[inline(always)]
    fn role(&self) -> Role {
        Role::Tree(self.position.level)
    }

    #[cold]
    pub(super) fn mismatch(&self) -> Error {
        Error::Mismatch { role: self.role(), line: self.line }
    }
}

/// Tags the node at `position` under `counter`, which no other content may have had.
pub(crate) fn tag<const N: usize>(
    bus: &mut Bus<impl Store, impl Observer>,
    codec: &Codec,
    position: Position,
    content: &Line,
    counter: u64,
    after: [Stamp; N],
) -> (u64, Stamp) {
    let nonce = Nonce::new(codec.levels().line_of(position), counter);
    let event = Event::Tag { direction: Direction::Write, role: Role::Tree(position.level), nonce };
    let tag = codec.suite.tag(nonce, content);
    let tagged = bus.step(event, after);
    bus.probe(|| tagged_probe(position.level, nonce, content, tag));
    (tag, tagged)
}

/// The values of a node of `level` that has been given the tag `word`.
pub(crate) fn tagged_probe(level: u8, nonce: Nonce, content: &Line, word: u64) -> Probe {
    let role = Role::Tree(level);
    let line = nonce.line();
    let counter = Some(nonce.counter());
    Probe::Tag { direction: Direction::Write, role, line, counter, content: *content, word }
}

/// Sends the node at `position` to memory, with `tag` if its level has tags.
pub(crate) fn write<O: Observer, const N: usize>(
    bus: &mut Bus<impl Store, O>,
    codec: &Codec,
    position: Position,
    content: &Line,
    tag: u64,
    after: [Stamp; N],
) -> Result<(), Error> {
    let line = codec.levels().line_of(position);
    let mut packed = *content;
    let layer = codec.layer(position.level);
    match layer.binding {
        Binding::Tag { place: TagPlace::Packed, .. } => packed = Tag::from_word(tag).pack(content),
        Binding::Tag { place: TagPlace::LastWord, .. } => packed.set_word(7, tag),
        _ => {}
    }
    let mut side_word = None;
    if let Some(band) = layer.side_band {
        let word = codec.design.node_code.as_ref().map_or(tag, |code| code.word(&packed));
        let ((holder, slot), mut words) = (band.locate(line), Line::ZERO);
        bus.read_side_band(holder, &mut words)?;
        words.set_word(slot, word);
        bus.write_side_band(holder, &words)?;
        side_word = Some(word);
    }
    bus.write(Role::Tree(position.level), line, &packed, after)?;
    if let Some(word) = side_word {
        bus.probe(|| Probe::SideWord { line, word });
    }
    Ok(())
}

/// Puts the hash of the node at `position` into `parent`, if its level has hashes.
pub(crate) fn hash_into<const N: usize>(
    bus: &mut Bus<impl Store, impl Observer>,
    codec: &Codec,
    position: Position,
    content: &Line,
    parent: &mut Line,
    after: [Stamp; N],
) -> Stamp {
    let Binding::Hash { function, slot_bytes } = codec.layer(position.level).binding else {
        return Stamp::START;
    };
    let slot = hash_slot(codec.levels().parent::<false>(position).1, slot_bytes);
    let digest = codec.suite.hash(function, codec.levels().line_of(position), content);
    digest.truncate_into(&mut parent.as_bytes_mut()[slot.clone()]);
    bus.probe(|| Probe::Hash {
        direction: Direction::Write,
        level: position.level,
        line: codec.levels().line_of(position),
        content: *content,
        parent: *parent,
        slot,
    });
    bus.step(Event::Hash { direction: Direction::Write, level: position.level }, after)
}

fn is_zero(slot: &[u8]) -> bool {
    slot.iter().all(|byte| *byte == 0)
}
