//! Status codes, the last error, and the guard that no panic passes.

use std::cell::RefCell;
use std::ffi::c_char;
use std::panic::{self, AssertUnwindSafe};

use sealmem_golden::{Error, StepOutcome};

use crate::pointers::terminated;

/// The version of this interface. It rises when something is added; nothing is removed or changed.
pub const SEALMEM_ABI_VERSION: u32 = 3;

/// The request was served, or the check held.
pub const SEALMEM_OK: i32 = 0;
/// A step's outcome: memory failed a check, and the model is now locked.
pub const SEALMEM_VIOLATION: i32 = 1;
/// A step's outcome: a counter has no fresh value left, and the model is now locked.
pub const SEALMEM_EXHAUSTED: i32 = 2;
/// A step's outcome: an earlier step locked the model.
pub const SEALMEM_LOCKED: i32 = 3;
/// A step's outcome: the scheme has no recovery from a crash.
pub const SEALMEM_UNRECOVERABLE: i32 = 4;
/// The design under test differs from the model.
pub const SEALMEM_MISMATCH: i32 = 32;
/// The field is null in this record, so there is nothing to give or compare; or nothing was found.
pub const SEALMEM_ABSENT: i32 = 33;
/// The controller cannot take that request or step now. Nothing was changed.
pub const SEALMEM_BUSY: i32 = 34;
/// An argument or a setting is wrong, or the call makes no sense now. Nothing was changed, except that a refused
/// step leaves no latest record.
pub const SEALMEM_INVALID: i32 = 64;
/// The host failed: its memory, or the creation of a log. A step that returns this has no record.
pub const SEALMEM_FAILED: i32 = 65;
/// The library has a bug. The handles of that call can only be freed.
pub const SEALMEM_PANIC: i32 = 66;
/// The step was made and its outcome is `SEALMEM_OK`, but the log could not be written and has ended.
pub const SEALMEM_LOG_FAILED: i32 = 67;

const OUTCOMES: [(i32, StepOutcome); 5] = [
    (SEALMEM_OK, StepOutcome::Ok),
    (SEALMEM_VIOLATION, StepOutcome::Violation),
    (SEALMEM_EXHAUSTED, StepOutcome::Exhausted),
    (SEALMEM_LOCKED, StepOutcome::Locked),
    (SEALMEM_UNRECOVERABLE, StepOutcome::Unrecoverable),
];

thread_local! {
    static LAST_ERROR: RefCell<String> = RefCell::default();
    static GIVEN_OUT: RefCell<String> = RefCell::default();
}

/// The library's `SEALMEM_ABI_VERSION`. It serves a caller whose own is no greater.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_abi_version() -> u32 {
    SEALMEM_ABI_VERSION
}

/// Why this thread's latest call that did not return `SEALMEM_OK` did not. It is never null. It lasts
/// until this function is called on that thread after another failure.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_last_error() -> *const c_char {
    let give = || {
        let text = LAST_ERROR.try_with(|last| terminated(&last.borrow())).ok()?;
        let keep = |given: &RefCell<String>| {
            if *given.borrow() != text {
                given.replace(text);
            }
            given.borrow().as_ptr().cast()
        };
        GIVEN_OUT.try_with(keep).ok()
    };
    panic::catch_unwind(give).ok().flatten().unwrap_or(c"".as_ptr())
}

/// Any status but `SEALMEM_OK`, and why.
#[derive(Debug)]
pub(crate) struct Failure {
    status: i32,
    message: String,
}

impl Failure {
    pub(crate) fn new(status: i32, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(SEALMEM_INVALID, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use sealmem_engine::Error::{Backend, Config, OutOfRange};
        let status = match error {
            Error::Mismatch(_) => SEALMEM_MISMATCH,
            Error::Absent(_) => SEALMEM_ABSENT,
            Error::Usage(_) | Error::Engine(Backend(_) | Config(_) | OutOfRange { .. }) => {
                SEALMEM_INVALID
            }
            _ => SEALMEM_FAILED,
        };
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        Self::new(status, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

pub(crate) fn status_of(outcome: StepOutcome) -> i32 {
    OUTCOMES
        .iter()
        .find(|(_, known)| *known == outcome)
        .map_or(SEALMEM_FAILED, |(status, _)| *status)
}

pub(crate) fn outcome_of(status: i32) -> Result<StepOutcome, Failure> {
    let problem =
        || format!("{status} is no outcome; give SEALMEM_OK, SEALMEM_VIOLATION or the like");
    OUTCOMES
        .iter()
        .find(|(known, _)| *known == status)
        .map(|(_, outcome)| *outcome)
        .ok_or_else(|| Failure::invalid(problem()))
}

/// Runs the body of an entry point. A panic poisons the locks of the handles in use, so nothing sees
/// what it left half done.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> i32 {
    let result = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Failure::new(SEALMEM_PANIC, format!("sealmem has a bug; please report it: {text}")))
    });
    let Err(Failure { status, message }) = result else { return SEALMEM_OK };
    // A call from a destructor at the end of a thread has nowhere to leave its message.
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::handles::Handles;

    #[test]
    fn a_panic_becomes_a_status_and_spoils_only_its_handle() {
        let handles = Handles::new("thing");
        let [spoiled, other] = [1, 2].map(|thing| handles.add(thing));
        assert_eq!(guard(|| handles.with(spoiled, |thing| panic!("thing {thing}"))), SEALMEM_PANIC);
        assert!(LAST_ERROR.with_borrow(|text| text.ends_with("report it: thing 1")));
        assert_eq!(guard(|| handles.with(spoiled, |_| Ok(()))), SEALMEM_PANIC);
        assert_eq!(guard(|| handles.with(other, |_| Ok(()))), SEALMEM_OK);
        assert_eq!(guard(|| handles.remove(spoiled)), SEALMEM_OK);
    }
}
