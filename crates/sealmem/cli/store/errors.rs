//! A store's errors in the command's terms.

use std::io::ErrorKind;

use sealmem::store::Error;

use super::{StoreArgs, key};
use crate::cli::failure::{Failure, Status};

impl StoreArgs {
    /// Gives `error` its exit code, the names of the files that it is about, and a remedy.
    pub(super) fn explain(&self, error: Error) -> Failure {
        let file = self.file.display();
        let anchor = self.anchor.display();
        let about = match &error {
            Error::NoAnchor | Error::BadAnchor | Error::AnchorTaken | Error::Anchor(_) => {
                anchor.to_string()
            }
            Error::WrongKey | Error::ConstantKey => match &self.key_file {
                Some(key) => format!("{file} with {}", key.display()),
                None => format!("{file} with {}", key::VARIABLE),
            },
            Error::Altered { .. }
            | Error::NotAStore
            | Error::Busy
            | Error::Io(_)
            | Error::Size { .. } => file.to_string(),
            _ => format!("{file} with {anchor}"),
        };
        let (status, remedy) = match &error {
            Error::Io(source) | Error::Anchor(source) => match source.kind() {
                ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
                    (Some(Status::BadInput), "; check the path")
                }
                ErrorKind::AlreadyExists => (Some(Status::BadInput), "; choose another name"),
                _ => (None, ""),
            },
            Error::InDoubt { .. } => (None, ". `store write STORE /dev/null --at 0` settles it"),
            Error::Altered { offset: Some(_), .. } => {
                (None, ", or save the rest with `store copy --salvage`")
            }
            Error::ConstantKey => (
                None,
                ". `store keygen` makes a key, and `store copy --to-key-file` moves a store to it",
            ),
            _ => (None, ""),
        };
        let failure = Failure::from(error).within(about);
        Failure { status: status.unwrap_or(failure.status), message: failure.message + remedy }
    }
}
