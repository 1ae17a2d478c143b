//! The write queue, which is in the persistence domain (ADR).

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use mee_core::{Line, LineAddr};

use crate::{BusError, Field, Observer, Persist, Registers, Role, Store};

const INDEX_SLOTS: usize = 1024;

/// The size of a write queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueConfig {
    /// Entries for data, each with its MAC and a tag. The default is 64.
    pub data_entries: u16,
    /// Entries for other metadata, such as a tree's nodes. The default is 10.
    pub node_entries: u16,
}

impl Default for QueueConfig {
    fn default() -> Self {
        Self { data_entries: 64, node_entries: 10 }
    }
}

/// The size and the tag of a group: lines that commit together and drain together.
#[derive(Clone, Copy, Debug, Default)]
struct GroupSize {
    lines: usize,
    data: usize,
    nodes: usize,
    /// A counter, and its value once this group is counted.
    tag: Option<(Field, u64)>,
    /// Whether the group has to wait for its tag.
    stalls: bool,
}

/// It drains first in, first out, and merges nothing, so each address gets its writes in order. Its
/// methods are not inlined, so that they take no room in the loop of a bus with no queue.
#[derive(Debug)]
pub(crate) struct WriteQueue {
    config: QueueConfig,
    addresses: VecDeque<LineAddr>,
    lines: VecDeque<Line>,
    committed: VecDeque<GroupSize>,
    open: GroupSize,
    /// Whether an epoch keeps the open group from committing.
    pub(crate) is_held: bool,
    /// The committed entries of each kind.
    data: usize,
    nodes: usize,
    /// How many lines have ever left.
    drained: u64,
    /// By a hash of an address, the number of the newest line with that hash, so that most reads need no search.
    /// Lines are numbered from 1.
    index: [u64; INDEX_SLOTS],
}

impl WriteQueue {
    pub(crate) fn new(config: QueueConfig) -> Self {
        Self {
            config,
            addresses: VecDeque::new(),
            lines: VecDeque::new(),
            committed: VecDeque::new(),
            open: GroupSize::default(),
            is_held: false,
            data: 0,
            nodes: 0,
            drained: 0,
            index: [0; INDEX_SLOTS],
        }
    }

    /// The newest queued content of `address`.
    #[inline(never)]
    pub(crate) fn find(&self, address: LineAddr) -> Option<&Line> {
        let newest = self.index[index_slot(address)].checked_sub(self.drained + 1)? as usize;
        if self.addresses.get(newest) == Some(&address) {
            return self.lines.get(newest);
        }
        self.addresses.iter().rposition(|queued| *queued == address).map(|at| &self.lines[at])
    }

    /// Adds a line to the open group. A word of the side band has no role, and takes no entry.
    #[inline(never)]
    pub(crate) fn push(&mut self, role: Option<Role>, address: LineAddr, line: &Line) {
        self.addresses.push_back(address);
        self.index[index_slot(address)] = self.drained + self.addresses.len() as u64;
        self.lines.push_back(*line);
        self.open.lines += 1;
        self.open.data += usize::from(role == Some(Role::Data));
        self.open.nodes += usize::from(matches!(role, Some(Role::Tree(_) | Role::Region(_))));
    }

    /// Tags the open group with the next value of `counter`, and gives that.
    pub(crate) fn tag(&mut self, counter: Field, registers: &Registers) -> Result<u64, BusError> {
        if !counter.is_valid() {
            return Err(BusError::Misuse("counted in a field that its register does not have"));
        }
        if self.open.tag.is_some() {
            return Err(BusError::Misuse("counted two writes in one entry of the write queue"));
        }
        // The register is behind by the tags that still wait here.
        let mut waiting = self.committed.iter().rev().filter_map(|group| group.tag);
        let newest = waiting.find(|(field, _)| *field == counter).map(|(_, value)| value);
        let value = newest.unwrap_or_else(|| registers.count(counter)).saturating_add(1);
        self.open.tag = Some((counter, value));
        Ok(value)
    }

    pub(crate) fn hash_state(&self, hasher: &mut impl Hasher) {
        (&self.addresses, &self.lines, format!("{:?}", self.committed), self.is_held).hash(hasher);
    }

    pub(crate) fn stall(&mut self) {
        self.open.stalls = true;
    }

    /// The tag that the open group would commit with. A tag without data is void.
    pub(crate) fn open_tag(&self) -> Option<(Field, u64)> {
        self.open.tag.filter(|_| self.open.data > 0)
    }

    /// Commits the open group, and drains what no longer fits. Says whether it had to wait for its tag.
    #[inline(never)]
    pub(crate) fn commit(
        &mut self,
        store: &mut impl Store,
        registers: &mut Registers,
        observer: &mut impl Observer,
    ) -> Result<bool, BusError> {
        let group = GroupSize { tag: self.open_tag(), ..std::mem::take(&mut self.open) };
        if group.lines == 0 {
            return Ok(false);
        }
        self.committed.push_back(group);
        self.data += group.data;
        self.nodes += group.nodes;
        while self.data > self.config.data_entries.into()
            || self.nodes > self.config.node_entries.into()
        {
            self.drain_one(store, registers, observer)?;
        }
        Ok(group.stalls && group.tag.is_some())
    }

    /// Sends the oldest committed group to the store, and says whether there was one.
    #[inline]
    pub(crate) fn drain_one<O: Observer>(
        &mut self,
        store: &mut impl Store,
        registers: &mut Registers,
        observer: &mut O,
    ) -> Result<bool, BusError> {
        let Some(group) = self.committed.pop_front() else { return Ok(false) };
        self.data -= group.data;
        self.nodes -= group.nodes;
        // The counter comes first: nothing may reach the bus before it is counted.
        if let Some((counter, value)) = group.tag {
            registers.set_count(counter, value);
            if O::JOURNALS {
                observer.persist(&Persist::Count { counter, value });
            }
        }
        for _ in 0..group.lines {
            let (Some(&address), Some(line)) = (self.addresses.front(), self.lines.front()) else {
                break;
            };
            store.write(address, line).map_err(BusError::at(address))?;
            if O::JOURNALS {
                observer.persist(&Persist::Drain { line: address, content: (*line).into() });
            }
            self.addresses.pop_front();
            self.lines.pop_front();
            self.drained += 1;
        }
        Ok(true)
    }
}

#[inline]
fn index_slot(address: LineAddr) -> usize {
    (address.number().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_SLOTS.ilog2())) as usize
}
