//! What commands do first: resolve the settings, list their inputs, and start threads.

use std::path::PathBuf;

use sealmem::Backend;
use sealmem::replay::Settings;

use crate::cli::args::{MachineArgs, SettingArgs, SourceArgs};
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::Failure;
use crate::cli::source;

/// The settings of a command that runs a trace. `scheme` is the default, for when none is `named`.
pub(crate) fn settings(
    catalogue: &Catalogue,
    scheme: &str,
    named: &[String],
    args: &MachineArgs,
) -> Result<Settings, Failure> {
    let mut settings = catalogue.settings();
    settings.set("scheme", scheme)?;
    let flags: Vec<_> = args.flags().map(|(_, key, value)| (key, value)).collect();
    apply(&mut settings, &args.settings, named, &flags)?;
    Ok(settings)
}

/// The settings of a command that has no machine, and so uses only the keys that describe a memory.
/// A file may have other keys, so that one file serves every command.
pub(crate) fn memory_settings(
    catalogue: &Catalogue,
    scheme: &str,
    named: &[String],
    args: &SettingArgs,
) -> Result<Settings, Failure> {
    let mut settings = catalogue.settings();
    for (key, _) in &args.set {
        if settings.key(key).is_ok() && settings.memory().key(key).is_err() {
            return Err(Failure::bad_input(format!(
                "{key}: this command takes only the keys of a memory and its scheme; leave it out"
            )));
        }
    }
    settings.set("scheme", scheme)?;
    apply(&mut settings, args, named, &[])?;
    Ok(settings)
}

/// [Reads](read) the settings, and checks that they work together.
pub(crate) fn apply(
    settings: &mut Settings,
    args: &SettingArgs,
    named: &[String],
    flags: &[(&str, &str)],
) -> Result<(), Failure> {
    read(settings, args, named, flags)?;
    settings.check()?;
    Backend::from_env()?;
    Ok(())
}

/// Applies the settings in order: the file, the schemes that are `named`, the `flags` that stand
/// for keys, and last `--set`.
pub(crate) fn read(
    settings: &mut Settings,
    args: &SettingArgs,
    named: &[String],
    flags: &[(&str, &str)],
) -> Result<(), Failure> {
    if let Some(path) = &args.config {
        let (name, text) = source::read_text(path)?;
        settings.read_toml(&name, &text)?;
    }
    if !named.is_empty() {
        settings.set("scheme", named.join(","))?;
    }
    for (key, value) in flags {
        settings.set(key, value)?;
    }
    for (key, value) in &args.set {
        settings.set(key, value)?;
    }
    Ok(())
}

/// The files that a command reads, which it must not write.
pub(crate) fn inputs(source: &SourceArgs, machine: &MachineArgs) -> Vec<PathBuf> {
    source.sources.iter().chain(&machine.settings.config).cloned().collect()
}

/// Starts rayon's global threads, for a command whose library calls run on them.
pub(crate) fn start_threads(settings: &Settings) -> Result<(), Failure> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(settings.jobs()).build_global();
    threads.map_err(|error| Failure::trouble(format!("cannot start threads: {error}")))
}
