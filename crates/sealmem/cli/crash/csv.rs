//! The rows of `sealmem crash --csv`.

use sealmem::oracle::crash::{Outcome, Run, Tampering};
use sealmem::replay::text::{as_text, assignments, or_empty};

use super::report::{Report, recovery};

/// One row for each scheme.
pub(super) fn rows(report: &Report) -> Vec<Vec<(&'static str, String)>> {
    report.runs.iter().map(|run| row(report, run)).collect()
}

fn row(report: &Report, run: &Run) -> Vec<(&'static str, String)> {
    let cost = run.recovery_cost;
    // The point `12.10` takes two cells, since a spreadsheet would read it as 12.1, which is another point.
    let point = run.first_failure.as_ref().map(|failure| failure.point.to_string());
    let failed = point.as_deref().map(|point| match point.split_once('.') {
        Some((point, cut)) => (point, Some(cut)),
        None => (point, None),
    });
    let attacks = |figure: fn(&Tampering) -> u64| {
        or_empty(report.args.tamper.then(|| run.tampering.iter().map(figure).sum::<u64>()))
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
    row.extend(Outcome::ALL.iter().map(|it| (it.name(), run.outcomes[*it].to_string())));
    row.extend([
        ("first_failed_point", or_empty(failed.map(|(point, _)| point))),
        ("first_failed_recovery_cut", or_empty(failed.and_then(|(_, cut)| cut))),
        ("disagreements", run.disagreements.len().to_string()),
        ("halt", or_empty(run.halt.as_ref().map(|halt| as_text(&halt.explanation)))),
        ("recovery", or_empty(recovery(run).map(|it| as_text(&it.to_string())))),
        ("recovery_reads", or_empty(cost.map(|cost| cost.reads))),
        ("recovery_writes", or_empty(cost.map(|cost| cost.writes))),
        ("recovery_data_tags", or_empty(cost.map(|cost| cost.data_tags))),
        ("recovery_tree_hashes", or_empty(cost.map(|cost| cost.tree_hashes))),
        ("recovery_seconds", or_empty(report.seconds(run))),
        ("attacks", attacks(|it| it.attempts)),
        ("attacks_caught", attacks(|it| it.caught.values().sum())),
        ("attacks_harmless", attacks(|it| it.harmless)),
        ("attacks_missed", attacks(|it| it.missed)),
        ("seed", report.settings.seed().to_string()),
        ("mark", or_empty(run.mark)),
        ("changes", assignments(report.settings.changes())),
        ("scheme_changes", assignments(report.settings.memory().changes_to(&run.config.scheme))),
    ]);
    row
}
