//! `sealmem forest run`.

use std::path::Path;

use indicatif::{HumanBytes, HumanCount};
use sealmem::Backend;
use sealmem::attest::transport::{LONGEST, Settings, TroubleHandler};
use sealmem::forest::Channel;
use sealmem::papers::network::apps::{self, Cluster, Graph, Hosts, Run, page_rank, word_count};
use serde_json::{Value, json};

use super::args::{RunArgs, RunCommand};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output::{self, figures, time};
use crate::cli::{exit, source};

/// The largest input. Every worker holds its share in memory, and this process holds all of it.
const MOST_INPUT_BYTES: u64 = 1 << 30;
/// The host memory to allow for each byte of input. Short names that are all different take 31
/// bytes, and usual inputs about 5.
const MEMORY_PER_INPUT_BYTE: u64 = 32;

/// What is said of an answer: its input, the headings of its two columns, and its rows from the top.
struct Answer {
    input: String,
    headings: [&'static str; 2],
    rows: Vec<(String, Value)>,
}

pub(super) fn run(command: &RunCommand, backend: Backend) -> CommandResult {
    match command {
        RunCommand::Wordcount(args) => {
            let text = args.file.as_deref().map_or_else(
                || Ok(word_count::built_in()),
                |path| read(path).map(|(_, text)| text),
            )?;
            let describe = |counts: word_count::Counts| {
                let [total, distinct] =
                    [counts.iter().map(|entry| entry.1).sum(), counts.len() as u64].map(HumanCount);
                let rows = counts.into_iter().map(|(word, count)| (word, json!(count))).collect();
                Answer {
                    input: format!("{total} words, {distinct} different"),
                    headings: ["word", "count"],
                    rows,
                }
            };
            report(
                args,
                backend,
                |cluster| cluster.word_count(&text),
                || word_count::in_one_process(&text),
                describe,
            )
        }
        RunCommand::Pagerank { iterations, run: args } => {
            let parse = |path| {
                let (name, text) = read(path)?;
                text.parse().map_err(|error| Failure::bad_input(format!("{name}, {error}")))
            };
            let graph = args.file.as_deref().map_or_else(|| Ok(Graph::built_in()), parse)?;
            let describe = |ranks: Vec<f64>| {
                let mut rows: Vec<_> = graph.names().iter().zip(ranks).collect();
                rows.sort_by(|a, b| b.1.total_cmp(&a.1));
                let [vertices, edges] =
                    [rows.len(), graph.edge_count()].map(|count| HumanCount(count as u64));
                let rows =
                    rows.into_iter().map(|(name, rank)| (name.clone(), json!(rank))).collect();
                Answer {
                    input: format!("{vertices} vertices, {edges} edges, {iterations} iterations"),
                    headings: ["vertex", "rank"],
                    rows,
                }
            };
            report(
                args,
                backend,
                |cluster| cluster.page_rank(&graph, *iterations),
                || page_rank::in_one_process(&graph, *iterations),
                describe,
            )
        }
    }
}

/// Runs `job` over each channel, and compares it with what is `expected`.
fn report<T: PartialEq + Default>(
    args: &RunArgs,
    backend: Backend,
    job: impl Fn(Cluster) -> Result<Run<T>, apps::Error>,
    expected: impl FnOnce() -> T,
    describe: impl FnOnce(T) -> Answer,
) -> CommandResult {
    let (cluster, [mappers, reducers]) = cluster(args)?;
    let cluster = cluster.levels(args.trees.levels);
    let channels = match &args.channel[..] {
        // The plain channel would put the user's input on a real network.
        [] if args.hosts.hosts.is_some() => &[Channel::Delegation],
        [] => Channel::ALL,
        chosen => chosen,
    };
    let expected = expected();
    let mut runs = Vec::new();
    let mut matches = Vec::new();
    let ran = channels.iter().try_for_each(|channel| {
        let mut run = job(cluster.clone().channel(*channel))?;
        matches.push(run.answer == expected);
        // Only the first is printed, and each may be as large as the input.
        if !runs.is_empty() {
            run.answer = T::default();
        }
        runs.push(run);
        Ok(())
    });
    drop(expected);
    // The channels that are done are not lost because a later one fails.
    let Some(first) = runs.first_mut() else { return ran.map(|()| Status::Passed) };
    // What is printed is what the workers found.
    let Answer { input, headings, mut rows } = describe(std::mem::take(&mut first.answer));
    rows.truncate(args.top.try_into().unwrap_or(usize::MAX));
    let runs = || channels.iter().zip(&runs).zip(&matches);
    let printed = if args.json {
        output::print_json(&json!({
            "schema": 1,
            "complete": ran.is_ok(),
            "setup": { "mappers": mappers, "reducers": reducers, "levels": args.trees.levels, "process": args.hosts.process },
            "runs": Vec::from_iter(runs().map(|((channel, run), matches)| json!({
                "channel": channel.name(), "messages": run.messages, "bytes": run.bytes, "result_matches": matches,
            }))),
            "top": Vec::from_iter(rows.into_iter().map(|(name, value)| json!({ headings[0]: name, headings[1]: value }))),
            "host": {
                "backend": backend.name(),
                "seconds": Vec::from_iter(runs().map(|((_, run), _)| run.time.as_secs_f64())),
                "transfer_seconds": Vec::from_iter(runs().map(|((_, run), _)| run.transfer_time.as_secs_f64())),
            },
        }))
    } else {
        let cell = |value: Value| {
            value.as_u64().map_or_else(
                || format!("{:.9}", value.as_f64().unwrap_or(0.0)),
                |count| HumanCount(count).to_string(),
            )
        };
        let top = rows.into_iter().map(|(name, value)| [name, cell(value)]);
        let heading =
            ["channel", "time", "in transfers", "messages", "bytes", "same as one process"]
                .map(str::to_owned);
        let lines = runs().map(|((channel, run), matches)| {
            let messages = HumanCount(run.messages).to_string();
            let matches = if *matches { "yes" } else { "NO" };
            [
                channel.to_string(),
                time(run.time),
                time(run.transfer_time),
                messages,
                HumanBytes(run.bytes).to_string(),
                matches.to_owned(),
            ]
        });
        output::print(format_args!(
            "{input}; mappers {mappers}, reducers {reducers}\n\n{}\n{}",
            figures(1, [headings.map(str::to_owned)].into_iter().chain(top)),
            figures(1, [heading].into_iter().chain(lines)),
        ))
    };
    Ok(exit::conclude(Status::of(!matches.contains(&false), true), [ran, printed]))
}

/// The cluster, with how many mappers and reducers it has.
fn cluster(args: &RunArgs) -> Result<(Cluster, [usize; 2]), Failure> {
    let (Some(path), Some(process)) = (&args.hosts.hosts, args.hosts.process) else {
        let [mappers, reducers] = [args.mappers, args.reducers].map(usize::from);
        let cluster =
            Cluster::new(crate::cli::network::node::workers()?).mappers(mappers).reducers(reducers);
        return Ok((cluster, [mappers, reducers]));
    };
    let addresses = super::hosts::read(path)?;
    let node = &args.hosts.node;
    let count = addresses.len();
    if args.channel.len() > 1 {
        return Err(Failure::bad_input("a job on several hosts runs over one --channel"));
    } else if process >= count {
        return Err(Failure::bad_input(format!(
            "{} has {count} hosts; give --process 0 to {}",
            path.display(),
            count - 1
        )));
    }
    let settings = Settings {
        timeout: node.timeout.clamp(Hosts::LEAST_TIMEOUT, LONGEST),
        patience: node.patience.min(LONGEST),
        peer_machines: node.peer_machine.clone(),
        on_trouble: Some(TroubleHandler::new(|error| output::remark("warning", error))),
        peer_software: None,
    };
    let hosts =
        Hosts { node: node.enrol()?, addresses, process, listen: args.hosts.listen, settings };
    Ok((Cluster::on_hosts(hosts), [count; 2]))
}

/// Reads the input, and gives its name and its text.
fn read(path: &Path) -> Result<(String, String), Failure> {
    let room_bytes = sealmem::replay::Settings::new().max_memory_bytes() / MEMORY_PER_INPUT_BYTE;
    source::read_text_within(path, room_bytes.min(MOST_INPUT_BYTES), || {
        if room_bytes < MOST_INPUT_BYTES {
            Failure::trouble(format!(
                "it is over the {} MiB that this host's free memory allows; give it more, or use a part",
                room_bytes >> 20
            ))
        } else {
            Failure::bad_input("it is over the limit of 1 GiB; use a part of it")
        }
    })
}
