//! The lines that a run uses: one or two clusters, each of which crowds some part of a memory.

use sealmem_engine::LineAddr;

use crate::rng::SeededRng;
use crate::test_config::TestConfig;

const MOST_LINES: u64 = 600;

/// Draws a working set. It has at least one line, and few enough that a run of `length` requests
/// comes back to them.
pub(super) fn draw(config: &TestConfig, rng: &mut SeededRng, length: u64) -> Vec<LineAddr> {
    let size = config.harness.lines;
    let alignment = rng.pick(&config.spans).min(size);
    let base = match rng.below(5) {
        0 | 1 => 0,
        2 => (size - 1) / alignment * alignment,
        3 => rng.below(size) / alignment * alignment,
        _ => rng.below(size),
    };
    let mut offsets = cluster(config, rng, length);
    if rng.chance(35) {
        offsets.extend(cluster(config, rng, length / 2));
    }
    let mut lines: Vec<_> = offsets.into_iter().map(|offset| config.line(base + offset)).collect();
    lines.sort_unstable();
    lines.dedup();
    let first = rng.below(lines.len() as u64) as usize;
    lines.rotate_left(first);
    lines
}

/// The distances of some lines from a base.
fn cluster(config: &TestConfig, rng: &mut SeededRng, length: u64) -> Vec<u64> {
    let size = config.harness.lines;
    let most = (length / 2).clamp(4, MOST_LINES);
    let count = 1 + if rng.chance(30) { most } else { rng.log_uniform(most) };
    let span = rng.pick(&config.spans).min(size);
    match rng.below(10) {
        // Lines whose paths part at different levels.
        0..=3 => {
            let mut offsets = vec![0, size - 1];
            for span in [1].iter().chain(&config.spans).filter(|span| **span < size) {
                offsets.extend([*span, *span * rng.log_uniform(7)]);
            }
            let count = 2 + rng.log_uniform(4) as usize;
            rng.sample(offsets.len(), count).into_iter().map(|place| offsets[place]).collect()
        }
        // Neighbours, often all that share a leaf.
        4 => (0..count).collect(),
        5 if config.spans[0] <= length => (0..config.spans[0].min(MOST_LINES)).collect(),
        // The children of one node, or nodes that share a set of a cache.
        6 | 7 => {
            let stride = if rng.chance(60) { span } else { rng.power_of_two(size) };
            (0..count).map(|index| index * (stride % size)).collect()
        }
        8 => (0..count).map(|_| rng.below(size)).collect(),
        _ => (0..count).map(|_| rng.below(span)).collect(),
    }
}
