//! From what the engine says to the operations of a record.

mod crypto;

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};

use mee_core::Suite;
use sealmem_engine::{
    Config, Direction, Event, Layout, Line, LineAddr, OwnRegister, Persist, Probe, Register, Role,
};

use self::crypto::Crypto;
use crate::tap::{Notice, Tap};
use crate::{Fields, Value, schema};

#[derive(Debug)]
pub(crate) struct Recorder {
    tap: Tap,
    notices: Receiver<Notice>,
    crypto: Crypto,
    /// Whether the design has a write queue. The engine gives every scheme one during recovery,
    /// which most hardware does not have.
    has_queue: bool,
    /// Each write that waits in the queue, oldest first, as the operation that will drain it.
    queued: VecDeque<Fields>,
    registers: Vec<OwnRegister>,
    /// Each of the scheme's statistics, by name, since the model was made.
    stats: Vec<(&'static str, u64)>,
}

impl Recorder {
    pub(crate) fn new(config: &Config, layout: &Layout, suite: Suite) -> Self {
        let (sender, notices) = mpsc::channel();
        Self {
            tap: Tap(sender),
            notices,
            crypto: Crypto::new(layout, suite),
            has_queue: config.used_queue().is_some()
                || config.layout().is_ok_and(|layout| layout.manifest().has_epochs),
            queued: VecDeque::new(),
            registers: layout.manifest().registers.clone(),
            stats: layout.manifest().stats.iter().map(|name| (*name, 0)).collect(),
        }
    }

    /// An observer that sends its notices to this recorder.
    pub(crate) fn tap(&self) -> Tap {
        self.tap.clone()
    }

    pub(crate) fn stats(&self) -> &[(&'static str, u64)] {
        &self.stats
    }

    /// The operations since the last call.
    pub(crate) fn take(&mut self) -> Vec<Fields> {
        let mut operations = Vec::new();
        while let Ok(notice) = self.notices.try_recv() {
            match notice {
                Notice::Probe(probe) => {
                    let operation = self.describe(*probe, &mut operations);
                    operations.extend(operation);
                }
                Notice::Persist(change) => self.add_change(&change, &mut operations),
                Notice::Event(Event::Done) => operations.push(Fields::of(&schema::DONE)),
                Notice::Event(Event::Background) => {
                    operations.push(Fields::of(&schema::BACKGROUND));
                }
                Notice::Event(Event::Stat(stat)) => {
                    if let Some((_, count)) = self.stats.get_mut(usize::from(stat.0)) {
                        *count += 1;
                    }
                }
                Notice::Event(_) => {}
            }
        }
        operations
    }

    /// Adds the operations of a persistent `change`. The root's nodes are left to the model, which
    /// adds them after the step, and the record of a re-encryption has no operation.
    fn add_change(&mut self, change: &Persist, operations: &mut Vec<Fields>) {
        match change {
            Persist::Commit(group) | Persist::Queue(group) => {
                for (register, index, content) in &group.registers {
                    operations.extend(self.register_write(*register, *index, *content));
                }
            }
            Persist::Register { register, index, content, .. } => {
                operations.extend(self.register_write(*register, *index, **content));
            }
            Persist::Count { counter, value, .. } => {
                let count = match self.own_name(counter.register) {
                    Some(name) => Fields::of(&schema::REGISTER_COUNT).with("register", name),
                    None => Fields::of(&schema::COUNT),
                };
                operations.push(count.with("slot", counter.index as usize).with("new", *value));
            }
            // The lines that hold a side band drain too, but their words travel with other lines.
            Persist::Drain { line, .. } => {
                operations.extend(self.queued.pop_front_if(|oldest| is_at(oldest, *line)));
            }
            _ => {}
        }
    }

    /// The operation for a write to `register`, if that is one of the scheme's own.
    fn register_write(&self, register: Register, index: usize, content: Line) -> Option<Fields> {
        let write = Fields::of(&schema::REGISTER).with("register", self.own_name(register)?);
        Some(write.with("index", index).with("line_bytes", content))
    }

    fn own_name(&self, register: Register) -> Option<Value> {
        let own = self.registers.iter().find(|own| own.register == register)?;
        Some(Value::Name(own.name))
    }

    fn describe(&mut self, probe: Probe, earlier: &mut [Fields]) -> Option<Fields> {
        let node = |kind, level: u8, line: LineAddr| {
            Fields::of(kind).with("level", level).with("address", line)
        };
        Some(match probe {
            Probe::Transfer { direction, role, line, content, queued, .. } => {
                let queued = queued && self.has_queue;
                if queued && direction == Direction::Write {
                    self.queued.push_back(carrying(
                        Fields::of(&schema::DRAIN),
                        role,
                        line,
                        content,
                    ));
                }
                let transfer = Fields::of(&schema::TRANSFER).with("direction", direction);
                carrying(transfer, role, line, content).with("queued", queued)
            }
            Probe::SideWord { line, word, .. } => {
                self.attach(line, word, earlier);
                return None;
            }
            Probe::Lookup { level, line, hit, .. } => {
                node(&schema::LOOKUP, level, line).with("hit", hit)
            }
            Probe::Eviction { level, line, dirty, .. } => {
                node(&schema::EVICTION, level, line).with("dirty", dirty)
            }
            Probe::Counter { level, line, slot, old, new, overflowed, .. } => {
                let counter = node(&schema::COUNTER, level, line).with("slot", slot);
                counter.with("old", old).with("new", new).with("overflow", overflowed)
            }
            other => return self.crypto.describe(other),
        })
    }

    /// Puts `word` with the latest transfer of `line`, and with its copy in the queue.
    fn attach(&mut self, line: LineAddr, word: u64, earlier: &mut [Fields]) {
        let is_transfer =
            |operation: &&mut Fields| operation.is(&schema::TRANSFER) && is_at(operation, line);
        let Some(transfer) = earlier.iter_mut().rfind(is_transfer) else { return };
        transfer.set("side_band", word);
        if matches!(transfer.name("direction"), Ok(Some("write")))
            && let Some(drain) = self.queued.back_mut()
        {
            drain.set("side_band", word);
        }
    }
}

fn carrying(operation: Fields, role: Role, line: LineAddr, content: Line) -> Fields {
    operation.at(role, line).with("line_bytes", content)
}

fn is_at(operation: &Fields, line: LineAddr) -> bool {
    operation.address() == Some(line.address())
}
