//! Stepping a model.

mod back_door;
mod history;
mod memory;
mod tree;

use std::sync::Arc;

use sealmem_engine::{
    Backend, Config, Keys, Layout, Line, LineAddr, Role, SecureMemory, SparseStore,
};

use self::history::History;
use self::memory::Memory;
use self::tree::StandaloneTree;
use crate::difference::difference;
use crate::record::Answer;
use crate::recorder::Recorder;
use crate::{Error, Fields, Goal, Mismatch, Record, Request, StepOutcome, schema};

/// A secure memory, or its tree alone, that serves one [`Request`] at a time and says all that it did.
///
/// Its store starts as zeros. One configuration, one set of keys and one list of requests always
/// give the same records.
#[derive(Debug)]
pub struct Model {
    config: Config,
    keys: Keys,
    layout: Layout,
    subject: Subject,
    recorder: Recorder,
    root: Vec<Line>,
    /// The names of the scheme's own registers.
    register_names: Arc<[&'static str]>,
    steps: u64,
    unreached: Vec<Goal>,
    is_flushed: bool,
    /// The outcome that locked the model, after which no flush succeeds.
    first_failure: Option<StepOutcome>,
    goes_on_after_violations: bool,
    /// The requests so far. They are kept only for a scoreboard that accepts any order.
    history: Option<History>,
}

#[derive(Debug)]
enum Subject {
    Memory(Memory),
    Tree(Box<StandaloneTree>),
}

impl Model {
    /// A whole memory, which takes reads, writes, fences, flushes, crashes and recoveries.
    ///
    /// # Errors
    /// If the configuration is impossible.
    pub fn new(config: Config, keys: Keys) -> Result<Self, Error> {
        Self::start(config, keys, true)
    }

    /// The tree of that memory alone, at the same addresses. It takes [`Verify`](Request::Verify),
    /// [`Update`](Request::Update), [`Advance`](Request::Advance), fences and flushes.
    ///
    /// # Errors
    /// If the configuration is impossible, or has no tree.
    pub fn tree(config: Config, keys: Keys) -> Result<Self, Error> {
        Self::start(config, keys, false)
    }

    fn start(mut config: Config, keys: Keys, has_data: bool) -> Result<Self, Error> {
        config.pass_through &= has_data;
        let layout = config.layout().map_err(sealmem_engine::Error::from)?;
        let suite = Backend::chosen().and_then(|backend| config.suite(&keys, backend));
        let suite = suite.map_err(sealmem_engine::Error::from)?;
        let recorder = Recorder::new(&config, &layout, suite.clone());
        let subject = if has_data {
            let builder = SecureMemory::builder(config.clone()).keys(keys.clone());
            Subject::Memory(Memory::new(builder.observer(recorder.tap()).build()?))
        } else {
            Subject::Tree(StandaloneTree::new(&config, &layout, suite, recorder.tap())?.into())
        };
        Ok(Self {
            register_names: layout.manifest().registers.iter().map(|own| own.name).collect(),
            unreached: Goal::all_of(&layout, has_data),
            root: subject.root().copied().collect(),
            config,
            keys,
            layout,
            subject,
            recorder,
            steps: 0,
            is_flushed: true,
            first_failure: None,
            goes_on_after_violations: false,
            history: None,
        })
    }

    /// From now on a violation drops its request and does not lock the model, as in a design that only reports it. One that
    /// comes after the request has changed something, such as in a write-back, still locks.
    pub fn go_on_after_violations(&mut self) {
        self.goes_on_after_violations = true;
    }

    /// Serves `request`. A violation is a [`StepOutcome`] of the record, and no error.
    ///
    /// # Errors
    /// If the request is out of range or not for this model as it stands, in which case nothing has
    /// changed and no number is taken; or if the host is out of memory, which locks the model.
    pub fn step(&mut self, request: &Request) -> Result<Record, Error> {
        let answer = self.serve(request);
        let mut operations = self.recorder.take();
        let answer = answer?;
        match request {
            Request::Poke { .. } | Request::PokeSideBand { .. } | Request::Reset => {}
            Request::Preset { .. } => {
                operations.retain(changes_state);
                self.is_flushed = answer.outcome == StepOutcome::Ok;
            }
            Request::Flush | Request::ShutDown => {
                self.is_flushed = answer.outcome == StepOutcome::Ok
            }
            _ => self.is_flushed = false,
        }
        let is_dropped = answer.outcome == StepOutcome::Violation
            && self.goes_on_after_violations
            && matches!(
                request,
                Request::Read { .. }
                    | Request::Write { .. }
                    | Request::Verify { .. }
                    | Request::Advance { .. }
            )
            && !operations.iter().any(changes_state);
        if is_dropped {
            self.subject.unlock();
        } else if !matches!(answer.outcome, StepOutcome::Ok | StepOutcome::Locked) {
            // A read-only memory refuses a write as locked, and can still be flushed. Any other lock
            // follows a failure of its own.
            self.first_failure.get_or_insert(answer.outcome);
        }
        if let Some(history) = &mut self.history {
            history.add(request, answer.outcome);
        }
        Ok(self.record(request.fields(), answer, operations))
    }

    fn serve(&mut self, request: &Request) -> Result<Answer, Error> {
        match *request {
            Request::Poke { line, content } => self.replace_line(line, &content)?,
            Request::PokeSideBand { line, word } => self.replace_side_word(line, word)?,
            Request::Reset => {
                let Self { subject, recorder, .. } = self.twin()?;
                self.subject = subject;
                self.recorder = recorder;
                self.is_flushed = true;
                self.first_failure = None;
            }
            _ => {
                if matches!(request, Request::Preset { .. }) {
                    self.check_can_preset()?;
                }
                return match &mut self.subject {
                    Subject::Memory(memory) => memory.serve(request, self.recorder.tap()),
                    Subject::Tree(tree) => tree.serve(request),
                };
            }
        }
        Ok(Answer::ok(None))
    }

    /// A new model of the same kind.
    fn twin(&self) -> Result<Self, Error> {
        Self::start(self.config.clone(), self.keys.clone(), self.has_data())
    }

    pub(crate) fn has_data(&self) -> bool {
        matches!(self.subject, Subject::Memory(_))
    }

    fn record(&mut self, request: Fields, answer: Answer, mut operations: Vec<Fields>) -> Record {
        self.follow_root(&mut operations);
        let registers = self.register_names.clone();
        let record = Record::new(self.steps, request, answer, operations, registers);
        self.steps += 1;
        self.unreached.retain(|goal| !goal.is_in(&record));
        record
    }

    /// Adds an operation for each node of the root that has changed.
    fn follow_root(&mut self, operations: &mut Vec<Fields>) {
        let level = self.layout.geometry().map(|geometry| geometry.stored_levels().len());
        for (index, (known, node)) in self.root.iter_mut().zip(self.subject.root()).enumerate() {
            if known != node {
                *known = *node;
                let root = Fields::of(&schema::ROOT).with("level", level).with("index", index);
                operations.push(root.with("line_bytes", *node));
            }
        }
    }

    /// What no step so far has made it do.
    pub fn unreached(&self) -> &[Goal] {
        &self.unreached
    }

    /// Where its data and metadata lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The nodes of the on-chip root; with the power off, of the persistent one, which in SCUE is the
    /// recovery root. With no tree there are none.
    pub fn root(&self) -> &[Line] {
        &self.root
    }

    /// Checks node `index` of a design's root. Unless the design's caches and policy are the model's,
    /// flush both first.
    ///
    /// # Errors
    /// If it differs, or the root has no such node.
    pub fn check_root(&self, index: usize, node: &Line) -> Result<(), Error> {
        let Some((expected, geometry)) = self.root.get(index).zip(self.layout.geometry()) else {
            let nodes = self.root.len();
            return Err(Error::usage(format!("the root has {nodes} nodes, so no node {index}")));
        };
        let line = geometry.root().placement().line(index as u64);
        let level = geometry.root_level();
        let found = difference(&self.layout, "root", Some(Role::Tree(level)), expected, node);
        found.map_or(Ok(()), |mismatch| Err(self.locate(mismatch, line, Some(level))))
    }

    pub(crate) fn store(&self) -> &SparseStore {
        match &self.subject {
            Subject::Memory(memory) => memory.store(),
            Subject::Tree(tree) => tree.store(),
        }
    }

    /// Puts `mismatch` at `line`, after the latest step.
    pub(crate) fn locate(&self, mismatch: Mismatch, line: LineAddr, level: Option<u8>) -> Error {
        let record = self.steps.checked_sub(1);
        Mismatch { record, address: Some(line.address()), level, ..mismatch }.into()
    }

    pub(crate) fn require_flushed(&self) -> Result<(), Error> {
        match self.first_failure {
            _ if self.is_flushed => Ok(()),
            Some(outcome) => Err(Error::usage(format!(
                "after the outcome `{outcome}` the model cannot be flushed, so memory cannot be \
                 compared; use check_answered"
            ))),
            None => Err(Error::usage(
                "memory is compared after a flush; flush the model first, with its power on",
            )),
        }
    }
}

impl Subject {
    fn root(&self) -> Box<dyn Iterator<Item = &Line> + '_> {
        match self {
            Self::Memory(memory) => memory.root(),
            Self::Tree(tree) => Box::new(tree.root()),
        }
    }

    fn unlock(&mut self) {
        match self {
            Self::Memory(memory) => memory.unlock(),
            Self::Tree(tree) => tree.unlock(),
        }
    }
}

/// Whether `operation` changes a counter or memory, or answers its request.
fn changes_state(operation: &Fields) -> bool {
    let is_store =
        operation.is(&schema::TRANSFER) && matches!(operation.name("direction"), Ok(Some("write")));
    is_store || operation.is(&schema::COUNTER) || operation.is(&schema::DONE)
}
