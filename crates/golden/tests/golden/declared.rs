//! The records of what a scheme declares: its own cipher and MAC, regions, registers, statistics and fences.

use integrity_tree::{Change, Error as TreeError, Nodes, Policy, Trusted};
use sealmem_engine::{Batch, Field, Region, Register, Stat, Update};
use sealmem_golden::{Error, Scoreboard};

use super::*;

/// A lazy policy that logs each write in a region, counts it in a register as it drains, and at a fence notes
/// how long the log is.
#[derive(Clone, Debug)]
struct Logger {
    log: Region,
    length: Register,
    drained: Register,
    fences: Stat,
    entries: u64,
}

impl Policy for Logger {
    fn leaf_changed(&mut self, tree: &mut dyn Nodes, change: Change) -> Result<(), TreeError> {
        let entry = sealmem_engine::Value::new(tree.content(change.leaf)?);
        tree.hardware().write_region(self.log, self.entries, entry)?;
        self.entries += 1;
        let counter = Field { register: self.drained, index: 1, per_line: 2, width: 32 };
        tree.hardware().count_on_drain(counter)?;
        Ok(())
    }

    fn fence(&mut self, tree: &mut dyn Nodes) -> Result<(), TreeError> {
        tree.hardware().count(self.fences);
        Ok(tree.hardware().set_register(self.length, 0, line_with(self.entries))?)
    }

    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), TreeError> {
        tree.commit(node).map(drop)
    }

    fn watches_fences(&self) -> bool {
        true
    }

    fn needs_queue(&self) -> bool {
        true
    }
}

fn line_with(first_word: u64) -> Line {
    Line::from_words([first_word, 0, 0, 0, 0, 0, 0, 0])
}

/// Its tags are in the side band, which lies just before the region.
pub(crate) fn logger() -> Config {
    let update = Update::declaring("logger", |setup, _, _| {
        Ok(Logger {
            log: setup.region("log", 10),
            length: setup.register("length", 8),
            drained: setup.register("drained", 8),
            fences: setup.stat("fences"),
            entries: 0,
        })
    });
    small(Scheme::named("bmt-lazy").unwrap().variant("logger", |parts| {
        parts.update = update;
        parts.tags = TagSite::SideBand;
    }))
}

fn only<'a>(record: &'a Record, query: &str) -> &'a Fields {
    let found: Vec<_> = record.find(query).unwrap().collect();
    assert_eq!(found.len(), 1, "{query}: {record:?}");
    found[0]
}

#[test]
fn a_region_is_in_the_records_behind_the_back_door_and_on_the_scoreboard() {
    let mut model = Model::new(logger(), keys()).unwrap();
    let (first, lines) = model.region("log").unwrap();
    assert_eq!(lines, 10);

    let records = [write(0x40, 1), Request::Flush].map(|request| model.step(&request).unwrap());
    let entry = only(&records[0], "op=transfer role=region");
    assert_eq!(address_of(entry), first);
    assert_eq!(model.peek(first).unwrap(), line_of(entry, "line_bytes"));
    assert!(model.peek(first.plus(lines)).is_err());

    let mut scoreboard = Scoreboard::new();
    for drain in records.iter().flat_map(|record| record.find("op=drain").unwrap()) {
        scoreboard.observe_write(address_of(drain), &line_of(drain, "line_bytes"));
        if let Some(word) = drain.number("side_band").unwrap() {
            scoreboard.observe_side_band(address_of(drain), word);
        }
    }
    scoreboard.check_flushed(&model).unwrap();
    scoreboard.observe_write(first, &Line::ZERO);
    let error = scoreboard.check_flushed(&model).unwrap_err().to_string();
    assert!(error.contains(&format!("at address {first}: memory.word[")), "{error}");
}

#[test]
fn registers_and_statistics_follow_the_fences_and_the_drains() {
    let mut model = Model::new(logger(), keys()).unwrap();
    model.step(&write(0x40, 1)).unwrap();
    let fence = model.step(&Request::Fence).unwrap();
    assert_eq!(line_of(only(&fence, "op=register register=length"), "line_bytes"), line_with(1));
    assert_eq!(model.stat("fences").unwrap(), 1);

    let crash = model.step(&Request::Crash).unwrap();
    let count = only(&crash, "op=register_count register=drained slot=1");
    assert_eq!(count.number("new").unwrap(), Some(1));
    assert_eq!(crash.find("op=count").unwrap().count(), 0);

    assert_eq!(model.register("drained", 0).unwrap(), line_with(1 << 32));
    model.check_register("length", 0, &line_with(1)).unwrap();
    let error = model.check_register("length", 0, &line_with(2)).unwrap_err().to_string();
    assert!(error.contains("length[0].word[0]: expected 0x1, actual 0x2"), "{error}");
}

#[test]
fn a_tree_alone_has_its_policys_regions_and_registers() {
    let mut tree = Model::tree(named("amnt"), keys()).unwrap();
    for _ in 0..40 {
        tree.step(&Request::Advance { counter: 0 }).unwrap();
    }
    assert_eq!(tree.stat("subtree_moves").unwrap(), 1);
    assert_ne!(tree.register("subtree_root", 0).unwrap(), Line::ZERO);

    let mut tree = Model::tree(logger(), keys()).unwrap();
    let record = tree.step(&Request::Advance { counter: 0 }).unwrap();
    assert_eq!(address_of(only(&record, "op=transfer role=region")), tree.region("log").unwrap().0);
    only(&tree.step(&Request::Fence).unwrap(), "op=register");
}

#[test]
fn a_name_that_the_scheme_lacks_is_refused_with_those_that_it_has() {
    let mut model = Model::new(logger(), keys()).unwrap();
    let record = model.step(&Request::Fence).unwrap();
    for (result, advice) in [
        (model.region("lug").map(drop), "it has log"),
        (model.register("root", 0).map(drop), "it has length, drained"),
        (model.register("length", 1).map(drop), "no line 1"),
        (memory("sgx").stat("fences").map(drop), "it has none"),
        (record.find("register=lenght").map(drop), "it takes length, drained"),
    ] {
        assert!(matches!(&result, Err(Error::Usage(text)) if text.contains(advice)), "{result:?}");
    }
}

#[test]
fn the_anchor_of_amnt_can_be_followed_from_records() {
    let mut anchor = [Line::ZERO; 2];
    run(&named("amnt"), |model, record| {
        for write in record.find("op=register register=subtree_root").unwrap() {
            anchor[write.number("index").unwrap().unwrap() as usize] = line_of(write, "line_bytes");
        }
        assert_eq!([0, 1].map(|index| model.register("subtree_root", index).unwrap()), anchor);
    });
    assert_ne!(anchor[0], Line::ZERO);
}

#[test]
fn only_a_scheme_that_watches_fences_gets_those_of_a_batch() {
    let mut batch = Batch::new();
    batch.write(0x40, &[1; 64]);
    batch.fence();
    batch.read(0x80, 64);
    batch.fence();
    let requests = |config: Config| {
        Vec::from_iter(Request::all_in(&batch, config.layout().unwrap().manifest()))
    };
    assert_eq!(requests(logger()), [write(0x40, 1), Request::Fence, read(0x80), Request::Fence]);
    assert_eq!(requests(named("scue")), [write(0x40, 1), read(0x80)]);
    assert_eq!(memory("scue").step(&Request::Fence).unwrap().operations(), []);
}

#[test]
fn the_cipher_and_the_mac_of_tdx_are_what_crosses_the_bus() {
    let mut model = memory("tdx");
    let record = model.step(&write(0x40, 7)).unwrap();
    let stored = only(&record, "op=transfer direction=write");
    let cipher = only(&record, "op=cipher");
    assert_eq!(line_of(cipher, "plaintext_bytes"), Line::from([7; 64]));
    assert_eq!(line_of(cipher, "ciphertext_bytes"), line_of(stored, "line_bytes"));
    let mac = only(&record, "op=mac").bytes("mac_bytes").unwrap().unwrap();
    let word = stored.number("side_band").unwrap().unwrap();
    assert_eq!(mac, &word.to_le_bytes()[..4]);

    model.poke_side_band(LineAddr::containing(0x40), word ^ 1).unwrap();
    let record = model.step(&read(0x40)).unwrap();
    assert_eq!(record.outcome(), StepOutcome::Violation);
    let check = only(&record, "op=mac direction=read");
    assert_eq!(check.bytes("mac_bytes").unwrap(), Some(mac));
    assert_eq!(check.bytes("stored_bytes").unwrap(), Some(&(word ^ 1).to_le_bytes()[..4]));
}

#[test]
fn a_wrong_mac_of_any_width_is_named() {
    let mut model = Model::new(wide_macs(), keys()).unwrap();
    let record = model.step(&write(0x80, 7)).unwrap();
    model.step(&Request::Flush).unwrap();
    let macs = line_of(only(&record, "op=transfer direction=write role=mac"), "line_bytes");
    assert_eq!(only(&record, "op=mac").bytes("mac_bytes").unwrap(), Some(&macs.as_bytes()[40..60]));

    let mut scoreboard = Scoreboard::new();
    let data = only(&record, "op=transfer direction=write role=data");
    scoreboard.observe_write(address_of(data), &line_of(data, "line_bytes"));
    let error = scoreboard.check_flushed(&model).unwrap_err().to_string();
    assert!(error.contains("memory.mac[2]: expected"), "{error}");
}
