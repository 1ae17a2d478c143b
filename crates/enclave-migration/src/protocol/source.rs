//! One attempt at the source, with a type for each of its states.

use super::Status;
use super::rule::Rule;
use crate::Method;

/// A round of pre-copy that sends no more than this is the last.
const FEW_PAGES: u64 = 64;

/// The source's state machine. `I` identifies an instance at the destination.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source<I> {
    method: Method,
    instance: Option<I>,
    state: SourceState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event<I> {
    /// An instance has reported its status.
    Status(I, Status),
    /// The instance asks for pages.
    Wanted,
    /// A round of pre-copy has sent so many pages.
    RoundSent(u64),
    /// No call is open, and none can begin.
    AtSafePoint,
    /// The user calls it off, or the pause has lasted too long.
    Cancel,
    /// The patience has run out, or something has failed for good.
    GiveUp,
}

/// What the source is to do about an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Nothing,
    SendRound,
    /// Wait for a safe point.
    Pause,
    SendPageKey,
    SendMetadata,
    SendKey,
    /// Send the pages that are wanted, and keep the enclave as it is.
    SendPages,
    /// The enclave runs there, so end it here. Then send any pages that are wanted.
    HandOver,
    End(Ending),
    /// The event is a stranger's, or out of turn.
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    Stayed,
    Moved,
    InDoubt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum SourceState {
    Running(Running),
    Paused(Paused),
    Released(Released),
    Serving(Serving),
    Ended(Ending),
}

/// The enclave runs, while the destination prepares and pre-copy sends its rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Running {
    rounds_left: u32,
    last_round_pages: u64,
}

/// The enclave is paused, and can go on at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Paused;

/// The key has left, and the destination has not said what came of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Released;

/// The enclave runs at the destination, which still needs pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Serving;

/// The next state and what to do, unless the event is out of turn.
type Step = Option<(SourceState, Action)>;

impl<I: Copy + Eq> Source<I> {
    /// Only pre-copy uses `copy_rounds`.
    pub(crate) fn new(method: Method, copy_rounds: u32) -> Self {
        let rounds_left = if method == Method::PreCopy { copy_rounds } else { 0 };
        Self {
            method,
            instance: None,
            state: SourceState::Running(Running { rounds_left, last_round_pages: u64::MAX }),
        }
    }

    /// The instance that the source is bound to, which is the first that answered.
    pub(crate) fn instance(&self) -> Option<I> {
        self.instance
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        if let SourceState::Ended(ending) = self.state { Some(ending) } else { None }
    }

    pub(crate) fn on(&mut self, event: Event<I>) -> Action {
        if let Event::Status(from, _) = event
            && *self.instance.get_or_insert(from) != from
            && Rule::OneInstance.holds()
        {
            return Action::Ignore;
        }
        let step = match self.state {
            SourceState::Running(state) => state.on(self.method, event),
            SourceState::Paused(state) => state.on(self.method, event),
            SourceState::Released(state) => state.on(self.method, event),
            SourceState::Serving(state) => state.on(event),
            SourceState::Ended(_) => None,
        };
        let Some((state, action)) = step else { return Action::Ignore };
        self.state = state;
        action
    }
}

impl Running {
    fn on<I>(self, method: Method, event: Event<I>) -> Step {
        let stay = |action| Some((SourceState::Running(self), action));
        match event {
            Event::Status(_, Status::Spawned) if self.rounds_left > 0 => stay(Action::SendRound),
            Event::Status(_, Status::Spawned) if Rule::PausedBeforeSealing.holds() => {
                stay(Action::Pause)
            }
            Event::Status(_, Status::Spawned) | Event::AtSafePoint => {
                Some((SourceState::Paused(Paused), first_message(method)))
            }
            Event::RoundSent(pages) => {
                // More rounds do not help an application that changes pages as fast as they go.
                let is_converging = (FEW_PAGES + 1..self.last_round_pages).contains(&pages);
                let rounds_left =
                    if is_converging { self.rounds_left.saturating_sub(1) } else { 0 };
                Some((
                    SourceState::Running(Self { rounds_left, last_round_pages: pages }),
                    Action::Nothing,
                ))
            }
            Event::Status(_, Status::Refused) | Event::Cancel | Event::GiveUp => {
                end(Ending::Stayed)
            }
            _ => None,
        }
    }
}

impl Paused {
    fn on<I>(self, method: Method, event: Event<I>) -> Step {
        let stay = |action| Some((SourceState::Paused(self), action));
        match event {
            Event::Status(_, Status::Spawned) => stay(first_message(method)),
            Event::Status(_, Status::Filling) => stay(Action::Nothing),
            Event::Wanted if method == Method::StopAndCopy => stay(Action::SendPages),
            Event::Status(_, Status::Filled) => stay(Action::SendMetadata),
            Event::Status(_, Status::Ready) if !Rule::MarkedBeforeSending.holds() => {
                stay(Action::SendKey)
            }
            Event::Status(_, Status::Ready) => {
                Some((SourceState::Released(Released), Action::SendKey))
            }
            Event::Status(_, Status::Refused) | Event::Cancel | Event::GiveUp => {
                end(Ending::Stayed)
            }
            _ => None,
        }
    }
}

impl Released {
    fn on<I>(self, method: Method, event: Event<I>) -> Step {
        let hand_over = Some((SourceState::Serving(Serving), Action::HandOver));
        match event {
            Event::Status(_, Status::Ready) if !Rule::HeapIsKeptUntilItRuns.holds() => hand_over,
            Event::Status(_, Status::Ready) => Some((SourceState::Released(self), Action::SendKey)),
            Event::Status(_, Status::Running) => hand_over,
            // A fault, on its own link, can overtake the status.
            Event::Wanted if method != Method::StopAndCopy => hand_over,
            Event::Status(_, Status::Done) => end(Ending::Moved),
            Event::Status(_, Status::Refused) => end(Ending::Stayed),
            Event::Cancel if !Rule::NoCancelAfterRelease.holds() => end(Ending::Stayed),
            Event::GiveUp if !Rule::GivingUpIsInDoubt.holds() => end(Ending::Stayed),
            Event::GiveUp => end(Ending::InDoubt),
            _ => None,
        }
    }
}

impl Serving {
    fn on<I>(self, event: Event<I>) -> Step {
        match event {
            Event::Status(_, Status::Running) if !Rule::WipedLast.holds() => end(Ending::Moved),
            Event::Status(_, Status::Running) | Event::Wanted => {
                Some((SourceState::Serving(self), Action::HandOver))
            }
            Event::Status(_, Status::Done) => end(Ending::Moved),
            Event::GiveUp => end(Ending::InDoubt),
            _ => None,
        }
    }
}

/// The first message to send in the pause. Stop-and-copy sends its pages before the metadata.
fn first_message(method: Method) -> Action {
    if method == Method::StopAndCopy { Action::SendPageKey } else { Action::SendMetadata }
}

fn end(ending: Ending) -> Step {
    Some((SourceState::Ended(ending), Action::End(ending)))
}
