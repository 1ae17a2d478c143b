//! With no adversary a memory is a plain array of bytes, and costs what the paper says.

use std::collections::{BTreeMap, HashSet};

use crate::common::{Memory, memory, seeded, sgx};
use proptest::prelude::*;
use sealmem_engine::{
    Backend, Batch, Config, Direction, Error, Event, LineAddr, Role, Scheme, SecureMemory,
};

const SIZE: u64 = 96 << 20;

#[derive(Clone, Debug)]
enum Step {
    Read(u64, usize),
    Write(u64, Vec<u8>),
    Flush,
}

/// Offsets that cluster around the seams of each level, and at both ends of the memory.
fn offset() -> impl Strategy<Value = u64> {
    let seams = prop::sample::select(vec![0, 512, 4 << 10, 32 << 10, 256 << 10, 2 << 20, 16 << 20]);
    prop_oneof![
        8 => (seams, 0..3u64, 0..300u64).prop_map(|(seam, n, near)| (seam * n + near).saturating_sub(150)),
        1 => SIZE - 900..SIZE - 700,
        1 => 0..SIZE - 700,
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let data = || prop::collection::vec(any::<u8>(), 0..200);
    prop_oneof![
        10 => (offset(), 0..700usize).prop_map(|(at, length)| Step::Read(at, length)),
        10 => (offset(), data()).prop_map(|(at, data)| Step::Write(at, data)),
        1 => Just(Step::Flush),
    ]
}

fn config() -> impl Strategy<Value = Config> {
    let bases = prop::sample::select(vec![0, 0x7d_8000_0000, (128u64 << 20).wrapping_neg()]);
    (1..5u32, bases, prop::sample::select(vec![4, 6]), any::<bool>()).prop_map(
        |(cache_lines, base, levels, verify_old_data)| {
            let mut config = sgx(cache_lines);
            config.base = base;
            config.levels = Some(levels);
            config.verify_old_data = verify_old_data;
            config
        },
    )
}

/// Serves `steps` one call at a time, and returns all that was read.
fn run_singly(memory: &mut Memory, steps: &[Step]) -> Result<Vec<u8>, Error> {
    let base = memory.config().base;
    let mut output = Vec::new();
    for step in steps {
        match step {
            Step::Read(at, length) => {
                let mut buffer = vec![0xee; *length];
                memory.read(base + at, &mut buffer)?;
                output.extend(buffer);
            }
            Step::Write(at, data) => memory.write(base + at, data)?,
            Step::Flush => memory.flush()?,
        }
    }
    Ok(output)
}

fn run_plainly(steps: &[Step]) -> Vec<u8> {
    let mut bytes = BTreeMap::new();
    let mut output = Vec::new();
    for step in steps {
        match step {
            Step::Read(at, length) => {
                output.extend((*at..).take(*length).map(|at| bytes.get(&at).copied().unwrap_or(0)));
            }
            Step::Write(at, data) => bytes.extend((*at..).zip(data.iter().copied())),
            Step::Flush => {}
        }
    }
    output
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_tiny_cache_raises_no_alarm_and_repeats_no_nonce(
        config in config(), steps in prop::collection::vec(step(), 100..200),
    ) {
        let mut memory = memory(config);
        prop_assert_eq!(run_singly(&mut memory, &steps)?, run_plainly(&steps));

        let mut nonces = HashSet::new();
        for event in memory.observer() {
            if let Event::Tag { direction: Direction::Write, nonce, .. } = event {
                prop_assert!(nonces.insert(*nonce), "{:?} was used twice", nonce);
            }
        }
        for level in 0..memory.config().levels.unwrap() {
            let eviction = Event::Eviction { level, dirty: true };
            prop_assert!(memory.observer().contains(&eviction), "level {} was never evicted dirty", level);
        }
    }

    #[test]
    fn a_batch_does_what_single_calls_do(
        config in config(), mut steps in prop::collection::vec(step(), 0..100),
    ) {
        steps.retain(|step| !matches!(step, Step::Flush));
        let mut batch = Batch::new();
        for step in &steps {
            match step {
                Step::Read(at, length) => drop(batch.read(config.base + at, *length)),
                Step::Write(at, data) => batch.write(config.base + at, data),
                Step::Flush => {}
            }
        }
        let mut single = memory(config.clone());
        let mut batched = memory(config);
        let mut output = vec![9; 5000];
        batched.execute(&batch, &mut output)?;
        prop_assert_eq!(output, run_singly(&mut single, &steps)?);
        prop_assert!(batched.into_parts() == single.into_parts());
    }

    #[test]
    fn the_baseline_is_a_plain_array(steps in prop::collection::vec(step(), 0..100)) {
        let mut memory = memory(Config::new(Scheme::none(), SIZE));
        prop_assert_eq!(run_singly(&mut memory, &steps)?, run_plainly(&steps));
    }
}

/// Drains the events, and returns the transfers among them.
fn transfers(memory: &mut Memory) -> Vec<(Direction, Role)> {
    let events = memory.observer_mut().drain(..);
    events
        .filter_map(|event| match event {
            Event::Transfer { direction, role, .. } => Some((direction, role)),
            _ => None,
        })
        .collect()
}

#[test]
fn each_kind_of_request_moves_the_lines_that_it_must() {
    use Direction::{Read, Write};
    let mut memory = memory(sgx(16));
    let path = [0, 1, 2, 3].map(|level| (Read, Role::Tree(level)));
    let data_and_tag = [(Read, Role::Data), (Read, Role::Mac)];
    let whole_write = [(Read, Role::Mac), (Write, Role::Data), (Write, Role::Mac)];

    // Section 5 of the paper: six lines when cold, even if never written, and two on a hit.
    memory.read(0, &mut [0; 64]).unwrap();
    assert_eq!(transfers(&mut memory), [&path[..], &data_and_tag].concat());
    memory.read(64, &mut [0; 64]).unwrap();
    assert_eq!(transfers(&mut memory), data_and_tag);

    // The next version line has the same parent, which ends the walk.
    memory.write(512, &[1; 64]).unwrap();
    assert_eq!(transfers(&mut memory), [&path[..1], &whole_write].concat());

    memory.write(512, &[2; 8]).unwrap();
    let partial_write =
        [(Read, Role::Mac), (Read, Role::Data), (Write, Role::Data), (Write, Role::Mac)];
    assert_eq!(transfers(&mut memory), partial_write);

    // Only the version is dirty, and writing it back dirties each level above in turn.
    assert_eq!(memory.dirty_metadata_lines(), 1);
    memory.flush().unwrap();
    assert_eq!(transfers(&mut memory), [0, 1, 2, 3].map(|level| (Write, Role::Tree(level))));
}

#[test]
fn every_back_end_leaves_the_same_store() {
    let stores = Backend::available().map(|backend| {
        let builder = SecureMemory::builder(sgx(2)).keys(crate::common::keys()).backend(backend);
        let mut memory =
            builder.store(crate::common::Image::new()).observer(Vec::new()).build().unwrap();
        (0..40).for_each(|i| memory.write(i * 70_001, &[i as u8; 300]).unwrap());
        memory.flush().unwrap();
        memory.into_parts().0
    });
    let stores: Vec<_> = stores.collect();
    assert!(stores.iter().all(|store| *store == stores[0]));
}

#[test]
fn addresses_outside_the_region_pass_through_when_asked() {
    let mut config = sgx(4);
    config.base = 128 << 20;
    config.pass_through = true;
    let mut memory = memory(config);

    // Half of this lies below the region and half inside it.
    let address = (128 << 20) - 64;
    memory.write(address, &[7; 128]).unwrap();
    let in_store = |at| *memory.store()[&LineAddr::containing(at)].as_bytes();
    assert_eq!(in_store(address), [7; 64]);
    assert_ne!(in_store(address + 64), [7; 64]);

    let mut buffer = [0; 128];
    memory.read(address, &mut buffer).unwrap();
    assert_eq!(buffer, [7; 128]);
    memory.write(u64::MAX, &[1]).unwrap();

    let metadata = (128 << 20) + SIZE;
    for (address, length) in [(metadata - 1, 2), ((256 << 20) - 1, 2), (u64::MAX, 2)] {
        assert!(matches!(memory.write(address, &vec![0; length]), Err(Error::OutOfRange { .. })));
    }
}

#[test]
fn a_range_that_leaves_the_data_is_refused_whole_and_does_not_lock() {
    let mut memory = memory(sgx(4));
    assert!(matches!(memory.write(SIZE - 64, &[1; 65]), Err(Error::OutOfRange { .. })));
    assert!(matches!(memory.write(1 << 40, &[1]), Err(Error::OutOfRange { .. })));
    assert!(memory.store().is_empty());

    let mut batch = Batch::new();
    batch.read(0, usize::MAX);
    let failure = memory.execute(&batch, &mut Vec::new()).unwrap_err();
    assert!(matches!(failure.error, Error::OutOfRange { .. }));
    memory.write(SIZE - 64, &[1; 64]).unwrap();
}

#[test]
fn host_memory_follows_the_pages_written() {
    let mut memory = SecureMemory::new(Config::new(Scheme::sgx(), 512 << 30)).unwrap();
    memory.write((512 << 30) - 1, &[1]).unwrap();
    memory.flush().unwrap();
    assert!(memory.store().host_bytes() < 4 << 20);

    // Tags and versions add a quarter, and the tree a seventh of an eighth.
    let mut memory = SecureMemory::new(Config::new(Scheme::sgx(), 16 << 30)).unwrap();
    memory.write(0, &vec![1; 8 << 20]).unwrap();
    assert!(memory.store().host_bytes() < (8 << 20) * 13 / 10);
}
