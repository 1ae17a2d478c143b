//! A subject in one set-up, and the running memories that it makes.

mod boxed;
mod engine;

use std::hash::DefaultHasher;
use std::ops::Range;
use std::sync::Arc;

use sealmem_engine::{
    Batch, Chip, Config, Keys, LINE_BYTES, Layout, LineAddr, Manifest, OwnRegion, Size,
};

use self::boxed::BlackBoxMachine;
use self::engine::Blueprint;
use crate::adversary::regions_of;
use crate::seed::seeded_keys;
use crate::setup::{MEMORY_SIZE, Setup};
use crate::subject::{Design, MakeBox};
use crate::{Alarm, Error, Place, Property, Subject, Wire};

/// One call to a memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Call<'a> {
    Requests(&'a Batch),
    Flush,
    Fence,
    Recover,
}

#[derive(Debug)]
pub(crate) enum Answer {
    /// The call ran to its end.
    Done,
    /// It failed, after it had `served` so many requests.
    Failed { served: usize, alarm: Alarm },
    /// The power failed inside it.
    Cut { is_acknowledged: bool },
}

impl From<Result<(), Alarm>> for Answer {
    fn from(result: Result<(), Alarm>) -> Self {
        match result {
            Ok(()) => Self::Done,
            Err(alarm) => Self::Failed { served: 0, alarm },
        }
    }
}

/// A running memory of either kind.
pub(crate) trait Machine {
    /// If the call would make more than `cut` persistent changes, the power fails after so many. The bytes that it
    /// reads replace `output`.
    fn call(&mut self, call: Call<'_>, cut: Option<u32>, output: &mut Vec<u8>) -> Answer;

    /// Cuts the power between two calls.
    fn crash(&mut self);

    /// The place of `line`, and then those that protect it, in a fixed order.
    fn locate(&self, line: LineAddr) -> Vec<Place>;

    /// All that it keeps without power, unless it is a black box.
    fn chip(&self) -> Option<&Chip> {
        None
    }

    /// Feeds `hasher` all that is on chip. A black box shows none of it.
    fn hash_state(&self, hasher: &mut DefaultHasher) {
        let _ = hasher;
    }
}

/// A subject in one set-up. It makes a new memory for each run.
#[derive(Clone)]
pub(crate) struct Harness {
    pub(crate) name: String,
    /// The subject's [mark](sealmem_engine::Scheme::mark) under these settings.
    pub(crate) mark: Option<&'static str>,
    /// The subject's claims under these settings.
    pub(crate) claims: Vec<Property>,
    pub(crate) setup: Setup,
    /// How many lines of data there are.
    pub(crate) lines: u64,
    /// Whether its counters were narrowed or skipped ahead, so that a few writes may use one up.
    pub(crate) is_near_limits: bool,
    factory: Factory,
}

#[derive(Clone)]
enum Factory {
    Engine(Arc<Blueprint>),
    BlackBox(Arc<MakeBox>),
}

impl Harness {
    /// The harness for `subject` on `setup`. A black box keeps its own size and caches, whatever
    /// `setup` says.
    pub(crate) fn new(subject: &Subject, setup: &Setup) -> Result<Self, Error> {
        match &subject.design {
            Design::Scheme { settings, .. } if settings.base() != 0 => {
                let problem = "the oracle's addresses start at 0; set it to 0";
                Err(Error::Setup(settings.blame("memory.base", problem).to_string()))
            }
            Design::Scheme { .. } => Self::with_keys(subject, setup, &seeded_keys(setup.seed))
                .map(|(harness, _)| harness),
            Design::BlackBox { size_bytes, make } => {
                let eavesdrops = setup.eavesdrops;
                let mut setup = Setup::default();
                setup.eavesdrops = eavesdrops;
                setup.set(MEMORY_SIZE, Size(*size_bytes));
                let lines = size_bytes / LINE_BYTES as u64;
                let factory = Factory::BlackBox(make.clone());
                let name = subject.name().to_owned();
                let claims = subject.claims().to_vec();
                Ok(Self { name, mark: None, claims, setup, lines, is_near_limits: false, factory })
            }
        }
    }

    /// The harness for a scheme at any base and under any keys, with its configuration.
    pub(crate) fn with_keys(
        subject: &Subject,
        setup: &Setup,
        keys: &Keys,
    ) -> Result<(Self, Config), Error> {
        let name = subject.name().to_owned();
        let Design::Scheme { scheme, settings } = &subject.design else {
            return Err(Error::Setup(format!("{name} is a black box, and has its own keys")));
        };
        let config =
            setup.config(scheme, settings).map_err(|error| Error::Setup(error.to_string()))?;
        let blueprint = Blueprint::new(config.clone(), keys.clone())?;
        let declared = &blueprint.layout().manifest().claims;
        let harness = Self {
            name,
            mark: config.scheme.mark(),
            claims: if subject.has_declared_claims {
                declared.clone()
            } else {
                subject.claims().to_vec()
            },
            setup: setup.clone(),
            lines: config.size_bytes / LINE_BYTES as u64,
            is_near_limits: setup.skip.is_some(),
            factory: Factory::Engine(blueprint.into()),
        };
        Ok((harness, config))
    }

    /// The numbers of the data lines.
    pub(crate) fn data(&self) -> Range<u64> {
        let first =
            self.layout().map_or(0, |layout| LineAddr::containing(*layout.data().start()).number());
        first..first + self.lines
    }

    /// The keys, unless the subject is a black box.
    pub(crate) fn keys(&self) -> Option<&Keys> {
        match &self.factory {
            Factory::Engine(blueprint) => Some(&blueprint.keys),
            Factory::BlackBox(_) => None,
        }
    }

    /// The memory's layout, unless the subject is a black box.
    pub(crate) fn layout(&self) -> Option<&Layout> {
        match &self.factory {
            Factory::Engine(blueprint) => Some(blueprint.layout()),
            Factory::BlackBox(_) => None,
        }
    }

    pub(crate) fn manifest(&self) -> Option<&Manifest> {
        self.layout().map(Layout::manifest)
    }

    pub(crate) fn regions(&self) -> &[OwnRegion] {
        regions_of(self.layout())
    }

    pub(crate) fn watches_fences(&self) -> bool {
        self.manifest().is_some_and(|manifest| manifest.watches_fences)
    }

    pub(crate) fn claims(&self, property: Property) -> bool {
        self.claims.contains(&property)
    }

    /// Whether its secrecy must survive the attacks or crashes that `property` is about. It must if
    /// it claims to withstand them, unless an adversary can roll its counters back.
    pub(crate) fn keeps_secrets_through(&self, property: Property) -> bool {
        match property {
            Property::Correct => true,
            Property::Crash => self.claims(property),
            _ => self.claims(property) && self.claims(Property::Replay),
        }
    }

    pub(crate) fn start(&self, wire: &Wire) -> Result<Box<dyn Machine>, Error> {
        match &self.factory {
            Factory::Engine(blueprint) => blueprint.start(wire, self.setup.is_observed),
            Factory::BlackBox(make) => {
                Ok(Box::new(BlackBoxMachine::new(make(wire.clone()), wire.clone())))
            }
        }
    }
}
