//! Stimulus that is generated for a configuration: honest requests, counters at their limits, and attacks.

mod attacks;
mod honest;
mod limits;

use std::collections::VecDeque;

use sealmem_engine::{LINE_BYTES, Layout, Line, LineAddr, Position};

use crate::{Error, Goal, Model, Record, Request, StepOutcome};

/// Tests for a design, as steps of its [`Model`]. A bench plays each record's request, and expects its outcome.
///
/// The suite is a series of cases. Each starts with a [`Reset`](Request::Reset), and ends at its first outcome that is not
/// `ok`, so it suits a design that locks and one that does not.
///
/// ```
/// use sealmem_engine::{Config, Keys, Scheme};
/// use sealmem_golden::{Model, StepOutcome, Suite};
///
/// let config = Config::new(Scheme::named("tdx").unwrap(), 1 << 20);
/// let mut model = Model::new(config, Keys::from_bytes([1; 16], [2; 16], [3; 64]))?;
/// let mut suite = Suite::new(&model)?;
/// let mut violations = 0;
/// while let Some(record) = suite.step(&mut model)? {
///     violations += u32::from(record.outcome() == StepOutcome::Violation);
/// }
/// // Among its attacks is a flip of each bit of a line, and of its MAC.
/// assert!(violations >= 512 + 28);
/// assert_eq!(model.unreached(), []);
/// # Ok::<(), sealmem_golden::Error>(())
/// ```
#[derive(Debug)]
pub struct Suite {
    cases: VecDeque<Vec<Move>>,
    /// What is left of the case in progress.
    moves: VecDeque<Move>,
    /// What the adversary has noted in that case.
    noted: Vec<(Target, Line)>,
}

/// One step of a case. An attack's bytes are known only once the model has got there.
#[derive(Clone, Debug)]
enum Move {
    Request(Request),
    /// A request that stirs the cache. It is left out if the model has had a hit and an eviction on
    /// each level.
    Churn(Request),
    Flip {
        target: Target,
        bit: usize,
    },
    Erase(Target),
    Copy {
        from: Target,
        to: Target,
    },
    /// The adversary notes what it holds, to put that back later.
    Note(Target),
    Restore(Target),
}

/// Something that the back door can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Line(LineAddr),
    /// The word of the side band that travels with this line. As a line, it is word 0.
    SideWord(LineAddr),
}

impl Suite {
    /// The suite for the configuration of `model`.
    ///
    /// # Errors
    /// If that is a tree alone.
    pub fn new(model: &Model) -> Result<Self, Error> {
        if !model.has_data() {
            return Err(Error::usage(
                "a suite reads and writes data, so it needs a model of a whole memory",
            ));
        }
        let lines = DataLines::of(model.layout());
        let mut cases = VecDeque::from([honest::case(lines)]);
        cases.extend(limits::cases(lines, model.has_presets()));
        cases.extend(attacks::cases(lines));
        Ok(Self { cases, moves: VecDeque::new(), noted: Vec::new() })
    }

    /// Makes the suite's next step on `model`, unless there is none left.
    ///
    /// # Errors
    /// As for [`Model::step`].
    pub fn step(&mut self, model: &mut Model) -> Result<Option<Record>, Error> {
        let Some(request) = self.next_request(model)? else { return Ok(None) };
        let record = model.step(&request)?;
        if record.outcome() != StepOutcome::Ok {
            self.moves.clear();
        }
        Ok(Some(record))
    }

    fn next_request(&mut self, model: &Model) -> Result<Option<Request>, Error> {
        let needs_churn =
            model.unreached().iter().any(|goal| matches!(goal, Goal::Hit(_) | Goal::Eviction(_)));
        while let Some(next) = self.moves.pop_front() {
            return Ok(Some(match next {
                Move::Churn(_) if !needs_churn => continue,
                Move::Request(request) | Move::Churn(request) => request,
                Move::Flip { target, bit } => {
                    let mut content = target.read(model)?;
                    content.as_bytes_mut()[bit / 8] ^= 1 << (bit % 8);
                    target.poke(content)
                }
                Move::Erase(target) => target.poke(Line::ZERO),
                Move::Copy { from, to } => to.poke(from.read(model)?),
                Move::Note(target) => {
                    self.noted.push((target, target.read(model)?));
                    continue;
                }
                Move::Restore(target) => {
                    let noted = self.noted.iter().find(|(other, _)| *other == target);
                    target.poke(noted.map_or(Line::ZERO, |(_, content)| *content))
                }
            }));
        }
        let Some(case) = self.cases.pop_front() else { return Ok(None) };
        self.moves = case.into();
        self.noted.clear();
        Ok(Some(Request::Reset))
    }
}

impl Target {
    fn read(self, model: &Model) -> Result<Line, Error> {
        match self {
            Self::Line(line) => model.peek(line),
            Self::SideWord(line) => Ok(Line::from_words([model.peek_side_band(line)?; 8])),
        }
    }

    fn poke(self, content: Line) -> Request {
        match self {
            Self::Line(line) => Request::Poke { line, content },
            Self::SideWord(line) => Request::PokeSideBand { line, word: content.word(0) },
        }
    }
}

/// The data lines of a layout, by their indices. An index past the last wraps.
#[derive(Clone, Copy)]
struct DataLines<'a> {
    layout: &'a Layout,
    count: u64,
}

impl<'a> DataLines<'a> {
    fn of(layout: &'a Layout) -> Self {
        Self { layout, count: layout.data_bytes() / LINE_BYTES as u64 }
    }

    fn address(self, index: u64) -> u64 {
        self.layout.data().start() + index % self.count * LINE_BYTES as u64
    }

    /// How many lie under one node of `level`.
    fn under_node(self, level: u8) -> u64 {
        self.layout.design().map_or(1, |design| {
            let leaves = design.geometry.descendants(Position { level, index: 0 }, 0);
            leaves.end * design.counters.format().arity() as u64
        })
    }

    /// The line to attack. It is in no first or last slot, if the tree has room for that.
    fn victim(self) -> u64 {
        0x1_5553_4b5b % self.count
    }

    fn read(self, index: u64) -> Request {
        Request::Read { address: self.address(index), length: LINE_BYTES }
    }

    /// A write of line `index`. Its data differs for each line and each `version`.
    fn write(self, index: u64, version: u64) -> Request {
        let word = |word: usize| scatter(scatter(index) ^ version << 3 ^ word as u64);
        let data = Line::from_words(std::array::from_fn(word)).as_bytes().to_vec();
        Request::Write { address: self.address(index), data }
    }
}

/// Fibonacci hashing, with the high bits folded down.
fn scatter(number: u64) -> u64 {
    let product = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}
