//! The other side of a [`WorkerPool`](crate::worker_pool::WorkerPool).

use std::io::{Read, Write};
use std::sync::mpsc;
use std::thread;

use crate::bench::receiver::Setup;
use crate::cluster::local::Part;
use crate::migration_bench::ends::End;
use crate::parent::Parent;
use crate::worker_pool::WorkerRole;
use crate::{Error, pipe};

/// Works for the process that started this one as one of its [`Workers`](crate::Workers), until `input` ends.
/// The process should then exit at once, since threads may be left that wait for other workers.
///
/// # Errors
/// If `output` fails. Any other failure is reported to that process.
pub fn serve(mut input: impl Read + Send + 'static, mut output: impl Write) -> Result<(), Error> {
    let (orders, ordered) = mpsc::channel();
    let (events, happened) = mpsc::channel();
    let parent = Parent { orders: ordered, events: events.clone() };
    thread::Builder::new().spawn(move || {
        while pipe::read_bytes(&mut input).is_ok_and(|order| orders.send(order).is_ok()) {}
        let _ = events.send(None);
    })?;
    thread::Builder::new().spawn(move || {
        let done =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match parent.order()? {
                WorkerRole::Job => parent.order::<Part>()?.run(&parent),
                WorkerRole::Bench => parent.order::<Setup>()?.receive(&parent),
                WorkerRole::Migration => parent.order::<End>()?.run(&parent),
            }));
        if let Err(error) = done.map_err(Error::from_panic).flatten() {
            let _ = parent.events.send(Some(Err(error.to_string())));
        }
    })?;
    happened.iter().map_while(|event| event).try_for_each(|reply| pipe::write(&mut output, &reply))
}
