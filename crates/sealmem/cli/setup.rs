//! What commands do first: resolve the settings, list their inputs, and start threads.

use std::path::PathBuf;

use sealmem::Backend;
use sealmem::replay::Settings;

use crate::cli::args::{MachineArgs, SourceArgs};
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::Failure;
use crate::cli::source;

/// `scheme` unless another is named; then the file, then the flags, then `--set`.
pub(crate) fn settings(
    catalogue: &Catalogue,
    scheme: &str,
    named: &[String],
    args: &MachineArgs,
) -> Result<Settings, Failure> {
    let mut settings = catalogue.settings();
    settings.set("scheme", scheme)?;
    if let Some(path) = &args.config {
        let (name, text) = source::read_text(path)?;
        settings.read_toml(&name, &text)?;
    }
    if !named.is_empty() {
        settings.set("scheme", named.join(","))?;
    }
    let flags = args.flags().map(|(_, key, value)| (key, value));
    for (key, value) in
        flags.chain(args.set.iter().map(|(key, value)| (key.as_str(), value.as_str())))
    {
        settings.set(key, value)?;
    }
    settings.check()?;
    Backend::from_env()?;
    Ok(settings)
}

/// The files that a command reads, which it must not write.
pub(crate) fn inputs(source: &SourceArgs, machine: &MachineArgs) -> Vec<PathBuf> {
    source.sources.iter().chain(&machine.config).cloned().collect()
}

/// For a command whose library calls run on rayon's own threads.
pub(crate) fn start_threads(settings: &Settings) -> Result<(), Failure> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(settings.jobs()).build_global();
    threads.map_err(|error| Failure::trouble(format!("cannot start threads: {error}")))
}
