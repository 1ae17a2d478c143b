//! Checking a design by its results.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use sealmem_golden::{Ignored, Scoreboard};

use crate::handles::Handles;
use crate::{Failure, MODELS, SealmemModel, guard, outcome_of, pointers};

static SCOREBOARDS: Handles<SealmemScoreboard> = Handles::new("scoreboard");

/// Checks a design's responses and flushed memory, whatever the order of its transfers. After
/// `SEALMEM_MISMATCH` the last error has the record, the address, the level, the field and both values.
#[derive(Debug)]
pub struct SealmemScoreboard(Scoreboard);

/// Makes a scoreboard that waits for nothing, over a memory of zeros.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_scoreboard_new(
    scoreboard: Option<&mut MaybeUninit<*mut SealmemScoreboard>>,
) -> i32 {
    guard(|| {
        let handle = pointers::output("scoreboard", scoreboard, std::ptr::null_mut())?;
        *handle = SCOREBOARDS.add(SealmemScoreboard(Scoreboard::new()));
        Ok(())
    })
}

/// Frees a scoreboard.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_scoreboard_free(scoreboard: *mut SealmemScoreboard) -> i32 {
    guard(|| SCOREBOARDS.remove(scoreboard))
}

/// Leaves some data unchecked in the answers that it expects from now on: "blank-reads", of lines that were
/// never written, or "failed-data", of requests that fail. Their outcomes are still checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_scoreboard_ignore(
    scoreboard: *mut SealmemScoreboard,
    name: *const c_char,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let ignored = match &*unsafe { pointers::string("name", name) }? {
            "blank-reads" => Ignored::BlankReads,
            "failed-data" => Ignored::FailedData,
            other => {
                return Err(Failure::invalid(format!(
                    "it can ignore blank-reads and failed-data, not `{other}`"
                )));
            }
        };
        SCOREBOARDS.with(scoreboard, |handle| {
            handle.0.ignore(ignored);
            Ok(())
        })
    })
}

/// Lets requests that are in flight together take effect in any order, unless they share an `id`. Call it before the
/// model's first step. `sealmem_check_flushed` then makes the model follow the order that the design's memory shows.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_accept_any_order(
    scoreboard: *mut SealmemScoreboard,
    model: *mut SealmemModel,
) -> i32 {
    guard(|| {
        with_both(scoreboard, model, |scoreboard, model| {
            Ok(scoreboard.accept_any_order(&mut model.model)?)
        })
    })
}

/// Gives what no step of `model` has reached, such as "an overflow on level 0", each on a line of its own.
/// The text lasts until the model is next stepped, or is freed.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_unreached(
    model: *mut SealmemModel,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> i32 {
    guard(|| {
        let text = pointers::output("text", text, c"".as_ptr())?;
        *text = MODELS.with(model, |handle| {
            let goals = Vec::from_iter(handle.model.unreached().iter().map(ToString::to_string));
            Ok(handle.keep(&goals.join("\n")))
        })?;
        Ok(())
    })
}

/// Waits for the design to answer as the model's latest step did, under the transaction `id`. Answers
/// that share an `id` must come in order.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_expect(
    scoreboard: *mut SealmemScoreboard,
    model: *const SealmemModel,
    id: u64,
) -> i32 {
    guard(|| {
        with_both(scoreboard, model, |scoreboard, model| {
            model.latest().map(|record| scoreboard.expect(id, record))
        })
    })
}

/// Checks the design's answer under `id`: an outcome such as `SEALMEM_OK`, and its bytes. They have the
/// length of the model's, and may be null if `length` is 0. If a request for bytes failed, they must be
/// none or zeros. They are ignored for a request that gives none, like a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_check_response(
    scoreboard: *mut SealmemScoreboard,
    id: u64,
    outcome: i32,
    bytes: *const u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let data = unsafe { pointers::bytes(bytes, length) }?;
        SCOREBOARDS.with(scoreboard, |handle| {
            Ok(handle.0.check_response(id, outcome_of(outcome)?, data)?)
        })
    })
}

/// Notes that the design's memory now holds these 64 bytes at `address`. Only the last write to each line
/// counts. Tell it of a change through the back door too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_observe_write(
    scoreboard: *mut SealmemScoreboard,
    address: u64,
    bytes: *const u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let content = pointers::line(unsafe { pointers::bytes(bytes, length) }?)?;
        let line = pointers::line_at(address);
        SCOREBOARDS
            .with(scoreboard, |handle| line.map(|line| handle.0.observe_write(line, &content)))
    })
}

/// The same for the word of the side band that travels with that line.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_observe_side_band(
    scoreboard: *mut SealmemScoreboard,
    address: u64,
    word: u64,
) -> i32 {
    guard(|| {
        let line = pointers::line_at(address);
        SCOREBOARDS
            .with(scoreboard, |handle| line.map(|line| handle.0.observe_side_band(line, word)))
    })
}

/// Checks that every request was answered. It needs no flush, so it can end a test of an attack.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_check_answered(scoreboard: *const SealmemScoreboard) -> i32 {
    guard(|| SCOREBOARDS.with(scoreboard, |handle| Ok(handle.0.check_answered()?)))
}

/// Checks that every request was answered, and that the observed writes add up to the model's memory. The
/// model's latest step must be a flush.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_check_flushed(
    scoreboard: *const SealmemScoreboard,
    model: *const SealmemModel,
) -> i32 {
    guard(|| {
        with_both(scoreboard, model, |scoreboard, handle| {
            scoreboard.follow_order(&mut handle.model)?;
            Ok(scoreboard.check_flushed(&handle.model)?)
        })
    })
}

/// Locks the scoreboard and the model for one call. They are always locked in the same order, so
/// that two calls cannot deadlock.
fn with_both(
    scoreboard: *const SealmemScoreboard,
    model: *const SealmemModel,
    operation: impl FnOnce(&mut Scoreboard, &mut SealmemModel) -> Result<(), Failure>,
) -> Result<(), Failure> {
    SCOREBOARDS
        .with(scoreboard, |handle| MODELS.with(model, |model| operation(&mut handle.0, model)))
}
