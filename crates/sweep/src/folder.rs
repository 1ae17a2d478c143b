//! The folder of results. Each file is versioned JSON, and appears whole or not at all.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::path::{Path, PathBuf};

use sealmem_files::StagedFile;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::Error;
use super::manifest::{Job, Manifest, short_hash};

/// The version of the files. Version 2 only added optional keys, so the same types read version 1.
const VERSION: u64 = 2;
const MANIFEST: &str = "sweep.json";
const SMALL_FILE_BYTES: u64 = 64 << 10;

/// One run's result.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedRun {
    /// The digest of its trace.
    pub(super) digest: String,
    pub(super) build: String,
    /// See [`Manifest::designs`].
    pub(super) design: Option<String>,
    /// The report, as `replay --json` prints it.
    pub(super) report: Value,
    /// The row, as `replay --csv` prints it.
    pub(super) row: Vec<(String, String)>,
}

impl SavedRun {
    /// The report's only run.
    pub(super) fn run(&self) -> &Value {
        &self.report["runs"][0]
    }

    /// Its first violation or mismatch.
    pub(super) fn failure(&self) -> Option<&str> {
        self.run()["failure"].as_str()
    }

    /// Reasons why its figures may mislead.
    pub(super) fn warnings(&self) -> impl Iterator<Item = &str> {
        self.report["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Why it is not the result that `manifest` wants for `job`, whose trace has `digest`; if it is not.
    pub(super) fn why_stale(
        &self,
        manifest: &Manifest,
        job: Job,
        digest: Option<&str>,
    ) -> Option<&'static str> {
        if digest != Some(&self.digest) {
            Some("its trace has changed since")
        } else if manifest.build.as_ref().is_some_and(|build| *build != self.build) {
            Some("its result is from another build of the program")
        } else if manifest.designs.get(job.scheme) != self.design.as_ref() {
            Some("its scheme, or a setting that the program gave, has changed since")
        } else {
            None
        }
    }
}

/// A trace's digest when it was last read.
#[derive(Serialize, Deserialize)]
struct TraceFile {
    name: String,
    digest: String,
}

/// Why a run last failed. It has a file of its own, so that it never replaces another process's result.
#[derive(Serialize, Deserialize)]
struct ErrorFile {
    reason: String,
}

#[derive(Serialize)]
struct ManifestFile<'a> {
    #[serde(flatten)]
    manifest: &'a Manifest,
    /// The ids of the runs, for other tools. We work them out again, and so never hold them all.
    #[serde(serialize_with = "serialize_ids")]
    runs: &'a Manifest,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    content: &'a T,
}

#[derive(Deserialize)]
struct VersionOnly {
    version: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    /// Makes it the folder of `manifest`. Gives how many results of its last plan are no part of this one.
    pub(super) fn prepare(&self, manifest: &Manifest) -> Result<usize, Error> {
        let path = self.0.join(MANIFEST);
        if self.0.exists() && !self.0.is_dir() {
            return Err(Error::Input(format!(
                "{} is not a folder; choose another name",
                self.0.display()
            )));
        }
        let earlier = read(&path)?.filter(Manifest::is_valid);
        let has_results = self.0.join("runs").is_dir() && self.0.join("traces").is_dir();
        if earlier.is_none() && path.exists() && !has_results {
            return Err(Error::Input(format!(
                "{} is not a sweep's; choose another folder",
                path.display()
            )));
        }
        for part in ["runs", "errors", "traces"] {
            let part = self.0.join(part);
            fs::create_dir_all(&part).map_err(failed(&part))?;
            // A long run must not end with nowhere to save.
            StagedFile::new(part.join("probe")).map_err(failed(&part))?;
        }
        if earlier.as_ref() == Some(manifest) {
            return Ok(0);
        }
        write(&path, &ManifestFile { manifest, runs: manifest })?;
        let Some(earlier) = earlier else { return Ok(0) };
        let wanted: HashSet<_> = manifest.jobs().map(|job| manifest.id_of(job)).collect();
        let earlier_ids = earlier.jobs().map(|job| earlier.id_of(job));
        Ok(earlier_ids.filter(|id| !wanted.contains(id) && self.file("runs", id).exists()).count())
    }

    pub(super) fn manifest(&self) -> Result<Manifest, Error> {
        let path = self.0.join(MANIFEST);
        read(&path)?.filter(Manifest::is_valid).ok_or_else(|| {
            let remedy = "give the folder that `sweep run --out` wrote, or run the sweep again";
            Error::Input(format!("{} is missing or damaged; {remedy}", path.display()))
        })
    }

    /// The digest of the trace `name` when it was last read.
    pub(super) fn digest(&self, name: &str) -> Result<Option<String>, Error> {
        let file: Option<TraceFile> = read(&self.file("traces", &short_hash(name)))?;
        Ok(file.map(|file| file.digest))
    }

    pub(super) fn save_digest(&self, name: &str, digest: &str) -> Result<(), Error> {
        if self.digest(name)?.as_deref() == Some(digest) {
            return Ok(());
        }
        let content = TraceFile { name: name.to_owned(), digest: digest.to_owned() };
        write(&self.file("traces", &short_hash(name)), &content)
    }

    pub(super) fn run(&self, id: &str) -> Result<Option<SavedRun>, Error> {
        let saved: Option<SavedRun> = read(&self.file("runs", id))?;
        Ok(saved.filter(|saved| saved.run()["traffic"].is_object()))
    }

    pub(super) fn save_run(&self, id: &str, saved: &SavedRun) -> Result<(), Error> {
        write(&self.file("runs", id), saved)?;
        // There is seldom one, and one that stays is not read while the result is current.
        let _ = fs::remove_file(self.file("errors", id));
        Ok(())
    }

    pub(super) fn error(&self, id: &str) -> Result<Option<String>, Error> {
        let file: Option<ErrorFile> = read(&self.file("errors", id))?;
        Ok(file.map(|file| file.reason))
    }

    pub(super) fn save_error(&self, id: &str, reason: &str) -> Result<(), Error> {
        write(&self.file("errors", id), &ErrorFile { reason: reason.to_owned() })
    }

    fn file(&self, part: &str, id: &str) -> PathBuf {
        self.0.join(part).join(format!("{id}.json"))
    }
}

fn serialize_ids<S: Serializer>(manifest: &Manifest, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(manifest.jobs().map(|job| manifest.id_of(job)))
}

/// Reads a versioned file. A damaged one counts as missing, so that it is made again. One of a
/// newer version is an error, so that it is not overwritten.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let file = match File::open(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
        opened => opened.map_err(failed(path))?,
    };
    match parse(&file).map_err(failed(path))? {
        Some(VersionOnly { version: 1..=VERSION }) => parse(&file).map_err(failed(path)),
        Some(VersionOnly { version: 0 }) | None => Ok(None),
        Some(VersionOnly { version }) => Err(Error::Input(format!(
            "{}: this release reads up to version {VERSION}, not {version}; a newer one may",
            path.display()
        ))),
    }
}

/// Reads `file` from its start, and gives `None` if it is no `T`. Keys that `T` lacks take no memory.
fn parse<T: DeserializeOwned>(mut file: &File) -> io::Result<Option<T>> {
    file.rewind()?;
    let mut start = Vec::new();
    let mut text = sealmem_files::decode_text(file);
    text.by_ref().take(SMALL_FILE_BYTES).read_to_end(&mut start)?;
    // Parsing from memory is faster. Only a manifest can be large.
    if (start.len() as u64) < SMALL_FILE_BYTES {
        return Ok(serde_json::from_slice(&start).ok());
    }
    match serde_json::from_reader(BufReader::new(start.chain(text))) {
        Err(error) if error.is_io() => Err(error.into()),
        parsed => Ok(parsed.ok()),
    }
}

fn write(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    let attempt = || {
        let mut staged = BufWriter::new(StagedFile::new(path)?);
        serde_json::to_writer(&mut staged, &Versioned { version: VERSION, content })?;
        staged.into_inner()?.replace().map(drop)
    };
    attempt().map_err(failed(path))
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}
