//! A report for people to read.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use sealmem_engine::Size;

use super::{Report, Run};

const WIDTH: usize = 100;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_heading(f)?;
        writeln!(f, "\n{}", self.summary())?;
        writeln!(f, "\n{}", self.traffic())?;
        for run in self.runs.iter().filter(|run| !run.levels.is_empty()) {
            writeln!(f, "\n{}", levels(run))?;
        }
        writeln!(f)?;
        let failures = self.runs.iter().filter_map(|run| {
            run.failure.as_ref().map(|failure| format!("FAILED: {}, {failure}.", run.scheme))
        });
        let bullet = textwrap::Options::new(WIDTH).initial_indent("- ").subsequent_indent("  ");
        for note in failures.chain(self.notes.iter().cloned()) {
            writeln!(f, "{}", textwrap::fill(&note, &bullet))?;
        }
        Ok(())
    }
}

impl Report {
    fn write_heading(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trace = &self.trace;
        let source = trace.source.replace(char::is_control, "?");
        let [records, reads, writes, fetches] =
            [trace.records, trace.reads, trace.writes, trace.ifetches].map(grouped);
        writeln!(f, "trace    {source} ({})", trace.format)?;
        writeln!(
            f,
            "         {records} records: {reads} reads, {writes} writes, {fetches} fetches"
        )?;
        if let Some(run) = self.runs.first() {
            let (memory, cache) = (Size(run.storage.data_bytes), Size(run.config.cache.bytes()));
            let machine = self.setup.machine;
            writeln!(f, "machine  {machine}: {memory:#} of data, {cache:#} of metadata cache")?;
        }
        let (backend, seconds) = (self.host.backend, self.host.seconds);
        let rate = trace.accesses as f64 / seconds.max(f64::EPSILON) / 1e6;
        writeln!(f, "host     {backend}: {seconds:.2} s, {rate:.1} million accesses a second")
    }

    fn summary(&self) -> String {
        let header = "scheme|reads|writes|traffic|metadata hits|storage|violations|mismatches";
        let rows = self.runs.iter().map(|run| {
            vec![
                run.scheme.to_owned(),
                grouped(run.reads),
                grouped(run.writes),
                run.amplification.map_or_else(|| "-".to_owned(), |times| format!("{times:.2}x")),
                percent(run.metadata_cache.hit_rate),
                format!("+{}", percent(Some(run.storage.overhead))),
                grouped(run.violations),
                grouped(run.mismatches),
            ]
        });
        table(header, rows)
    }

    fn traffic(&self) -> String {
        let header =
            "on the bus|data reads|data writes|MAC reads|MAC writes|tree reads|tree writes";
        let rows = self.runs.iter().map(|run| {
            [run.scheme.to_owned()].into_iter().chain(run.traffic.by_kind().map(grouped)).collect()
        });
        table(header, rows)
    }
}

fn levels(run: &Run) -> String {
    let header = format!("{} tree|size|reads|writes|lookups|hits|evictions", run.scheme);
    let stored = run.levels.iter().map(|level| {
        vec![
            level.name.clone(),
            format!("{:#}", Size(level.bytes)),
            grouped(level.reads),
            grouped(level.writes),
            grouped(level.cache.hits + level.cache.misses),
            percent(level.cache.hit_rate),
            grouped(level.cache.evictions),
        ]
    });
    let root = vec!["root, on chip".to_owned(), format!("{:#}", Size(run.storage.root_bytes))];
    table(&header, stored.chain([root]))
}

/// The first column holds names and the others numbers. Bars separate the names in `header`.
fn table(header: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.split('|')).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index == 0 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".to_owned(), |share| format!("{:.1}%", share * 100.0))
}

/// `1234567` becomes `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
