//! The charts of a sweep of crashes.

use sealmem::charts::{Bars, Columns, Page, Series, Tone};
use sealmem::oracle::crash::{CrashOutcome, Run};

use crate::cli::labels;

pub(super) fn of(source: &str, runs: &[Run]) -> Page {
    let subtitle = "The power was cut at each point, the scheme's recovery ran, and all that was written was read back.";
    let mut page = Page::new(format!("Crashes along {source}"), subtitle);
    let share = |outcome: CrashOutcome| {
        let of = |run: &Run| {
            Some(100.0 * run.outcomes[outcome] as f64 / run.outcomes.points() as f64)
                .filter(|percent| percent.is_finite())
        };
        series(outcome, runs.iter().map(of))
    };
    let groups = Vec::from_iter(runs.iter().map(|run| run.config.scheme.purpose().name()));
    let shares = Bars::new(
        "Points (%)",
        runs.iter().map(|run| run.config.scheme.label()),
        CrashOutcome::ALL.iter().copied().map(share),
    );
    page.figure(
        "Outcomes by scheme",
        "A false alarm is an integrity error with no adversary.",
        shares.stacked().grouped(&groups),
    );
    for run in runs {
        let along = |&outcome: &CrashOutcome| {
            series(outcome, run.stretches.iter().map(|stretch| stretch[outcome] as f64))
        };
        let chart = Columns {
            x_title: "Requests played before the cut",
            y_title: "Points",
            width: run.stretch_requests as f64,
            series: CrashOutcome::ALL.iter().map(along).collect(),
        };
        page.figure(
            &format!("Outcomes of {} along the trace", run.config.scheme.label()),
            "The last column includes the final flush.",
            chart,
        );
    }
    page
}

fn series<T>(outcome: CrashOutcome, values: impl Iterator<Item = T>) -> Series<T> {
    Series::new(labels::of_key(outcome.name()), values).toned(match outcome {
        CrashOutcome::Recovered => Tone::Good,
        CrashOutcome::FalseAlarm => Tone::Caution,
        CrashOutcome::Unrecoverable => Tone::Neutral,
        CrashOutcome::LostWrite => Tone::Bad,
        CrashOutcome::WrongData => Tone::Place(2),
        _ => Tone::Place(14),
    })
}
