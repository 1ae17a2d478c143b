//! A report as a table for spreadsheets.

use std::collections::HashMap;
use std::fmt::Display;
use std::io;

use super::{Report, Run};

impl Report {
    /// The header that [`write_series_csv`](Self::write_series_csv) writes.
    pub const SERIES_COLUMNS: [&str; 6] =
        ["scheme", "requests", "cycles", "slowdown", "amplification", "mean_read_latency"];

    /// Writes a header and a row for each scheme. An undefined ratio is an empty cell, and a name
    /// that a spreadsheet would run as a formula gets an apostrophe before it.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        let levels = self.runs.iter().map(|run| run.levels.len()).max().unwrap_or(0);
        let mut rows = Vec::new();
        for run in &self.runs {
            let mut row = self.common_cells(run, levels);
            row.push(("differences".to_owned(), assignments(self.differences.of(&run.scheme))));
            row.extend(own_cells(run));
            row.extend(modelled_cells(run));
            rows.push(row);
        }
        write_rows(&rows, out)
    }

    /// The cells of `run` in CSV, each with the name of its column, for so many `levels` of its tree.
    pub fn row(&self, run: &Run, levels: usize) -> Vec<(String, String)> {
        let mut row = self.common_cells(run, levels);
        row.extend(own_cells(run));
        row.extend(modelled_cells(run));
        row
    }

    /// Writes a header and a row for each [interval](Run::series) of each scheme.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_series_csv(&self, mut out: impl io::Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(Self::SERIES_COLUMNS)?;
        for run in &self.runs {
            for interval in &run.series {
                table.write_record([
                    as_text(&run.scheme),
                    interval.requests.to_string(),
                    interval.cycles.to_string(),
                    or_empty(interval.slowdown),
                    or_empty(interval.amplification),
                    or_empty(interval.mean_read_latency),
                ])?;
            }
        }
        out.write_all(&table.into_inner().map_err(|error| error.into_error())?)
    }

    fn common_cells(&self, run: &Run, levels: usize) -> Vec<(String, String)> {
        let traffic = &run.traffic;
        let timing = run.timing.as_ref();
        let fixed = [
            ("scheme", as_text(&run.scheme)),
            ("source", as_text(&self.trace.source)),
            ("format", self.trace.format.clone()),
            ("machine", self.setup.machine.to_owned()),
            ("memory_bytes", run.storage.data_bytes.to_string()),
            ("metadata_cache_bytes", run.config.cache.bytes().to_string()),
            ("llc_bytes", or_empty(self.llc.map(|llc| llc.size))),
            ("map", self.setup.map.clone()),
            ("complete", self.complete.to_string()),
            ("records", self.trace.records.to_string()),
            ("measured_accesses", self.measured_accesses.to_string()),
            ("reads", run.reads.to_string()),
            ("writes", run.writes.to_string()),
            ("violations", run.violations.to_string()),
            ("mismatches", run.mismatches.to_string()),
            ("data_reads", traffic.data_reads.to_string()),
            ("data_writes", traffic.data_writes.to_string()),
            ("mac_reads", traffic.mac_reads.to_string()),
            ("mac_writes", traffic.mac_writes.to_string()),
            ("tree_reads", traffic.tree_reads.to_string()),
            ("tree_writes", traffic.tree_writes.to_string()),
            ("amplification", or_empty(run.amplification)),
            ("llc_hit_rate", or_empty(self.llc.and_then(|llc| llc.hit_rate))),
            ("metadata_hit_rate", or_empty(run.metadata_cache.hit_rate)),
            ("storage_overhead", run.storage.overhead.to_string()),
            ("on_chip_bytes", run.storage.on_chip_bytes.to_string()),
            ("write_amplification", or_empty(run.write_amplification)),
            ("pads", run.pads.to_string()),
            ("data_tags", run.data_tags.to_string()),
            ("tree_hashes", run.tree_hashes.to_string()),
            ("evictions", run.metadata_cache.evictions.to_string()),
            ("dirty_evictions", run.metadata_cache.dirty_evictions.to_string()),
            ("worst_evictions", run.worst_evictions.to_string()),
            ("overflows", run.overflows.to_string()),
            ("reencrypted_lines", run.reencrypted_lines.to_string()),
            ("mispredicted_tags", run.mispredicted_tags.to_string()),
            ("instructions", or_empty(self.measured_instructions)),
            ("metadata_mpki", or_empty(run.metadata_mpki)),
            ("cycles", or_empty(timing.map(|timing| timing.cycles))),
            ("slowdown", or_empty(timing.and_then(|timing| timing.slowdown))),
            ("ipc", or_empty(timing.and_then(|timing| timing.ipc))),
            ("mean_read_latency", or_empty(timing.and_then(|timing| timing.mean_read_latency))),
            (
                "p99_read_latency",
                or_empty(timing.and_then(|timing| Some(timing.read_latency?.p99))),
            ),
            ("mean_write_latency", or_empty(timing.and_then(|timing| timing.mean_write_latency))),
            (
                "p99_write_latency",
                or_empty(timing.and_then(|timing| Some(timing.write_latency?.p99))),
            ),
        ];
        let by_level = (0..levels).flat_map(|number| {
            let level = run.levels.get(number);
            [
                ("reads", or_empty(level.map(|level| level.reads))),
                ("writes", or_empty(level.map(|level| level.writes))),
                ("hit_rate", or_empty(level.and_then(|level| level.cache.hit_rate))),
            ]
            .map(|(name, cell)| (format!("level_{number}_{name}"), cell))
        });
        let controller = run.config.scheme.parts().map(|_| run.config.controller.name());
        let described = [
            ("mark", or_empty(run.mark)),
            ("controller", or_empty(controller)),
            ("changes", assignments(&self.setup.changes)),
            ("scheme_changes", assignments(&run.changes)),
        ];
        let owned = |(name, cell): (&str, String)| (name.to_owned(), cell);
        fixed.map(owned).into_iter().chain(by_level).chain(described.map(owned)).collect()
    }
}

/// The cells for what a scheme owns: the traffic of its regions, and its statistics.
fn own_cells(run: &Run) -> Vec<(String, String)> {
    let mut cells = vec![
        ("region_reads".to_owned(), run.traffic.region_reads.to_string()),
        ("region_writes".to_owned(), run.traffic.region_writes.to_string()),
    ];
    for (name, count) in &run.stats {
        cells.push((format!("stat_{name}"), count.to_string()));
    }
    cells
}

/// The cells for where the time went, energy, wear and recovery, and for each core if there are several.
fn modelled_cells(run: &Run) -> Vec<(String, String)> {
    let timing = run.timing.as_ref();
    let wear = run.wear.as_ref();
    let fixed = [
        ("weighted_speedup", or_empty(timing.and_then(|timing| timing.weighted_speedup))),
        ("row_hit_rate", or_empty(timing.and_then(|timing| timing.row_hit_rate))),
        ("recovery_seconds", or_empty(run.recovery_seconds)),
        ("max_line_writes", or_empty(wear.map(|wear| wear.max_writes))),
        ("lifetime_seconds", or_empty(wear.and_then(|wear| wear.lifetime_seconds))),
        (
            "levelled_lifetime_seconds",
            or_empty(wear.and_then(|wear| wear.levelled_lifetime_seconds)),
        ),
        ("joules", or_empty(run.energy.map(|energy| energy.total()))),
    ];
    let mut cells = Vec::from(fixed.map(|(name, cell)| (name.to_owned(), cell)));
    for (part, joules) in run.energy.unwrap_or_default().parts() {
        cells.push((format!("joules_{part}"), or_empty(run.energy.and(Some(joules)))));
    }
    for (part, cycles) in timing.map(|timing| timing.breakdown).unwrap_or_default().parts() {
        cells.push((format!("cycles_{part}"), or_empty(timing.and(Some(cycles)))));
    }
    let cores = timing.map_or(&[][..], |timing| &timing.cores);
    for (number, core) in cores.iter().enumerate().filter(|_| cores.len() > 1) {
        cells.push((format!("core_{number}_cycles"), core.cycles.to_string()));
        cells.push((format!("core_{number}_ipc"), or_empty(core.ipc)));
    }
    cells
}

/// One cell like `tree.arity=4,8; tree.policy=lazy`.
pub fn assignments(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    let pairs: Vec<_> = pairs.into_iter().map(|(key, value)| format!("{key}={value}")).collect();
    pairs.join("; ")
}

/// Writes rows of named cells as CSV, under every name that any of them has.
///
/// # Errors
/// If `out` fails.
pub fn write_rows(
    rows: &[Vec<(impl AsRef<str>, String)>],
    mut out: impl io::Write,
) -> io::Result<()> {
    let mut columns = HashMap::new();
    let mut names = Vec::new();
    for (name, _) in rows.iter().flatten() {
        columns.entry(name.as_ref()).or_insert_with(|| {
            names.push(name.as_ref());
            names.len() - 1
        });
    }
    // In memory first, because `csv` would hide the kind of an error such as a closed pipe.
    let mut table = csv::Writer::from_writer(Vec::new());
    if !names.is_empty() {
        table.write_record(&names)?;
    }
    for row in rows {
        let mut cells = vec![""; names.len()];
        row.iter().for_each(|(name, cell)| cells[columns[name.as_ref()]] = cell);
        table.write_record(cells)?;
    }
    out.write_all(&table.into_inner().map_err(|error| error.into_error())?)
}

/// The cell for `value`, which is empty if there is none.
pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// The cell for `name`, marked so that a spreadsheet does not run it as a formula.
pub fn as_text(name: &str) -> String {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula || name.starts_with(['\t', '\r']) { format!("'{name}") } else { name.to_owned() }
}
