//! The hardware that walks the tree. A job is a request's walk, a write-back or a background step.

mod dataflow;
mod overlapped;
mod serial;

use sealmem_engine::integrity_tree::dataflow::Capacity;
use sealmem_engine::{Config, Controller, Direction};

pub(crate) use self::dataflow::ClockedController;
use self::dataflow::controller_of;
use self::overlapped::Overlapped;
pub(crate) use self::serial::Serial;
use crate::TimingModel;
use crate::model::{ControllerKind, Unit};
use crate::resource::ResourcePool;

impl ControllerKind {
    /// The controller that a memory of `config` gets. A scheme that the dataflow one cannot run gets the overlapped one.
    pub fn of(self, config: &Config) -> Controller {
        let wanted = match self {
            Self::Same(controller) => controller,
            Self::Paper => config.scheme.paper_controller(),
        };
        if wanted == Controller::Dataflow && controller_of(config, Capacity::default()).is_none() {
            return Controller::Overlapped;
        }
        wanted
    }
}

/// The model of one memory's [`Controller`].
#[derive(Debug)]
pub(crate) enum Walker {
    /// There is nothing to walk, and any counters are fetched like data.
    None,
    Serial(Serial),
    Overlapped(Overlapped),
    /// The [real controller](ClockedController) walks the tree, and this holds only the later work on data.
    Dataflow(Backlog),
}

impl Walker {
    pub(crate) fn new(model: &TimingModel, config: &Config, is_dataflow: bool) -> Self {
        let Some(parts) = config.scheme.parts() else { return Self::None };
        let hash_cycles = model.latency(Unit::of_tree(config));
        let sizes = &model.controller;
        match config.controller {
            _ if is_dataflow => Self::Dataflow(Backlog(ResourcePool::new(sizes.backlog))),
            Controller::Serial if !parts.has_tree() => Self::None,
            Controller::Serial => Self::Serial(Serial::new(sizes, hash_cycles, config)),
            // A baseline with no tree gets it too, or a tree could win by its backlog alone.
            _ => Self::Overlapped(Overlapped::new(sizes, hash_cycles)),
        }
    }

    /// A request is `issued` then, and its walk is the next job.
    #[inline(always)]
    pub(crate) fn next_request(&mut self, issued: u64) {
        match self {
            Self::None | Self::Dataflow(_) => {}
            Self::Serial(serial) => serial.next_job(),
            Self::Overlapped(overlapped) => overlapped.next_request(issued),
        }
    }

    /// A write-back or a background step of the same request comes next.
    #[inline(always)]
    pub(crate) fn next_job(&mut self) {
        if let Self::Serial(serial) = self {
            serial.next_job();
        }
    }

    /// When the core gets back the place of a request that was `answered` then, and whose evictions and
    /// other later work are `finished` then.
    #[inline(always)]
    pub(crate) fn release(&mut self, answered: u64, finished: u64) -> u64 {
        match self {
            Self::None | Self::Serial(_) => finished,
            Self::Overlapped(overlapped) => overlapped.backlog.release(answered, finished),
            Self::Dataflow(backlog) => backlog.release(answered, finished),
        }
    }

    /// When the transfer of a node of `level` may start. The reads of one walk start together.
    #[inline(always)]
    pub(crate) fn admit(&mut self, direction: Direction, level: u8, ready: u64) -> u64 {
        match self {
            Self::Serial(serial) => serial.admit(ready),
            Self::Overlapped(overlapped) if direction == Direction::Read => {
                overlapped.admit_read(level, ready)
            }
            _ => ready,
        }
    }

    /// The transfer of a node is `done` then.
    #[inline(always)]
    pub(crate) fn transferred(&mut self, done: u64) {
        if let Self::Serial(serial) = self {
            serial.work_until(done);
        }
    }

    /// When a hash or a tag of a node is done.
    #[inline(always)]
    pub(crate) fn hash(&mut self, ready: u64) -> u64 {
        match self {
            Self::None | Self::Dataflow(_) => ready,
            Self::Serial(serial) => serial.hash(ready),
            Self::Overlapped(overlapped) => overlapped.hash(ready),
        }
    }

    /// A fetched node of `level` is verified at `done`.
    #[inline(always)]
    pub(crate) fn verified(&mut self, level: u8, done: u64) {
        match self {
            Self::None | Self::Dataflow(_) => {}
            Self::Serial(serial) => serial.work_until(done),
            Self::Overlapped(overlapped) => overlapped.verified(level, done),
        }
    }
}

/// The requests that have work left in a controller after their answers.
#[derive(Debug)]
pub(crate) struct Backlog(ResourcePool);

impl Backlog {
    /// The core goes on from the answer if there is room here, and otherwise once there is.
    #[inline(always)]
    fn release(&mut self, answered: u64, finished: u64) -> u64 {
        let room = self.0.free_at();
        self.0.hold_until(finished);
        answered.max(room.min(finished))
    }
}

#[cfg(test)]
mod tests {
    use sealmem_engine::Scheme;

    use super::*;

    fn walker(model: &TimingModel, controller: Controller) -> Walker {
        let mut config = Config::new(Scheme::named("hmt").unwrap(), 1 << 20);
        config.controller = controller;
        Walker::new(model, &config, controller == Controller::Dataflow)
    }

    #[test]
    fn the_core_goes_on_until_the_backlog_is_full_unless_the_controller_is_serial() {
        let mut model = TimingModel::unset();
        model.controller.backlog = 2;
        let released = |controller| {
            let mut walker = walker(&model, controller);
            [(10, 500), (20, 600), (30, 700)]
                .map(|(answered, finished)| walker.release(answered, finished))
        };
        assert_eq!(released(Controller::Overlapped), [10, 20, 500]);
        assert_eq!(released(Controller::Dataflow), [10, 20, 500]);
        assert_eq!(released(Controller::Serial), [500, 600, 700]);
    }

    #[test]
    fn overlapped_walks_share_one_pool() {
        let mut model = TimingModel::unset();
        model.controller.hash_units = 2;
        model.crypto.hash_cycles = 80;
        let mut walker = walker(&model, Controller::Overlapped);
        assert_eq!([(); 3].map(|()| walker.hash(0)), [80, 80, 160]);
        walker.next_request(0);
        assert_eq!([(); 2].map(|()| walker.hash(0)), [160, 240]);

        // Hashes that are ready only much later take their share, but hold up no other request.
        walker.next_request(1000);
        assert_eq!([(); 3].map(|()| walker.hash(5000)), [5080, 5080, 5160]);
        walker.next_request(1000);
        assert_eq!(walker.hash(1000), 1160);
    }
}
