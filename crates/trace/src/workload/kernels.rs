//! The kernels of the HMT paper. Each fills its data and then works on it, an element at a step.

use rand::RngExt;

use super::heap::{Heap, WORD};
use super::program::Program;
use super::{Generator, Workload};
use crate::LINE_BYTES;

/// `N` arrays that share the heap, and a count of steps that makes pass after pass over them.
struct Passes<const N: usize> {
    arrays: [u64; N],
    length: u64,
    step: u64,
}

impl<const N: usize> Passes<N> {
    /// An element of array `k` has `words[k]` words.
    fn new(heap: &mut Heap, words: [u64; N]) -> Self {
        let length =
            (heap.free_bytes() - N as u64 * LINE_BYTES) / (words.iter().sum::<u64>() * WORD);
        Self { arrays: words.map(|words| heap.allocate(length * words * WORD)), length, step: 0 }
    }

    /// The pass and the element of the next step.
    fn next(&mut self) -> (u64, u64) {
        self.step += 1;
        ((self.step - 1) / self.length, (self.step - 1) % self.length)
    }

    fn is_within(&self, passes: u64) -> bool {
        self.step < passes * self.length
    }
}

/// STREAM's copy, scale, add and triad.
pub(super) struct Stream(Passes<3>);

impl Program for Stream {
    fn new(heap: &mut Heap, _: &Workload) -> Self {
        Self(Passes::new(heap, [1; 3]))
    }

    fn step(&mut self, heap: &mut Heap, _: &mut Generator) -> bool {
        const SCALAR: f64 = 3.0;
        let (pass, index) = self.0.next();
        let [a, b, c] = self.0.arrays.map(|array| array + index * WORD);
        let (to, value) = match pass {
            0 => {
                heap.store_float(a, 1.0);
                heap.store_float(b, 2.0);
                (c, 0.0)
            }
            1 => (c, heap.load_float(a)),
            2 => (b, SCALAR * heap.load_float(c)),
            3 => (c, heap.load_float(a) + heap.load_float(b)),
            _ => (a, heap.load_float(b) + SCALAR * heap.load_float(c)),
        };
        heap.compute(2);
        heap.store_float(to, value);
        self.0.is_within(5)
    }
}

/// Samples go through each filter this many times.
const SAMPLES: u64 = 3;

/// One long FIR filter. Each sample shifts its delay line, and the first is an impulse.
pub(super) struct Fir {
    passes: Passes<2>,
    carried: f64,
    output: f64,
}

impl Program for Fir {
    fn new(heap: &mut Heap, _: &Workload) -> Self {
        Self { passes: Passes::new(heap, [1; 2]), carried: 0.0, output: 0.0 }
    }

    fn step(&mut self, heap: &mut Heap, _: &mut Generator) -> bool {
        let (pass, tap) = self.passes.next();
        let [delayed, weight] = self.passes.arrays.map(|array| array + tap * WORD);
        if pass == 0 {
            heap.store_float(delayed, 0.0);
            heap.store_float(weight, 1.0 / (tap + 1) as f64);
            return true;
        }
        if tap == 0 {
            self.carried = f64::from(pass == 1);
            self.output = 0.0;
        }
        let older = heap.load_float(delayed);
        self.output += self.carried * heap.load_float(weight);
        heap.compute(3);
        heap.store_float(delayed, std::mem::replace(&mut self.carried, older));
        self.passes.is_within(1 + SAMPLES)
    }
}

/// A cascade of biquad sections, each with five coefficients and two words of state.
pub(super) struct Iir {
    passes: Passes<2>,
    signal: f64,
}

impl Program for Iir {
    fn new(heap: &mut Heap, _: &Workload) -> Self {
        Self { passes: Passes::new(heap, [5, 2]), signal: 0.0 }
    }

    fn step(&mut self, heap: &mut Heap, _: &mut Generator) -> bool {
        let (pass, section) = self.passes.next();
        let coefficient = |k: u64| self.passes.arrays[0] + (5 * section + k) * WORD;
        let state = |k: u64| self.passes.arrays[1] + (2 * section + k) * WORD;
        if pass == 0 {
            // The zeros cancel the poles, so that no length of cascade can overflow.
            let values = [0.5, 0.25, 1.0, 0.5, 0.25];
            for (k, value) in (0..).zip(values) {
                heap.store_float(coefficient(k), value);
            }
            for k in 0..2 {
                heap.store_float(state(k), 0.0);
            }
            return true;
        }
        let input = if section == 0 { pass as f64 } else { self.signal };
        let [a1, a2, b0, b1, b2] = [0, 1, 2, 3, 4].map(|k| heap.load_float(coefficient(k)));
        let [w1, w2] = [0, 1].map(|k| heap.load_float(state(k)));
        let w = input - a1 * w1 - a2 * w2;
        self.signal = b0 * w + b1 * w1 + b2 * w2;
        heap.compute(9);
        heap.store_float(state(0), w);
        heap.store_float(state(1), w1);
        self.passes.is_within(1 + SAMPLES)
    }
}

/// Fills a sorted table of keys and values, and then looks up one random key for every sixteen.
pub(super) struct BinarySearch(Passes<1>);

impl BinarySearch {
    fn entry(&self, index: u64) -> u64 {
        self.0.arrays[0] + 2 * index * WORD
    }

    fn find(&self, heap: &mut Heap, key: u64) -> Option<u64> {
        let mut low = 0;
        let mut high = self.0.length;
        while low < high {
            let middle = low.midpoint(high);
            heap.compute(5);
            match heap.load(self.entry(middle)).cmp(&key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(heap.load(self.entry(middle) + WORD)),
            }
        }
        None
    }
}

impl Program for BinarySearch {
    fn new(heap: &mut Heap, _: &Workload) -> Self {
        Self(Passes::new(heap, [2]))
    }

    fn step(&mut self, heap: &mut Heap, random: &mut Generator) -> bool {
        let (pass, index) = self.0.next();
        if pass == 0 {
            heap.store(self.entry(index), 2 * index);
            heap.store(self.entry(index) + WORD, !index);
        } else {
            self.find(heap, random.random_range(0..2 * self.0.length));
        }
        pass == 0 || index < self.0.length / 16
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn run<P: Program>() -> (P, Heap) {
        let mut heap = Heap::new(0, 64 << 10, 64 << 10).unwrap();
        let mut random = Generator::seed_from_u64(0);
        let mut program = P::new(&mut heap, &Workload::new(crate::Pattern::Stream, 64 << 10));
        while program.step(&mut heap, &mut random) {}
        (program, heap)
    }

    #[test]
    fn each_kernel_computes_its_answer() {
        // c = a = 1; b = 3c = 3; c = a + b = 4; a = b + 3c = 15.
        let (Stream(passes), mut heap) = run();
        let last = passes.arrays.map(|array| heap.load_float(array + (passes.length - 1) * WORD));
        assert_eq!(last, [15.0, 3.0, 4.0]);

        // The third sample after an impulse is the third weight.
        assert_eq!(run::<Fir>().0.output, 1.0 / 3.0);
        // The cascade passes its third sample unchanged, with that of the two before in its state.
        let (iir, mut heap) = run::<Iir>();
        assert_eq!((iir.signal, heap.load_float(iir.passes.arrays[1])), (3.0, 3.0 - 0.75 - 0.25));

        let (table, mut heap) = run::<BinarySearch>();
        let found = [0, 7, 2000].map(|key| table.find(&mut heap, key));
        assert_eq!(found, [Some(!0), None, Some(!1000)]);
    }
}
