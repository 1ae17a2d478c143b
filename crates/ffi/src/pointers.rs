//! The caller's strings, buffers and outputs.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::slice;

use sealmem_engine::{LINE_BYTES, Line, LineAddr};

use crate::Failure;

/// Sets the output called `name` to `nothing`, so that it is defined whatever fails later.
pub(crate) fn output<'a, T>(
    name: &str,
    place: Option<&'a mut MaybeUninit<T>>,
    nothing: T,
) -> Result<&'a mut T, Failure> {
    Ok(place.ok_or_else(|| null(name))?.write(nothing))
}

/// Writes an output that may be the same place as another, which two references must not be.
///
/// # Safety
/// `place` is null or has room for a `T`.
pub(crate) unsafe fn give<T>(name: &str, place: *mut T, value: T) -> Result<(), Failure> {
    if place.is_null() {
        return Err(null(name));
    }
    // SAFETY: it is not null, so by the contract it has room.
    unsafe { place.write(value) };
    Ok(())
}

/// A copy of the string called `name`.
///
/// # Safety
/// `pointer` is null or ends in a zero.
pub(crate) unsafe fn string(name: &str, pointer: *const c_char) -> Result<String, Failure> {
    if pointer.is_null() {
        return Err(null(name));
    }
    // SAFETY: it is not null, so by the contract it ends in a zero.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map(str::to_owned).map_err(|_| Failure::invalid(format!("`{name}` is not UTF-8")))
}

/// The caller's buffer, to read.
///
/// # Safety
/// `pointer` is null, or has `length` bytes that nothing changes during `'a`.
pub(crate) unsafe fn bytes<'a>(pointer: *const u8, length: u32) -> Result<&'a [u8], Failure> {
    match checked_length(pointer, length)? {
        0 => Ok(&[]),
        // SAFETY: it is not null, so by the contract it has that many bytes.
        length => Ok(unsafe { slice::from_raw_parts(pointer, length) }),
    }
}

/// The caller's buffer, filled with zeros.
///
/// # Safety
/// `pointer` is null, or has room for `length` bytes that nothing else uses during `'a`.
pub(crate) unsafe fn buffer<'a>(pointer: *mut u8, length: u32) -> Result<&'a mut [u8], Failure> {
    match checked_length(pointer, length)? {
        0 => Ok(&mut []),
        // SAFETY: it is not null, so by the contract it has room. The zeros initialise it.
        length => unsafe {
            pointer.write_bytes(0, length);
            Ok(slice::from_raw_parts_mut(pointer, length))
        },
    }
}

/// Checks a buffer's pointer, and that its length is at most a line. SystemVerilog always passes
/// 512 bits, so no accepted length can overrun its buffer.
fn checked_length(pointer: *const u8, length: u32) -> Result<usize, Failure> {
    match length as usize {
        1.. if pointer.is_null() => Err(null("bytes")),
        length @ ..=LINE_BYTES => Ok(length),
        _ => Err(Failure::invalid(format!("a buffer has at most 64 bytes, not {length}"))),
    }
}

/// `bytes`, if they are a whole line.
pub(crate) fn line(bytes: &[u8]) -> Result<Line, Failure> {
    let whole = <[u8; LINE_BYTES]>::try_from(bytes).map(Line::from);
    whole.map_err(|_| Failure::invalid(format!("a line has 64 bytes, not {}", bytes.len())))
}

/// Fills `buffer`, which must be a whole line.
pub(crate) fn give_line(buffer: &mut [u8], content: &Line) -> Result<(), Failure> {
    line(buffer).map(|_| buffer.copy_from_slice(content.as_bytes()))
}

/// The line that begins at `address`.
pub(crate) fn line_at(address: u64) -> Result<LineAddr, Failure> {
    let line = LineAddr::containing(address);
    if line.address() == address {
        return Ok(line);
    }
    Err(Failure::invalid(format!(
        "a line begins at a multiple of 64, like {line}, not at {address:#x}"
    )))
}

/// `text` as C wants it, with one zero at its end.
pub(crate) fn terminated(text: &str) -> String {
    text.replace('\0', "\\0") + "\0"
}

fn null(name: &str) -> Failure {
    Failure::invalid(format!("`{name}` is a null pointer"))
}
