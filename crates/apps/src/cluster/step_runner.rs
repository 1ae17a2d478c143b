//! One worker's steps: reading its messages, computing, and sending.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mmt_forest::Connection;
use serde::{Deserialize, Serialize};

use super::dataflow::{Descriptor, Steps};
use super::plan::Plan;
use crate::Error;
use crate::program::Program;

/// One worker's share of a job.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) plan: Plan,
    pub(super) index: usize,
    /// The worker's program as a mapper, and as a reducer.
    pub(super) programs: [Option<Program>; 2],
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct WorkerReport {
    /// A reducer's part of the answer.
    pub(super) answer: Option<Vec<u8>>,
    pub(super) transfer_time: Duration,
    pub(super) messages: u64,
    pub(super) bytes: u64,
}

pub(super) struct StepRunner {
    share: Share,
    connections: BTreeMap<usize, Connection>,
    /// The message from this worker's mapper to its own reducer, or back.
    own_message: Vec<u8>,
    pub(super) done: WorkerReport,
}

impl StepRunner {
    pub(super) fn new(share: Share, connections: BTreeMap<usize, Connection>) -> Self {
        Self { share, connections, own_message: Vec::new(), done: WorkerReport::default() }
    }

    /// After the last step, where every worker is a reducer: gives each its part of the answer, and gives all the parts.
    pub(super) fn exchange_answers(&mut self) -> Result<Vec<Vec<u8>>, Error> {
        let plan = self.share.plan;
        let part = self.done.answer.take().unwrap_or_default();
        self.send(vec![part; plan.workers], plan.steps)?;
        self.receive(plan.steps)
    }

    /// The messages for `step`, in the order of their senders. A descriptor only says when to look. What counts is that each
    /// has this step as its sealed label.
    fn receive(&mut self, step: u64) -> Result<Vec<Vec<u8>>, Error> {
        let started = Instant::now();
        let mut inputs = Vec::new();
        for sender in self.share.plan.workers_at(step + 1) {
            inputs.push(
                match self.connections.get(&sender).map(Connection::receive).transpose()? {
                    None => std::mem::take(&mut self.own_message),
                    Some(message) if message.label() == step => message.object().to_vec()?,
                    Some(_) => return Err(Error::Unexpected("a message out of turn")),
                },
            );
        }
        self.done.transfer_time += started.elapsed();
        Ok(inputs)
    }

    /// Sends one of `outputs` to each worker that takes `step`.
    fn send(&mut self, outputs: Vec<Vec<u8>>, step: u64) -> Result<(), mmt_forest::Error> {
        let started = Instant::now();
        let mut moves = Vec::new();
        for (receiver, output) in self.share.plan.workers_at(step).zip(outputs) {
            let Some(connection) = self.connections.get(&receiver) else {
                self.own_message = output;
                continue;
            };
            let mut object = connection.allocate(output.len() as u64)?;
            object.write(0, &output)?;
            self.done.messages += 1;
            self.done.bytes += object.len();
            moves.push(connection.send(object, step));
        }
        for moving in moves {
            moving.wait().into_result()?;
        }
        self.done.transfer_time += started.elapsed();
        Ok(())
    }
}

impl Steps for StepRunner {
    fn starts(&self) -> bool {
        self.share.programs[0].is_some()
    }

    fn step(&mut self, step: u64) -> Result<Vec<Descriptor>, Error> {
        let plan = self.share.plan;
        let inputs = if step == 0 { Vec::new() } else { self.receive(step)? };
        let program = self.share.programs[step as usize % 2].as_mut();
        let program = program.ok_or(Error::Unexpected("a descriptor out of turn"))?;
        if step + 1 == plan.steps {
            self.done.answer = Some(program.step(&inputs, 1)?.concat());
            return Ok(Vec::new());
        }
        let receivers = plan.workers_at(step + 1);
        let outputs = program.step(&inputs, receivers.len())?;
        self.send(outputs, step + 1)?;
        Ok(receivers.map(|to| Descriptor { to: to as u64 }).collect())
    }
}
