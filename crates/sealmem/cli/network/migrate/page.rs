//! The charts of `sealmem migrate bench`.

use std::time::Duration;

use sealmem::Size;
use sealmem::charts::{Bars, Page, Series};
use sealmem::migration::Tracker;
use sealmem::papers::network::apps::MigrationRow;
use sealmem::papers::network::throughput_over_time;

pub(super) type Heap = (Size, Vec<MigrationRow>);

pub(super) fn name(row: &MigrationRow) -> String {
    if row.tracker == Tracker::Access {
        row.method.to_string()
    } else {
        format!("{}, {}", row.method, row.tracker)
    }
}

pub(super) fn of(workload: &str, heaps: &[Heap]) -> Page {
    let mut page = Page::new(
        format!("Migrating the {workload} workload"),
        "Medians between two processes over loopback, by this host's clock.",
    );
    let bars = |title: &str, figure: fn(&MigrationRow) -> Duration| {
        let ways = heaps.first().map_or(&[][..], |(_, rows)| rows).iter().enumerate();
        let of = |way: usize| {
            heaps.iter().map(move |(_, rows)| Some(figure(rows.get(way)?).as_secs_f64() * 1e3))
        };
        Bars::new(
            title,
            heaps.iter().map(|(heap, _)| heap),
            ways.map(|(way, row)| Series::new(name(row), of(way))),
        )
    };
    let caption =
        "From the source's last operation to the end of the destination's first, for each heap.";
    page.figure("Downtime", caption, bars("Downtime (ms)", |row| row.downtime).logarithmic());
    let caption =
        "How far the move set the workload back, by its pause and by its waits for pages.";
    page.figure("Work lost", caption, bars("Work lost (ms)", |row| row.lost_work));
    page.figure(
        "Total time",
        "Until the source was wiped.",
        bars("Total time (ms)", |row| row.total_time),
    );
    for (heap, rows) in heaps {
        let caption = "The round with the median downtime.";
        let curves = Vec::from_iter(rows.iter().map(|row| (name(row), row)));
        page.figure(
            &format!("Throughput while {heap} migrates"),
            caption,
            throughput_over_time(&curves),
        );
    }
    page
}
