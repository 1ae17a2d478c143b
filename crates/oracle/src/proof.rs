//! A proof for tiny machines: every state that they can reach is explored, on the real code, until there is no new one.
//!
//! Each has one page, leaves of two counters, a level above those and a cache of two or three nodes. Its counters are
//! exhausted so soon that its states are finite. From each state, every call is made with every choice of the adversary
//! at every fetch, and with the power cut at every point, as far as the scheme claims to withstand those.
//!
//! ```
//! use sealmem_engine::Scheme;
//! use sealmem_oracle::proof::{ProofOutcome, prove};
//!
//! let proof = prove(&Scheme::named("bmt-lazy").unwrap().into(), None)?;
//! assert!(matches!(proof.outcome, ProofOutcome::Proved), "{proof}");
//! # Ok::<(), sealmem_oracle::Error>(())
//! ```

mod moves;
mod tiny;

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::moves::{Explorer, ReachedState};
use self::tiny::TinyMachine;
use crate::check::counterexample;
use crate::script::Script;
use crate::{Counterexample, Error, Property, Subject};

/// A proof gives up after so many states.
const MOST_STATES: u64 = 50_000;
/// With a time limit, a proof gives up after this many states. The limit bounds host memory, since
/// each state keeps the steps that lead to it.
const MOST_STATES_IN_TIME: u64 = 1_000_000;
/// So many states are expanded at once, on all threads.
const STATES_PER_ROUND: usize = 256;

/// What an exploration of a subject's tiny machines came to. It displays as a few sentences.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// How it ended.
    pub outcome: ProofOutcome,
    /// What it is about: all that the subject claims but for `secret` and `fresh-ciphertext`.
    pub properties: Vec<Property>,
    /// The tiny machines, each as a script with no steps.
    pub machines: Vec<Script>,
    /// The different states that were reached.
    pub states: u64,
    /// The calls that were made from them, each with its own attacks and cut.
    pub transitions: u64,
}

/// How an exploration ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ProofOutcome {
    /// No call leads to a new state, and none broke a claim. That holds for these machines, and says nothing of larger ones.
    Proved,
    /// A claim is broken.
    Broken(Property, Box<Counterexample>),
    /// It ran out of time or room first.
    Unfinished,
    /// The subject's states cannot be explored, for this reason.
    Impossible(String),
}

impl ProofOutcome {
    /// Its name in reports.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Broken(..) => "broken",
            Self::Unfinished => "unfinished",
            Self::Impossible(_) => "n/a",
        }
    }
}

/// Explores the tiny machines of `subject` on rayon's threads, for at most `time`. Its policy must show all its state in
/// its `Debug` text.
///
/// # Errors
/// If no memory can be made of it.
pub fn prove(subject: &Subject, time: Option<Duration>) -> Result<Proof, Error> {
    prove_while(subject, time, &|| true)
}

/// As [`prove`], but ends [unfinished](ProofOutcome::Unfinished) soon after `goes_on` says no.
///
/// # Errors
/// As for [`prove`].
pub fn prove_while(
    subject: &Subject,
    time: Option<Duration>,
    goes_on: &dyn Fn() -> bool,
) -> Result<Proof, Error> {
    let deadline = time.and_then(|time| Instant::now().checked_add(time));
    let mut proof = Proof {
        outcome: ProofOutcome::Proved,
        properties: Vec::new(),
        machines: Vec::new(),
        states: 0,
        transitions: 0,
    };
    let machines = match tiny::machines(subject) {
        Ok(machines) => machines,
        Err(reason) => return Ok(Proof { outcome: ProofOutcome::Impossible(reason), ..proof }),
    };
    let is_covered = |claim: &Property| {
        !matches!(claim, Property::Secret | Property::FreshCiphertext)
            && machines.iter().all(|tiny| tiny.config.harness.claims(*claim))
    };
    proof.properties = Property::ALL.iter().copied().filter(is_covered).collect();
    proof.machines = machines.iter().map(|tiny| tiny.config.script(Vec::new())).collect();

    sealmem_engine::ensure_threads();
    for tiny in &machines {
        proof.outcome = proof.explore(tiny, deadline, goes_on)?;
        if !matches!(proof.outcome, ProofOutcome::Proved) {
            break;
        }
    }
    Ok(proof)
}

impl Proof {
    /// Explores every state of one machine. It goes breadth first, so that a counterexample is a
    /// short one.
    fn explore(
        &mut self,
        tiny: &TinyMachine,
        deadline: Option<Instant>,
        goes_on: &dyn Fn() -> bool,
    ) -> Result<ProofOutcome, Error> {
        let explorer = Explorer::new(tiny, deadline);
        let most_states = if deadline.is_some() { MOST_STATES_IN_TIME } else { MOST_STATES };
        let start = explorer.start()?;
        let mut seen = FxHashSet::from_iter([start.key]);
        let mut waiting = VecDeque::from([start]);
        self.states += 1;
        while !waiting.is_empty() {
            let round: Vec<ReachedState> =
                waiting.drain(..waiting.len().min(STATES_PER_ROUND)).collect();
            let expansions = round.par_iter().with_max_len(1).map(|state| explorer.expand(state));
            for expansion in expansions.collect::<Result<Vec<_>, Error>>()? {
                self.transitions += expansion.transitions;
                if let Some((property, steps)) = expansion.broken {
                    let example = counterexample([(&tiny.config, &steps[..])], property, false)?;
                    return Ok(example.map_or(ProofOutcome::Unfinished, |example| {
                        ProofOutcome::Broken(property, example.into())
                    }));
                }
                for state in expansion.next {
                    // All that can follow an attack can follow the same state with none.
                    if !seen.contains(&state.key.unattacked()) && seen.insert(state.key) {
                        self.states += 1;
                        waiting.push_back(state);
                    }
                }
            }
            if self.states > most_states || explorer.is_out_of_time() || !goes_on() {
                return Ok(ProofOutcome::Unfinished);
            }
        }
        Ok(ProofOutcome::Proved)
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { states, transitions, .. } = self;
        let names: Vec<_> = self.properties.iter().map(|property| property.name()).collect();
        match &self.outcome {
            ProofOutcome::Proved => writeln!(
                f,
                "Proved for the tiny machines, in all {states} states and {transitions} transitions: {}.",
                names.join(", ")
            ),
            ProofOutcome::Broken(property, example) => {
                write!(f, "A tiny machine breaks {property}:\n{}", example.story)
            }
            ProofOutcome::Unfinished => {
                writeln!(f, "Nothing is proved: after {states} states there were more.")
            }
            ProofOutcome::Impossible(reason) => writeln!(f, "Nothing is proved: {reason}."),
        }
    }
}
