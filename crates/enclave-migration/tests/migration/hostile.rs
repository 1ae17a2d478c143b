//! Migration through a proxy that alters, replays, withholds, redirects and cuts.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use enclave_migration::{Error, Method, MigrationOutcome, Options, Region, Tracker};

use crate::arriving::lazy_ways;
use crate::proxy::{Way, has_pages};
use crate::{App, PAGE, Scene, TEST_TIMEOUT, World, app, read, text, write};

/// Its pages go in one write, and so come to the proxy in one read.
const BYTES: u64 = 4 * PAGE;
/// The frame after them.
const END_BYTES: usize = 22;

fn hasty(tracker: Tracker) -> Options {
    Options::new()
        .tracker(tracker)
        .timeout(Duration::from_millis(500))
        .patience(Duration::from_secs(2))
}

/// Where the four pages are in that read, and where their tags or MACs are.
fn body(method: Method, read: &[u8]) -> [Range<usize>; 2] {
    let (tags, after) = match method {
        Method::RootHandoff => (512, 0),
        Method::PreCopy => (512, 56),
        _ => (16, 0),
    };
    let end = read.len() - END_BYTES - 4 * after;
    [end - 4 * tags - BYTES as usize..end - 4 * tags, end - 4 * tags..end]
}

/// A bad page is never read, and comes again in frames.
#[track_caller]
fn assert_page_is_fetched_again(scene: &Scene, here: &App, method: Method) {
    let content = read(here, 0, BYTES).unwrap();
    let (departure, moved, arrival) = scene.begin(here, method);
    let stats = arrival.wait().unwrap();
    // An early page with stale counters is not even tested.
    assert!(stats.refetches == 1 || method == Method::PreCopy, "{method}");
    assert_eq!(stats.reconnections, 0);
    assert!(departure.wait().into_result().is_ok());
    assert!(read(&moved, 0, BYTES).unwrap() == content);
}

#[test]
fn an_altered_page_is_fetched_again() {
    let world = World::new();
    for (method, tracker) in crate::ways() {
        let scene = world.scene(hasty(tracker));
        scene.proxy.once(Way::Push, move |read| {
            let at = body(method, read)[0].end - 1;
            read[at] ^= 1;
        });
        assert_page_is_fetched_again(&scene, &app(&text(0, BYTES)), method);
    }
}

#[test]
fn a_page_that_is_replayed_in_place_of_another_is_refused() {
    let world = World::new();
    for (method, tracker) in crate::ways() {
        let scene = world.scene(hasty(tracker));
        scene.proxy.once(Way::Push, move |read| {
            for part in body(method, read) {
                let each = part.len() / 4;
                read.copy_within(part.start..part.start + each, part.start + each);
            }
        });
        assert_page_is_fetched_again(&scene, &app(&text(0, BYTES)), method);
    }
}

#[test]
fn the_pages_of_an_earlier_migration_are_refused() {
    let world = World::new();
    for &method in Method::ALL {
        let [first, second] = [(); 2].map(|()| world.scene(hasty(Tracker::Access)));
        let (tape, taped) = mpsc::channel();
        let whole = move |read: &[u8]| body(method, read)[0].start..read.len() - END_BYTES;
        first.proxy.once(Way::Push, move |read| tape.send(read[whole(read)].to_vec()).unwrap());
        let (moved, _) = first.migrate(&app(&text(0, BYTES)), method);
        write(&moved, 0, &text(1, BYTES)).unwrap();
        second
            .proxy
            .once(Way::Push, move |read| _ = read.splice(whole(read), taped.recv().unwrap()));
        assert_page_is_fetched_again(&second, &moved, method);
    }
}

#[test]
fn an_altered_node_only_costs_a_link() {
    let scene = World::new().scene(hasty(Tracker::Access));
    scene.proxy.once(Way::Push, |read| read[40] ^= 1);
    let (moved, stats) = scene.migrate(&app(&text(0, BYTES)), Method::RootHandoff);
    assert!(stats.reconnections == 1);
    assert!(read(&moved, 0, BYTES).unwrap() == text(0, BYTES));
}

#[test]
fn a_network_that_has_altered_more_pages_than_a_key_can_bear_loses_none() {
    let world = World::new();
    let content = text(0, 40 * PAGE);
    for (method, tracker) in crate::ways() {
        let scene = world.scene(hasty(tracker));
        let pushed = AtomicUsize::new(0);
        // One byte of each of 30 pages of the first push, which are all in one tree.
        scene.proxy.follow(move |way, read| {
            let start =
                pushed.fetch_add(if way == Way::Push { read.len() } else { 0 }, Ordering::SeqCst);
            let is_hit = |at: usize| {
                way == Way::Push && at.is_multiple_of(4096) && (5..35).contains(&(at / 4096))
            };
            for (_, byte) in (start..).zip(read).filter(|(at, _)| is_hit(*at)) {
                *byte ^= 1;
            }
            true
        });
        let (moved, _) = scene.migrate(&app(&content), method);
        assert!(read(&moved, 0, 40 * PAGE).unwrap() == content, "{method}");
    }
}

#[test]
fn messages_that_are_replayed_or_withheld_only_cost_a_link() {
    let world = World::new();
    let attacks: [fn(&mut Vec<u8>); 2] = [|read| read.extend(read.clone()), Vec::clear];
    for ((method, tracker), attack) in
        crate::ways().into_iter().flat_map(|way| attacks.map(|attack| (way, attack)))
    {
        let scene = world.scene(hasty(tracker));
        scene.proxy.once(Way::Push, attack);
        let (departure, moved, arrival) = scene.begin(&app(&text(0, BYTES)), method);
        assert!(departure.wait().into_result().is_ok());
        assert!(read(&moved, 0, BYTES).unwrap() == text(0, BYTES));
        assert!(arrival.wait().is_ok());
    }
}

#[test]
fn a_page_that_is_always_withheld_ends_in_an_error() {
    let world = World::new();
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(hasty(tracker).patience(Duration::from_millis(300)));
        scene.proxy.follow(|_, read| {
            read.truncate(if has_pages(read) { 0 } else { usize::MAX });
            true
        });
        let (departure, moved, _arrival) = scene.begin(&app(&text(0, BYTES)), method);
        assert!(matches!(
            (read(&moved, 0, 1), departure.wait()),
            (Err(Error::Lost(_)), MigrationOutcome::InDoubt(_))
        ));
    }
    for method in [Method::StopAndCopy, Method::PreCopy] {
        let scene = world.scene(hasty(Tracker::Access).patience(Duration::from_millis(300)));
        scene.proxy.follow(|_, read| {
            read.truncate(if has_pages(read) { 0 } else { usize::MAX });
            true
        });
        let here = app(&text(0, BYTES));
        let departure = scene.depart(&here, method);
        match (scene.destination.accept_within::<Region>(TEST_TIMEOUT), departure.wait()) {
            (Err(_), MigrationOutcome::Stayed(_)) => {
                assert!(read(&here, 0, BYTES).unwrap() == text(0, BYTES))
            }
            (Ok((moved, _)), MigrationOutcome::InDoubt(_)) if method == Method::PreCopy => {
                assert!(matches!(read(&moved, 0, 1), Err(Error::Lost(_))));
            }
            other => panic!("{method}: {other:?}"),
        }
    }
}

#[test]
fn a_changed_fault_address_costs_a_link_and_an_answer_for_another_address_is_fetched_again() {
    let world = World::new();
    let content = text(0, BYTES);
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(hasty(tracker).timeout(TEST_TIMEOUT).prefetch(false));
        let _hold = scene.proxy.hold_the_push();
        let is_changed = AtomicBool::new(false);
        let (_departure, moved, arrival) = scene.begin(&app(&content), method);
        scene.proxy.follow(move |way, read| {
            // Under AES-GCM that bit is the one that asks for page 1 too.
            if way == Way::Fault && !is_changed.swap(true, Ordering::SeqCst) {
                read[8] ^= 0b10;
            }
            true
        });
        assert!(read(&moved, 0, PAGE).unwrap() == content[..PAGE as usize]);
        assert_eq!(arrival.stats().reconnections, 1);

        let (tape, taped) = mpsc::channel();
        let page = move |read: &[u8]| {
            read.len() - PAGE as usize - if method == Method::PostCopy { 16 } else { 512 }..
        };
        scene
            .proxy
            .once(Way::FaultAnswer, move |read| tape.send(read[page(read)].to_vec()).unwrap());
        read(&moved, PAGE, 1).unwrap();
        scene
            .proxy
            .once(Way::FaultAnswer, move |read| _ = read.splice(page(read), taped.recv().unwrap()));
        assert!(
            read(&moved, 2 * PAGE, PAGE).unwrap() == content[2 * PAGE as usize..][..PAGE as usize]
        );
        assert_eq!(arrival.stats().refetches, 1);
    }
}

#[test]
fn a_second_destination_gets_nothing_before_or_after_the_key() {
    let world = World::new();
    for &method in Method::ALL {
        let [first, second] = [(); 2].map(|()| world.scene(Options::new()));
        let hold = first.proxy.hold_the_push();
        let here = app(&text(0, BYTES));
        let departure = first.depart(&here, method);
        let (moved, arrival) = std::thread::scope(|scope| {
            let accepted =
                scope.spawn(|| first.destination.accept_within::<Region>(TEST_TIMEOUT).unwrap());
            crate::until(|| departure.stats().pages_done == 4);
            first.proxy.aim_at(Some(second.destination.address()));
            let lured = second.destination.accept_within::<Region>(Duration::from_millis(300));
            assert!(matches!(lured, Err(Error::TimedOut)));
            drop(hold);
            first.proxy.aim_at(Some(first.destination.address()));
            accepted.join().unwrap()
        });
        assert!(arrival.wait().is_ok());
        assert!(departure.wait().into_result().is_ok());
        assert!(read(&moved, 0, BYTES).unwrap() == text(0, BYTES));
    }
}

/// Where a message may start in a read: at 0, and wherever there is the length of a frame.
fn starts(read: &[u8]) -> impl Iterator<Item = usize> {
    let length = |at: usize| {
        read[at..].first_chunk().map_or(0, |prefix| u32::from_le_bytes(*prefix) as usize)
    };
    (0..read.len())
        .filter(move |at| *at == 0 || length(*at) > 1 && at + length(*at) + 20 <= read.len())
}

#[test]
fn a_cut_at_any_message_ends_in_a_right_run_or_leaves_the_enclave_where_it_was() {
    let world = World::new();
    let content = text(0, 2 * PAGE);
    for (method, tracker) in crate::ways() {
        let source = world.node();
        let mut resumed = 0;
        let scene =
            Scene { source, ..world.scene(hasty(tracker).patience(Duration::from_secs(1))) };
        for cut in 0.. {
            let here = app(&content);
            let seen = Arc::new(AtomicUsize::new(0));
            let count = seen.clone();
            scene.proxy.follow(move |_, read| {
                let found = starts(read).find(|_| count.fetch_add(1, Ordering::SeqCst) == cut);
                if let Some(at) = found {
                    read.truncate(at);
                }
                found.is_none()
            });
            let departure = scene.depart(&here, method);
            let accepted = loop {
                match scene.destination.accept_within::<Region>(Duration::from_millis(5)) {
                    Err(Error::TimedOut) if !departure.has_ended() => {}
                    accepted => break accepted,
                }
            };
            let found = read(accepted.as_ref().map_or(&here, |(moved, _)| moved), 0, 2 * PAGE);
            assert!(found.unwrap() == content, "{method} at {cut}");
            match (departure.wait(), accepted) {
                (MigrationOutcome::Moved(stats), Ok(_)) => resumed += stats.reconnections,
                // Only a first call is not tried again.
                (
                    MigrationOutcome::Stayed(Error::Link(_)),
                    Err(Error::TimedOut | Error::PeerGone),
                ) => {}
                other => panic!("{method} at {cut}: {other:?}"),
            }
            if seen.load(Ordering::SeqCst) <= cut {
                break;
            }
        }
        assert!(resumed >= 8, "{method}: {resumed}");
    }
}
