//! A failure, in words.

use sealmem_engine::{Persist, RecoveryError, Register};

use super::fault::Fault;
use super::journal::{Journal, Step};
use super::{Failure, Halt, Phase, Point};

/// Describes the `fault` at `point`. `tampering` is what an adversary did while the power was off.
pub(super) fn failure(
    journal: &Journal,
    point: Point,
    tampering: Option<String>,
    fault: &Fault,
) -> Failure {
    let changes = point.changes as usize;
    let last = changes.checked_sub(1).map(|index| &journal.steps[index]);
    let mut sentences = vec![
        last.map_or("The power fails before anything has changed.".to_owned(), |step| {
            cut(journal, step)
        }),
        promises(journal, changes),
    ];
    if point.recovery_changes > 0 {
        sentences.push(format!(
            "The power fails again after change {} of the recovery.",
            point.recovery_changes
        ));
    }
    sentences.extend(
        tampering.as_ref().map(|tampering| format!("While it is off, an adversary {tampering}.")),
    );
    sentences.push(consequence(journal, fault));
    Failure {
        point,
        outcome: fault.outcome(),
        tampered: tampering.is_some(),
        request: last.map(|step| step.before.request),
        explanation: sentences.join(" "),
    }
}

pub(super) fn halt(journal: &Journal) -> Option<Halt> {
    let (request, fault) = journal.halt.as_ref()?;
    let explanation =
        if let Fault::Alarm(error) = fault { error } else { "a read gave wrong data" };
    Some(Halt { request: *request, explanation: explanation.to_owned() })
}

fn cut(journal: &Journal, step: &Step) -> String {
    let write = || describe_write(journal, step.before.begun.saturating_sub(1));
    let during = match step.phase {
        Phase::Write => format!("in {}", write()),
        Phase::Overflow => format!("in an overflow that followed {}", write()),
        Phase::Eviction => "in an eviction from the metadata cache".to_owned(),
        Phase::Flush => "in the flush after the last request".to_owned(),
        Phase::Fence => "in a fence".to_owned(),
        _ => "in a drain of the write queue".to_owned(),
    };
    let change = describe_change(journal, &step.change);
    format!("The last change before the power fails is {during}: {change}.")
}

fn describe_change(journal: &Journal, change: &Persist) -> String {
    let own_name = |register: Register| {
        let registers = &journal.start.layout().manifest().registers;
        registers.iter().find(|own| own.register == register).map(|own| own.name)
    };
    match change {
        Persist::Register { register, .. } => match own_name(*register) {
            Some(name) => format!("the register `{name}` changes"),
            None if *register == Register::REENCRYPTION => "its record is cleared".to_owned(),
            None => "the root changes".to_owned(),
        },
        Persist::Count { counter, value, .. } => match own_name(counter.register) {
            Some(name) => format!("counter {} of `{name}` becomes {value}", counter.index),
            None => format!("root counter {} becomes {value}", counter.index),
        },
        Persist::Drain { line, .. } => format!("the line at {line} reaches memory"),
        Persist::Commit(group) | Persist::Queue(group) => {
            let own = group.registers.iter().find_map(|(register, ..)| own_name(*register));
            let lines = match &group.lines[..] {
                [(address, _)] => format!("the line at {address} commits"),
                lines => format!("a group of {} lines commits", lines.len()),
            };
            match own {
                Some(name) if group.lines.is_empty() => format!("the register `{name}` changes"),
                Some(name) => format!("{lines} with the register `{name}`"),
                None => lines,
            }
        }
        _ => "the persistent state changes".to_owned(),
    }
}

fn promises(journal: &Journal, changes: usize) -> String {
    let now = journal.moment(changes);
    let done = match now.acknowledged {
        0 => "By then no write is acknowledged".to_owned(),
        1 => "By then one write is acknowledged".to_owned(),
        count => format!("By then {count} writes are acknowledged"),
    };
    if now.begun > now.acknowledged {
        return format!("{done}, and write {} is in flight.", now.begun);
    }
    format!("{done}.")
}

fn consequence(journal: &Journal, fault: &Fault) -> String {
    match fault {
        Fault::NoRecovery => format!("Nothing can be read again: {}.", RecoveryError::NoRecovery),
        Fault::Refused(refusal) => {
            format!("Recovery takes that for an attack, and locks the memory: {refusal}.")
        }
        Fault::Alarm(error) => {
            format!("Recovery accepts the memory, but a request then fails: {error}.")
        }
        Fault::Lost { write } => format!(
            "Recovery accepts the memory, but {} is lost with no alarm: the line reads as it did before.",
            describe_write(journal, *write)
        ),
        Fault::Wrong(line) => format!(
            "Recovery accepts the memory, but with no alarm the line at {line} reads as something that was \
             never written to it."
        ),
        Fault::Reuse(nonce) => format!(
            "All reads back right, but the line at {} leaves the chip with two different contents under \
             the counter {}, which repeats its pad or its MAC's nonce.",
            nonce.line(),
            nonce.counter()
        ),
    }
}

fn describe_write(journal: &Journal, index: usize) -> String {
    let line =
        journal.writes.history.writes().get(index).map(|write| format!(" (to {})", write.line));
    format!("write {}{}", index + 1, line.unwrap_or_default())
}
