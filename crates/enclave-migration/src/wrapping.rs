//! Sending the content of pages, raw or in sealed frames.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::attest::{LinkReader, LinkWriter};
use crate::pages::{Pages, SPAN_PAGES};

/// How the content of pages crosses a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Wrapping {
    /// Sent unchanged, since it is ciphertext already. If the network alters it, it fails to verify.
    Raw,
    /// Sent in the link's sealed frames. This is slower, but gives the network no guess at a MAC.
    Framed,
}

impl Wrapping {
    /// Sends the parts of `array` that belong to `pages`. The array has an equal part for every page of a span.
    pub(crate) fn send(
        self,
        writer: &mut LinkWriter,
        pages: Pages,
        array: &[u8],
    ) -> Result<(), Error> {
        for run in pages.ranges(array.len() / SPAN_PAGES) {
            match self {
                Self::Raw => writer.send_raw(&array[run])?,
                Self::Framed => writer.send(&array[run])?,
            }
        }
        Ok(())
    }

    pub(crate) fn receive(
        self,
        reader: &mut LinkReader,
        pages: Pages,
        array: &mut [u8],
    ) -> Result<(), Error> {
        for run in pages.ranges(array.len() / SPAN_PAGES) {
            match self {
                Self::Raw => reader.receive_raw(&mut array[run])?,
                Self::Framed => match reader.receive(run.len())? {
                    frame if frame.len() == run.len() => array[run].copy_from_slice(frame),
                    _ => return Err(Error::Protocol),
                },
            }
        }
        Ok(())
    }
}
