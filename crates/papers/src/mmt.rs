//! The MMT paper: delegation against a secure channel, and the depth of its trees.

mod applications;
mod depths;
mod modelled;

use std::time::Duration;

use mmt_forest::Channel;
use sealmem_apps::{Bench, Phase, Row};
use sealmem_engine::Size;

use crate::claim::{Claim, Trend, percent, times};
use crate::results::describe_seconds;
use crate::{Context, Error, Experiment, Paper, network};

pub(super) const PAPER: Paper = Paper {
    name: "mmt",
    title: "Efficient Distributed Secure Memory with Migratable Merkle Tree",
    trials: &[
        transfers,
        modelled::run,
        depths::run,
        applications::by_size,
        applications::word_count,
        applications::page_rank,
    ],
};

/// Each size of Table IV in bytes, and the paper's speed-up.
const SPEED_UPS: [(u64, f64); 9] = [
    (2 << 10, 0.45),
    (8 << 10, 0.92),
    (32 << 10, 2.77),
    (128 << 10, 10.4),
    (512 << 10, 41.8),
    (2 << 20, 169.0),
    (32 << 20, 13.1),
    (64 << 20, 12.7),
    (128 << 20, 12.7),
];
const ONE_TREE_BYTES: u64 = 2 << 20;
const AES_GCM: &[Phase] = &[Phase::Encrypt, Phase::Decrypt];

/// The transfers of one size, over each channel.
struct Transfers<'a> {
    plain: &'a Row,
    secure: &'a Row,
    delegation: &'a Row,
}

fn transfers(context: &Context) -> Result<Vec<Experiment>, Error> {
    let cases = &SPEED_UPS[..context.scale(SPEED_UPS.len(), 6)];
    let sizes: Vec<_> = cases.iter().map(|case| case.0).collect();
    let largest_bytes = sizes[sizes.len() - 1];
    let mut bench = Bench::new(context.workers()?);
    if let Some(rounds) = context.scale(None, Some(1)) {
        bench = bench.rounds(rounds);
    }
    let run = |bench: Bench| bench.run(|_| !context.is_interrupted()).whole();
    let rows = run(bench.clone().sizes(sizes))?;
    let delayed_rows = run(bench.sizes(vec![ONE_TREE_BYTES]).delay(Duration::from_millis(10)))?;

    let largest = Transfers::find(&rows, largest_bytes)?;
    let one_tree = Transfers::find(&rows, ONE_TREE_BYTES)?;
    let delayed = Transfers::find(&delayed_rows, ONE_TREE_BYTES)?;
    let mut figure = figure_10(&largest, &one_tree, &delayed);
    figure.chart("Throughput by size", network::throughput_by_size(&rows));
    Ok(vec![table_4(&rows, cases, &largest)?, figure])
}

fn table_4(rows: &[Row], cases: &[(u64, f64)], largest: &Transfers) -> Result<Experiment, Error> {
    let method = "Two processes and loopback TCP stand in for gem5 up to 2 MiB, and for RDMA above. The \
                  paper's delegation sends whole trees of 2 MiB and checks only the root; ours sends the \
                  written pages and verifies every line. Our secure channel has AES hardware, which the \
                  paper's has only above 2 MiB, and it reads and writes emulated secure memory.";
    let mut table = Experiment::clocked("Table IV", method);
    for &(bytes, theirs) in cases {
        let transfers = Transfers::find(rows, bytes)?;
        let what = format!("speed-up over the secure channel, {}", Size(bytes));
        table.compare(what, Claim::ratio(theirs), transfers.speed_up()).explain(format!(
            "That channel takes {}, with {} of its work in AES-GCM. Delegation takes {}, and an \
             unprotected link {}.",
            describe_time(transfers.secure),
            percent(share_of_work(transfers.secure, AES_GCM)),
            describe_time(transfers.delegation),
            describe_time(transfers.plain)
        ));
    }
    let share = |phases| share_of_work(largest.secure, phases);
    table
        .compare("AES-GCM's share of that channel's time", Claim::share(73.7), share(AES_GCM))
        .explain(format!(
            "Sockets take {}, and emulated secure memory {}.",
            percent(share(&[Phase::Send, Phase::Receive])),
            percent(share(&[Phase::MemoryRead, Phase::MemoryWrite]))
        ));
    Ok(table)
}

fn figure_10(largest: &Transfers, one_tree: &Transfers, delayed: &Transfers) -> Experiment {
    let method = "The largest of the same transfers, and 2 MiB with a delay of 10 ms each way.";
    let mut figure = Experiment::clocked("Figure 10", method);
    let Transfers { plain, delegation, .. } = largest;
    let throughput = plain.time.div_duration_f64(delegation.time);
    figure
        .compare("throughput over an unprotected link's", Claim::ratio(0.88), throughput)
        .explain(format!(
            "Delegation sends {} the bytes, and verifying them is {} of its work.",
            times(delegation.sent_bytes as f64 / plain.sent_bytes as f64),
            percent(share_of_work(delegation, &[Phase::Verify]))
        ));
    let claim = Claim::new("0.03x", Trend::Ratio(4.5 / 169.0));
    let narrowing = delayed.speed_up() / one_tree.speed_up();
    figure.compare("speed-up with the delay over that without", claim, narrowing).explain(format!(
        "Our speed-up goes from {} to {}, and the paper's from 169x to 4.5x.",
        times(one_tree.speed_up()),
        times(delayed.speed_up())
    ));
    figure
}

impl<'a> Transfers<'a> {
    fn find(rows: &'a [Row], bytes: u64) -> Result<Self, Error> {
        // Only an interrupted benchmark leaves a row out.
        let row = |channel| {
            let found = rows.iter().find(|row| row.bytes == bytes && row.channel == channel);
            found.ok_or(Error::Interrupted)
        };
        Ok(Self {
            plain: row(Channel::Plain)?,
            secure: row(Channel::Secure)?,
            delegation: row(Channel::Delegation)?,
        })
    }

    /// Delegation's speed over the secure channel's.
    fn speed_up(&self) -> f64 {
        self.secure.time.div_duration_f64(self.delegation.time)
    }
}

/// The share of `phases` in what both ends of a transfer did.
fn share_of_work(row: &Row, phases: &[Phase]) -> f64 {
    let mut chosen = Duration::ZERO;
    let mut total = Duration::ZERO;
    for (phase, time) in &row.phases {
        total += *time;
        if phases.contains(phase) {
            chosen += *time;
        }
    }
    chosen.div_duration_f64(total)
}

fn describe_time(row: &Row) -> String {
    describe_seconds(row.time.as_secs_f64())
}
