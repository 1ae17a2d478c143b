//! What a check found.

use std::fmt;
use std::ops::Index;

use serde::Serialize;

use crate::execution::Tally;
use crate::machine::Harness;
use crate::script::{Script, Story};
use crate::{Property, Reached};

/// What the [`Oracle`](super::Oracle) found of one subject. It is indexed by [`Property`], and displays as
/// the verdicts and the story of each broken claim.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The subject's name.
    pub scheme: String,
    /// `UNSOUND` or `WEAK`, if it is [known not to deserve its claims](sealmem_engine::Scheme::mark).
    pub mark: Option<&'static str>,
    findings: Vec<Finding>,
}

/// What it found of one property.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The property.
    pub property: Property,
    /// Whether the subject claims it.
    pub is_claimed: bool,
    /// Whether it is unreached only because no script is long enough.
    pub(super) is_beyond_reach: bool,
    /// Whether it was broken.
    pub verdict: Verdict,
    /// How hard it was tried.
    pub effort: Effort,
    /// What those runs made the scheme do.
    pub reached: Reached,
    /// The scheme's mechanisms that none of them reached, such as `an overflow on level 1`.
    pub unreached: Vec<String>,
    /// How to break it, if a script can show that.
    pub counterexample: Option<Counterexample>,
    /// What is wrong with a part that was searched alone, such as a counter format or a MAC.
    pub defect: Option<String>,
}

/// How a property fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// No counterexample was found, which is no proof.
    Holds,
    /// There is a counterexample, or a part with a defect.
    Broken,
    /// No counterexample was found, but the search never reached one of the scheme's mechanisms.
    Unreached,
    /// Nothing put it to the test: there was no recovery, no nonce or pad, or no attack took effect.
    #[serde(rename = "n/a")]
    NotApplicable,
}

/// How much the search for one property did. It stops soon after the property breaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Effort {
    /// Random runs.
    pub cases: u64,
    /// Sequences of the exhaustive search.
    pub sequences: u64,
    /// The length up to which it tried them all.
    pub depth: u8,
    /// How many different steps they were made of.
    pub alphabet: u64,
    /// For `crash` and `rollback`, the points of honest runs at which the power was cut in turn.
    pub points: u64,
    /// The schedules of concurrent requests that a [dataflow controller](crate::schedule) was put through.
    pub interleavings: u64,
    /// The runs that were aimed at one bit, one format or one mechanism.
    pub directed: u64,
    /// The random runs that did something new, and so were kept to grow others from.
    pub kept: u64,
    /// The steps that a counter format took alone.
    pub advances: u64,
    /// For `spoof`, how many bits of a line's MAC the memory was seen to check.
    pub mac_bits: Option<u64>,
    /// What all of those runs did.
    #[serde(flatten)]
    pub tally: Tally,
}

/// A few steps that break a property.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// To save, and play again.
    pub script: Script,
    /// What happens in it.
    pub story: Story,
}

impl Report {
    pub(super) fn new(harness: &Harness, findings: Vec<Finding>) -> Self {
        Self { scheme: harness.name.clone(), mark: harness.mark, findings }
    }

    /// Whether none of its findings [fails](Finding::fails).
    pub fn passed(&self) -> bool {
        self.findings.iter().all(|finding| !finding.fails())
    }

    /// What the searches for all properties made the scheme do.
    pub fn reached(&self) -> Reached {
        let mut all = Reached::default();
        for finding in &self.findings {
            all.add(&finding.reached);
        }
        all
    }

    /// One for each property.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

impl Index<Property> for Report {
    type Output = Finding;

    fn index(&self, property: Property) -> &Finding {
        // They are in the order of `Property::ALL`, which is that of the declaration.
        &self.findings[property as usize]
    }
}

impl Effort {
    /// How many of the counted events put `property` to the test.
    pub(super) fn evidence(&self, property: Property, is_claimed: bool) -> u64 {
        let Tally { reads, recoveries, nonces, pads, rewrites, took_effect, .. } = self.tally;
        match property {
            Property::Spoof | Property::Splice | Property::Replay | Property::Rollback => {
                took_effect
            }
            // Under a block cipher, ciphertext XOR plaintext is no pad, and there is none to repeat.
            Property::PadUnique => nonces + if is_claimed { pads } else { 0 },
            Property::Crash => recoveries,
            Property::Secret => pads,
            Property::FreshCiphertext => rewrites,
            // That is `correct`.
            _ => reads,
        }
    }
}

impl Finding {
    /// Whether it is claimed, and was broken or not put to the whole test. A mechanism that no script is long enough to reach
    /// does not count against it.
    pub fn fails(&self) -> bool {
        self.is_claimed && self.verdict != Verdict::Holds && !self.is_beyond_reach
    }

    /// Why it does not hold, in sentences and then as the story of any counterexample. It is empty if it holds.
    pub fn explanation(&self) -> String {
        let reason = match self.verdict {
            Verdict::Unreached => Some(format!("No run reached {}.", self.unreached.join(", or "))),
            Verdict::NotApplicable => Some("Nothing put it to the test.".to_owned()),
            _ => self.defect.clone(),
        };
        let reason = reason.map(|reason| {
            textwrap::fill(
                &reason,
                textwrap::Options::new(100).initial_indent("  ").subsequent_indent("  "),
            ) + "\n"
        });
        let story = self.counterexample.as_ref().map(|example| format!("{:#}", example.story));
        reason.into_iter().chain(story).collect()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Holds => "holds",
            Self::Broken => "broken",
            Self::Unreached => "unreached",
            Self::NotApplicable => "n/a",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = self.mark.map(|mark| format!(" ({mark})")).unwrap_or_default();
        writeln!(
            f,
            "{}{mark}, where \"holds\" means that no counterexample was found:",
            self.scheme
        )?;
        for Finding { property, is_claimed, verdict, effort, .. } in &self.findings {
            let Effort { cases, sequences, depth, tally, .. } = effort;
            writeln!(
                f,
                "  {property:<16}  {verdict:<9}  {:<11}  {cases} random runs, {sequences} sequences (all to \
                 depth {depth}); {} attacks took effect",
                if *is_claimed { "claimed" } else { "not claimed" },
                tally.took_effect,
            )?;
        }
        writeln!(f, "  It reached {}.", self.reached())?;
        for finding in self.findings.iter().filter(|finding| finding.fails()) {
            let verb = if finding.verdict == Verdict::Broken { "breaks" } else { "claims" };
            write!(f, "\nIt {verb} {}:\n{}", finding.property, finding.explanation())?;
        }
        Ok(())
    }
}
