//! A scheme: a declaration, with a name and what is said of it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use integrity_tree::Family;
use mee_core::{Bounds, Mac};
use sealmem_parts::{
    ConfigError, Controller, Dimensions, Layout, Parameter, Parts, Property, Setup,
};

use crate::Purpose;

type Declare = dyn Fn(&mut Setup<'_>) -> Result<(), ConfigError> + Send + Sync;

/// A way to protect memory. The engine reads what it declares, and never its name.
///
/// ```
/// use mee_core::Mac;
/// use sealmem_parts::Dimensions;
/// use sealmem_schemes::Scheme;
///
/// let scue = Scheme::named("scue").unwrap();
/// let faster = scue.variant("scue-polyval", |parts| parts.mac = Some(Mac::Polyval));
/// assert!(faster.layout(&Dimensions::new(1 << 30)).is_ok());
///
/// let unsound = scue.variant("scue-cw", |parts| parts.mac = Some(Mac::CarterWegman));
/// let error = unsound.layout(&Dimensions::new(1 << 30)).unwrap_err();
/// assert!(error.to_string().contains("repeated nonce"));
/// ```
#[derive(Clone)]
pub struct Scheme {
    name: Arc<str>,
    summary: Arc<str>,
    purpose: Purpose,
    source: Option<&'static str>,
    departures: &'static [&'static str],
    paper_controller: Controller,
    declare: Arc<Declare>,
    /// The text of each of its own settings that was given a value.
    values: BTreeMap<String, String>,
    /// The parts that it declares, with any changes since.
    parts: Option<Parts>,
    /// What a variant claims only because its base did.
    inherited_claims: Vec<Property>,
}

impl Scheme {
    /// The scheme that `declare` describes to a [`Setup`]. That runs whenever the scheme is laid out, with the
    /// size of the memory and the user's settings. The [parts](Setup::parts) must not depend on the size.
    pub fn new(
        name: &str,
        declare: impl Fn(&mut Setup<'_>) -> Result<(), ConfigError> + Send + Sync + 'static,
    ) -> Self {
        let mut scheme = Self {
            name: name.into(),
            summary: "A scheme of this program's own".into(),
            purpose: Purpose::Own,
            source: None,
            departures: &[],
            paper_controller: Controller::Serial,
            declare: Arc::new(declare),
            values: BTreeMap::new(),
            parts: None,
            inherited_claims: Vec::new(),
        };
        scheme.parts = scheme.declared_parts();
        scheme
    }

    /// A scheme with the claims of this one, and its parts after `change`. One with no counters has no parts
    /// to change.
    #[must_use]
    pub fn variant(&self, name: &str, change: impl FnOnce(&mut Parts)) -> Self {
        let mut variant = Self {
            name: name.into(),
            summary: format!("A variant of {}", self.name).into(),
            purpose: Purpose::Own,
            source: None,
            departures: &[],
            inherited_claims: Vec::new(),
            ..self.clone()
        };
        if let Some(parts) = &mut variant.parts {
            change(parts);
        }
        // What it declares itself is left out, so that those claims still follow its settings.
        let declared = variant.claims();
        variant.inherited_claims = self.claims();
        variant.inherited_claims.retain(|claim| !declared.contains(claim));
        variant
    }

    /// The same, with this [summary](Self::summary).
    #[must_use]
    pub fn with_summary(self, summary: &str) -> Self {
        Self { summary: summary.into(), ..self }
    }

    /// The same, listed with the schemes of this [purpose](Self::purpose).
    #[must_use]
    pub fn with_purpose(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    /// The same, from this [source](Self::source).
    #[must_use]
    pub fn with_source(self, source: &'static str) -> Self {
        Self { source: Some(source), ..self }
    }

    /// The same, with these [departures](Self::departures).
    #[must_use]
    pub fn with_departures(self, departures: &'static [&'static str]) -> Self {
        Self { departures, ..self }
    }

    /// The same, with this [controller from its paper](Self::paper_controller).
    #[must_use]
    pub fn with_paper_controller(self, paper_controller: Controller) -> Self {
        Self { paper_controller, ..self }
    }

    /// Gives one of its [own settings](Self::parameters) a value, written as after `--set`. The value is checked
    /// when the scheme is [laid out](Self::layout), and a key that it does not have changes nothing.
    ///
    /// # Errors
    /// If the setting decides parts that have since been changed, which it would undo.
    pub fn set(&mut self, key: &str, value: impl fmt::Display) -> Result<&mut Self, ConfigError> {
        // Parts may hold a caller's own code, so only their descriptions can be compared.
        let describe = |parts: &Option<Parts>| format!("{parts:?}");
        let before = describe(&self.declared_parts());
        let mut changed = self.clone();
        changed.values.insert(key.to_owned(), value.to_string());
        let after = changed.declared_parts();
        if after.is_some() && describe(&after) != before {
            if describe(&self.parts) != before {
                let problem =
                    format!("{key} decides parts that this variant has changed; leave it out");
                return Err(ConfigError::new(None, problem));
            }
            changed.parts = after;
        }
        *self = changed;
        Ok(self)
    }

    /// The value that `key` was [given](Self::set), if it was.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Runs its declaration for a memory of `dimensions`.
    ///
    /// # Errors
    /// If a value is impossible, or its parts are unsound or meaningless together. The error says why, and
    /// suggests what would work.
    pub fn layout(&self, dimensions: &Dimensions) -> Result<Layout, ConfigError> {
        let mut setup = Setup::new(dimensions, &self.values);
        (self.declare)(&mut setup)?;
        if let Some(parts) = &self.parts {
            setup.parts(parts.clone());
        }
        setup.claim(&self.inherited_claims);
        setup.finish()
    }

    /// Its name on the command line.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is, in a line.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The group that it is listed in.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// The paper or the artifact that it comes from.
    pub fn source(&self) -> Option<&str> {
        self.source
    }

    /// Where it departs from that, or settles what that leaves open.
    pub fn departures(&self) -> &[&'static str] {
        self.departures
    }

    /// The properties that it claims with its present parts and settings, if those can be laid out.
    pub fn claims(&self) -> Vec<Property> {
        self.any_layout().map(|layout| layout.manifest().claims.clone()).unwrap_or_default()
    }

    /// Its own settings, likewise.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.any_layout().map(|layout| layout.manifest().parameters.clone()).unwrap_or_default()
    }

    /// Gives up the claims that a [variant](Self::variant) took from its base, and keeps those that it declares.
    pub fn forget_inherited_claims(&mut self) {
        self.inherited_claims.clear();
    }

    /// The controller that it has when a machine pairs each scheme with its paper's, as the `fpga`
    /// machines do. The default is the serial one.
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
            None => self.name.to_string(),
        }
    }

    /// Its counters, MAC and tree, unless it has no counters.
    pub fn parts(&self) -> Option<&Parts> {
        self.parts.as_ref()
    }

    /// Those parts, to change under the same name.
    pub fn parts_mut(&mut self) -> Option<&mut Parts> {
        self.parts.as_mut()
    }

    /// The MEE paper's security bounds, if it has the MEE's counters and tags.
    pub fn bounds(&self) -> Option<Bounds> {
        let parts = self.parts.as_ref()?;
        let is_mee = parts.counters.is_lfsr() && parts.mac == Some(Mac::CarterWegman);
        is_mee.then_some(Bounds::PAPER)
    }

    fn mark_and_weakness(&self) -> Option<(&'static str, &'static str)> {
        let parts = self.parts.as_ref()?;
        match (parts.update.flaw(), &parts.family) {
            (Some(flaw), _) => Some(("UNSOUND", flaw)),
            (_, Family::Hashes(hash)) if hash.is_weak() => Some((
                "WEAK",
                "WEAK: its tree hash is SHA-1 with no key, so a match for a truncated hash can be \
                 searched for offline.",
            )),
            _ => None,
        }
    }

    fn declared_parts(&self) -> Option<Parts> {
        let dimensions = Dimensions::default();
        let mut setup = Setup::new(&dimensions, &self.values);
        // Its error is reported when the scheme is laid out.
        let _ = (self.declare)(&mut setup);
        setup.declared_parts().cloned()
    }

    /// Its layout in a large memory or, if its settings suit none, in a smaller one.
    fn any_layout(&self) -> Option<Layout> {
        let sizes = [Dimensions::default().size_bytes, 128 << 20, 2 << 20];
        sizes.into_iter().find_map(|bytes| self.layout(&Dimensions::new(bytes)).ok())
    }
}

/// It shows all that decides the scheme's behaviour, its policy's state included, so a sweep can tell when that changes.
impl fmt::Debug for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheme")
            .field("name", &self.name)
            .field("parts", &self.parts)
            .field("values", &self.values)
            .field("manifest", &self.any_layout().as_ref().map(Layout::manifest))
            .finish_non_exhaustive()
    }
}
