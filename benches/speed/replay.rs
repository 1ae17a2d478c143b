//! Whole replays: 70% reads over all 96 MiB of the `sgx` machine, with every line written before, so
//! that no read skips its cryptography. The time includes making the accesses and checking them.

use sealmem::replay::{Replay, Settings};
use sealmem::trace::{Chunk, Kind, Pattern, Workload};
use sealmem::{Batch, Config, Scheme, SecureMemory};

use crate::cipher::GCM_LINE;
use crate::ratios::Bench;

const LINES: u64 = (96 << 20) / 64;
/// A whole number of the replay's steps.
const ACCESSES: u64 = 1 << 16;
const PATTERNS: [Pattern; 2] = [Pattern::Sequential, Pattern::Random];

pub(crate) fn run(bench: &mut Bench) {
    for pattern in PATTERNS {
        let untimed = format!("{pattern}/sgx");
        let timed = format!("timed/{pattern}");
        let setup = || [true, false].map(|is_timed| filled("sgx", pattern, is_timed));
        bench.time_in_turn([&timed, &untimed], ACCESSES, setup, |rivals, rival| {
            play_on(&mut rivals[rival])
        });
        bench.compare(&untimed, GCM_LINE);
        bench.compare(&timed, &untimed);
    }
    for pattern in PATTERNS {
        let name = format!("engine/{pattern}");
        engine_alone(bench, &name, pattern);
        bench.compare(&name, GCM_LINE);
    }
    for pattern in PATTERNS {
        for scheme in Scheme::all().iter().map(Scheme::name).filter(|name| *name != "sgx") {
            let name = format!("{pattern}/{scheme}");
            bench.time(&name, ACCESSES, || filled(scheme, pattern, false), play_on);
            bench.compare(&name, GCM_LINE);
        }
    }
}

fn filled(scheme: &str, pattern: Pattern, is_timed: bool) -> Replay {
    let mut settings = Settings::new();
    let keys = "machine = 'sgx'\njobs = 1\nworkload = { prefill = true, accesses = '1000G' }";
    settings.read_toml("the benchmark", keys).unwrap();
    settings.set("scheme", scheme).unwrap().set("timing", is_timed).unwrap();
    let mut replay = Replay::new(settings.workload(pattern).unwrap(), &settings).unwrap();
    play_until(&mut replay, LINES);
    replay
}

fn play_on(replay: &mut Replay) {
    play_until(replay, replay.accesses() + ACCESSES);
}

/// The same accesses on `sgx`, in batches that were made beforehand, with no counts and no check.
fn engine_alone(bench: &mut Bench, name: &str, pattern: Pattern) {
    let setup = || {
        let mut memory = SecureMemory::new(Config::new(Scheme::sgx(), LINES * 64)).unwrap();
        (0..LINES).for_each(|line| memory.write(line * 64, &[1; 64]).unwrap());
        let mut workload = Workload::new(pattern, LINES * 64);
        workload.accesses = Some(LINES);
        let mut trace = workload.trace().unwrap();
        let mut chunk = Chunk::new();
        let mut batches = Vec::new();
        while trace.fill(&mut chunk).unwrap() {
            let mut batch = Batch::new();
            for access in chunk.accesses() {
                match access.kind() {
                    Kind::Write => batch.write(access.address(), &[2; 64]),
                    _ => _ = batch.read(access.address(), 64),
                }
            }
            batches.push(batch);
        }
        (memory, batches, Vec::new())
    };
    bench.time(name, LINES, setup, |(memory, batches, output)| {
        batches.iter().for_each(|batch| memory.execute(batch, output).unwrap());
    });
}

fn play_until(replay: &mut Replay, accesses: u64) {
    while replay.accesses() < accesses {
        assert!(replay.step().unwrap());
    }
}
