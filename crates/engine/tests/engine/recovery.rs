//! Crashing a memory and recovering it, with and without an adversary.

mod lost_counters;

use std::cell::Cell;
use std::io;
use std::ops::RangeInclusive;
use std::rc::Rc;

use crate::common::{Image, Journal, keys, memory};
use sealmem_engine::{
    Check, Chip, Config, Direction, Error, Event, Line, LineAddr, Observer, PoweredOff,
    RecoveryError, Refusal, Scheme, SecureMemory, Store,
};

const SIZE: u64 = 2 << 20;

fn config(name: &str) -> Config {
    Config::new(Scheme::named(name).unwrap(), SIZE)
}

/// A machine that crashed after each of `addresses` was written with its place, from 1.
fn crashed(name: &str, addresses: &[u64]) -> PoweredOff<Image> {
    let mut memory = memory(config(name));
    (1..).zip(addresses).for_each(|(byte, at)| memory.write(*at, &[byte; 64]).unwrap());
    memory.crash()
}

fn contents(memory: &mut SecureMemory<impl Store, impl Observer>) -> Result<Vec<(u64, u8)>, Error> {
    let mut found = Vec::new();
    memory.scan(|at, line| found.push((at.address(), line.as_bytes()[0]))).map(|()| found)
}

#[track_caller]
fn refusal(machine: PoweredOff<Image>) -> Refusal {
    match machine.recover().unwrap_err().error {
        RecoveryError::Refused(refusal) => refusal,
        other => panic!("{other}"),
    }
}

/// The machine after each change of a run that writes line 1 twice and then overflows line 0.
fn moments(name: &str) -> Vec<PoweredOff<Image>> {
    let builder = || SecureMemory::builder(config(name)).keys(keys()).store(Image::new());
    let (mut chip, mut store): (Chip, _) = builder().build().unwrap().crash().into_parts();
    let mut memory = builder().observer(Journal::default()).build().unwrap();
    (1..=2).for_each(|byte| memory.write(64, &[byte; 64]).unwrap());
    (1..=128).for_each(|byte| memory.write(0, &[byte; 64]).unwrap());
    let after = |change| {
        chip.apply(change, &mut store).unwrap();
        PoweredOff::new(chip.clone(), store.clone())
    };
    memory.observer().0.iter().map(after).collect()
}

fn just_into_the_overflow(name: &str) -> (PoweredOff<Image>, Vec<PoweredOff<Image>>) {
    let mut earlier = moments(name);
    let first = earlier.iter().position(|moment| moment.chip().reencryption().is_some()).unwrap();
    earlier.truncate(first + 1);
    (earlier.pop().unwrap(), earlier)
}

#[test]
fn a_crash_loses_the_cache_and_only_some_schemes_can_do_without_it() {
    for scheme in Scheme::all() {
        let name = scheme.name();
        let found =
            crashed(name, &[0, 0x8_0000, 0]).recover().map(|(mut memory, _)| contents(&mut memory));
        match (name, found.map_err(|failure| failure.error)) {
            (
                "none" | "scue" | "sit-lc" | "bmt-eager" | "bmt-persist" | "hermes" | "tdx"
                | "amnt" | "xts" | "osiris" | "triad" | "plp" | "bmf" | "star",
                Ok(found),
            ) => {
                assert_eq!(found.unwrap(), [(0, 3), (0x8_0000, 2)], "{name}")
            }
            // Its root has heard of nothing, so recovery passes, and the lost writes show when read.
            ("sit-lazy", Ok(found)) => assert!(matches!(found, Err(Error::Integrity(_)))),
            ("bmt-lazy" | "sit-eager", Err(RecoveryError::Refused(_))) => {}
            (_, Err(RecoveryError::NoRecovery)) => {
                assert!(config(name).layout().unwrap().recovery().is_none())
            }
            (_, other) => panic!("{name}: {other:?}"),
        }
    }
}

#[test]
fn every_scheme_comes_back_from_a_shutdown_and_goes_on() {
    for scheme in Scheme::all() {
        let mut before = memory(config(scheme.name()));
        before.write(0x8_0000, &[1; 64]).unwrap();
        let mut after = before.shut_down().recover().unwrap().0;
        after.write(0, &[2; 64]).unwrap();
        assert_eq!(contents(&mut after).unwrap(), [(0, 2), (0x8_0000, 1)], "{}", scheme.name());
    }
}

#[test]
fn scue_counts_on_from_one_crash_to_the_next() {
    let mut machine = crashed("scue", &[]);
    for round in 1..=50 {
        let mut memory = machine.recover().unwrap().0;
        (0..3).for_each(|_| memory.write(0, &[round; 64]).unwrap());
        machine = memory.crash();
    }
    assert_eq!(machine.chip().root()[0].bits(0, 56), 150);
    assert_eq!(contents(&mut machine.recover().unwrap().0).unwrap(), [(0, 50)]);
}

#[test]
fn a_failed_recovery_says_where_writes_nothing_and_stays_locked() {
    let genuine = crashed("scue", &[0x8_0000; 3]).into_parts().1;
    let mut machine = crashed("scue", &[0x8_0000; 3]);
    let root = machine.chip().root().to_vec();
    let older = crashed("scue", &[0x8_0000; 2]).into_parts().1;
    *machine.store_mut() = older.clone();

    let mut failure = machine.recover().unwrap_err();
    assert_eq!(
        failure.to_string(),
        "root counter 2 is 3, but the leaves beneath it add up to 2 (it covers the data at 0x80000 to 0xbffff)"
    );
    assert_eq!((failure.machine.store(), failure.machine.chip().root()), (&older, &root[..]));
    *failure.machine.store_mut() = genuine;
    assert!(matches!(failure.machine.recover().unwrap_err().error, RecoveryError::Locked));
}

#[test]
fn a_power_cut_does_not_unlock_a_memory() {
    let mut memory = crashed("scue", &[0]).recover().unwrap().0;
    let genuine = memory.store_mut().insert(LineAddr::default(), Line::ZERO).unwrap();
    assert!(memory.read(0, &mut [0]).is_err());
    memory.store_mut().insert(LineAddr::default(), genuine);
    assert!(matches!(memory.crash().recover().unwrap_err().error, RecoveryError::Locked));
}

#[test]
fn each_check_of_scue_names_its_line() {
    let leaf = config("scue").layout().unwrap().locate(0x1000)[1].line;
    for (line, check) in [(leaf, Check::LeafMac), (LineAddr::containing(0x1000), Check::DataMac)] {
        let mut machine = crashed("scue", &[0x1000; 5]);
        machine.store_mut().get_mut(&line).unwrap().as_bytes_mut()[9] ^= 1;
        let found = refusal(machine);
        assert_eq!(
            (found.check, found.line, *found.data.unwrap().start()),
            (check, Some(line), 0x1000)
        );
    }
    // A line whose leaf was never stored can pass for blank, until the root is asked.
    let mut machine = crashed("scue", &[0x1000]);
    machine.store_mut().clear();
    assert_eq!(refusal(machine).check, Check::Root);
}

#[test]
fn junk_in_a_line_that_was_never_written_is_ignored() {
    let mut machine = crashed("scue", &[0x1000, 0x1080, 0x1080]);
    machine
        .store_mut()
        .extend([0x1040, 0x9000].map(|at| (LineAddr::containing(at), Line::from([9; 64]))));
    assert_eq!(contents(&mut machine.recover().unwrap().0).unwrap(), [(0x1000, 1), (0x1080, 3)]);
}

#[test]
fn an_interrupted_reencryption_is_finished_only_from_lines_that_the_record_allows() {
    for name in ["scue", "bmt-persist"] {
        let (machine, earlier) = just_into_the_overflow(name);
        let (chip, store) = machine.into_parts();
        let (mut memory, cost) = PoweredOff::new(chip.clone(), store.clone()).recover().unwrap();
        assert_eq!(
            (contents(&mut memory).unwrap(), cost.reencrypted_lines),
            (vec![(0, 128), (64, 2)], 63)
        );

        // The line that overflowed as it was just before, and the other as it was two writes in.
        let older = |address| match address {
            0 => earlier.last().unwrap(),
            _ => earlier
                .iter()
                .find(|moment| moment.store().contains_key(&LineAddr::containing(64)))
                .unwrap(),
        };
        for address in [0, 64] {
            let line = LineAddr::containing(address);
            let tag = chip.layout().locate(address)[0];
            let mut store = store.clone();
            let older = older(address).store();
            store.insert(line, older[&line]);
            store.get_mut(&tag.line).unwrap().set_word(tag.field, older[&tag.line].word(tag.field));
            let found = refusal(PoweredOff::new(chip.clone(), store));
            assert_eq!((found.check, found.line), (Check::Reencryption, Some(line)));
        }
    }
}

#[test]
fn no_older_line_of_any_kind_gives_stale_data() {
    for name in ["scue", "bmt-persist"] {
        let moments = moments(name);
        let mut refused = 0;
        let in_overflow = |at: &usize| moments[*at].chip().reencryption().is_some();
        for at in (0..moments.len()).filter(|at| at % 16 == 0 || in_overflow(at) && at % 4 == 0) {
            let chip = moments[at].chip();
            let store = moments[at].store();
            let recover =
                |store| contents(&mut PoweredOff::new(chip.clone(), store).recover().ok()?.0).ok();
            let truth = recover(store.clone()).unwrap();
            for earlier in [0, at / 2, at.saturating_sub(1)].map(|moment| moments[moment].store()) {
                for (line, _) in store.iter().filter(|(line, now)| earlier.get(line) != Some(now)) {
                    let mut store = store.clone();
                    store.insert(*line, earlier.get(line).copied().unwrap_or_default());
                    let found = recover(store);
                    refused += u32::from(found.is_none());
                    assert!(found.is_none_or(|found| found == truth), "{name}: {line} at {at}");
                }
            }
        }
        assert!(refused > 50);
    }
}

/// A store that fails once, after so many calls.
struct Flaky(Image, Rc<Cell<u64>>);

impl Flaky {
    fn tick(&self) -> io::Result<()> {
        let left = self.1.replace(self.1.get().wrapping_sub(1));
        if left == 0 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl Store for Flaky {
    fn read(&mut self, address: LineAddr, line: &mut Line) -> io::Result<()> {
        self.tick().and_then(|()| self.0.read(address, line))
    }

    fn write(&mut self, address: LineAddr, line: &Line) -> io::Result<()> {
        self.tick().and_then(|()| self.0.write(address, line))
    }

    fn first_written(&self, lines: RangeInclusive<LineAddr>) -> Option<LineAddr> {
        self.0.first_written(lines)
    }
}

#[test]
fn a_recovery_whose_store_fails_at_any_call_can_be_run_again() {
    for name in ["scue", "bmt-persist"] {
        let (chip, store) = just_into_the_overflow(name).0.into_parts();
        let fails_then_recovers = |calls: &u64| {
            let flaky = Flaky(store.clone(), Rc::new(Cell::new(*calls)));
            let Err(failure) = PoweredOff::new(chip.clone(), flaky).recover() else { return false };
            assert!(matches!(failure.error, RecoveryError::Engine(Error::Store { .. })));
            let found = contents(&mut failure.machine.recover().unwrap().0);
            assert_eq!(found.unwrap(), [(0, 128), (64, 2)]);
            true
        };
        assert!((0..).take_while(fails_then_recovers).count() > 200);
    }
}

#[test]
fn the_host_reads_only_written_pages_and_the_cost_is_of_them_all() {
    let recover = |name, size| {
        let mut memory = memory(Config::new(Scheme::named(name).unwrap(), size));
        // Three writes to a line take three tries, since the stored leaf says never written.
        [0, 0, 0, size - 64].iter().for_each(|at| memory.write(*at, &[1; 64]).unwrap());
        let (memory, cost) = memory.crash().recover_with(Vec::new()).unwrap();
        let is_read =
            |it: &&Event| matches!(it, Event::Transfer { direction: Direction::Read, .. });
        (
            memory.observer().iter().filter(is_read).count(),
            [cost.reads, cost.writes, cost.data_tags, cost.tree_hashes],
        )
    };
    // 2 MiB has 32,768 lines with 4,096 of tags, and 512 leaves under 64 and 8 nodes.
    let lines = 32_768;
    let nodes = 512 + 64 + 8;
    let scue = [512 + lines + 4096, nodes, 3 + 1 + (lines - 2) * 3, 512 + nodes];
    assert_eq!(recover("scue", SIZE), (2 * (64 + 8), scue));
    assert_eq!(recover("bmt-eager", SIZE), (2, [512, 64 + 8, 0, nodes]));
    assert_eq!(recover("bmt-persist", SIZE), (2, [64, 8, 0, 64 + 8]));
    assert_eq!(["scue", "bmt-eager"].map(|name| recover(name, 512 << 30).0), [2 * (64 + 8), 2]);
}

#[test]
fn a_memory_large_enough_for_many_threads_recovers_and_names_its_first_bad_line() {
    for name in ["scue", "bmt-eager"] {
        let mut before = memory(Config::new(Scheme::named(name).unwrap(), 1 << 30));
        let pages = || (0..3000).map(|page| page * 0x3000);
        pages().for_each(|at| before.write(at, &[7; 64]).unwrap());
        let (chip, store) = before.crash().into_parts();
        let mut after = PoweredOff::new(chip.clone(), store).recover().unwrap().0;
        assert!(contents(&mut after).unwrap().into_iter().eq(pages().map(|at| (at, 7))));

        let leaves = [2900, 1500].map(|page| chip.layout().locate(page * 0x3000)[1].line);
        let mut machine = after.shut_down();
        leaves
            .iter()
            .for_each(|leaf| machine.store_mut().get_mut(leaf).unwrap().as_bytes_mut()[40] ^= 1);
        assert_eq!(refusal(machine).line, Some(leaves[1]));
    }
}
