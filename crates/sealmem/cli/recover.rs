//! `sealmem recover`.

use std::ops::RangeInclusive;
use std::time::Instant;

use indicatif::HumanCount;
use sealmem::replay::{Changes, Differences, Settings};
use sealmem::{
    Backend, Check, Chip, Error, Line, LineAddr, PoweredOff, RecoveryCost, RecoveryError,
    SecureMemory, Size,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cli::args::RecoverArgs;
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output::{self, bullet, columns, paragraph};
use crate::cli::progress;
use crate::cli::{exit, recovery_text, setup};

/// What a memory that has recovered holds.
struct Contents {
    lines: u64,
    sha256: String,
    asked: Vec<(LineAddr, Line)>,
}

/// Why a dump gave no contents.
struct RecoveryFailure {
    outcome: &'static str,
    check: Option<Check>,
    line: Option<LineAddr>,
    data: Option<RangeInclusive<u64>>,
    explanation: String,
}

pub(crate) fn run(args: &RecoverArgs, catalogue: &Catalogue) -> CommandResult {
    let started = Instant::now();
    let settings = settings(args)?;
    let backend = Backend::chosen()?;
    setup::start_threads(&settings)?;
    let progress = progress::start(None).with_message("reading the dump");
    let machine =
        PoweredOff::load_with(&args.folder, catalogue.all(), settings.max_memory_bytes())?;
    let chip = machine.chip().clone();
    if let Some(outside) =
        args.read.iter().find(|address| !chip.layout().data().contains(&address.0))
    {
        let (first, last) = chip.layout().data().into_inner();
        let address = outside.0;
        return Err(Failure::bad_input(format!(
            "--read {address:#x}: the data is at {first:#x} to {last:#x}"
        )));
    }

    progress.set_message("recovering");
    let (cost, result) = match machine.recover() {
        Ok((mut memory, cost)) => {
            progress.set_message("reading back all that was written");
            match contents(&mut memory, &args.read) {
                Ok(contents) => (Some(cost), Ok(contents)),
                Err(error) => (Some(cost), Err(alarm(error)?)),
            }
        }
        Err(failure) => (None, Err(refusal(failure.error)?)),
    };
    progress.finish_and_clear();
    if result.is_ok() && chip.may_have_lost_counters() {
        let warning = "this scheme's root can be behind its writes, so an adversary who put back an older \
                       memory while the power was off may have gone unnoticed";
        output::remark("warning", warning);
    }
    if let Some(wiped) = recovery_text::wiped(chip.layout())
        && !chip.is_flushed()
    {
        output::remark("warning", format!("the crash wiped {wiped}"));
    }
    let changes = changes(&chip, catalogue);
    let seconds = cost
        .zip(settings.timing())
        .map(|(cost, timing)| timing.recovery_seconds(chip.config(), &cost));
    let printed = if args.json {
        let mut json = as_json(&chip, &result);
        json["recovery_cost"] = recovery_text::cost_json(cost, seconds);
        json["changes"] = json!(changes);
        json["machine"] = json!(settings.machine().name());
        json["host"] =
            json!({ "backend": backend.name(), "seconds": started.elapsed().as_secs_f64() });
        output::print_json(&json)
    } else {
        output::print(describe(args, &chip, &changes, cost.zip(seconds), &result))
    };
    Ok(exit::conclude(Status::of(result.is_ok(), true), [printed]))
}

fn settings(args: &RecoverArgs) -> Result<Settings, Failure> {
    let mut settings = Settings::new();
    settings.set("machine", &args.machine)?;
    for (key, value) in [("jobs", &args.jobs), ("max_memory", &args.max_memory)] {
        if let Some(value) = value {
            settings.set(key, value)?;
        }
    }
    Ok(settings)
}

/// The parts in which the dump's scheme differs from the catalogue's scheme of its name.
fn changes(chip: &Chip, catalogue: &Catalogue) -> Changes {
    let dumped = chip.config();
    let Some(scheme) = catalogue.find(dumped.scheme.name()) else { return Changes::new() };
    let mut named = dumped.clone();
    named.scheme = scheme.clone();
    let mut named = json!(named);
    named["scheme"] = json!("");
    let differences = Differences::among(&[named, json!(dumped)]);
    let parts = differences.of(scheme.name());
    parts.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Reads all that `memory` holds. That verifies every line, which a recovery that starts above the
/// data has not done.
fn contents(memory: &mut SecureMemory, asked: &[Size]) -> Result<Contents, Error> {
    let mut lines = 0;
    let mut digest = Sha256::new();
    memory.scan(|at, line| {
        lines += 1;
        digest.update(at.address().to_le_bytes());
        digest.update(line.as_bytes());
    })?;
    let read = |address: &Size| {
        let at = LineAddr::containing(address.0);
        let mut line = Line::ZERO;
        memory.read(at.address(), line.as_bytes_mut()).map(|()| (at, line))
    };
    let asked = asked.iter().map(read).collect::<Result<_, _>>()?;
    Ok(Contents { lines, sha256: hex::encode(digest.finalize()), asked })
}

fn refusal(error: RecoveryError) -> Result<RecoveryFailure, Failure> {
    let stop = |outcome, opening: &str| {
        let explanation = format!("{opening}: {error}.");
        RecoveryFailure { outcome, check: None, line: None, data: None, explanation }
    };
    match &error {
        RecoveryError::Refused(refusal) => Ok(RecoveryFailure {
            check: Some(refusal.check),
            line: refusal.line,
            data: refusal.data.clone(),
            ..stop("refused", "Recovery failed, and locked the memory")
        }),
        RecoveryError::Locked => Ok(stop("locked", "Recovery did not start")),
        RecoveryError::NoRecovery => Ok(stop("unrecoverable", "Nothing can be read again")),
        _ => Err(Failure::trouble(error)),
    }
}

fn alarm(error: Error) -> Result<RecoveryFailure, Failure> {
    let Error::Integrity(violation) = error else { return Err(Failure::trouble(error)) };
    let explanation =
        format!("Recovery passed, but reading back failed, and locked the memory: {violation}.");
    Ok(RecoveryFailure {
        outcome: "refused",
        check: Some(Check::Read),
        line: Some(violation.line),
        data: None,
        explanation,
    })
}

fn as_json(chip: &Chip, result: &Result<Contents, RecoveryFailure>) -> Value {
    let contents = result.as_ref().ok().map(|Contents { lines, sha256, asked }| {
        let read = |(at, line): &(LineAddr, Line)| {
            json!({ "address": at.address(), "plaintext_bytes": hex::encode(line.as_bytes()) })
        };
        json!({ "lines": lines, "sha256": sha256, "reads": asked.iter().map(read).collect::<Vec<_>>() })
    });
    let failure = result.as_ref().err().map(|stop| {
        json!({
            "check": stop.check.map(Check::name),
            "line": stop.line.map(LineAddr::address),
            "data": stop.data.as_ref().map(|data| [data.start(), data.end()]),
            "explanation": stop.explanation,
        })
    });
    json!({
        "schema": 1,
        "scheme": chip.config().scheme.name(),
        "mark": chip.config().scheme.mark(),
        "outcome": result.as_ref().map_or_else(|stop| stop.outcome, |_| "recovered"),
        "failure": failure,
        "contents": contents,
        "flushed": chip.is_flushed(),
        "recovery": recovery_text::json(chip.recovery()),
    })
}

fn describe(
    args: &RecoverArgs,
    chip: &Chip,
    changes: &Changes,
    cost: Option<(RecoveryCost, f64)>,
    result: &Result<Contents, RecoveryFailure>,
) -> String {
    let ending = match chip.reencryption() {
        _ if chip.is_locked() => "locked".to_owned(),
        _ if chip.is_flushed() => "flushed before the power went".to_owned(),
        Some(record) => format!("crashed while encrypting the lines of leaf {} again", record.leaf),
        None => "crashed".to_owned(),
    };
    let name = chip.config().scheme.label();
    let size = Size(chip.config().size_bytes);
    let mut rows = vec![
        ("dump".to_owned(), format!("{}: {size:#} under {name}, {ending}", args.folder.display())),
        (
            "recovery".to_owned(),
            chip.recovery().map_or("none".to_owned(), |recovery| recovery.to_string()),
        ),
    ];
    if !changes.is_empty() {
        rows.insert(1, ("changed".to_owned(), output::assignments(changes)));
    }
    let cost = cost.filter(|(cost, _)| cost.reads > 0);
    rows.extend(cost.map(|(cost, seconds)| {
        let [reads, writes, tags, hashes] =
            [cost.reads, cost.writes, cost.data_tags, cost.tree_hashes].map(HumanCount);
        let time = sealmem::replay::text::duration(seconds);
        let machine = &args.machine;
        let work =
            format!("{reads} reads, {writes} writes, {tags} data MACs, {hashes} tree hashes");
        ("cost".to_owned(), format!("{work}\n{time} on the machine {machine}"))
    }));
    let closing = match result {
        Ok(Contents { lines, sha256, asked }) => {
            rows.push((
                "result".to_owned(),
                format!("recovered, with data in {} lines", HumanCount(*lines)),
            ));
            rows.push(("sha256".to_owned(), sha256.clone()));
            rows.extend(
                asked.iter().map(|(at, line)| (at.to_string(), hex::encode(line.as_bytes()))),
            );
            String::new()
        }
        Err(RecoveryFailure { outcome, line, explanation, .. }) => {
            rows.push(("result".to_owned(), outcome.to_uppercase()));

            let word =
                line.map(|line| format!(" That line is word @{:x} of memory.hex.", line.number()));
            format!("\n{}", paragraph(&format!("{explanation}{}", word.unwrap_or_default())))
        }
    };
    let note =
        cost.map(|_| format!("\n{}", bullet(recovery_text::WHOLE_MEMORY))).unwrap_or_default();
    columns(rows.into_iter().map(<[String; 2]>::from)) + &closing + &note
}
