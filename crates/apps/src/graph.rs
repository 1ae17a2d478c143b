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
        let mut first_line = None;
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
                _ if entry.split(',').any(|field| field.trim().is_empty()) => {
                    return Err(refusal("a field is empty; an edge is a source and a target"));
                }
                _ if entry.split([' ', '\t', ',']).any(|field| field.starts_with('#')) => {
                    return Err(refusal("a comment takes a line of its own; move it"));
                }
                [Some(source), Some(target), None] => [source, target],
                [.., None] => return Err(refusal("an edge is a source and a target, like `1 2`")),
                _ => {
                    return Err(refusal(
                        "an edge has only a source and a target; cut any weight or time",
                    ));
                }
            };
            first_line.get_or_insert(line);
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
        let (line, problem) = match first_line {
            None => (1, "there is no edge; write one on each line, like `1 2`"),
            Some(line) if graph.has_heading() => {
                (line, "this looks like a heading; put # before it")
            }
            Some(_) => return Ok(graph),
        };
        Err(Error::Input { line, problem: problem.to_owned() })
    }
}

impl Graph {
    /// Whether the first edge has the usual names of two columns, or the only names that are not numbers.
    fn has_heading(&self) -> bool {
        const HEADINGS: [[&str; 2]; 3] = [["source", "target"], ["from", "to"], ["src", "dst"]];
        let Some((first, rest)) = self.names.split_first_chunk::<2>() else { return false };
        let is_number = |name: &String| name.bytes().all(|byte| byte.is_ascii_digit());
        let is_apart = self.edges[1..].iter().all(|(source, target)| *source.min(target) > 1);
        let is_usual =
            HEADINGS.iter().any(|it| first.each_ref().map(|name| name.to_lowercase()) == *it);
        let is_unlike =
            !rest.is_empty() && rest.iter().all(is_number) && !first.iter().any(is_number);
        is_apart && (is_usual || is_unlike)
    }
}
