//! What `sealmem check` prints for people.

use indicatif::HumanCount;
use sealmem::oracle::proof::ProofOutcome;
use sealmem::oracle::{Effort, Finding, Property, Verdict};
use sealmem::replay::Changes;
use sealmem::reports::Checked;

use crate::cli::args::CheckArgs;
use crate::cli::output::{self, bullet, columns, figures};

pub(super) fn word(finding: &Finding) -> String {
    let verdict = finding.verdict.to_string();
    if finding.fails() { verdict.to_uppercase() } else { verdict }
}

pub(super) fn describe(args: &CheckArgs, changes: &Changes, all: &[Checked]) -> String {
    let heading = output::row("scheme", Property::ALL);
    let rows = all.iter().map(|Checked { report, .. }| {
        output::marked(output::row(&report.scheme, report.findings().iter().map(word)), report.mark)
    });
    let mut sections =
        vec![columns([heading].into_iter().chain(rows)), effort(all), reached(all), proofs(all)];
    if !changes.is_empty() {
        sections.insert(0, format!("changed  {}\n", output::assignments(changes)));
    }
    for checked in all {
        let is_told = |finding: &&Finding| finding.is_claimed || all.len() == 1;
        sections.extend(
            checked
                .report
                .findings()
                .iter()
                .filter(is_told)
                .filter_map(|finding| story(checked, finding)),
        );
    }
    for Checked { report, proof, .. } in all {
        if let Some(proof) = proof.as_ref().filter(|proof| {
            matches!(proof.outcome, ProofOutcome::Broken(..) | ProofOutcome::Impossible(_))
        }) {
            sections.push(format!("{}: {proof}", report.scheme));
        }
    }
    sections.retain(|section| !section.is_empty());
    sections.push(notes(args, all).iter().map(|note| bullet(note)).collect());
    sections.join("\n")
}

/// A table of the effort spent on each property, summed over the schemes.
fn effort(all: &[Checked]) -> String {
    type Column = (&'static str, fn(&Effort) -> u64);
    let columns: [Column; 8] = [
        ("random runs", |effort| effort.cases),
        ("sequences", |effort| effort.sequences),
        ("aimed runs", |effort| effort.directed),
        ("schedules", |effort| effort.interleavings),
        ("operations", |effort| effort.tally.operations),
        ("attacks", |effort| effort.tally.attacks),
        ("took effect", |effort| effort.tally.took_effect),
        ("caught", |effort| effort.tally.caught),
    ];
    let rows = Property::ALL.iter().map(|property| {
        let sum = |(_, figure): Column| {
            all.iter().map(|checked| figure(&checked.report[*property].effort)).sum()
        };
        output::row(property.name(), columns.map(sum).map(HumanCount))
    });
    figures(1, [output::row("searched", columns.map(|column| column.0))].into_iter().chain(rows))
}

/// A table of what each scheme was made to do, summed over the properties.
fn reached(all: &[Checked]) -> String {
    let rows = all.iter().map(|Checked { report, .. }| {
        let reached = report.reached();
        let recoveries =
            report.findings().iter().map(|finding| finding.effort.tally.recoveries).sum();
        let above = reached.overflows.iter().skip(1).sum();
        let leaves = reached.overflows.first().copied().unwrap_or(0);
        let counts = [leaves, above, reached.evictions, reached.format_changes, recoveries];
        output::row(&report.scheme, counts.map(HumanCount))
    });
    let heading = output::row(
        "reached",
        ["leaf overflows", "above", "evictions", "format changes", "recoveries"],
    );
    let mut text = figures(1, [heading].into_iter().chain(rows));
    if let [Checked { report, .. }] = all {
        let reached = report.reached();
        let levels = (1..).zip(reached.overflows.iter().skip(1));
        let overflows =
            levels.map(|(level, count)| (format!("overflows on level {level}"), *count));
        let stats = reached.stats.iter().map(|(name, count)| ((*name).to_owned(), *count));
        let rows: Vec<_> = overflows
            .chain(stats)
            .map(|(name, count)| output::row(&name, [HumanCount(count)]))
            .collect();
        if !rows.is_empty() {
            text += &format!("\n{}", figures(1, rows));
        }
    }
    text
}

fn proofs(all: &[Checked]) -> String {
    let rows = all.iter().filter_map(|Checked { report, proof, .. }| {
        let proof = proof.as_ref()?;
        let counts = [proof.states, proof.transitions].map(|count| HumanCount(count).to_string());
        Some(output::row(
            &report.scheme,
            [proof.outcome.name().to_owned()].into_iter().chain(counts),
        ))
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return String::new();
    }
    figures(2, [output::row("tiny machine", ["", "states", "transitions"])].into_iter().chain(rows))
}

fn story(checked: &Checked, finding: &Finding) -> Option<String> {
    let name = &checked.report.scheme;
    let property = finding.property;
    let opening = match finding.verdict {
        Verdict::Broken if finding.is_claimed => {
            format!("{name} breaks {property}, which it claims")
        }
        Verdict::Broken => format!("{name} breaks {property}, which it does not claim"),
        Verdict::Unreached if finding.is_claimed => format!("{name} claims {property}"),
        _ => return None,
    };
    let again = checked
        .file_of(finding)
        .map(|path| format!("  {} script {}\n", output::program(), output::quoted_path(path)));
    Some(format!("{opening}:\n{}{}", finding.explanation(), again.unwrap_or_default()))
}

fn notes(args: &CheckArgs, all: &[Checked]) -> Vec<String> {
    let findings = || all.iter().flat_map(|checked| checked.report.findings());
    let has = |verdict| findings().any(|finding| finding.verdict == verdict);
    let points: u64 = findings().map(|finding| finding.effort.points).sum();
    let swept = format!(
        " For crash and rollback, the power was also cut at each of the {} points of some honest runs.",
        HumanCount(points)
    );
    let notes = [
        Some(format!(
            "\"holds\" means that no counterexample was found, and is no proof. Each had every sequence to \
             depth {} on a tiny tree (--depth), runs that aim at single bits and formats, and up to {} random runs \
             on memories of all sizes (--cases, --time).{}",
            findings().filter(|finding| finding.verdict == Verdict::Holds).map(|finding| finding.effort.depth).min().unwrap_or(args.depth),
            HumanCount(findings().map(|finding| finding.effort.cases).max().unwrap_or(0)),
            if points > 0 { &swept } else { "" }
        )),
        Some(
            "An attack took effect if it changed a line that the memory then fetched. Only those count as \
             caught, when an alarm followed."
                .to_owned(),
        ),
        has(Verdict::NotApplicable).then(|| {
            let fails = findings().any(|finding| finding.fails() && finding.verdict == Verdict::NotApplicable);
            let more = if fails { " A claim that is N/A fails the check; raise --cases." } else { "" };
            format!("n/a: the scheme has no recovery or no nonces, or no attack took effect.{more}")
        }),
        has(Verdict::Unreached).then(|| {
            "unreached: no run got to one of the scheme's overflows, evictions or changes of format. A claim that is UNREACHED fails the \
             check; raise --cases or --time. In lower case, it is not claimed or no script is long enough."
                .to_owned()
        }),
        args.prove.then(|| {
            "\"proved\" is for one page, three lines and counters of up to three steps, and for all that the scheme claims \
             but secret and fresh-ciphertext. It says nothing of larger memories."
                .to_owned()
        }),
        has(Verdict::Broken).then(|| {
            let more = match (&args.save, all.len()) {
                (Some(folder), _) => format!("Each counterexample is saved in {}.", folder.display()),
                (None, 1) => "--save DIR saves each counterexample as a script.".to_owned(),
                (None, _) => "--scheme NAME tells the story of each, and --save DIR saves them.".to_owned(),
            };
            format!("A claim that is BROKEN fails the check; \"broken\" is not claimed. {more}")
        }),
    ];
    notes.into_iter().flatten().collect()
}
