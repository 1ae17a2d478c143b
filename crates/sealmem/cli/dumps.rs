//! `--dump`: a folder for each scheme's machine.

use std::path::PathBuf;

use sealmem::{Config, DumpDir, DumpError, PoweredOff};

use crate::cli::args::DumpArgs;
use crate::cli::destination;
use crate::cli::failure::Failure;

/// The folder of each scheme's dump. They are made before the run, so that a long one does not end
/// with nowhere to save.
pub(crate) struct Dumps(Vec<DumpDir>);

impl Dumps {
    /// One for each of `configs`, or none. Their files must not be among `taken`, and are added to it.
    pub(crate) fn prepare(
        args: &DumpArgs,
        force: bool,
        configs: &[Config],
        taken: &mut Vec<PathBuf>,
    ) -> Result<Self, Failure> {
        let mut dumps = Self(Vec::new());
        let Some(path) = &args.dump else { return Ok(dumps) };
        for config in configs {
            let path =
                if configs.len() == 1 { path.clone() } else { path.join(config.scheme.name()) };
            let folder = if force { DumpDir::replace(path) } else { DumpDir::create(path) }?;
            for file in folder.files() {
                destination::check_distinct(&file, taken)?;
            }
            dumps.0.push(folder);
        }
        taken.extend(dumps.0.iter().flat_map(DumpDir::files));
        Ok(dumps)
    }

    /// The folder for the scheme with this index.
    pub(crate) fn get(&self, scheme: usize) -> Option<&DumpDir> {
        self.0.get(scheme)
    }

    /// Saves each scheme's machine. Those of a run that was stopped replace no earlier dump.
    pub(crate) fn write(
        &self,
        machines: impl IntoIterator<Item = PoweredOff>,
        is_complete: bool,
    ) -> Result<(), Failure> {
        for (folder, machine) in self.0.iter().zip(machines) {
            if is_complete {
                folder.write(&machine)?;
                continue;
            }
            match DumpDir::create(folder.path()).and_then(|vacant| vacant.write(&machine)) {
                Err(DumpError::Exists(_)) => return Err(Failure::kept(folder.path())),
                written => written?,
            }
        }
        Ok(())
    }
}

impl Drop for Dumps {
    /// Drops the folders in reverse. The first made the parent of all, which can be removed only
    /// after the others.
    fn drop(&mut self) {
        while let Some(last) = self.0.pop() {
            drop(last);
        }
    }
}
