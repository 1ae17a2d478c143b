//! From a trace to a report.

use std::fmt::Write;
use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sealmem_engine::integrity_tree::{self, Nodes, Policy, Trusted};
use sealmem_engine::{LineAddr, Scheme, Update};
use sealmem_replay::{Error, Replay, Report, Settings};
use sealmem_trace::{Pattern, Trace};

/// `keys` is assignments with spaces between them, over both schemes on the `sgx` machine.
fn settings(keys: &str) -> Settings {
    let mut settings = Settings::new();
    for assignment in format!("scheme=none,sgx machine=sgx jobs=1 {keys}").split_whitespace() {
        let (key, value) = assignment.split_once('=').unwrap();
        settings.set(key, value).unwrap();
    }
    settings
}

fn start(text: &str, keys: &str) -> Replay {
    let trace = Trace::from_reader("input", Cursor::new(text.to_owned()), None).unwrap();
    Replay::new(trace, &settings(keys)).unwrap()
}

fn run(text: &str, keys: &str) -> Report {
    let report = start(text, keys).run().unwrap();
    assert!(report.passed(), "{report}");
    assert!(report.complete, "{report}");
    report
}

fn requests(report: &Report) -> (u64, u64) {
    (report.runs[1].reads, report.runs[1].writes)
}

/// The bytes at `address` in the memory of `none`, after the whole trace.
fn plaintext(text: &str, keys: &str, address: u64) -> [u8; 64] {
    let mut replay = start(text, keys);
    while replay.step().unwrap() {}
    assert!(replay.finish().unwrap().passed());
    *replay.stores_mut().next().unwrap().get(LineAddr::containing(address)).as_bytes()
}

#[test]
fn a_tiny_trace_has_the_traffic_that_the_tree_dictates() {
    // The first write misses the version, L0, L1 and L2, reads its tag line, and writes data and tag.
    // The read at 0x40 hits the version. The one at 0x200 misses its version and hits L0. The write
    // of 8 bytes hits, and has to read the old data too. Nothing is evicted.
    let report = run("#sealmem 1\nW 0\nR 0x40\nR 0x200\nW 0x8 8\n", "");
    let [none, sgx] = &report.runs[..] else { panic!() };
    assert_eq!(
        (none.traffic.data_reads, none.traffic.data_writes, none.traffic.total()),
        (3, 2, 5)
    );
    let traffic = sgx.traffic;
    assert_eq!((traffic.data_reads, traffic.data_writes), (3, 2));
    assert_eq!((traffic.mac_reads, traffic.mac_writes), (4, 2));
    assert_eq!((traffic.tree_reads, traffic.tree_writes), (5, 0));
    let levels: Vec<_> =
        sgx.levels.iter().map(|level| (&*level.name, level.reads, level.cache.hits)).collect();
    assert_eq!(levels, [("version", 2, 2), ("L0", 1, 1), ("L1", 1, 0), ("L2", 1, 0)]);
    assert_eq!(
        (sgx.metadata_cache.hit_rate, none.metadata_cache.hit_rate),
        (Some(3.0 / 8.0), None)
    );
    assert_eq!((sgx.blank_reads, sgx.dirty_metadata_at_end, report.lines_read_back), (2, 1, 1));
    assert_eq!((sgx.pads, sgx.data_tags, sgx.tree_hashes, sgx.amplification), (5, 5, 5, Some(4.0)));
}

#[test]
fn only_a_cpu_level_trace_gets_a_cache_unless_one_is_asked_for() {
    let cpu = " L 3c,8\n S 40,4\nI  00,4\n";
    let memory = "R 0x3c 8\nW 0x40 4\nR 0 4\n";
    assert_eq!(requests(&run(cpu, "")), (2, 0));
    assert_eq!(requests(&run(cpu, "llc.size=off")), (3, 1));
    assert_eq!(requests(&run(memory, "")), (3, 1));
    assert_eq!(requests(&run(memory, "llc.size=64")), (3, 1));

    let report = run(memory, "llc.size=1MiB");
    let llc = report.llc.unwrap();
    assert_eq!((requests(&report), llc.hits, llc.misses, llc.dirty_at_end), ((2, 0), 2, 2, 1));
    assert_eq!(requests(&run("W 0\nF 0\nF 0\nR 0\n", "llc.size=1MiB")), (2, 1));
}

#[test]
fn writes_carry_the_traces_data_with_or_without_a_cache() {
    let text = "W 0x3e 4 a1a2a3a4\nF 0x40\nW 0x41 2\nW 0x44 1 b1\nR 0x40\n";
    for keys in ["", "llc.size=4KiB"] {
        assert_eq!(plaintext(text, keys, 0)[61..], [0, 0xa1, 0xa2]);
        let line = plaintext(text, keys, 0x40);
        assert_eq!((line[0], &line[3..6]), (0xa3, &[0, 0xb1, 0][..]));
        assert_ne!(line[1..3], [0xa4, 0]);
    }
}

#[test]
fn derived_data_depends_on_seed_address_and_count() {
    let mut lines = vec![
        plaintext("W 0\n", "", 0),
        plaintext("W 0\n", "seed=1", 0),
        plaintext("W 64\n", "", 64),
        plaintext("W 0\nW 0\n", "", 0),
        [0; 64],
    ];
    lines.sort_unstable();
    lines.dedup();
    assert_eq!(lines.len(), 5);
}

#[test]
fn addresses_never_alias() {
    for text in
        ["0x1000 W\n0x40001000 R\n", "0x40 W\n0x100000040 R\n", "0x40 W\n0xffffffffffffffc0 R\n"]
    {
        for map in ["auto", "first-touch"] {
            let report = run(text, &format!("memory.size=1GiB map={map}"));
            assert_eq!((report.pages.used, report.runs[1].blank_reads), (2, 1));
        }
        let error = start(text, "memory.size=1GiB map=identity").run().unwrap_err();
        assert!(error.to_string().starts_with("input, line 2: the access at 0x"), "{error}");
    }
    let error = start("R 0\nR 4096\nR 8192\n", "memory.size=8KiB").run().unwrap_err().to_string();
    assert!(error.contains("line 3"), "{error}");
    assert!(error.contains("--size"), "{error}");
}

#[test]
fn addresses_outside_the_region_can_pass_through() {
    let keys = "map=identity memory.pass_through=on memory.base=0x80000000";
    let report = run("W 0x40\nR 0x40\nW 0x80000040\n", keys);
    assert_eq!((report.runs[1].traffic.data_writes, report.runs[1].traffic.mac_writes), (2, 1));
    let error = start("R 0x40\nR 0x86000000\n", keys).run().unwrap_err();
    assert!(matches!(error, Error::Unplayable { .. }));
    assert!(error.to_string().contains("record 2"));
}

#[test]
fn the_warm_up_fills_the_caches_and_the_limit_counts_after_it() {
    let text = "W 0\nF 0\nR 64\nR 128\nW 192\nR 256\n";
    let report = run(text, "warmup=2 limit=2");
    assert_eq!((requests(&report), report.measured_accesses, report.trace.records), ((1, 1), 2, 5));
    assert_eq!(report.runs[1].traffic.tree_reads, 0);

    let report = run(text, "warmup=10");
    assert_eq!(
        (requests(&report), report.trace.accesses, report.runs[1].amplification),
        ((0, 0), 5, None)
    );
    assert!(report.notes.iter().any(|note| note.contains("warm-up used all 5 accesses")));
}

#[test]
fn a_trace_that_moves_no_data_is_refused() {
    assert!(start("F 0\n", "").run().unwrap_err().to_string().contains("no accesses"));
}

#[test]
fn tampering_is_a_mismatch_without_protection_and_a_violation_with_it() {
    let mut replay = start(&format!("W 0x40\n{}R 0x40\n", "R 0x80\n".repeat(100_000)), "");
    while replay.accesses() < 3000 {
        replay.step().unwrap();
    }
    for store in replay.stores_mut() {
        store.get_mut(LineAddr::containing(0x40)).unwrap().as_bytes_mut()[9] ^= 4;
    }
    let report = replay.run().unwrap();
    let outcomes: Vec<_> = report.runs.iter().map(|run| (run.mismatches, run.violations)).collect();
    assert_eq!((outcomes, report.passed()), (vec![(2, 0), (0, 1)], false));
    for run in &report.runs {
        let failure = run.failure.as_ref().unwrap();
        assert!(failure.starts_with("at record 100002"), "{failure}");
        assert!(failure.contains("0x40"), "{failure}");
    }
    assert!(report.to_string().contains("FAILED: sgx"));
}

#[test]
fn the_final_check_verifies_the_tree_from_memory() {
    let settings =
        settings("scheme=sgx metadata_cache.size=512 workload.read_fraction=0 limit=4096");
    let mut replay =
        Replay::new(settings.workload(Pattern::Sequential).unwrap(), &settings).unwrap();
    while replay.step().unwrap() {}
    let first_versions = LineAddr::containing(0x600_0040);
    replay
        .stores_mut()
        .for_each(|store| store.get_mut(first_versions).unwrap().as_bytes_mut()[0] ^= 1);
    let failure = replay.finish().unwrap().runs[0].failure.clone().unwrap();
    assert!(failure.contains("final check"), "{failure}");
    assert!(failure.contains("version line"), "{failure}");
}

#[test]
fn a_replay_that_is_stopped_reports_what_it_played() {
    let settings = settings("workload.accesses=1M");
    let mut replay = Replay::new(settings.workload(Pattern::Zipf).unwrap(), &settings).unwrap();
    replay.step().unwrap();
    let report = replay.finish().unwrap();
    let (reads, writes) = requests(&report);
    assert!(!report.complete);
    assert!(reads > 0);
    assert!(report.passed());
    assert_eq!(reads + writes, report.trace.accesses);
    assert!(!replay.step().unwrap());
}

#[test]
fn passing_the_memory_budget_is_an_error() {
    let settings = settings("max_memory=8MiB");
    let replay = Replay::new(settings.workload(Pattern::Random).unwrap(), &settings).unwrap();
    assert!(matches!(replay.run(), Err(Error::Budget { max_memory_bytes: 0x80_0000, .. })));
}

#[test]
fn threads_change_nothing() {
    let [alone, together] = ["jobs=1", "jobs=3"].map(|jobs| {
        let settings =
            settings(&format!("{jobs} scheme=all warmup=20001 limit=30003 llc.size=64KiB"));
        let trace = settings.workload(Pattern::Zipf).unwrap();
        let mut json = serde_json::json!(Replay::new(trace, &settings).unwrap().run().unwrap());
        json["host"].take();
        json
    });
    assert!(alone["runs"][6]["traffic"]["tree_writes"].as_u64() > Some(0));
    assert_eq!(alone, together);
}

#[test]
fn a_timer_that_reads_a_log_agrees_with_one_that_observes_the_memory() {
    let settings = settings("scheme=all warmup=1001 limit=4000 metadata_cache.size=8KiB");
    let trace = || settings.workload(Pattern::Zipf).unwrap();
    let logged = Replay::new(trace(), &settings).unwrap().run().unwrap();
    let observed = Replay::keeping_traffic(trace(), &settings).unwrap().run().unwrap();
    for (logged, observed) in logged.runs.iter().zip(&observed.runs) {
        assert!(logged.timing.is_some());
        assert_eq!(serde_json::json!(logged), serde_json::json!(observed));
    }
}

#[test]
fn traffic_is_handed_over_a_batch_at_a_time() {
    let settings = settings("scheme=none limit=100k");
    let trace = settings.workload(Pattern::Random).unwrap();
    let mut replay = Replay::keeping_traffic(trace, &settings).unwrap();
    replay.step().unwrap();
    assert!((1..=4096).contains(&replay.take_traffic()[0].len()));
}

/// A policy with a bug: after so many write-backs, it stores a node and does not tell its parent.
#[derive(Clone, Debug)]
struct Forgetful {
    sound_write_backs: u32,
}

impl Policy for Forgetful {
    fn write_back(
        &mut self,
        tree: &mut dyn Nodes,
        node: Trusted,
    ) -> Result<(), integrity_tree::Error> {
        if self.sound_write_backs == 0 {
            return tree.store(node);
        }
        self.sound_write_backs -= 1;
        tree.commit(node).map(drop)
    }
}

#[test]
fn a_deferred_check_fails_where_an_immediate_one_does_on_any_threads() {
    let run = |jobs: u32, defers: bool| {
        let mut settings = settings(&format!("jobs={jobs} limit=40k metadata_cache.size=4KiB"));
        let update =
            Update::declaring("forgetful", |_, _, _| Ok(Forgetful { sound_write_backs: 3000 }));
        let scheme =
            Scheme::named("bmt-lazy").unwrap().variant("forgetful", |parts| parts.update = update);
        settings.add_scheme(scheme).set("scheme", "forgetful").unwrap();
        let mut replay = Replay::new(settings.workload(Pattern::Zipf).unwrap(), &settings).unwrap();
        if !defers {
            // Once an adversary has had the stores, every check is made at once.
            assert_eq!(replay.stores_mut().count(), 1);
        }
        serde_json::json!(replay.run().unwrap().runs[0])
    };
    let deferred = run(1, true);
    assert_eq!(deferred["violations"], 1);
    assert_eq!(deferred["failure"], run(1, false)["failure"]);
    assert_eq!(deferred, run(3, true));
}

#[test]
fn a_name_stays_text_in_a_spreadsheet() {
    let trace = Trace::from_reader("=1+1,\"x\"", &b"R 0\n"[..], None).unwrap();
    let report = Replay::new(trace, &settings("")).unwrap().run().unwrap();
    let mut out = Vec::new();
    report.write_csv(&mut out).unwrap();
    let rows: Vec<_> = csv::Reader::from_reader(&out[..]).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[1][0], &rows[1][1]), (2, "sgx", "'=1+1,\"x\""));
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_byte_that_a_trace_gives_reaches_memory(
        steps in prop::collection::vec((0..5u8, 0..1900usize, 1..140usize, 1..=255u8), 1..120),
        llc in prop::sample::select(vec!["off", "64", "512"]),
    ) {
        // What each byte was last given, if its last write had data.
        let mut text = String::from("#sealmem 1\nR 0\n");
        let mut given = [None; 2048];
        for (operation, address, size, byte) in steps {
            match operation {
                0 => writeln!(text, "R {address} {size}"),
                1 => writeln!(text, "F {address}"),
                2 => writeln!(text, "W {address} {size}"),
                _ => writeln!(text, "W {address} {size} {}", format!("{byte:02x}").repeat(size)),
            }?;
            if operation >= 2 {
                given[address..address + size].fill((operation > 2).then_some(byte));
            }
        }
        let mut replay = start(&text, &format!("llc.size={llc} metadata_cache.size=64 metadata_cache.ways=1"));
        while replay.step()? {}
        prop_assert!(replay.finish()?.passed());
        let plain = replay.stores_mut().next().unwrap();
        for (address, byte) in (0..).zip(given).filter_map(|(at, byte)| Some((at, byte?))) {
            prop_assert_eq!(plain.get(LineAddr::containing(address)).as_bytes()[address as usize % 64], byte);
        }
    }
}
