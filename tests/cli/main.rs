//! The real binary, run as a user would run it.

#![cfg(test)]

mod check;
mod compare;
mod cores;
mod crash;
#[cfg(unix)]
mod docs;
mod dump;
mod dump_trees;
mod emit;
mod faults;
mod forest;
mod fuzzed;
mod lost_work;
mod manual;
mod migrate;
mod modelled;
mod outputs;
mod outside_traces;
mod pages;
mod ramulator;
mod recover;
mod relay;
mod replay;
mod reports;
mod reproduce;
#[cfg(unix)]
mod signals;
mod steps;
mod store;
mod store_format;
mod stored_formats;
mod sweep;
mod tables;
mod trace;
mod vectors;

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_sealmem");

/// A fresh folder in which commands run.
struct Folder(TempDir);

/// What a command printed.
struct Printed {
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// All that is in it, hidden or not, in order.
    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// `line` is arguments with spaces between them.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    #[track_caller]
    fn run(&self, line: &str, exit_code: i32) -> Printed {
        expect(&mut self.command(line), exit_code)
    }
}

#[track_caller]
fn expect(command: &mut Command, exit_code: i32) -> Printed {
    let output = command.assert().code(exit_code).get_output().clone();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Printed { out, err }
}

impl Printed {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    /// Checks that there is no result, and an error with all of `parts`.
    #[track_caller]
    fn is_error_with(&self, parts: &[&str]) {
        assert_eq!(self.out, "");
        parts
            .iter()
            .for_each(|part| assert!(self.err.contains(part), "no `{part}` in: {}", self.err));
    }
}

/// A file of the repository.
fn ours(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
