//! What a merge says in sentences. Each kind of remark has a limit, and the JSON lists the rest.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::folder::SavedRun;
use super::manifest::{Job, Manifest};
use super::{Error, Results};

const MAX_LISTED: usize = 40;

/// What the first reading of the results notes beside their costs.
#[derive(Clone, Debug, Default)]
pub(super) struct Findings {
    /// How many runs have a violation or a mismatch.
    pub(super) failed_runs: usize,
    /// The first of them, in words.
    failures: Vec<String>,
    /// The first warnings, by their text.
    warnings: BTreeMap<String, WarningCount>,
    unlisted_warnings: usize,
    pub(super) builds: BTreeSet<String>,
    /// The columns of CSV that any run has, in the order in which they first come.
    pub(super) columns: Vec<String>,
    known_columns: HashSet<String>,
}

/// The runs that have one warning.
#[derive(Clone, Debug)]
struct WarningCount {
    runs: usize,
    first_trace: usize,
}

impl Findings {
    pub(super) fn add(&mut self, manifest: &Manifest, job: Job, saved: &SavedRun) {
        if let Some(failure) = saved.failure() {
            self.failed_runs += 1;
            if self.failures.len() < MAX_LISTED {
                self.failures.push(format!("FAILED: {}: {failure}", name_of(manifest, job)));
            }
        }
        for warning in saved.warnings() {
            if let Some(warned) = self.warnings.get_mut(warning) {
                warned.runs += 1;
            } else if self.warnings.len() < MAX_LISTED {
                self.warnings
                    .insert(warning.to_owned(), WarningCount { runs: 1, first_trace: job.trace });
            } else {
                self.unlisted_warnings += 1;
            }
        }
        self.builds.insert(saved.build.clone());
        for (column, _) in &saved.row {
            if !self.known_columns.contains(column) {
                self.known_columns.insert(column.clone());
                self.columns.push(column.clone());
            }
        }
    }
}

impl Results {
    /// In sentences: the runs that are missing or failed, the notes, and the warnings.
    pub fn remarks(&self) -> Vec<String> {
        let findings = &self.findings;
        let mut remarks = self.missing_remarks.clone();
        remarks.extend_from_slice(&findings.failures);
        remarks.extend(unlisted(findings.failed_runs - findings.failures.len()));
        for (index, scheme) in self.schemes.iter().enumerate() {
            let caveats = self.caveats_of_scheme(index);
            if let Some(mark) = caveats.mark {
                remarks.push(format!("{scheme} is {mark}; `sealmem schemes {scheme}` says why"));
            }
            if !caveats.changed.is_empty() {
                remarks.push(format!("{scheme} is changed by {}", caveats.changed.join(", ")));
            }
        }
        remarks.extend_from_slice(&self.notes);
        remarks.iter().map(|remark| sentence(remark)).chain(self.warnings()).collect()
    }

    /// The last of those: the runs' own reasons why their figures may mislead.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (warning, warned) in &self.findings.warnings {
            let trace = &self.traces[warned.first_trace];
            warnings.push(format!("In {} runs, first of {trace}: {warning}", warned.runs));
        }
        warnings.extend(unlisted(self.findings.unlisted_warnings));
        warnings.iter().map(|warning| sentence(warning)).collect()
    }

    /// Names the first missing runs. A trace whose runs are all missing for one reason is named once.
    pub(super) fn describe_missing(&self) -> Result<Vec<String>, Error> {
        let manifest = self.manifest();
        let rows = manifest.row_count();
        let mut remarks = Vec::new();
        let mut not_named = 0;
        for (trace, has_result) in self.has_result.chunks(rows).enumerate() {
            let missing = (0..rows).filter(|row| !has_result[*row]).map(|row| Job {
                trace,
                point: row / self.schemes.len(),
                scheme: row % self.schemes.len(),
            });
            let are_all_missing = rows > 1 && !has_result.contains(&true);
            if are_all_missing
                && remarks.len() < MAX_LISTED
                && let Some(reason) = self.common_reason(missing.clone())?
            {
                remarks
                    .push(format!("MISSING: all {rows} runs of {}: {reason}", self.traces[trace]));
                continue;
            }
            for job in missing {
                if remarks.len() < MAX_LISTED {
                    let reason = self.folders.why_missing(job)?;
                    remarks.push(format!("MISSING: {}: {reason}", name_of(manifest, job)));
                } else {
                    not_named += 1;
                }
            }
        }
        remarks.extend(unlisted(not_named));
        Ok(remarks)
    }

    /// Why `jobs` are missing, if that is the same for all.
    fn common_reason(&self, jobs: impl Iterator<Item = Job>) -> Result<Option<String>, Error> {
        let mut common = None;
        for job in jobs {
            let reason = self.folders.why_missing(job)?;
            if common.as_ref().is_some_and(|common| *common != reason) {
                return Ok(None);
            }
            common = Some(reason);
        }
        Ok(common)
    }
}

fn unlisted(count: usize) -> Option<String> {
    (count > 0).then(|| format!("And {count} more, which the JSON lists"))
}

/// `text` on one line, with a full stop.
fn sentence(text: &str) -> String {
    format!("{}.", text.replace('\n', ". ").replace(".. ", ". ").trim_end_matches('.'))
}

fn name_of(manifest: &Manifest, job: Job) -> String {
    let mut name =
        format!("{} on {}", manifest.schemes[job.scheme], manifest.traces[job.trace].name);
    for (key, value) in manifest.values_at(job.point) {
        name += &format!(", {key}={value}");
    }
    name
}
