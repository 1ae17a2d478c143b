//! A finished handshake whose peer has yet to say who it is.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::enrolment::Answer;
use crate::keys::PublicKey;
use crate::{Error, Link, LinkReader, LinkWriter, Peer, Refusal};

/// The size limit of an attestation message. The list of revoked machines has a larger one.
const MAX_MESSAGE_BYTES: usize = 1024;

pub(crate) struct Session {
    pub(crate) peer_key: PublicKey,
    /// A value that both ends have, and no other session does.
    pub(crate) binding: [u8; 32],
    pub(super) reader: LinkReader,
    pub(super) writer: LinkWriter,
}

impl Session {
    pub(crate) fn send(&mut self, message: &impl Serialize) -> Result<(), Error> {
        self.writer.send(&postcard::to_stdvec(message).map_err(|_| Error::Malformed)?)?;
        self.writer.flush()
    }

    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        self.receive_up_to(MAX_MESSAGE_BYTES)
    }

    pub(crate) fn receive_up_to<T: DeserializeOwned>(&mut self, bytes: usize) -> Result<T, Error> {
        match postcard::take_from_bytes(self.reader.receive(bytes)?) {
            Ok((message, [])) => Ok(message),
            _ => Err(Error::Malformed),
        }
    }

    pub(crate) fn receive_answer<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        self.receive::<Answer<T>>()?.into_result().map_err(Error::Refused)
    }

    /// Sends `refusal` to the peer, if it is still there, and returns it as an error.
    pub(crate) fn refuse(&mut self, refusal: Refusal) -> Error {
        let _ = self.send(&Answer::<()>::Err(refusal));
        Error::Untrusted(refusal)
    }

    pub(crate) fn into_link(self, peer: Peer) -> Link {
        Link { peer, reader: self.reader, writer: self.writer }
    }
}
