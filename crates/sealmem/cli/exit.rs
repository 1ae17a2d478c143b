//! How a command's verdict, its failures and a signal come to one exit code.

use crate::cli::failure::{Failure, Status};
use crate::cli::{interrupt, output};

/// Prints the error, and gives its exit code.
pub(crate) fn report_failure(Failure { status, message }: Failure) -> Status {
    if !(interrupt::happened() && message.contains(interrupt::INTERRUPTED_MESSAGE)) {
        output::remark("error", message);
    }
    // A signal explains a broken pipe or link, but never a wrong result.
    if interrupt::happened() && status != Status::CheckFailed {
        Status::Interrupted
    } else {
        status
    }
}

/// Prints each failure among `steps`, and gives the worst status of those and the `verdict`.
pub(crate) fn conclude(
    verdict: Status,
    steps: impl IntoIterator<Item = Result<(), Failure>>,
) -> Status {
    steps.into_iter().filter_map(Result::err).map(report_failure).fold(verdict, Status::or_worse)
}
