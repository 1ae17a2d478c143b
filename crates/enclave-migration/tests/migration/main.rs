//! Nodes in one process, linked over loopback.

#![cfg(test)]

mod arriving;
mod heap;
mod honest;
mod hostile;
mod proxy;
mod slices;
mod staying;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use enclave_migration::attest::{Authority, Machine, Measurement, Node, Server};
use enclave_migration::{
    Arrival, Config, Departure, Destination, Enclave, Error, Method, Options, Region, Tracker,
};
use tempfile::TempDir;

use crate::proxy::Proxy;

const PAGE: u64 = 4096;
/// No test waits this long unless it is about to fail.
const TEST_TIMEOUT: Duration = Duration::from_secs(20);

/// Its globals are its one region.
type App = Enclave<Region>;

struct World {
    machine: Machine,
    authority: Server,
    _folder: TempDir,
}

/// A source and a destination, with a proxy between them.
struct Scene {
    source: Node,
    destination: Destination,
    proxy: Proxy,
    options: Options,
}

impl World {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut authority = Authority::open(&folder).unwrap();
        authority.allow(other_software()).unwrap();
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

    fn scene(&self, options: Options) -> Scene {
        let destination =
            Destination::listen(&self.node(), anywhere(), software(), options.clone()).unwrap();
        Scene { source: self.node(), proxy: Proxy::to(destination.address()), destination, options }
    }
}

impl Scene {
    fn depart(&self, app: &App, method: Method) -> Departure {
        app.migrate(&self.source, self.proxy.address, method, self.options.clone()).unwrap()
    }

    fn begin(&self, app: &App, method: Method) -> (Departure, App, Arrival) {
        let departure = self.depart(app, method);
        let (moved, arrival) = self.destination.accept_within(TEST_TIMEOUT).unwrap();
        (departure, moved, arrival)
    }

    #[track_caller]
    fn migrate(&self, app: &App, method: Method) -> (App, enclave_migration::Stats) {
        let (departure, moved, arrival) = self.begin(app, method);
        arrival.wait().unwrap();
        (moved, departure.wait().into_result().unwrap())
    }
}

/// Each method with each tracker that applies. On Linux the tests need userfaultfd.
fn ways() -> Vec<(Method, Tracker)> {
    let all = Method::ALL.iter().map(|method| (*method, Tracker::Access));
    all.chain(cfg!(target_os = "linux").then_some((Method::PostCopy, Tracker::Fault))).collect()
}

fn anywhere() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn software() -> Measurement {
    Measurement::of("test")
}

fn other_software() -> Measurement {
    Measurement::of("other")
}

fn config() -> Config {
    Config::new(software(), 24 << 20).committed_bytes(0)
}

/// Text that is easy to find on a wire, and differs at every place and for each `seed`.
fn text(seed: u64, bytes: u64) -> Vec<u8> {
    (0..)
        .flat_map(|word: u64| format!("SECRET{seed:02}{word:08}").into_bytes())
        .take(bytes as usize)
        .collect()
}

fn app(content: &[u8]) -> App {
    Enclave::launch(config(), |heap| {
        let region = heap.allocate(content.len() as u64)?;
        heap.write(region, 0, content).map(|()| region)
    })
    .unwrap()
}

fn read(app: &App, offset: u64, bytes: u64) -> Result<Vec<u8>, Error> {
    let call = app.enter()?;
    let mut found = vec![0xff; bytes as usize];
    let region = *call.globals();
    call.read(region, offset, &mut found).map(|()| found)
}

fn write(app: &App, offset: u64, data: &[u8]) -> Result<(), Error> {
    let call = app.enter()?;
    let region = *call.globals();
    call.write(region, offset, data)
}

#[track_caller]
fn until(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < TEST_TIMEOUT);
        std::thread::sleep(Duration::from_millis(1));
    }
}
