//! The MMT paper's transfers in modelled time, with memory encryption in the controller.

use std::time::Duration;

use mmt_forest::Channel;
use sealmem_engine::Size;

use super::{ONE_TREE_BYTES, SPEED_UPS};
use crate::claim::{Claim, percent, times};
use crate::network::{ModelledTransfer, TransferModel};
use crate::results::describe_seconds;
use crate::{Context, Error, Experiment};

/// Table IV has 2 MiB encrypted in 34.6 million cycles of 2 GHz, with no AES instructions.
const SOFTWARE_CIPHER_BYTES_PER_SECOND: f64 = ONE_TREE_BYTES as f64 / (34.612e6 / 2e9);

pub(super) fn run(_: &Context) -> Result<Vec<Experiment>, Error> {
    let mut simulated = TransferModel::of("mmt")?;
    simulated.cipher_bytes_per_second = SOFTWARE_CIPHER_BYTES_PER_SECOND;
    let server = TransferModel::of("ddr4")?;
    Ok(vec![table_4(&simulated, &server), figure_10(&simulated, &server), figure_13(&server)])
}

/// It sends whole trees, and leaves their lines to be verified when they are read.
fn papers_delegation(model: &TransferModel, bytes: u64) -> f64 {
    model.transfer(Channel::Delegation, bytes.next_multiple_of(ONE_TREE_BYTES)).remote_write
}

fn speed_up(model: &TransferModel, bytes: u64) -> f64 {
    model.transfer(Channel::Secure, bytes).seconds() / papers_delegation(model, bytes)
}

fn table_4(simulated: &TransferModel, server: &TransferModel) -> Experiment {
    let method = "Up to 2 MiB it is the machine mmt, with the speed of the table's own cipher in software. Above that \
                  it is ddr4 for the paper's server, with its 2.2 GB/s of AES-NI. The link has its 11 GB/s. \
                  Delegation is the paper's, which sends whole trees and checks only their roots. A call to the cipher \
                  has no fixed cost.";
    let mut table = Experiment::new("Table IV, modelled", method);
    for (bytes, theirs) in SPEED_UPS {
        let model = if bytes <= ONE_TREE_BYTES { simulated } else { server };
        let secure = model.transfer(Channel::Secure, bytes).seconds();
        let what = format!("speed-up over the secure channel, {}", Size(bytes));
        table.compare(what, Claim::ratio(theirs), speed_up(model, bytes)).explain(format!(
            "That channel takes {}, and delegation {}. Ours, which sends only the written pages and verifies them, has a speed-up of {}.",
            describe_seconds(secure),
            describe_seconds(papers_delegation(model, bytes)),
            times(secure / model.transfer(Channel::Delegation, bytes.next_multiple_of(4096)).seconds())
        ));
    }
    for (model, bytes, theirs) in [(simulated, ONE_TREE_BYTES, 93.5), (server, 128 << 20, 73.7)] {
        let secure @ ModelledTransfer { cipher, copies, .. } =
            model.transfer(Channel::Secure, bytes);
        let what = format!("AES-GCM's share of that channel's time, {}", Size(bytes));
        table.compare(what, Claim::share(theirs), cipher / secure.seconds()).explain(format!(
            "The copies into and out of secure memory take {}.",
            percent(copies / secure.seconds())
        ));
    }
    table
}

fn figure_10(simulated: &TransferModel, server: &TransferModel) -> Experiment {
    let mut figure = Experiment::new(
        "Figure 10, modelled",
        "The same machines. The paper's latency of 10 ms is taken as a round trip.",
    );
    let bytes = 128 << 20;
    let delegation = papers_delegation(server, bytes);
    let plain = server.transfer(Channel::Plain, bytes).seconds();
    figure.compare("throughput over an unprotected link's", Claim::ratio(0.88), plain / delegation);
    let cipher = bytes as f64 / server.cipher_bytes_per_second;
    // The paper has 9.68 GB/s for delegation, 11 for the link and 2.2 for AES-GCM.
    figure.compare("throughput over AES-GCM's", Claim::ratio(4.4), cipher / delegation);
    let mut distant = simulated.clone();
    distant.delay = Duration::from_millis(5);
    figure.compare(
        "speed-up at 2 MiB with that latency",
        Claim::ratio(4.5),
        speed_up(&distant, ONE_TREE_BYTES),
    );
    figure
}

fn figure_13(server: &TransferModel) -> Experiment {
    let method = "A job on the same server that spends 5% or 10% of its time in transfers when nothing is protected. Only those get slower.";
    let mut figure = Experiment::new("Figure 13(a), modelled", method);
    let bytes = 128 << 20;
    let [plain, secure, ours] = [Channel::Plain, Channel::Secure, Channel::Delegation]
        .map(|channel| server.transfer(channel, bytes).seconds());
    let delegation = papers_delegation(server, bytes);
    let slowdown = |share: f64, seconds: f64| 1.0 - share + share * seconds / plain;
    figure.compare(
        "overhead of the secure channel, at 5%",
        Claim::overhead(69.0),
        slowdown(0.05, secure),
    );
    figure
        .compare("overhead of delegation, at 10%", Claim::overhead(1.5), slowdown(0.1, delegation))
        .explain(format!(
            "If it verifies every line on arrival, as ours does, the job takes {}.",
            times(slowdown(0.1, ours))
        ));
    let saved = slowdown(0.1, delegation) / slowdown(0.1, secure);
    figure.compare("time saved over the secure channel, at 10%", Claim::saving(58.0), saved);
    figure
}
