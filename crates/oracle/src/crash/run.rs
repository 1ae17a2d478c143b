//! What a sweep found. It serialises as a run of the command line's JSON.

use std::collections::BTreeMap;
use std::ops::Index;

use sealmem_engine::{Check, Config, RecoveryCost};
use serde::{Serialize, Serializer};

use super::fault::Fault;
use super::journal::Journal;
use super::{Attack, Options, Phase, Point, explain};

const MOST_STRETCHES: usize = 50;

/// How one point ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CrashOutcome {
    /// Every acknowledged write is there, and the memory goes on with fresh nonces.
    Recovered,
    /// Recovery or a later request raised an alarm, with no adversary.
    FalseAlarm,
    /// The scheme has no recovery.
    Unrecoverable,
    /// With no alarm, a line held what it did before an acknowledged write.
    LostWrite,
    /// With no alarm, a line held what was never written to it.
    WrongData,
    /// A nonce left the chip with two different contents.
    PadReuse,
}

impl CrashOutcome {
    /// Every outcome.
    pub const ALL: &[Self] = &[
        Self::Recovered,
        Self::FalseAlarm,
        Self::Unrecoverable,
        Self::LostWrite,
        Self::WrongData,
        Self::PadReuse,
    ];

    /// Its name in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Recovered => "recovered",
            Self::FalseAlarm => "false_alarm",
            Self::Unrecoverable => "unrecoverable",
            Self::LostWrite => "lost_write",
            Self::WrongData => "wrong_data",
            Self::PadReuse => "pad_reuse",
        }
    }
}

/// How many points had each [`CrashOutcome`], by which it is indexed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcomes([u64; CrashOutcome::ALL.len()]);

impl Outcomes {
    /// All of them.
    pub fn points(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Those that did not recover.
    pub fn failed(&self) -> u64 {
        self.points() - self[CrashOutcome::Recovered]
    }

    pub(super) fn add(&mut self, outcome: CrashOutcome) {
        self.0[outcome as usize] += 1;
    }

    fn merge(&mut self, other: Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count += more;
        }
    }
}

impl Index<CrashOutcome> for Outcomes {
    type Output = u64;

    fn index(&self, outcome: CrashOutcome) -> &u64 {
        &self.0[outcome as usize]
    }
}

impl Serialize for Outcomes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let each = CrashOutcome::ALL.iter().map(|outcome| (outcome.name(), self[*outcome]));
        serializer.collect_map([("points", self.points())].into_iter().chain(each))
    }
}

/// What a [`Sweep`](super::Sweep) found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// The scheme's name.
    pub scheme: String,
    /// `UNSOUND` or `WEAK`, if it is [known not to deserve its claims](sealmem_engine::Scheme::mark).
    pub mark: Option<&'static str>,
    /// How the points that were visited ended.
    #[serde(flatten)]
    pub outcomes: Outcomes,
    /// Whether it visited all that it was asked to.
    pub complete: bool,
    /// The changes to the persistent state in the whole run, which is the number of its last point.
    pub changes: u64,
    /// The outcomes again, by what the power cut fell in.
    pub phases: BTreeMap<Phase, Outcomes>,
    /// The outcomes again, in up to 50 equal stretches of the requests, from the first to the final flush.
    #[serde(skip)]
    pub stretches: Vec<Outcomes>,
    /// How many requests a stretch has.
    #[serde(skip)]
    pub stretch_requests: usize,
    /// The second cuts, inside recoveries. They are not points of their own: one that fails makes its
    /// point fail.
    pub recovery_cuts: Outcomes,
    /// The points that were also done the long way, by a whole recovery and a read of all that was written. Any other
    /// redoes only what has changed since the last.
    pub long_way: u64,
    /// Those among them at which the two ways disagreed, lowest first. The long way's outcome is the one that is counted.
    pub disagreements: Vec<Point>,
    /// The costliest of the recoveries that accepted the memory.
    pub recovery_cost: Option<RecoveryCost>,
    /// What came of each attack, if they were asked for.
    pub tampering: Vec<Tampering>,
    /// The earliest point that did not recover, or at which an attack was missed.
    pub first_failure: Option<Failure>,
    /// How the scheme failed with no crash at all, which ended the run early.
    pub halt: Option<Halt>,
    /// What the memory was made from.
    pub config: Config,
}

/// Something that went wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// Where the power was cut.
    pub point: Point,
    /// How that point ended.
    pub outcome: CrashOutcome,
    /// Whether it took an attack.
    pub tampered: bool,
    /// The request that made the last change, if there was one, by its place in the batch. It is the
    /// batch's length in the final flush.
    pub request: Option<usize>,
    /// What happened, for people.
    pub explanation: String,
}

/// A request that failed with no crash: with an alarm, wrong data or an exhausted counter.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Halt {
    /// Its place in the batch, or the batch's length for the final flush.
    pub request: usize,
    /// How it failed, for people.
    pub explanation: String,
}

/// What came of one kind of attack, at the points that recover without it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tampering {
    /// The kind.
    pub attack: Attack,
    /// The attacks that altered memory.
    pub attempts: u64,
    /// How many each [check](Check::name) caught.
    pub caught: BTreeMap<&'static str, u64>,
    /// Those after which the memory had its true contents, since recovery did not use what was altered.
    pub harmless: u64,
    /// Those that gave stale or wrong data, or a repeated nonce, with no alarm.
    pub missed: u64,
}

impl Run {
    /// Whether every point recovered, no attack was missed, and the two ways agreed.
    pub fn passed(&self) -> bool {
        self.first_failure.is_none() && self.halt.is_none() && self.disagreements.is_empty()
    }

    pub(super) fn new(journal: &Journal, options: &Options) -> Self {
        let config = journal.start.config().clone();
        let checks = Check::ALL.iter().map(|check| check.name());
        let caught: BTreeMap<_, _> = checks.map(|name| (name, 0)).collect();
        let untried = |attack| Tampering {
            attack,
            attempts: 0,
            caught: caught.clone(),
            harmless: 0,
            missed: 0,
        };
        let requests = journal.steps.last().map_or(0, |step| step.before.request) + 1;
        let stretch_requests = requests.div_ceil(MOST_STRETCHES);
        Self {
            stretches: vec![Outcomes::default(); requests.div_ceil(stretch_requests)],
            stretch_requests,
            scheme: config.scheme.name().to_owned(),
            mark: config.scheme.mark(),
            outcomes: Outcomes::default(),
            complete: false,
            changes: journal.steps.len() as u64,
            phases: Phase::ALL.iter().map(|phase| (*phase, Outcomes::default())).collect(),
            recovery_cuts: Outcomes::default(),
            long_way: 0,
            disagreements: Vec::new(),
            recovery_cost: None,
            tampering: Attack::ALL
                .iter()
                .copied()
                .filter(|_| options.tamper)
                .map(untried)
                .collect(),
            first_failure: None,
            halt: explain::halt(journal),
            config,
        }
    }

    pub(super) fn add_point(&mut self, phase: Phase, request: usize, outcome: CrashOutcome) {
        self.stretches[request / self.stretch_requests].add(outcome);
        self.outcomes.add(outcome);
        self.phases.entry(phase).or_default().add(outcome);
    }

    pub(super) fn add_cost(&mut self, cost: Option<RecoveryCost>) {
        let size =
            |cost: &RecoveryCost| (cost.reads, cost.data_tags, cost.writes, cost.reencrypted_lines);
        self.recovery_cost = self.recovery_cost.into_iter().chain(cost).max_by_key(size);
    }

    /// Counts an attack that led to `fault`, and gives that back if the attack was missed.
    pub(super) fn add_attack(&mut self, attack: Attack, fault: Option<Fault>) -> Option<Fault> {
        let tally = self.tampering.iter_mut().find(|tally| tally.attack == attack)?;
        tally.attempts += 1;
        match &fault {
            None => tally.harmless += 1,
            Some(Fault::Refused(refusal)) => {
                *tally.caught.entry(refusal.check.name()).or_default() += 1
            }
            Some(Fault::Alarm(_)) => *tally.caught.entry(Check::Read.name()).or_default() += 1,
            Some(_) => {
                tally.missed += 1;
                return fault;
            }
        }
        None
    }

    pub(super) fn add_failure(&mut self, point: Point, failure: impl FnOnce() -> Failure) {
        if self.first_failure.as_ref().is_none_or(|first| point < first.point) {
            self.first_failure = Some(failure());
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.outcomes.merge(other.outcomes);
        for (own, more) in self.stretches.iter_mut().zip(other.stretches) {
            own.merge(more);
        }
        self.recovery_cuts.merge(other.recovery_cuts);
        for (phase, outcomes) in other.phases {
            self.phases.entry(phase).or_default().merge(outcomes);
        }
        self.add_cost(other.recovery_cost);
        self.long_way += other.long_way;
        self.disagreements.extend(other.disagreements);
        self.disagreements.sort_unstable();
        if let Some(failure) = other.first_failure {
            self.add_failure(failure.point, || failure);
        }
        for (tally, more) in self.tampering.iter_mut().zip(other.tampering) {
            tally.attempts += more.attempts;
            tally.harmless += more.harmless;
            tally.missed += more.missed;
            for (check, count) in more.caught {
                *tally.caught.entry(check).or_default() += count;
            }
        }
    }
}
