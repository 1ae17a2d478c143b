//! Trouble before the destination has run, after which the enclave goes on at its source.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use enclave_migration::attest::{Measurement, Node};
use enclave_migration::{Destination, Enclave, Error, Method, MigrationOutcome, Options, Region};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

use crate::proxy::Way;
use crate::{
    PAGE, TEST_TIMEOUT, World, anywhere, app, config, other_software, read, software, text, until,
};

/// Postcard can write this, and cannot read it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
}

#[derive(Deserialize)]
struct Panicking;

impl Serialize for Panicking {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        panic!("as the test wants")
    }
}

#[test]
fn globals_that_cannot_travel_keep_the_enclave_where_it_is() {
    fn assert_stays<G: Serialize + DeserializeOwned + Send + 'static>(globals: G) {
        let scene = World::new().scene(Options::new());
        let here = Enclave::launch(config(), |_| Ok(globals)).unwrap();
        let departure =
            here.migrate(&scene.source, scene.proxy.address, Method::PostCopy, Options::new());
        assert!(matches!(
            scene.destination.accept_within::<G>(TEST_TIMEOUT),
            Err(Error::Cancelled)
        ));
        assert!(matches!(departure.unwrap().wait(), MigrationOutcome::Stayed(Error::Globals)));
        assert!(here.enter().is_ok());
    }
    assert_stays(Untagged::Number(1));
    assert_stays(Panicking);
}

#[test]
fn a_node_with_other_software_gets_the_enclave_only_if_that_is_asked_for() {
    let world = World::new();
    let other = other_software();
    let node = Node::enrol(&world.machine, other, world.authority.address()).unwrap();
    let lenient = Options::new().source_node(Measurement::default());
    let destination = Destination::listen(&node, anywhere(), software(), lenient).unwrap();
    let here = app(b"x");
    let source = world.node();
    let depart =
        |options| here.migrate(&source, destination.address(), Method::PostCopy, options).unwrap();
    let MigrationOutcome::Stayed(error) = depart(Options::new()).wait() else { panic!() };
    assert!(error.to_string().contains("other software"), "{error}");

    let departure = depart(Options::new().destination_node(other));
    let (moved, arrival) = destination.accept_within::<Region>(TEST_TIMEOUT).unwrap();
    assert!(departure.wait().into_result().is_ok());
    assert!(arrival.wait().is_ok());

    // A destination checks its source likewise.
    let strict = world.scene(Options::new());
    let options = Options::new().destination_node(Measurement::default());
    let back = moved.migrate(&node, strict.proxy.address, Method::PostCopy, options).unwrap();
    assert!(
        matches!(back.wait(), MigrationOutcome::Stayed(error) if error.to_string().contains("other software"))
    );
}

#[test]
fn cancelling_does_not_wait_for_a_silent_listener() {
    let silent = TcpListener::bind(anywhere()).unwrap();
    let here = app(b"x");
    let departure = here
        .migrate(
            &World::new().node(),
            silent.local_addr().unwrap(),
            Method::PostCopy,
            Options::new(),
        )
        .unwrap();
    let (mut handshake, _) = silent.accept().unwrap();
    assert!(departure.cancel());
    assert!(matches!(departure.wait(), MigrationOutcome::Stayed(Error::Cancelled)));
    // It has hung up.
    std::io::copy(&mut handshake, &mut std::io::sink()).unwrap();
}

#[test]
fn a_pause_that_grows_too_long_is_called_off() {
    let options = Options::new().timeout(TEST_TIMEOUT).max_pause(Duration::from_millis(100));
    let scene = World::new().scene(options);
    let here = app(&text(0, 4 * PAGE));
    let _hold = scene.proxy.hold_the_push();
    let departure = scene.depart(&here, Method::StopAndCopy);
    assert!(matches!(
        scene.destination.accept_within::<Region>(TEST_TIMEOUT),
        Err(Error::Cancelled)
    ));
    assert!(matches!(departure.wait(), MigrationOutcome::Stayed(Error::PauseTooLong)));
    assert!(read(&here, 0, 4 * PAGE).unwrap() == text(0, 4 * PAGE));
}

#[test]
fn a_call_that_waits_for_another_to_begin_gets_that_under_the_default_bound() {
    let scene = World::new().scene(Options::new());
    let here = app(b"x");
    let _call = here.enter().unwrap();
    let departure = scene.depart(&here, Method::PostCopy);
    thread::scope(|scope| {
        scope.spawn(|| scene.destination.accept_within::<Region>(TEST_TIMEOUT).unwrap_err());
        until(|| matches!(here.enter_within(Duration::ZERO), Err(Error::TimedOut)));
        assert!(!departure.ends_within(Duration::from_millis(1)));
        here.enter_within(TEST_TIMEOUT).unwrap();
    });
    assert!(departure.ends_within(TEST_TIMEOUT));
    assert!(matches!(departure.wait(), MigrationOutcome::Stayed(Error::PauseTooLong)));
}

#[test]
fn globals_of_another_type_are_refused() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Span {
        start: u64,
        end: u64,
    }
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "only its order matters")]
    struct Reversed {
        end: u64,
        start: u64,
    }
    #[derive(Debug, Deserialize)]
    struct Renamed {
        start: u64,
        end: u64,
    }
    fn arrive<G: DeserializeOwned>(
        globals: impl Serialize + DeserializeOwned + Send + 'static,
    ) -> Option<Enclave<G>> {
        let scene = World::new().scene(Options::new());
        let here = Enclave::launch(config(), |_| Ok(globals)).unwrap();
        let departure =
            here.migrate(&scene.source, scene.proxy.address, Method::RootHandoff, Options::new());
        match (scene.destination.accept_within::<G>(TEST_TIMEOUT), departure.unwrap().wait()) {
            (Ok((moved, _)), MigrationOutcome::Moved(_)) => Some(moved),
            (Err(Error::Globals), MigrationOutcome::Stayed(Error::Refused(_))) => {
                here.enter().map(|_| None).unwrap()
            }
            other => panic!("{other:?}"),
        }
    }
    assert!(arrive::<(i64, i64)>((70u64, 31u64)).is_none());
    assert!(arrive::<(u64, u64, u64)>((70u64, 31u64)).is_none());
    assert!(arrive::<(u64,)>((70u64, 31u64)).is_none());
    assert!(arrive::<Vec<Option<Result<i32, ()>>>>(vec![None, Some(Ok::<u32, ()>(7))]).is_none());
    assert!(arrive::<Reversed>(Span { start: 1, end: 2 }).is_none());
    let moved = arrive::<Renamed>(Span { start: 1, end: 2 }).unwrap();
    assert!(matches!(*moved.enter().unwrap().globals(), Renamed { start: 1, end: 2 }));
}

/// The bytes of the frame that has the key.
const KEY_FRAME_BYTES: usize = 54;

#[test]
fn a_destination_that_is_closed_or_gives_up_after_the_key_has_left_gives_the_enclave_back() {
    let world = World::new();
    let content = text(0, 4 * PAGE);
    for (&method, is_closed) in
        Method::ALL.iter().flat_map(|method| [(method, true), (method, false)])
    {
        let patience = if is_closed { TEST_TIMEOUT } else { Duration::ZERO };
        let scene = world.scene(Options::new().patience(patience));
        let here = app(&content);
        let (swallowed, has_left) = std::sync::mpsc::channel();
        scene.proxy.follow(move |way, bytes| {
            if way == Way::Push && bytes.len() == KEY_FRAME_BYTES {
                bytes.clear();
                let _ = swallowed.send(());
            }
            true
        });
        let departure =
            here.migrate(&scene.source, scene.proxy.address, method, Options::new()).unwrap();
        thread::scope(|scope| {
            let accepted = scope
                .spawn(|| scene.destination.accept_within::<Region>(TEST_TIMEOUT).unwrap_err());
            has_left.recv().unwrap();
            assert!(!departure.cancel());
            if is_closed {
                scene.destination.close();
                assert!(matches!(accepted.join().unwrap(), Error::Closed));
            } else {
                // The source comes back only when the instance has ended.
                scene.proxy.aim_at(None);
                assert!(matches!(accepted.join().unwrap(), Error::PeerGone));
                scene.proxy.aim_at(Some(scene.destination.address()));
            }
        });
        assert!(
            matches!(departure.wait(), MigrationOutcome::Stayed(Error::Refused(_))),
            "{method}"
        );
        crate::write(&here, 0, &content).unwrap();
        let moved = world.scene(Options::new()).migrate(&here, method).0;
        assert!(read(&moved, 0, 4 * PAGE).unwrap() == content);
    }
}

#[test]
fn a_source_that_vanishes_makes_way_for_the_next() {
    let world = World::new();
    let scene = world.scene(Options::new().patience(TEST_TIMEOUT * 100));
    let [first, second] = [1, 2].map(|seed| app(&text(seed, 4 * PAGE)));
    let hold = scene.proxy.hold_the_push();
    let has_given_up = AtomicBool::new(false);
    let vanishing = scene.depart(&first, Method::StopAndCopy);
    thread::scope(|scope| {
        scope.spawn(|| {
            let accepted = scene.destination.accept_within::<Region>(TEST_TIMEOUT);
            has_given_up.store(matches!(accepted, Err(Error::PeerGone)), Ordering::SeqCst);
        });
        hold.wait_for_the_push();
        scene.proxy.aim_at(None);
        let address = scene.destination.address();
        let options = Options::new().timeout(Duration::from_secs(1));
        let next = second.migrate(&world.node(), address, Method::PostCopy, options);
        until(|| has_given_up.load(Ordering::SeqCst));
        let (moved, _) = scene.destination.accept_within::<Region>(TEST_TIMEOUT).unwrap();
        assert!(next.unwrap().wait().into_result().is_ok());
        assert!(read(&moved, 0, 4 * PAGE).unwrap() == text(2, 4 * PAGE));
    });
    assert!(vanishing.cancel());
}

#[test]
fn a_source_that_has_left_the_queue_displaces_nobody() {
    let world = World::new();
    let here = app(&text(0, 4 * PAGE));
    let scene = world.scene(Options::new());
    let pause = |millis| thread::sleep(Duration::from_millis(millis));
    let hold = scene.proxy.hold_the_push();
    let address = scene.destination.address();
    let departure = scene.depart(&here, Method::StopAndCopy);
    thread::scope(|scope| {
        let accepted = scope.spawn(|| scene.destination.accept_within::<Region>(TEST_TIMEOUT));
        hold.wait_for_the_push();
        let other =
            app(b"x").migrate(&world.node(), address, Method::PostCopy, Options::new()).unwrap();
        pause(200);
        assert!(other.cancel());
        assert!(matches!(other.wait(), MigrationOutcome::Stayed(_)));
        scene.proxy.aim_at(None);
        drop(hold);
        pause(1500);
        scene.proxy.aim_at(Some(address));
        assert!(accepted.join().unwrap().is_ok());
        assert!(departure.wait().into_result().is_ok());
    });
}
