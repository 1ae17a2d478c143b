//! SCUE with one of its rules turned off. The sweep passes the real one, and must fail each of these.
//!
//! A rule of the policy or the counters is turned off through their traits. A rule of the write queue
//! or the registers is turned off in the journal, by making the changes that such hardware would.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use integrity_tree::{
    Advance, Change, CounterFormat, Durability, Error, Nodes, Overflow, Policy, Split, Trusted,
};
use sealmem_engine::{
    Batch, CacheConfig, Config, Counters, Group, Line, Parts, Persist, Register, Scheme, Shortcut,
    Update,
};
use sealmem_oracle::crash::{CrashOutcome, Options, Phase, Run, Sweep};

const SHORTCUT: Shortcut = Shortcut::new(4, 8);

fn three_bit_minors(overflow: Overflow) -> Split {
    Split::new(64, 3, 64, overflow).unwrap()
}

/// Hammers a line through overflows, between requests to pages that evict each other's nodes.
fn sweep(change: impl FnOnce(&mut Parts), data_entries: u16) -> Sweep {
    let scheme = Scheme::named("scue").unwrap().variant("variant", |parts| {
        parts.counters = Counters::Split(three_bit_minors(Overflow::Summed));
        change(parts);
    });
    let mut config = Config::new(scheme, 2 << 20);
    config.cache = CacheConfig::new(256, 4).unwrap();
    config.queue.data_entries = data_entries;
    let mut requests = Batch::new();
    for round in 0..4 {
        for step in 1..=5 {
            requests.write(0x40, &[5 * round + step; 64]);
        }
        // The far page pushes out the hot leaf's ancestors, and the near one needs the topmost again.
        for address in [0x40, 0x10_0000, 0x9000] {
            requests.read(address, 64);
        }
        requests.write(u64::from(round % 3) * 0x8_1000, &[round + 1; 64]);
    }
    let mut options = Options::default();
    options.tamper = true;
    options.recovery_cuts = Some(1);
    Sweep::new(config, &requests, options).unwrap()
}

fn with_parts(change: impl FnOnce(&mut Parts)) -> Run {
    sweep(change, 4).run().unwrap()
}

fn with_hardware(edit: impl FnMut(&mut Persist)) -> Run {
    let mut sweep = sweep(|_| {}, 4);
    sweep.edit_changes(edit);
    sweep.run().unwrap()
}

type OnWrite = fn(&mut dyn Nodes, Change) -> Result<(), Error>;

/// SCUE's policy, but for what it does on a write and in the background.
#[derive(Clone, Copy, Debug)]
struct Variant {
    on_write: OnWrite,
    background: fn(&mut dyn Nodes, Trusted) -> Result<(), Error>,
    durability: Durability,
}

impl Variant {
    fn new(on_write: OnWrite) -> Self {
        let background = |tree: &mut dyn Nodes, leaf| { SHORTCUT }.background(tree, leaf);
        Self { on_write, background, durability: SHORTCUT.durability() }
    }

    fn run(self, data_entries: u16) -> Run {
        sweep(|parts| parts.update = Update::new("variant", self), data_entries).run().unwrap()
    }
}

impl Policy for Variant {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        (self.on_write)(tree, change)
    }

    fn acknowledged(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), Error> {
        { SHORTCUT }.acknowledged(tree, change)
    }

    fn background(&mut self, tree: &mut dyn Nodes, leaf: Trusted) -> Result<(), Error> {
        (self.background)(tree, leaf)
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        { SHORTCUT }.write_back(tree, node)
    }

    fn durability(&self) -> Durability {
        self.durability
    }

    fn max_deferred(&self) -> usize {
        SHORTCUT.max_deferred()
    }

    fn needs_queue(&self) -> bool {
        true
    }
}

#[test]
fn with_every_rule_scue_passes_by_each_way_that_a_variant_is_made() {
    let same_policy = Variant::new(|tree, change| { SHORTCUT }.leaf_changed(tree, change));
    for run in [with_parts(|_| {}), with_hardware(|_| {}), same_policy.run(4), same_policy.run(0)] {
        assert!(run.passed(), "{:?} {:?}", run.first_failure, run.halt);
        let mut phases = Phase::ALL.iter().filter(|phase| **phase != Phase::Fence);
        assert!(phases.all(|phase| run.phases[phase].points() > 0));
        assert!(run.recovery_cuts.points() > 0);
    }
}

/// The paper's counters, whose major rises by one.
#[derive(Debug)]
struct PlusOne(Split);

impl fmt::Display for PlusOne {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plus-one")
    }
}

impl CounterFormat for PlusOne {
    fn arity(&self) -> usize {
        self.0.arity()
    }

    fn bits(&self) -> u32 {
        self.0.bits()
    }

    fn counter(&self, node: &Line, slot: usize) -> Option<u64> {
        self.0.counter(node, slot)
    }

    fn advance(&self, node: &mut Line, slot: usize) -> Advance {
        self.0.advance(node, slot)
    }

    fn minor(&self, node: &Line, slot: usize) -> Option<u64> {
        self.0.minor(node, slot)
    }

    fn sum(&self, node: &Line) -> Option<u64> {
        three_bit_minors(Overflow::Summed).sum(node)
    }
}

#[test]
fn s1_an_overflow_must_keep_the_sum_rising_by_one() {
    let plus_one = PlusOne(three_bit_minors(Overflow::Reset));
    let run = with_parts(|parts| parts.counters = Counters::custom(plus_one));
    assert!(run.phases[&Phase::Overflow][CrashOutcome::FalseAlarm] > 0);
}

#[test]
fn s2_a_write_must_be_counted_before_it_leaves_the_chip() {
    let run = with_hardware(|change| match change {
        Persist::Queue(group) => *change = Persist::Commit(group.clone()),
        Persist::Drain { .. } => *change = Persist::Commit(Arc::default()),
        _ => {}
    });
    assert!(run.phases[&Phase::Write][CrashOutcome::FalseAlarm] > 0);
}

#[test]
fn s2_a_write_that_leaves_uncounted_and_is_lost_repeats_its_pad() {
    let mut uncounted = Variant::new(|tree, change| tree.defer(change.leaf));
    uncounted.durability.stop_loss = Some(1);
    // With no room in the queue, a line is in memory before its write is acknowledged.
    let run = uncounted.run(0);
    assert_eq!(run.first_failure.unwrap().outcome, CrashOutcome::PadReuse);
    assert!(run.outcomes[CrashOutcome::LostWrite] > 0);
}

#[test]
fn s3_the_leaf_must_be_stored_at_the_stop_loss() {
    let never_due = Variant::new(|tree, mut change| {
        change.minor = 1;
        { SHORTCUT }.leaf_changed(tree, change)
    });
    let run = never_due.run(4);
    assert!(run.halt.is_none());
    assert!(run.outcomes[CrashOutcome::FalseAlarm] > 0);
}

#[test]
fn s4_an_overflow_must_be_recorded_on_chip() {
    let run = with_hardware(|change| {
        if let Persist::Queue(group) = change {
            let registers = &mut Arc::make_mut(group).registers;
            registers.retain(|(register, ..)| *register != Register::REENCRYPTION);
        }
    });
    assert!(run.phases[&Phase::Overflow][CrashOutcome::FalseAlarm] > 0);
    assert_eq!(run.phases[&Phase::Write].failed(), 0);
}

#[test]
fn s5_the_root_that_verifies_must_not_run_ahead_of_the_ancestors() {
    fn link(tree: &mut dyn Nodes, leaf: Trusted, to_root: bool) -> Result<(), Error> {
        tree.climb(leaf, &mut |tree, child, parent| {
            if tree.is_root(parent)? == to_root { tree.link(child, parent) } else { Ok(()) }
        })
    }
    let mut one_root = Variant::new(|tree, change| {
        link(tree, change.leaf, true)?;
        { SHORTCUT }.leaf_changed(tree, change)
    });
    one_root.background = |tree, leaf| link(tree, leaf, false);
    assert!(one_root.run(4).halt.unwrap().explanation.starts_with("integrity violation"));
}

#[test]
fn s6_a_tag_must_follow_the_newest_that_was_issued_and_not_the_register() {
    let mut register = BTreeMap::new();
    let mut queued = std::collections::VecDeque::new();
    let run = with_hardware(|change| match change {
        Persist::Queue(group) => {
            if let Group { tag: Some((counter, value)), .. } = Arc::make_mut(group) {
                *value = register.get(&counter.index).unwrap_or(&0) + 1;
                queued.push_back(*value);
            }
        }
        Persist::Count { counter, value, .. } => {
            *value = queued.pop_front().unwrap();
            register.insert(counter.index, *value);
        }
        _ => {}
    });
    assert!(run.phases[&Phase::Write][CrashOutcome::FalseAlarm] > 0);
}
