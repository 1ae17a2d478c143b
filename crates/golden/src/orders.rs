//! What a line may hold and give, over every legal order of the requests that were in flight together.
//!
//! An order is legal if each request takes effect between its acceptance and its answer, which is linearizability. Those
//! to one line that share an id must also keep their order. Each line is checked alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use sealmem_engine::LINE_BYTES;

use crate::Error;

/// The most states to track for one line. They multiply with the requests in flight, and this is
/// enough for any seven.
const MOST_STATES: usize = 200_000;

/// What a line holds. It is `None` until it is first written.
pub(crate) type Content = Option<[u8; LINE_BYTES]>;

/// A read or a write of some `bytes` of a line.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    /// The number of its record.
    pub(crate) number: u64,
    pub(crate) id: u64,
    pub(crate) bytes: Range<usize>,
    pub(crate) written: Option<Vec<u8>>,
}

/// Where one or more orders have got to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct OrderState {
    content: Content,
    /// The unanswered requests that have taken effect, by number, each with what it read.
    effects: BTreeMap<u64, Content>,
}

/// The legal orders of one line's requests.
#[derive(Clone, Debug)]
pub(crate) struct Orders {
    in_flight: Vec<Access>,
    states: BTreeSet<OrderState>,
    /// What it holds in the model, which serves requests as they are accepted.
    pub(crate) in_model: Content,
}

impl Orders {
    /// The orders of a line that is known to hold `content`, with no request in flight.
    pub(crate) fn new(content: Content) -> Self {
        let state = OrderState { content, effects: BTreeMap::new() };
        Self { in_flight: Vec::new(), states: BTreeSet::from([state]), in_model: content }
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub(crate) fn accept(&mut self, access: Access) {
        self.in_model = access.applied_to(self.in_model);
        self.in_flight.push(access);
    }

    /// Keeps the orders in which request `number` has taken effect and, if it is a read, found a content that `fits`. It says
    /// whether there are any. If not, it keeps all, so that one wrong answer is not reported again and again.
    pub(crate) fn answer(
        &mut self,
        number: u64,
        fits: impl Fn(&Content) -> bool,
    ) -> Result<bool, Error> {
        let mut seen = self.states.clone();
        let mut unfinished = Vec::from_iter(self.states.iter().cloned());
        let mut fitting = BTreeSet::new();
        let mut others = BTreeSet::new();
        while let Some(mut state) = unfinished.pop() {
            if let Some(found) = state.effects.remove(&number) {
                if fits(&found) {
                    fitting.insert(state);
                } else {
                    others.insert(state);
                }
                continue;
            }
            for access in self.may_go_next(&state) {
                let next = state.after(access);
                if seen.insert(next.clone()) {
                    unfinished.push(next);
                }
            }
            if seen.len() > MOST_STATES {
                let count = self.in_flight.len();
                return Err(Error::usage(format!(
                    "{count} requests in flight to one line have too many orders to check; keep to seven"
                )));
            }
        }
        self.in_flight.retain(|access| access.number != number);
        let is_legal = !fitting.is_empty();
        self.states = if is_legal { fitting } else { others };
        Ok(is_legal)
    }

    /// What it may hold now.
    pub(crate) fn contents(&self) -> Vec<Content> {
        let mut contents = Vec::from_iter(self.states.iter().map(|state| state.content));
        contents.dedup();
        contents
    }

    /// The oldest request of each id that has yet to take effect.
    fn may_go_next(&self, state: &OrderState) -> Vec<&Access> {
        let mut ids = BTreeSet::new();
        let waiting =
            self.in_flight.iter().filter(|access| !state.effects.contains_key(&access.number));
        waiting.filter(|access| ids.insert(access.id)).collect()
    }
}

impl OrderState {
    fn after(&self, access: &Access) -> Self {
        let mut effects = self.effects.clone();
        effects.insert(access.number, self.content.filter(|_| access.written.is_none()));
        Self { content: access.applied_to(self.content), effects }
    }
}

impl Access {
    fn applied_to(&self, content: Content) -> Content {
        let Some(written) = &self.written else { return content };
        let mut line = content.unwrap_or([0; LINE_BYTES]);
        line[self.bytes.clone()].copy_from_slice(written);
        Some(line)
    }
}
