//! `sealmem migrate source`, and sending an enclave on.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount};
use sealmem::attest::{self, Node};
use sealmem::migration::{Departure, Error, Method, MigrationOutcome, Options};
use sealmem::papers::network::apps::App;

use super::args::SourceArgs;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::progress;
use crate::cli::{interrupt, output};

const POLL: Duration = Duration::from_millis(5);

pub(super) fn run(args: &SourceArgs) -> CommandResult {
    super::check_room(args.heap, 1)?;
    let node = args.node.enrol()?;
    let recipe = args.workload.recipe(args.heap).operations(args.operations);
    let progress = progress::start(None).with_message(format!("starting {recipe}"));
    interrupt::stop_gracefully();
    interrupt::announce(
        "the workload is finished here or at the destination; Ctrl-C again ends at once, and loses it",
    );
    let app = App::launch(recipe)?;
    let mut operations = 0;
    while operations < args.after && app.step()? {
        operations += 1;
    }

    progress.finish_and_clear();
    send(
        &app,
        &node,
        args.to,
        args.method,
        super::options(&args.node).copy_rounds(args.copy_rounds),
    )
}

/// Works on while `app` migrates. If it stays, it is finished here.
pub(super) fn send(
    app: &App,
    node: &Node,
    to: SocketAddr,
    method: Method,
    options: Options,
) -> CommandResult {
    let progress = progress::start(None).with_message(format!("migrating by {method}"));
    let started = Instant::now();
    let (recipe, mut operations) = app.progress()?;
    let departure =
        app.0.migrate(node, to, method, options).map_err(|error| finish_here(app, error))?;
    let pause = thread::scope(|scope| {
        // With no thread to watch it, the migration still goes on.
        let watch = || watch(&departure, |stats| super::show(&progress, stats));
        let _ = thread::Builder::new().spawn_scoped(scope, watch);
        loop {
            let began = Instant::now();
            match app.step() {
                Ok(true) if !departure.has_ended() => operations += 1,
                // Its last call waited from the pause until the destination said that it runs.
                stepped => break stepped.is_err().then(|| began.elapsed()),
            }
        }
    });
    progress.finish_and_clear();
    match departure.wait() {
        MigrationOutcome::Moved(stats) => output::print(format_args!(
            "moved {recipe} by {method} after {} operations{}\nsent {} in {}; the enclave is wiped here\n",
            HumanCount(operations),
            pause.map_or(String::new(), |pause| format!(", with a pause of {}", output::time(pause))),
            HumanBytes(stats.sent_bytes),
            output::time(started.elapsed()),
        ))
        .map(|()| Status::Passed),
        MigrationOutcome::Stayed(error) => Err(finish_here(app, error)),
        ending => ending.into_result().map(|_| Status::Passed).map_err(|error| {
            Failure::from(error).within("the key had left, so the enclave is wiped here")
        }),
    }
}

/// Prints the result of a workload that has stayed, and gives the `cause` of that as a failure.
fn finish_here(app: &App, cause: Error) -> Failure {
    let failure = match cause {
        Error::Link(attest::Error::Connect { .. }) => Failure::trouble(format!(
            "{cause}; start `sealmem migrate destination`, or give --to its address"
        )),
        _ => Failure::from(cause),
    };
    output::remark("warning", format_args!("{}; finishing the workload here", failure.message));
    let result = super::finish(app).map_err(Failure::from);
    match result.and_then(|line| output::print(line + "\n")) {
        Ok(()) => failure.within("the enclave did not leave"),
        Err(worse) => worse,
    }
}

/// Shows the migration's progress until it ends. A signal cancels it, if that is still possible.
fn watch(departure: &Departure, show: impl Fn(sealmem::migration::Stats)) {
    loop {
        show(departure.stats());
        if interrupt::happened() {
            departure.cancel();
        }
        if departure.ends_within(POLL) {
            return;
        }
    }
}
