//! The engine against the plain model: no steps may break what a sound scheme claims.

#![no_main]

use std::fmt::Write;

use sealmem::Scheme;
use sealmem::oracle::Subject;
use sealmem::oracle::script::Script;

const MOST_STEPS: usize = 48;
/// They part from the first at each level of the usual trees.
const ADDRESSES: [u64; 8] = [0, 0x40, 0x200, 0x1000, 0x8000, 0x2_0000, 0x4_0000, 0x1f_ffc0];
const ROLES: [&str; 6] = ["data", "mac", "level0", "level1", "level2", "level3"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[scheme, machine], rest)) = bytes.split_first_chunk() else { return };
    let sound: Vec<_> =
        Scheme::all().into_iter().filter(|scheme| scheme.weakness().is_none()).collect();
    let subject = Subject::from(sound[usize::from(scheme) % sound.len()].clone());
    let [lines, minor_bits, entries, deferred] = [0, 2, 4, 6].map(|shift| machine >> shift & 3);
    let mut text = format!(
        "#sealmem-script 1\nmetadata_cache.size = {}\ncounters.minor_bits = {}\n\
         write_queue.entries = {entries}\ntree.deferred = {}\nsnapshot 0\n",
        128 << lines,
        minor_bits + 2,
        deferred * deferred
    );
    rest.as_chunks()
        .0
        .iter()
        .take(MOST_STEPS)
        .for_each(|bytes| writeln!(text, "{}", step(*bytes)).unwrap());

    let story = text.parse::<Script>().unwrap().play(&subject).unwrap();
    assert!(
        story.broken.iter().all(|property| !subject.claims().contains(property)),
        "{}\n{text}\n{story}",
        story.scheme
    );
});

fn step([kind, place, roles, number]: [u8; 4]) -> String {
    let [address, other] = [place, place >> 3].map(|bits| ADDRESSES[usize::from(bits % 8)]);
    let chosen = ROLES.iter().enumerate().filter(|(bit, _)| (roles % 63 + 1) >> bit & 1 == 1);
    let roles = chosen.map(|(_, role)| *role).collect::<Vec<_>>().join(",");
    let age = ["blank", "from 0", "back 1", "back 2"][usize::from(place >> 6)];
    let after = if kind >= 0xc0 { format!(" after {}", number % 16) } else { String::new() };
    match kind % 16 {
        0..3 => format!("write {address}"),
        3 => format!("write {address} times {}", number % 9 + 1),
        4 | 5 => format!("read {address}"),
        6 => "flush".to_owned(),
        7 => "snapshot 0".to_owned(),
        8 => "crash".to_owned(),
        9 => format!("crash after {}", number % 32),
        10 => "recover".to_owned(),
        11 => format!("flip {address} {roles} bit {}{after}", u32::from(number) * 3),
        12 => format!("splice {address} {roles} from {other}{after}"),
        13 => format!("restore {address} {roles} {age}{after}"),
        14 => format!("restore {address} subtree {} {age}{after}", number % 4),
        _ => format!("restore everything {age}{after}"),
    }
}
