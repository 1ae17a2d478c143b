//! What an enclave's access check costs when no migration is running.

use std::hint::black_box;

use enclave_migration::attest::{Authority, Measurement, Node};
use enclave_migration::internals::{read_bare, read_unchecked};
use enclave_migration::{Config, Destination, Enclave, Error, Heap, Method, Options, Region};

use crate::ratios::Bench;

/// They stay in the host's caches, where a read is quickest and the check weighs most.
const LINES: u64 = 1024;

type Read = fn(&Heap, Region, u64, &mut [u8]) -> Result<(), Error>;

pub(crate) fn run(bench: &mut Bench) {
    // The only region starts at 0.
    let bare: Read = |heap, _, offset, line| read_bare(heap, offset as usize, line);
    let work = |enclave: &mut Enclave<Region>, rival: usize| {
        let call = enclave.enter().unwrap();
        let mut line = [0; 64];
        let region = *call.globals();
        let read = [bare, read_unchecked, Heap::read][rival];
        (0..LINES).for_each(|at| black_box(read)(&call, region, at * 64, &mut line).unwrap());
    };
    bench.time_in_turn(["heap/bare", "heap/unchecked", "heap/checked"], LINES, migrated, work);
    bench.compare("heap/checked", "heap/unchecked");
    bench.compare("heap/checked", "heap/bare");
}

/// The check is longest in a heap that has come from elsewhere.
fn migrated() -> Enclave<Region> {
    let folder = tempfile::tempdir().unwrap();
    let anywhere = ([127, 0, 0, 1], 0).into();
    let authority = Authority::open(&folder).unwrap();
    let machine = authority.machine().unwrap();
    let software = Measurement::default();
    let authority = authority.serve(anywhere, |_, _| {}).unwrap();
    let node = Node::enrol(&machine, software, authority.address()).unwrap();
    let start = |heap: &Heap| {
        let region = heap.allocate(LINES * 64)?;
        heap.write(region, 0, &[7; LINES as usize * 64]).map(|()| region)
    };
    let here = Enclave::launch(Config::new(software, 1), start).unwrap();
    let destination = Destination::listen(&node, anywhere, software, Options::new()).unwrap();
    let _departure =
        here.migrate(&node, destination.address(), Method::RootHandoff, Options::new());
    let (there, arrival) = destination.accept().unwrap();
    arrival.wait().map(|_| there).unwrap()
}
