//! The steps that a program makes, with no adversary.

use sealmem_engine::{LINE_BYTES, LineAddr, PAGE_BYTES};

use super::Generator;
use crate::Property;
use crate::rng::SeededRng;
use crate::step::{Data, Request, Step};
use crate::test_config::TestConfig;

const LINE: u64 = LINE_BYTES as u64;

#[derive(Clone, Copy)]
enum Kind {
    Write,
    Read,
    Flush,
    Fence,
    Snapshot,
}

#[derive(Clone, Copy)]
enum Shape {
    Line,
    /// Some bytes of a line, or across two.
    Part,
    /// A whole page, or more from any byte.
    Range,
}

/// How likely each kind of step is in one run.
pub(super) struct Mix {
    kinds: [(u64, Kind); 5],
    shapes: [(u64, Shape); 3],
    data: [(u64, Data); 7],
    /// The percentage of requests that wait for the next.
    batched: u32,
}

impl Mix {
    pub(super) fn draw(rng: &mut SeededRng, config: &TestConfig, property: Property) -> Self {
        // A kind of step gets a weight in `percent` of the runs, and is left out of the rest.
        let mut weight =
            |percent, most| if rng.chance(percent) { rng.log_uniform(most) } else { 0 };
        let fences = if config.harness.watches_fences() { 75 } else { 0 };
        let is_about_data = matches!(property, Property::Secret | Property::FreshCiphertext);
        let odd = if is_about_data { 60 } else { 20 };
        // A black box would get these as whole lines.
        let is_engine = config.harness.layout().is_some();
        let parts = if is_engine { 30 } else { 0 };
        let ranges = if config.harness.setup.is_observed { parts / 6 } else { 50 };
        Self {
            kinds: [
                (16, Kind::Write),
                (weight(75, 32), Kind::Read),
                (weight(55, 16), Kind::Flush),
                (weight(fences, 16), Kind::Fence),
                (weight(20, 2), Kind::Snapshot),
            ],
            shapes: [
                (16, Shape::Line),
                (weight(parts, 64), Shape::Part),
                (weight(ranges, 32), Shape::Range),
            ],
            data: [
                (8, Data::New),
                (weight(odd, 32), Data::Zeros),
                (weight(odd, 32), Data::Same),
                (weight(odd, 32), Data::Near),
                (weight(odd, 16), Data::Uniform),
                (weight(odd, 16), Data::Value(1)),
                (weight(odd, 16), Data::Value(2)),
            ],
            batched: weight(parts / 2, 90) as u32,
        }
    }
}

impl Generator<'_> {
    /// Adds about `length` requests, in one to three stretches that each have a pattern of their own.
    pub(super) fn honest(&mut self, length: u64) {
        let stretches = self.rng.log_uniform(3).min(length);
        for _ in 0..stretches {
            let length = length / stretches;
            let end = self.requests + length;
            match self.rng.below(8) {
                0..=2 => {
                    for _ in 0..length {
                        let step = self.honest_step();
                        self.push(step);
                        if self.requests >= end {
                            break;
                        }
                    }
                }
                3 | 4 => {
                    let body: Vec<_> =
                        (0..1 + self.rng.log_uniform(4)).map(|_| self.honest_step()).collect();
                    self.repeat(&body, length);
                }
                5 => self.sweep(length),
                _ => {
                    let line = self.line();
                    let burst = self.burst(line, length);
                    self.push(burst);
                }
            }
        }
    }

    /// Goes through the working set in order, as a stream does.
    fn sweep(&mut self, length: u64) {
        let times = if self.rng.chance(70) {
            1
        } else {
            self.rng.log_uniform(length / self.run.lines.len() as u64)
        };
        let is_read = self.rng.chance(20);
        let lines = self.run.lines.iter().filter(|line| Some(**line) != self.spared);
        let step = |line: &LineAddr| {
            if is_read { Step::read(*line) } else { Step::write(*line, times as u32) }
        };
        let mut pass: Vec<_> = lines.take(length as usize).map(step).collect();
        if self.rng.chance(25) {
            pass.push(Step::Flush);
        }
        for _ in 0..(length / (times * pass.len() as u64).max(1)).max(1) {
            self.extend(&pass);
        }
    }

    /// Up to `length` writes of `line`. It often ends just at a power of two, where a counter carries.
    pub(super) fn burst(&mut self, line: LineAddr, length: u64) -> Step {
        let request = self.request(line);
        let most = (length / request.lines()).max(1);
        let times = match self.rng.below(3) {
            0 => (1 << most.ilog2()) + 1 - self.rng.below(3),
            1 => self.rng.power_of_two(most),
            _ => most,
        };
        Step::Write { request, times: times.max(1) as u32, data: self.rng.weighted(&self.mix.data) }
    }

    pub(super) fn honest_step(&mut self) -> Step {
        let line = self.line();
        match self.rng.weighted(&self.mix.kinds) {
            Kind::Write => {
                let request = self.request(line);
                let most = if request.lines() <= 2 && self.rng.chance(20) { 9 } else { 1 };
                let times = self.rng.log_uniform(most) as u32;
                Step::Write { request, times, data: self.rng.weighted(&self.mix.data) }
            }
            Kind::Read => Step::Read(self.request(line)),
            Kind::Flush => Step::Flush,
            Kind::Fence => Step::Fence,
            Kind::Snapshot => Step::Snapshot(1),
        }
    }

    /// A request that takes in some or all of `line`.
    fn request(&mut self, line: LineAddr) -> Request {
        let start = line.address();
        let (address, bytes) = match self.rng.weighted(&self.mix.shapes) {
            Shape::Line => (start, LINE),
            Shape::Part if self.rng.chance(40) => (start + 8 * self.rng.below(8), 8),
            Shape::Part => (start + self.rng.below(LINE), self.rng.log_uniform(LINE)),
            Shape::Range if self.rng.chance(70) => (start / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES),
            Shape::Range => (
                start.saturating_sub(self.rng.log_uniform(PAGE_BYTES)),
                self.rng.log_uniform(3 * PAGE_BYTES),
            ),
        };
        let bytes = bytes.min(self.run.config.size_bytes() - address) as u32;
        Request { address, bytes, is_batched: self.rng.chance(self.mix.batched) }
    }
}
