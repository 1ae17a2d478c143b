//! The cache, the page map and the workloads, against plain models.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sealmem_trace::{
    Access, Cache, Chunk, Kind, MapError, Mapping, PageMap, Pattern, Piece, Workload,
};

fn piece(address: u64, bytes: u64) -> Piece {
    Access::new(Kind::Write, address).with_size(bytes).unwrap().pieces().next().unwrap()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_cache_is_lru_and_writes_back_what_is_dirty(
        sets in 1..4u64,
        ways in 1..5u64,
        steps in prop::collection::vec((0..5, 0..24u64), 200),
    ) {
        let mut cache = Cache::new(sets * ways * 64, ways).unwrap();
        // Lines and whether they are dirty, least recently used first.
        let mut model: Vec<(u64, bool)> = Vec::new();
        for (operation, line) in steps {
            let found = model.iter().position(|entry| entry.0 == line).map(|at| model.remove(at));
            let (evicted, write_back) = if operation == 0 {
                (found, cache.flush(line * 64))
            } else {
                let is_write = operation > 2;
                let in_set = |entry: &(u64, bool)| entry.0 % sets == line % sets;
                let is_full = model.iter().filter(|entry| in_set(entry)).count() as u64 == ways;
                let oldest = model.iter().position(in_set).filter(|_| is_full);
                let evicted = oldest.map(|at| model.remove(at));
                model.push((line, is_write || found.is_some_and(|entry| entry.1)));
                let outcome = if is_write { cache.write(piece(line * 64, 1), None) } else { cache.read(line * 64) };
                prop_assert_eq!(outcome.missed, found.is_none());
                (evicted, outcome.write_back)
            };
            prop_assert_eq!(write_back.map(|dirty| dirty.address / 64), evicted.filter(|entry| entry.1).map(|entry| entry.0));
        }
        let dirty: BTreeSet<_> = model.iter().filter(|entry| entry.1).map(|entry| entry.0 * 64).collect();
        prop_assert_eq!(cache.into_write_backs().map(|line| line.address).collect::<BTreeSet<_>>(), dirty);
    }

    #[test]
    fn pages_keep_their_frame_or_take_the_highest_free_one(
        pages in prop::collection::vec(0..40u64, 0..60),
    ) {
        let frames = 8..24;
        let mut map = PageMap::new(Mapping::Auto, frames.start * 4096, 16 * 4096).unwrap();
        let (mut free, mut model): (BTreeSet<_>, BTreeMap<_, _>) = (frames.collect(), BTreeMap::new());
        for page in pages {
            let frame = *model.entry(page).or_insert_with(|| free.take(&page).or_else(|| free.pop_last()));
            let expected = frame.map(|frame| frame * 4096 + 17).ok_or(MapError::Full);
            prop_assert_eq!(map.translate(page * 4096 + 17), expected);
        }
        let moved = model.iter().filter(|(page, frame)| frame.is_some_and(|frame| frame != **page));
        prop_assert_eq!((map.pages(), map.moved_pages()), (16 - free.len() as u64, moved.count() as u64));
    }
}

#[test]
fn a_write_back_has_the_last_data_that_each_byte_was_given() {
    let mut cache = Cache::new(64, 16).unwrap();
    cache.write(piece(0x41, 3), Some(&[1, 2, 3]));
    cache.write(piece(0x43, 2), None);
    let line = cache.write(piece(0x80, 1), Some(&[9])).write_back.unwrap();
    let (given, bytes) = line.given.unwrap();
    assert_eq!(
        (line.address, line.dirty, given, &bytes[1..3]),
        (0x40, 0b11110, 0b110, &[1, 2][..])
    );
}

#[test]
fn identity_refuses_and_first_touch_packs() {
    let mut identity = PageMap::new(Mapping::Identity, 4096, 8192).unwrap();
    let results = [4095, 4096, 12287, 12288].map(|address| identity.translate(address));
    assert_eq!(results, [Err(MapError::Outside), Ok(4096), Ok(12287), Err(MapError::Outside)]);

    let mut packed = PageMap::new(Mapping::FirstTouch, 0, 3 * 4096).unwrap();
    let results = [u64::MAX, 4096, 0, u64::MAX, 8192].map(|address| packed.translate(address));
    assert_eq!(results, [Ok(4095), Ok(4096), Ok(8192), Ok(4095), Err(MapError::Full)]);
}

fn accesses(workload: &Workload) -> Vec<Access> {
    let mut trace = workload.trace().unwrap();
    let mut chunk = Chunk::new();
    let mut all = Vec::<Access>::new();
    while trace.fill(&mut chunk).unwrap() {
        all.extend(chunk.accesses());
    }
    let counted = all.iter().filter(|access| access.kind().moves_data()).count() as u64;
    assert!(trace.total_accesses().is_none_or(|length| length == counted));
    all
}

#[test]
fn strides_visit_every_line_once_in_each_round() {
    for (stride_lines, round) in [(1, [0, 1, 2, 3, 4]), (2, [0, 2, 4, 1, 3]), (9, [0, 1, 2, 3, 4])]
    {
        let mut workload = Workload::new(Pattern::Stride, 5 * 64);
        workload.stride_bytes = stride_lines * 64;
        workload.accesses = Some(10);
        let lines: Vec<_> =
            accesses(&workload).iter().map(|access| access.address() / 64).collect();
        assert_eq!(lines, round.repeat(2));
    }
}

#[test]
fn workloads_keep_to_their_footprint_mix_and_seed() {
    for pattern in &Pattern::ALL[..4] {
        let mut workload = Workload::new(*pattern, 1000 * 64);
        workload.base = 1 << 30;
        workload.accesses = Some(50_000);
        workload.prefill = true;
        let all = accesses(&workload);
        let (prefill, measured) = all.split_at(1000);
        assert!(prefill.iter().all(|access| access.kind() == Kind::Write));

        let mut visits = [0; 1000];
        for access in measured {
            visits[(access.address() - (1 << 30)) as usize / 64] += 1;
        }
        // The first of 1,000 ranks at exponent 0.99 has a chance of 0.129.
        let hottest = if *pattern == Pattern::Zipf { 6100..6800 } else { 50..90 };
        assert!(hottest.contains(visits.iter().max().unwrap()), "{pattern}");
        let reads = measured.iter().filter(|access| access.kind() == Kind::Read).count();
        assert!((34_500..35_500).contains(&reads), "{pattern}: {reads}");

        assert_eq!(accesses(&workload), all);
        workload.seed = 1;
        assert_ne!(accesses(&workload), all);
    }
}

#[test]
fn a_repetitive_traversal_visits_the_same_lines_on_every_pass() {
    let mut workload = Workload::new(Pattern::Rst, 1024);
    workload.stride_bytes = 256;
    workload.accesses = Some(6);
    assert!(
        accesses(&workload).iter().map(|access| access.address()).eq([0, 256, 512, 768, 0, 256])
    );
}

#[test]
fn a_program_keeps_to_its_footprint_and_starts_again_to_reach_its_length() {
    for pattern in Pattern::ALL.iter().filter(|pattern| pattern.is_program()) {
        let mut workload = Workload::new(*pattern, 64 << 10);
        workload.base = 1 << 30;
        let job = accesses(&workload);
        workload.accesses = Some(job.len() as u64 + 5000);
        let longer = accesses(&workload);

        assert!(longer.starts_with(&job), "{pattern}");
        assert_eq!(
            longer.iter().filter(|access| access.kind().moves_data()).count(),
            job.len() + 5000
        );
        assert!(
            longer
                .iter()
                .all(|access| ((1 << 30)..(1 << 30) + (64 << 10)).contains(&access.address()))
        );
        let is_durable = ["array", "btree", "hash", "queue", "rbtree"].contains(&pattern.name());
        assert_eq!(job.iter().any(|access| access.kind() == Kind::Flush), is_durable, "{pattern}");
    }
}
