//! What two releases must agree on: the workloads' globals, and the parts of a stream.

#![cfg(test)]

use std::time::Duration;
use std::{fs, thread};

use mmt_forest::attest::{Authority, Measurement, Node};
use mmt_forest::{Connection, Enclave, ForestConfig, Monitor, Options};
use sealmem_apps::{App, Globals, Recipe, Workload, stream};

const TEST_TIMEOUT: Duration = Duration::from_secs(20);
const PART_BYTES: usize = 8 << 20;

/// A heap's ids start at random, so each region's is replaced by its age.
fn globals_with_fixed_ids(app: &App) -> Vec<u8> {
    let call = app.0.enter().unwrap();
    let mut bytes = postcard::to_stdvec(&*call.globals()).unwrap();
    let newest = postcard::to_stdvec(&call.allocate(0).unwrap()).unwrap();
    let newest_id: u64 = postcard::from_bytes(&newest).unwrap();
    for age in 1..100_u8 {
        let id = postcard::to_stdvec(&newest_id.wrapping_sub(age.into())).unwrap();
        if let Some(at) = bytes.windows(id.len()).position(|window| window == id) {
            bytes.splice(at..at + id.len(), [age]);
        }
    }
    bytes
}

#[test]
fn every_workload_has_the_globals_of_version_1() {
    let globals = Workload::ALL.iter().map(|workload| {
        let recipe = Recipe::new(*workload, 1 << 20).committed_bytes(4096).operations(10);
        let app = App::launch(recipe).unwrap();
        for _ in 0..3 {
            assert!(app.step().unwrap());
        }
        let bytes = globals_with_fixed_ids(&app);
        let decoded: Globals = postcard::from_bytes(&bytes).unwrap();
        assert_eq!(postcard::to_stdvec(&decoded).unwrap(), bytes);
        let hex = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
        format!("{hex} {workload}")
    });
    let fixture = fs::read_to_string("tests/fixtures/globals-1.hex").unwrap();
    assert_eq!(Vec::from_iter(globals), Vec::from_iter(fixture.lines()));
    assert_eq!(App::measurement(), Measurement::of("sealmem workloads 1"));
}

/// The enclaves must outlast their connections.
fn connected() -> ([Enclave; 2], [Connection; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let anywhere = ([127, 0, 0, 1], 0).into();
    let authority = Authority::open(&folder).unwrap();
    let machine = authority.machine().unwrap();
    let authority = authority.serve(anywhere, |_, _| {}).unwrap();
    let enclaves = [(); 2].map(|()| {
        let node = Node::enrol(&machine, Measurement::default(), authority.address()).unwrap();
        Monitor::new(node, ForestConfig::new()).unwrap().launch(Measurement::default())
    });
    let listener = enclaves[1].listen(anywhere, Options::new()).unwrap();
    let near = enclaves[0].connect(listener.address(), Options::new()).unwrap();
    (enclaves, [near, listener.accept_within(TEST_TIMEOUT).unwrap()])
}

fn send(connection: &Connection, label: u64, content: &[u8]) {
    let mut object = connection.allocate(content.len() as u64).unwrap();
    object.write(0, content).unwrap();
    connection.send(object, label).wait().into_result().unwrap();
}

/// The label and the length of the next message.
fn receive(connection: &Connection) -> (u64, usize) {
    let message = connection.receive_within(TEST_TIMEOUT).unwrap();
    (message.label(), message.object().len() as usize)
}

#[test]
fn a_stream_is_sent_in_the_parts_of_version_1() {
    let (_enclaves, [near, far]) = connected();
    let sending = thread::spawn(move || stream::send(&near, &vec![7; PART_BYTES + 5][..], drop));
    for (label, bytes) in (0..).zip([PART_BYTES, 5, 0]) {
        assert_eq!(receive(&far), (label, bytes));
        send(&far, label, b"");
    }
    assert_eq!(sending.join().unwrap().unwrap(), PART_BYTES as u64 + 5);
}

#[test]
fn a_stream_of_version_1_is_stored_and_each_part_is_answered() {
    let (_enclaves, [near, far]) = connected();
    let receiving = thread::spawn(move || {
        let mut stored = Vec::new();
        stream::receive(&far, &mut stored, drop, |_| Ok(())).map(|_| stored)
    });
    for (label, part) in (0..).zip(["attack at ", "dawn", ""]) {
        send(&near, label, part.as_bytes());
        assert_eq!(receive(&near), (label, 0));
    }
    assert_eq!(receiving.join().unwrap().unwrap(), b"attack at dawn");
}
