//! What `sealmem crash` prints: tables, JSON or CSV.

use std::time::Instant;

use indicatif::HumanCount;
use sealmem::oracle::crash::{CrashOutcome, Failure as Failed, Outcomes, Phase, Run, Tampering};
use sealmem::reports::CrashReport;
use sealmem::{Backend, Check, Direction, Size};
use serde_json::{Value, json};

use super::reproducer;
use crate::cli::args::CrashArgs;
use crate::cli::failure::Failure;
use crate::cli::output::{self, bullet, columns, figures, paragraph, row};
use crate::cli::recovery_text;

pub(super) struct CrashOutput<'a> {
    pub(super) args: &'a CrashArgs,
    pub(super) found: CrashReport<'a>,
    pub(super) warnings: Vec<String>,
    pub(super) started: Instant,
}

impl CrashOutput<'_> {
    pub(super) fn print(&self) -> Result<(), Failure> {
        if self.args.json {
            output::print_json(&self.json()?)
        } else if self.args.csv {
            // A table has no place for them.
            for note in self.failures().into_iter().chain(self.notes()) {
                output::remark("note", note.trim_end());
            }
            output::print_text_with(|out| self.found.write_csv(out))
        } else {
            output::print(self.text())
        }
    }

    pub(super) fn text(&self) -> String {
        let tables = [self.heading(), self.outcomes(), self.phases(), self.costs(), self.attacks()];
        let notes: String = self.notes().iter().map(|note| bullet(note)).collect();
        let sections = tables.into_iter().chain(self.failures()).chain([notes]);
        sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn json(&self) -> Result<Value, Failure> {
        let runs = self.found.runs.iter().map(|run| {
            let mut json = json!(run);
            json["recovery"] = recovery_text::json(CrashReport::recovery(run));
            json["recovery_cost"] =
                recovery_text::cost_json(run.recovery_cost, self.found.recovery_seconds(run));
            if let Some(failure) = &run.first_failure {
                json["first_failure"]["record"] = json!(self.record(failure));
                json["first_failure"]["command"] = json!(self.command(run, failure));
            }
            if let Some(halt) = &run.halt {
                json["halt"]["record"] = json!(self.found.requests.record_of(halt.request));
            }
            json
        });
        let backend = Backend::chosen()?.name();
        Ok(json!({
            "schema": 1,
            "complete": self.found.complete,
            "trace": self.found.requests.trace(),
            "setup": {
                "machine": self.found.settings.machine().name(),
                "seed": self.found.settings.seed(),
                "changes": self.found.settings.changes(),
            },
            "notes": self.notes(),
            "warnings": self.warnings,
            "host": { "backend": backend, "seconds": self.started.elapsed().as_secs_f64() },
            "runs": runs.collect::<Vec<_>>(),
        }))
    }

    fn heading(&self) -> String {
        let trace = self.found.requests.trace();
        let batch = self.found.requests.batch();
        let writes =
            batch.requests().filter(|(direction, ..)| *direction == Direction::Write).count()
                as u64;
        let reads = HumanCount(batch.len() as u64 - writes);
        let writes = HumanCount(writes);
        let size = Size(self.found.runs.first().map_or(0, |run| run.config.size_bytes));
        let records = HumanCount(trace.records);
        let mut rows = vec![
            row("trace", [format!("{} ({}): {records} records", trace.source, trace.format)]),
            row("machine", [format!("{}: {size:#} of data", self.found.settings.machine().name())]),
        ];
        let changes: Vec<_> = self
            .found
            .settings
            .changes()
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        if !changes.is_empty() {
            rows.push(row("changed", [changes.join("; ")]));
        }
        rows.push(row("requests", [format!("{reads} reads and {writes} writes of a line")]));
        columns(rows)
    }

    fn outcomes(&self) -> String {
        let names = CrashOutcome::ALL.iter().map(|outcome| outcome.name().replace('_', " "));
        let rows = self.found.runs.iter().map(|run| {
            let counts = CrashOutcome::ALL.iter().map(|outcome| run.outcomes[*outcome]);
            let counts = [run.outcomes.points()].into_iter().chain(counts).map(HumanCount);
            output::marked(row(&run.scheme, counts), run.mark)
        });
        figures(
            1,
            [row("scheme", ["points".to_owned()].into_iter().chain(names))].into_iter().chain(rows),
        )
    }

    fn phases(&self) -> String {
        let cell = |counts: Outcomes| match counts.points() {
            0 => "-".to_owned(),
            points => format!("{} / {}", HumanCount(counts.failed()), HumanCount(points)),
        };
        let is_used =
            |phase: &&Phase| self.found.runs.iter().any(|run| run.phases[*phase].points() > 0);
        let phases = || Phase::ALL.iter().filter(is_used);
        let rows = self.found.runs.iter().map(|run| {
            let cells =
                phases().map(|phase| run.phases[phase]).chain([run.recovery_cuts]).map(cell);
            output::marked(row(&run.scheme, cells), run.mark)
        });
        let names = phases().map(|phase| phase.name()).chain(["again in recovery"]);
        under(row("failed / cut in", names), 1, rows.collect())
    }

    fn costs(&self) -> String {
        let rows = self.found.runs.iter().filter_map(|run| {
            let cost = run.recovery_cost.filter(|cost| cost.reads > 0)?;
            let counts = [cost.reads, cost.writes, cost.data_tags, cost.tree_hashes];
            let time = self
                .found
                .recovery_seconds(run)
                .map_or("-".to_owned(), sealmem::replay::text::duration);
            let cells = counts.map(|count| HumanCount(count).to_string()).into_iter().chain([time]);
            let cells = [CrashReport::recovery(run)?.to_string()].into_iter().chain(cells);
            Some(output::marked(row(&run.scheme, cells), run.mark))
        });
        let heading = row("recovery", ["", "reads", "writes", "data MACs", "tree hashes", "time"]);
        under(heading, 2, rows.collect())
    }

    fn attacks(&self) -> String {
        let tried = || {
            self.found
                .runs
                .iter()
                .flat_map(|run| run.tampering.iter().map(move |tally| (run, tally)))
        };
        let caught =
            |tally: &Tampering, check: &Check| tally.caught.get(check.name()).copied().unwrap_or(0);
        let checks =
            || Check::ALL.iter().filter(|check| tried().any(|(_, tally)| caught(tally, check) > 0));
        let rows = tried().filter(|(_, tally)| tally.attempts > 0).map(|(run, tally)| {
            let counts =
                [tally.attempts].into_iter().chain(checks().map(|check| caught(tally, check)));
            let counts = counts
                .chain([tally.harmless, tally.missed])
                .map(|count| HumanCount(count).to_string());
            let cells = [tally.attack.name().to_owned()].into_iter().chain(counts);
            output::marked(row(&run.scheme, cells), run.mark)
        });
        let names = checks().map(|check| format!("by {}", check.name().replace("_mac", " MAC")));
        let names = ["", "attempts"].map(String::from).into_iter().chain(names);
        under(
            row("tampering", names.chain(["harmless", "MISSED"].map(String::from))),
            2,
            rows.collect(),
        )
    }

    /// Describes the first failure of each scheme. Having no recovery is explained only once.
    fn failures(&self) -> Vec<String> {
        let mut texts = Vec::new();
        let mut without_recovery = Vec::new();
        for run in &self.found.runs {
            texts.extend(run.halt.iter().map(|halt| {
                let record = self.found.requests.record_of(halt.request);
                let when = record.map_or("after the trace".to_owned(), |record| {
                    format!("at record {record} of the trace")
                });
                let name = &run.scheme;
                let how = &halt.explanation;
                paragraph(&format!(
                    "{name} failed with no crash {when}, so it has no later points: {how}."
                ))
            }));
            if let Some(first) = run.disagreements.first() {
                texts.push(paragraph(&format!(
                    "Under {} the long way gave another result at {} of the {} points that took both, first at point \
                     {first}. So its other points cannot be trusted: sweep it with --long-way.",
                    run.scheme,
                    run.disagreements.len(),
                    run.long_way,
                )));
            }
            if let Some(failure) = &run.first_failure {
                let has_none = failure.outcome == CrashOutcome::Unrecoverable;
                if has_none {
                    without_recovery.push(&*run.scheme);
                }
                if !has_none || without_recovery.len() == 1 {
                    texts.push(self.describe(run, failure));
                }
            }
        }
        if let [first, others @ ..] = &without_recovery[..]
            && !others.is_empty()
        {
            texts.push(paragraph(&format!(
                "Like {first}, these have no recovery: {}.",
                others.join(", ")
            )));
        }
        texts
    }

    fn describe(&self, run: &Run, failure: &Failed) -> String {
        let name = &run.scheme;
        let point = failure.point;
        let record = self
            .record(failure)
            .map(|record| format!(", at record {record} of the trace"))
            .unwrap_or_default();
        let what = if failure.tampered {
            "missed an attack".to_owned()
        } else {
            format!("failed ({})", failure.outcome.name().replace('_', " "))
        };
        let text =
            paragraph(&format!("{name} {what} at point {point}{record}. {}", failure.explanation));
        format!("{text}  {}\n", self.command(run, failure))
    }

    fn notes(&self) -> Vec<String> {
        let args = self.args;
        let mut notes = self.found.requests.notes().to_vec();
        if !self.found.complete {
            notes.insert(
                0,
                "PARTIAL: this covers only the schemes and the points shown.".to_owned(),
            );
        }
        if self.found.runs.iter().any(|run| args.points <= run.changes) {
            let most = HumanCount(args.points);
            notes.push(format!(
                "This is a SAMPLE of up to {most} points, chosen by the seed (--points)."
            ));
        }
        if self.found.requests.warmup_requests() > 0 && args.at.is_none() {
            let requests = HumanCount(self.found.requests.warmup_requests() as u64);
            notes.push(format!("The {requests} requests of the warm-up have no points."));
        }
        for (scheme, changes) in self.found.settings.changes_by_scheme() {
            let changes: Vec<_> =
                changes.iter().map(|(key, value)| format!("{key}={value}")).collect();
            if !changes.is_empty() {
                notes.push(format!("{scheme} is changed by {}.", changes.join(", ")));
            }
        }
        for config in self.found.settings.configs().unwrap_or_default() {
            if let Some(wiped) = config.layout().ok().as_ref().and_then(recovery_text::wiped) {
                let scheme = config.scheme.name();
                notes.push(format!(
                    "Under {scheme} a crash wipes {wiped}. That counts as no lost write."
                ));
            }
        }
        if !self.costs().is_empty() {
            notes.push(recovery_text::WHOLE_MEMORY.to_owned());
        }
        let long_way: u64 = self.found.runs.iter().map(|run| run.long_way).sum();
        if !args.long_way
            && self.found.runs.iter().all(|run| run.disagreements.is_empty())
            && args.at.is_none()
        {
            notes.push(format!(
                "A point redoes only what has changed since the last. The long way agreed at a sample of {}.",
                HumanCount(long_way)
            ));
        }
        if args.tamper {
            notes.push("Attacks were made only at the points that recover without one.".to_owned());
        }
        if args.source.sources.iter().any(|source| *source == *"-")
            && !self.found.runs.iter().all(Run::passed)
        {
            notes.push("To give a failure again, pipe the same trace into its command.".to_owned());
        }
        notes
    }

    fn record(&self, failure: &Failed) -> Option<u64> {
        self.found.requests.record_of(failure.request?)
    }

    fn command(&self, run: &Run, failure: &Failed) -> String {
        reproducer::command(self.args, self.found.settings, &run.scheme, failure)
    }
}

/// A table, or nothing if it would have only its heading.
fn under(heading: Vec<String>, labels: usize, rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() { String::new() } else { figures(labels, [heading].into_iter().chain(rows)) }
}
