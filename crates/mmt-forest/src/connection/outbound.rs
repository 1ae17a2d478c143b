//! The thread that writes a link.

use std::time::{Duration, Instant};

use super::shared::{Job, Shared};
use crate::attest::transport::Message;
use crate::attest::{Identity, LinkWriter};
use crate::channel::Body;
use crate::monitor::Region;
use crate::protocol::Ledger;
use crate::wire::{Frame, Offer};
use crate::{Error, Options, Phase, RootState, forest};

impl Shared {
    /// Writes to `to` until the link is cut, or both ends have said goodbye and every answer has gone.
    pub(super) fn write(
        &self,
        to: Identity,
        mut writer: LinkWriter,
        ping_interval: Duration,
    ) -> Result<(), Error> {
        let mut has_sent_bye = false;
        while let Some(job) = self.next_job(has_sent_bye, Instant::now() + ping_interval) {
            match job {
                Job::Control(Frame::Bye) if has_sent_bye => {}
                Job::Control(frame) => {
                    has_sent_bye |= matches!(frame, Frame::Bye);
                    frame.send(&mut writer)?;
                }
                Job::Send(offer, region, frames) => {
                    self.offer(to, &mut writer, offer, &region, frames)?
                }
            }
        }
        Ok(writer.finish()?)
    }

    fn next_job(&self, has_sent_bye: bool, ping_at: Instant) -> Option<Job> {
        let mut state = self.state.lock();
        loop {
            if state.closer.is_none()
                || has_sent_bye && state.has_received_bye && state.urgent.is_empty()
            {
                return None;
            } else if let Some(job) = state.urgent.pop_front().or_else(|| state.jobs.pop_front()) {
                return Some(job);
            } else if Instant::now() >= ping_at {
                return Some(Job::Control(Frame::Ping));
            }
            self.work.wait_until(&mut state, ping_at);
        }
    }

    fn offer(
        &self,
        to: Identity,
        writer: &mut LinkWriter,
        mut offer: Offer,
        region: &Region,
        frames: Vec<forest::Frame>,
    ) -> Result<(), Error> {
        let is_revoked = region.state() == RootState::Invalid;
        let departure = if is_revoked { None } else { self.ledger().lock().depart(offer.id, to) };
        let Some(settled_below) = departure else {
            self.finish_transfer(&mut self.state.lock(), offer.id, Ledger::cancel);
            return Ok(());
        };
        offer.settled_below = settled_below;
        let Options { channel, observer, .. } = &self.end.options;
        let carrier = channel.carrier();
        let sent_before = writer.sent_bytes();
        observer.during(Phase::Encrypt, || Frame::Offer(offer.clone()).write(writer))?;

        let body = Body { offer: &offer, shape: region.shape(), observer };
        // It is counted first, since its answer may come before the last write has returned.
        self.state.lock().stats.sent_bytes +=
            writer.sent_bytes() - sent_before + carrier.bytes(&body);
        carrier.send(&body, writer, region, frames)?;
        Ok(observer.during(Phase::Send, || writer.flush())?)
    }
}
