//! Pairing each source's two links, and handing them to its migration.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use sealmem_engine::Size;

use super::inbox::{Caller, CallerRegistry, Inbox};
use crate::attest::transport::{LONGEST, Message, Queue, Sessions};
use crate::attest::{self, Link, Measurement};
use crate::wire::{Frame, Hello, Purpose};
use crate::{Error, Options};

/// The most fault links that may wait for their main link.
const MAX_UNPAIRED: usize = 16;

/// Routes each incoming link to a new or an existing migration.
pub(super) struct Acceptor {
    measurement: Measurement,
    options: Options,
    unpaired: Mutex<VecDeque<(Caller, Link)>>,
    pub(super) migrations: Sessions<Caller, Inbox>,
    registry: Arc<CallerRegistry>,
}

impl Acceptor {
    pub(super) fn new(measurement: Measurement, options: Options) -> Self {
        Self {
            measurement,
            options,
            unpaired: Mutex::default(),
            migrations: Sessions::default(),
            registry: Arc::default(),
        }
    }

    pub(super) fn route_link(
        &self,
        mut link: Link,
        first: &Frame,
        queue: &Queue<Arc<Inbox>>,
    ) -> Result<(), Error> {
        let &Frame::Hello(hello) = first else { return Err(turn_away(&mut link, Error::Protocol)) };
        let caller = (link.peer().identity(), hello.migration);
        self.check(&hello).map_err(|error| turn_away(&mut link, error))?;
        match hello.purpose {
            Purpose::Faults => {
                let mut unpaired = self.unpaired.lock();
                Frame::Welcome.send(link.writer())?;
                link.set_timeout(LONGEST)?;
                unpaired.truncate(MAX_UNPAIRED - 1);
                unpaired.push_front((caller, link));
            }
            Purpose::Cancel => {
                if let Some(inbox) = self.migrations.get(&caller) {
                    inbox.cancel();
                }
                Frame::Welcome.send(link.writer())?;
            }
            Purpose::Begin | Purpose::Resume => {
                let faults = self.take_unpaired(caller).ok_or(attest::Error::Closed)?;
                // An instance records its final status before it drops its inbox, so in this order one of the two is
                // found.
                let known = self.migrations.get(&caller);
                if let Some(final_status) = self.registry.final_status(caller) {
                    Frame::Welcome.write(link.writer())?;
                    link.send(&final_status)?;
                    // Both links stay up until its goodbye, or it might never read that.
                    let _ = Frame::receive(&mut link.split().0);
                    return Ok(());
                }
                let inbox = known.map_or_else(|| self.begin(caller, hello, queue), Ok);
                let inbox = inbox.map_err(|error| turn_away(&mut link, error))?;
                Frame::Welcome.send(link.writer())?;
                inbox.put([link, faults]);
            }
        }
        Ok(())
    }

    fn check(&self, hello: &Hello) -> Result<(), Error> {
        let Options { tracker, max_heap_bytes, .. } = self.options;
        let enclave = Measurement::from_bytes(hello.enclave);
        let problem = if enclave != self.measurement {
            format!("it runs the enclave {}, not {enclave}", self.measurement)
        } else if !tracker.applies_to(hello.method) {
            format!(
                "the {tracker} tracker is for post-copy, not {}; change one of them",
                hello.method
            )
        } else if hello.capacity_bytes > max_heap_bytes {
            format!(
                "it takes a heap of up to {}, not {}",
                Size(max_heap_bytes),
                Size(hello.capacity_bytes)
            )
        } else {
            return Ok(());
        };
        Err(Error::Config(problem))
    }

    fn take_unpaired(&self, caller: Caller) -> Option<Link> {
        let mut unpaired = self.unpaired.lock();
        let place = unpaired.iter().position(|(other, _)| *other == caller)?;
        Some(unpaired.remove(place)?.1)
    }

    fn begin(
        &self,
        caller: Caller,
        hello: Hello,
        queue: &Queue<Arc<Inbox>>,
    ) -> Result<Arc<Inbox>, Error> {
        if hello.purpose == Purpose::Resume {
            return Err(Error::Config("it no longer knows this migration".to_owned()));
        }
        let inbox = Arc::new(Inbox::new(caller, hello, self.registry.clone()));
        self.migrations.insert(caller, &inbox);
        queue.push(inbox.clone())?;
        Ok(inbox)
    }
}

/// Sends `error` to the source, if it is still there, and returns it.
fn turn_away(link: &mut Link, error: Error) -> Error {
    let _ = Frame::Failed(error.to_string()).send(link.writer());
    error
}
