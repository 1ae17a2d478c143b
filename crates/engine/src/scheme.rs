//! A scheme: its parts, and what it claims of them.

mod catalogue;

use integrity_tree::{Counters, Family};
use mee_core::{Bounds, Mac};

use crate::{ConfigError, Controller, Parts, TagSite};

/// A way to protect memory: a composition of [`Parts`], with what it claims. The engine reads the
/// parts and never the name.
///
/// ```
/// use sealmem_engine::{Config, Mac, Scheme};
///
/// let scue = Scheme::named("scue").unwrap();
/// let faster = scue.variant("scue-polyval", |parts| parts.mac = Some(Mac::Polyval));
/// assert!(Config::new(faster, 1 << 30).layout().is_ok());
///
/// let unsound = scue.variant("scue-cw", |parts| parts.mac = Some(Mac::CarterWegman));
/// let error = Config::new(unsound, 1 << 30).layout().unwrap_err();
/// assert!(error.to_string().contains("repeated nonce"));
/// ```
#[derive(Clone, Debug)]
pub struct Scheme {
    name: String,
    summary: String,
    source: Option<&'static str>,
    claims: &'static [&'static str],
    departures: Vec<&'static str>,
    /// Why it should not be trusted although it claims to be.
    flaw: Option<&'static str>,
    paper_controller: Controller,
    parts: Option<Parts>,
}

impl Scheme {
    /// The built-in scheme of that name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|scheme| scheme.name.eq_ignore_ascii_case(name))
    }

    /// A scheme of the caller's own, with this one's claims and its parts after `change`. The
    /// baseline `none` has no parts to change.
    #[must_use]
    pub fn variant(&self, name: &str, change: impl FnOnce(&mut Parts)) -> Self {
        let (name, summary) = (name.to_owned(), format!("A variant of {}", self.name));
        let mut variant =
            Self { name, summary, source: None, departures: Vec::new(), ..self.clone() };
        variant.parts.iter_mut().zip([change]).for_each(|(parts, change)| change(parts));
        variant
    }

    /// Its name on the command line.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is, in a line.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The paper that it comes from.
    pub fn source(&self) -> Option<&str> {
        self.source
    }

    /// The properties that it claims: `correct` (no adversary, no alarm, right data); `spoof`,
    /// `splice` and `replay` (that attack gives an error, never wrong data); `pad-unique` (no nonce
    /// is used twice, even under attack); `crash` (it recovers wherever the power fails); `rollback`
    /// (tampering while the power is off never gives stale data).
    pub fn claims(&self) -> &[&'static str] {
        self.claims
    }

    /// Where it departs from its paper, or settles what the paper leaves open.
    pub fn departures(&self) -> &[&'static str] {
        &self.departures
    }

    /// The controller that it has when a machine pairs each scheme with its paper's, as the `fpga`
    /// machines do. That is HMT's for the schemes of the HMT paper, and the serial one for the rest.
    pub fn paper_controller(&self) -> Controller {
        self.paper_controller
    }

    /// Why it does not deserve its claims, if it is known to be unsound or has a weak part.
    pub fn weakness(&self) -> Option<&str> {
        self.mark_and_weakness().map(|(_, weakness)| weakness)
    }

    /// `UNSOUND` or `WEAK`, if it has a [weakness](Self::weakness). Reports put that beside its name.
    pub fn mark(&self) -> Option<&'static str> {
        self.mark_and_weakness().map(|(mark, _)| mark)
    }

    /// Its name with any [mark](Self::mark), such as `hmt-paper (UNSOUND)`, for charts and sentences.
    pub fn label(&self) -> String {
        match self.mark() {
            Some(mark) => format!("{} ({mark})", self.name),
            None => self.name.clone(),
        }
    }

    fn mark_and_weakness(&self) -> Option<(&'static str, &'static str)> {
        let parts = self.parts.as_ref()?;
        match (self.flaw, &parts.family) {
            (Some(flaw), _) if parts.update.is_unsound => Some(("UNSOUND", flaw)),
            (_, Family::Hashes(hash)) if hash.is_weak() => Some((
                "WEAK",
                "WEAK: its tree hash is SHA-1 with no key, so a match for a truncated hash can be \
                 searched for offline.",
            )),
            _ => None,
        }
    }

    /// What it is made of, unless it protects nothing.
    pub fn parts(&self) -> Option<&Parts> {
        self.parts.as_ref()
    }

    /// Its parts, to change under the same name.
    pub fn parts_mut(&mut self) -> Option<&mut Parts> {
        self.parts.as_mut()
    }

    /// The MEE paper's security bounds, if it has the MEE's counters and tags.
    pub fn bounds(&self) -> Option<Bounds> {
        let parts = self.parts.as_ref()?;
        let is_mee =
            matches!(parts.counters, Counters::Lfsr) && parts.mac == Some(Mac::CarterWegman);
        is_mee.then_some(Bounds::PAPER)
    }

    /// Refuses parts that mean nothing together, or that cannot give what the scheme claims.
    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let Some(parts) = &self.parts else { return Ok(()) };
        let has_tree = !matches!(parts.family, Family::None);
        let (key, problem) = match parts.mac {
            None if has_tree || self.claims.contains(&"spoof") => (
                "mac.function",
                "without a MAC anyone can alter the data, whatever protects the counters; the \
                 baseline for that is encrypt-only",
            ),
            _ if !has_tree && self.claims.contains(&"replay") => (
                "tree.kind",
                "without a tree old data can be replayed; the baseline for that is mac-only",
            ),
            Some(mac) if !has_tree && !mac.survives_repeated_nonces() => (
                "mac.function",
                "without a tree an adversary can make a nonce repeat, and then forge any tag of this \
                 MAC; use hmac-sha256 or polyval",
            ),
            Some(_)
                if parts.tags == TagSite::Tree && !matches!(parts.family, Family::Hashes(_)) =>
            {
                (
                    "mac.placement",
                    "only the leaves of a hash tree can hold tags; use lines or side-band",
                )
            }
            _ if parts.update.is_unsound && self.flaw.is_none() => (
                "tree.policy",
                "this policy accepts replayed data; to study it, run the scheme hmt-paper",
            ),
            _ if !(1..=4096).contains(&parts.stop_loss) => (
                "tree.stop_loss",
                "it must be from 1 to 4096, since recovery tries as many counters",
            ),
            _ => return Ok(()),
        };
        Err(ConfigError::new(Some(key), problem))
    }
}
