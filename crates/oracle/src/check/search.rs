//! The search for one property: every short sequence, then runs that are aimed at single parts, then random runs.
//!
//! A random run that makes the memory do something new is kept, and later runs grow from those.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::mechanisms::Mechanism;
use super::{Counterexample, Effort, Finding, Oracle, Verdict, shrink};
use crate::coverage::TotalCoverage;
use crate::execution::Execution;
use crate::generate::{Machines, Run};
use crate::rng::{SeededRng, length_of_run};
use crate::schedule::Scheduler;
use crate::step::Step;
use crate::test_config::TestConfig;
use crate::{Error, Property, Reached};

/// Shrinking can end short of the smallest, so it starts from up to this many runs.
const STARTS: usize = 6;
/// Once a run has broken the property, the others must come within this much [work](Execution::work).
const WORK_FOR_STARTS: u64 = 30_000;
/// The requests of the shortest random runs, which are half of all.
const SHORTEST: u64 = 8;
const LONGEST: u64 = 1 << 16;
/// The longest random run for the properties that gain least from long ones, unless there is a time
/// limit to fill.
const LONGEST_BY_DEFAULT: u64 = 1 << 9;
/// How many random runs share a machine, since making one costs as much as a few short runs.
const RUNS_PER_MACHINE: u64 = 7;
/// Of the random runs, this percentage grow from one that was kept.
const GROWN: u32 = 30;
/// For this many random runs, one honest run has its power cut at every point.
const CASES_PER_SWEEP: u64 = 200;
/// After a lock, so many more steps show whether the memory still serves.
const STEPS_AFTER_LOCK: usize = 4;

pub(super) struct Search<'a> {
    oracle: &'a Oracle,
    pub(super) machines: &'a Machines<'a>,
    pub(super) mechanisms: &'a [Mechanism],
    pub(super) property: Property,
    deadline: Option<Instant>,
    /// Whether the caller still wants the result.
    goes_on: &'a (dyn Fn() -> bool + Sync),
    pub(super) rng: SeededRng,
    pub(super) effort: Effort,
    reached: Reached,
    /// The machine of the random runs, once those have begun.
    machine: Option<Arc<TestConfig>>,
    seen: TotalCoverage,
    /// The runs that did something new, each with what it cost.
    corpus: Vec<(u64, Run)>,
    pub(super) work: u64,
    /// The work at which the property was first broken.
    first_broken: Option<u64>,
    /// The runs that broke each property.
    found: BTreeMap<Property, Vec<FailingRun>>,
    defects: BTreeMap<Property, String>,
    /// The search of schedules, if the subject has a dataflow controller. It is dropped once a
    /// schedule breaks a property.
    scheduler: Option<Scheduler<'a>>,
    broken_schedule: Option<Counterexample>,
    has_ended_early: bool,
}

struct FailingRun {
    config: Arc<TestConfig>,
    steps: Vec<Step>,
    work: u64,
}

/// What came of one run.
pub(super) struct RunSummary {
    /// How many steps had been played when the memory locked or the run ended.
    steps_alive: usize,
    is_new: bool,
    work: u64,
    /// Whether an alarm followed an attack.
    pub(super) is_caught: bool,
    pub(super) is_broken: bool,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        oracle: &'a Oracle,
        machines: &'a Machines<'a>,
        mechanisms: &'a [Mechanism],
        property: Property,
        deadline: Option<Instant>,
        goes_on: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        Self {
            oracle,
            machines,
            mechanisms,
            property,
            deadline,
            goes_on,
            rng: SeededRng::new(oracle.seed, property as u64),
            effort: Effort::default(),
            reached: Reached::default(),
            machine: None,
            seen: TotalCoverage::default(),
            corpus: Vec::new(),
            work: 0,
            first_broken: None,
            found: BTreeMap::new(),
            defects: BTreeMap::new(),
            scheduler: Scheduler::new(machines.subject, property, oracle.seed),
            broken_schedule: None,
            has_ended_early: false,
        }
    }

    /// Makes up to `runs` more random runs. The first call runs the exhaustive and directed
    /// searches before them.
    pub(super) fn run_more(&mut self, runs: u64) -> Result<(), Error> {
        if self.machine.is_none() {
            self.machine = Some(self.machines.cramped.clone());
            self.begin()?;
        }
        for _ in 0..runs {
            if self.has_ended() {
                break;
            }
            self.random_run()?;
            self.try_schedules(|scheduler| scheduler.try_random(1))?;
        }
        Ok(())
    }

    pub(super) fn has_ended(&self) -> bool {
        self.machine.is_some()
            && (self.is_done() || self.is_out_of_time() || self.effort.cases >= self.oracle.cases)
    }

    /// Whether the deadline has passed or the caller has cancelled. Only random runs and unusually
    /// long sequences stop then, since a verdict needs all the other searches.
    pub(super) fn is_out_of_time(&self) -> bool {
        !(self.goes_on)() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Whether there is no more to find.
    pub(super) fn is_done(&self) -> bool {
        let has_all_starts =
            self.found.get(&self.property).is_some_and(|runs| runs.len() >= STARTS);
        self.has_ended_early
            || has_all_starts
            || self.first_broken.is_some_and(|work| self.work > work + WORK_FOR_STARTS)
    }

    /// Scales `usual` down if fewer random runs than the default were asked for.
    pub(super) fn share_of(&self, usual: u64) -> u64 {
        usual * self.oracle.cases.min(Oracle::CASES) / Oracle::CASES
    }

    /// The finding for its property. It includes what the `others` found, since a search can break
    /// a property other than its own.
    pub(super) fn finding(&self, others: &[Self]) -> Result<Finding, Error> {
        let property = self.property;
        let all = || [self].into_iter().chain(others);
        let mut counterexample = None;
        if let Some((search, runs)) =
            all().find_map(|search| Some((search, search.found.get(&property)?)))
        {
            let mut runs: Vec<_> = runs.iter().collect();
            runs.sort_by_key(|found| found.work);
            let runs = runs.into_iter().map(|found| (&*found.config, &found.steps[..]));
            counterexample = shrink::counterexample(runs, property, search.eavesdrops())?;
        }
        let mut schedules = all().filter_map(|search| search.broken_schedule.as_ref());
        let schedule = schedules.find(|example| example.story.broken.contains(&property));
        let counterexample = counterexample.or(schedule.cloned());
        let defect = all().find_map(|search| search.defects.get(&property)).cloned();
        let is_claimed = self.machines.plain.harness.claims(property);
        let missed = self.mechanisms.iter().filter(|mechanism| !mechanism.is_in(&self.reached));
        let is_excused = missed.clone().all(|mechanism| !mechanism.is_within_reach());
        let mut unreached: Vec<_> = missed.map(ToString::to_string).collect();
        let verdict = if counterexample.is_some() || defect.is_some() {
            Verdict::Broken
        } else if self.effort.evidence(property, is_claimed) == 0 {
            Verdict::NotApplicable
        } else if unreached.is_empty() {
            Verdict::Holds
        } else {
            Verdict::Unreached
        };
        if verdict != Verdict::Unreached {
            unreached.clear();
        }
        let reached = self.reached.clone();
        Ok(Finding {
            property,
            is_claimed,
            is_beyond_reach: is_excused && verdict == Verdict::Unreached,
            verdict,
            effort: self.effort,
            reached,
            unreached,
            counterexample,
            defect,
        })
    }

    /// Plays `steps` on `config`, and notes all that they break and reach.
    pub(super) fn play(
        &mut self,
        config: &Arc<TestConfig>,
        steps: &[Step],
    ) -> Result<RunSummary, Error> {
        if !(self.goes_on)() {
            return Err(Error::Stopped);
        }
        let mut execution = Execution::new(&config.harness, self.eavesdrops())?;
        execution.ends_at = Some(self.property);
        let mut steps_alive = 0;
        let mut steps_after_lock = 0;
        for step in steps {
            if !execution.step(*step) {
                break;
            } else if execution.goes_on() {
                steps_alive += 1;
            } else if step.request().is_some() {
                steps_after_lock += 1;
                if steps_after_lock > STEPS_AFTER_LOCK {
                    break;
                }
            }
        }
        let work = execution.work();
        self.work += work;
        self.effort.tally += execution.tally();
        for &property in execution.broken() {
            let runs = self.found.entry(property).or_default();
            if runs.len() < STARTS {
                runs.push(FailingRun {
                    config: config.clone(),
                    steps: steps[..execution.steps()].to_vec(),
                    work,
                });
            }
            if property == self.property {
                self.first_broken.get_or_insert(self.work);
            }
        }
        let is_caught = execution.tally().caught > 0;
        let is_broken = !execution.broken().is_empty();
        let coverage = &execution.store().coverage;
        self.reached.add(
            &coverage.reached(config.harness.manifest().map_or(&[], |manifest| &manifest.stats)),
        );
        Ok(RunSummary { steps_alive, is_new: self.seen.add(coverage), work, is_caught, is_broken })
    }

    /// Plays a run that is aimed at one part, unless the search is done.
    pub(super) fn play_directed(
        &mut self,
        config: &Arc<TestConfig>,
        steps: &[Step],
    ) -> Result<Option<RunSummary>, Error> {
        if self.is_done() {
            return Ok(None);
        }
        self.effort.directed += 1;
        let played = self.play(config, steps)?;
        // Such a run has little to lose, so shrinking needs no other start.
        self.has_ended_early |= self.found.contains_key(&self.property);
        Ok(Some(played))
    }

    /// Plays `steps`, unless the search is a short one and chance leaves them out.
    pub(super) fn sample(&mut self, config: &Arc<TestConfig>, steps: &[Step]) -> Result<(), Error> {
        if self.rng.below(Oracle::CASES) < self.share_of(Oracle::CASES) {
            self.play_directed(config, steps)?;
        }
        Ok(())
    }

    /// Notes that a part has a defect, which breaks `property`.
    pub(super) fn report_defect(&mut self, property: Property, defect: String) {
        self.defects.entry(property).or_insert(defect);
        if property == self.property {
            self.has_ended_early = true;
        }
    }

    /// Plays `run` to its ending, and keeps it if it did something new.
    pub(super) fn play_and_keep(&mut self, mut run: Run) -> Result<(), Error> {
        let steps = [run.steps.clone(), run.ending(&mut self.rng, self.property)].concat();
        let played = self.play(&run.config, &steps)?;
        if played.is_new {
            // An attack that was caught leaves nothing to grow from, but what came before it does.
            if played.is_caught {
                let alive = &run.steps[..played.steps_alive.min(run.steps.len())];
                let attack = alive.iter().position(|step| matches!(step, Step::Tamper { .. }));
                run.steps.truncate(attack.unwrap_or(alive.len()));
            }
            self.effort.kept += 1;
            self.corpus.push((played.work, run));
        }
        Ok(())
    }

    /// Has the scheduler `search`, if there is one. The other searches go on whatever it finds, since their stories
    /// are simpler.
    fn try_schedules(
        &mut self,
        search: impl FnOnce(&mut Scheduler<'a>) -> Result<Option<Counterexample>, Error>,
    ) -> Result<(), Error> {
        let Some(scheduler) = &mut self.scheduler else { return Ok(()) };
        self.broken_schedule = search(scheduler)?;
        self.effort.interleavings = scheduler.interleavings();
        if self.broken_schedule.is_some() {
            self.scheduler = None;
        }
        Ok(())
    }

    /// Tries every schedule of up to one request fewer than the depth. The deadline stops only a
    /// search that is deeper than the default.
    fn try_every_schedule(&mut self) -> Result<(), Error> {
        for depth in 2..=self.oracle.depth.min(Oracle::DEPTH + 1) {
            let deadline = self.deadline.filter(|_| depth > Oracle::DEPTH);
            let goes_on = self.goes_on;
            let is_late =
                || !goes_on() || deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if !self.found.contains_key(&self.property) {
                self.try_schedules(|scheduler| scheduler.try_all(depth - 1, is_late))?;
            }
        }
        Ok(())
    }

    fn eavesdrops(&self) -> bool {
        matches!(self.property, Property::PadUnique | Property::Secret | Property::FreshCiphertext)
    }

    pub(super) fn is_for_crashes(&self) -> bool {
        Property::PERSISTENT.contains(&self.property)
    }

    fn begin(&mut self) -> Result<(), Error> {
        if self.is_for_crashes() {
            self.play(&self.machines.cramped, &[Step::Crash { after: None }, Step::Recover])?;
            // A blank memory that recovers is no evidence.
            self.has_ended_early = std::mem::take(&mut self.effort).tally.recoveries == 0;
        }
        if self.has_ended_early {
            return Ok(());
        }
        self.try_every_sequence(self.oracle.depth)?;
        self.try_every_schedule()?;
        if self.oracle.cases > 0 {
            self.search_macs()?;
            self.attack_write_backs()?;
            self.search_formats()?;
            self.reach_mechanisms()?;
            self.fill_buffers()?;
            self.cut_a_burst()?;
            self.crash_often()?;
            self.vary_each_counter_bit()?;
        }
        Ok(())
    }

    fn random_run(&mut self) -> Result<(), Error> {
        let number = self.effort.cases;
        self.effort.cases += 1;
        let gains_least = matches!(
            self.property,
            Property::Spoof | Property::Splice | Property::Rollback | Property::FreshCiphertext
        );
        let longest =
            if gains_least && self.deadline.is_none() { LONGEST_BY_DEFAULT } else { LONGEST };
        let shortest = (SHORTEST * length_of_run(number)).min(longest);
        let length = shortest + self.rng.below(shortest);
        // A run that costs far more than this one may is no start for it.
        let parent = self.corpus.get(self.rng.below(self.corpus.len() as u64) as usize);
        let parent = parent.filter(|(work, _)| *work <= 40 * length && self.rng.chance(GROWN));
        if let Some((_, parent)) = parent {
            let run = parent.grow(&mut self.rng, self.property, length);
            return self.play_and_keep(run);
        }

        let config = match &self.machine {
            Some(config) if !number.is_multiple_of(RUNS_PER_MACHINE) => config.clone(),
            _ => {
                let harness = &self.machines.plain.harness;
                let may_crash =
                    self.eavesdrops() && harness.claims(Property::Crash) && self.rng.chance(60);
                let for_crashes = self.is_for_crashes() || may_crash;
                self.machines.draw(&mut self.rng, for_crashes)
            }
        };
        self.machine = Some(config.clone());
        if self.is_for_crashes() && number.is_multiple_of(CASES_PER_SWEEP) {
            let honest = Run::draw(config.clone(), &mut self.rng, Property::Correct, 2 * SHORTEST);
            self.sweep(&honest)?;
        }
        let run = Run::draw(config, &mut self.rng, self.property, length);
        self.play_and_keep(run)
    }
}
