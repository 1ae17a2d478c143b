//! `sealmem sweep`.

mod args;
mod page;
mod slurm;

use std::io::{BufWriter, Write};
use std::path::Path;

use sealmem::Backend;
use sealmem::replay::sweep::{Error, Plan, Results, Shard, Sweep, Tally, build_id_of};

pub(crate) use self::args::SweepCommand;
use self::args::{MergeArgs, PlanArgs, RunArgs};
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::progress;
use crate::cli::{exit, interrupt, output, program, source};

const EXAMPLE: &str = include_str!("sweep/example.toml");

pub(crate) fn run(command: &SweepCommand, catalogue: &Catalogue) -> CommandResult {
    match command {
        SweepCommand::Example => output::print(EXAMPLE).map(|()| Status::Passed),
        SweepCommand::Run(args) => run_plan(args, catalogue),
        SweepCommand::Merge(args) => merge(args),
        SweepCommand::Slurm(args) => slurm::print(args, &read(&args.plan, catalogue)?),
    }
}

fn read(args: &PlanArgs, catalogue: &Catalogue) -> Result<Plan, Failure> {
    let (name, text) = source::read_text(&args.plan)?;
    let path = if args.plan == *"-" { Path::new(&name) } else { &args.plan };
    Ok(Plan::parse(path, &text, catalogue.settings())?)
}

fn run_plan(args: &RunArgs, catalogue: &Catalogue) -> CommandResult {
    Backend::from_env()?;
    let plan = read(&args.plan, catalogue)?;
    let mut sweep = Sweep::new(&plan, &args.plan.out).shard(args.shard.unwrap_or(Shard::ALL));
    if let Some(jobs) = &args.jobs {
        sweep = sweep.jobs(catalogue.settings().set("jobs", jobs)?.jobs());
    }
    if let Some(size) = args.max_memory {
        sweep = sweep.max_memory_bytes(size.0);
    }
    if let Some(build) = &args.build_id {
        sweep = sweep.build_id(build);
    } else if let Some(script) = program::script() {
        sweep = sweep.build_id(&build_id_of(&script.library)?);
    }
    interrupt::stop_gracefully();
    let bar = progress::start(Some(plan.runs() as u64));
    let tally = sweep.run_while(|progress| {
        bar.update(|state| {
            state.set_len(progress.runs as u64);
            state.set_pos(progress.settled as u64);
        });
        !interrupt::happened()
    })?;
    bar.finish_and_clear();
    conclude(&tally, &args.plan.out)
}

fn conclude(tally: &Tally, folder: &Path) -> CommandResult {
    let Tally { runs, done, redone, kept, from_other_builds, violated, ref failed, .. } = *tally;
    for alike in failed.chunk_by(|a, b| a.reason == b.reason) {
        output::remark(
            "error",
            format_args!("{} of the runs failed: {}", alike.len(), alike[0].reason),
        );
    }
    if tally.set_aside > 0 {
        let warning = "results of this folder's last plan are no part of this one; they are kept, and running that plan again brings them back";
        output::remark("warning", format_args!("{} {warning}", tally.set_aside));
    }
    let stopped = runs - done - kept - failed.len();
    let counts = [
        (redone - from_other_builds, "of those because a trace or a scheme had changed"),
        (from_other_builds, "of those because the program was rebuilt"),
        (kept, "kept from before"),
        (failed.len(), "failed"),
        (violated, "with a violation or a mismatch"),
        (stopped, "left for the same command to resume"),
    ];
    let mut more = String::new();
    for (count, what) in counts {
        if count > 0 {
            more += &format!(", {count} {what}");
        }
    }
    let printed = output::print(format_args!(
        "{runs} runs: {done} done{more}.\n`{} sweep merge {}` joins the results.\n",
        output::program(),
        output::quoted_path(folder)
    ));
    let verdict = if violated > 0 || stopped > 0 || failed.is_empty() {
        Status::of(violated == 0, stopped == 0)
    } else if failed.iter().all(|failed| failed.is_bad_input) {
        Status::BadInput
    } else {
        Status::Trouble
    };
    Ok(exit::conclude(verdict, [printed]))
}

fn merge(args: &MergeArgs) -> CommandResult {
    args.page
        .check(&Vec::from_iter(args.folders.iter().map(|folder| folder.join("sweep.json"))))?;
    let results = Results::open(&args.folders, args.baseline.as_deref())?;
    let printed = if args.json {
        print_streamed(|out| results.write_json(out))
    } else if args.csv {
        for remark in results.remarks() {
            output::remark("note", remark);
        }
        print_streamed(|out| results.write_csv(out))
    } else {
        print_streamed(|out| write!(out, "{results}").map_err(Error::Output))
    };
    let verdict = Status::of(results.complete && results.passed(), true);
    Ok(exit::conclude(verdict, [printed, write_page(args, &results)]))
}

/// Prints what may be too long to hold in memory, and is read from the folders on the way.
fn print_streamed(write: impl FnOnce(&mut dyn Write) -> Result<(), Error>) -> Result<(), Failure> {
    let mut read = Ok(());
    output::print_text_with(|out| {
        let mut out = BufWriter::new(out);
        match write(&mut out) {
            Err(Error::Output(error)) => return Err(error),
            other => read = other,
        }
        out.flush()
    })?;
    Ok(read?)
}

fn write_page(args: &MergeArgs, results: &Results) -> Result<(), Failure> {
    if !args.page.is_wanted() {
        return Ok(());
    }
    let page = page::of(results)?;
    args.page.write(|| page)
}
