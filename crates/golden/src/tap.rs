//! Listening to the engine.

use std::sync::mpsc::Sender;

use sealmem_engine::{Event, Observer, Persist, Probe};

/// An observer that forwards every call to the recorder. It keeps nothing, since a crash consumes
/// it.
#[derive(Clone, Debug)]
pub(crate) struct Tap(pub(crate) Sender<Notice>);

/// One call of the observer.
#[derive(Debug)]
pub(crate) enum Notice {
    Event(Event),
    Persist(Persist),
    Probe(Box<Probe>),
}

impl Tap {
    fn send(&self, notice: Notice) {
        // The model owns both ends, so the receiver is there.
        let _ = self.0.send(notice);
    }
}

/// The engine inlines its observer many times over, which would only make this one slow to compile.
impl Observer for Tap {
    const JOURNALS: bool = true;
    const PROBES: bool = true;

    #[inline(never)]
    fn observe(&mut self, event: Event) {
        self.send(Notice::Event(event));
    }

    #[inline(never)]
    fn persist(&mut self, change: &Persist) {
        self.send(Notice::Persist(change.clone()));
    }

    #[inline(never)]
    fn probe(&mut self, probe: &Probe) {
        self.send(Notice::Probe(probe.clone().into()));
    }
}
