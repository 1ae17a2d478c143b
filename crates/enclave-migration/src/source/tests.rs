//! What the API cannot show of an enclave that has left.

use crate::attest::{Authority, Measurement, Node};
use crate::{Config, Destination, Enclave, Method, Options, Region};

#[test]
fn the_source_has_no_globals_and_no_memory_afterwards() {
    let folder = tempfile::tempdir().unwrap();
    let anywhere = ([127, 0, 0, 1], 0).into();
    let authority = Authority::open(&folder).unwrap();
    let machine = authority.machine().unwrap();
    let software = Measurement::default();
    let authority = authority.serve(anywhere, |_, _| {}).unwrap();
    let node = Node::enrol(&machine, software, authority.address()).unwrap();
    let destination = Destination::listen(&node, anywhere, software, Options::new()).unwrap();
    for &method in Method::ALL {
        let here = Enclave::launch(Config::new(software, 1), |heap| {
            let region = heap.allocate(1)?;
            heap.write(region, 0, b"x").map(|()| region)
        })
        .unwrap();
        let remains =
            || [here.0.globals.lock().is_some(), here.0.heap.memory.read(0, &mut [0]).is_ok()];
        assert_eq!(remains(), [true; 2]);
        let departure = here.migrate(&node, destination.address(), method, Options::new());
        let _arrived = destination.accept::<Region>().unwrap();
        departure.unwrap().wait().into_result().unwrap();
        assert_eq!(remains(), [false; 2], "{method}");
    }
}
