//! Migrations through a relay that flips bytes and cuts links, with a signal at either end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{METHODS, destination, source};
use crate::forest::{LONGEST, Site};
use crate::relay::Relay;
use crate::signals::{self, SIGNALS};

const WORKLOAD: &str = "--workload hashjoin --heap 2MiB --operations 3000 --after 10";
const LINKS: &str = "--timeout 500ms --patience 6s";
/// An honest migration of that workload takes about so many reads of the relay.
const READS: u32 = 60;
const AT_ONCE: u64 = 8;

/// Gives where the workload ended, and its result.
fn migrate(site: &Site, seed: u64) -> (&'static str, String) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let method = METHODS[seed as usize % METHODS.len()];
    let signalled_end = random.random_range(0..3);
    let signal = SIGNALS[random.random_range(0..SIGNALS.len())];
    let signal_at = random.random_range(0..READS);
    let faults = Vec::from_iter(
        (0..4).map(|_| (random.random_range(0..2 * READS) + 12, random.random::<u32>())),
    );

    let (moment, has_come) = mpsc::channel();
    let reads = Mutex::new(0..);
    let rule = move |bytes: &mut [u8]| {
        let read = reads.lock().unwrap().next().unwrap();
        if read == signal_at {
            let _ = moment.send(());
        }
        // The first fault cuts a link, and the others flip a byte.
        for (_, place) in faults[1..].iter().filter(|(at, _)| *at == read) {
            bytes[*place as usize % bytes.len()] ^= 1 << (place >> 29);
        }
        faults[0].0 != read
    };
    let tracker = if cfg!(target_os = "linux") && seed % 8 == 1 { "fault" } else { "access" };
    let (there, address) = destination(site, &format!("{LINKS} --tracker {tracker}"));
    let relay = Relay::start(([127, 0, 0, 1], 0).into(), address, Arc::new(rule));
    let mut here = source(site, relay.address, &format!("{WORKLOAD} {LINKS} --method {method}"));

    let has_moment =
        (0..LONGEST.as_millis()).find_map(|_| match has_come.recv_timeout(LONGEST / 60_000) {
            Ok(()) => Some(true),
            Err(_) => here.0.try_wait().unwrap().map(|_| false),
        });
    let is_signalled = |end| has_moment == Some(true) && signalled_end == end;
    [&here, &there]
        .into_iter()
        .zip(0..)
        .filter(|(_, end)| is_signalled(*end))
        .for_each(|(process, _)| signals::send(process, signal));

    let result = |out: &str| out.lines().find(|line| line.starts_with("result")).map(str::to_owned);
    let here = here.end().1;
    if result(&here.out).is_some() && !is_signalled(1) {
        // It waits for another source. Had it run the enclave too, it would still finish that.
        signals::send(&there, signal);
    }
    let there = there.end().1;
    match [&here, &there].map(|end| result(&end.out)) {
        [Some(result), None] => ("here", result),
        [None, Some(result)] => ("there", result),
        other => panic!("seed {seed}: {other:?}\n{}\n{}", here.err, there.err),
    }
}

fn assert_none_is_lost_or_forked(migrations: u64) {
    let site = Site::new();
    let (there, address) = destination(&site, "--check");
    source(&site, address, WORKLOAD).finish(0);
    let expected = there.finish(0).out.lines().nth(2).unwrap().to_owned();

    let places = Mutex::new(BTreeMap::new());
    thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let site = &site;
            let expected = &expected;
            let places = &places;
            scope.spawn(move || {
                for seed in (first..migrations).step_by(AT_ONCE as usize) {
                    let (place, result) = migrate(site, seed);
                    assert_eq!(result, *expected, "seed {seed}");
                    *places.lock().unwrap().entry(place).or_insert(0) += 1;
                }
            });
        }
    });
    let places = places.into_inner().unwrap();
    println!("{places:?}");
    assert_eq!(places.len(), 2);
}

#[test]
fn no_enclave_is_lost_or_forked() {
    assert_none_is_lost_or_forked(32);
}

#[test]
#[ignore = "it takes a minute"]
fn no_enclave_is_lost_or_forked_in_200_migrations() {
    assert_none_is_lost_or_forked(200);
}
