//! `sealmem migrate destination`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use sealmem::migration::{Arrival, Destination, Error, Tracker};
use sealmem::papers::network::apps::App;

use super::args::DestinationArgs;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output::{self, time};
use crate::cli::{interrupt, progress};

const POLL: Duration = Duration::from_millis(5);

pub(super) fn run(args: &DestinationArgs) -> CommandResult {
    let options =
        super::options(&args.node).tracker(args.tracker).max_heap_bytes(super::max_heap_bytes(1));
    let node = args.node.enrol()?;
    let destination = Destination::listen(&node, args.listen, App::measurement(), options)?;
    interrupt::stop_gracefully();
    output::remark("note", format_args!("listening on {}", destination.address()));
    if args.tracker == Tracker::Fault {
        output::remark("note", "the fault tracker is a stand-in, and keeps the heap in plaintext");
    }
    let progress = progress::start(None).with_message("waiting for an enclave");
    let Some((app, arrival)) = accept(&destination)? else { return Ok(Status::Interrupted) };
    let resumed = Instant::now();
    interrupt::announce(
        "the enclave runs only here, so it is finished first; Ctrl-C again ends at once, and loses it",
    );
    drop(destination);

    let recipe = app.progress()?.0;
    let method = arrival.method();
    progress.set_message(format!("running {recipe}"));
    let (ran, filling) = thread::scope(|scope| {
        // An enclave that has arrived must not be lost for want of a thread to watch it.
        let watcher = thread::Builder::new().spawn_scoped(scope, || {
            while !arrival.ends_within(POLL) {
                super::show(&progress, arrival.stats());
            }
            progress::set_length(&progress, None);
            resumed.elapsed()
        });
        (run_until_whole(&app, &arrival), watcher.ok().and_then(|thread| thread.join().ok()))
    });
    let stats = arrival.wait()?;
    let filling = filling.unwrap_or_else(|| resumed.elapsed());
    ran?;
    // An enclave that runs must not be lost because nobody reads this.
    let _ = progress.suspend(|| {
        output::print(format_args!(
            "took {recipe} by {method}\nit was whole {} after it began to run here, with {} network faults that took {}\n",
            time(filling),
            HumanCount(stats.network_faults),
            time(stats.stalled),
        ))
    });
    if let Some(to) = args.to {
        progress.finish_and_clear();
        return super::source::send(
            &app,
            &node,
            to,
            args.method.unwrap_or(method),
            super::options(&args.node),
        );
    }
    let result = super::finish(&app)?;
    progress.suspend(|| output::print(format_args!("{result}\n")))?;
    if args.check {
        drop(app);
        progress.set_message("running it again with no migration");
        let unmigrated = App::launch(recipe)?;
        while unmigrated.step()? {
            if interrupt::happened() {
                return Ok(Status::Interrupted);
            }
        }
        let expected = super::finish(&unmigrated)?;
        progress.finish_and_clear();
        if expected != result {
            return Err(Failure {
                status: Status::CheckFailed,
                message: format!("with no migration it has the {expected}"),
            });
        }
        output::print("a run with no migration has the same result\n")?;
    }
    Ok(Status::Passed)
}

fn run_until_whole(app: &App, arrival: &Arrival) -> Result<(), Error> {
    while !arrival.has_ended() && app.step()? {}
    Ok(())
}

/// Waits for an enclave to run here. After a signal it refuses any that has not, which then stays at its source.
fn accept(destination: &Destination) -> Result<Option<(App, Arrival)>, Failure> {
    let (waiting, has_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let _waiting = waiting;
        let close_at_a_signal = move || {
            while has_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if interrupt::happened() {
                    return destination.close();
                }
            }
        };
        thread::Builder::new().spawn_scoped(scope, close_at_a_signal).map_err(Error::Host)?;
        loop {
            match destination.accept() {
                Ok((enclave, arrival)) => return Ok(Some((App(enclave), arrival))),
                Err(Error::Closed) => return Ok(None),
                Err(error @ (Error::Cancelled | Error::PeerGone)) => {
                    output::remark("warning", format_args!("{error}; waiting for another source"));
                }
                Err(error) => return Err(error.into()),
            }
        }
    })
}
