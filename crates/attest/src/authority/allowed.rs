//! The allow-list: a measurement in hex on each line, with `#` for comments.

use std::path::{Path, PathBuf};

use crate::files::{self, Existing};
use crate::{Error, Measurement};

const MAGIC: &str = "#sealmem-allowed";
const REMEDY: &str = "delete the file to allow only sealmem again";

pub(crate) struct AllowList {
    path: PathBuf,
    text: String,
    pub(super) measurements: Vec<Measurement>,
}

impl AllowList {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            let text =
                format!("{MAGIC} {}\n{}  # sealmem\n", files::VERSION, Measurement::default());
            files::write(path, text.as_bytes(), Existing::Keep)?;
        }
        let text = files::read(path, REMEDY)?.to_string();
        let measurements =
            parse(&text).map_err(|problem| Error::BadFile { path: path.into(), problem })?;
        Ok(Self { path: path.into(), text, measurements })
    }

    pub(super) fn add(&mut self, measurement: Measurement) -> Result<(), Error> {
        if !self.measurements.contains(&measurement) {
            let text = format!("{}\n{measurement}\n", self.text.trim_end());
            files::write(&self.path, text.as_bytes(), Existing::Replace)?;
            self.text = text;
            self.measurements.push(measurement);
        }
        Ok(())
    }
}

pub(crate) fn parse(text: &str) -> Result<Vec<Measurement>, String> {
    let version = text.lines().next().and_then(|first| first.strip_prefix(MAGIC));
    if version.is_some_and(|it| it.trim().parse() != Ok(files::VERSION)) {
        return Err(format!(
            "line 1: this release reads `{MAGIC} {}`; use the sealmem that wrote it",
            files::VERSION
        ));
    }
    let entries =
        (1..).zip(text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()));
    let measurement = |(line, entry): (usize, &str)| {
        let bytes = hex::FromHex::from_hex(entry);
        bytes
            .map(Measurement)
            .map_err(|_| format!("line {line}: write one measurement on a line, as 64 hex digits"))
    };
    entries.filter(|(_, entry)| !entry.is_empty()).map(measurement).collect()
}
