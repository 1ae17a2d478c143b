//! An enclave that runs while its push is held back, so that it must fetch all that it touches.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use enclave_migration::{Error, Method, MigrationOutcome, Options, Region, Tracker};

use crate::proxy::{Way, has_pages};
use crate::{PAGE, TEST_TIMEOUT, World, app, read, text, until, write};

/// The others have all their pages before they run.
pub(crate) fn lazy_ways() -> Vec<(Method, Tracker)> {
    Vec::from_iter(
        crate::ways()
            .into_iter()
            .filter(|way| matches!(way.0, Method::PostCopy | Method::RootHandoff)),
    )
}

#[test]
fn a_range_takes_one_request_or_a_fault_for_each_page_and_a_late_push_overwrites_nothing() {
    let world = World::new();
    let mut expected = text(0, 200 * PAGE);
    expected[60 * PAGE as usize..][..3].copy_from_slice(b"new");
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(Options::new().tracker(tracker).prefetch(false));
        let hold = scene.proxy.hold_the_push();
        let (departure, moved, arrival) = scene.begin(&app(&text(0, 200 * PAGE)), method);
        hold.wait_for_the_push();
        assert!(
            read(&moved, 50 * PAGE, 20 * PAGE).unwrap() == text(0, 70 * PAGE)[50 * PAGE as usize..]
        );
        write(&moved, 60 * PAGE, b"new").unwrap();
        assert_eq!(arrival.stats().network_faults, if tracker == Tracker::Fault { 20 } else { 1 });
        drop(hold);
        assert!(arrival.wait().unwrap().stalled > Duration::ZERO);
        assert!(departure.wait().into_result().is_ok());
        assert!(read(&moved, 0, 200 * PAGE).unwrap() == expected);
    }
}

#[test]
fn the_push_leaves_out_what_faults_have_fetched() {
    // The sockets have room for only a small part of it.
    let world = World::new();
    let content = text(0, 24 << 20);
    for method in [Method::PostCopy, Method::RootHandoff] {
        let scene = world.scene(Options::new());
        let hold = scene.proxy.hold_the_push();
        let (departure, moved, _arrival) = scene.begin(&app(&content), method);
        hold.wait_for_the_push();
        assert!(read(&moved, 0, 24 << 20).unwrap() == content);
        drop(hold);
        let stats = departure.wait().into_result().unwrap();
        assert!(stats.sent_bytes < 42 << 20, "{method}: {stats:?}");
    }
}

#[test]
fn the_hottest_span_is_pushed_first_and_a_fault_brings_its_neighbours() {
    // The sockets have room for only a small part of it.
    let world = World::new();
    let content = text(0, 24 << 20);
    let [hot, cold] = [22 << 20, 23 << 20];
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(Options::new().tracker(tracker));
        let here = app(&content);
        let pushed = Mutex::new(0);
        let gate = Arc::new(Mutex::new(()));
        let shut = gate.lock().unwrap();
        let own_gate = gate.clone();
        scene.proxy.follow(move |way, bytes| {
            let mut pushed = if way == Way::Push { pushed.lock().unwrap() } else { return true };
            *pushed += bytes.len();
            *pushed < 450 << 10 || own_gate.lock().is_ok()
        });
        let departure = scene.depart(&here, method);
        // The source counts from some moment before it dials.
        until(|| read(&here, hot, 1).is_ok() && scene.proxy.has_had_a_call());
        read(&here, hot, 1).unwrap();

        let (moved, arrival) = scene.destination.accept_within::<Region>(TEST_TIMEOUT).unwrap();
        until(|| arrival.stats().pages_done == 64);
        read(&moved, hot, 64 * PAGE).unwrap();
        assert_eq!(arrival.stats().network_faults, 0, "{method}");

        read(&moved, cold + 9 * PAGE, 1).unwrap();
        until(|| arrival.stats().pages_done == 128);
        assert!(
            read(&moved, cold, 64 * PAGE).unwrap()
                == content[cold as usize..][..64 * PAGE as usize]
        );
        assert_eq!(arrival.stats().network_faults, 1, "{method}");
        drop(shut);
        departure.wait().into_result().unwrap();
    }
}

#[test]
fn several_threads_fault_at_once() {
    let world = World::new();
    let content = text(0, 8 * PAGE);
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(Options::new().tracker(tracker).prefetch(false));
        let gate = Arc::new(Mutex::new(()));
        let _hold = scene.proxy.hold_the_push();
        let shut = gate.lock().unwrap();
        let other = gate.clone();
        scene.proxy.follow(move |way, bytes| {
            way != Way::FaultAnswer || !has_pages(bytes) || other.lock().is_ok()
        });
        let (_departure, moved, arrival) = scene.begin(&app(&content), method);
        thread::scope(|scope| {
            for (page, expected) in (0..).zip(content.chunks(PAGE as usize)) {
                let moved = &moved;
                scope.spawn(move || assert!(read(moved, page * PAGE, PAGE).unwrap() == expected));
            }
            until(|| arrival.stats().network_faults == 8);
            drop(shut);
        });
    }
}

#[test]
fn what_is_freed_and_allocated_meanwhile_is_not_undone_by_the_push() {
    let world = World::new();
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(Options::new().tracker(tracker));
        let hold = scene.proxy.hold_the_push();
        let (_departure, moved, arrival) = scene.begin(&app(&text(0, 10 * PAGE)), method);
        hold.wait_for_the_push();
        let call = moved.enter().unwrap();
        let old = *call.globals();
        call.free(old).unwrap();
        *call.globals() = call.allocate(12 << 20).unwrap();
        drop(call);
        write(&moved, 11 << 20, b"far").unwrap();
        drop(hold);
        arrival.wait().unwrap();
        assert_eq!(
            Vec::from_iter(
                read(&moved, 0, 12 << 20).unwrap().into_iter().filter(|byte| *byte != 0)
            ),
            b"far"
        );
    }
}

#[test]
fn a_node_that_overflows_meanwhile_keeps_the_pages_beside_it_good() {
    let scene = World::new().scene(Options::new());
    let mut expected = text(0, 17 << 20);
    let hold = scene.proxy.hold_the_push();
    let (_departure, moved, arrival) = scene.begin(&app(&expected), Method::RootHandoff);
    // These are of one tree, and too many for its cache. So each round writes the first leaf back, and adds one to
    // its parent's minor of 12 bits.
    let pages = Vec::from_iter([0].into_iter().chain(2048..2048 + 48));
    for round in 0..4200 {
        write(&moved, 0, &[round as u8]).unwrap();
        for page in pages[1..].iter() {
            drop(read(&moved, page * PAGE, 1).unwrap());
        }
    }
    expected[0] = (4199 % 256) as u8;
    drop(hold);
    assert!(arrival.wait().is_ok());
    assert!(read(&moved, 0, 17 << 20).unwrap() == expected);
}

#[test]
fn a_dead_source_gives_errors_and_never_zeros() {
    let world = World::new();
    let content = text(0, 4 * PAGE);
    for (method, tracker) in lazy_ways() {
        let options = Options::new().tracker(tracker).prefetch(false);
        let scene = world.scene(options.patience(Duration::from_millis(100)));
        let _hold = scene.proxy.hold_the_push();
        let here = app(&content);
        let (departure, moved, arrival) = scene.begin(&here, method);
        read(&moved, 0, 1).unwrap();
        scene.proxy.aim_at(None);
        // The first is waiting when the migration fails, and the others come afterwards.
        for _ in 0..2 {
            assert!(matches!(read(&moved, PAGE - 1, 2), Err(Error::Lost(_))));
            assert!(matches!(write(&moved, 2 * PAGE, b"x"), Err(Error::Lost(_))));
        }
        assert!(read(&moved, 0, PAGE).unwrap() == content[..PAGE as usize]);
        assert_eq!(
            arrival.wait().unwrap_err().to_string(),
            "part of the heap is lost, since the peer is gone"
        );
        assert!(matches!(
            (departure.wait(), here.enter()),
            (MigrationOutcome::InDoubt(Error::PeerGone), Err(Error::Migrated))
        ));
    }
}

#[test]
fn what_has_come_outlasts_its_source() {
    let world = World::new();
    let content = text(0, 4 * PAGE);
    for (method, tracker) in lazy_ways() {
        let scene = world.scene(
            Options::new()
                .tracker(tracker)
                .timeout(Duration::from_millis(250))
                .patience(Duration::ZERO),
        );
        // The pages come, and then nothing: not even the frame that ends them.
        scene.proxy.once(Way::Push, |bytes| bytes.truncate(bytes.len() - 1));
        let (_departure, moved, arrival) = scene.begin(&app(&content), method);
        assert!(arrival.wait().is_ok());
        assert!(read(&moved, 0, 4 * PAGE).unwrap() == content);
    }
}

#[test]
fn a_log_that_blocks_does_not_keep_either_end_from_linking_again() {
    let gate = Arc::new(Mutex::new(()));
    let content = text(0, 4 * PAGE);
    let _shut = gate.lock().unwrap();
    let own_gate = gate.clone();
    let scene = World::new().scene(Options::new().on_trouble(move |_| drop(own_gate.lock())));
    let hold = scene.proxy.hold_the_push();
    let (departure, moved, _arrival) = scene.begin(&app(&content), Method::RootHandoff);
    hold.wait_for_the_push();
    scene.proxy.aim_at(Some(scene.destination.address()));
    drop(hold);
    assert!(departure.ends_within(TEST_TIMEOUT));
    assert!(departure.wait().into_result().is_ok());
    assert!(read(&moved, 0, 4 * PAGE).unwrap() == content);
}
