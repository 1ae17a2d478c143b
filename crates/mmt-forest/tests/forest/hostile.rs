//! Delegation through a proxy that alters, drops, replays, reorders and cuts.

use std::sync::mpsc;
use std::time::Duration;

use mmt_forest::{
    Connection, Enclave, Error, Listener, Options, Outcome, Refusal, RootState, Writable,
};

use crate::proxy::{BODY, Kind, Proxy};
use crate::{TEST_TIMEOUT, TREE, World, anywhere, filled, kept, pass, small, text};

struct Scene {
    links: (Connection, Connection),
    proxy: Proxy,
    listener: Listener,
    bob: Enclave,
    alice: Enclave,
    world: World,
}

impl Scene {
    fn new() -> Self {
        Self::with(hasty())
    }

    fn with(options: Options) -> Self {
        let world = World::new();
        let alice = world.enclave(small());
        let bob = world.enclave(small());
        let listener = bob.listen(anywhere(), options.clone()).unwrap();
        let proxy = Proxy::to(listener.address());
        let links = (
            alice.connect(proxy.address, options).unwrap(),
            listener.accept_within(TEST_TIMEOUT).unwrap(),
        );
        Self { links, proxy, listener, bob, alice, world }
    }

    fn object(&self, seed: u64) -> Writable {
        filled(&self.links.0, &text(seed, TREE))
    }

    /// The move fails, nothing arrives, and the sender still has all of it.
    #[track_caller]
    fn refuses(&self, object: Writable) -> (Writable, Refusal) {
        let content = object.to_vec().unwrap();
        let (object, error) = kept(self.links.0.send(object, 0).wait());
        assert!(object.to_vec().unwrap() == content);
        assert!(object.state() == RootState::Valid);
        self.assert_nothing_arrived();
        let Error::Refused(reason) = error else { panic!("{error}") };
        (object, reason)
    }

    #[track_caller]
    fn assert_nothing_arrived(&self) {
        assert!(matches!(self.links.1.receive_within(Duration::ZERO), Err(Error::TimedOut)));
    }

    /// Sends `object` honestly, and gives what was on the wire.
    fn record(&self, kind: Kind, object: Writable) -> (Vec<u8>, Writable) {
        let (tape, taped) = mpsc::channel();
        self.proxy.once(kind, move |bytes| tape.send(bytes.clone()).is_ok());
        let arrived = pass(object, &self.links);
        (taped.recv().unwrap(), arrived)
    }

    /// Brings `object` back to the sender.
    fn send_back(&self, object: Writable) -> Writable {
        self.links.1.send(object, 0).wait().into_result().unwrap();
        self.links.0.receive().unwrap().into_writable().unwrap()
    }
}

fn hasty() -> Options {
    Options::new().timeout(Duration::from_secs(1))
}

fn flip(from_end: usize) -> impl FnOnce(&mut Vec<u8>) -> bool {
    move |bytes| {
        let at = bytes.len() - from_end;
        bytes[at] ^= 1;
        true
    }
}

#[test]
fn any_altered_line_of_a_closure_fails_that_transfer_and_not_the_link() {
    let scene = Scene::new();
    let mut object = scene.object(0);
    for line in 0..BODY / 64 {
        // The top byte of a word that holds a 56-bit tag carries nothing.
        scene.proxy.once(Kind::Offer, flip(BODY - line * 64 - line % 8 * 8 - line % 7));
        let reason;
        (object, reason) = scene.refuses(object);
        assert_eq!(reason, Refusal::BadClosure, "line {line}");
    }
    assert!(pass(object, &scene.links).to_vec().unwrap() == text(0, TREE));
    assert_eq!(scene.links.0.stats().reconnections, 0);
}

#[test]
fn a_key_that_has_been_guessed_at_often_is_replaced() {
    let scene = Scene::new();
    let mut object = scene.object(0);
    let trees = object.trees();
    for failures in 0..=16 {
        assert_eq!(object.trees(), trees, "after {failures}");
        // The count travels with the key.
        if failures == 8 {
            object = scene.send_back(pass(object, &scene.links));
        }
        scene.proxy.once(Kind::Offer, flip(BODY));
        object = scene.refuses(object).0;
    }
    assert_ne!(object.trees(), trees);
}

#[test]
fn a_forged_root_is_refused() {
    let scene = Scene::new();
    let mut object = scene.object(0);
    // Its tag, its counter and key, and its transfer id. Then its length, which comes to ask for 16 MiB.
    for from_end in [1, 20, 40, 80] {
        scene.proxy.once(Kind::Offer, flip(BODY + from_end));
        object = scene.refuses(object).0;
    }
    scene.proxy.once(Kind::Offer, |bytes| flip(bytes.len() - 3)(bytes));
    pass(scene.refuses(object).0, &scene.links);
    assert_eq!(scene.links.0.stats().reconnections, 5);
}

#[test]
fn a_stale_closure_is_refused_whole_or_under_a_fresh_root() {
    let scene = Scene::new();
    let (stale, mut object) = scene.record(Kind::Offer, scene.object(0));
    object.write(0, b"newer").unwrap();
    let mut object = scene.send_back(object);
    let mut reasons = Vec::new();
    for replaced in [BODY, usize::MAX] {
        let stale = stale.clone();
        scene.proxy.once(Kind::Offer, move |bytes| {
            bytes.truncate(bytes.len().saturating_sub(replaced));
            bytes.extend(&stale[stale.len().saturating_sub(replaced)..]);
            true
        });
        let refused = scene.refuses(object);
        reasons.push(refused.1);
        object = refused.0;
    }
    assert_eq!(reasons, [Refusal::BadClosure, Refusal::Interrupted]);
}

#[test]
fn a_closure_that_comes_twice_is_installed_once() {
    let scene = Scene::new();
    scene.proxy.once(Kind::Offer, |bytes| {
        bytes.extend_from_within(..);
        true
    });
    let _held = pass(scene.object(0), &scene.links);
    let mut next = scene.object(1);
    // The first try may be on the link that the replay ends.
    while let Outcome::Stayed(object, _) = scene.links.0.send(next, 1).wait() {
        next = object;
    }
    assert_eq!(scene.links.1.receive().unwrap().label(), 1);
    scene.assert_nothing_arrived();
}

#[test]
fn closures_that_change_places_are_both_refused() {
    let scene = Scene::new();
    let mut held = Vec::new();
    let mut count = 0;
    scene.proxy.follow(move |kind, bytes| {
        count += usize::from(kind == Kind::Offer);
        match (kind, count) {
            (Kind::Offer, 1) => held = std::mem::take(bytes),
            (Kind::Offer, 2) => bytes.append(&mut held),
            _ => {}
        }
        true
    });
    let moves = [0, 1].map(|seed| scene.object(seed)).map(|object| scene.links.0.send(object, 0));
    let [first, second] = moves.map(|moving| kept(moving.wait()).0);
    scene.assert_nothing_arrived();
    assert!(pass(first, &scene.links).to_vec().unwrap() == text(0, TREE));
    assert!(second.to_vec().unwrap() == text(1, TREE));
}

#[test]
fn a_closure_that_is_dropped_cut_or_left_hanging_comes_back_to_its_sender() {
    let scene = Scene::new();
    let mut object = scene.object(0);
    for (kept_bytes, goes_on) in
        [(0, true), (0, false), (50, false), (BODY, false), (BODY / 2, true)]
    {
        scene.proxy.once(Kind::Offer, move |bytes| {
            bytes.truncate(kept_bytes);
            goes_on
        });
        let reason;
        (object, reason) = scene.refuses(object);
        assert_eq!(reason, Refusal::Interrupted);
    }
    pass(object, &scene.links);
}

#[test]
fn a_forged_ack_does_not_make_the_sender_give_up_its_data() {
    let scene = Scene::new();
    let (ack, _held) = scene.record(Kind::Answer, scene.object(0));
    let mut ack = Some(ack);
    let mut is_altered = false;
    scene.proxy.follow(move |kind, bytes| {
        match kind {
            Kind::Offer if !std::mem::replace(&mut is_altered, true) => _ = flip(BODY)(bytes),
            Kind::Answer => *bytes = ack.take().unwrap_or(bytes.clone()),
            _ => {}
        }
        true
    });
    assert_eq!(scene.refuses(scene.object(1)).1, Refusal::BadClosure);
}

#[test]
fn a_move_whose_ack_is_lost_or_altered_still_ends_as_moved() {
    let scene = Scene::new();
    for harm in 0..3 {
        scene.proxy.once(Kind::Answer, move |bytes| {
            if harm == 0 {
                _ = flip(20)(bytes)
            } else {
                bytes.clear()
            }
            harm != 2
        });
        assert!(pass(scene.object(harm), &scene.links).to_vec().unwrap() == text(harm, TREE));
        scene.assert_nothing_arrived();
    }
    assert_eq!(scene.links.0.stats().reconnections, 3);
}

fn lose_the_next_answer(proxy: &Proxy) {
    proxy.once(Kind::Answer, |bytes| {
        bytes.clear();
        false
    });
}

#[test]
fn a_move_in_doubt_can_only_be_read_and_settles_when_the_link_heals() {
    let scene = Scene::new();
    scene.proxy.aim_at(None);
    lose_the_next_answer(&scene.proxy);
    let moving = scene.links.0.send(scene.object(0), 0);
    scene.links.1.receive().unwrap().into_writable().unwrap().write(0, b"mine").unwrap();
    assert!(moving.object().state() == RootState::Sending);
    assert!(moving.object().to_vec().unwrap() == text(0, TREE));
    assert!(matches!(scene.links.0.send_copy(moving.object(), 0).wait(), Err(Error::Busy)));

    // The ledger answers, though the receiver has let go of the connection.
    drop(scene.links.1);
    scene.proxy.aim_at(Some(scene.listener.address()));
    assert!(matches!(moving.wait(), Outcome::Moved));
}

#[test]
fn with_no_answer_a_move_leaves_its_object_read_only_and_a_copy_does_not() {
    let scene = Scene::with(hasty().patience(Duration::from_millis(200)));
    let mut copied = scene.object(0);
    let mut answers = 0;
    scene.proxy.aim_at(None);
    scene.proxy.follow(move |kind, bytes| {
        answers += usize::from(kind == Kind::Answer);
        bytes.retain(|_| kind != Kind::Answer);
        answers < 2
    });
    let moved = scene.object(1);
    let copying = scene.links.0.send_copy(&copied, 0);
    assert!(matches!(copied.write(0, b"x"), Err(Error::Busy)));
    let Outcome::InDoubt(object) = scene.links.0.send(moved, 0).wait() else { panic!() };
    assert!(object.state() == RootState::ReadOnly);
    assert!(object.to_vec().unwrap() == text(1, TREE));
    assert!(matches!(copying.wait(), Err(Error::InDoubt)));
    assert!(copied.write(0, b"x").is_ok());
    assert!(matches!(scene.links.0.receive(), Err(Error::PeerGone)));
}

#[test]
fn a_receiver_that_passed_a_tree_on_and_crashed_does_not_give_it_back_too() {
    let scene = Scene::new();
    let [carol, rebooted] = [(); 2].map(|()| scene.world.enclave(small()));
    scene.proxy.aim_at(None);
    lose_the_next_answer(&scene.proxy);
    let moving = scene.links.0.send(scene.object(0), 0);
    let arrived = scene.links.1.receive().unwrap().into_writable().unwrap();
    let at_carol = pass(arrived, &crate::connect(&scene.bob, &carol, &Options::new()));

    let listener = rebooted.listen(anywhere(), Options::new()).unwrap();
    scene.proxy.aim_at(Some(listener.address()));
    let Outcome::InDoubt(at_alice) = moving.wait() else { panic!() };
    assert_eq!([at_alice.state(), at_carol.state()], [RootState::ReadOnly, RootState::Valid]);
    assert!(matches!(kept(scene.links.0.send(scene.object(1), 0).wait()).1, Error::PeerGone));
}

#[test]
fn the_wire_has_the_ciphertext_as_it_lay_in_memory_and_no_plaintext() {
    let scene = Scene::new();
    let object = pass(scene.object(0), &scene.links);
    let line = scene
        .bob
        .monitor()
        .forest()
        .probe(object.physical_address(640).unwrap(), |line| *line)
        .unwrap();
    let seen = scene.proxy.seen();
    let has = |bytes: &[u8]| seen.windows(bytes.len()).any(|window| window == bytes);
    assert!(has(line.as_bytes()));
    assert!(!has(b"SECRET"));
}

#[test]
fn lines_that_were_never_written_do_not_carry_off_the_hosts_old_data() {
    let scene = Scene::new();
    scene.alice.monitor().forest().write(0, &text(0, TREE)).unwrap();
    let mut object = scene.links.0.allocate(TREE).unwrap();
    assert_eq!(object.physical_address(0), Some(0));
    for offset in (100..TREE).step_by(8192) {
        object.write(offset, &[1; 4096]).unwrap();
    }
    pass(object, &scene.links);
    assert!(!scene.proxy.seen().windows(6).any(|window| window == b"SECRET"));
}

#[test]
fn links_that_come_back_and_never_answer_use_up_the_patience() {
    let scene = Scene::with(hasty().patience(Duration::from_millis(500)));
    scene.proxy.follow(|kind, bytes| {
        bytes.retain(|_| kind != Kind::Answer);
        kind != Kind::Answer
    });
    assert!(matches!(scene.links.0.send(scene.object(0), 0).wait(), Outcome::InDoubt(_)));
    assert!((1..10).contains(&scene.links.0.stats().reconnections));
}

#[test]
fn a_call_that_hangs_ends_with_the_patience() {
    let scene = Scene::with(
        Options::new().timeout(TEST_TIMEOUT * 100).patience(Duration::from_millis(200)),
    );
    let stopped = std::net::TcpListener::bind(anywhere()).unwrap();
    scene.proxy.aim_at(Some(stopped.local_addr().unwrap()));
    lose_the_next_answer(&scene.proxy);
    let mut moving = scene.links.0.send(scene.object(0), 0);
    assert!(moving.ends_within(TEST_TIMEOUT));
    assert!(matches!(moving.wait(), Outcome::InDoubt(_)));
}
