//! The suite's attacks, on one data line and on all in memory that protects it.

use std::ops::Range;

use sealmem_engine::{LINE_BYTES, LineAddr};

use super::{DataLines, Move, Target};
use crate::Request;

/// Something on a line's path, and the bits of it that concern that line.
struct Place {
    target: Target,
    bits: Range<usize>,
}

pub(super) fn cases(lines: DataLines<'_>) -> Vec<Vec<Move>> {
    if !lines.layout.is_protected() {
        return Vec::new();
    }
    let victim = lines.victim();
    let far = victim + lines.count / 2;
    let own_path = path(lines, victim);
    let store = |index, version| [lines.write(index, version), Request::Flush].map(Move::Request);
    let read = [Move::Request(lines.read(victim))];
    let mut cases = Vec::new();

    // A check that leaves out one bit is as likely a slip as one that leaves out a word, so each has a case.
    for Place { target, bits } in &own_path {
        for bit in bits.clone() {
            cases.push(
                [&store(victim, 0)[..], &[Move::Flip { target: *target, bit }], &read].concat(),
            );
        }
    }
    let far_path = path(lines, far);
    for (height, Place { target, bits }) in own_path.iter().enumerate() {
        // A write must verify before it changes anything.
        let flip = Move::Flip { target: *target, bit: bits.start };
        cases.push([&store(victim, 0)[..], &[flip], &store(victim, 1), &read].concat());
        cases.push([&store(victim, 0)[..], &[Move::Erase(*target)], &read].concat());

        // Splices and replays: of this place alone, and with all below it.
        for heights in [height..=height, 0..=height] {
            let each = |attack: &dyn Fn(usize) -> Move| Vec::from_iter(heights.clone().map(attack));
            let copies =
                each(&|at| Move::Copy { from: far_path[at].target, to: own_path[at].target });
            cases.push([&store(victim, 0)[..], &store(far, 0), &copies, &read].concat());
            let notes = each(&|at| Move::Note(own_path[at].target));
            let restores = each(&|at| Move::Restore(own_path[at].target));
            cases.push(
                [&store(victim, 0)[..], &notes, &store(victim, 1), &restores, &read].concat(),
            );
        }
    }
    cases
}

/// Data line `index`, its MAC, and its nodes from the leaves up. All lines' paths are of one shape.
fn path(lines: DataLines<'_>, index: u64) -> Vec<Place> {
    let address = lines.address(index);
    let mut latest_line = LineAddr::containing(address);
    let mut places = vec![Place { target: Target::Line(latest_line), bits: 0..8 * LINE_BYTES }];
    for location in lines.layout.locate(address).iter().filter(|location| !location.on_chip) {
        let bytes = location.bytes();
        places.push(if location.in_side_band {
            Place { target: Target::SideWord(latest_line), bits: 0..8 * bytes.len() }
        } else {
            latest_line = location.line;
            Place { target: Target::Line(latest_line), bits: 8 * bytes.start..8 * bytes.end }
        });
    }
    places
}
