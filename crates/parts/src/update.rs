//! An update policy as a part of a scheme.

use std::fmt;
use std::sync::Arc;

use integrity_tree::{Design, Eager, Lazy, Policy};

use crate::manifest::MakePolicy;
use crate::{ConfigError, Parts, Setup};

type Declare =
    dyn Fn(&mut Setup<'_>, &Parts, &Design) -> Result<MakePolicy, ConfigError> + Send + Sync;

/// An update [`Policy`] by name, from which each memory gets its own instance.
///
/// What a policy [declares](Self::declaring) goes with it. So a scheme whose `tree.policy` is changed loses the
/// old policy's settings, registers, recovery and claims, and gains the new one's.
#[derive(Clone)]
pub struct Update {
    name: Arc<str>,
    pub(crate) declare: Arc<Declare>,
    reads: &'static [&'static str],
    flaw: Option<&'static str>,
}

impl Update {
    /// The keys of [`Parts::stop_loss`], [`Parts::max_deferred`] and [`Parts::persisted_levels`], which only some
    /// policies read.
    pub const SHARED_KEYS: &[&str] = &["tree.stop_loss", "tree.deferred", "tree.persist_levels"];

    /// A policy that declares nothing. Each memory starts with a clone of `policy`.
    pub fn new(name: &str, policy: impl Policy + Clone + Sync + 'static) -> Self {
        Self::declaring(name, move |_, _, _| Ok(policy.clone()))
    }

    /// A policy that is made from its scheme's parts, such as the stop-loss.
    pub fn from_parts<P: Policy + 'static>(
        name: &str,
        make: impl Fn(&Parts) -> P + Send + Sync + 'static,
    ) -> Self {
        let make = Arc::new(make);
        let declare = move |_: &mut Setup<'_>, parts: &Parts, _: &Design| {
            let make = make.clone();
            let parts = parts.clone();
            Ok(Arc::new(move || Box::new(make(&parts)) as Box<dyn Policy>) as MakePolicy)
        };
        Self { name: name.into(), declare: Arc::new(declare), reads: Self::SHARED_KEYS, flaw: None }
    }

    /// A policy that owns settings, statistics, regions, registers, a recovery or claims. `declare` runs once the
    /// tree is laid out, and each memory starts with a clone of what it gives.
    pub fn declaring<P: Policy + Clone + Sync + 'static>(
        name: &str,
        declare: impl Fn(&mut Setup<'_>, &Parts, &Design) -> Result<P, ConfigError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let declare = move |setup: &mut Setup<'_>, parts: &Parts, design: &Design| {
            let policy = declare(setup, parts, design)?;
            Ok(Arc::new(move || Box::new(policy.clone()) as Box<dyn Policy>) as MakePolicy)
        };
        Self { name: name.into(), declare: Arc::new(declare), reads: &[], flaw: None }
    }

    /// [`Lazy`].
    pub fn lazy() -> Self {
        Self::new("lazy", Lazy::new())
    }

    /// [`Eager`].
    pub fn eager() -> Self {
        Self::new("eager", Eager::new())
    }

    /// The same, saying which of the [shared keys](Self::SHARED_KEYS) it reads. Setting any other is refused.
    #[must_use]
    pub fn reading(self, keys: &'static [&'static str]) -> Self {
        Self { reads: keys, ..self }
    }

    /// The same, known to be unsound for this reason. Reports mark a scheme that has it.
    #[must_use]
    pub fn unsound(self, flaw: &'static str) -> Self {
        Self { flaw: Some(flaw), ..self }
    }

    /// Its name in settings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The [shared keys](Self::SHARED_KEYS) that it reads.
    pub fn reads(&self) -> &[&'static str] {
        self.reads
    }

    /// Why it is [unsound](Self::unsound), if it is known to be.
    pub fn flaw(&self) -> Option<&'static str> {
        self.flaw
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Update").field(&self.name).finish()
    }
}
