//! An application that migrates with no calls to `read` or `write`: it sorts a plain slice of its heap.
//!
//! Its code knows nothing of pages. At the destination the kernel holds it at each page that has not come, until the fault
//! tracker has fetched that. That takes Linux, with userfaultfd.

#![allow(clippy::print_stdout, reason = "an example is not a library")]

use std::thread;

use sealmem::attest::{Authority, Measurement, Node};
use sealmem::migration::{Config, Destination, Enclave, Error, Method, Options, Region, Tracker};
use serde::{Deserialize, Serialize};

const BYTES: usize = 4 << 20;
const ROW_BYTES: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Table {
    bytes: Region,
    sorted_rows: usize,
}

fn fill(bytes: &mut [u8]) {
    (0u32..).zip(bytes).for_each(|(place, byte)| *byte = (place.wrapping_mul(place) >> 11) as u8);
}

/// Sorts the next row, from the last one down, and says whether there was one.
fn step(enclave: &Enclave<Table>) -> Result<bool, Error> {
    let call = enclave.enter()?;
    let mut table = call.globals();
    let sort = |bytes: &mut [u8]| {
        bytes.rchunks_mut(ROW_BYTES).nth(table.sorted_rows).map(<[u8]>::sort_unstable)
    };
    let has_sorted = call.with_slice_mut(table.bytes, sort)?.is_some();
    table.sorted_rows += usize::from(has_sorted);
    Ok(has_sorted)
}

fn sort_rows() -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let anywhere = "127.0.0.1:0".parse()?;
    let authority = Authority::open(folder.path())?;
    let machine = authority.machine()?;
    let authority = authority.serve(anywhere, |_, _| {})?;
    let enrol = || Node::enrol(&machine, Measurement::default(), authority.address());

    let software = Measurement::of("rows 1");
    let destination =
        Destination::listen(&enrol()?, anywhere, software, Options::new().tracker(Tracker::Fault))?;
    let address = destination.address();
    let there = thread::spawn(move || -> Result<Vec<u8>, Error> {
        let (enclave, arrival) = destination.accept()?;
        while step(&enclave)? {}
        println!("it ran on after {} page faults", arrival.wait()?.network_faults);
        let call = enclave.enter()?;
        call.with_slice(call.globals().bytes, <[u8]>::to_vec)
    });

    let here = Enclave::launch(Config::new(software, BYTES as u64).plain(), |heap| {
        let bytes = heap.allocate(BYTES as u64)?;
        heap.with_slice_mut(bytes, fill)?;
        Ok(Table { bytes, sorted_rows: 0 })
    })?;
    (0..100).try_for_each(|_| step(&here).map(drop))?;
    here.migrate(&enrol()?, address, Method::PostCopy, Options::new())?.wait().into_result()?;
    Ok(there.join().map_err(|_| "the destination panicked")??)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sorted = sort_rows()?.chunks(ROW_BYTES).filter(|row| row.is_sorted()).count();
    println!("{sorted} of {} rows are sorted", BYTES / ROW_BYTES);
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn it_has_the_result_of_a_run_that_stays() {
    let mut expected = vec![0; BYTES];
    fill(&mut expected);
    expected.chunks_mut(ROW_BYTES).for_each(<[u8]>::sort_unstable);
    assert!(sort_rows().unwrap() == expected);
}
