//! The engine's side of [`Recovering`].

use std::ops::Range;

use integrity_tree::{Anchor, Error, Fetched, Tree};

use super::blame;
use super::descent::Descent;
use super::held_back::HeldBack;
use super::memo::Memo;
use super::rebuild::Goal;
use super::search::{Tries, lines_under};
use super::written::Written;
use crate::datapath::{Datapath, Lines, is_under};
use crate::threads::map_in_parallel;
use crate::{
    Bus, Check, CounterMode, Hardware, Layout, Line, LineAddr, NodeSet, Observer, Position,
    Protection, Recovering, Recovery, RecoveryFailure, Reencryption, Refusal, Region, Register,
    Role, Store, TagSite,
};

/// How many nodes are read, on one thread, before they are checked on all.
const NODES_PER_BATCH: usize = 32 << 10;

/// Which stored nodes a recovery asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reading {
    pub(super) level: u8,
    pub(super) indices: Range<u64>,
    /// Whether each must match its tag under the sum of its own counters.
    pub(super) checks_sums: bool,
}

/// What a scheme's recovery works through.
pub(super) struct Tools<'a, S, O> {
    pub(super) layout: &'a Layout,
    tree: Option<&'a Tree>,
    pub(super) lines: &'a mut Lines,
    /// `None` for counter mode, as in the data path.
    protection: &'a mut Option<Box<dyn Protection>>,
    pub(super) bus: &'a mut Bus<S, O>,
    pub(super) stop_loss: u64,
    pub(super) record: Option<Reencryption>,
    /// Whether a check against the root or a register has passed.
    pub(super) has_checked: bool,
    pub(super) held: HeldBack,
    /// What the recovery of an earlier state worked out, if this one goes on from it.
    pub(super) memo: Option<&'a mut Memo>,
}

impl<'a, S: Store, O: Observer> Tools<'a, S, O> {
    pub(super) fn new(
        layout: &'a Layout,
        datapath: &'a mut Datapath,
        bus: &'a mut Bus<S, O>,
        stop_loss: u64,
    ) -> Self {
        Self {
            layout,
            tree: datapath.tree.as_ref(),
            lines: &mut datapath.lines,
            protection: &mut datapath.protection,
            record: Reencryption::in_registers(bus.registers()),
            bus,
            stop_loss,
            has_checked: false,
            held: HeldBack::default(),
            memo: None,
        }
    }

    /// Runs the scheme's code, and gives what it wants written.
    pub(super) fn run(mut self, recovery: &Recovery) -> Result<HeldBack, RecoveryFailure> {
        recovery.run(&mut self)?;
        let HeldBack { cached, lines, registers, .. } = &self.held;
        let has_own_writes = !(cached.is_empty() && lines.is_empty() && registers.is_empty());
        if has_own_writes && !self.has_checked {
            let mistake = "wrote in a recovery that checked nothing against a register";
            return Err(Error::Misuse(mistake).into());
        }
        Ok(self.held)
    }

    /// Gives `work` the memo, if there is one. It returns `None` if the memo cannot help.
    pub(super) fn with_memo<T>(
        &mut self,
        work: impl FnOnce(&mut Memo, &mut Self) -> Option<T>,
    ) -> Option<T> {
        let memo = self.memo.take()?;
        let result = work(memo, self);
        self.memo = Some(memo);
        result
    }

    pub(super) fn tree(&self) -> Result<&'a Tree, Error> {
        let tree = self.tree.filter(|_| self.layout.root_bytes() > 0);
        tree.ok_or(Error::Misuse("recovered a tree that it did not declare"))
    }

    fn root(&self) -> Result<Goal, Error> {
        let level = self.tree()?.design().geometry.root_level();
        let root = self.bus.registers().lines(Register::ROOT).to_vec();
        Ok(Goal::new(Position { level, index: 0 }, root))
    }

    /// Asks the data path whether `line` is under `counter`.
    pub(super) fn ask(&mut self, line: LineAddr, counter: u64) -> Result<bool, Error> {
        match self.protection {
            Some(protection) => is_under(&mut **protection, self.lines, self.bus, line, counter),
            None => is_under(&mut CounterMode, self.lines, self.bus, line, counter),
        }
    }

    /// The MACs that memory holds for the data lines under `leaf`.
    fn data_tags(&mut self, leaf: u64) -> Result<Vec<u64>, Error> {
        let arity = self.tree()?.design().counters.format().arity();
        let tags = self.lines.tags.ok_or(Error::Misuse("read tags of data that has none"))?;
        let is_side_band = tags.site() == TagSite::SideBand;
        let mut words = Vec::new();
        let mut holder = Line::ZERO;
        let mut held = None;
        for index in lines_under(&(leaf..leaf + 1), arity, self.lines.count) {
            let (address, word) = tags.locate(index);
            if is_side_band {
                // The word comes only with its line.
                self.held.cost.reads += 1;
                self.bus.read_side_band(address, &mut holder)?;
            } else if held.replace(address) != Some(address) {
                self.held.cost.reads += 1;
                self.bus.read(Role::Mac, address, &mut holder)?;
            }
            words.push(holder.word(word));
        }
        Ok(words)
    }

    /// Does `reading`, as far as its level has nodes, and counts it.
    fn read(&mut self, mut reading: Reading) -> Result<NodeSet, Error> {
        let levels = self.tree()?.design().geometry.stored_levels();
        let shape = levels.get(usize::from(reading.level));
        let shape = shape.ok_or(Error::Misuse("named a level that memory does not have"))?;
        let end = reading.indices.end.min(shape.nodes());
        reading.indices = reading.indices.start.min(end)..end;
        self.held.cost.reads += end - reading.indices.start;
        self.with_memo(|memo, tools| memo.read(tools, &reading))
            .unwrap_or_else(|| self.read_nodes(&reading))
    }

    /// The indices of the nodes of `reading` that the store may hold. One that it hides is blank, as if erased.
    pub(super) fn written(&self, reading: &Reading) -> Result<Vec<u64>, Error> {
        let shape = self.tree()?.design().geometry.stored_levels()[usize::from(reading.level)];
        Ok(shape.placement().written(self.bus.store(), reading.indices.clone(), 1).collect())
    }

    pub(super) fn read_nodes(&mut self, reading: &Reading) -> Result<NodeSet, Error> {
        let tree = self.tree()?;
        let codec = tree.codec();
        let level = reading.level;
        let open = |node: &Fetched| {
            if reading.checks_sums { codec.verify_by_sum(node) } else { Ok(codec.unverified(node)) }
        };

        // A leaf that overflows may be stored last, so that only the record has it.
        let record = self.record.filter(|_| level == 0);
        let recorded =
            record.and_then(|record| Some((record.leaf, record.new_leaf(tree.design())?)));
        let stored = self.written(reading)?;
        let mut nodes = Written::new();
        for batch in stored.chunks(NODES_PER_BATCH) {
            let fetch = |&index: &u64| codec.fetch(self.bus, Position { level, index });
            let fetched = batch.iter().map(fetch).collect::<Result<Vec<_>, _>>()?;
            for (&index, content) in batch.iter().zip(map_in_parallel(&fetched, &open)) {
                match content {
                    Err(_) if recorded.is_some_and(|(leaf, _)| leaf == index) => {}
                    content => nodes.push((index, content?)),
                }
            }
        }
        let is_missing = |recorded: &(u64, Line)| !nodes.contains(recorded);
        let missing = recorded.filter(is_missing);
        let mut nodes = NodeSet::new(level, reading.indices.clone(), codec.blank(level), nodes);
        if let Some((index, content)) = missing
            && let Some(leaf) = nodes.get_mut(index)
        {
            *leaf = content;
        }
        Ok(nodes)
    }
}

impl<S: Store, O: Observer> Recovering for Tools<'_, S, O> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn stored(&mut self, level: u8, indices: Range<u64>) -> Result<NodeSet, RecoveryFailure> {
        Ok(self.read(Reading { level, indices, checks_sums: false })?)
    }

    fn leaves_under_own_sums(&mut self) -> Result<NodeSet, RecoveryFailure> {
        let leaves = self.read(Reading { level: 0, indices: 0..u64::MAX, checks_sums: true });
        let leaves = leaves.map_err(blame(Check::LeafMac, self.layout))?;
        self.held.cost.tree_hashes += leaves.indices().end;
        Ok(leaves)
    }

    fn search_counters(&mut self, leaves: &mut NodeSet) -> Result<(), RecoveryFailure> {
        if self.stop_loss <= 1 {
            return Ok(());
        }
        let tries = self
            .with_memo(|memo, tools| memo.search(tools, leaves))
            .unwrap_or_else(|| self.search(leaves));
        let tries = tries.map_err(blame(Check::DataMac, self.layout))?;
        Ok(self.count_search(leaves, tries)?)
    }

    fn rebuild_to_root(&mut self, nodes: NodeSet) -> Result<(), RecoveryFailure> {
        self.rebuild(nodes, &self.root()?)
    }

    fn rebuild_forest(&mut self, nodes: NodeSet) -> Result<(), RecoveryFailure> {
        let anchors = self.tree()?.design().anchors.iter();
        let unlinked = anchors.filter_map(|anchor| anchor.node_in(self.bus.registers())).collect();
        self.rebuild(nodes, &Goal { unlinked, ..self.root()? })
    }

    fn anchored(&self, anchor: Anchor) -> Option<Position> {
        anchor.node_in(self.bus.registers()).map(|(position, _)| position)
    }

    fn rebuild_to_anchor(&mut self, nodes: NodeSet, anchor: Anchor) -> Result<(), RecoveryFailure> {
        let empty = Error::Misuse("rebuilt up to an anchor that holds no node");
        let (position, content) = anchor.node_in(self.bus.registers()).ok_or(empty)?;
        let beneath = self.tree()?.design().geometry.descendants(position, nodes.level());
        if nodes.level() >= position.level || nodes.indices() != beneath {
            return Err(
                Error::Misuse("rebuilt up to an anchor from other nodes than its own").into()
            );
        }
        self.rebuild(nodes, &Goal::new(position, vec![content]))
    }

    fn verify_down(&mut self) -> Result<(), RecoveryFailure> {
        let tree = self.tree()?;
        let root = self.bus.registers().lines(Register::ROOT).to_vec();
        let verified = self.with_memo(|memo, tools| Some(memo.verify(tree, tools.bus, &root)));
        let verified = verified.unwrap_or_else(|| {
            let mut descent = Descent::new(tree, &root);
            while descent.next_leaves(tree, self.bus)?.is_some() {}
            Ok(())
        });
        verified.map_err(blame(Check::Node, self.layout))?;
        let nodes: u64 =
            tree.design().geometry.stored_levels().iter().map(|level| level.nodes()).sum();
        self.held.cost.reads += nodes;
        self.held.cost.tree_hashes += nodes;
        self.has_checked = true;
        Ok(())
    }

    fn read_node(&mut self, position: Position) -> Result<Line, RecoveryFailure> {
        let codec = self.tree()?.codec();
        self.held.cost.reads += 1;
        Ok(codec.unverified(&codec.fetch(self.bus, position)?))
    }

    fn child_tags(&mut self, position: Position) -> Result<Vec<u64>, RecoveryFailure> {
        let tree = self.tree()?;
        let geometry = &tree.design().geometry;
        if !geometry.has(position) {
            return Err(Error::Misuse("named a node that the tree does not have").into());
        }
        let Some(level) = position.level.checked_sub(1) else {
            return Ok(self.data_tags(position.index)?);
        };
        let mut tags = Vec::new();
        for index in geometry.descendants(position, level) {
            self.held.cost.reads += 1;
            let child = tree.codec().fetch(self.bus, Position { level, index })?;
            tags.push(tree.codec().stored_tag(&child));
        }
        Ok(tags)
    }

    fn restore_to_cache(&mut self, position: Position, content: Line) {
        self.held.cached.push((position, content));
    }

    fn keyed_hash(&mut self, label: u64, content: &Line) -> u64 {
        self.count_hash();
        self.lines.suite.keyed_hash(label, content)
    }

    fn read_data(&mut self, line: LineAddr) -> Result<Line, RecoveryFailure> {
        if !self.layout.is_data(line.address()) {
            return Err(Error::Misuse("named a line that is not data").into());
        }
        self.held.cost.reads += 1;
        let mut content = Line::ZERO;
        self.bus.read(Role::Data, line, &mut content)?;
        Ok(content)
    }

    fn is_under(&mut self, line: LineAddr, counter: u64) -> Result<bool, RecoveryFailure> {
        self.held.cost.add_search(self.layout, 1, Tries { lines: 1, tags: 1 }, 0);
        Ok(self.ask(line, counter)?)
    }

    fn count_hash(&mut self) {
        self.held.cost.tree_hashes += 1;
    }

    fn compare(
        &mut self,
        register: Register,
        index: usize,
        found: &Line,
    ) -> Result<(), RecoveryFailure> {
        // The register as the power left it, whatever this recovery means to put there.
        if Hardware::register(self.bus, register, index)? != *found {
            let own = self.layout.manifest().registers.iter().find(|own| own.register == register);
            let name = own.map_or("root", |own| own.name);
            let problem = format!("what was recovered does not match the register `{name}`");
            return Err(Refusal::new(Check::Own, problem).into());
        }
        self.has_checked = true;
        Ok(())
    }

    fn read_region(&mut self, region: Region, index: u64) -> Result<Line, RecoveryFailure> {
        self.held.cost.reads += 1;
        match self.held.lines.get(&(region.0, index)) {
            Some(content) => Ok(*content),
            None => Ok(*self.bus.read_region(region, index)?),
        }
    }

    fn write_region(
        &mut self,
        region: Region,
        index: u64,
        content: Line,
    ) -> Result<(), RecoveryFailure> {
        self.bus.line_of(region, index)?;
        if self.held.lines.insert((region.0, index), content).is_none() {
            self.held.cost.writes += 1;
        }
        Ok(())
    }

    fn register(&self, register: Register, index: usize) -> Result<Line, RecoveryFailure> {
        match self.held.registers.iter().rfind(|new| new.0 == register && new.1 == index) {
            Some((_, _, content)) => Ok(*content),
            None => Ok(Hardware::register(self.bus, register, index)?),
        }
    }

    fn set_register(
        &mut self,
        register: Register,
        index: usize,
        content: Line,
    ) -> Result<(), RecoveryFailure> {
        if self.layout.manifest().registers.iter().all(|own| own.register != register) {
            return Err(Error::Misuse("recovered into a register that is not its own").into());
        }
        register.check(index, &content)?;
        self.held.registers.push((register, index, content));
        Ok(())
    }
}
