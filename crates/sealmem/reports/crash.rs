//! The crash sweeps of several schemes along one trace.

use std::num::NonZero;
use std::{fmt, io};

use crate::Recovery;
use crate::oracle::crash::{CrashOutcome, Options, Run, Tampering};
use crate::replay::text::{as_text, assignments, or_empty, write_rows};
use crate::replay::{Requests, Settings};

/// The [sweep](crate::oracle::crash::Sweep) of each scheme along one trace.
#[derive(Debug)]
pub struct CrashReport<'a> {
    /// The settings of all of them.
    pub settings: &'a Settings,
    /// What the trace asked of memory.
    pub requests: &'a Requests,
    /// One for each scheme.
    pub runs: Vec<Run>,
    /// Whether memory was [attacked](Options::tamper) while the power was off.
    pub tamper: bool,
    /// Whether every scheme was swept to its end.
    pub complete: bool,
}

impl CrashReport<'_> {
    /// The options for sweeping every point of `requests` after the warm-up, with the seed and the threads of `settings`.
    /// `max_memory_bytes` is the budget of host memory from before the requests were collected.
    pub fn options(settings: &Settings, requests: &Requests, max_memory_bytes: u64) -> Options {
        let mut options = Options::default();
        options.seed = settings.seed();
        options.jobs = NonZero::new(settings.jobs());
        options.warmup_requests = requests.warmup_requests();
        options.max_memory_bytes = max_memory_bytes.saturating_sub(requests.host_bytes());
        options
    }

    /// Whether every scheme recovered at every point, and missed no attack.
    pub fn passed(&self) -> bool {
        self.runs.iter().all(Run::passed)
    }

    /// How the scheme of `run` recovers, if it does.
    pub fn recovery(run: &Run) -> Option<Recovery> {
        run.config.layout().ok()?.recovery().cloned()
    }

    /// The modelled time of that recovery, for the whole memory.
    pub fn recovery_seconds(&self, run: &Run) -> Option<f64> {
        Some(self.settings.timing()?.recovery_seconds(&run.config, &run.recovery_cost?))
    }

    /// Writes a header and a row for each scheme.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        write_rows(&Vec::from_iter(self.runs.iter().map(|run| row(self, run))), out)
    }
}

/// A line for each scheme, with its first failure.
impl fmt::Display for CrashReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.runs {
            let recovered = run.outcomes[CrashOutcome::Recovered];
            write!(
                f,
                "{} recovers at {recovered} of {} points.",
                run.scheme,
                run.outcomes.points()
            )?;
            if let Some(halt) = &run.halt {
                write!(f, " It fails with no crash: {}.", halt.explanation)?;
            }
            if let Some(failure) = &run.first_failure {
                write!(f, " It first fails at point {}. {}", failure.point, failure.explanation)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

fn row(report: &CrashReport, run: &Run) -> Vec<(&'static str, String)> {
    let cost = run.recovery_cost;
    // The point `12.10` takes two cells, since a spreadsheet would read it as 12.1, which is another point.
    let point = run.first_failure.as_ref().map(|failure| failure.point.to_string());
    let failed = point.as_deref().map(|point| match point.split_once('.') {
        Some((point, cut)) => (point, Some(cut)),
        None => (point, None),
    });
    let attacks = |figure: fn(&Tampering) -> u64| {
        or_empty(report.tamper.then(|| run.tampering.iter().map(figure).sum::<u64>()))
    };
    let mut row = vec![
        ("scheme", as_text(&run.scheme)),
        ("source", as_text(&report.requests.trace().source)),
        ("machine", report.settings.machine().name().to_owned()),
        ("memory_bytes", run.config.size_bytes.to_string()),
        ("complete", report.complete.to_string()),
        ("passed", run.passed().to_string()),
        ("points", run.outcomes.points().to_string()),
    ];
    row.extend(
        CrashOutcome::ALL
            .iter()
            .map(|outcome| (outcome.name(), run.outcomes[*outcome].to_string())),
    );
    row.extend([
        ("first_failed_point", or_empty(failed.map(|(point, _)| point))),
        ("first_failed_recovery_cut", or_empty(failed.and_then(|(_, cut)| cut))),
        ("disagreements", run.disagreements.len().to_string()),
        ("halt", or_empty(run.halt.as_ref().map(|halt| as_text(&halt.explanation)))),
        (
            "recovery",
            or_empty(CrashReport::recovery(run).map(|recovery| as_text(&recovery.to_string()))),
        ),
        ("recovery_reads", or_empty(cost.map(|cost| cost.reads))),
        ("recovery_writes", or_empty(cost.map(|cost| cost.writes))),
        ("recovery_data_tags", or_empty(cost.map(|cost| cost.data_tags))),
        ("recovery_tree_hashes", or_empty(cost.map(|cost| cost.tree_hashes))),
        ("recovery_seconds", or_empty(report.recovery_seconds(run))),
        ("attacks", attacks(|tally| tally.attempts)),
        ("attacks_caught", attacks(|tally| tally.caught.values().sum())),
        ("attacks_harmless", attacks(|tally| tally.harmless)),
        ("attacks_missed", attacks(|tally| tally.missed)),
        ("seed", report.settings.seed().to_string()),
        ("mark", or_empty(run.mark)),
        ("changes", assignments(report.settings.changes())),
        ("scheme_changes", assignments(report.settings.memory().changes_to(&run.config.scheme))),
    ]);
    row
}
