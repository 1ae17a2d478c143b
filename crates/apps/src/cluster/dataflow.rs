//! The loop on `timely`. Its timestamps are the steps, and its progress tracking says when a worker has been
//! sent all of one. Only descriptors go through it, since its sockets would copy or encrypt a payload again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::{Mutex, mpsc};
use std::thread;

use mmt_forest::attest::Link;
use serde::{Deserialize, Serialize};
use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{ConnectLoop, Feedback, Operator};
use timely::worker::Worker;

use super::stream::LinkStream;
use crate::Error;

/// A notice to worker `to` that a message has been delivered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Descriptor {
    pub(super) to: u64,
}

/// One worker's share of the loop.
pub(super) trait Steps: Send + 'static {
    /// Whether it takes step 0, for which nothing is announced.
    fn starts(&self) -> bool;

    /// Takes a step once all of its messages are announced, and announces its own.
    fn step(&mut self, step: u64) -> Result<Vec<Descriptor>, Error>;
}

/// A message from `timely`'s threads to the thread that waits for them.
enum DataflowEvent<P> {
    Finished(P),
    /// All that this worker had to say has gone, and the others have ended too.
    Ended,
    Failed(Error),
}

/// Takes all of `runner`'s steps, as worker `index` of a cluster that has all others at the ends of `links`.
pub(super) fn run<P: Steps>(
    runner: P,
    index: usize,
    mut links: BTreeMap<usize, Link>,
) -> Result<P, Error> {
    let (event_sender, events) = mpsc::channel();
    let stream = |(other, link): (usize, Link)| {
        let event_sender = event_sender.clone();
        LinkStream::new(link, move |error| {
            _ = event_sender.send(DataflowEvent::Failed(Error::Worker {
                index: other,
                problem: error.to_string(),
            }))
        })
    };
    let streams = (0..=links.len()).map(|other| links.remove_entry(&other).map(stream).transpose());
    let streams = streams.collect::<Result<_, _>>()?;

    let hooks = Hooks::default();
    let within_process =
        ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), hooks.spill.clone());
    let (builders, network) =
        initialize_networking_from_sockets(within_process, streams, index, 1, hooks)?;
    let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
    let runner = Mutex::new(Some(runner));
    let own_sender = event_sender.clone();
    let work = move |worker: &mut Worker| {
        let Some(runner) = runner.lock().ok().and_then(|mut runner| runner.take()) else { return };
        let finished = catch_unwind(AssertUnwindSafe(|| run_steps(worker, runner)));
        let finished = finished.map_err(Error::from_panic).flatten();
        let _ =
            own_sender.send(finished.map_or_else(DataflowEvent::Failed, DataflowEvent::Finished));
    };
    let guards =
        timely::execute::execute_from(builders, Box::new(network), WorkerConfig::default(), work)
            .map_err(io::Error::other)?;
    // After a failure this never ends, since the other workers wait for this one.
    thread::Builder::new().spawn(move || {
        drop(guards);
        let _ = event_sender.send(DataflowEvent::Ended);
    })?;

    match events.recv() {
        // Its own work is done, whatever happens to the others now.
        Ok(DataflowEvent::Finished(runner)) => {
            events.recv().map(|_| runner).map_err(|_| Error::Unexpected("no end"))
        }
        Ok(DataflowEvent::Failed(error)) => Err(error),
        _ => Err(Error::Unexpected("too few descriptors")),
    }
}

fn run_steps<P: Steps>(worker: &mut Worker, runner: P) -> Result<P, Error> {
    let starts = runner.starts();
    let state = Rc::new(RefCell::new(Ok(runner)));
    let own = state.clone();
    worker.dataflow::<u64, _, _>(|scope| {
        let (handle, announced) = scope.feedback::<Vec<Descriptor>>(1);
        let to_receiver = Exchange::new(|descriptor: &Descriptor| descriptor.to);
        let steps = announced.unary_frontier::<CapacityContainerBuilder<Vec<_>>, _, _, _>(
            to_receiver,
            "step",
            |first, _| {
                let mut waiting = BTreeMap::from_iter(starts.then_some((0, first)));
                move |(input, frontier), output| {
                    input.for_each_stamp(|stamp, batches| {
                        let Some(capability) = stamp.retain_least(0) else { return };
                        waiting.entry(*capability.time()).or_insert(capability);
                        batches.for_each(Vec::clear);
                    });
                    while let Some(due) =
                        waiting.first_entry().filter(|entry| !frontier.less_equal(entry.key()))
                    {
                        let (step, capability) = due.remove_entry();
                        let state = &mut *own.borrow_mut();
                        match state.as_mut().map(|runner| runner.step(step)) {
                            Ok(Ok(mut sent)) => {
                                output.session(&capability).give_container(&mut sent)
                            }
                            Ok(Err(error)) => *state = Err(error),
                            Err(_) => {}
                        }
                    }
                }
            },
        );
        steps.connect_loop(handle);
    });
    while worker.has_dataflows() && state.borrow().is_ok() {
        worker.step_or_park(None);
    }
    state.replace(Err(Error::Unexpected("a descriptor after the end")))
}
