//! The ConstMig paper: post-copy against stop-and-copy, which stands in for MigSGX.

mod trackers;

use std::time::{Duration, Instant};

use enclave_migration::{Method, Tracker};
use sealmem_apps::{App, MigrationBench, MigrationRow, Recipe, Workload};
use sealmem_charts::{Bars, Series};

use crate::claim::{Claim, Trend, percent};
use crate::results::{describe_seconds, geometric_mean, mean, median};
use crate::{Context, Error, Experiment, Paper, network};

pub(super) const PAPER: Paper = Paper {
    name: "constmig",
    title: "Secure and Efficient Migration of Large Enclaves in a Data Center",
    trials: &[trackers::run, workloads, throughput],
};

const BITS_PER_SECOND: u64 = 1_000_000_000;
/// The time that Table 4 has ConstMig-V1 save over MigSGX, in percent.
const SAVINGS: [(Workload, f64); 7] = [
    (Workload::Bfs, 12.61),
    (Workload::Btree, 7.51),
    (Workload::HashJoin, 9.09),
    (Workload::Kv, 7.16),
    (Workload::Crypto, 6.39),
    (Workload::PageRank, 3.71),
    (Workload::Svm, 10.96),
];

/// One enclave's migration by each method.
struct Migrations {
    stop_and_copy: MigrationRow,
    post_copy: MigrationRow,
}

/// A workload of Table 4. A slowdown is against a run with no migration.
struct Case {
    workload: Workload,
    paper_saving: f64,
    migrations: Migrations,
    stop_and_copy_slowdown: f64,
    post_copy_slowdown: f64,
}

fn workloads(context: &Context) -> Result<Vec<Experiment>, Error> {
    let work = context.scale(Duration::from_secs(1), Duration::from_millis(50));
    let heap_bytes = context.scale(32 << 20, 1 << 20);
    let mut cases = Vec::new();
    for &(workload, paper_saving) in &SAVINGS[..context.scale(SAVINGS.len(), 2)] {
        let recipe = Recipe::new(workload, heap_bytes);
        let operations = operations_in(work, recipe)?;
        let migrations = Migrations::run(context, recipe, operations)?;
        let slowdown = |row| seconds_for(operations, row) / work.as_secs_f64();
        cases.push(Case {
            workload,
            paper_saving,
            stop_and_copy_slowdown: slowdown(&migrations.stop_and_copy),
            post_copy_slowdown: slowdown(&migrations.post_copy),
            migrations,
        });
    }
    Ok(vec![time_saved(&cases), downtime(&cases), overhead(&cases, work)])
}

fn time_saved(cases: &[Case]) -> Experiment {
    let method = "Our seven workloads stand in for the paper's, with heaps of 32 MiB for its 2 to 5 GB, and \
                  one second of work for its minutes. Runs this short vary by 10% and more on a busy \
                  host. The link is loopback, limited to the paper's 1 Gbit. Our stop-and-copy stands in for MigSGX, \
                  and post-copy for ConstMig-V1.";
    let mut table = Experiment::clocked("Table 4", method);
    for case in cases {
        let Migrations { stop_and_copy, post_copy } = &case.migrations;
        let what = format!("time saved, {}", case.workload.name());
        let ratio = case.post_copy_slowdown / case.stop_and_copy_slowdown;
        table.compare(what, Claim::saving(case.paper_saving), ratio).explain(format!(
            "Stop-and-copy pauses for {}. Post-copy waits {} in {} requests for missing pages.",
            describe_seconds(stop_and_copy.downtime.as_secs_f64()),
            describe_seconds(post_copy.stalled.as_secs_f64()),
            post_copy.network_faults
        ));
    }
    table
}

fn downtime(cases: &[Case]) -> Experiment {
    let method = "The best of the same runs. The paper's downtime includes the start of an enclave and a \
                  checkpoint of the process. We start the enclave before the pause, and take no \
                  checkpoint.";
    let mut figure = Experiment::clocked("Figure 8", method);
    let all = cases.iter().map(|case| &case.migrations);
    if let Some(best) =
        all.min_by(|one, other| one.downtime_ratio().total_cmp(&other.downtime_ratio()))
    {
        figure
            .compare("downtime saved", Claim::saving(84.0).up_to(), best.downtime_ratio())
            .explain(best.describe_downtimes());
    }
    let bars = bars(
        "downtime (ms)",
        cases,
        |case| case.migrations.stop_and_copy.downtime.as_secs_f64() * 1e3,
        |case| case.migrations.post_copy.downtime.as_secs_f64() * 1e3,
    );
    figure.chart("Downtime", bars.logarithmic());
    figure
}

fn overhead(cases: &[Case], work: Duration) -> Experiment {
    let method = "The same runs against one with no migration, as a geometric mean. The paper's figures \
                  for post-copy are those of V2.";
    let mut figure = Experiment::clocked("Figure 9", method);
    let each = |figure: fn(&Case) -> f64| Vec::from_iter(cases.iter().map(figure));
    let share_of_work = |seconds| percent(mean(&each(seconds)) / work.as_secs_f64());
    let pause = share_of_work(|case| case.migrations.stop_and_copy.downtime.as_secs_f64());
    let waits = share_of_work(|case| case.migrations.post_copy.stalled.as_secs_f64());
    let stop_and_copy = geometric_mean(&each(|case| case.stop_and_copy_slowdown));
    let post_copy = geometric_mean(&each(|case| case.post_copy_slowdown));
    figure
        .compare("overhead of stop-and-copy", Claim::overhead(49.0), stop_and_copy)
        .explain(format!("Its pause is {pause} of a run with no migration."));
    figure
        .compare("overhead of post-copy", Claim::overhead(34.0), post_copy)
        .explain(format!("Its waits for missing pages are {waits} of a run with no migration."));
    let claim = Claim::new("0.90x", Trend::Ratio(1.34 / 1.49));
    figure
        .compare("time of post-copy over stop-and-copy's", claim, post_copy / stop_and_copy)
        .explain(format!(
            "Post-copy's waits for missing pages are {waits} of a run with no migration, and \
             stop-and-copy's pause is {pause}."
        ));
    let bars = bars(
        "time over that with no migration",
        cases,
        |case| case.stop_and_copy_slowdown,
        |case| case.post_copy_slowdown,
    );
    figure.chart("Time from end to end", bars.against(1.0));
    figure
}

fn bars(
    title: &str,
    cases: &[Case],
    stop_and_copy: fn(&Case) -> f64,
    post_copy: fn(&Case) -> f64,
) -> Bars {
    let series = [
        Series::new(Method::StopAndCopy, cases.iter().map(stop_and_copy).map(Some)),
        Series::new(Method::PostCopy, cases.iter().map(post_copy).map(Some)),
    ];
    Bars::new(title, cases.iter().map(|case| case.workload.name()), series)
}

fn throughput(context: &Context) -> Result<Vec<Experiment>, Error> {
    /// How many intervals at each end of a timeline have no migration under way.
    const STEADY_INTERVALS: usize = 8;
    let method = "Our kv workload with a heap of 256 MiB: all committed at the start for V1, and a \
                  sixteenth of it for V2. Our enclave starts before the pause, so what it commits is no \
                  part of our downtime. Throughput is sampled for 80 ms at each end.";
    let mut figure = Experiment::clocked("Figure 10", method);
    let heap_bytes = context.scale(256 << 20, 2 << 20);
    let recipe = Recipe::new(Workload::Kv, heap_bytes);
    let v1 = Migrations::run(context, recipe, 0)?;
    let v2 = Migrations::run(context, recipe.committed_bytes(heap_bytes / 16), 0)?;
    for (version, theirs, migrations) in [("V1", 84.0, &v1), ("V2", 96.0, &v2)] {
        let what = format!("downtime saved by {version}");
        figure
            .compare(what, Claim::saving(theirs), migrations.downtime_ratio())
            .explain(migrations.describe_downtimes());
    }
    let counts = || v1.post_copy.operations.iter().copied().map(f64::from);
    let before = median(counts().take(STEADY_INTERVALS));
    let after = median(counts().rev().take(STEADY_INTERVALS));
    let claim = Claim::new("0.999x", Trend::Negligible(0.999));
    figure.compare("throughput after over that before", claim, after / before);
    let curves = [
        ("stop-and-copy".to_owned(), &v1.stop_and_copy),
        ("post-copy, V1".to_owned(), &v1.post_copy),
        ("post-copy, V2".to_owned(), &v2.post_copy),
    ];
    figure.chart("Throughput during a migration", network::throughput_over_time(&curves));
    Ok(vec![figure])
}

impl Migrations {
    /// Migrates by each method over a link of 1 Gbit, while the workload makes `least_operations`.
    fn run(context: &Context, recipe: Recipe, least_operations: u64) -> Result<Self, Error> {
        let methods =
            [Method::StopAndCopy, Method::PostCopy].map(|method| (method, Tracker::Access));
        let rows = MigrationBench::new(context.workers()?, recipe)
            .bits_per_second(BITS_PER_SECOND)
            .rounds(context.scale(3, 1))
            .methods(methods.to_vec())
            .least_operations(least_operations)
            .run(|_| !context.is_interrupted())
            .whole()?;
        if let Some(row) = rows.iter().find(|row| !row.result_matches) {
            return Err(Error::CheckFailed(format!("{} changed a workload's result", row.method)));
        }
        let [stop_and_copy, post_copy] = rows.try_into().map_err(|_| Error::Interrupted)?;
        Ok(Self { stop_and_copy, post_copy })
    }

    /// Post-copy's downtime over stop-and-copy's.
    fn downtime_ratio(&self) -> f64 {
        self.post_copy.downtime.div_duration_f64(self.stop_and_copy.downtime)
    }

    fn describe_downtimes(&self) -> String {
        format!(
            "Post-copy pauses for {}, and stop-and-copy for {}.",
            describe_seconds(self.post_copy.downtime.as_secs_f64()),
            describe_seconds(self.stop_and_copy.downtime.as_secs_f64())
        )
    }
}

/// How many operations a workload that does not migrate makes in `time`. It reads the clock for each, as
/// one that migrates does.
fn operations_in(time: Duration, recipe: Recipe) -> Result<u64, Error> {
    let app = App::launch(recipe)?;
    let mut operations = 0;
    let started = Instant::now();
    while started.elapsed() < time {
        operations += u64::from(app.step()?);
    }
    Ok(operations)
}

/// How long the workload of `row` took to make `operations`.
fn seconds_for(operations: u64, row: &MigrationRow) -> f64 {
    let mut done = 0;
    let mut intervals = 1;
    for count in &row.operations {
        done += u64::from(*count);
        if done >= operations {
            break;
        }
        intervals += 1;
    }
    f64::from(intervals) * MigrationRow::INTERVAL.as_secs_f64()
}
