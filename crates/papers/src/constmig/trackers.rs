//! How long each tracker takes to serve a read of memory that has not arrived.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use enclave_migration::{Config, Destination, Enclave, Method, Options, Region, Tracker};
use sealmem_attest::{Authority, Measurement, Node};
use sealmem_charts::{Bars, Series};
use sealmem_engine::Size;

use crate::claim::Claim;
use crate::results::{describe_seconds, median};
use crate::{Context, Error, Experiment};

const ANYWHERE: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn run(context: &Context) -> Result<Vec<Experiment>, Error> {
    let folder = sealmem_files::TempFolder::new()
        .map_err(|error| Error::setup(format!("cannot make a temporary folder: {error}")))?;
    let authority = Authority::open(folder.path())?;
    let machine = authority.machine()?;
    let authority = authority.serve(ANYWHERE, |_, _| {})?;
    let enrol = || Node::enrol(&machine, Measurement::default(), authority.address());

    let method = "The destination's first read, at the end of a 64 MiB heap that the push has not reached, with no prefetch. \
                  Userfaultfd over plaintext stands in for the paper's fault tracker, and has no figure \
                  where the system forbids it. The paper's times are local costs. Ours include the trip to \
                  the source, and our access tracker encrypts what arrives into emulated secure memory.";
    let mut table = Experiment::clocked("Table 3", method);
    let heap_bytes = context.scale(64 << 20, 8 << 20);
    let read = |tracker, bytes| first_read(&enrol()?, &enrol()?, tracker, bytes, heap_bytes);
    let mut sizes = Vec::new();
    let mut fault_micros = Vec::new();
    let mut access_micros = Vec::new();
    for (bytes, theirs) in [(4 << 10, 1.5), (4 << 20, 14.0)] {
        let mut fault_samples = Vec::new();
        let mut access_samples = Vec::new();
        for _ in 0..context.scale(15, 1) {
            context.stop_if_interrupted()?;
            fault_samples.extend(read(Tracker::Fault, bytes)?);
            access_samples.extend(read(Tracker::Access, bytes)?);
        }
        let fault = median(fault_samples);
        let access = median(access_samples);
        let what = format!("fault tracker over access tracker, {}", Size(bytes));
        table.compare(what, Claim::ratio(theirs), fault / access).explain(format!(
            "The read takes {} with the fault tracker and {} with the access tracker.",
            describe_seconds(fault),
            describe_seconds(access)
        ));
        sizes.push(Size(bytes));
        fault_micros.push(Some(fault * 1e6));
        access_micros.push(Some(access * 1e6));
    }
    let series =
        [Series::new("fault tracker", fault_micros), Series::new("access tracker", access_micros)];
    table.chart("Serving a read", Bars::new("time (µs)", sizes, series).logarithmic());
    Ok(vec![table])
}

/// Migrates an enclave from `here` to `there`, and times its first read in seconds. It gives `None`
/// if this system has no such tracker.
fn first_read(
    here: &Node,
    there: &Node,
    tracker: Tracker,
    bytes: u64,
    heap_bytes: u64,
) -> Result<Option<f64>, Error> {
    let software = Measurement::of("one read");
    let destination = Destination::listen(
        there,
        ANYWHERE,
        software,
        Options::new().tracker(tracker).prefetch(false),
    )?;
    let enclave = Enclave::launch(Config::new(software, heap_bytes), |heap| {
        let region = heap.allocate(heap_bytes)?;
        heap.write(region, 0, &vec![1; heap_bytes as usize]).map(|()| region)
    })?;
    let departure =
        enclave.migrate(here, destination.address(), Method::PostCopy, Options::new())?;
    let read = || -> Result<f64, enclave_migration::Error> {
        let mut buffer = vec![2; bytes as usize];
        let (enclave, arrival) = destination.accept_within::<Region>(PATIENCE)?;
        let call = enclave.enter()?;
        let region = *call.globals();
        let started = Instant::now();
        call.read(region, heap_bytes - bytes, &mut buffer)?;
        let seconds = started.elapsed().as_secs_f64();
        arrival.wait().map(|_| seconds)
    };
    let seconds = match read() {
        Err(enclave_migration::Error::Userfaultfd(_)) => return Ok(None),
        seconds => seconds?,
    };
    departure.wait().into_result()?;
    Ok(Some(seconds))
}
