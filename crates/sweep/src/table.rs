//! A sweep's results for people. The table is written a row at a time, since it may have a million.

use std::{fmt, iter};

use sealmem_replay::text::{assignments, bullet, duration, printable};

use super::rows::METRICS;
use super::{Caveats, Mean, Relative, Results};

impl Results {
    /// The name of the scheme at `index` with its caveats at any point, such as `hmt-paper (UNSOUND)`.
    ///
    /// # Panics
    /// If there is no such scheme.
    pub fn label(&self, index: usize) -> String {
        let name = &self.schemes[index];
        match self.caveats_of_scheme(index).words() {
            Some(words) => format!("{name} ({words})"),
            None => name.clone(),
        }
    }

    /// The parts in which the schemes differ: a header, and a row for each scheme that has any of them.
    /// It is empty if none differs.
    pub fn table_of_differences(&self) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for (index, scheme) in self.schemes.iter().enumerate() {
            let values = self.differing_parts.values_of(scheme);
            if values.iter().any(Option::is_some) {
                let mut row = vec![self.label(index)];
                row.extend(values.into_iter().map(|value| value.unwrap_or("-").to_owned()));
                rows.push(row);
            }
        }
        if !rows.is_empty() {
            let header = ["differences"].into_iter().chain(self.differing_parts.keys());
            rows.insert(0, header.map(str::to_owned).collect());
        }
        rows
    }

    pub(super) fn caveats_of_scheme(&self, index: usize) -> Caveats {
        let mut all = Caveats::default();
        for point in 0..self.point_count() {
            all.add(self.caveats.get(point * self.schemes.len() + index));
        }
        all
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let done = self.has_result.iter().filter(|has_result| **has_result).count();
        writeln!(
            f,
            "{done} of {} runs, of {} traces and {} schemes",
            self.has_result.len(),
            self.traces.len(),
            self.schemes.len()
        )?;
        if !self.settings.is_empty() {
            writeln!(f, "with {}", printable(&assignments(self.settings.iter().cloned())))?;
        }
        writeln!(f)?;

        let metrics: Vec<_> = (0..METRICS).filter(|metric| self.means.has(*metric)).collect();
        let mut header = vec!["scheme".to_owned()];
        header.extend(self.parameters.iter().map(|parameter| parameter.key.clone()));
        header.extend(metrics.iter().map(|metric| Relative::NAMES[*metric].to_owned()));
        let has_recovery = self.means().any(|mean| mean.worst_recovery_seconds.is_some());
        if has_recovery {
            header.push("worst recovery".to_owned());
        }
        // Any caveats come last, so that the other columns stay put.
        header.push(String::new());
        let rows = || self.means().map(|mean| cells(mean, &metrics, has_recovery));
        write_table(f, || iter::once(header.clone()).chain(rows()))?;

        let stat_rows = || self.means().flat_map(stat_cells);
        if stat_rows().next().is_some() {
            let mut header = vec!["statistics".to_owned()];
            header.extend(self.parameters.iter().map(|parameter| parameter.key.clone()));
            header.push("total".to_owned());
            write_table(f, || iter::once(header.clone()).chain(stat_rows()))?;
        }

        let differences = self.table_of_differences();
        if !differences.is_empty() {
            write_table(f, || differences.iter().cloned())?;
        }
        for remark in self.remarks() {
            writeln!(f, "{}", bullet(&printable(&remark)))?;
        }
        Ok(())
    }
}

fn cells(mean: Mean, metrics: &[usize], has_recovery: bool) -> Vec<String> {
    let mut cells = vec![mean.scheme];
    cells.extend(mean.parameters.into_iter().map(|(_, value)| value));
    for metric in metrics {
        cells.push(match mean.relative.all()[*metric] {
            Some(ratio) => format!("{ratio:.3}x"),
            None => "-".to_owned(),
        });
    }
    if has_recovery {
        cells.push(mean.worst_recovery_seconds.map_or("-".to_owned(), duration));
    }
    cells.push(mean.caveats.words().unwrap_or_default());
    cells
}

/// A row for each of the scheme's own statistics.
fn stat_cells(mean: Mean) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for (name, total) in &mean.stat_totals {
        let mut cells = vec![format!("{} {name}", mean.scheme)];
        cells.extend(mean.parameters.iter().map(|(_, value)| value.clone()));
        cells.push(total.to_string());
        rows.push(cells);
    }
    rows
}

/// Goes through `rows` twice, first for the widths. The first column is aligned to the left and the others to
/// the right, and a blank line follows.
fn write_table<R: Iterator<Item = Vec<String>>>(
    f: &mut fmt::Formatter<'_>,
    rows: impl Fn() -> R,
) -> fmt::Result {
    let mut widths = Vec::new();
    for row in rows() {
        widths.resize(row.len(), 0);
        for (width, cell) in widths.iter_mut().zip(&row) {
            *width = cell.chars().count().max(*width);
        }
    }
    for row in rows() {
        let mut line = String::new();
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width - cell.chars().count());
            if column == 0 {
                line += &format!("{cell}{padding}");
            } else {
                line += &format!("  {padding}{cell}");
            }
        }
        writeln!(f, "{}", printable(line.trim_end()))?;
    }
    writeln!(f)
}
