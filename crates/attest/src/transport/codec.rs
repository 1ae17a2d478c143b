//! A protocol's frames: a version byte, and then a message in postcard's encoding.

use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::{Zeroize, Zeroizing};

use crate::{Error, Link, LinkReader, LinkWriter};

/// The frames of one protocol. They may hold keys, so each copy of their bytes is wiped.
pub trait Message: Serialize + DeserializeOwned {
    /// The protocol's version. It changes whenever the encoding or the meaning of any frame does.
    const VERSION: u8;

    /// Encodes the message, after its version byte.
    ///
    /// # Errors
    /// If postcard cannot encode it.
    fn encode(&self) -> Result<Zeroizing<Vec<u8>>, Error> {
        encode_after(&[Self::VERSION], self)
    }

    /// The message that is all of `bytes`.
    ///
    /// # Errors
    /// If they are of another version, or malformed.
    fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let (&theirs, rest) = bytes.split_first().ok_or(Error::Malformed)?;
        if theirs != Self::VERSION {
            return Err(Error::Version { ours: Self::VERSION, theirs });
        }
        match postcard::take_from_bytes(rest) {
            Ok((message, [])) => Ok(message),
            _ => Err(Error::Malformed),
        }
    }

    /// Adds it to what `writer` sends at its next flush.
    ///
    /// # Errors
    /// If the link fails.
    fn write(&self, writer: &mut LinkWriter) -> Result<(), Error> {
        writer.send(&self.encode()?)
    }

    /// Sends it at once.
    ///
    /// # Errors
    /// If the link fails.
    fn send(&self, writer: &mut LinkWriter) -> Result<(), Error> {
        self.write(writer)?;
        writer.flush()
    }

    /// Receives the next message from `reader`.
    ///
    /// # Errors
    /// If the link fails, and as for [`decode`](Self::decode).
    fn receive(reader: &mut LinkReader) -> Result<Self, Error> {
        let bytes = reader.receive(Link::MAX_FRAME_BYTES)?;
        let message = Self::decode(bytes);
        bytes.zeroize();
        message
    }
}

/// `prefix`, and then `value` in postcard's encoding. Its room is made first, since growing would leave secrets behind in
/// freed memory.
///
/// # Errors
/// If postcard cannot encode it.
pub fn encode_after(prefix: &[u8], value: &impl Serialize) -> Result<Zeroizing<Vec<u8>>, Error> {
    let size = postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default());
    let mut bytes = Zeroizing::new(vec![0; prefix.len() + size.map_err(|_| Error::Malformed)?]);
    bytes[..prefix.len()].copy_from_slice(prefix);
    postcard::to_slice(value, &mut bytes[prefix.len()..]).map_err(|_| Error::Malformed)?;
    Ok(bytes)
}
