//! `sealmem migrate bench`.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use sealmem::migration::{Method, Tracker};
use sealmem::papers::network::apps::{Measured, MigrationBench, MigrationRow};
use sealmem::{Backend, Size};
use serde_json::{Value, json};

use super::args::BenchArgs;
use super::page::{Heap, name};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::network::node;
use crate::cli::output::{self, bullet, figures, time};
use crate::cli::{exit, interrupt, progress};

/// The copies of the heap on this host: the source's and the destination's.
const HEAP_COPIES: u64 = 2;
const CHART_COLUMNS: usize = 64;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) fn run(args: &BenchArgs, backend: Backend) -> CommandResult {
    let methods = if args.method.is_empty() { Method::ALL } else { &args.method };
    let all =
        methods.iter().flat_map(|method| args.tracker.iter().map(|tracker| (*method, *tracker)));
    let ways = Vec::from_iter(all.filter(|(method, tracker)| tracker.applies_to(*method)));
    if ways.is_empty() {
        return Err(Failure::bad_input("the fault tracker is for post-copy; add that to --method"));
    }
    args.page.check(&[])?;
    for heap in &args.heap {
        super::check_room(*heap, HEAP_COPIES)?;
    }

    interrupt::stop_gracefully();
    interrupt::announce(
        "finishing the migration under way, and checking the results; Ctrl-C again ends at once",
    );
    let workers = node::workers()?;
    let each = ways.len() * usize::from(args.rounds);
    let progress = progress::start(Some((args.heap.len() * each) as u64));
    let mut heaps = Vec::<Heap>::new();
    let measured = args.heap.iter().enumerate().try_for_each(|(index, &heap)| {
        let bench = MigrationBench::new(workers.clone(), args.workload.recipe(heap));
        let bench = bench.methods(ways.clone()).rounds(args.rounds.into()).delay(args.delay);
        let bench = args.bandwidth.into_iter().fold(bench, MigrationBench::bits_per_second);
        let Measured { rows, ended } = bench.run(|done| {
            progress.set_position((index * each + done) as u64);
            !interrupt::happened()
        });
        if !rows.is_empty() {
            heaps.push((heap, rows));
        }
        ended
    });
    progress.finish_and_clear();
    if heaps.is_empty() {
        return Ok(measured.map(|()| Status::Passed)?);
    }
    let page = || {
        super::page::of(args.workload.workload.name(), &heaps)
            .report(&[table(&heaps), notes(&ways, measured.is_ok())].join("\n"))
    };
    let drawn = args.page.write(page);
    let printed = if args.json {
        output::print_json(&json!({
            "schema": 1,
            "complete": measured.is_ok(),
            "setup": {
                "workload": args.workload.workload.name(),
                "committed_bytes": args.workload.commit.map(|size| size.0),
                "bits_per_second": args.bandwidth,
                "delay_seconds": args.delay.as_secs_f64(),
                "rounds": args.rounds,
            },
            "host": { "backend": backend.name() },
            "rows": Vec::from_iter(rows(&heaps).map(to_json)),
        }))
    } else {
        let parts = [table(&heaps)]
            .into_iter()
            .chain(heaps.iter().map(chart))
            .chain([notes(&ways, measured.is_ok())]);
        output::print(Vec::from_iter(parts).join("\n"))
    };
    let verdict = Status::of(rows(&heaps).all(|(_, row)| row.result_matches), true);
    Ok(exit::conclude(verdict, [measured.map_err(Failure::from), drawn, printed]))
}

fn rows(heaps: &[Heap]) -> impl Iterator<Item = (Size, &MigrationRow)> {
    heaps.iter().flat_map(|(heap, rows)| rows.iter().map(|row| (*heap, row)))
}

fn to_json((heap, row): (Size, &MigrationRow)) -> Value {
    json!({
        "method": row.method.name(),
        "tracker": row.tracker.name(),
        "heap_bytes": heap.0,
        "rounds": row.rounds,
        "downtime_seconds": row.downtime.as_secs_f64(),
        "downtime_range_seconds": row.downtime_range.map(|downtime| downtime.as_secs_f64()),
        "lost_work_seconds": row.lost_work.as_secs_f64(),
        "longest_gap_seconds": row.longest_gap.as_secs_f64(),
        "total_seconds": row.total_time.as_secs_f64(),
        "sent_bytes": row.sent_bytes,
        "network_faults": row.network_faults,
        "stalled_seconds": row.stalled.as_secs_f64(),
        "copy_rounds": row.copy_rounds,
        "result_matches": row.result_matches,
        "throughput": {
            "interval_seconds": MigrationRow::INTERVAL.as_secs_f64(),
            "began_seconds": row.began.as_secs_f64(),
            "operations": row.operations,
        },
    })
}

fn table(heaps: &[Heap]) -> String {
    let heading = [
        "heap",
        "method",
        "downtime",
        "share",
        "work lost",
        "share",
        "longest gap",
        "total",
        "sent",
        "faults",
        "stalled",
        "same result",
    ];
    let line = |(heap, row): (Size, &MigrationRow)| {
        let baseline = rows(heaps).find(|(other, candidate)| {
            other.0 == heap.0 && candidate.method == Method::StopAndCopy
        });
        let share = |figure: fn(&MigrationRow) -> Duration, decimals: usize| {
            let whole = baseline
                .map(|(_, baseline)| figure(baseline))
                .filter(|duration| !duration.is_zero());
            whole.map_or("-".to_owned(), |whole| {
                format!("{:.decimals$}%", 100.0 * figure(row).div_duration_f64(whole))
            })
        };
        [
            heap.to_string(),
            name(row),
            time(row.downtime),
            share(|measured| measured.downtime, 2),
            time(row.lost_work),
            share(|measured| measured.lost_work, 0),
            time(row.longest_gap),
            time(row.total_time),
            HumanBytes(row.sent_bytes).to_string(),
            HumanCount(row.network_faults).to_string(),
            if row.stalled.is_zero() { "-".to_owned() } else { time(row.stalled) },
            if row.result_matches { "yes" } else { "NO" }.to_owned(),
        ]
    };
    figures(2, [heading.map(str::to_owned)].into_iter().chain(rows(heaps).map(line)))
}

/// Throughput over time, on one scale for all the methods.
fn chart((heap, rows): &Heap) -> String {
    let each =
        rows.iter().map(|row| row.operations.len().div_ceil(CHART_COLUMNS)).fold(1, usize::max);
    let means = |row: &MigrationRow| {
        Vec::from_iter(
            row.operations
                .chunks(each)
                .map(|window| f64::from(window.iter().sum::<u32>()) / window.len() as f64),
        )
    };
    let peak = rows.iter().flat_map(means).fold(1.0, f64::max);
    let bar = |mean: f64| BARS[(mean / peak * (BARS.len() - 1) as f64).ceil() as usize];
    let line =
        |row| [name(row), format!("|{}|", String::from_iter(means(row).into_iter().map(bar)))];
    format!(
        "Operations with {heap}: a column is {}, and a full one is {} a second\n{}",
        time(MigrationRow::INTERVAL * each as u32),
        HumanCount((peak / MigrationRow::INTERVAL.as_secs_f64()) as u64),
        output::columns(rows.iter().map(line)),
    )
}

fn notes(ways: &[(Method, Tracker)], is_complete: bool) -> String {
    let always = "Times are medians. Downtime is from the source's last operation to the end of the destination's \
                  first. Work lost is how far the move set the workload back, and a share is of stop-and-copy's. \
                  The total includes spawning the destination's enclave, during which the source runs.";
    let stand_in =
        "The fault tracker is a stand-in: its heap is plaintext, outside the emulated engine.";
    let has_stand_in = ways.iter().any(|(_, tracker)| *tracker == Tracker::Fault);
    let partial = (!is_complete).then_some("PARTIAL: some heaps, methods or rounds were not run.");
    partial
        .into_iter()
        .chain([always])
        .chain(has_stand_in.then_some(stand_in))
        .map(bullet)
        .collect()
}
