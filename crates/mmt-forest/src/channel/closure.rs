//! Delegation's body: the trees of an object, as they lie in memory.

use std::ops::Range;

use super::{Body, Carrier};
use crate::attest::{LinkReader, LinkWriter};
use crate::forest::{Frame, pieces};
use crate::monitor::{Region, Sealed};
use crate::{Error, Phase, Refusal};

const SKIPPED_BYTES: usize = 64 << 10;

pub(super) struct Closure;

impl Carrier for Closure {
    fn seal(&self, region: &Region) -> Result<Sealed, Error> {
        region.seal()
    }

    fn bytes(&self, body: &Body<'_>) -> u64 {
        body.offer.roots.iter().map(|root| body.shape.closure_bytes(&root.pages) as u64).sum()
    }

    fn send(
        &self,
        body: &Body<'_>,
        writer: &mut LinkWriter,
        _: &Region,
        frames: Vec<Frame>,
    ) -> Result<(), Error> {
        send_frames(body, writer, frames, |tree| ranges(body, tree))
    }

    fn receive(
        &self,
        body: &Body<'_>,
        reader: &mut LinkReader,
        region: Result<&Region, Refusal>,
    ) -> Result<Result<(), Refusal>, Error> {
        receive_frames(body, reader, region, |tree| ranges(body, tree))
    }
}

fn ranges(body: &Body<'_>, tree: usize) -> Vec<Range<usize>> {
    body.shape.ranges(&body.offer.roots[tree].pages)
}

/// Sends the `ranges` of each granule as they are. Each frame is given back as soon as it has gone.
pub(super) fn send_frames(
    body: &Body<'_>,
    writer: &mut LinkWriter,
    frames: Vec<Frame>,
    ranges: impl Fn(usize) -> Vec<Range<usize>>,
) -> Result<(), Error> {
    body.observer.during(Phase::Send, || {
        for (index, frame) in frames.into_iter().enumerate() {
            for range in ranges(index) {
                writer.send_raw(&frame.bytes()[range])?;
            }
        }
        Ok(())
    })
}

/// Reads the `ranges` of each granule into `region`, and verifies each under its root, if the offer has roots.
pub(super) fn receive_frames(
    body: &Body<'_>,
    reader: &mut LinkReader,
    mut region: Result<&Region, Refusal>,
    ranges: impl Fn(usize) -> Vec<Range<usize>>,
) -> Result<Result<(), Refusal>, Error> {
    for index in 0..body.shape.trees_for(body.offer.bytes) as usize {
        let mut ranges = ranges(index).into_iter();
        if let Ok(target) = region {
            match receive_frame(body, reader, target, index, &mut ranges) {
                Err(error @ Error::Link(_)) => return Err(error),
                taken => region = taken.map(|()| target).map_err(|error| Refusal::of(&error)),
            }
        }
        for range in ranges {
            skip(reader, range.len())?;
        }
    }
    Ok(region.map(drop))
}

/// Receives one granule. Its tree is verified at once, while the host's caches still have it.
fn receive_frame(
    body: &Body<'_>,
    reader: &mut LinkReader,
    region: &Region,
    index: usize,
    ranges: &mut impl Iterator<Item = Range<usize>>,
) -> Result<(), Error> {
    // No lock is held while the peer takes its time, or it could hold up a revocation.
    let mut frame =
        region.with_granules(|all| all.get(index).ok_or(Error::Revoked)?.take_frame())?;
    let bytes = frame.bytes_mut()?;
    body.observer.during(Phase::Receive, || {
        ranges.try_for_each(|range| reader.receive_raw(&mut bytes[range]))
    })?;
    region.with_granules(|granules| {
        let granule = granules.get(index).ok_or(Error::Revoked)?;
        granule.put_frame(frame);
        let root = body.offer.roots.get(index).cloned();
        root.map_or(Ok(()), |root| body.observer.during(Phase::Verify, || granule.install(root)))
    })
}

fn skip(reader: &mut LinkReader, bytes: usize) -> Result<(), Error> {
    let mut scrap = vec![0; bytes.min(SKIPPED_BYTES)];
    Ok(pieces(0, bytes, SKIPPED_BYTES)
        .try_for_each(|(.., part)| reader.receive_raw(&mut scrap[..part.len()]))?)
}
