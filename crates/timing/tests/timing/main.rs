//! The timing model, driven by steps and not by a replay.

#![cfg(test)]

use sealmem_engine::{
    Batch, CacheConfig, Config, Controller, Direction, Event, Graph, LineAddr, Observer, Role,
    Scheme, SecureMemory, Stamp, Stat,
};
use sealmem_timing::{Timer, TimingModel};

const AES_CYCLES: u64 = 40;
const HASH_CYCLES: u64 = 80;
/// A bank with no open row needs only half of the time to change rows.
const READ_CYCLES: u64 = 15 + 15 + 5;

fn model() -> TimingModel {
    let mut model = TimingModel::unset();
    model.core.ghz = 1.0;
    model.core.outstanding = 4;
    model.device.banks = 4;
    model.device.row = 1024;
    model.device.activate_ns = 30.0;
    model.device.read_ns = 15.0;
    model.device.write_ns = 10.0;
    model.device.burst_ns = 5.0;
    model.crypto.aes_cycles = AES_CYCLES;
    model.crypto.hash_cycles = HASH_CYCLES;
    model.controller.hash_units = 2;
    model.controller.ids = 4;
    model.controller.backlog = 4;
    model.write_queue.tag_cycles = 4;
    model
}

/// Scattered reads and writes, and enough writes of one line to overflow its counter.
fn requests() -> Batch {
    let mut batch = Batch::new();
    for number in 0..200_u64 {
        let address = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50 << 6;
        match number % 3 {
            0 => _ = batch.read(address, 64),
            1 => batch.write(address, &[1; 64]),
            _ => batch.write(address + 8, &[2; 8]),
        }
        batch.write(0x40, &[3; 64]);
    }
    batch
}

fn figures(timer: &Timer) -> (u64, Option<f64>, Option<f64>, u64) {
    let measured = timer.measured();
    (timer.cycles(), measured.reads.mean(), measured.writes.mean(), measured.tag_stall_cycles)
}

/// Either observer as one type, so that the engine is compiled once for both.
enum Scheduler {
    Inline(Box<Timer>),
    Recording(Graph),
}

impl Observer for Scheduler {
    const SCHEDULES: bool = true;

    fn observe(&mut self, event: Event) {
        self.schedule(event, &[]);
    }

    #[inline(never)]
    fn schedule(&mut self, event: Event, after: &[Stamp]) -> Stamp {
        match self {
            Self::Inline(timer) => timer.schedule(event, after),
            Self::Recording(graph) => graph.schedule(event, after),
        }
    }
}

#[test]
fn a_recorded_graph_takes_the_same_time_afterwards_as_inline() {
    let batch = requests();
    for scheme in Scheme::all() {
        let mut config = Config::new(scheme, 1 << 20);
        config.cache = CacheConfig::new(1024, 2).unwrap();
        config.mac_cache_bytes = 1024;
        let run = |config: &Config, mut scheduler| {
            let builder = SecureMemory::builder(config.clone()).observer(&mut scheduler);
            builder.build().unwrap().execute(&batch, &mut Vec::new()).unwrap();
            scheduler
        };
        let Scheduler::Recording(mut graph) = run(&config, Scheduler::Recording(Graph::new()))
        else {
            unreachable!()
        };
        let steps = graph.take();

        for controller in Controller::ALL {
            config.controller = *controller;
            let timer = || Timer::new(&model(), &config, None);
            let Scheduler::Inline(mut inline) = run(&config, Scheduler::Inline(timer().into()))
            else {
                unreachable!()
            };

            let mut afterwards = timer();
            // The cycle at which each step ends, by its number.
            let mut ends = vec![Stamp::START];
            for step in &steps {
                let after: Vec<_> = step.after.iter().map(|input| ends[input.0 as usize]).collect();
                ends.push(afterwards.schedule(step.event, &after));
            }
            inline.finish();
            afterwards.finish();
            let name = config.scheme.name();
            assert!(inline.cycles() > 0, "{name}");
            assert_eq!(figures(&afterwards), figures(&inline), "{name}, {}", controller.name());
        }
    }
}

#[test]
fn each_step_of_a_schemes_own_takes_its_units_time_after_its_latest_input() {
    let direction = Direction::Read;
    let line = LineAddr::default();
    for (event, cycles) in [
        (Event::Cipher { direction }, AES_CYCLES),
        (Event::Mac { direction }, HASH_CYCLES),
        (Event::Transfer { direction, role: Role::Region(0), line }, READ_CYCLES),
        (Event::Stat(Stat(0)), 0),
    ] {
        let mut timer = Timer::new(&model(), &Config::new(Scheme::none(), 1 << 20), None);
        let Stamp(issued) = timer.schedule(Event::Request { direction, line }, &[]);
        let inputs = [300, 500, 100].map(|later| Stamp(issued + later));
        assert_eq!(timer.schedule(event, &inputs), Stamp(issued + 500 + cycles), "{event:?}");
    }
}

#[test]
fn an_answer_does_not_wait_for_a_join() {
    let mut timer = Timer::new(&model(), &Config::new(Scheme::none(), 1 << 20), None);
    let request = Event::Request { direction: Direction::Read, line: LineAddr::default() };
    let issued = timer.schedule(request, &[]);
    let [late, early] = [500, 300].map(|later| Stamp(issued.0 + later));
    assert_eq!(timer.schedule(Event::Join, &[late, early]), late);
    assert_eq!(timer.schedule(Event::Done, &[]), issued);
}
