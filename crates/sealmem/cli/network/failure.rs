//! The exit code for each error of the network.

use sealmem::papers::network::apps;
use sealmem::{attest, forest, migration};

use crate::cli::failure::{Failure, Status};

impl From<attest::Error> for Failure {
    fn from(error: attest::Error) -> Self {
        use attest::Error::{
            BadFile, Forged, InUse, Listen, Refused, UnknownAuthority, Untrusted, Version,
        };
        match error {
            Refused(attest::Refusal::Unavailable) => Self::trouble(error),
            Refused(attest::Refusal::OtherSoftware)
            | Untrusted(attest::Refusal::OtherSoftware)
            | Version { .. } => Self::bad_input(error),
            Refused(_) | Untrusted(_) | UnknownAuthority | Forged => {
                Self::of(Status::CheckFailed, &error)
            }
            BadFile { .. } | InUse(_) => Self::bad_input(error),
            Listen { .. } => Self::trouble(format!("{error}; give --listen another address")),
            _ => Self::trouble(error),
        }
    }
}

impl From<forest::Error> for Failure {
    fn from(error: forest::Error) -> Self {
        use forest::Error::{Config, Engine, Link, Mismatch, Refused, WrongEnclave};
        match error {
            Link(error) => error.into(),
            Refused(forest::Refusal::BadClosure)
            | WrongEnclave(_)
            | Engine(sealmem::Error::Integrity(_)) => Self::of(Status::CheckFailed, &error),
            Config(_) | Mismatch(_) => Self::bad_input(error),
            _ => Self::trouble(error),
        }
    }
}

impl From<migration::Error> for Failure {
    fn from(error: migration::Error) -> Self {
        use migration::Error::{BadPage, Config, Engine, Link, Lost};
        let is_violation =
            |cause: &_| matches!(cause, BadPage { .. } | Engine(sealmem::Error::Integrity(_)));
        match error {
            Link(error) => error.into(),
            Config(_) => Self::bad_input(error),
            _ if is_violation(if let Lost(cause) = &error { cause } else { &error }) => {
                Self { status: Status::CheckFailed, message: error.to_string() }
            }
            _ => Self::trouble(error),
        }
    }
}

impl From<apps::Error> for Failure {
    fn from(error: apps::Error) -> Self {
        match error {
            apps::Error::Forest(error) => error.into(),
            apps::Error::Migration(error) => error.into(),
            apps::Error::WrongBytes(_) => Self::of(Status::CheckFailed, &error),
            apps::Error::Setting(_) | apps::Error::Input { .. } => Self::bad_input(error),
            _ => Self::trouble(error),
        }
    }
}
