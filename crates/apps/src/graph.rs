//! A directed graph, and its text.

use std::collections::HashMap;
use std::str::FromStr;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::Error;

/// It parses from an edge list: on each line a source and a target, which are any names, with spaces, tabs or
/// a comma between them. A line that starts with `#` or `%` is a comment. An edge that comes twice counts twice.
#[derive(Clone, Debug)]
pub struct Graph {
    names: Vec<String>,
    pub(crate) edges: Vec<(u32, u32)>,
}

impl Graph {
    /// 100,000 vertices, as in the paper, and half a million edges, most of them to a few. It is the same every
    /// time.
    pub fn built_in() -> Self {
        const VERTICES: u32 = 100_000;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let edge = |_| {
            let reach = VERTICES >> random.random_range(0..12);
            (random.random_range(0..VERTICES), random.random_range(0..reach))
        };
        Self {
            names: (0..VERTICES).map(|it| it.to_string()).collect(),
            edges: (0..5 * VERTICES).map(edge).collect(),
        }
    }

    /// Its vertices, in the order in which they first came.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// How many edges it has.
    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }
}

impl FromStr for Graph {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (mut graph, mut numbers) =
            (Self { names: Vec::new(), edges: Vec::new() }, HashMap::new());
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        if text.starts_with("%%MatrixMarket") {
            return Err(Error::Input {
                line: 1,
                problem: "this is Matrix Market; take out its header and its line of sizes".into(),
            });
        }
        for (line, entry) in (1..).zip(text.lines().map(str::trim)) {
            let mut fields =
                entry.split(|it: char| it == ',' || it.is_whitespace()).filter(|it| !it.is_empty());
            let refusal = |problem: &str| Error::Input { line, problem: problem.to_owned() };
            let ends = match [fields.next(), fields.next(), fields.next()] {
                _ if entry.is_empty() || entry.starts_with(['#', '%']) => continue,
                _ if entry.contains('"') => {
                    return Err(refusal("a name has no quotes, spaces or commas; take them out"));
                }
                [Some(source), Some(target), None] => [source, target],
                [.., None] => return Err(refusal("an edge is a source and a target, like `1 2`")),
                _ => {
                    return Err(refusal(
                        "an edge has only a source and a target; cut any weight or time",
                    ));
                }
            };
            let [source, target] = ends.map(|name| {
                *numbers.entry(name).or_insert_with(|| {
                    graph.names.push(name.to_owned());
                    u32::try_from(graph.names.len() - 1).ok()
                })
            });
            graph.edges.push(
                source.zip(target).ok_or_else(|| refusal("a graph has at most 2^32 vertices"))?,
            );
        }
        match graph.edges.is_empty() {
            true => Err(Error::Input {
                line: 1,
                problem: "there is no edge; write one on each line, like `1 2`".into(),
            }),
            false => Ok(graph),
        }
    }
}
