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
    /// As a mapper, and as a reducer.
    pub(super) programs: [Option<Program>; 2],
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Done {
    /// A reducer's part of it.
    pub(super) answer: Option<Vec<u8>>,
    pub(super) transfer_time: Duration,
    pub(super) messages: u64,
    pub(super) bytes: u64,
}

pub(super) struct Player {
    share: Share,
    connections: BTreeMap<usize, Connection>,
    /// From its mapper to its reducer, or back.
    own_message: Vec<u8>,
    pub(super) done: Done,
}

impl Player {
    pub(super) fn new(share: Share, connections: BTreeMap<usize, Connection>) -> Self {
        Self { share, connections, own_message: Vec::new(), done: Done::default() }
    }

    /// After the last step, where every worker is a reducer: gives each its part of the answer, and gives all the parts.
    pub(super) fn exchange_answers(&mut self) -> Result<Vec<Vec<u8>>, Error> {
        let (plan, part) = (self.share.plan, self.done.answer.take().unwrap_or_default());
        self.send(vec![part; plan.workers], plan.steps)?;
        self.receive(plan.steps)
    }

    /// The messages for `step`, in the order of their senders. A descriptor only says when to look. What counts is that each
    /// has this step as its sealed label.
    fn receive(&mut self, step: u64) -> Result<Vec<Vec<u8>>, Error> {
        let (started, mut inputs) = (Instant::now(), Vec::new());
        for sender in self.share.plan.players(step + 1) {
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
        let (started, mut moves) = (Instant::now(), Vec::new());
        for (receiver, output) in self.share.plan.players(step).zip(outputs) {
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
        moves.into_iter().try_for_each(|it| it.wait().into_result())?;
        self.done.transfer_time += started.elapsed();
        Ok(())
    }
}

impl Steps for Player {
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
        let receivers = plan.players(step + 1);
        let outputs = program.step(&inputs, receivers.len())?;
        self.send(outputs, step + 1)?;
        Ok(receivers.map(|to| Descriptor { to: to as u64 }).collect())
    }
}
