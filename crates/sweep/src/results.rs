//! A sweep's results, joined without holding its runs in memory.

use std::path::Path;

use sealmem_replay::Differences;
use serde_json::Map;

use super::benchmarks::{self, Benchmark, FractionalWeights};
use super::caveats::{DifferingParts, RowCaveats};
use super::costs::Costs;
use super::folder::{Folder, SavedRun};
use super::manifest::{Job, Manifest};
use super::means::Means;
use super::merge::Folders;
use super::remarks::Findings;
use super::stats::StatTotals;
use super::{BenchmarkRatio, Caveats, Error, Mean, MergedRun, Missing, Parameter, Relative};

/// All that a sweep's folders hold. It serialises as the command line's JSON and displays as its
/// table, and is the same however the runs were split, stopped and resumed.
///
/// It keeps only the means. The lists of runs are read from the folders again as they are iterated or
/// written, and leave out any run that has ended since it was opened.
#[derive(Clone, Debug)]
pub struct Results {
    /// Whether no run is missing.
    pub complete: bool,
    /// The scheme that the others are measured against, at the same values of the parameters.
    pub baseline: String,
    /// The names of the traces.
    pub traces: Vec<String>,
    /// The names of the schemes.
    pub schemes: Vec<String>,
    /// The settings that all runs share, as the plan wrote them.
    pub settings: Vec<(String, String)>,
    /// The settings that vary.
    pub parameters: Vec<Parameter>,
    /// What the means cover, and any other reason why they may mislead.
    pub notes: Vec<String>,
    pub(super) folders: Folders,
    /// For each run, whether it had a result when the folders were opened.
    pub(super) has_result: Vec<bool>,
    pub(super) means: Means,
    pub(super) findings: Findings,
    /// In sentences, the first of the runs that have none.
    pub(super) missing_remarks: Vec<String>,
    pub(super) caveats: RowCaveats,
    pub(super) differing_parts: DifferingParts,
    stat_totals: StatTotals,
    baseline_index: usize,
    benchmarks: Vec<Benchmark>,
    /// For each trace, the place of its benchmark.
    benchmark_of: Vec<usize>,
}

impl Results {
    /// Reads the results in `folders`, which must be of one plan. The baseline is the plan's, unless
    /// another is named.
    ///
    /// # Errors
    /// If a folder is no sweep's, they differ in their plans, builds or traces, or there is no such scheme.
    pub fn open(
        folders: impl IntoIterator<Item: AsRef<Path>>,
        baseline: Option<&str>,
    ) -> Result<Self, Error> {
        let folders = folders.into_iter().map(|path| Folder(path.as_ref().to_owned()));
        let folders = Folders::open(folders.collect())?;
        let manifest = &folders.manifest;
        let baseline_index = find_baseline(manifest, baseline)?;
        let benchmarks = benchmarks::group(&manifest.traces);
        let mut benchmark_of = vec![0; manifest.traces.len()];
        for (index, benchmark) in benchmarks.iter().enumerate() {
            for region in &benchmark.regions {
                benchmark_of[*region] = index;
            }
        }
        let mut results = Self {
            complete: false,
            baseline: manifest.schemes[baseline_index].clone(),
            traces: manifest.traces.iter().map(|trace| trace.name.clone()).collect(),
            schemes: manifest.schemes.clone(),
            settings: manifest.fixed_values(),
            parameters: manifest.parameters.clone(),
            notes: Vec::new(),
            has_result: vec![false; manifest.run_count()],
            means: Means::new(manifest.row_count(), benchmarks.len()),
            findings: Findings::default(),
            missing_remarks: Vec::new(),
            caveats: RowCaveats::new(manifest.row_count()),
            differing_parts: DifferingParts::default(),
            stat_totals: StatTotals::new(manifest),
            baseline_index,
            benchmarks,
            benchmark_of,
            folders,
        };
        results.read_all()?;
        results.complete = !results.has_result.contains(&false);
        results.missing_remarks = results.describe_missing()?;
        results.notes = results.describe_means();
        Ok(results)
    }

    /// Whether no run raised an alarm or returned wrong data.
    pub fn passed(&self) -> bool {
        self.findings.failed_runs == 0
    }

    /// How many points there are. A point is one combination of the parameters' values, and the last
    /// parameter changes fastest.
    pub fn point_count(&self) -> usize {
        self.manifest().point_count()
    }

    /// For each point, one mean for each scheme.
    pub fn means(&self) -> impl Iterator<Item = Mean> {
        (0..self.point_count()).flat_map(|point| self.means_at(point))
    }

    /// The mean of each scheme at `point`, or none if there is no such point.
    pub fn means_at(&self, point: usize) -> Vec<Mean> {
        if point >= self.point_count() {
            return Vec::new();
        }
        let first_row = point * self.schemes.len();
        let mean = |(index, scheme): (usize, &String)| Mean {
            scheme: scheme.clone(),
            parameters: self.manifest().values_at(point),
            caveats: self.caveats.get(first_row + index).clone(),
            relative: self.means.of_row(first_row + index),
            stat_totals: self.stat_totals.of(index, point),
            worst_recovery_seconds: self.stat_totals.worst_recovery_seconds(index, point),
        };
        self.schemes.iter().enumerate().map(mean).collect()
    }

    /// What the means at `point` are taken over: for each benchmark, a ratio for each scheme.
    ///
    /// # Errors
    /// If a result can no longer be read.
    pub fn benchmarks_at(&self, point: usize) -> Result<Vec<BenchmarkRatio>, Error> {
        let mut all = Vec::new();
        if point >= self.point_count() {
            return Ok(all);
        }
        for benchmark in &self.benchmarks {
            let ratios =
                ratios_of(self.manifest(), benchmark, point, self.baseline_index, |job| {
                    self.read_again(job)
                })?;
            for (scheme, relative) in self.schemes.iter().zip(ratios) {
                all.push(BenchmarkRatio {
                    benchmark: benchmark.name.clone(),
                    scheme: scheme.clone(),
                    parameters: self.manifest().values_at(point),
                    relative,
                });
            }
        }
        Ok(all)
    }

    /// The runs that have a result: by trace, then by point, then by scheme.
    pub fn runs(&self) -> impl Iterator<Item = Result<MergedRun, Error>> {
        let first_schemes = self.manifest().jobs().filter(|job| job.scheme == 0);
        first_schemes.flat_map(|job| match self.runs_at(job.trace, job.point) {
            Ok(runs) => runs.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    /// Those of them at one `point`.
    ///
    /// # Errors
    /// If a result can no longer be read.
    pub fn runs_of_point(&self, point: usize) -> Result<Vec<MergedRun>, Error> {
        let mut all = Vec::new();
        if point < self.point_count() {
            for trace in 0..self.traces.len() {
                all.extend(self.runs_at(trace, point)?);
            }
        }
        Ok(all)
    }

    /// The runs that have no result, in the same order.
    pub fn missing(&self) -> impl Iterator<Item = Result<Missing, Error>> {
        let jobs = self.manifest().jobs().zip(&self.has_result);
        jobs.filter(|(_, has_result)| !**has_result).map(|(job, _)| {
            Ok(Missing {
                trace: self.traces[job.trace].clone(),
                scheme: self.schemes[job.scheme].clone(),
                parameters: self.manifest().values_at(job.point),
                reason: self.folders.why_missing(job)?,
            })
        })
    }

    pub(super) fn manifest(&self) -> &Manifest {
        &self.folders.manifest
    }

    /// Whether any benchmark has several traces.
    pub(super) fn has_regions(&self) -> bool {
        self.benchmarks.len() < self.traces.len()
    }

    /// Reads each result once, for the means and the remarks.
    fn read_all(&mut self) -> Result<(), Error> {
        let manifest = &self.folders.manifest;
        for (index, benchmark) in self.benchmarks.iter().enumerate() {
            for point in 0..manifest.point_count() {
                let first_row = point * manifest.schemes.len();
                let mut configs = Vec::new();
                let ratios = ratios_of(manifest, benchmark, point, self.baseline_index, |job| {
                    let Some(saved) = self.folders.result(job)? else { return Ok(None) };
                    self.has_result[manifest.index_of(job)] = true;
                    self.findings.add(manifest, job, &saved);
                    self.caveats.set(first_row + job.scheme, Caveats::of(saved.run()));
                    if saved.failure().is_none() {
                        self.stat_totals.add(job, saved.run());
                    }
                    configs.push(saved.run()["config"].clone());
                    Ok(Some(saved))
                })?;
                // The regions of one scheme come together, and have the same configuration.
                configs.dedup();
                self.differing_parts.add(&configs);
                for (row, ratios) in (first_row..).zip(ratios) {
                    self.means.add(row, index, benchmark.weight, ratios);
                }
            }
        }
        Ok(())
    }

    /// The result of `job`, if it is one of those that the means are of.
    fn read_again(&self, job: Job) -> Result<Option<SavedRun>, Error> {
        if !self.has_result[self.manifest().index_of(job)] {
            return Ok(None);
        }
        match self.folders.result(job)? {
            Some(saved) => Ok(Some(saved)),
            None => Err(Error::Input(
                "a result was replaced or removed during the merge; merge again".to_owned(),
            )),
        }
    }

    /// The runs of every scheme on one trace at one point.
    fn runs_at(&self, trace: usize, point: usize) -> Result<Vec<MergedRun>, Error> {
        let jobs = (0..self.schemes.len()).map(|scheme| Job { trace, point, scheme });
        let found: Vec<_> = jobs.map(|job| self.read_again(job)).collect::<Result<_, _>>()?;
        let baseline = found[self.baseline_index].as_ref().and_then(Costs::of);
        let configs: Vec<_> =
            found.iter().flatten().map(|saved| saved.run()["config"].clone()).collect();
        let differences = Differences::among(&configs);
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        let mut runs = Vec::new();
        for (scheme, saved) in self.schemes.iter().zip(found) {
            let Some(mut saved) = saved else { continue };
            let relative = Costs::ratios(Costs::of(&saved), baseline);
            let failure = saved.failure().map(str::to_owned);
            let warnings = saved.warnings().map(str::to_owned).collect();
            let mark = Caveats::of(saved.run()).mark;
            let mut figures = match saved.report["runs"][0].take() {
                serde_json::Value::Object(figures) => figures,
                _ => Map::new(),
            };
            for own_field in ["scheme", "failure", "mark"] {
                figures.shift_remove(own_field);
            }
            runs.push(MergedRun {
                trace: self.traces[trace].clone(),
                weight: self.manifest().traces[trace].weight,
                benchmark: self.benchmarks[self.benchmark_of[trace]].name.clone(),
                scheme: scheme.clone(),
                parameters: self.manifest().values_at(point),
                relative,
                failure,
                warnings,
                mark,
                differences: differences.of(scheme).map(owned).collect(),
                figures,
                row: saved.row,
            });
        }
        Ok(runs)
    }

    /// How the means were taken, and what they leave out.
    fn describe_means(&self) -> Vec<String> {
        let has_regions = self.has_regions();
        let noun = if has_regions { "benchmarks" } else { "traces" };
        let first_weight = self.benchmarks[0].weight;
        let is_weighted = self.benchmarks.iter().any(|benchmark| benchmark.weight != first_weight);
        let mut notes = vec![format!(
            "Each figure is a {}geometric mean over the {noun}, of its ratio to {}'s with the same settings.",
            if is_weighted { "weighted " } else { "" },
            self.baseline
        )];
        notes.extend(self.means.notes(&self.benchmarks, noun));
        if has_regions {
            notes.push(
                "A benchmark's regions are combined by weighted CPI, and its other costs likewise. Regions \
                 that do not count their instructions are taken to be equally long."
                    .to_owned(),
            );
        }
        let traces = &self.manifest().traces;
        notes.extend(FractionalWeights::of(traces).note(traces));
        // Only a folder of version 1 can mix builds.
        if self.findings.builds.len() > 1 {
            notes.push(format!(
                "The results come from {} different builds of the program.",
                self.findings.builds.len()
            ));
        }
        notes
    }
}

pub(super) fn find_baseline(manifest: &Manifest, given: Option<&str>) -> Result<usize, Error> {
    let wanted = given.unwrap_or(&manifest.baseline);
    let index = manifest.schemes.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    index.ok_or_else(|| {
        Error::Input(format!(
            "the sweep has no scheme `{wanted}`; its baseline can be {}",
            manifest.schemes.join(", ")
        ))
    })
}

/// For each scheme, its costs on `benchmark` at `point` over the baseline's. A scheme that lacks a region
/// has none.
fn ratios_of(
    manifest: &Manifest,
    benchmark: &Benchmark,
    point: usize,
    baseline_index: usize,
    mut read: impl FnMut(Job) -> Result<Option<SavedRun>, Error>,
) -> Result<Vec<Relative>, Error> {
    let mut totals = Vec::new();
    for scheme in 0..manifest.schemes.len() {
        let mut regions = Vec::new();
        for &trace in &benchmark.regions {
            let saved = read(Job { trace, point, scheme })?;
            if let Some(costs) = saved.as_ref().and_then(Costs::of) {
                regions.push((manifest.traces[trace].weight, costs));
            }
        }
        let is_whole = regions.len() == benchmark.regions.len();
        totals.push(is_whole.then(|| Costs::combine(&regions)));
    }
    Ok(totals.iter().map(|own| Costs::ratios(*own, totals[baseline_index])).collect())
}
