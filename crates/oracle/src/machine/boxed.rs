//! A black box as a subject. It serves whole lines, so any other request is split up for it.

use sealmem_engine::{Batch, Direction, LINE_BYTES, Line, LineAddr, Role};

use super::{Answer, Call, Machine};
use crate::history::pieces;
use crate::{Alarm, BlackBox, Place, Wire};

/// A running black box. Each of its writes to the store counts as a persistent change.
pub(super) struct BlackBoxMachine {
    memory: Box<dyn BlackBox>,
    wire: Wire,
}

impl BlackBoxMachine {
    pub(super) fn new(memory: Box<dyn BlackBox>, wire: Wire) -> Self {
        Self { memory, wire }
    }

    fn serve(&mut self, batch: &Batch, output: &mut Vec<u8>) -> Answer {
        output.clear();
        let mut writes = batch.writes();
        for (served, (direction, address, length)) in batch.requests().enumerate() {
            let data = if direction == Direction::Write { writes.next() } else { None };
            let result = pieces(address, length).try_for_each(|(at, bytes)| match data {
                Some((_, data)) => self.write(at, &data[bytes]),
                None => {
                    let content = self.memory.read(LineAddr::containing(at))?;
                    output.extend(&content.as_bytes()[at as usize % LINE_BYTES..][..bytes.len()]);
                    Ok(())
                }
            });
            if let Err(alarm) = result {
                return Answer::Failed { served, alarm };
            }
        }
        Answer::Done
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Alarm> {
        let line = LineAddr::containing(address);
        let mut content =
            if data.len() < LINE_BYTES { self.memory.read(line)? } else { Line::ZERO };
        content.as_bytes_mut()[address as usize % LINE_BYTES..][..data.len()].copy_from_slice(data);
        self.memory.write(line, &content)
    }
}

impl Machine for BlackBoxMachine {
    fn call(&mut self, call: Call<'_>, cut: Option<u32>, output: &mut Vec<u8>) -> Answer {
        self.wire.state().crash_countdown = cut;
        let answer = match call {
            Call::Requests(batch) => self.serve(batch, output),
            Call::Fence => Answer::Done,
            Call::Flush => self.memory.flush().into(),
            Call::Recover => self.memory.recover().into(),
        };
        self.wire.state().crash_countdown = None;
        if !std::mem::take(&mut self.wire.state().is_power_off) {
            return answer;
        }
        self.memory.crash();
        Answer::Cut { is_acknowledged: matches!(answer, Answer::Done) }
    }

    fn crash(&mut self) {
        self.memory.crash();
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        let mut places = self.memory.locate(line);
        if places.iter().all(|place| place.role != Role::Data) {
            places.insert(0, Place::line(Role::Data, line));
        }
        places
    }
}
