//! A file, or any stream of bytes, over a connection.
//!
//! It goes in parts that are labelled from 0, and an empty part ends it. The receiver answers each with an empty
//! message once it has stored it, so neither end holds more than a few.

use std::io::{Read, Write};

use mmt_forest::{Connection, Moving, Object, Outcome};

use crate::Error;

const PART_BYTES: u64 = 8 << 20;
/// The parts that may be sent and not yet stored.
const WINDOW: u64 = 4;
const MAX_TRIES: u32 = 5;

/// Sends all of `input`, and returns how much that was once the receiver has stored it. It tells `progress` the
/// bytes of each part.
///
/// # Errors
/// If `input` or the connection fails, or one part is refused five times.
pub fn send(
    connection: &Connection,
    mut input: impl Read,
    mut progress: impl FnMut(u64),
) -> Result<u64, Error> {
    let mut buffer = Vec::new();
    let mut total = 0;
    let mut stored = 0;
    let mut last = None;
    for label in 0.. {
        buffer.clear();
        let bytes = input.by_ref().take(PART_BYTES).read_to_end(&mut buffer)? as u64;
        let mut part = connection.allocate(bytes)?;
        part.write(0, &buffer)?;
        // The part before may have to go again, and must not come after this one.
        if let Some((moving, label)) = last.take() {
            finish(connection, moving, label)?;
        }
        let moving = connection.send(part, label);
        if bytes == 0 {
            finish(connection, moving, label)?;
            for unanswered in stored..=label {
                next(connection, unanswered)?;
            }
            return Ok(total);
        } else if label - stored == WINDOW - 1 {
            next(connection, stored)?;
            stored += 1;
        }
        last = Some((moving, label));
        total += bytes;
        progress(bytes);
    }
    Ok(total)
}

/// Writes all that is [sent](send) to `output`, and returns how much that was. It tells `progress` the bytes of
/// each part. At the end it calls `keep`, and only if that works does the sender hear that all is stored.
///
/// # Errors
/// If `output`, `keep` or the connection fails. What was written is then a genuine start of the stream.
pub fn receive<W: Write>(
    connection: &Connection,
    mut output: W,
    mut progress: impl FnMut(u64),
    keep: impl FnOnce(W) -> std::io::Result<()>,
) -> Result<u64, Error> {
    let answer = |label| finish(connection, connection.send(connection.allocate(0)?, label), label);
    let mut buffer = Vec::new();
    let mut total = 0;
    let mut label = 0;
    while let part = next(connection, label)?
        && !part.is_empty()
    {
        buffer.resize(part.len() as usize, 0);
        part.read(0, &mut buffer)?;
        // The pool has room for the next part while this one is stored.
        drop(part);
        output.write_all(&buffer)?;
        answer(label)?;
        total += buffer.len() as u64;
        label += 1;
        progress(buffer.len() as u64);
    }
    output.flush().and_then(|()| keep(output))?;
    // It is stored, whether or not the sender gets to hear of it.
    let _ = answer(label);
    Ok(total)
}

fn next(connection: &Connection, label: u64) -> Result<Object, Error> {
    match connection.receive()? {
        message if message.label() == label => Ok(message.into_object()),
        _ => Err(Error::Unexpected("a part out of turn")),
    }
}

/// Waits for `moving`, and sends it again each time that it comes back.
fn finish(connection: &Connection, mut moving: Moving, label: u64) -> Result<(), Error> {
    use mmt_forest::Error::{Cancelled, Refused};
    for _ in 1..MAX_TRIES {
        moving = match moving.wait() {
            Outcome::Stayed(part, Refused(_) | Cancelled) => connection.send(part, label),
            outcome => return Ok(outcome.into_result()?),
        };
    }
    Ok(moving.wait().into_result()?)
}
