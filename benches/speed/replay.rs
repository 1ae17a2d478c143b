//! Whole replays: 70% reads over all 96 MiB of the `sgx` machine, with every line written before, so
//! that no read skips its cryptography. The time includes making the accesses and checking them.

use sealmem::Scheme;
use sealmem::replay::{Replay, Settings};
use sealmem::trace::Pattern;

use crate::cipher::GCM_LINE;
use crate::ratios::Bench;

const LINES: u64 = (96 << 20) / 64;
/// A whole number of the replay's steps.
const ACCESSES: u64 = 1 << 13;
const PATTERNS: [Pattern; 2] = [Pattern::Sequential, Pattern::Random];

pub(crate) fn run(bench: &mut Bench) {
    for pattern in PATTERNS {
        let (untimed, timed) = (format!("{pattern}/sgx"), format!("timed/{pattern}"));
        time(bench, &untimed, ("sgx", pattern, false));
        bench.compare(&untimed, GCM_LINE);
        time(bench, &timed, ("sgx", pattern, true));
        bench.compare(&timed, &untimed);
    }
    for pattern in PATTERNS {
        for scheme in Scheme::all().iter().map(Scheme::name).filter(|name| *name != "sgx") {
            let name = format!("{pattern}/{scheme}");
            time(bench, &name, (scheme, pattern, false));
            bench.compare(&name, GCM_LINE);
        }
    }
}

fn time(bench: &mut Bench, name: &str, (scheme, pattern, is_timed): (&str, Pattern, bool)) {
    let setup = || {
        let mut settings = Settings::new();
        let keys = "machine = 'sgx'\njobs = 1\nworkload = { prefill = true, accesses = '1000G' }";
        settings.read_toml("the benchmark", keys).unwrap();
        settings.set("scheme", scheme).unwrap().set("timing", is_timed).unwrap();
        let mut replay = Replay::new(settings.workload(pattern).unwrap(), &settings).unwrap();
        play_until(&mut replay, LINES);
        (replay, LINES)
    };
    bench.time(name, ACCESSES, setup, |(replay, played)| {
        *played += ACCESSES;
        play_until(replay, *played);
    });
}

fn play_until(replay: &mut Replay, accesses: u64) {
    while replay.accesses() < accesses {
        assert!(replay.step().unwrap());
    }
}
