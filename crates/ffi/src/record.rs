//! Reading and checking the latest record.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use sealmem_golden::{Error, Fields, Record, Value};

use crate::{Failure, MODELS, SEALMEM_ABSENT, SEALMEM_FAILED, SealmemModel, guard, pointers};

/// In place of an operation's index: the record's own fields.
pub const SEALMEM_RECORD: u32 = 4_294_967_295;

/// The index that a failed `sealmem_find` gives. Every function refuses it.
pub const SEALMEM_NO_OPERATION: u32 = 4_294_967_294;

/// How many operations the latest record has. Their indices start at 0.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_operations(
    model: *const SealmemModel,
    count: Option<&mut MaybeUninit<u32>>,
) -> i32 {
    guard(|| {
        let count = pointers::output("count", count, 0)?;
        *count = MODELS.with(model, |model| index(model.latest()?.operations().len()))?;
        Ok(())
    })
}

/// Finds the first operation, at index `start` or later, that has every "FIELD=VALUE" of `query`, such as
/// "op=transfer direction=write level=0". A number is decimal or has "0x", and a flag is "true", "false",
/// "1" or "0". If there is none, it returns `SEALMEM_ABSENT`. A field or a value that no operation can
/// have is `SEALMEM_INVALID`, as is a `start` above the number of operations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_find(
    model: *const SealmemModel,
    query: *const c_char,
    start: u32,
    operation: Option<&mut MaybeUninit<u32>>,
) -> i32 {
    guard(|| {
        let operation = pointers::output("operation", operation, SEALMEM_NO_OPERATION)?;
        // SAFETY: the crate's contract.
        let query = unsafe { pointers::string("query", query) }?;
        let found = MODELS
            .with(model, |handle| Ok(handle.latest()?.position(&query, start as usize)?))?;
        let none =
            || Failure::new(SEALMEM_ABSENT, format!("no operation from {start} on has `{query}`"));
        *operation = index(found.ok_or_else(none)?)?;
        Ok(())
    })
}

/// Gives a field that is a number, or 0 or 1 for a flag.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_get_number(
    model: *const SealmemModel,
    operation: u32,
    field: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
) -> i32 {
    guard(|| {
        let value = pointers::output("value", value, 0)?;
        // SAFETY: the crate's contract.
        let field = unsafe { pointers::string("field", field) }?;
        *value = with_fields(model, operation, |fields| {
            fields.number(&field)?.ok_or_else(|| null(&field))
        })?;
        Ok(())
    })
}

/// Gives a field whose name ends in "_bytes". The rest of a longer buffer is zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_get_bytes(
    model: *const SealmemModel,
    operation: u32,
    field: *const c_char,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        // SAFETY: the crate's contract.
        let field = unsafe { pointers::string("field", field) }?;
        let value = with_fields(model, operation, |fields| {
            fields.bytes(&field)?.map(<[u8]>::to_vec).ok_or_else(|| null(&field))
        })?;
        let too_short =
            || Failure::invalid(format!("`{field}` has {} bytes, not {length}", value.len()));
        buffer
            .get_mut(..value.len())
            .map(|start| start.copy_from_slice(&value))
            .ok_or_else(too_short)
    })
}

/// Gives any field as it is written in the JSON, without quotes. The text lasts until the model is next
/// stepped, or is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_get_text(
    model: *const SealmemModel,
    operation: u32,
    field: *const c_char,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> i32 {
    guard(|| {
        let text = pointers::output("text", text, c"".as_ptr())?;
        // SAFETY: the crate's contract.
        let field = unsafe { pointers::string("field", field) }?;
        *text = MODELS.with(model, |model| {
            match fields_of(model.latest()?, operation)?.get(&field)? {
                Value::Absent => Err(null(&field).into()),
                value => {
                    let text = value.to_string();
                    Ok(model.keep(&text))
                }
            }
        })?;
        Ok(())
    })
}

/// Gives the latest record as a line of JSON, with its newline. It lasts as long.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_get_json(
    model: *const SealmemModel,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> i32 {
    guard(|| {
        let text = pointers::output("text", text, c"".as_ptr())?;
        let mut line = Vec::new();
        let failed = |error| Failure::new(SEALMEM_FAILED, error);
        *text = MODELS.with(model, |model| {
            model.latest()?.write_json_line(&mut line).map_err(failed)?;
            Ok(model.keep(&String::from_utf8_lossy(&line)))
        })?;
        Ok(())
    })
}

/// Compares a design's number with a field. After `SEALMEM_MISMATCH` the last error has the record, the
/// address, the level, the field and both values. A field of another type is `SEALMEM_INVALID`, and a null
/// one `SEALMEM_ABSENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_check_number(
    model: *const SealmemModel,
    operation: u32,
    field: *const c_char,
    actual: u64,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let field = unsafe { pointers::string("field", field) }?;
        with_fields(model, operation, |fields| fields.check(&field, Value::Word(actual)))
    })
}

/// Compares a design's bytes with a field, in the same way. Any `length` but the field's is
/// `SEALMEM_INVALID`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_check_bytes(
    model: *const SealmemModel,
    operation: u32,
    field: *const c_char,
    bytes: *const u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let field = unsafe { pointers::string("field", field) }?;
        // SAFETY: the crate's contract.
        let actual = unsafe { pointers::bytes(bytes, length) }?;
        with_fields(model, operation, |fields| fields.check(&field, Value::Bytes(actual.to_vec())))
    })
}

pub(crate) fn index(position: usize) -> Result<u32, Failure> {
    let too_many = || Failure::new(SEALMEM_FAILED, "the record has too many operations to index");
    u32::try_from(position).ok().filter(|index| *index < SEALMEM_NO_OPERATION).ok_or_else(too_many)
}

fn null(field: &str) -> Error {
    Error::Absent(field.to_owned())
}

fn with_fields<R>(
    model: *const SealmemModel,
    operation: u32,
    read: impl FnOnce(&Fields) -> Result<R, Error>,
) -> Result<R, Failure> {
    MODELS.with(model, |model| Ok(read(fields_of(model.latest()?, operation)?)?))
}

fn fields_of(record: &Record, operation: u32) -> Result<&Fields, Failure> {
    if operation == SEALMEM_RECORD {
        return Ok(record.fields());
    }
    record.operations().get(operation as usize).ok_or_else(|| {
        let count = record.operations().len();
        Failure::invalid(format!("the record has {count} operations, so no operation {operation}"))
    })
}
