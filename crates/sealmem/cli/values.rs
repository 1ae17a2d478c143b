//! The values of flags: formats, names and counts.

use std::time::Duration;

use std::ffi::OsStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, Command};
use sealmem::trace::Format;

/// The name of a format, in any case. It also knows one that cannot be read, and says why.
#[derive(Clone, Debug)]
pub(crate) struct FormatParser;

impl TypedValueParser for FormatParser {
    type Value = Format;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Format, clap::Error> {
        let name = value.to_string_lossy().to_lowercase();
        if name == "ramulator2-readwrite" {
            let refusal = "a ramulator2-readwrite trace holds DRAM coordinates and no addresses; use the trace from before the address mapping\n";
            return Err(clap::Error::raw(ErrorKind::InvalidValue, refusal).with_cmd(command));
        }
        one_of(Format::ALL, Format::name).parse_ref(command, arg, name.as_ref())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Format::ALL.iter().map(|format| format.name().into())))
    }
}

pub(crate) fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |given: String| {
        all.iter().copied().find(|choice| name(*choice) == given).ok_or("no such name")
    };
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(find)
}

pub(crate) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like metadata_cache.size=32KiB")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub(crate) fn count(text: &str) -> Result<u64, String> {
    sealmem::parse::count(text)
}

/// `all` is `u64::MAX`.
pub(crate) fn count_or_all(text: &str) -> Result<u64, &'static str> {
    if text == "all" {
        Ok(u64::MAX)
    } else {
        sealmem::parse::count(text).or(Err("write all, or a count like 500 or 10k"))
    }
}

pub(crate) fn some_points(text: &str) -> Result<u64, &'static str> {
    Some(count_or_all(text)?).filter(|count| *count > 0).ok_or("it must be at least 1")
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let seconds = units
        .into_iter()
        .find_map(|(suffix, unit)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * unit));
    seconds
        .or((text == "0").then_some(0.0))
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("write a time like 500us, 10ms, 30s or 5m")
}

/// A [`duration`], or a number of seconds.
pub(crate) fn budget(text: &str) -> Result<Duration, &'static str> {
    duration(text).or_else(|_| duration(&format!("{text}s")))
}
