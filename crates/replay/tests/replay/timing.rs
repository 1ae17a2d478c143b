//! The core, the cryptography and the tree's controllers against [arithmetic](crate::arithmetic).

use sealmem_replay::{Machine, Replay, Settings};
use sealmem_trace::{Pattern, Sharing, Trace};

use crate::arithmetic::{cores, replay, settings, timing};

/// Two lines under different L2 nodes, whose data, MACs and nodes are all in different banks.
const A: u64 = 0xa000;
const B: u64 = 0x4b000;

#[test]
fn a_cold_read_waits_for_its_path_to_be_verified() {
    // The data, its MAC and all nodes come together, at 60.
    for (keys, latency) in [
        // The pad is made once the counters are there.
        ("scheme=encrypt-only", 60 + 40),
        // One unit hashes the three from the top down.
        ("scheme=bmt-eager", 60 + 3 * 80),
        // With a unit for each, or a stage for each, they take as long as the data's own MAC.
        ("scheme=bmt-eager controller.hash_units=3", 60 + 80),
        ("scheme=hmt controller.kind=dataflow", 60 + 80),
        // The MEE has four nodes, and its tags take an AES.
        ("scheme=sgx", 60 + 4 * 40),
    ] {
        assert_eq!(timing(&format!("R {A}\n"), keys).cycles, latency, "{keys}");
    }
}

#[test]
fn the_dataflow_controller_overlaps_walks_as_far_as_its_tables_allow() {
    // Two cold reads under different L2 nodes. The first has its L2 hashed at 140.
    for (keys, cycles) in [
        // The second's nodes come while the first's are hashed, and it follows through the stages.
        ("", 140 + 80),
        // It cannot even fetch until the first is verified.
        ("controller.ids=1", 140 + 60 + 80),
        ("controller.buffers=1", 140 + 60 + 80),
        // The first is done at 300, and then the second fetches and hashes all three.
        ("controller.kind=serial", 300 + 60 + 3 * 80),
    ] {
        let keys = format!("scheme=hmt controller.kind=dataflow core.outstanding=2 {keys}");
        assert_eq!(timing(&format!("R {A}\nR {B}\n"), &keys).cycles, cycles, "{keys}");
    }
}

#[test]
fn the_overlapped_controller_is_bound_by_its_walks_and_its_one_pool_of_units() {
    // The same two reads, whose lines come at 60 and at 61.
    for (keys, cycles) in [
        // With a unit for each hash, neither waits.
        ("controller.hash_units=6", 61 + 80),
        // One unit has six hashes to do, and they are charged from the first request's issue.
        ("controller.hash_units=1", 6 * 80),
        // The second cannot fetch its nodes until the first is verified, at 140.
        ("controller.hash_units=6 controller.ids=1", 140 + 60 + 80),
    ] {
        let keys = format!("scheme=bmt-lazy core.outstanding=2 {keys}");
        assert_eq!(timing(&format!("R {A}\nR {B}\n"), &keys).cycles, cycles, "{keys}");
    }
}

#[test]
fn on_random_requests_no_scheme_beats_one_with_clearly_less_traffic() {
    let mut settings = Settings::new();
    settings.set("scheme", "all").unwrap().set("limit", "20k").unwrap();
    let workload = settings.workload(Pattern::Random).unwrap();
    let runs = Replay::new(workload, &settings).unwrap().run().unwrap().runs;
    let rows_opened = |run: &sealmem_replay::Run| {
        run.traffic.total() as f64 * (1.0 - run.timing.as_ref().unwrap().row_hit_rate.unwrap())
    };
    let mut pairs = 0;
    for lighter in &runs {
        for heavier in &runs {
            // Within a tenth, the latency of a tree's own hashes may decide. And a line in an open row costs
            // little: `sgx` keeps its MACs beside its counters, and so beats `synergy`.
            if heavier.traffic.total() * 10 > lighter.traffic.total() * 11
                && rows_opened(heavier) > rows_opened(lighter)
            {
                let is_faster = lighter.timing.as_ref().unwrap().cycles
                    < heavier.timing.as_ref().unwrap().cycles;
                assert!(is_faster, "{} beats {}", heavier.scheme, lighter.scheme);
                pairs += 1;
            }
        }
    }
    assert!(pairs > 80, "{pairs}");
}

#[test]
fn there_is_no_slowdown_over_a_baseline_that_only_queued_its_writes() {
    let writes =
        |count: u64| String::from_iter((0..count).map(|line| format!("W {}\n", line * 64)));
    let few = replay(&writes(20), "scheme=sgx");
    assert_eq!(few.runs[0].timing.as_ref().unwrap().slowdown, None);
    assert!(few.warnings[0].contains("no slowdown"), "{:?}", few.warnings);
    for text in [writes(200), "R 0\n".to_owned()] {
        assert!(timing(&text, "scheme=sgx").slowdown.unwrap() > 1.0);
    }
}

#[test]
fn a_node_in_a_speculative_buffer_is_used_at_once_but_not_trusted_until_it_is_verified() {
    // With hashes of 400 the leaf is there at 60 and trusted at 460. The write's pad waits for that,
    // and it fetches no node again.
    let keys = "scheme=hmt controller.kind=dataflow core.outstanding=2 crypto.hash_cycles=400 mac.function=polyval";
    let report = replay(&format!("R {A}\nW {}\n", A + 64), keys);
    assert_eq!(report.runs[0].traffic.tree_reads, 3);
    assert_eq!(report.runs[0].timing.as_ref().unwrap().cycles, 60 + 400 + 40 + 40);
}

#[test]
fn a_write_waits_only_for_its_critical_path() {
    // A read has cached the path. The write's own pad and MAC take 40 + 80.
    for (keys, latency) in [
        ("scheme=bmt-eager", 3 * 80),
        // The tags of a counter tree do not wait for each other, given the units.
        ("scheme=sit-eager", 3 * 80),
        ("scheme=sit-eager controller.hash_units=3", 120),
        ("scheme=bmt-eager controller.hash_units=3", 3 * 80),
        ("scheme=hermes", 120),
        ("scheme=scue", 120),
        ("scheme=scue write_queue.pre_update=false", 120 + 4),
    ] {
        let timing = timing(&format!("R {A}\nW {A}\n"), &format!("warmup=1 {keys}"));
        assert_eq!(
            (timing.cycles, timing.mean_write_latency),
            (latency, Some(latency as f64)),
            "{keys}"
        );
    }
}

#[test]
fn each_mispredicted_root_counter_is_counted_with_its_stall() {
    // The root's counters take 256 KiB each.
    let run = &replay("W 0\nW 64\nW 0x40000\nW 0x40040\nW 0\n", "scheme=scue").runs[0];
    assert_eq!((run.mispredicted_tags, run.timing.as_ref().unwrap().tag_stall_cycles), (2, 2 * 4));
}

#[test]
fn the_core_follows_instructions_time_stamps_and_flushes() {
    // Four instructions a cycle: the reads are due at 100 and 200. The first is answered at 160, and the
    // window lets the core run on only until 132, so it loses 28.
    let gaps = "399 6400\n399 12800\n";
    let narrow = timing(gaps, "scheme=none core.outstanding=4");
    assert_eq!((narrow.cycles, narrow.ipc), (200 + 28 + 60, Some(800.0 / 288.0)));
    assert_eq!(timing(gaps, "scheme=none core.outstanding=4 core.window=240").cycles, 200 + 60);
    // Four nodes are missed: both leaves, and the L1 and L2 that they share.
    assert_eq!(replay(gaps, "scheme=hmt").runs[0].metadata_mpki, Some(4.0 / 800.0 * 1000.0));

    let stamps = timing("0x0 READ 1000\n0x40 READ 1100\n", "scheme=none core.cycles_per_stamp=2");
    assert_eq!((stamps.cycles, stamps.ipc), (200 + 60, None));

    // The write commits at 100, when its counters have come and its pad is made. So does the read,
    // unless a flush holds it back until then.
    let keys = "scheme=encrypt-only core.outstanding=4";
    assert_eq!(timing("W 0\nR 64\n", keys).cycles, 100);
    assert_eq!(timing("W 0\nF 0\nR 64\n", keys).cycles, 100 + 60);
}

#[test]
fn the_warm_up_and_the_limit_count_accesses_or_instructions() {
    let trace = "99 6400\n".repeat(10);
    for (keys, accesses) in
        [("warmup=2 limit=3", 3), ("warmup=250i limit=0.5ki", 5), ("warmup=800instr", 2)]
    {
        let report = replay(&trace, keys);
        assert_eq!(
            (report.measured_accesses, report.runs[0].reads),
            (accesses, accesses),
            "{keys}"
        );
        assert_eq!(report.measured_instructions, Some(100 * accesses), "{keys}");
    }
    for text in ["R 0\n", "0x1: R 0x40\n"] {
        let trace = Trace::from_reader("bare", text.as_bytes(), None).unwrap();
        let error = Replay::new(trace, &settings("limit=5i")).and_then(Replay::run).unwrap_err();
        assert!(error.to_string().contains("bare counts no instructions"), "{error}");
    }
}

#[test]
fn absurd_times_neither_overflow_nor_run_backwards() {
    let gaps = format!("{} 6400\n", u64::MAX).repeat(3);
    let stamps = format!("0x0 READ 500\n0x40 WRITE {}\n0x80 READ 3\n", u64::MAX);
    for text in [gaps, stamps] {
        assert!(
            replay(&text, "scheme=all")
                .runs
                .iter()
                .all(|run| run.timing.as_ref().unwrap().cycles > 1 << 55)
        );
    }
}

#[test]
fn on_every_machine_none_is_the_baseline_and_timing_changes_no_count() {
    for machine in Machine::ALL {
        let [mut timed, untimed] = ["on", "off"].map(|timing| {
            let mut settings = Settings::new();
            settings.set("machine", machine.name()).unwrap().set("timing", timing).unwrap();
            settings
                .read_toml("keys", "scheme = 'all'\nwarmup = 500\nlimit = 1500\nllc.size = 'off'")
                .unwrap();
            Replay::new(settings.workload(Pattern::Hash).unwrap(), &settings)
                .unwrap()
                .run()
                .unwrap()
                .runs
        });
        for run in &mut timed {
            let slowdown = run.timing.take().unwrap().slowdown.unwrap();
            assert_eq!(slowdown.total_cmp(&1.0).is_gt(), run.scheme != "none", "{}", run.scheme);
            assert!(slowdown >= 1.0);
            run.energy = None;
            run.wear = None;
        }
        assert_eq!(serde_json::json!(timed), serde_json::json!(untimed));
    }
}

#[test]
fn a_scheme_that_stops_early_has_no_time() {
    let run = &replay(&"W 0\n".repeat(9), "scheme=bmt-lazy counters.format=mono:8x3").runs[0];
    assert!(run.timing.is_none());
    assert!(run.failure.as_ref().unwrap().contains("wider counters"));
}

#[test]
fn cores_share_the_dataflow_controller_with_their_walks_in_flight_together() {
    // Each core waits for its one read. The second's nodes come while the first's are hashed.
    let traces = [format!("R {A}\n"), format!("R {B}\n")];
    let trace = cores(&[&traces[0], &traces[1]], Sharing::Threads);
    let settings = settings("scheme=hmt controller.kind=dataflow map=identity");
    let report = Replay::new(trace, &settings).unwrap().run().unwrap();
    assert_eq!(report.runs[0].timing.as_ref().unwrap().cycles, 140 + 80);
}

#[test]
fn a_hit_passes_a_miss_in_the_dataflow_controller() {
    // With hashes of 400 the miss is verified at 460. The hit, issued a cycle later, needs only its data and an AES.
    let keys = "scheme=hmt controller.kind=dataflow core.outstanding=2 crypto.hash_cycles=400 mac.function=polyval warmup=1";
    let timing = timing(&format!("R {A}\nR {B}\nR {}\n", A + 512), keys);
    assert_eq!(timing.cycles, 60 + 400);
    assert_eq!(timing.mean_read_latency, Some((460.0 + 60.0 + 40.0) / 2.0));
}

#[test]
fn a_serial_controller_that_prefetches_reads_cached_ancestors_too() {
    // The second read misses only its leaf. Its L1 and L2 are read again, from rows that are still open.
    let text = format!("R {A}\nR {}\n", A + 4096);
    let row_hits = |keys: &str| {
        let keys = format!("scheme=bmt-lazy controller.kind=serial warmup=1 {keys}");
        timing(&text, &keys).row_hit_rate
    };
    assert_eq!(row_hits("controller.prefetch=false"), Some(0.0));
    assert_eq!(row_hits("controller.prefetch=true"), Some(2.0 / 5.0));
}

#[test]
fn a_scheme_that_the_dataflow_controller_cannot_run_gets_the_overlapped_one() {
    let report =
        replay(&format!("R {A}\n"), "scheme=sgx,hmt controller.kind=dataflow controller.buffers=4");
    let described = report.describe_controller().unwrap();
    assert!(described.ends_with("overlapped for sgx; dataflow for hmt"), "{described}");
}
