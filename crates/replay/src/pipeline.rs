//! Running stages over a series of batches, each stage as soon as its input is ready.
//!
//! A stage takes the batches in order, on one thread at a time. So its result does not depend on the threads.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rayon::ThreadPool;

/// How often an idle thread looks for work before it sleeps. Waking it takes as long as a small batch does.
const SPINS: u32 = 500;

/// Does one batch, and says whether another may follow. Only a source says no, since no stage can be ahead of it.
type Work<'a> = Box<dyn FnMut(usize) -> bool + Send + 'a>;

/// The name of a stage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StageId(usize);

/// Some stages, and how far each has come.
pub(crate) struct Pipeline<'a> {
    stages: Vec<Stage<'a>>,
    /// How many batches there are, as far as is known.
    batches: usize,
    /// Whether a stage has panicked, so that the others must not wait for it.
    is_broken: bool,
    sleepers: usize,
}

struct Stage<'a> {
    /// `None` while a thread runs it.
    work: Option<Work<'a>>,
    /// How many batches it has finished.
    done: usize,
    /// It may take batch `n` once each of these stages has finished batch `n` less that lag.
    after: Vec<(StageId, usize)>,
}

impl<'a> Pipeline<'a> {
    /// A pipeline of up to so many `batches`.
    pub(crate) fn new(batches: usize) -> Self {
        Self { stages: Vec::new(), batches, is_broken: false, sleepers: 0 }
    }

    /// Adds the stage that makes each batch, and says whether another may follow.
    pub(crate) fn source(&mut self, work: impl FnMut(usize) -> bool + Send + 'a) -> StageId {
        self.add(&[], Box::new(work))
    }

    /// Adds a stage that does `work` on each batch, once the stages `after` have.
    pub(crate) fn stage(
        &mut self,
        after: &[StageId],
        mut work: impl FnMut(usize) + Send + 'a,
    ) -> StageId {
        self.add(
            after,
            Box::new(move |batch| {
                work(batch);
                true
            }),
        )
    }

    fn add(&mut self, after: &[StageId], work: Work<'a>) -> StageId {
        let after = after.iter().map(|stage| (*stage, 0)).collect();
        self.stages.push(Stage { work: Some(work), done: 0, after });
        StageId(self.stages.len() - 1)
    }

    /// Keeps `writer` from reusing any of its so many `buffers` before `reader` is done with it.
    pub(crate) fn share_buffers(&mut self, writer: StageId, reader: StageId, buffers: usize) {
        self.stages[writer.0].after.push((reader, buffers));
    }

    /// Runs every stage on every batch, on the caller's thread and those of any `pool`.
    pub(crate) fn run(self, pool: Option<&ThreadPool>) {
        let shared = Shared { pipeline: Mutex::new(self), changed: Condvar::new() };
        let Some(pool) = pool else { return shared.work() };
        pool.in_place_scope(|scope| {
            for _ in 0..pool.current_num_threads() {
                scope.spawn(|_| shared.work());
            }
            shared.work();
        });
    }

    fn is_ready(&self, stage: &Stage<'_>) -> bool {
        let has_input =
            |(other, lag): &(StageId, usize)| self.stages[other.0].done + lag > stage.done;
        stage.work.is_some() && stage.done < self.batches && stage.after.iter().all(has_input)
    }

    /// A thread stays with its `last` stage if it can, since that stage's state is in its core's caches. Otherwise it
    /// takes the one that is furthest behind.
    fn next_stage(&self, last: Option<usize>) -> Option<usize> {
        let ready = (0..self.stages.len()).filter(|stage| self.is_ready(&self.stages[*stage]));
        ready.min_by_key(|stage| (Some(*stage) != last, self.stages[*stage].done))
    }

    fn is_over(&self) -> bool {
        self.is_broken || self.stages.iter().all(|stage| stage.done == self.batches)
    }
}

struct Shared<'a> {
    pipeline: Mutex<Pipeline<'a>>,
    changed: Condvar,
}

impl Shared<'_> {
    fn work(&self) {
        let _alarm = PanicAlarm(self);
        let mut last = None;
        let mut spins = 0;
        let mut pipeline = lock(&self.pipeline);
        while !pipeline.is_over() {
            if let Some(stage) = pipeline.next_stage(last)
                && let Some(mut work) = pipeline.stages[stage].work.take()
            {
                let batch = pipeline.stages[stage].done;
                drop(pipeline);
                let goes_on = work(batch);
                pipeline = lock(&self.pipeline);
                if !goes_on {
                    pipeline.batches = batch + 1;
                }
                pipeline.stages[stage].work = Some(work);
                pipeline.stages[stage].done += 1;
                if pipeline.sleepers > 0 {
                    self.changed.notify_all();
                }
                last = Some(stage);
                spins = 0;
            } else if spins < SPINS {
                spins += 1;
                drop(pipeline);
                std::thread::yield_now();
                pipeline = lock(&self.pipeline);
            } else {
                pipeline.sleepers += 1;
                pipeline = self.changed.wait(pipeline).unwrap_or_else(PoisonError::into_inner);
                pipeline.sleepers -= 1;
            }
        }
    }
}

/// Lets the other threads end if this one panics, as a user's scheme may.
struct PanicAlarm<'a, 'b>(&'a Shared<'b>);

impl Drop for PanicAlarm<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            lock(&self.0.pipeline).is_broken = true;
            self.0.changed.notify_all();
        }
    }
}

/// A panic ends the whole replay, so a poisoned lock needs no care of its own.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::panic::{self, AssertUnwindSafe};

    use rayon::ThreadPoolBuilder;

    use super::*;

    #[test]
    fn each_stage_gets_every_batch_in_order_and_no_buffer_is_reused_early() {
        let pool = ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        for pool in [None, Some(&pool)] {
            let buffers = [const { Mutex::new(0) }; 3];
            let mut seen = [Vec::new(), Vec::new()];
            let mut pipeline = Pipeline::new(500);
            let writer = pipeline.stage(&[], |batch| *lock(&buffers[batch % 3]) = batch);
            for seen in &mut seen {
                let reader =
                    pipeline.stage(&[writer], |batch| seen.push(*lock(&buffers[batch % 3])));
                pipeline.share_buffers(writer, reader, 3);
            }
            pipeline.run(pool);
            assert_eq!(seen, [Vec::from_iter(0..500), Vec::from_iter(0..500)]);
        }
    }

    #[test]
    fn a_panic_reaches_the_caller_and_leaves_no_thread_waiting() {
        let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let mut pipeline = Pipeline::new(10);
        let first = pipeline.stage(&[], |batch| assert!(batch < 5));
        pipeline.stage(&[first], |_| {});
        assert!(panic::catch_unwind(AssertUnwindSafe(|| pipeline.run(Some(&pool)))).is_err());
    }
}
