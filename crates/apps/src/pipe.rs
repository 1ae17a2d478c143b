//! Messages between a process and the workers that it started, which are the same program.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(postcard::to_stdvec(value).map_err(io::Error::other)?)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes).map_err(|_| Error::Unexpected("a malformed message"))
}

pub(crate) fn write(pipe: &mut impl Write, value: &impl Serialize) -> Result<(), Error> {
    let bytes = encode(value)?;
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(&bytes)?;
    Ok(pipe.flush()?)
}

pub(crate) fn read<T: DeserializeOwned>(pipe: &mut impl Read) -> Result<T, Error> {
    decode(&read_bytes(pipe)?)
}

/// Reads one length-prefixed message. It allocates only for the bytes that come, whatever length is claimed.
pub(crate) fn read_bytes(pipe: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    let mut bytes = Vec::new();
    pipe.read_exact(&mut length)?;
    pipe.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
