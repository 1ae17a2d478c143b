//! The thread that writes a link.

use std::time::{Duration, Instant};

use super::shared::{Job, Shared};
use crate::attest::{Identity, LinkWriter};
use crate::closure::Body;
use crate::monitor::Region;
use crate::protocol::Ledger;
use crate::wire::{Frame, Offer};
use crate::{Error, RootState, Stats, forest};

impl Shared {
    /// Writes to `to` until the link is cut, or both ends have said goodbye and every answer has gone.
    pub(super) fn write(
        &self,
        to: Identity,
        mut writer: LinkWriter,
        ping_interval: Duration,
    ) -> Result<(), Error> {
        let mut has_said_bye = false;
        while let Some(job) = self.next_job(has_said_bye, Instant::now() + ping_interval) {
            match job {
                Job::Say(Frame::Bye) if std::mem::replace(&mut has_said_bye, true) => {}
                Job::Say(frame) => frame.send(&mut writer).and_then(|()| Ok(writer.flush()?))?,
                Job::Send(offer, region, frames) => {
                    self.state.lock().writing = Some(offer.id);
                    let sent = self.offer(to, &mut writer, offer, (&region, frames));
                    self.state.lock().writing = None;
                    self.tallied.notify_all();
                    sent?
                }
            }
        }
        Ok(writer.finish()?)
    }

    fn next_job(&self, has_said_bye: bool, ping_at: Instant) -> Option<Job> {
        let mut guard = self.state.lock();
        loop {
            let (state, now) = (&mut *guard, Instant::now());
            if state.closer.is_none()
                || has_said_bye && state.has_heard_bye && state.urgent.is_empty()
            {
                return None;
            }
            let mut wake_at = ping_at;
            for queue in [&mut state.urgent, &mut state.jobs] {
                match queue.front() {
                    Some((due, _)) if *due <= now => return queue.pop_front().map(|(_, job)| job),
                    front => wake_at = front.map_or(wake_at, |(due, _)| wake_at.min(*due)),
                }
            }
            if ping_at <= now {
                return Some(Job::Say(Frame::Ping));
            }
            self.work.wait_until(&mut guard, wake_at);
        }
    }

    fn offer(
        &self,
        to: Identity,
        writer: &mut LinkWriter,
        mut offer: Offer,
        (region, frames): (&Region, Vec<forest::Frame>),
    ) -> Result<(), Error> {
        let is_revoked = region.state() == RootState::Invalid;
        let departure = if is_revoked { None } else { self.ledger().lock().depart(offer.id, to) };
        let Some(settled_below) = departure else {
            self.settle(&mut self.state.lock(), offer.id, Ledger::cancel);
            return Ok(());
        };
        offer.settled_below = settled_below;
        let (started, cipher_time, sent_bytes) =
            (Instant::now(), writer.cipher_time(), writer.sent_bytes());
        let (channel, shape, mut stats) =
            (self.end.options.channel, &self.end.tenant.monitor.forest().shape, Stats::default());
        Frame::Offer(offer.clone()).send(writer)?;
        Body { channel, shape, offer: &offer, stats: &mut stats }.send(writer, region, frames)?;
        writer.flush()?;
        (stats.encrypt, stats.sent_bytes) =
            (writer.cipher_time() - cipher_time, writer.sent_bytes() - sent_bytes);
        stats.send = started.elapsed().saturating_sub(stats.encrypt + stats.memory_read);
        self.state.lock().stats += stats;
        Ok(())
    }
}
