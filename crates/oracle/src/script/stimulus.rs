//! A script as plain requests and changes to memory, which a test bench can play with no adversary of its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::DefaultHasher;
use std::ops::ControlFlow;
use std::rc::Rc;

use sealmem_engine::{Chip, Config, Direction, Keys, Line, LineAddr};

use super::Script;
use crate::execution::{self, Execution};
use crate::history::pieces;
use crate::machine::{Answer, Call, Harness, Machine};
use crate::seed::seeded_keys;
use crate::wire::Touch;
use crate::{Error, Place, Subject, Wire, schedule};

/// A [`Script`] on one machine under one set of keys, where each of its attacks is certain bytes at certain lines.
pub struct Stimulus<'a> {
    script: &'a Script,
    harness: Harness,
    config: Config,
    keys: Keys,
}

/// One step of a [`Stimulus`].
#[derive(Clone, Debug)]
pub enum Action {
    /// Reads so many bytes at this address, within one line.
    Read(u64, usize),
    /// Writes these bytes at this address, within one line.
    Write(u64, Vec<u8>),
    /// Verifies this counter block of a tree alone.
    Verify(u64),
    /// Replaces one.
    Update(u64, Line),
    /// Writes back all dirty metadata.
    Flush,
    /// Waits until earlier writes are persistent.
    Fence,
    /// The power fails between two requests.
    Crash,
    /// The power has failed inside a request or an epoch, and left this chip and these lines. All others are zeros.
    Cut(Box<Chip>, BTreeMap<LineAddr, Line>),
    /// The power comes back.
    Recover,
    /// The adversary makes this line of the store hold that.
    Alter(LineAddr, Line),
}

impl<'a> Stimulus<'a> {
    /// `script` on `subject`, whose [settings](Subject::with_settings) hold over the script's. With a `memory.base`, its
    /// addresses count from there. Without `keys` it has those of its seed.
    ///
    /// # Errors
    /// If the subject is a black box or does not fit the script's machine, or the script has a `skip`.
    pub fn new(script: &'a Script, subject: &Subject, keys: Option<Keys>) -> Result<Self, Error> {
        if script.setup.skip.is_some() {
            let problem = "`skip` makes a counter jump in a write, which no design does; take it out, and preset the counter";
            return Err(Error::Setup(problem.to_owned()));
        }
        let keys = keys.unwrap_or_else(|| seeded_keys(script.setup.seed));
        let (harness, config) = Harness::with_keys(subject, &script.setup, &keys)?;
        Ok(Self { script, harness, config, keys })
    }

    /// The configuration of its memory.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The keys of its memory.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// Whether it is for a tree alone, as a script of the dataflow controller is. The controller's own steps are left out,
    /// since a design picks those itself.
    pub fn is_for_tree(&self) -> bool {
        self.script.schedule.is_some()
    }

    /// Gives `play` each action in turn, until it breaks off. An attack that lands inside a request comes before that request,
    /// or after it if the request has fetched the line already.
    ///
    /// # Errors
    /// If an address is outside the memory, or an attack lands between two fetches of one line in one call.
    pub fn play(&self, mut play: impl FnMut(Action) -> ControlFlow<()>) -> Result<(), Error> {
        if let Some(schedule) = &self.script.schedule {
            let actions = schedule::stimulus(&self.harness, schedule)?;
            _ = actions.into_iter().try_for_each(play);
            return Ok(());
        }
        let transcript = Rc::new(RefCell::new(Transcript::default()));
        let mut execution = Execution::new(&self.harness, false)?.wrap_machine(|machine, wire| {
            wire.state().touches = Some(Vec::new());
            Box::new(Transcribed { machine, wire, transcript: transcript.clone() })
        });
        for step in execution::prepare(&self.harness, &self.script.steps) {
            let step = step?;
            let goes_on = execution.step(step.moved_by(self.config.base));
            let mut transcript = transcript.borrow_mut();
            transcript.add_attacks(&execution.store().take_touches());
            if let Some(line) = transcript.fetched_twice {
                return Err(Error::Setup(format!(
                    "by `{step}`, an attack has changed {line} between two fetches in one call, which a back door cannot do; \
                     make it wait for no fetch"
                )));
            }
            if transcript.actions.drain(..).try_for_each(&mut play).is_break() || !goes_on {
                break;
            }
        }
        Ok(())
    }
}

impl std::fmt::Debug for Stimulus<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stimulus").field("config", &self.config).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Transcript {
    actions: Vec<Action>,
    /// A line whose attack has no place before or after its call.
    fetched_twice: Option<LineAddr>,
}

impl Transcript {
    /// Adds the attacks among `touches`, which came between calls.
    fn add_attacks(&mut self, touches: &[(LineAddr, Touch)]) {
        for (line, touch) in touches {
            if let Touch::Alter(content) = touch {
                self.actions.push(Action::Alter(*line, Line::from(**content)));
            }
        }
    }

    /// Adds `call`, with the attacks among its `touches` around it.
    fn add_call(&mut self, call: Call<'_>, touches: &[(LineAddr, Touch)]) {
        let mut afterwards = Vec::new();
        for (place, (line, touch)) in touches.iter().enumerate() {
            let Touch::Alter(content) = touch else { continue };
            let alter = Action::Alter(*line, Line::from(**content));
            let by_memory = |(other, touch): &&(LineAddr, Touch)| {
                other == line && !matches!(touch, Touch::Alter(_))
            };
            match (touches[..place].iter().find(by_memory), touches[place..].iter().find(by_memory))
            {
                (None, _) => self.actions.push(alter),
                (Some(_), None) => afterwards.push(alter),
                (Some(_), Some((_, Touch::Fetch))) => self.fetched_twice = Some(*line),
                // The memory overwrites it unread.
                (Some(_), Some(_)) => {}
            }
        }
        match call {
            Call::Flush => self.actions.push(Action::Flush),
            Call::Fence => self.actions.push(Action::Fence),
            Call::Recover => self.actions.push(Action::Recover),
            Call::Requests(batch) => {
                let mut writes = batch.writes();
                for (direction, address, length) in batch.requests() {
                    let written = if direction == Direction::Write { writes.next() } else { None };
                    self.actions.extend(pieces(address, length).map(
                        |(address, range)| match written {
                            Some((_, bytes)) => Action::Write(address, bytes[range].to_vec()),
                            None => Action::Read(address, range.len()),
                        },
                    ));
                }
            }
        }
        self.actions.extend(afterwards);
    }
}

/// A machine that notes all that is done to it.
struct Transcribed {
    machine: Box<dyn Machine>,
    wire: Wire,
    transcript: Rc<RefCell<Transcript>>,
}

impl Transcribed {
    fn add_cut(&self) {
        let cut = self
            .machine
            .chip()
            .map(|chip| Action::Cut(chip.clone().into(), self.wire.state().lines()));
        self.transcript.borrow_mut().actions.extend(cut);
    }
}

impl Machine for Transcribed {
    fn call(&mut self, call: Call<'_>, cut: Option<u32>, output: &mut Vec<u8>) -> Answer {
        self.transcript.borrow_mut().add_attacks(&self.wire.state().take_touches());
        let answer = self.machine.call(call, cut, output);
        let touches = self.wire.state().take_touches();
        match answer {
            Answer::Cut { .. } => self.add_cut(),
            _ => self.transcript.borrow_mut().add_call(call, &touches),
        }
        answer
    }

    fn crash(&mut self) {
        self.machine.crash();
        if self.machine.chip().is_some_and(|chip| chip.layout().manifest().has_epochs) {
            self.add_cut();
        } else {
            self.transcript.borrow_mut().actions.push(Action::Crash);
        }
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        self.machine.locate(line)
    }

    fn hash_state(&self, hasher: &mut DefaultHasher) {
        self.machine.hash_state(hasher);
    }
}
