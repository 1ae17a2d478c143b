//! `sealmem forest bench`.

use std::time::Duration;

use sealmem::forest::Channel;
use sealmem::papers::network::TransferModel;
use sealmem::papers::network::apps::{Bench, Measured, Phase, Row};
use sealmem::{Backend, Size};
use serde_json::{Map, json};

use super::args::BenchArgs;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output::{self, bullet, figures, time};
use crate::cli::{exit, interrupt, progress};

pub(super) fn run(args: &BenchArgs, backend: Backend) -> CommandResult {
    args.page.check(&[])?;
    let model = model(args)?;
    let mut bench = Bench::new(crate::cli::network::node::workers()?)
        .levels(args.trees.levels)
        .delay(args.delay);
    if !args.sizes.is_empty() {
        let mut sizes: Vec<_> = args.sizes.iter().map(|size| size.0).collect();
        sizes.sort_unstable();
        sizes.dedup();
        bench = bench.sizes(sizes);
    }
    if let Some(rounds) = args.rounds {
        bench = bench.rounds(rounds.into());
    }
    interrupt::stop_gracefully();
    let progress = progress::start(None);
    let Measured { rows, ended } = bench.run(|_| !interrupt::happened());
    progress.finish_and_clear();
    if rows.is_empty() {
        return Ok(ended.map(|()| Status::Passed)?);
    }
    let text = [ratios(&rows), phases(&rows), modelled(&rows, &model), notes(&rows, ended.is_ok())]
        .join("\n");
    let drawn = args.page.write(|| super::page::of(&rows).report(&text));
    let printed = if args.json {
        let row = |row: &Row| {
            let phases: Map<_, _> = row
                .phases
                .iter()
                .map(|(phase, time)| (phase.name().to_owned(), json!(time.as_secs_f64())))
                .collect();
            json!({
                "channel": row.channel.name(), "bytes": row.bytes, "seconds": row.time.as_secs_f64(),
                "fastest_seconds": row.fastest.as_secs_f64(), "rounds": row.rounds, "sent_bytes": row.sent_bytes, "phases": phases,
                "modelled_seconds": model.transfer(row.channel, row.bytes).seconds(),
            })
        };
        output::print_json(&json!({
            "schema": 1,
            "complete": ended.is_ok(),
            "setup": {
                "levels": args.trees.levels,
                "delay_seconds": args.delay.as_secs_f64(),
                "link_bytes_per_second": model.link_bytes_per_second,
                "cipher_bytes_per_second": model.cipher_bytes_per_second,
            },
            "host": { "backend": backend.name() },
            "rows": Vec::from_iter(rows.iter().map(row)),
        }))
    } else {
        output::print(text)
    };
    Ok(exit::conclude(Status::Passed, [ended.map_err(Failure::from), drawn, printed]))
}

fn model(args: &BenchArgs) -> Result<TransferModel, Failure> {
    if [args.link, args.cipher].contains(&Some(0)) {
        return Err(Failure::bad_input("the speeds of --link and --cipher must be above 0"));
    }
    let mut model = TransferModel::of("mmt")?;
    let in_bytes = |bits: u64| bits as f64 / 8.0;
    model.link_bytes_per_second = args.link.map_or(model.link_bytes_per_second, in_bytes);
    model.cipher_bytes_per_second = args.cipher.map_or(model.cipher_bytes_per_second, in_bytes);
    model.delay = args.delay;
    Ok(model)
}

/// Each size's rows for the plain channel, the secure channel and delegation.
fn by_size(rows: &[Row]) -> impl DoubleEndedIterator<Item = [&Row; 3]> {
    rows.chunk_by(|a, b| a.bytes == b.bytes).filter_map(|rows| {
        let find = |channel| rows.iter().find(|row| row.channel == channel);
        Some([find(Channel::Plain)?, find(Channel::Secure)?, find(Channel::Delegation)?])
    })
}

fn ratios(rows: &[Row]) -> String {
    let heading = output::row(
        "size",
        ["plain", "secure", "delegation", "GB/s", "against secure", "of plain"],
    );
    let line = |[plain, secure, delegation]: [&Row; 3]| {
        let speed = |other: &Row| other.time.div_duration_f64(delegation.time);
        let throughput = delegation.bytes as f64 / delegation.time.as_secs_f64() / 1e9;
        let ratios = [
            format!("{throughput:.2}"),
            format!("{:.2}x", speed(secure)),
            format!("{:.0}%", 100.0 * speed(plain)),
        ];
        output::row(
            &Size(plain.bytes).to_string(),
            [plain, secure, delegation].map(|channel| time(channel.time)).into_iter().chain(ratios),
        )
    };
    figures(1, [heading].into_iter().chain(by_size(rows).map(line)))
}

fn phases(rows: &[Row]) -> String {
    let heading = output::row(
        "size",
        ["channel"]
            .into_iter()
            .chain(Phase::ALL.iter().map(|phase| phase.name().trim_start_matches("memory_"))),
    );
    let line = |row: &Row| {
        let times = row
            .phases
            .iter()
            .map(|(_, duration)| if duration.is_zero() { "-".to_owned() } else { time(*duration) });
        output::row(
            &Size(row.bytes).to_string(),
            [row.channel.to_string()].into_iter().chain(times),
        )
    };
    figures(
        2,
        [heading]
            .into_iter()
            .chain(rows.iter().filter(|row| row.channel != Channel::Plain).map(line)),
    )
}

fn modelled(rows: &[Row], model: &TransferModel) -> String {
    let heading = output::row("modelled", ["plain", "secure", "delegation", "against secure"]);
    let line = |rows: [&Row; 3]| {
        let seconds = rows.map(|row| model.transfer(row.channel, row.bytes).seconds());
        let times = seconds
            .map(|seconds| time(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)));
        output::row(
            &Size(rows[0].bytes).to_string(),
            times.into_iter().chain([format!("{:.2}x", seconds[1] / seconds[2])]),
        )
    };
    figures(1, [heading].into_iter().chain(by_size(rows).map(line)))
}

fn notes(rows: &[Row], is_complete: bool) -> String {
    let wins = by_size(rows)
        .rev()
        .take_while(|[_, secure, delegation]| delegation.time < secure.time)
        .last();
    let notes = [
        &wins.map_or(
            "Delegation did not beat the secure channel at the largest size.".to_owned(),
            |[first, ..]| {
                format!(
                    "Delegation beat the secure channel at each size from {}.",
                    Size(first.bytes)
                )
            },
        ),
        "Each time is a median, from a full object at the sender to the receiver's ack. Plain is between ordinary \
         buffers. The other two start and end in secure memory, and include the receiver's verification.",
        "The sender's phases come first, with `read` from secure memory, and then the receiver's, with `write` to it. \
         The two ends overlap, and `send` and `receive` include waiting for each other.",
        "This host encrypts memory in software. The modelled times are of the machine mmt, which does that in its \
         controller, with the speeds of --link and --cipher.",
    ];
    let partial = (!is_complete).then_some("PARTIAL: the larger sizes were not run.");
    partial.into_iter().chain(notes).map(bullet).collect()
}
