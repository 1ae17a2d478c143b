//! Runs of a memory under attack, as text that can be saved, edited and played again.
//!
//! ```
//! use sealmem_engine::Scheme;
//! use sealmem_oracle::Property;
//! use sealmem_oracle::script::Script;
//!
//! let script: Script = "#sealmem-script 1
//!     write 0x40
//!     flush
//!     snapshot 1
//!     write 0x40
//!     flush
//!     restore everything from 1
//!     read 0x40".parse()?;
//!
//! let broken = |name| script.play(&Scheme::named(name).unwrap().into()).map(|story| story.broken);
//! assert_eq!(broken("mac-only")?, [Property::Replay]);
//! assert_eq!(broken("sgx")?, []);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod parse;
mod stimulus;
mod words;

use std::fmt;

use sealmem_engine::integrity_tree::dataflow::Capacity;

pub use self::parse::ParseError;
pub use self::stimulus::{Action, Stimulus};
pub use crate::execution::{Scene, Story};
use crate::machine::Harness;
use crate::schedule::{self, Schedule};
use crate::setup::Setup;
use crate::step::Step;
use crate::{Error, Subject, execution};

const MAGIC: &str = "#sealmem-script";
/// The newest version of the format. A script is written in the oldest that can say all of it.
const VERSION: u32 = 3;
/// The limits of a script. They bound the host's memory, since the store remembers every line that
/// it was sent.
pub(crate) const MAX_STEPS: usize = 10_000;
pub(crate) const MAX_WRITES: u64 = 100_000;

/// A small machine, and the steps of a memory and its adversary. It parses from its text and displays as it.
///
/// A step names a data address and a role, and no line of the store, so it can be played on any subject.
#[derive(Clone, PartialEq, Eq)]
pub struct Script {
    pub(crate) scheme: Option<String>,
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
    /// The schedule that replaces `steps` in a script for the dataflow controller.
    pub(crate) schedule: Option<Schedule>,
}

impl Script {
    /// The scheme that it was written for.
    pub fn scheme(&self) -> Option<&str> {
        self.scheme.as_deref()
    }

    /// How many steps it has.
    pub fn len(&self) -> usize {
        self.schedule.as_ref().map_or(self.steps.len(), |schedule| schedule.actions.len())
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Plays it on `subject`, until it ends or breaks a property. The subject's
    /// [settings](Subject::with_settings) hold over the script's.
    ///
    /// # Errors
    /// If the subject does not fit the script's machine, or an address is outside it.
    pub fn play(&self, subject: &Subject) -> Result<Story, Error> {
        let harness = Harness::new(subject, &self.setup)?;
        match &self.schedule {
            Some(schedule) => schedule::play(&harness, schedule),
            None => execution::play_and_narrate(&harness, &self.steps),
        }
    }
}

fn fits_name(letter: char) -> bool {
    letter.is_alphanumeric() || "-_.".contains(letter)
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = if self.schedule.is_some() { VERSION } else { 2 };
        writeln!(f, "{MAGIC} {version}")?;
        if let Some(name) = &self.scheme {
            writeln!(f, "scheme = {}", name.replace(|letter| !fits_name(letter), "-"))?;
        }
        self.setup.write(f)?;
        if let Some(Schedule { capacity: Capacity { ids, buffers, queue }, actions }) =
            &self.schedule
        {
            writeln!(f, "controller = dataflow\ndataflow.ids = {ids}")?;
            writeln!(f, "dataflow.buffers = {buffers}\ndataflow.queue = {queue}\n")?;
            return actions.iter().try_for_each(|action| writeln!(f, "{action}"));
        }
        writeln!(f)?;
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))
    }
}

/// As its text, so that a property test prints a failing case that can be played.
impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
