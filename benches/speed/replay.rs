//! Whole replays: 70% reads over all 96 MiB of the `sgx` machine, with every line written before, so
//! that no read skips its cryptography. The time includes making the accesses and checking them.

use sealmem::replay::{Replay, Settings};
use sealmem::trace::Pattern;

use crate::cipher::GCM_LINE;
use crate::ratios::Bench;

const LINES: u64 = (96 << 20) / 64;
/// A whole number of the replay's steps.
const ACCESSES: u64 = 1 << 16;

pub(crate) fn run(bench: &mut Bench) {
    for pattern in [Pattern::Sequential, Pattern::Random] {
        let name = format!("replay/{pattern}");
        let setup = || (prefilled(pattern), LINES);
        bench.time(&name, ACCESSES, setup, |(replay, played)| {
            *played += ACCESSES;
            play_until(replay, *played);
        });
        bench.compare(&name, GCM_LINE);
    }
}

fn prefilled(pattern: Pattern) -> Replay {
    let mut settings = Settings::new();
    let keys = "machine = 'sgx'\njobs = 1\nworkload = { prefill = true, accesses = '1000G' }";
    settings.read_toml("the benchmark", keys).unwrap();
    let mut replay = Replay::new(settings.workload(pattern).unwrap(), &settings).unwrap();
    play_until(&mut replay, LINES);
    replay
}

fn play_until(replay: &mut Replay, accesses: u64) {
    while replay.accesses() < accesses {
        assert!(replay.step().unwrap());
    }
}
