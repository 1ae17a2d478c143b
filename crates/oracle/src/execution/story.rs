//! A run, told step by step.

use std::fmt;

use serde::Serialize;

use super::eavesdropper::Leak;
use super::model::WrongRead;
use super::{Execution, Note, Tally, Violation};
use crate::adversary::describe;
use crate::machine::Harness;
use crate::step::Step;
use crate::{Alarm, Error, Property};

const WIDTH: usize = 100;
/// An abridged story keeps this many steps from each end.
const STEPS_AT_EACH_END: usize = 20;
/// The width of the column of steps. A longer step is printed on a line of its own.
const WIDEST_STEP: usize = 44;

/// What happened when a [`Script`](crate::script::Script) was played. It displays as a numbered list, and
/// with `{:#}` leaves out the middle of a long one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Story {
    /// The subject's name.
    pub scheme: String,
    /// `UNSOUND` or `WEAK`, if it is [known not to deserve its claims](sealmem_engine::Scheme::mark).
    pub mark: Option<&'static str>,
    /// The properties that it broke, whether or not it claims them.
    pub broken: Vec<Property>,
    /// Each step that was played. Wrong data or a false alarm ends the run.
    pub steps: Vec<Scene>,
    /// How much it did.
    pub tally: Tally,
    /// The properties that the subject claims, under the script's settings.
    pub claims: Vec<Property>,
}

/// One step of a [`Story`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scene {
    /// Its line in the script.
    pub step: String,
    /// What came of it, for people.
    pub outcome: String,
}

/// Each of a script's `steps` as it is played, or an error if it names a line outside the memory.
pub(crate) fn prepare(
    harness: &Harness,
    steps: &[Step],
) -> impl Iterator<Item = Result<Step, Error>> {
    let last_request = steps.iter().rposition(|step| step.request().is_some());
    steps.iter().copied().enumerate().map(move |(place, mut step)| {
        // The last request cannot be batched, since no other follows it.
        if let Step::Read(request) | Step::Write { request, .. } = &mut step {
            request.is_batched &= Some(place) != last_request;
        }
        match step.last_line().filter(|line| line.number() >= harness.lines) {
            Some(line) => {
                Err(Error::Setup(format!("{line} is outside the memory of {}", harness.name)))
            }
            None => Ok(step),
        }
    })
}

pub(crate) fn play_and_narrate(harness: &Harness, steps: &[Step]) -> Result<Story, Error> {
    let secrecy = [Property::PadUnique, Property::Secret, Property::FreshCiphertext];
    let eavesdrops = harness.setup.eavesdrops || secrecy.iter().any(|claim| harness.claims(*claim));
    let mut execution = Execution::new(harness, eavesdrops)?;
    let mut scenes = Vec::new();
    for step in prepare(harness, steps) {
        let step = step?;
        let goes_on = execution.step(step);
        scenes.push(Scene { step: step.to_string(), outcome: outcome(step, &execution) });
        if !goes_on {
            break;
        }
    }
    Ok(Story {
        scheme: harness.name.clone(),
        mark: harness.mark,
        broken: execution.broken().to_vec(),
        steps: scenes,
        tally: execution.tally(),
        claims: harness.claims.clone(),
    })
}

fn outcome(step: Step, execution: &Execution<'_>) -> String {
    let notes = &execution.notes;
    let mut writes = notes
        .iter()
        .filter_map(|note| if let Note::Wrote(write) = note { Some(*write) } else { None });
    let opening = match (step, writes.next(), writes.next_back()) {
        (_, Some(first), Some(last)) => Some(format!("These are writes {first} to {last}.")),
        (_, Some(only), None) => Some(format!("This is write {only}.")),
        (Step::Read(request), ..) if request.is_batched => {
            Some("It goes with the next request.".to_owned())
        }
        (Step::Snapshot(_), ..) => Some("The adversary notes all that is in memory.".to_owned()),
        (Step::Crash { after: Some(changes) }, ..) => Some(format!(
            "The power will fail after {} of the next call.",
            counted(changes as usize, "persistent change")
        )),
        (Step::Tamper { after: Some(fetches), .. }, ..) => Some(format!(
            "The adversary waits for {} of the next call.",
            counted(fetches as usize, "fetch")
        )),
        _ => None,
    };
    let mut sentences: Vec<_> = opening
        .into_iter()
        .chain(notes.iter().filter_map(|note| sentence(step, note, execution)))
        .collect();
    sentences.dedup();
    if sentences.is_empty() { "Nothing happens.".to_owned() } else { sentences.join(" ") }
}

fn sentence(step: Step, note: &Note, execution: &Execution<'_>) -> Option<String> {
    Some(match note {
        Note::Wrote(_) | Note::Broke { is_news: false, .. } => return None,
        Note::Gave(Some(write)) => format!("It gives {}, which is right.", data(*write)),
        Note::Gave(None) => "It gives the right data.".to_owned(),
        Note::Flushed => "All cached metadata goes to memory.".to_owned(),
        Note::Fenced => "The fence completes.".to_owned(),
        Note::Recovered => "The power is back, and recovery accepts the memory.".to_owned(),
        Note::Alarm(Alarm::NoRecovery) => "The memory says that it has no recovery.".to_owned(),
        Note::Alarm(alarm) => format!("The memory raises an alarm: {alarm}."),
        Note::Refused => "The memory is locked, and refuses.".to_owned(),
        Note::Cut { is_acknowledged: true } if matches!(step, Step::Write { .. }) => {
            "The power fails inside it, after it is acknowledged.".to_owned()
        }
        Note::Cut { .. } => "The power fails inside it.".to_owned(),
        Note::Off if matches!(step, Step::Crash { .. }) => "The power fails.".to_owned(),
        Note::Off => "Then the power fails.".to_owned(),
        Note::Altered(number, lines) => match *execution.played.get(*number)? {
            Step::Tamper { tamper, after: None } => {
                format!("The adversary {}.", describe(tamper, lines, execution.harness.regions()))
            }
            Step::Tamper { tamper, .. } => {
                format!(
                    "Now step {} {}.",
                    number + 1,
                    describe(tamper, lines, execution.harness.regions())
                )
            }
            _ => return None,
        },
        Note::Missed(step) => format!("The fetch that step {} waits for never comes.", step + 1),
        Note::Fetched(step) => format!("The memory fetches what step {} altered.", step + 1),
        Note::Broke { violation, .. } => format!("BROKEN: {}.", explain(violation)),
    })
}

fn explain(violation: &Violation) -> String {
    match *violation {
        Violation::Read(WrongRead { found, latest }) => format!(
            "with no alarm it gives {}, and not {}",
            found.map_or("what nobody wrote".to_owned(), data),
            data(latest)
        ),
        Violation::FalseAlarm => "nothing that it fetched had been altered".to_owned(),
        Violation::EarlyExhaustion => "a few honest writes have locked it for good".to_owned(),
        Violation::StaleCounter => "only that check keeps it from repeating a nonce".to_owned(),
        Violation::Leak(Leak::Plaintext(line)) => format!("plaintext crosses the bus, to {line}"),
        Violation::Leak(Leak::SharedPad([first, second])) => format!(
            "a pad that was used for {first} is used for {second} with other data, so their ciphertexts show how the \
             plaintexts differ"
        ),
        Violation::Leak(Leak::Alike([first, second])) => {
            format!("equal data at {first} and at {second} looks the same on the bus")
        }
        Violation::Leak(Leak::Unchanged(line)) => {
            format!("the bus shows that the line at {line} was written with data that it had held")
        }
        Violation::Unlocked => "it serves this, though it has raised an alarm".to_owned(),
        Violation::Reuse(nonce) => format!(
            "the line at {} leaves the chip under the counter {} for a second time, with another content",
            nonce.line(),
            nonce.counter()
        ),
        Violation::NoRecovery => "it claims to survive a crash".to_owned(),
    }
}

fn data(write: u64) -> String {
    if write == 0 { "a blank line".to_owned() } else { format!("the data of write {write}") }
}

fn counted(count: usize, noun: &str) -> String {
    let ending = match (count, noun.ends_with('h')) {
        (1, _) => "",
        (_, true) => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths = self.steps.iter().map(|scene| scene.step.len());
        let width = lengths.filter(|length| *length <= WIDEST_STEP).max().unwrap_or(0);
        let digits = self.steps.len().to_string().len() + 1;
        let indent = " ".repeat(digits + 2 + width + 2);
        for (number, Scene { step, outcome }) in (1..).zip(&self.steps) {
            let left_out =
                STEPS_AT_EACH_END + 1..=self.steps.len().saturating_sub(STEPS_AT_EACH_END);
            if f.alternate() && left_out.contains(&number) {
                if number == *left_out.end() {
                    writeln!(f, "{indent}({} steps are left out here.)", left_out.count())?;
                }
                continue;
            }
            let mut start = format!("{number:>digits$}. {step:<width$}  ");
            if step.len() > width {
                writeln!(f, "{}", start.trim_end())?;
                start.clone_from(&indent);
            }
            let options =
                textwrap::Options::new(WIDTH).initial_indent(&start).subsequent_indent(&indent);
            writeln!(f, "{}", textwrap::fill(outcome, options))?;
        }
        Ok(())
    }
}
