//! A subject in one set-up, and the running memories that it makes.

mod engine;

use std::sync::Arc;

use sealmem_engine::{LINE_BYTES, Line, LineAddr, Role};

use self::engine::Blueprint;
use crate::setup::Setup;
use crate::subject::{Design, MakeBox};
use crate::{Alarm, BlackBox, Error, Place, Subject, Wire};

/// One call to a memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Call<'a> {
    Read(LineAddr),
    Write(LineAddr, &'a Line),
    Flush,
    Recover,
}

#[derive(Debug)]
pub(crate) enum Answer {
    /// The call ran to its end. Only a read's line means anything.
    Whole(Result<Line, Alarm>),
    /// The power failed inside it.
    Cut { is_acknowledged: bool },
}

/// A running memory of either kind.
pub(crate) trait Machine {
    /// If the call would make more than `cut` persistent changes, the power fails after so many.
    fn call(&mut self, call: Call<'_>, cut: Option<u32>) -> Answer;

    /// Cuts the power between two calls.
    fn crash(&mut self);

    fn metadata(&self, line: LineAddr) -> Vec<Place>;

    /// The line's own place, and then its metadata.
    fn locate(&self, line: LineAddr) -> Vec<Place> {
        let mut places = self.metadata(line);
        if places.iter().all(|place| place.role != Role::Data) {
            places.insert(0, Place::line(Role::Data, line));
        }
        places
    }
}

#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) setup: Setup,
    pub(crate) lines: u64,
    maker: Maker,
}

#[derive(Clone)]
enum Maker {
    Engine(Arc<Blueprint>),
    BlackBox(Arc<MakeBox>),
}

impl Rig {
    /// A black box has its own set-up, and ignores `setup`.
    pub(crate) fn new(subject: &Subject, setup: &Setup) -> Result<Self, Error> {
        let (setup, size_bytes, maker) = match &subject.design {
            Design::Scheme(scheme) => (
                setup.clone(),
                setup.size_bytes,
                Maker::Engine(Blueprint::new(scheme, setup)?.into()),
            ),
            Design::BlackBox { size_bytes, make } => (
                Setup { size_bytes: *size_bytes, ..Setup::default() },
                *size_bytes,
                Maker::BlackBox(make.clone()),
            ),
        };
        Ok(Self { setup, lines: size_bytes / LINE_BYTES as u64, maker })
    }

    pub(crate) fn start(&self, wire: &Wire) -> Result<Box<dyn Machine>, Error> {
        Ok(match &self.maker {
            Maker::Engine(blueprint) => Box::new(blueprint.start(wire)?),
            Maker::BlackBox(make) => {
                Box::new(Boxed { memory: make(wire.clone()), wire: wire.clone() })
            }
        })
    }
}

/// A black box, each of whose writes to the store is a persistent change.
struct Boxed {
    memory: Box<dyn BlackBox>,
    wire: Wire,
}

impl Machine for Boxed {
    fn call(&mut self, call: Call<'_>, cut: Option<u32>) -> Answer {
        self.wire.far().fuse = cut;
        let result = match call {
            Call::Read(line) => self.memory.read(line),
            Call::Write(line, content) => self.memory.write(line, content).map(|()| Line::ZERO),
            Call::Flush => self.memory.flush().map(|()| Line::ZERO),
            Call::Recover => self.memory.recover().map(|()| Line::ZERO),
        };
        self.wire.far().fuse = None;
        if !std::mem::take(&mut self.wire.far().is_dead) {
            return Answer::Whole(result);
        }
        self.memory.crash();
        Answer::Cut { is_acknowledged: result.is_ok() }
    }

    fn crash(&mut self) {
        self.memory.crash();
    }

    fn metadata(&self, line: LineAddr) -> Vec<Place> {
        self.memory.locate(line)
    }
}
