//! The charts of `sealmem forest bench`.

use sealmem::Size;
use sealmem::charts::{Bars, Page, Series};
use sealmem::papers::network::apps::{Phase, Row};
use sealmem::papers::network::{throughput_by_size, time_by_size};

pub(super) fn of(rows: &[Row]) -> Page {
    let mut page = Page::new(
        "Moving secure memory between two processes",
        "Medians over loopback, by this host's clock.",
    );
    page.figure(
        "Throughput by size",
        "From a full object at the sender to the receiver's ack.",
        throughput_by_size(rows),
    );
    page.figure("Time by size", "The same transfers.", time_by_size(rows));

    let bytes = rows.iter().map(|row| row.bytes).max().unwrap_or(0);
    let largest = || rows.iter().filter(|row| row.bytes == bytes);
    let phase = |phase: &Phase| {
        let spent = |row: &Row| {
            row.phases
                .iter()
                .find(|entry| entry.0 == *phase)
                .map(|entry| entry.1.as_secs_f64() * 1e3)
        };
        Series::new(phase.name().replace('_', " "), largest().map(spent))
    };
    page.figure(
        &format!("Phases of {}", Size(bytes)),
        "The two ends work at once, so a bar is longer than its transfer.",
        Bars::new(
            "Time at both ends (ms)",
            largest().map(|row| row.channel),
            Phase::ALL.iter().map(phase),
        )
        .stacked(),
    );
    page
}
