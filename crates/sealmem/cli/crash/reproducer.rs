//! The command that reproduces a failure.

use sealmem::oracle::crash::Failure;
use sealmem::replay::Settings;

use crate::cli::args::CrashArgs;
use crate::cli::output::{program, quoted, quoted_path};

/// The command that repeats `failure`, with the same source and machine, for one scheme and one
/// point.
pub(super) fn command(
    args: &CrashArgs,
    settings: &Settings,
    scheme: &str,
    failure: &Failure,
) -> String {
    // A setting that only the other schemes have is refused without them, so then they stay.
    let stands_alone =
        settings.clone().set("scheme", scheme).is_ok_and(|alone| alone.check().is_ok())
            && args.machine.settings.set.iter().all(|(key, _)| key != "scheme");
    let option = |flag: &str, value: &str| format!("{flag} {}", quoted(value));

    let mut words = vec![program(), "crash".to_owned()];
    words.extend(args.source.sources.iter().map(|source| quoted_path(source)));
    if args.source.shared {
        words.push("--shared".to_owned());
    }
    if stands_alone {
        words.push(option("--scheme", scheme));
    } else {
        words.extend(args.scheme.iter().map(|named| option("--scheme", named)));
    }
    if let Some(format) = args.source.format {
        words.push(option("--format", &format.to_string()));
    }
    if let Some(columns) = &args.source.columns {
        words.push(option("--columns", &columns.to_string()));
    }
    if let Some(path) = &args.machine.settings.config {
        words.push(format!("--config {}", quoted_path(path)));
    }
    for (flag, key, value) in args.machine.flags() {
        if key != "jobs" {
            words.push(option(flag, value));
        }
    }
    for (key, value) in &args.machine.settings.set {
        words.push(option("--set", &format!("{key}={value}")));
    }
    let prefix = if stands_alone { String::new() } else { format!("{scheme}:") };
    words.push(option("--at", &format!("{prefix}{}", failure.point)));
    if args.long_way {
        words.push("--long-way".to_owned());
    }
    if failure.tampered {
        words.push("--tamper".to_owned());
    }
    words.join(" ")
}
