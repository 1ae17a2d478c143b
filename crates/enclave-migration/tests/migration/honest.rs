//! Whole migrations over an honest network.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use enclave_migration::{
    Config, Enclave, Error, Method, MigrationOutcome, Options, Region, Tracker,
};

use crate::proxy::{Way, has_pages};
use crate::{
    App, PAGE, TEST_TIMEOUT, World, app, config, other_software, read, text, until, write,
};

/// Overwrites a part of its own share of the region, and counts that in the untrusted state.
fn step(app: &App, share: &mut [u8], thread: u64, turn: u64) -> Result<(), Error> {
    let call = app.enter()?;
    let at = turn * 1_299_709 % (share.len() as u64 - 5000);
    let region = *call.globals();
    let part = &mut share[at as usize..][..(turn * 37 % 5000) as usize];
    let at = at + thread * region.len() / 2;
    let mut found = vec![0; part.len()];
    call.read(region, at, &mut found)?;
    assert!(found == part);
    part.fill(turn as u8);
    call.untrusted()[thread as usize] = turn as u8;
    call.write(region, at, part)
}

#[test]
fn threads_write_all_along_a_chain_of_every_method_and_tracker() {
    let world = World::new();
    let mut expected = text(0, 10 << 20);
    let mut here = app(&expected);
    let mut turns = [0; 2];
    here.enter().unwrap().untrusted().resize(2, 0);
    let again = [
        (Method::PostCopy, Tracker::Access),
        (Method::PreCopy, Tracker::Access),
        (Method::RootHandoff, Tracker::Access),
    ];
    for (method, tracker) in crate::ways().into_iter().chain(again) {
        let scene = world.scene(Options::new().tracker(tracker));
        let mut work = |app: &App, goes_on: &(dyn Fn() -> bool + Sync)| {
            thread::scope(|scope| {
                for ((thread, share), turn) in
                    (0..).zip(expected.chunks_mut(5 << 20)).zip(&mut turns)
                {
                    scope.spawn(move || {
                        while goes_on() {
                            match step(app, share, thread, *turn + 1) {
                                Err(Error::Migrated) => break,
                                stepped => *turn += stepped.map(|()| 1).unwrap(),
                            }
                        }
                    });
                }
            });
        };
        let (departure, next, arrival) = thread::scope(|scope| {
            let beginning = scope.spawn(|| scene.begin(&here, method));
            work(&here, &|| true);
            beginning.join().unwrap()
        });
        work(&next, &|| !arrival.has_ended());
        assert_eq!((arrival.method(), arrival.wait().unwrap().pages_done), (method, 2560));
        departure.wait().into_result().unwrap();
        assert!(read(&next, 0, 10 << 20).unwrap() == expected, "{method}");
        assert_eq!(*next.enter().unwrap().untrusted(), turns.map(|turn| turn as u8));
        assert!(matches!(
            here.migrate(&scene.source, scene.proxy.address, method, Options::new()),
            Err(Error::Migrated)
        ));
        if tracker == Tracker::Fault {
            let refused = next.migrate(
                &scene.source,
                scene.proxy.address,
                Method::RootHandoff,
                Options::new(),
            );
            assert!(refused.unwrap_err().to_string().contains("no trees"));
        }
        here = next;
    }
}

#[test]
fn pages_that_were_never_written_stay_zeros_and_hardly_travel() {
    let world = World::new();
    for (method, tracker) in crate::ways() {
        let sparse = Enclave::launch(config(), |heap| heap.allocate(20 << 20)).unwrap();
        write(&sparse, 9 << 20, b"one line").unwrap();
        let (moved, stats) = world.scene(Options::new().tracker(tracker)).migrate(&sparse, method);
        let mut expected = vec![0; 20 << 20];
        expected[9 << 20..][..8].copy_from_slice(b"one line");
        assert!(read(&moved, 0, 20 << 20).unwrap() == expected, "{method}: {stats:?}");
        assert!(stats.sent_bytes < 400_000, "{method}: {stats:?}");
    }
}

#[test]
fn pre_copy_sends_again_only_what_changed_and_stops_at_its_bound() {
    let world = World::new();
    let bytes = 1024 * PAGE;
    // Rounds of 1,024 pages, 100 and none; or only the first, and the 100 after the roots.
    for (most, rounds) in [(4, 3), (1, 1)] {
        let scene = world.scene(Options::new().copy_rounds(most));
        let here = app(&text(0, bytes));
        let writer = here.clone();
        let seen = Mutex::new(0);
        scene.proxy.follow(move |way, read| {
            let mut seen = seen.lock().unwrap();
            let before = *seen;
            *seen += if way == Way::Push { read.len() as u64 } else { 0 };
            if (before..*seen).contains(&bytes) {
                for page in 0..100 {
                    write(&writer, page * PAGE, b"changed").unwrap();
                }
            }
            true
        });
        let (moved, stats) = scene.migrate(&here, Method::PreCopy);
        let changed = read(&moved, 0, bytes)
            .unwrap()
            .chunks(4096)
            .filter(|page| page.starts_with(b"changed"))
            .count();
        assert_eq!((stats.copy_rounds, changed), (rounds, 100));
        // Each page has its MACs, its counters and its leaf. Frames and upper nodes add a little.
        let pages = stats.sent_bytes / (PAGE + 512 + 120);
        assert!((1122..1128).contains(&pages), "{stats:?}");
    }
}

#[test]
fn a_cancelled_enclave_goes_on_and_can_try_again() {
    let world = World::new();
    for &method in Method::ALL {
        let scene = world.scene(Options::new());
        let here = app(&text(0, 4 * PAGE));
        // Stop-and-copy is held in the middle of its pages, and the others just before the pause.
        let hold = scene.proxy.hold_the_push();
        let call = if method == Method::StopAndCopy { None } else { Some(here.enter().unwrap()) };
        let departure = scene.depart(&here, method);
        assert!(matches!(
            here.migrate(&scene.source, scene.proxy.address, method, Options::new()),
            Err(Error::Busy)
        ));
        thread::scope(|scope| {
            let accepted = scope.spawn(|| scene.destination.accept_within::<Region>(TEST_TIMEOUT));
            thread::sleep(Duration::from_millis(200));
            assert!(departure.cancel());
            assert!(matches!(departure.wait(), MigrationOutcome::Stayed(Error::Cancelled)));
            assert!(matches!(accepted.join().unwrap(), Err(Error::Cancelled)), "{method}");
        });
        drop((hold, call));
        write(&here, 0, &text(1, 4 * PAGE)).unwrap();
        assert!(read(&scene.migrate(&here, method).0, 0, 4 * PAGE).unwrap() == text(1, 4 * PAGE));
    }
}

#[test]
fn it_is_too_late_to_cancel_once_the_key_has_left_and_too_soon_to_go_onward() {
    let scene = World::new().scene(Options::new());
    let here = app(&text(0, 4 * PAGE));
    let hold = scene.proxy.hold_the_push();
    let (departure, moved, arrival) = scene.begin(&here, Method::RootHandoff);
    assert!(!departure.cancel());
    assert!(matches!(here.enter(), Err(Error::Migrated)));
    let onward =
        moved.migrate(&scene.source, scene.proxy.address, Method::PostCopy, Options::new());
    assert!(matches!(onward, Err(Error::Busy)));
    // All has been sent, and the source still waits to hear that it has come.
    until(|| departure.stats().pages_done == 4);
    assert!(!departure.has_ended());
    drop(hold);
    assert!(arrival.wait().is_ok());
    assert!(departure.wait().into_result().is_ok());
}

#[test]
fn a_destination_that_does_not_fit_says_why_and_the_enclave_stays() {
    let world = World::new();
    let other = Enclave::launch(Config::new(other_software(), 1), |heap| heap.allocate(1)).unwrap();
    for (here, options, cause) in [
        (other, Options::new(), "it runs the enclave"),
        (app(b"x"), Options::new().tracker(Tracker::Fault), "is for post-copy, not root-handoff"),
        (app(b"x"), Options::new().max_heap_bytes(1 << 20), "up to 1MiB, not 24MiB"),
    ] {
        let MigrationOutcome::Stayed(error) =
            world.scene(options).depart(&here, Method::RootHandoff).wait()
        else {
            panic!()
        };
        assert!(error.to_string().contains(cause), "{error}");
        assert!(read(&here, 0, 1).is_ok(), "{error}");
    }
    let stranger = World::new().scene(Options::new());
    let departure =
        app(b"x").migrate(&world.node(), stranger.proxy.address, Method::PostCopy, Options::new());
    assert!(matches!(departure.unwrap().wait(), MigrationOutcome::Stayed(Error::Link(_))));
}

#[test]
fn a_link_that_is_slow_is_not_taken_for_dead() {
    let world = World::new();
    let content = text(0, 256 * PAGE);
    for &method in Method::ALL {
        // The pages take two timeouts to drain after the source has written them.
        let scene =
            world.scene(Options::new().timeout(Duration::from_secs(1)).patience(Duration::ZERO));
        scene.proxy.follow(|_, bytes| {
            thread::sleep(Duration::from_micros(2 * bytes.len() as u64));
            true
        });
        let (moved, stats) = scene.migrate(&app(&content), method);
        assert!(stats.reconnections == 0);
        assert!(read(&moved, 0, 256 * PAGE).unwrap() == content);
    }
}

#[test]
fn no_plaintext_is_on_the_wire() {
    let world = World::new();
    for &method in Method::ALL {
        let scene = world.scene(Options::new());
        let seen = Arc::new(Mutex::new(Vec::<u8>::new()));
        let tap = seen.clone();
        scene.proxy.follow(move |_, bytes| {
            tap.lock().unwrap().extend(&*bytes);
            true
        });
        let here = Enclave::launch(config(), |heap| {
            heap.write(heap.allocate(9000)?, 0, &text(0, 9000)).map(|()| text(1, 100))
        })
        .unwrap();
        let departure =
            here.migrate(&scene.source, scene.proxy.address, method, Options::new()).unwrap();
        let (moved, _) = scene.destination.accept::<Vec<u8>>().unwrap();
        assert!(departure.wait().into_result().is_ok());
        assert!(*moved.enter().unwrap().globals() == text(1, 100));
        let seen = seen.lock().unwrap();
        assert!(has_pages(&seen));
        assert!(!seen.windows(6).any(|window| window == b"SECRET"));
    }
}
