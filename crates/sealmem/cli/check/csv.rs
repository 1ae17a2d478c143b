//! The rows of `sealmem check --csv`.

use sealmem::oracle::proof::{Outcome, Proof};
use sealmem::oracle::{Finding, Property};
use sealmem::replay::Settings;
use sealmem::replay::text::{as_text, assignments, or_empty};

use super::Checked;
use crate::cli::args::CheckArgs;

/// One row for each property of each scheme.
pub(super) fn rows(
    args: &CheckArgs,
    settings: &Settings,
    is_complete: bool,
    all: &[Checked],
) -> Vec<Vec<(&'static str, String)>> {
    let by_scheme = settings.changes_by_scheme();
    let row = |checked: &Checked, finding: &Finding| {
        let Finding { property, effort, .. } = finding;
        let proof = checked.proof.as_ref().and_then(|proof| outcome_for(proof, *property));
        let is_disproved = matches!(proof, Some(Outcome::Broken(..)));
        let file = checked.file_of(finding).map(|path| as_text(&path.to_string_lossy()));
        vec![
            ("scheme", as_text(&checked.report.scheme)),
            ("property", property.to_string()),
            ("claimed", finding.is_claimed.to_string()),
            ("verdict", finding.verdict.to_string()),
            ("passed", (!finding.fails() && !is_disproved).to_string()),
            ("cases", effort.cases.to_string()),
            ("sequences", effort.sequences.to_string()),
            ("depth", effort.depth.to_string()),
            ("directed", effort.directed.to_string()),
            ("interleavings", effort.interleavings.to_string()),
            ("points", effort.points.to_string()),
            ("operations", effort.tally.operations.to_string()),
            ("attacks", effort.tally.attacks.to_string()),
            ("took_effect", effort.tally.took_effect.to_string()),
            ("caught", effort.tally.caught.to_string()),
            ("unreached", finding.unreached.join("; ")),
            ("defect", or_empty(finding.defect.as_deref().map(as_text))),
            ("counterexample", or_empty(file)),
            ("proof", or_empty(proof.map(Outcome::name))),
            ("complete", is_complete.to_string()),
            ("seed", args.seed.to_string()),
            ("mark", or_empty(checked.report.mark)),
            ("changes", assignments(settings.memory().given())),
            ("scheme_changes", or_empty(by_scheme.get(&checked.report.scheme).map(assignments))),
        ]
    };
    let findings =
        all.iter().flat_map(|it| it.report.findings().iter().map(move |finding| (it, finding)));
    findings.map(|(checked, finding)| row(checked, finding)).collect()
}

/// What `proof` says of one property, if it is about that one.
fn outcome_for(proof: &Proof, property: Property) -> Option<&Outcome> {
    match &proof.outcome {
        Outcome::Impossible(_) => Some(&proof.outcome),
        Outcome::Broken(broken, _) if *broken == property => Some(&proof.outcome),
        _ if !proof.properties.contains(&property) => None,
        // The exploration stops at the first claim that breaks.
        Outcome::Broken(..) => Some(&Outcome::Unfinished),
        outcome => Some(outcome),
    }
}
