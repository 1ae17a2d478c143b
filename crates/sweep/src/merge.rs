//! Finding each run's current result among the folders of one plan.

use std::collections::BTreeSet;

use super::Error;
use super::folder::{Folder, SavedRun};
use super::manifest::{Job, Manifest};

/// One or more folders that hold the same plan.
#[derive(Clone, Debug)]
pub(super) struct Folders {
    folders: Vec<Folder>,
    pub(super) manifest: Manifest,
    /// Each trace's digest when it was last read.
    digests: Vec<Option<String>>,
}

impl Folders {
    pub(super) fn open(folders: Vec<Folder>) -> Result<Self, Error> {
        let manifest = shared_manifest(&folders)?;
        let digests = manifest.traces.iter().map(|trace| shared_digest(&folders, &trace.name));
        let digests = digests.collect::<Result<_, _>>()?;
        Ok(Self { folders, manifest, digests })
    }

    /// The result of `job`, if any folder has a current one.
    pub(super) fn result(&self, job: Job) -> Result<Option<SavedRun>, Error> {
        let id = self.manifest.id_of(job);
        for folder in &self.folders {
            if let Some(saved) = folder.run(&id)?
                && self.why_stale(&saved, job).is_none()
            {
                return Ok(Some(saved));
            }
        }
        Ok(None)
    }

    /// Why `job` has no result.
    pub(super) fn why_missing(&self, job: Job) -> Result<String, Error> {
        let id = self.manifest.id_of(job);
        let mut stale = None;
        for folder in &self.folders {
            if let Some(reason) = folder.error(&id)? {
                return Ok(reason);
            }
            if let Some(saved) = folder.run(&id)? {
                stale = stale.or(self.why_stale(&saved, job));
            }
        }
        Ok(match stale {
            Some(reason) => format!("{reason}; run the sweep again"),
            None => "it has not been run".to_owned(),
        })
    }

    fn why_stale(&self, saved: &SavedRun, job: Job) -> Option<&'static str> {
        saved.why_stale(&self.manifest, job, self.digests[job.trace].as_deref())
    }
}

fn shared_manifest(folders: &[Folder]) -> Result<Manifest, Error> {
    let Some((first, others)) = folders.split_first() else {
        return Err(Error::Input("name a folder of results".to_owned()));
    };
    let manifest = first.manifest()?;
    for other in others {
        let theirs = other.manifest()?;
        let problem = if theirs.build != manifest.build {
            "are of different builds of the program; run one build in both"
        } else if theirs != manifest {
            "are of different plans; run one plan in both"
        } else {
            continue;
        };
        return Err(Error::Input(format!(
            "{} and {} {problem}, or merge each alone",
            first.0.display(),
            other.0.display()
        )));
    }
    Ok(manifest)
}

fn shared_digest(folders: &[Folder], trace: &str) -> Result<Option<String>, Error> {
    let mut digests = BTreeSet::new();
    for folder in folders {
        digests.extend(folder.digest(trace)?);
    }
    if digests.len() > 1 {
        return Err(Error::Input(format!(
            "the folders had different contents for {trace}; run each again with the same file"
        )));
    }
    Ok(digests.pop_first())
}
