//! HMT in a whole machine, against HERMES.

use rayon::prelude::*;
use sealmem_charts::{Bars, Series};
use sealmem_replay::Run;
use sealmem_trace::Pattern;

use crate::claim::{Claim, Trend, Unit, times};
use crate::context::{Context, Load};
use crate::results::{self, Results, cycles, geometric_mean};
use crate::{Error, Experiment};

/// The runs of [`replay_systems`]. HMT has either kind of counter cache.
const HERMES: usize = 0;
const WRITE_THROUGH: usize = 1;
const WRITE_BACK: usize = 2;
/// The further experiment for a difference: a request waits for the update before it.
const NO_BACKLOG: &str = "controller.backlog=1";

pub(super) fn benchmarks(context: &Context) -> Result<Vec<Experiment>, Error> {
    let method = "On the machine fpga. Our own kernels stand in for STREAM, DSPStone and BEEBS, at \
                  16, 32, 12 and 32 MiB. The paper has 128 MiB where we have 32, which would take four times as long. The faster of HMT's two counter caches is \
                  compared. Our hermes answers a write once its path is on chip and hashes in the \
                  background, as the paper describes. The paper does not say how many updates may be \
                  left in the background, so a backlog of 16 is our guess.";
    let mut figure = Experiment::new("Figure 10", method);
    let mut all = Results { names: Vec::new(), runs: Vec::new() };
    for (pattern, mebibytes, claim) in [
        (Pattern::Stream, 16, Claim::new("notably less", Trend::Below)),
        (Pattern::Fir, 32, Claim::new("down to 0.86x", Trend::Ratio(0.86))),
        (Pattern::Iir, 12, Claim::about_equal()),
        (Pattern::BinarySearch, 32, Claim::new("down to 0.88x", Trend::Ratio(0.88))),
    ] {
        let keys = format!("workload.footprint={}MiB", context.scale(mebibytes, 1));
        let runs = replay_systems(context, pattern, &keys)?;
        let what = format!("time over hermes's, {pattern}");
        let finding = figure.compare(what, claim, best_speed(&runs).recip());
        if finding.differs() {
            let shallow = replay_systems(context, pattern, &format!("{keys} {NO_BACKLOG}"))?;
            finding.explain(describe_backlog(&runs, best_speed(&shallow).recip()));
        }
        all.names.push(pattern.to_string());
        all.runs.push(runs);
    }
    let ratios = all.ratios(cycles, WRITE_BACK, WRITE_THROUGH);
    figure
        .compare(
            "time, write-back over write-through",
            Claim::about_equal(),
            geometric_mean(&ratios),
        )
        .explain(all.describe_spread(&ratios, Unit::Times));
    figure.chart("The benchmarks", bars_over_hermes(&all));
    Ok(vec![figure])
}

pub(super) fn patterns(context: &Context) -> Result<Vec<Experiment>, Error> {
    const SEQUENTIAL_READS: usize = 1;
    const RANDOM_WRITES: usize = 2;
    const WRITES: &str = "workload.read_fraction=0";
    const READS: &str = "workload.read_fraction=1 workload.prefill=true";
    let method = "The same machines, with a million whole lines over all 128 MiB. Reads follow a pass of \
                  writes, as in the paper.";
    let mut figure = Experiment::new("Figures 11 and 12", method);
    let mut all = Results { names: Vec::new(), runs: Vec::new() };
    for (pattern, kind, keys, claim) in [
        (Pattern::Sequential, "writes", WRITES, Claim::about_equal()),
        (Pattern::Sequential, "reads", READS, Claim::about_equal()),
        (Pattern::Random, "writes", WRITES, Claim::ratio(1.61).up_to()),
        (Pattern::Random, "reads", READS, Claim::new("slightly less", Trend::Below)),
    ] {
        let keys = format!("{keys} workload.footprint={}", context.scale("128MiB", "4MiB"));
        let runs = replay_systems(context, pattern, &keys)?;
        let what = format!("{pattern} {kind}, speed over hermes's");
        let finding = figure.compare(what, claim, best_speed(&runs));
        if finding.differs() {
            let shallow = replay_systems(context, pattern, &format!("{keys} {NO_BACKLOG}"))?;
            finding.explain(describe_backlog(&runs, best_speed(&shallow)));
        }
        all.names.push(format!("{pattern} {kind}"));
        all.runs.push(runs);
    }

    let counter_cache = all.runs[SEQUENTIAL_READS][WRITE_THROUGH].levels[0].cache;
    let claim = Claim::new("over 98%", Trend::Between(0.98, 1.0)).shown_as(Unit::Share);
    let hit_rate = counter_cache.hit_rate.unwrap_or(f64::NAN);
    figure.compare("sequential hits of the counter cache", claim, hit_rate);

    let runs = &all.runs[RANDOM_WRITES];
    let hashes_per_request = |run: &Run| run.tree_hashes as f64 / results::requests(run);
    let gain = cycles(&runs[WRITE_THROUGH]) / cycles(&runs[WRITE_BACK]);
    figure
        .compare("random writes, speed of write-back over write-through", Claim::ratio(1.06), gain)
        .explain(format!(
            "A write takes {:.0} cycles with write-back and {:.0} with write-through. The runs hash \
             {:.2} and {:.2} of the tree's lines for each.",
            results::write_latency(&runs[WRITE_BACK]),
            results::write_latency(&runs[WRITE_THROUGH]),
            hashes_per_request(&runs[WRITE_BACK]),
            hashes_per_request(&runs[WRITE_THROUGH])
        ));
    figure.chart("Sequential and random access", bars_over_hermes(&all));
    Ok(vec![figure])
}

/// The runs of HERMES, and of HMT with a write-through and with a write-back counter cache.
fn replay_systems(context: &Context, pattern: Pattern, keys: &str) -> Result<Vec<Run>, Error> {
    let systems = [
        "scheme=hermes,hmt-paper metadata_cache.write_through=true",
        "scheme=hmt-paper metadata_cache.write_through=false",
    ];
    let runs = systems.par_iter().map(|system| {
        context.replay(&Load::Workload(pattern), &format!("machine=fpga {system} {keys}"))
    });
    Ok(runs.collect::<Result<Vec<_>, _>>()?.concat())
}

/// The speed of the faster HMT over that of HERMES.
fn best_speed(runs: &[Run]) -> f64 {
    cycles(&runs[HERMES]) / cycles(&runs[WRITE_THROUGH]).min(cycles(&runs[WRITE_BACK]))
}

fn describe_backlog(runs: &[Run], ratio_without: f64) -> String {
    let nodes_read = |run: &Run| run.traffic.tree_reads as f64 / results::requests(run);
    format!(
        "For each request hermes reads {:.2} nodes, and hmt-paper with write-through {:.2}. With a \
         backlog of one update in place of 16, the ratio is {}.",
        nodes_read(&runs[HERMES]),
        nodes_read(&runs[WRITE_THROUGH]),
        times(ratio_without)
    )
}

fn bars_over_hermes(all: &Results) -> Bars {
    let series =
        |name, system| Series::new(name, all.ratios(cycles, system, HERMES).into_iter().map(Some));
    let both = [series("write-through", WRITE_THROUGH), series("write-back", WRITE_BACK)];
    Bars::new(&format!("time of {} over hermes's", super::PUBLISHED), &all.names, both).against(1.0)
}
