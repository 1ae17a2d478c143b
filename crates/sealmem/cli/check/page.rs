//! The attack matrix as a chart.

use sealmem::charts::{Matrix, Page, Tone};
use sealmem::oracle::{Finding, Property, Report, Verdict};

use crate::cli::catalogue::Catalogue;

pub(super) fn of<'a>(
    reports: impl Iterator<Item = &'a Report> + Clone,
    catalogue: &Catalogue,
) -> Page {
    let cell = |finding: &Finding| {
        let tone = match finding.verdict {
            _ if finding.fails() => Tone::Bad,
            Verdict::Broken | Verdict::Unreached => Tone::Caution,
            Verdict::NotApplicable => Tone::Neutral,
            _ => Tone::Good,
        };
        (super::text::word(finding), tone)
    };
    let label = |report: &Report| match report.mark {
        Some(mark) => format!("{} ({mark})", report.scheme),
        None => report.scheme.clone(),
    };
    let group = |report: &Report| {
        catalogue.find(&report.scheme).map_or("", |scheme| scheme.purpose().name())
    };
    let groups: Vec<_> = reports.clone().map(group).collect();
    let rows = reports.map(|report| (label(report), report.findings().iter().map(cell).collect()));
    let mut page = Page::new(
        "Attacks on the schemes",
        "Each property was searched for a counterexample. Finding none is no proof.",
    );
    page.figure(
        "The attack matrix",
        "In capitals, a scheme fails a property that it claims. In lower case, it does not claim it.",
        Matrix { columns: Property::ALL.iter().map(ToString::to_string).collect(), rows: rows.collect() }.grouped(&groups),
    );
    page
}
