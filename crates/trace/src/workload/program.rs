//! Running a program and handing over what it records.

use rand::SeedableRng;

use super::heap::Heap;
use super::{Generator, Workload};
use crate::Access;

/// A program that works in a [`Heap`].
pub(super) trait Program: Send + 'static {
    /// The most steps in one job.
    const STEPS: u64 = u64::MAX;

    /// How many bytes from the start of its heap it keeps values in. It only [touches](Heap::touch) the rest.
    fn held_bytes(footprint: u64) -> u64 {
        footprint
    }

    /// Lays its data out in an empty heap.
    fn new(heap: &mut Heap, workload: &Workload) -> Self;

    /// Does a little of its job, and says whether any is left.
    fn step(&mut self, heap: &mut Heap, random: &mut Generator) -> bool;
}

/// A data structure whose every operation is a durable transaction.
pub(super) trait Structure: Send + 'static {
    fn new(heap: &mut Heap) -> Self;

    fn operate(&mut self, heap: &mut Heap, random: &mut Generator);
}

pub(super) struct Persistent<S>(S);

impl<S: Structure> Program for Persistent<S> {
    const STEPS: u64 = 20_000;

    fn new(heap: &mut Heap, _: &Workload) -> Self {
        Self(S::new(heap))
    }

    fn step(&mut self, heap: &mut Heap, random: &mut Generator) -> bool {
        heap.durably(|heap| self.0.operate(heap, random));
        heap.has_room()
    }
}

/// The accesses of `P`: of one job, or else exactly those of `workload`, starting afresh whenever it ends.
pub(super) fn record<P: Program>(
    mut heap: Heap,
    workload: Workload,
) -> impl Iterator<Item = Access> + Send {
    let accesses = workload.accesses;
    let mut random = Generator::seed_from_u64(workload.seed);
    let mut program = P::new(&mut heap, &workload);
    let mut steps_left = if accesses.is_none() { P::STEPS } else { u64::MAX };
    let mut next = 0;
    let mut left = accesses.unwrap_or(u64::MAX);
    std::iter::from_fn(move || {
        while next == heap.recorded.len() {
            steps_left = steps_left.checked_sub(1)?;
            heap.recorded.clear();
            next = 0;
            match (program.step(&mut heap, &mut random), accesses) {
                (true, _) => {}
                (false, None) => steps_left = 0,
                (false, Some(_)) => {
                    heap.clear();
                    program = P::new(&mut heap, &workload);
                }
            }
        }
        let access = heap.recorded[next];
        left = left.checked_sub(access.kind().moves_data().into())?;
        next += 1;
        Some(access)
    })
}
