//! Random schedules of many requests, on machines of many shapes.

use sealmem_engine::integrity_tree::dataflow::{Capacity, Step};

use super::run::{Failure, Run, ending};
use super::{Action, Machine, Scheduler, tree};
use crate::rng::length_of_run;
use crate::{Counterexample, Error};

/// How many schedules share a machine, since making one costs as much as a few schedules.
const RUNS_PER_MACHINE: u64 = 16;
/// The choices that the shortest schedules make, which are half of all, and those of the longest.
const SHORTEST: u64 = 40;
const LONGEST: u64 = 2560;

/// How likely each part is to move in one schedule. The weights differ widely, so that some parts starve.
struct Weights {
    /// For each level: of its stage, its verifier and its write-back engine.
    parts: Vec<[u64; 3]>,
    requests: u64,
    update_percent: u32,
    leaves: Vec<u64>,
}

impl Weights {
    fn weight(&self, step: Step) -> u64 {
        let (level, part) = match step {
            Step::Work(level) => (level, 0),
            Step::Promote(level) => (level, 1),
            Step::WriteBack(level) => (level, 2),
        };
        self.parts[usize::from(level)][part]
    }
}

impl Scheduler<'_> {
    /// Plays so many random `schedules`. It gives the first counterexample, which may be of `correct`.
    ///
    /// # Errors
    /// If a counterexample cannot be played again.
    pub fn try_random(&mut self, schedules: u64) -> Result<Option<Counterexample>, Error> {
        for _ in 0..schedules {
            if self.random_runs.is_multiple_of(RUNS_PER_MACHINE) {
                self.latest = self.draw_machine().unwrap_or_else(|| self.smallest.clone());
            }
            let length = (SHORTEST * length_of_run(self.random_runs)).min(LONGEST);
            self.random_runs += 1;
            let mut run = self.latest.start.clone();
            let mut actions = Vec::new();
            let is_broken = self.play_random(&mut run, &mut actions, length).is_err();
            self.count(&run);
            if is_broken {
                return self.latest.counterexample(actions).map(Some);
            }
        }
        Ok(None)
    }

    /// Draws a machine. It gives `None` if the user's settings do not fit what was drawn.
    fn draw_machine(&mut self) -> Option<Machine> {
        let rng = &mut self.rng;
        let arity = rng.pick(&[2, 2, 3, 8]);
        // Small trees come first, since their stories are short.
        let most_extra = (2 + self.random_runs / 128).min(8 * arity * arity);
        let pages = arity + rng.log_uniform(most_extra);
        let lines = [(); 4].map(|()| rng.pick(&[0, 1, 1, 1, 2, 4]));
        let mut setup = tree(pages, arity, rng.below(1000));
        setup.set("metadata_cache.ways", rng.pick(&[1, 2]));
        setup.set("metadata_cache.write_through", rng.chance(30));
        let [ids, buffers, queue] = [(); 3].map(|()| rng.log_uniform(8) as usize);
        Machine::new(self.subject, setup, &lines, Capacity { ids, buffers, queue })
    }

    fn draw_weights(&mut self, run: &Run) -> Weights {
        let rng = &mut self.rng;
        let geometry = run.geometry();
        let span = rng.log_uniform(geometry.leaves());
        let mut leaves = Vec::from_iter((0..=rng.log_uniform(6)).map(|_| rng.below(span)));
        leaves.push(rng.below(geometry.leaves()));
        leaves.sort_unstable();
        leaves.dedup();
        Weights {
            parts: (0..=geometry.root_level())
                .map(|_| [(); 3].map(|()| rng.power_of_two(64)))
                .collect(),
            requests: rng.power_of_two(64),
            update_percent: rng.pick(&[30, 50, 80]),
            leaves,
        }
    }

    /// Makes `length` choices, and adds what it does to `actions`.
    fn play_random(
        &mut self,
        run: &mut Run,
        actions: &mut Vec<Action>,
        length: u64,
    ) -> Result<(), Failure> {
        let weights = self.draw_weights(run);
        let mut act = |run: &mut Run, action| {
            actions.push(action);
            run.act(action)
        };
        // An attack needs written nodes, and a replay an older state of them.
        for last in [Action::Snapshot, Action::Finish] {
            for leaf in &weights.leaves {
                if self.rng.chance(50) {
                    act(run, Action::Update(*leaf))?;
                    act(run, Action::Finish)?;
                }
            }
            if self.rng.chance(70) {
                act(run, Action::Flush)?;
            }
            act(run, last)?;
        }
        let first_attack = self.rng.below(length);
        for choice in 0..length {
            if run.controller.is_locked() {
                return Ok(());
            }
            let leaf = self.rng.pick(&weights.leaves);
            if choice == first_attack || choice > first_attack && self.rng.chance(3) {
                let other = self.rng.pick(&weights.leaves);
                let top = self.rng.below(run.geometry().root_level().into()) as u8;
                let bit = self.rng.below(512) as u16;
                for action in run.attack(self.property, [leaf, other], top, bit) {
                    act(run, action)?;
                }
            }
            let is_update = self.rng.chance(weights.update_percent);
            let request = if is_update { Action::Update(leaf) } else { Action::Verify(leaf) };
            let steps = run.controller.possible_steps().into_iter();
            let steps = steps.map(|step| (weights.weight(step), Action::Step(step)));
            let choices = Vec::from_iter(steps.chain([(weights.requests, request)]));
            act(run, self.rng.weighted(&choices))?;
        }
        ending(&weights.leaves).into_iter().try_for_each(|action| act(run, action))
    }
}
