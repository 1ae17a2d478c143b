//! The SCUE paper: what survives a crash, and what each way of updating the root costs.

use sealmem_charts::Bars;
use sealmem_engine::Check;
use sealmem_oracle::crash::{self, Attack, CrashOutcome, Options, Phase, Sweep};
use sealmem_replay::{Requests, Run};
use sealmem_trace::Pattern;

use crate::claim::{Claim, Trend, Unit, percent, times};
use crate::context::{Context, Load, WarmSetup};
use crate::results::{self, Results, geometric_mean, mean, series_with_mean};
use crate::{Error, Experiment, Paper};

pub(super) const PAPER: Paper = Paper {
    name: "scue",
    title: "Update the Root of Integrity Tree in Secure Non-Volatile Memory Systems with Low Overhead",
    trials: &[|context| Ok(vec![table_1()?, table_2(context)?]), figures],
};

/// The paper keeps each MAC with its data. By its Section III-E, the eager SIT hashes its nine levels in
/// parallel.
const MACHINE: &str = "machine=pcm mac.placement=side-band controller.hash_units=9";
/// The paper gives no number of hash circuits, so we also show the other extreme.
const ONE_HASH_AT_A_TIME: &str = "controller.kind=serial controller.hash_units=1";
const SCHEMES: [&str; 4] = ["sit-eager", "sit-lazy", "sit-lc", "scue"];
const EAGER: usize = 0;
const LAZY: usize = 1;
const LC: usize = 2;
const SCUE: usize = 3;
pub(super) const PROGRAMS: [Pattern; 5] =
    [Pattern::Array, Pattern::Btree, Pattern::Hash, Pattern::Queue, Pattern::Rbtree];

/// The processor of Table III. Its shared L3 is the machine's last-level cache.
fn eight_cores(schemes: &str) -> WarmSetup {
    WarmSetup {
        keys: format!("{MACHINE} scheme={schemes}"),
        private_caches: "l1.size=64KiB l1.ways=2 l2.size=512KiB l2.ways=8",
        cores: 8,
        most_cpu_accesses: 400_000,
        most_memory_accesses: 100_000,
    }
}

/// Cuts the power at every point of a short run.
fn sweep(pattern: Pattern, keys: &str, options: Options) -> Result<crash::Run, Error> {
    let settings = Context::settings(&format!("{MACHINE} {keys}"))?;
    let requests = Requests::collect(settings.workload(pattern)?, &settings)?;
    Ok(Sweep::new(settings.configs()?.remove(0), requests.batch(), options)?.run()?)
}

fn table_1() -> Result<Experiment, Error> {
    let mut options = Options::default();
    options.tamper = true;
    let keys = "scheme=scue limit=400 workload.footprint=16KiB workload.read_fraction=0";
    let run = sweep(Pattern::Random, keys, options)?;
    let method = format!(
        "Each attack is made at each of the {} points at which the power can fail in 400 random \
         writes. No counter overflows in them. Inside an overflow, which the paper does not treat, \
         the root or the overflow's record may catch an attack first.",
        run.outcomes.points()
    );
    let mut table = Experiment::new("Table I", method);
    for tally in run.tampering.iter().filter(|tally| tally.attack != Attack::Any) {
        let theirs = if tally.attack == Attack::Rollback { "root" } else { "leaf MAC" };
        let catches_all = |check: &&Check| {
            tally.attempts > 0 && tally.caught.get(check.name()) == Some(&tally.attempts)
        };
        let ours = match Check::ALL.iter().find(catches_all) {
            Some(check) => check.name().replace("_mac", " MAC"),
            None => "no one check".to_owned(),
        };
        table.outcome(format!("{} is caught by", tally.attack.name()), theirs, ours);
    }
    Ok(table)
}

fn table_2(context: &Context) -> Result<Experiment, Error> {
    let method = "A scheme is recoverable if it comes back from at least one cut among its writes, and \
                  consistent if from all cuts. The paper only ranks the latencies. Ours are those of \
                  writes in our btree program, on the machine of the figures below.";
    let mut table = Experiment::new("Table II", method);
    let answer = |is_so: bool| if is_so { "yes" } else { "no" };
    for (scheme, theirs) in [
        ("bmt-lazy", "no, no"),
        ("bmt-eager", "yes, no"),
        ("sit-lazy", "no, no"),
        ("sit-eager", "no, no"),
        ("scue", "yes, yes"),
    ] {
        let keys = format!("scheme={scheme} limit={}", context.scale(3000, 300));
        let run = sweep(Pattern::Hash, &keys, Options::default())?;
        let recovers = run.phases[&Phase::Write][CrashOutcome::Recovered] > 0;
        let ours = format!("{}, {}", answer(recovers), answer(run.passed()));
        table.outcome(format!("{scheme}: recoverable, consistent"), theirs, ours);
    }
    let setup = eight_cores("bmt-eager,sit-eager,scue");
    let btree = Load::Workload(Pattern::Btree);
    let loaded = context.replay_warm(&btree, &setup)?;
    let one_core = context.replay_warm(&btree, &WarmSetup { cores: 1, ..setup })?;
    for (slower, faster, ranks) in [(0, 1, "high, normal"), (1, 2, "normal, negligible")] {
        let ratio = |runs: &[Run]| {
            results::write_latency(&runs[slower]) / results::write_latency(&runs[faster])
        };
        let what = format!("latency of {} over {}", loaded[slower].scheme, loaded[faster].scheme);
        table.compare(what, Claim::new(ranks, Trend::Above), ratio(&loaded)).explain(format!(
            "With one core in place of eight, the ratio is {}.",
            times(ratio(&one_core))
        ));
    }
    Ok(table)
}

fn figures(context: &Context) -> Result<Vec<Experiment>, Error> {
    let mut loads = PROGRAMS.map(Load::Workload).to_vec();
    loads.extend_from_slice(&context.traces);
    let all = context.replay_each(&loads, &eight_cores(&SCHEMES.join(",")))?;
    let serial =
        context.replay_each(&loads, &eight_cores("sit-eager,scue").with(ONE_HASH_AT_A_TIME))?;
    let slow_hash =
        context.replay_each(&loads, &eight_cores("scue").with("crypto.hash_cycles=160"))?;
    let spec = if context.traces.is_empty() {
        "Its eight SPEC programs are left out."
    } else {
        "The traces stand in for its eight SPEC programs; those recorded behind a cache skip the \
         CPU's caches, and are cut at 100,000 accesses."
    };
    let method = format!(
        "This and the figures below run on the machine pcm, with the eight cores, private L1 and L2 \
         and shared L3 of Table III, and a hash unit for each level. Each core runs a copy of the \
         workload for up to 400,000 accesses, of which the first half is warm-up; the paper runs 5 \
         billion instructions. Our five persistent programs stand in for its five. {spec} Means of \
         ratios are geometric."
    );
    Ok(vec![
        misses(&all, method),
        metadata_writes(&all),
        write_latency(&all, &serial),
        hits(&all),
        execution_time(&all, &serial),
        hash_latency(&all, &slow_hash),
    ])
}

fn misses(all: &Results, method: String) -> Experiment {
    let mut figure = Experiment::new("Figure 6", method);
    let ratios = all.ratios(|run| run.metadata_cache.misses as f64, EAGER, LAZY);
    let ours = geometric_mean(&ratios);
    figure
        .compare("metadata misses, sit-eager over sit-lazy", Claim::about_equal(), ours)
        .explain(all.describe_spread(&ratios, Unit::Times));
    let series = series_with_mean("sit-eager", &ratios, ours);
    let bars = all.bars("sit-eager's over sit-lazy's", [series]);
    figure.chart("Misses of the metadata cache", bars.against(1.0));
    figure
}

fn metadata_writes(all: &Results) -> Experiment {
    let method = "Nodes among the lines that scue writes. Ours stores a leaf at every fourth write of a \
                  line and when it is evicted; the paper gives no interval.";
    let mut figure = Experiment::new("Figure 11", method);
    let shares = all.each(|runs| {
        let traffic = runs[SCUE].traffic;
        traffic.tree_writes as f64 / (traffic.tree_writes + traffic.data_writes) as f64
    });
    figure
        .compare("metadata's share of scue's writes", Claim::share(13.6), mean(&shares))
        .explain(all.describe_spread(&shares, Unit::Share));
    let bars = percent_bars(all, "share (%); the line is the paper's mean", SCUE, &shares);
    figure.chart("Metadata among the writes", bars.against(13.6));
    figure
}

fn write_latency(all: &Results, serial: &Results) -> Experiment {
    let mut figure =
        Experiment::new("Figure 12", "From a write's issue until it is in the write queue.");
    let latency =
        |scheme: usize| geometric_mean(&all.each(|runs| results::write_latency(&runs[scheme])));
    let per_write = |scheme: usize, count: fn(&Run) -> u64| {
        mean(&all.each(|runs| count(&runs[scheme]) as f64 / runs[scheme].writes as f64))
    };
    for (scheme, theirs) in [(EAGER, 1.81), (LAZY, 1.21), (LC, 1.05)] {
        let ratios = all.ratios(results::write_latency, scheme, SCUE);
        let what = format!("write latency, {} over scue", SCHEMES[scheme]);
        figure.compare(what, Claim::ratio(theirs), geometric_mean(&ratios)).explain(format!(
            "A write takes {:.0} cycles against scue's {:.0}. For each write the run hashes {:.2} \
             nodes against {:.2}, reads {:.2} against {:.2}, and writes {:.2} against {:.2}. {}",
            latency(scheme),
            latency(SCUE),
            per_write(scheme, |run| run.tree_hashes),
            per_write(SCUE, |run| run.tree_hashes),
            per_write(scheme, |run| run.traffic.tree_reads),
            per_write(SCUE, |run| run.traffic.tree_reads),
            per_write(scheme, |run| run.traffic.tree_writes),
            per_write(SCUE, |run| run.traffic.tree_writes),
            all.describe_spread(&ratios, Unit::Times)
        ));
    }
    add_serial(&mut figure, serial, results::write_latency);
    figure.chart("Write latency", bars_over_scue(all, "write latency", results::write_latency));
    figure
}

fn hits(all: &Results) -> Experiment {
    let method = "Of all lookups of sit-lc, where the paper counts those of writes. Its text gives no \
                  number, so any rate over a half counts as high.";
    let mut figure = Experiment::new("Figure 13", method);
    let rates = all.each(|runs| results::hit_rate(&runs[LC]));
    let high = Claim::new("high", Trend::Most).shown_as(Unit::Share);
    figure
        .compare("hit rate of the metadata cache", high, mean(&rates))
        .explain(all.describe_spread(&rates, Unit::Share));
    figure.chart("Hits of the metadata cache", percent_bars(all, "hit rate (%)", LC, &rates));
    figure
}

fn execution_time(all: &Results, serial: &Results) -> Experiment {
    let mut figure =
        Experiment::new("Figure 14", "Until the last of the eight cores has finished.");
    for (scheme, claim) in [
        (EAGER, Claim::ratio(1.59)),
        (LAZY, Claim::ratio(1.14)),
        (LC, Claim::new("above 1x", Trend::Above)),
    ] {
        let ratios = all.ratios(results::cycles, scheme, SCUE);
        let what = format!("time, {} over scue", SCHEMES[scheme]);
        figure.compare(what, claim, geometric_mean(&ratios)).explain(format!(
            "{}{}Of its lookups in the metadata cache, {} hit.",
            all.describe_spread(&ratios, Unit::Times),
            results::describe_added_time(&all.runs, scheme, SCUE),
            percent(mean(&all.each(|runs| results::hit_rate(&runs[scheme]))))
        ));
    }
    let eager = all.ratios(results::cycles, EAGER, SCUE);
    let what = "time, sit-eager over scue, at worst";
    figure.compare(what, Claim::ratio(2.28).up_to(), results::greatest(&eager));
    add_serial(&mut figure, serial, results::cycles);
    figure.chart("Execution time", bars_over_scue(all, "time", results::cycles));
    figure
}

fn hash_latency(all: &Results, slow_hash: &Results) -> Experiment {
    let method = "The same runs of scue, with hashes of 160 cycles in place of 80. The paper's value was \
                  not available for comparison.";
    let mut figure = Experiment::new("Figure 15", method);
    let mut ratios = Vec::new();
    for (slow, usual) in slow_hash.runs.iter().zip(&all.runs) {
        ratios.push(results::write_latency(&slow[0]) / results::write_latency(&usual[SCUE]));
    }
    let ours = geometric_mean(&ratios);
    figure.ours_alone("write latency with the slower hash", times(ours));
    let series = series_with_mean("scue", &ratios, ours);
    let bars = all.bars("write latency at 160 cycles over that at 80", [series]);
    figure.chart("A slower hash", bars.against(1.0));
    figure
}

/// Adds `figure` of sit-eager over scue's from `serial`, which has those two runs in that order.
fn add_serial(experiment: &mut Experiment, serial: &Results, figure: fn(&Run) -> f64) {
    let ours = geometric_mean(&serial.ratios(figure, 0, 1));
    experiment.ours_alone("sit-eager over scue, with one walk and one hash at a time", times(ours));
}

fn bars_over_scue(all: &Results, what: &str, figure: fn(&Run) -> f64) -> Bars {
    let series = [EAGER, LAZY, LC].map(|scheme| {
        let ratios = all.ratios(figure, scheme, SCUE);
        series_with_mean(SCHEMES[scheme], &ratios, geometric_mean(&ratios))
    });
    all.bars(&format!("{what} over scue's"), series).against(1.0)
}

fn percent_bars(all: &Results, title: &str, scheme: usize, shares: &[f64]) -> Bars {
    let percents: Vec<_> = shares.iter().map(|share| 100.0 * share).collect();
    all.bars(title, [series_with_mean(SCHEMES[scheme], &percents, mean(&percents))])
}
