//! The findings as JSON, Markdown and a page.

use std::time::Duration;

use sealmem_charts::Page;
use sealmem_engine::Backend;
use serde_json::{Value, json};

use super::Paper;
use super::experiment::Experiment;
use crate::Verdict;

const RULES: &str = "\"Exact\" is a count or an outcome that is the paper's. \"Same trend\" is an effect in the \
    paper's direction and, where the paper gives its size, with a logarithm from half to twice that of \
    the paper's. Nothing was tuned toward a paper.";

/// The findings of several papers.
#[derive(Debug)]
pub struct Reproduction {
    /// One for each paper.
    pub sections: Vec<Section>,
    /// Whether the experiments ran at the small scale.
    pub is_quick: bool,
    /// Whether every experiment that was asked for ran.
    pub is_complete: bool,
}

/// The findings of one paper.
#[derive(Debug)]
pub struct Section {
    /// The paper.
    pub paper: &'static Paper,
    /// Those of its experiments that ran.
    pub experiments: Vec<Experiment>,
}

impl Reproduction {
    /// The report as Markdown.
    pub fn markdown(&self) -> String {
        let mut text = self.summary() + "\n";
        for section in &self.sections {
            text += &format!("\n## {}\n\n", section.paper.title);
            for (index, row) in section.rows().iter().enumerate() {
                let cells: Vec<_> = row.iter().map(|cell| escape_markdown(cell)).collect();
                text += &format!("| {} |\n", cells.join(" | "));
                if index == 0 {
                    text += "|---|---|---|---|---|\n";
                }
            }
            text += "\n";
            for note in section.notes() {
                text += &format!("- {}\n", escape_markdown(&note));
            }
        }
        text
    }

    /// The report as a page, with the charts.
    pub fn page(&self) -> Page {
        let mut page = Page::new("The papers' figures beside ours", self.summary());
        for section in &self.sections {
            page.heading(section.paper.title);
            page.table(&section.rows());
            page.notes(&section.notes());
            for experiment in &section.experiments {
                let caption = format!("Ours, after the paper's {}.", experiment.item);
                for (title, chart) in &experiment.charts {
                    page.figure(title, &caption, chart.clone());
                }
            }
        }
        page
    }

    /// The report as JSON, for experiments that ran on `backend` and took `time`.
    ///
    /// What this host's clock decides goes under `host`, so that all else is the same in every run.
    pub fn json(&self, backend: Backend, time: Duration) -> Value {
        let mut modelled = Vec::new();
        let mut clocked = Vec::new();
        for section in &self.sections {
            for experiment in &section.experiments {
                let list = if experiment.is_clocked { &mut clocked } else { &mut modelled };
                list.extend(experiment.findings.iter().map(|finding| {
                    json!({
                        "paper": section.paper.name,
                        "item": experiment.item,
                        "what": finding.what,
                        "theirs": finding.theirs,
                        "ours": finding.ours,
                        "verdict": finding.verdict.name().replace(' ', "-"),
                        "method": experiment.method,
                        "reason": finding.reason,
                    })
                }));
            }
        }
        json!({
            "schema": 1,
            "complete": self.is_complete,
            "setup": { "quick": self.is_quick },
            "findings": modelled,
            "host": { "backend": backend.name(), "seconds": time.as_secs_f64(), "findings": clocked },
        })
    }

    /// How many findings have each verdict, with conformance counted apart, and what the verdicts mean.
    pub fn summary(&self) -> String {
        let mut text = String::new();
        if !self.is_complete {
            text += "PARTIAL: not every experiment ran. ";
        }
        if self.is_quick {
            text += "QUICK: the workloads were far smaller than the notes say, so the figures mean little. ";
        }
        let measured =
            Verdict::MEASURED.map(|verdict| format!("{} {}", self.count(verdict), verdict.name()));
        text += &format!("Measured findings: {}. ", measured.join(", "));
        let conforming = self.count(Verdict::Conforms);
        let restated = conforming + self.count(Verdict::DoesNotConform);
        if restated > 0 {
            text += &format!(
                "Conformance: {conforming} of {restated} figures that only restate a design's \
                 formulas and tables. "
            );
        }
        text + RULES
    }

    fn count(&self, verdict: Verdict) -> usize {
        let experiments = self.sections.iter().flat_map(|section| &section.experiments);
        let findings = experiments.flat_map(|experiment| &experiment.findings);
        findings.filter(|finding| finding.verdict == verdict).count()
    }
}

impl Section {
    /// The table of its findings, with a first row that names the columns.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let mut rows = vec![["in", "what", "paper", "ours", "verdict"].map(String::from).to_vec()];
        for experiment in &self.experiments {
            for (index, finding) in experiment.findings.iter().enumerate() {
                let item = if index == 0 { experiment.item } else { "" };
                let cells =
                    [item, &finding.what, &finding.theirs, &finding.ours, finding.verdict.name()];
                rows.push(cells.map(printable).to_vec());
            }
        }
        rows
    }

    /// For each experiment, how it was run, and then the reason of each finding that has one.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for experiment in &self.experiments {
            let Experiment { item, method, .. } = experiment;
            let clock = if experiment.is_clocked { " Timed on this host." } else { "" };
            notes.push(printable(&format!("{item}. {method}{clock}")));
            for finding in &experiment.findings {
                if let Some(reason) = &finding.reason {
                    notes.push(printable(&format!("{item}, \"{}\": {reason}", finding.what)));
                }
            }
        }
        notes
    }
}

/// Replaces control characters, which a trace's name may hold.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// Keeps a trace's name from becoming markup.
fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_<[|&".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
