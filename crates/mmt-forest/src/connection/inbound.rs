//! The thread that reads a link. Once the enclave has the connection, it never waits for that or for the other direction.

use super::shared::{Ending, Job, Shared};
use crate::attest::transport::Message as _;
use crate::attest::{self, Identity, LinkReader};
use crate::channel::Body;
use crate::wire::{Frame, Offer, malformed};
use crate::{Error, Message, Object, Refusal};

/// The most answers that may be queued. A peer that asks more without reading them loses its link.
const MAX_UNSENT_ANSWERS: usize = 1 << 16;

impl Shared {
    /// Reads what `from` sends, until the link ends.
    pub(super) fn read(&self, from: Identity, reader: &mut LinkReader) -> Error {
        loop {
            let frame = Frame::receive(reader).map_err(Error::from);
            if let Err(error) = frame.and_then(|frame| self.handle_frame(from, frame, reader)) {
                return error;
            }
        }
    }

    fn handle_frame(
        &self,
        from: Identity,
        frame: Frame,
        reader: &mut LinkReader,
    ) -> Result<(), Error> {
        if self.state.lock().urgent.len() > MAX_UNSENT_ANSWERS
            && matches!(frame, Frame::Query(_) | Frame::Offer(_))
        {
            return Err(attest::Error::TimedOut.into());
        }
        match frame {
            Frame::Offer(offer) => self.receive_offer(from, &offer, reader)?,
            Frame::Answer(id, verdict) => {
                self.finish_transfer(&mut self.state.lock(), id, |ledger, id| {
                    ledger.on_answer(from, id, verdict)
                })
            }
            Frame::Query(id) => {
                let verdict = self.ledger().lock().queried(from, id);
                self.queue(&mut self.state.lock(), Job::Control(Frame::Answer(id, verdict)));
            }
            Frame::Bye => {
                let state = &mut *self.state.lock();
                state.has_received_bye = true;
                self.stop(state, Ending::Closed);
                self.queue(state, Job::Control(Frame::Bye));
            }
            Frame::Ping => {}
            Frame::Hello(_) => return Err(malformed()),
        }
        Ok(())
    }

    /// Waits until the enclave has accepted the connection. A move committed before that would be lost with the
    /// listener.
    fn await_acceptance(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        self.arrival.wait_while(&mut state, |state| {
            state.is_unaccepted && !state.is_dropped && state.closer.is_some()
        });
        if state.is_unaccepted && !state.is_dropped { Err(Error::Closed) } else { Ok(()) }
    }

    fn receive_offer(
        &self,
        from: Identity,
        offer: &Offer,
        reader: &mut LinkReader,
    ) -> Result<(), Error> {
        let tenant = &self.end.tenant;
        let channel = self.end.options.channel;
        let shape = tenant.monitor.forest().shape_for(offer.bytes, channel.memory());
        offer.check(channel, shape)?;
        self.await_acceptance()?;
        let is_decided =
            self.ledger().lock().offered(from, offer.id, offer.settled_below).is_some();
        let region = if is_decided || from != self.peer.identity() {
            Err(Refusal::Closed)
        } else {
            tenant.reserve(offer.bytes, channel.memory()).map_err(|error| Refusal::of(&error))
        };

        let body = Body { offer, shape, observer: &self.end.options.observer };
        let closure = channel.carrier().receive(
            &body,
            reader,
            region.as_deref().map_err(|refusal| *refusal),
        )?;

        // A refused region is freed before its sender hears of it and tries again.
        let region = closure.and(region);
        if let Err(reason) = &region
            && !is_decided
        {
            self.end.options.link.report(Error::Declined(*reason));
        }
        let state = &mut *self.state.lock();
        let region = region
            .and_then(|region| if state.is_dropped { Err(Refusal::Closed) } else { Ok(region) });
        let (verdict, installs) = self.ledger().lock().decide(
            from,
            offer.id,
            region.as_ref().map(drop).map_err(|refusal| *refusal),
        );
        self.queue(state, Job::Control(Frame::Answer(offer.id, verdict)));
        if let (Ok(region), true) = (region, installs) {
            region.inherit_failures(offer.failures);
            region.open(offer.mode.on_arrival());
            state.arrived.push_back(Message {
                label: offer.label,
                mode: offer.mode,
                object: Object(region),
            });
            self.arrival.notify_all();
        }
        Ok(())
    }
}
