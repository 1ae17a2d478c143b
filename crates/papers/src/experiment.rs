//! A paper's figure beside ours, with its verdict.

use std::fmt::Display;

use sealmem_charts::Chart;

use crate::claim::Claim;

/// Two modelled times within this factor count as the same.
const MODELLED_NOISE: f64 = 1.02;
/// Two times from this host's clock within this factor count as the same.
const CLOCKED_NOISE: f64 = 1.05;

/// One table or figure of a paper.
#[derive(Debug)]
pub struct Experiment {
    /// Where it is in the paper, like `Table 1`.
    pub item: &'static str,
    /// How we ran it, and how our set-up differs from the paper's.
    pub method: String,
    /// Whether it is timed by this host's clock, and so varies from run to run.
    pub is_clocked: bool,
    /// Its figures.
    pub findings: Vec<Finding>,
    /// Our charts, each with its title.
    pub charts: Vec<(&'static str, Chart)>,
}

/// One figure of a paper, beside ours.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was measured.
    pub what: String,
    /// The paper's figure.
    pub theirs: String,
    /// Our figure.
    pub ours: String,
    /// How they compare.
    pub verdict: Verdict,
    /// For figures that differ, what this run or a further experiment shows of why. Not all have one.
    pub reason: Option<String>,
}

/// How our figure compares with the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A run gave the paper's count or outcome.
    Exact,
    /// A measured effect has the paper's direction and, where the paper gives one, about its size.
    SameTrend,
    /// A measured figure is neither.
    Different,
    /// One side has no figure.
    NotCompared,
    /// The figure only restates a formula or a table of the design, and ours is the paper's.
    Conforms,
    /// The figure only restates a formula or a table of the design, and ours is not the paper's.
    DoesNotConform,
}

impl Experiment {
    pub(super) fn new(item: &'static str, method: impl Into<String>) -> Self {
        let method = method.into();
        Self { item, method, is_clocked: false, findings: Vec::new(), charts: Vec::new() }
    }

    /// An experiment that is timed by this host's clock.
    #[cfg(any(test, feature = "network"))]
    pub(super) fn clocked(item: &'static str, method: impl Into<String>) -> Self {
        Self { is_clocked: true, ..Self::new(item, method) }
    }

    /// Adds a figure that follows from the design alone. Ours is written as the paper writes it.
    pub(super) fn conformance(
        &mut self,
        what: impl Display,
        theirs: &str,
        ours: impl Display,
    ) -> &mut Finding {
        let ours = ours.to_string();
        let verdict = if ours == theirs { Verdict::Conforms } else { Verdict::DoesNotConform };
        self.add(what, theirs, ours, verdict)
    }

    /// Adds a count or an outcome of a run, which must be the paper's exactly.
    pub(super) fn outcome(&mut self, what: impl Display, theirs: &str, ours: impl Display) {
        let ours = ours.to_string();
        let verdict = if ours == theirs { Verdict::Exact } else { Verdict::Different };
        self.add(what, theirs, ours, verdict);
    }

    /// Adds a measured ratio or share, which is never called exact.
    pub(super) fn compare(&mut self, what: impl Display, claim: Claim, ours: f64) -> &mut Finding {
        if !ours.is_finite() {
            return self.add(what, &claim.text, "none".to_owned(), Verdict::NotCompared);
        }
        let noise = if self.is_clocked { CLOCKED_NOISE } else { MODELLED_NOISE };
        let agrees = claim.trend.admits(ours, noise);
        let verdict = if agrees { Verdict::SameTrend } else { Verdict::Different };
        self.add(what, &claim.text, claim.unit.format(ours), verdict)
    }

    /// Adds a figure of ours for which we have none from the paper.
    pub(super) fn ours_alone(&mut self, what: impl Display, ours: String) {
        self.add(what, "-", ours, Verdict::NotCompared);
    }

    pub(super) fn chart(&mut self, title: &'static str, chart: impl Into<Chart>) {
        self.charts.push((title, chart.into()));
    }

    fn add(
        &mut self,
        what: impl Display,
        theirs: &str,
        ours: String,
        verdict: Verdict,
    ) -> &mut Finding {
        let what = what.to_string();
        self.findings.push_mut(Finding {
            what,
            theirs: theirs.to_owned(),
            ours,
            verdict,
            reason: None,
        })
    }
}

impl Finding {
    pub(super) fn differs(&self) -> bool {
        matches!(self.verdict, Verdict::Different | Verdict::DoesNotConform)
    }

    /// Records `reason` if the figures differ. It must state figures of a run, and no guess.
    pub(super) fn explain(&mut self, reason: String) {
        if self.differs() && !reason.is_empty() {
            self.reason = Some(reason.trim().to_owned());
        }
    }
}

impl Verdict {
    /// The verdicts of figures that were run and measured, the best first.
    pub const MEASURED: [Self; 4] =
        [Self::Exact, Self::SameTrend, Self::Different, Self::NotCompared];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::SameTrend => "same trend",
            Self::Different => "different",
            Self::NotCompared => "not compared",
            Self::Conforms => "conforms",
            Self::DoesNotConform => "does not conform",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::claim::Trend;

    #[test]
    fn a_restated_formula_has_other_verdicts_than_the_outcome_of_a_run() {
        let mut experiment = Experiment::new("", "");
        experiment.conformance("", "4", 4);
        experiment.conformance("", "4", 5);
        experiment.outcome("", "4", 4);
        experiment.outcome("", "4", 5);
        let verdicts = experiment.findings.iter().map(|finding| finding.verdict.name());
        assert_eq!(
            Vec::from_iter(verdicts),
            ["conforms", "does not conform", "exact", "different"]
        );
    }

    #[test]
    fn only_a_finding_that_differs_keeps_its_reason() {
        let mut experiment = Experiment::new("", "");
        for (ours, has_reason) in [(0.68, true), (0.04, false), (f64::NAN, false)] {
            let finding = experiment.compare("", Claim::ratio(0.03), ours);
            finding.explain("It took 3 cycles.".to_owned());
            assert_eq!(finding.reason.is_some(), has_reason, "{ours}");
        }
    }

    #[test]
    fn the_clock_of_the_host_needs_a_larger_effect_than_the_model() {
        let above = Claim::new("", Trend::Above);
        assert!(!Experiment::new("", "").compare("", above.clone(), 1.04).differs());
        assert!(Experiment::clocked("", "").compare("", above, 1.04).differs());
    }
}
