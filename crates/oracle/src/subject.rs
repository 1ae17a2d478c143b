//! The design that is on trial.

use std::fmt;
use std::sync::Arc;

use sealmem_engine::{LINE_BYTES, Scheme};

use crate::{BlackBox, Property, Wire};

pub(crate) type MakeBox = dyn Fn(Wire) -> Box<dyn BlackBox> + Send + Sync;

/// A design for the oracle to attack: a [`Scheme`] on our engine, or any [`BlackBox`].
#[derive(Clone)]
pub struct Subject {
    name: String,
    claims: Vec<Property>,
    pub(crate) design: Design,
}

#[derive(Clone)]
pub(crate) enum Design {
    Scheme(Box<Scheme>),
    BlackBox { size_bytes: u64, make: Arc<MakeBox> },
}

impl Subject {
    /// A memory of `size_bytes` that `make` builds afresh for each run, in the same state each time. A
    /// small one is best, with a cache of a few lines and narrow counters. It claims what is
    /// [volatile](Property::VOLATILE).
    pub fn black_box<B: BlackBox + 'static>(
        name: &str,
        size_bytes: u64,
        make: impl Fn(Wire) -> B + Send + Sync + 'static,
    ) -> Self {
        let (size_bytes, make) =
            (size_bytes.max(LINE_BYTES as u64), Arc::new(move |wire| Box::new(make(wire)) as _));
        let design = Design::BlackBox { size_bytes, make };
        Self { name: name.to_owned(), claims: Property::VOLATILE.to_vec(), design }
    }

    /// The same, with these claims in place of its own.
    #[must_use]
    pub fn claiming(self, claims: &[Property]) -> Self {
        Self {
            claims: Property::ALL.iter().copied().filter(|it| claims.contains(it)).collect(),
            ..self
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The [mark](Scheme::mark) of its scheme, if it is one.
    pub(crate) fn mark(&self) -> Option<&'static str> {
        match &self.design {
            Design::Scheme(scheme) => scheme.mark(),
            Design::BlackBox { .. } => None,
        }
    }

    /// What it promises. The oracle tries the other properties too, but only these can fail a check.
    pub fn claims(&self) -> &[Property] {
        &self.claims
    }
}

/// With the scheme's own claims. The oracle gives it small memories, tiny caches and narrow minors.
impl From<Scheme> for Subject {
    fn from(scheme: Scheme) -> Self {
        let claims =
            Property::ALL.iter().copied().filter(|it| scheme.claims().contains(&it.name()));
        Self {
            name: scheme.name().to_owned(),
            claims: claims.collect(),
            design: Design::Scheme(scheme.into()),
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subject")
            .field("name", &self.name)
            .field("claims", &self.claims)
            .finish_non_exhaustive()
    }
}
