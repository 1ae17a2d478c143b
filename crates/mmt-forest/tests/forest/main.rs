//! Nodes in one process, linked over loopback.

#![cfg(test)]

mod delegation;
mod hostile;
mod monitor;
mod proxy;
mod trouble;

use std::net::SocketAddr;
use std::time::Duration;

use mmt_forest::attest::{Authority, Machine, Measurement, Node, Server};
use mmt_forest::{Connection, Enclave, ForestConfig, Monitor, Options, Outcome, Writable};
use tempfile::TempDir;

/// The data of a tree of two levels, which most tests use.
const TREE: u64 = 64 << 10;
/// No test waits this long unless it is about to fail.
const TEST_TIMEOUT: Duration = Duration::from_secs(20);

struct World {
    machine: Machine,
    authority: Server,
    _folder: TempDir,
}

impl World {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut authority = Authority::open(&folder).unwrap();
        authority.allow(Measurement::of("other")).unwrap();
        let machine = authority.machine().unwrap();
        Self {
            machine,
            authority: authority.serve(anywhere(), |_, _| {}).unwrap(),
            _folder: folder,
        }
    }

    fn node(&self) -> Node {
        Node::enrol(&self.machine, Measurement::default(), self.authority.address()).unwrap()
    }

    /// On a node of its own.
    fn enclave(&self, config: ForestConfig) -> Enclave {
        Monitor::new(self.node(), config).unwrap().launch(Measurement::of("test"))
    }
}

fn anywhere() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn small() -> ForestConfig {
    ForestConfig::new().levels(2).memory_bytes(256 * TREE)
}

fn connect(from: &Enclave, to: &Enclave, options: &Options) -> (Connection, Connection) {
    let listener = to.listen(anywhere(), options.clone()).unwrap();
    (
        from.connect(listener.address(), options.clone()).unwrap(),
        listener.accept_within(TEST_TIMEOUT).unwrap(),
    )
}

/// Text that is easy to find on a wire, and differs at every place and for each `seed`.
fn text(seed: u64, bytes: u64) -> Vec<u8> {
    (0..)
        .flat_map(|word: u64| format!("SECRET{seed:02}{word:08}").into_bytes())
        .take(bytes as usize)
        .collect()
}

fn filled(connection: &Connection, content: &[u8]) -> Writable {
    let mut object = connection.allocate(content.len() as u64).unwrap();
    object.write(0, content).unwrap();
    object
}

#[track_caller]
fn pass(object: Writable, (from, to): &(Connection, Connection)) -> Writable {
    from.send(object, 0).wait().into_result().unwrap();
    to.receive_within(TEST_TIMEOUT).unwrap().into_writable().unwrap()
}

#[track_caller]
fn kept(outcome: Outcome) -> (Writable, mmt_forest::Error) {
    match outcome {
        Outcome::Stayed(object, error) => (object, error),
        other => panic!("{other:?}"),
    }
}
