//! The two bodies that delegation is measured against.

use std::ops::Range;

use super::closure::{receive_frames, send_frames};
use super::{Body, Carrier};
use crate::attest::{LinkReader, LinkWriter};
use crate::forest::{Frame, pieces};
use crate::monitor::{Region, Sealed};
use crate::wire::malformed;
use crate::{Error, Phase, Refusal};

/// The secure channel's frame size. One frame stays in the host's L2 cache from the engine to the socket.
const SECURE_FRAME_BYTES: usize = 128 << 10;

/// The object's bytes, with no protection.
pub(super) struct Plain;

/// The object's bytes in sealed frames.
pub(super) struct Secure;

impl Carrier for Plain {
    fn seal(&self, region: &Region) -> Result<Sealed, Error> {
        region.seal()
    }

    fn bytes(&self, body: &Body<'_>) -> u64 {
        body.offer.bytes
    }

    fn send(
        &self,
        body: &Body<'_>,
        writer: &mut LinkWriter,
        _: &Region,
        frames: Vec<Frame>,
    ) -> Result<(), Error> {
        send_frames(body, writer, frames, |granule| used_part(body, granule))
    }

    fn receive(
        &self,
        body: &Body<'_>,
        reader: &mut LinkReader,
        region: Result<&Region, Refusal>,
    ) -> Result<Result<(), Refusal>, Error> {
        receive_frames(body, reader, region, |granule| used_part(body, granule))
    }
}

impl Carrier for Secure {
    fn seal(&self, _: &Region) -> Result<Sealed, Error> {
        Ok(Sealed::default())
    }

    fn bytes(&self, body: &Body<'_>) -> u64 {
        secure_frames(body).map(|part| (part.len() + LinkWriter::FRAME_OVERHEAD_BYTES) as u64).sum()
    }

    fn send(
        &self,
        body: &Body<'_>,
        writer: &mut LinkWriter,
        region: &Region,
        _: Vec<Frame>,
    ) -> Result<(), Error> {
        let observer = body.observer;
        for part in secure_frames(body) {
            let read = |frame: &mut [u8]| {
                let read =
                    observer.during(Phase::MemoryRead, || region.read(part.start as u64, frame));
                read.inspect(|()| observer.begin(Phase::Encrypt))
            };
            let sealed = writer.seal_with(part.len(), read)?;
            observer.end(Phase::Encrypt);
            observer.during(Phase::Send, || sealed.send())?;
        }
        Ok(())
    }

    fn receive(
        &self,
        body: &Body<'_>,
        reader: &mut LinkReader,
        region: Result<&Region, Refusal>,
    ) -> Result<Result<(), Refusal>, Error> {
        let observer = body.observer;
        let change = |change: &dyn Fn(&Region) -> Result<(), Error>| {
            observer
                .during(Phase::MemoryWrite, || change(region?).map_err(|error| Refusal::of(&error)))
        };
        let mut verdict = change(&Region::clear);
        for part in secure_frames(body) {
            let sealed = observer.during(Phase::Receive, || reader.fetch(part.len()))?;
            let frame = observer.during(Phase::Decrypt, || sealed.open())?;
            if frame.len() != part.len() {
                return Err(malformed());
            }
            verdict =
                verdict.and_then(|()| change(&|region| region.write(part.start as u64, frame)));
        }
        Ok(verdict)
    }
}

fn used_part(body: &Body<'_>, granule: usize) -> Vec<Range<usize>> {
    let each = body.shape.data_bytes as u64;
    let left = body.offer.bytes.saturating_sub(granule as u64 * each);
    Vec::from_iter(Some(0..left.min(each) as usize))
}

fn secure_frames(body: &Body<'_>) -> impl Iterator<Item = Range<usize>> + use<> {
    pieces(0, body.offer.bytes as usize, SECURE_FRAME_BYTES).map(|(.., part)| part)
}
