//! The suite's case with no attack: every slot of every level, parts of lines, and the caches.

use sealmem_engine::LINE_BYTES;

use super::{DataLines, Move, scatter};
use crate::Request;

/// The most requests of each kind that stir the cache. A larger cache may be left with no eviction,
/// which the coverage then shows.
const MOST_CHURN: u64 = 1 << 14;

pub(super) fn case(lines: DataLines<'_>) -> Vec<Move> {
    let used = one_under_each_slot(lines);
    let victim = lines.victim();
    let mut requests = vec![lines.read(victim)];
    for version in 0..2 {
        requests.extend(used.iter().map(|index| lines.write(*index, version)));
    }
    // Designs differ in what a line holds before its first write, so that write is a whole one.
    requests.push(lines.write(victim, 0));
    for (offset, length) in [(8, 8), (0, 1), (LINE_BYTES as u64 - 1, 1), (3, 59)] {
        let address = lines.address(victim) + offset;
        requests.push(Request::Write { address, data: vec![0xa5 ^ length; length.into()] });
        requests.push(lines.read(victim));
    }
    let read_back = || used.iter().map(|index| lines.read(*index));
    requests.extend(read_back().chain([Request::Flush]));

    let mut moves = Vec::from_iter(requests.into_iter().map(Move::Request));
    moves.extend(churn(lines).map(Move::Churn));
    moves.extend(read_back().chain([Request::Flush]).map(Move::Request));
    moves
}

/// The first and the last line, and one under each slot of the first node of each level.
fn one_under_each_slot(lines: DataLines<'_>) -> Vec<u64> {
    let mut indices = vec![0, lines.count - 1];
    let root_level = lines.layout.geometry().map_or(0, |geometry| geometry.root_level());
    let mut under_slot = 1;
    for level in 0..=root_level {
        let under_node = lines.under_node(level).min(lines.count);
        indices.extend((under_slot..under_node).step_by(under_slot as usize).take(8 * LINE_BYTES));
        under_slot = under_node;
    }
    indices
}

/// Requests that cause evictions on every level. Scattered writes evict the lower levels, and then
/// reads of leaves in order leave the upper ones unused until they go too.
fn churn(lines: DataLines<'_>) -> impl Iterator<Item = Request> {
    let cache_bytes = lines.layout.design().map_or(0, |design| design.caches.bytes());
    let count = (2 * cache_bytes / LINE_BYTES as u64 + 64).min(MOST_CHURN);
    let scattered = (0..count).map(move |number| lines.write(scatter(number) >> 8, 2));
    scattered.chain((0..count).map(move |leaf| lines.read(leaf * lines.under_node(0))))
}
