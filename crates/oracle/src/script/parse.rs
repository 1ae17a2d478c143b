//! Reading a script.

use std::str::FromStr;

use rustc_hash::FxHashSet;
use sealmem_engine::parse;

use super::{MAGIC, MAX_STEPS, MAX_WRITES, Script, VERSION, fits_name, words};
use crate::schedule::Schedule;
use crate::setup::{MEMORY_SIZE, Setup};
use crate::step::{Age, Step, Tamper};

const MAX_READS: u64 = 400_000;
/// The most attacks that may wait for one call, since each may hold a list of every line.
const MAX_WAITING: u32 = 16;
/// The most entries in any table or queue of the dataflow controller.
const MAX_ENTRIES: usize = 1024;

/// What is wrong with the text of a script, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
#[non_exhaustive]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The cause and the remedy.
    pub problem: String,
}

impl FromStr for Script {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut lines = (1..).zip(text.lines()).skip_while(|(_, text)| text.trim().is_empty());
        let (line, first) = lines.next().unwrap_or((1, ""));
        let version = read_version(first).map_err(|problem| ParseError { line, problem })?;

        let script =
            Self { scheme: None, setup: Setup::default(), steps: Vec::new(), schedule: None };
        let mut parser = Parser {
            script,
            version,
            snapshots: FxHashSet::default(),
            writes: 0,
            reads: 0,
            waiting: 0,
        };
        for (line, text) in lines {
            let text = text.split('#').next().unwrap_or_default().trim();
            parser.add(line, text).map_err(|problem| ParseError { line, problem })?;
        }
        if version == 1 {
            parser.script.setup.expand_version_1();
        }
        Ok(parser.script)
    }
}

fn read_version(first: &str) -> Result<u32, String> {
    match first.trim().strip_prefix(MAGIC).map(|version| version.trim().parse()) {
        Some(Ok(version @ 1..=VERSION)) => Ok(version),
        Some(Ok(version)) if version > VERSION => Err(format!(
            "this release reads scripts up to version {VERSION}, not {version}; play it with a newer sealmem"
        )),
        _ => Err(format!("a script begins with `{MAGIC} 1`, or 2 or 3, on a line of its own")),
    }
}

struct Parser {
    script: Script,
    version: u32,
    snapshots: FxHashSet<u32>,
    writes: u64,
    reads: u64,
    /// The attacks that wait for the next call.
    waiting: u32,
}

impl Parser {
    fn add(&mut self, line: usize, text: &str) -> Result<(), String> {
        match text.split_once('=') {
            _ if text.is_empty() => Ok(()),
            Some((key, value)) => self.set(line, key.trim(), value.trim().trim_matches('"')),
            None if self.script.len() == MAX_STEPS && self.script.schedule.is_some() => {
                Err(format!("a script has at most {MAX_STEPS} steps; split it"))
            }
            None => {
                if let Some(schedule) = &mut self.script.schedule {
                    schedule.actions.push(text.parse()?);
                    return Ok(());
                }
                let step = words::step(text)?;
                self.check(step)?;
                self.script.steps.push(step);
                Ok(())
            }
        }
    }

    fn set(&mut self, line: usize, key: &str, value: &str) -> Result<(), String> {
        if !self.script.is_empty() {
            return Err("a setting follows a step; move it above the first step".to_owned());
        }
        let flag = || parse::boolean(value).map_err(|problem| format!("{key}: {problem}"));
        match key {
            "scheme" if value.chars().all(fits_name) => self.script.scheme = Some(value.to_owned()),
            "scheme" => {
                return Err(
                    "scheme: a name has only letters, digits and `-_.`, like bmt-lazy".to_owned()
                );
            }
            "seed" => {
                self.script.setup.seed =
                    parse::count(value).map_err(|problem| format!("seed: {problem}"))?;
            }
            "controller" if self.version < 3 => {
                return Err(format!("controller: it needs `{MAGIC} 3` as the first line"));
            }
            "controller" if value == "dataflow" => _ = self.script.schedule.get_or_insert_default(),
            "controller" => return Err("controller: it is dataflow, or else left out".to_owned()),
            "dataflow.ids" | "dataflow.buffers" | "dataflow.queue" => {
                self.set_capacity(key, value)?
            }
            "observer" => self.script.setup.is_observed = flag()?,
            "eavesdrop" => self.script.setup.eavesdrops = flag()?,
            "skip" => {
                let skip = value.parse().map_err(|problem| format!("skip: {problem}"))?;
                self.script.setup.skip = Some(skip);
            }
            _ if !key.contains('.') || !key.chars().all(fits_name) => {
                return Err(format!(
                    "a script has no key `{}`; it has scheme, seed, observer, eavesdrop, skip, controller, and the \
                     settings of a memory, such as memory.size",
                    key.escape_debug()
                ));
            }
            _ if value.contains(|letter: char| letter == '"' || letter.is_control()) => {
                return Err(format!("{key}: a value has no quote or control character inside it"));
            }
            _ => {
                let setup = &mut self.script.setup;
                setup.read(line, key, value.trim()).map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }

    fn set_capacity(&mut self, key: &str, value: &str) -> Result<(), String> {
        let Some(Schedule { capacity, .. }) = &mut self.script.schedule else {
            return Err(format!("{key}: put `controller = dataflow` above it"));
        };
        let entries =
            parse::count(value).ok().filter(|entries| (1..=MAX_ENTRIES).contains(entries));
        let entries = entries.ok_or(format!("{key}: it is a count from 1 to {MAX_ENTRIES}"))?;
        match key {
            "dataflow.ids" => capacity.ids = entries,
            "dataflow.buffers" => capacity.buffers = entries,
            _ => capacity.queue = entries,
        }
        Ok(())
    }

    fn check(&mut self, step: Step) -> Result<(), String> {
        let size = self.script.setup.size(MEMORY_SIZE).unwrap_or_default();
        if let Some(line) = step.last_line().filter(|line| line.address() >= size) {
            return Err(format!(
                "{line} is outside the memory, which ends before {size:#x}; raise memory.size"
            ));
        }
        match step {
            Step::Snapshot(number) => _ = self.snapshots.insert(number),
            Step::Read(_) => self.reads += step.lines_served(),
            Step::Write { .. } => self.writes += step.lines_served(),
            Step::Tamper { tamper: Tamper::Restore { age: Age::Snapshot(number), .. }, .. }
                if !self.snapshots.contains(&number) =>
            {
                return Err(format!("there is no `snapshot {number}` above; add one"));
            }
            _ => {}
        }
        match step {
            Step::Tamper { after: Some(_), .. } => self.waiting += 1,
            _ if step.request().is_some_and(|request| request.is_batched) => {}
            Step::Read(_) | Step::Write { .. } | Step::Flush | Step::Fence => self.waiting = 0,
            _ => {}
        }
        if self.waiting > MAX_WAITING {
            return Err(format!(
                "at most {MAX_WAITING} attacks can wait for one call; put a request before this one"
            ));
        } else if self.script.steps.len() == MAX_STEPS
            || self.writes > MAX_WRITES
            || self.reads > MAX_READS
        {
            return Err(format!(
                "a script has at most {MAX_STEPS} steps, which write {MAX_WRITES} lines and read {MAX_READS}; split it"
            ));
        }
        Ok(())
    }
}
