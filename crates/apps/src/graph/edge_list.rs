//! Reading a graph from an edge list, as people, spreadsheets and pandas write one.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord, Trim};
use rustc_hash::FxHashMap;

use super::Graph;
use crate::Error;

/// What headings call the ends of an edge, apart from any number, `node` or `id`.
const SOURCE_WORDS: &[&str] = &["source", "src", "from"];
const TARGET_WORDS: &[&str] = &["target", "dst", "dest", "destination", "to"];
const EITHER_WORDS: &[&str] = &["", "vertex"];
/// What tables hold where a number is missing.
const MISSING: &[&str] = &["nan", "na", "n/a", "null"];

pub(super) fn parse(text: &str) -> Result<Graph, Error> {
    // The reader ends a comment only at a line feed.
    let text: &str =
        &if text.contains('\n') { Cow::from(text) } else { text.replace('\r', "\n").into() };
    let refuse = |end: u64, problem: &str| {
        let line = text.get(..end as usize).unwrap_or(text).trim_end().lines().count().max(1);
        Error::Input { line, problem: problem.to_owned() }
    };
    if text.starts_with("%%MatrixMarket") {
        return Err(refuse(0, "this is Matrix Market; take out its header and its line of sizes"));
    }
    if let Some(index) = text.lines().position(starts_with_spreadsheet_error) {
        let problem = "a vertex is a spreadsheet's error; correct it, or take the line out";
        return Err(Error::Input { line: index + 1, problem: problem.to_owned() });
    }
    let first_line = text.lines().map(str::trim).find(|line| !line.is_empty() && !is_comment(line));
    let has_semicolons = first_line.is_some_and(|line| line.contains(';') && !line.contains(','));
    let delimiter = if has_semicolons { b';' } else { b',' };
    // pandas writes its index as a first column with no heading.
    let has_index = first_line.is_some_and(|line| {
        let fields: Vec<_> = line.split(char::from(delimiter)).collect();
        matches!(fields[..], ["" | "\"\"", _, _])
    });
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(has_index)
        .comment(Some(b'#'))
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());

    let mut builder = Builder::default();
    let mut record = StringRecord::new();
    // For each vertex, the end of the record in which it first came.
    let mut first_seen = Vec::new();
    loop {
        let has_record = reader.read_record(&mut record);
        let end = reader.position().byte();
        if !has_record.map_err(|error| refuse(end, &error.to_string()))? {
            break;
        } else if record.iter().all(str::is_empty) || is_comment(&record[0]) {
            continue;
        }
        let ends = ends(&record, has_index).map_err(|problem| refuse(end, problem))?;
        builder.add(ends).map_err(|problem| refuse(end, problem))?;
        first_seen.resize(builder.graph.names.len(), end);
    }

    let has_heading = !has_index && has_heading(&builder.graph);
    if let Some(vertex) = stray_vertex(&builder.graph, has_heading, has_heading || has_index) {
        let problem =
            "a vertex is no number, though the others are; correct it, or take the line out";
        return Err(refuse(first_seen[vertex], problem));
    }
    let graph = tidied(builder.graph, has_heading).map_err(|problem| refuse(0, problem))?;
    if graph.edges.is_empty() {
        return Err(refuse(0, "there is no edge; write one on each line, like `1 2`"));
    }
    Ok(graph)
}

/// The first of one or two words among numbered vertices. In a table that is a bad cell or a row of units.
/// Elsewhere it may be a name such as `root`, unless it stands for a missing number.
fn stray_vertex(graph: &Graph, has_heading: bool, is_table: bool) -> Option<usize> {
    let vertices = if has_heading { 2 } else { 0 }..graph.names.len();
    let is_word = |vertex: &usize| whole_number(&graph.names[*vertex]).is_none();
    let words: Vec<usize> = vertices.clone().filter(is_word).take(3).collect();
    let first = *words.first()?;
    let is_missing = MISSING.contains(&&*graph.names[first].to_lowercase());
    let are_few = words.len() <= 2 && vertices.len() > 2 * words.len();
    (are_few && (is_table || is_missing)).then_some(first)
}

/// Such a line would pass for a comment, and its edge be lost.
fn starts_with_spreadsheet_error(line: &str) -> bool {
    ["#N/A", "#NUM!", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NULL!"]
        .iter()
        .any(|error| line.starts_with(error))
}

fn is_comment(line: &str) -> bool {
    // The last is Excel's name for the delimiter.
    line.starts_with(['#', '%']) || line.starts_with("sep=")
}

/// The source and the target. A record of one field has blanks between them.
fn ends(record: &StringRecord, has_index: bool) -> Result<[&str; 2], &'static str> {
    let mut fields: Vec<_> = match record.len() {
        1 => record[0].split_whitespace().collect(),
        _ => record.iter().skip(has_index.into()).collect(),
    };
    while fields.len() > 2 && fields.last() == Some(&"") {
        fields.pop();
    }
    if fields.iter().any(|field| field.contains(['"', '\n'])) {
        return Err(
            "a quote is out of place; take the quotes out, or put commas between the names",
        );
    } else if fields.iter().any(|field| field.split(' ').any(|word| word.starts_with('#'))) {
        return Err("a comment takes a line of its own; move it");
    }
    match fields[..] {
        _ if fields.contains(&"") => {
            Err("a field is empty; an edge is a source and a target, and a title needs # before it")
        }
        // A name may have blanks, but these are more columns.
        _ if fields.iter().any(|field| {
            field.contains(char::is_whitespace) && !field.contains(char::is_alphabetic)
        }) =>
        {
            Err(TOO_MANY)
        }
        [source, target] => Ok([source, target]),
        [] | [_] => Err("an edge is a source and a target, like `1 2`"),
        _ => Err(TOO_MANY),
    }
}

const TOO_MANY: &str = "an edge has only a source and a target; cut any weight or time";

/// Numbers the vertices in the order in which they first come.
#[derive(Default)]
struct Builder {
    graph: Graph,
    numbers: FxHashMap<String, u32>,
}

impl Builder {
    fn add(&mut self, [source, target]: [&str; 2]) -> Result<(), &'static str> {
        let edge = (self.number(source)?, self.number(target)?);
        self.graph.edges.push(edge);
        Ok(())
    }

    fn number(&mut self, name: &str) -> Result<u32, &'static str> {
        if let Some(number) = self.numbers.get(name) {
            return Ok(*number);
        }
        let number = self.numbers.len().try_into().or(Err("a graph has at most 2^32 vertices"))?;
        self.numbers.insert(name.to_owned(), number);
        self.graph.names.push(name.to_owned());
        Ok(number)
    }
}

/// `graph` without a heading for its first edge. If its names are all whole numbers, `2.0` becomes `2`.
fn tidied(graph: Graph, has_heading: bool) -> Result<Graph, &'static str> {
    let is_reversed = has_heading && TARGET_WORDS.contains(&&*heading_word(&graph.names[0]));
    let names = &graph.names[if has_heading { 2 } else { 0 }..];
    let are_numbers = names.iter().all(|name| whole_number(name).is_some());
    let has_floats = are_numbers && names.iter().any(|name| name.contains(['.', '+']));
    if !has_heading && !has_floats {
        return Ok(graph);
    }
    let mut builder = Builder::default();
    // Files that were joined have a heading each.
    for &(first, second) in graph.edges.iter().filter(|edge| !has_heading || **edge != (0, 1)) {
        let ends = if is_reversed { [second, first] } else { [first, second] };
        let [source, target] = ends.map(|vertex| {
            let name = &graph.names[vertex as usize];
            whole_number(name).filter(|_| are_numbers).unwrap_or(name.into())
        });
        builder.add([&source, &target])?;
    }
    Ok(builder.graph)
}

/// The digits of `2`, of pandas' `2.0`, or of NumPy's `2.000e+00`, unless some may have been rounded off.
fn whole_number(name: &str) -> Option<Cow<'_, str>> {
    let are_digits =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let digits = name.strip_suffix(".0").unwrap_or(name);
    if are_digits(digits) {
        return Some(digits.into());
    }
    let (mantissa, exponent) = name.split_once(['e', 'E'])?;
    let digits = mantissa.replace('.', "");
    let length = exponent.strip_prefix('+')?.parse::<u8>().ok()?;
    let (whole, fraction) = digits.split_at_checked(usize::from(length) + 1)?;
    (are_digits(whole) && fraction.bytes().all(|byte| byte == b'0'))
        .then(|| whole.to_owned().into())
}

fn heading_word(name: &str) -> String {
    let letters = name.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), "");
    letters.trim_end_matches("id").trim_end_matches("node").to_owned()
}

/// Whether the first edge's names occur in no other edge, and are usual in a heading or the only ones that
/// are not numbers.
fn has_heading(graph: &Graph) -> bool {
    let Some((first, rest)) = graph.names.split_first_chunk::<2>() else { return false };
    let is_number = |name: &String| whole_number(name).is_some();
    let is_apart = graph.edges[0] == (0, 1)
        && graph
            .edges
            .iter()
            .all(|&(source, target)| (source, target) == (0, 1) || source.min(target) > 1);
    if !is_apart || first.iter().any(is_number) {
        return false;
    }
    let is_usual = |name: &String| {
        let words = [SOURCE_WORDS, TARGET_WORDS, EITHER_WORDS].concat();
        name.contains(char::is_alphabetic) && words.contains(&&*heading_word(name))
    };
    // Where `node3` is a vertex, so are `node1` and `node2`.
    let is_like_first =
        |name: &String| is_usual(name) && heading_word(name) == heading_word(&first[0]);
    let are_usual = first.iter().all(is_usual) && !rest.iter().any(is_like_first);
    are_usual || (!rest.is_empty() && rest.iter().all(is_number))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges(text: &str) -> Vec<String> {
        let graph = parse(text).unwrap();
        let name = |vertex: &u32| &graph.names[*vertex as usize];
        graph.edges.iter().map(|(from, to)| format!("{}>{}", name(from), name(to))).collect()
    }

    #[test]
    fn a_list_as_it_is_really_saved_is_the_clean_one() {
        for text in [
            "1 2\n2 3",
            "% a, \"b\"\n 1\t2 \r\n\r\n# c\n2, 3\r\n,\n",
            "node1,node2\n1,2\n2,3\n",
            "1 2\r# note\r2 3\r",
            "source,target\n1,2\nsource,target\n2,3\n",
            "1,2.0\n2,3.0\n",
            ",source,target\n0,1,2.0\n1,2,3.0\n",
            ",0,1\n0,1,2\n1,2,3\n",
            "1.000e+00 2.000e+00\n2.000e+00 3.000e+00\n",
            "sep=;\nToNodeId;FromNodeId;\n2;1;\n3;2;\n",
            "\"Von\";\"Nach\"\n\"1\";\"2\"\n2;3\n",
        ] {
            assert_eq!(edges(text), ["1>2", "2>3"], "{text}");
        }
        assert_eq!(edges("Node_1,Node_2\nann,\"Lee, Bo\"\n"), ["ann>Lee, Bo"]);
    }

    #[test]
    fn vertices_that_look_like_a_heading_or_a_float_are_kept() {
        assert_eq!(edges("node1 node2\nnode3 node4"), ["node1>node2", "node3>node4"]);
        assert_eq!(edges("source target\ntarget a"), ["source>target", "target>a"]);
        assert_eq!(edges("1.0 1.5\n1.5 2.0"), ["1.0>1.5", "1.5>2.0"]);
        assert_eq!(edges("NA EU"), ["NA>EU"]);
    }

    #[test]
    fn a_missing_number_or_a_row_of_units_is_no_vertex() {
        assert!(matches!(parse("1,2\nNaN,3\n"), Err(Error::Input { line: 2, .. })));
        assert!(matches!(parse("1,2\n#N/A,3\n"), Err(Error::Input { line: 2, .. })));
        let units = "source,target\nid,id\n1,2\n2,3\n";
        assert!(matches!(parse(units), Err(Error::Input { line: 2, .. })));
        assert_eq!(edges("root 1\n1 2\n2 3"), ["root>1", "1>2", "2>3"]);
    }
}
