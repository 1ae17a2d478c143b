//! A random trace in any text format, and in any small mutation of one, is read as what it is or is refused.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use sealmem_trace::{Access, Chunk, Error, Format, Kind, Level, Trace, Writer};

use crate::common::open;

/// Whether each load or store is a write, and its address.
type Meaning = Vec<(bool, u64)>;

#[derive(Clone, Debug)]
enum Mutation {
    Add {
        at: Index,
        column: Extra,
    },
    Drop {
        at: Index,
    },
    Swap {
        first: Index,
        second: Index,
    },
    /// The addresses go from hex to decimal, or from decimal to bare hex.
    OtherRadix,
}

/// What people add to a line.
#[derive(Clone, Copy, Debug)]
enum Extra {
    Thread,
    Cycle,
    Name,
}

impl Extra {
    fn cell(self, line: usize) -> String {
        match self {
            Self::Thread => (line * 7 / 3 % 4).to_string(),
            Self::Cycle => (1000 + 37 * line + line * line % 31).to_string(),
            Self::Name => format!("cpu{}", line % 2),
        }
    }
}

fn mutation() -> impl Strategy<Value = Mutation> {
    let extra = select(&[Extra::Thread, Extra::Cycle, Extra::Name][..]);
    prop_oneof![
        3 => (any::<Index>(), extra).prop_map(|(at, column)| Mutation::Add { at, column }),
        2 => any::<Index>().prop_map(|at| Mutation::Drop { at }),
        3 => any::<(Index, Index)>().prop_map(|(first, second)| Mutation::Swap { first, second }),
        1 => Just(Mutation::OtherRadix),
    ]
}

/// Lines of a program's heap, of which the first is read. No write follows a write, which SimpleO3 cannot say.
fn meaning() -> impl Strategy<Value = Meaning> {
    let base = select(&[0x10_0000u64, 0x8000_0000, 0x7ffc_0000_0000][..]);
    (base, prop::collection::vec((any::<bool>(), 0..1u64 << 20), 60..200)).prop_map(
        |(base, lines)| {
            let mut may_write = false;
            let access = |(wants_write, line): (bool, u64)| {
                let is_write = wants_write && may_write;
                may_write = !is_write;
                (is_write, base + 64 * line)
            };
            lines.into_iter().map(access).collect()
        },
    )
}

fn write(meaning: &Meaning, format: Format) -> Vec<u8> {
    let access = |(is_write, address): (bool, u64)| {
        Access::new(if is_write { Kind::Write } else { Kind::Read }, address)
    };
    let mut trace =
        Trace::from_accesses("random", Level::Memory, meaning.clone().into_iter().map(access));
    let mut bytes = Vec::new();
    Writer::new("output", &mut bytes, format).copy(&mut trace).unwrap();
    bytes
}

fn read(bytes: &[u8]) -> Result<Meaning, Error> {
    let mut trace = open(bytes, None)?;
    let mut chunk = Chunk::new();
    let mut meaning = Vec::new();
    while trace.fill(&mut chunk)? {
        let data = chunk
            .accesses()
            .iter()
            .filter(|access| matches!(access.kind(), Kind::Read | Kind::Write));
        meaning.extend(data.map(|access| (access.kind() == Kind::Write, access.address())));
    }
    Ok(meaning)
}

/// Gives `None` if the mutation takes an address away, or trades it for a program counter that is written alike.
fn mutate(text: &str, mutation: &Mutation, meaning: &Meaning) -> Option<String> {
    let addresses = BTreeSet::from_iter(meaning.iter().map(|(_, address)| *address));
    let separator =
        if text.lines().all(|line| line.contains(' ') || line.contains('\t')) { " " } else { "," };
    let cells_of = |line: &str| -> Vec<String> {
        line.split(if separator == " " { &[' ', '\t'][..] } else { &[','] })
            .filter(|cell| !cell.is_empty())
            .map(str::to_owned)
            .collect()
    };
    let in_other_radix = |cell: &str| {
        let digits = cell.strip_prefix("0x").unwrap_or(cell);
        let hex =
            u64::from_str_radix(digits, 16).ok().filter(|address| addresses.contains(address));
        let decimal = cell.parse().ok().filter(|address| addresses.contains(address));
        hex.map(|address| address.to_string()).or(decimal.map(|address| format!("{address:x}")))
    };
    let is_address = |cell: &String| in_other_radix(cell).is_some();
    let width = text.lines().skip(1).take(20).map(|line| cells_of(line).len()).min()?;

    let mut mutated = String::new();
    for (number, line) in text.lines().enumerate() {
        let mut cells = cells_of(line);
        if !line.starts_with('#') && cells.len() >= width {
            match mutation {
                Mutation::Add { at, column } => {
                    let at = at.index(width + 1);
                    cells.insert(if at == width { cells.len() } else { at }, column.cell(number));
                }
                Mutation::Drop { at } => {
                    if is_address(&cells.remove(at.index(width))) {
                        return None;
                    }
                }
                Mutation::Swap { first, second } => {
                    let first = first.index(width);
                    let second = second.index(width);
                    if [first, second].iter().all(|at| cells[*at].starts_with("0x0000")) {
                        return None;
                    }
                    cells.swap(first, second);
                }
                Mutation::OtherRadix => {
                    for cell in &mut cells {
                        *cell = in_other_radix(cell).unwrap_or_else(|| cell.clone());
                    }
                }
            }
        }
        mutated += &(cells.join(separator) + "\n");
    }
    Some(mutated)
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(17), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn each_format_is_detected_and_gives_the_accesses_that_were_written(
        meaning in meaning(),
        format in select(Format::ALL),
    ) {
        prop_assert_eq!(read(&write(&meaning, format)).unwrap(), meaning);
    }

    #[test]
    fn a_mutated_format_is_never_read_as_other_accesses(
        meaning in meaning(),
        format in select(Vec::from_iter(Format::ALL.iter().copied().filter(|format| !format.is_binary()))),
        mutation in mutation(),
    ) {
        let text = String::from_utf8(write(&meaning, format)).unwrap();
        if let Some(text) = mutate(&text, &mutation, &meaning)
            && let Ok(read) = read(text.as_bytes())
        {
            // With its operations dropped, a trace says only where its accesses go.
            let is_bare = matches!(mutation, Mutation::Drop { .. }) && read.iter().all(|(is_write, _)| !is_write);
            let expected = meaning.iter().map(|(is_write, address)| (*is_write && !is_bare, *address));
            prop_assert!(read.into_iter().eq(expected), "{} is misread as {:?}: {:.300}", format, open(&text, None).unwrap().format(), text);
        }
    }
}
