//! The folder of results. Each file is versioned JSON, and appears whole or not at all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::short_id;
use super::{Error, Parameter};
use crate::stage_in;

const VERSION: u64 = 1;
const MANIFEST: &str = "sweep.json";

/// What the plan asked for, so that a merge needs neither the plan nor the traces.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) traces: Vec<Weighted>,
    pub(super) schemes: Vec<String>,
    pub(super) baseline: String,
    pub(super) settings: serde_json::Map<String, Value>,
    pub(super) parameters: Vec<Parameter>,
    /// By trace, then by combination of values, then by scheme.
    pub(super) runs: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Weighted {
    pub(super) name: String,
    pub(super) weight: f64,
}

/// A trace as it was when it was last read.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub(super) name: String,
    pub(super) digest: String,
}

/// One run.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) digest: String,
    pub(super) build: String,
    /// As `replay --json` prints it.
    pub(super) report: Value,
    /// As `replay --csv` prints it.
    pub(super) row: Vec<(String, String)>,
}

/// Why a run last failed. It has a file of its own, so that it never replaces another process's result.
#[derive(Debug, Serialize, Deserialize)]
struct Setback {
    reason: String,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    content: &'a T,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Folder<'a>(pub(super) &'a Path);

impl Folder<'_> {
    /// Gives how many results of the folder's last plan are no part of this one.
    pub(super) fn prepare(self, manifest: &Manifest) -> Result<usize, Error> {
        let path = self.0.join(MANIFEST);
        if self.0.exists() && !self.0.is_dir() {
            return Err(Error::Input(format!(
                "{} is not a folder; choose another name",
                self.0.display()
            )));
        }
        let held = self.read::<Manifest>(&path)?;
        if held.is_none() && path.exists() && !self.0.join("runs").is_dir() {
            return Err(Error::Input(format!(
                "{} is not a sweep's; choose another folder",
                path.display()
            )));
        }
        for part in ["runs", "errors", "traces"].map(|part| self.0.join(part)) {
            // A long run must not end with nowhere to save.
            fs::create_dir_all(&part)
                .and_then(|()| tempfile::tempfile_in(&part))
                .map_err(failed(&part))?;
        }
        if held.as_ref() == Some(manifest) {
            return Ok(0);
        }
        write(&path, manifest)?;
        let wanted = HashSet::<_>::from_iter(&manifest.runs);
        let earlier = held.iter().flat_map(|it| &it.runs);
        Ok(earlier.filter(|id| !wanted.contains(id) && self.file("runs", id).exists()).count())
    }

    pub(super) fn manifest(self) -> Result<Manifest, Error> {
        let path = self.0.join(MANIFEST);
        let is_whole = |it: &Manifest| {
            let counts = it
                .parameters
                .iter()
                .map(|it| it.values.len())
                .chain([it.traces.len(), it.schemes.len()]);
            !it.runs.is_empty()
                && counts.fold(1, usize::saturating_mul) == it.runs.len()
                && it.runs.iter().all(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
                && it.traces.iter().all(|trace| trace.weight > 0.0)
        };
        self.read(&path)?.filter(is_whole).ok_or_else(|| {
            let remedy = "give the folder that `sweep run --out` wrote, or run the sweep again, which keeps its results";
            Error::Input(format!("{} is missing or damaged; {remedy}", path.display()))
        })
    }

    pub(super) fn sighting(self, name: &str) -> Result<Option<Sighting>, Error> {
        self.read(&self.file("traces", &short_id(name)))
    }

    pub(super) fn save_sighting(self, sighting: &Sighting) -> Result<(), Error> {
        if self.sighting(&sighting.name)?.as_ref() == Some(sighting) {
            return Ok(());
        }
        write(&self.file("traces", &short_id(&sighting.name)), sighting)
    }

    pub(super) fn run(self, id: &str) -> Result<Option<Saved>, Error> {
        let is_whole = |it: &Saved| it.report["runs"][0]["traffic"].is_object();
        Ok(self.read(&self.file("runs", id))?.filter(is_whole))
    }

    pub(super) fn save_run(self, id: &str, saved: &Saved) -> Result<(), Error> {
        write(&self.file("runs", id), saved)?;
        // There is seldom one, and one that stays is not read while the result is current.
        let _ = fs::remove_file(self.file("errors", id));
        Ok(())
    }

    pub(super) fn error(self, id: &str) -> Result<Option<String>, Error> {
        Ok(self.read(&self.file("errors", id))?.map(|it: Setback| it.reason))
    }

    pub(super) fn save_error(self, id: &str, reason: &str) -> Result<(), Error> {
        write(&self.file("errors", id), &Setback { reason: reason.to_owned() })
    }

    fn file(self, part: &str, id: &str) -> PathBuf {
        self.0.join(part).join(format!("{id}.json"))
    }

    /// One that is damaged counts as missing, so it is made again. One that is newer must not be.
    fn read<T: DeserializeOwned>(self, path: &Path) -> Result<Option<T>, Error> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let bytes = match fs::read(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
            read => read.map_err(failed(path))?,
        };
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        let json: Value = serde_json::from_slice(bytes).unwrap_or_default();
        match json["version"].as_u64() {
            Some(VERSION) => Ok(serde_json::from_value(json).ok()),
            Some(version) if version > VERSION => Err(Error::Input(format!(
                "{}: this release reads version {VERSION}, not {version}; a newer one may",
                path.display()
            ))),
            _ => Ok(None),
        }
    }
}

fn write(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    let attempt = || {
        let mut staged = stage_in(folder)?;
        staged.write_all(&serde_json::to_vec(&Versioned { version: VERSION, content })?)?;
        staged.as_file().sync_all()?;
        staged.persist(path)?;
        // Some file systems cannot sync a folder. At worst a power cut then costs this one run.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    };
    attempt().map_err(failed(path))
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}
