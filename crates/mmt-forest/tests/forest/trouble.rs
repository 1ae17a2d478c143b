//! What each end is told when something goes wrong.

use std::sync::mpsc;

use mmt_forest::attest::{Measurement, Node};
use mmt_forest::{Error, Monitor, Options, Refusal};

use crate::{TEST_TIMEOUT, TREE, World, anywhere, connect, kept, pass, small};

#[test]
fn a_listener_reports_a_caller_of_another_version_and_answers_with_its_own() {
    let world = World::new();
    let (report, reports) = mpsc::channel();
    let options = Options::new().on_trouble(move |error| _ = report.send(error.to_string()));
    let listener = world.enclave(small()).listen(anywhere(), options).unwrap();
    let mut caller = world.node().connect(listener.address()).unwrap();
    caller.send(&[1, 0]).unwrap();
    assert_eq!(caller.receive(256).unwrap(), [2]);
    let report = reports.recv_timeout(TEST_TIMEOUT).unwrap();
    assert!(report.contains("speaks version 1, not 2"), "{report}");
}

#[test]
fn a_node_with_other_software_is_refused_at_either_end_unless_it_is_asked_for() {
    let world = World::new();
    let other = Measurement::of("other");
    let node = Node::enrol(&world.machine, other, world.authority.address()).unwrap();
    let unusual = Monitor::new(node, small()).unwrap().launch(Measurement::of("test"));
    let usual = world.enclave(small());
    let lenient = Options::new().peer_node(Measurement::default());

    let listener = unusual.listen(anywhere(), lenient.clone()).unwrap();
    let error = usual.connect(listener.address(), Options::new()).unwrap_err();
    assert!(error.to_string().contains("other software"), "{error}");
    usual.connect(listener.address(), Options::new().peer_node(other)).unwrap();

    let listener = usual.listen(anywhere(), Options::new()).unwrap();
    let error = unusual.connect(listener.address(), lenient).unwrap_err();
    assert!(error.to_string().contains("other software"), "{error}");
}

#[test]
fn a_panic_in_on_trouble_stops_no_transfer() {
    let (finish, finished) = mpsc::channel();
    // On a thread of its own, so that a hang fails the test.
    std::thread::spawn(move || {
        let world = World::new();
        let alice = world.enclave(small());
        let bob = world.enclave(small().pool_bytes(TREE));
        let links = connect(&alice, &bob, &Options::new().on_trouble(|error| panic!("{error}")));
        let (_, error) = kept(links.0.send(alice.allocate(2 * TREE).unwrap(), 0).wait());
        pass(alice.allocate(1).unwrap(), &links);
        drop(links);
        finish.send(error).unwrap();
    });
    assert!(matches!(finished.recv_timeout(TEST_TIMEOUT), Ok(Error::Refused(Refusal::NoRoom))));
}
