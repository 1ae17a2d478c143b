//! The oracle's verdicts on several schemes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use sealmem_files::StagedFile;

use crate::oracle::proof::{Proof, ProofOutcome};
use crate::oracle::script::Script;
use crate::oracle::{Finding, Property, Report};
use crate::replay::Settings;
use crate::replay::text::{as_text, assignments, or_empty, write_rows};

/// What the [oracle](crate::oracle::Oracle) found of several subjects.
#[derive(Debug)]
pub struct CheckReport<'a> {
    /// The settings of those that are schemes.
    pub settings: &'a Settings,
    /// The oracle's seed.
    pub seed: u64,
    /// One for each subject.
    pub checked: &'a [Checked],
    /// Whether every subject was checked.
    pub complete: bool,
}

/// What it found of one subject.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The result of its searches.
    pub report: Report,
    /// That of exploring its tiny machines, if that was done.
    pub proof: Option<Proof>,
    saved: Vec<(Property, PathBuf)>,
}

impl Checked {
    pub(super) fn new(report: Report, proof: Option<Proof>) -> Self {
        Self { report, proof, saved: Vec::new() }
    }

    /// Whether neither a search nor the proof broke a claim.
    pub fn passed(&self) -> bool {
        let is_disproved = |proof: &Proof| matches!(proof.outcome, ProofOutcome::Broken(..));
        self.report.passed() && !self.proof.as_ref().is_some_and(is_disproved)
    }

    /// Saves each counterexample in `folder` as a script. It replaces no file.
    ///
    /// # Errors
    /// If one cannot be written.
    pub fn save(&mut self, folder: &Path) -> io::Result<()> {
        for finding in self.report.findings() {
            if let Some(example) = &finding.counterexample {
                let stem = format!("{}-{}", self.report.scheme, finding.property);
                self.saved.push((finding.property, save(folder, &stem, &example.script)?));
            }
        }
        Ok(())
    }

    /// Where the counterexample of `finding` was saved, if it was.
    pub fn file_of(&self, finding: &Finding) -> Option<&Path> {
        let (_, path) = self.saved.iter().find(|(property, _)| *property == finding.property)?;
        Some(path)
    }
}

/// The verdicts, the story of each broken claim, and any proof.
impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.report)?;
        self.proof.iter().try_for_each(|proof| write!(f, "{proof}"))
    }
}

impl CheckReport<'_> {
    /// Whether every subject [passed](Checked::passed).
    pub fn passed(&self) -> bool {
        self.checked.iter().all(Checked::passed)
    }

    /// Writes a header and a row for each property of each subject.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_csv(&self, out: impl io::Write) -> io::Result<()> {
        write_rows(&rows(self), out)
    }
}

fn rows(report: &CheckReport) -> Vec<Vec<(&'static str, String)>> {
    let CheckReport { settings, seed, checked: all, complete } = report;
    let by_scheme = settings.changes_by_scheme();
    let row = |checked: &Checked, finding: &Finding| {
        let Finding { property, effort, .. } = finding;
        let proof = checked.proof.as_ref().and_then(|proof| outcome_for(proof, *property));
        let is_disproved = matches!(proof, Some(ProofOutcome::Broken(..)));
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
            ("proof", or_empty(proof.map(ProofOutcome::name))),
            ("complete", complete.to_string()),
            ("seed", seed.to_string()),
            ("mark", or_empty(checked.report.mark)),
            ("changes", assignments(settings.memory().given())),
            ("scheme_changes", or_empty(by_scheme.get(&checked.report.scheme).map(assignments))),
        ]
    };
    let findings = all.iter().flat_map(|checked| {
        checked.report.findings().iter().map(move |finding| (checked, finding))
    });
    findings.map(|(checked, finding)| row(checked, finding)).collect()
}

/// What `proof` says of one property, if it is about that one.
fn outcome_for(proof: &Proof, property: Property) -> Option<&ProofOutcome> {
    match &proof.outcome {
        ProofOutcome::Impossible(_) => Some(&proof.outcome),
        ProofOutcome::Broken(broken, _) if *broken == property => Some(&proof.outcome),
        _ if !proof.properties.contains(&property) => None,
        // The exploration stops at the first claim that breaks.
        ProofOutcome::Broken(..) => Some(&ProofOutcome::Unfinished),
        outcome => Some(outcome),
    }
}

/// Saves `script` under `stem`, and gives its path. If a different file has that name, the new name
/// gets a number.
fn save(folder: &Path, stem: &str, script: &Script) -> io::Result<PathBuf> {
    let text = script.to_string();
    let mut path = folder.join(format!("{stem}.script"));
    for number in 2.. {
        if path.symlink_metadata().is_err() {
            let mut staged = StagedFile::new(&path)?;
            staged.write_all(text.as_bytes())?;
            match staged.create_new() {
                // Another check has just saved one there.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => return created.map(|_| path),
            }
        }
        if path.is_file() && fs::read(&path).is_ok_and(|held| held == text.as_bytes()) {
            break;
        }
        path = folder.join(format!("{stem}-{number}.script"));
    }
    Ok(path)
}
