//! `sealmem sweep`.

mod args;
mod page;
mod slurm;

use std::fs;
use std::path::Path;

use sealmem::Backend;
use sealmem::replay::sweep::{Merged, Plan, Shard, Sweep, Tally};
use sha2::{Digest, Sha256};

pub(crate) use self::args::SweepCommand;
use self::args::{MergeArgs, PlanArgs, RunArgs};
use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{Failure, Outcome, Status};
use crate::cli::progress;
use crate::cli::{ending, interrupt, output, source};

const EXAMPLE: &str = include_str!("sweep/example.toml");

pub(crate) fn run(command: &SweepCommand, catalogue: &Catalogue) -> Outcome {
    match command {
        SweepCommand::Example => output::print(EXAMPLE).map(|()| Status::Held),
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

fn run_plan(args: &RunArgs, catalogue: &Catalogue) -> Outcome {
    Backend::from_env()?;
    let plan = read(&args.plan, catalogue)?;
    let mut sweep = Sweep::new(&plan, &args.plan.out).shard(args.shard.unwrap_or(Shard::ALL));
    if let Some(jobs) = &args.jobs {
        sweep = sweep.jobs(catalogue.settings().set("jobs", jobs)?.jobs());
    }
    sweep = args.max_memory.into_iter().fold(sweep, |sweep, size| sweep.max_memory_bytes(size.0));
    if let Ok(program) = std::env::current_exe().and_then(fs::read) {
        sweep = sweep.build_id(&hex::encode(&Sha256::digest(program)[..8]));
    }
    interrupt::catch()?;
    interrupt::catch_termination()?;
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

fn conclude(tally: &Tally, folder: &Path) -> Outcome {
    let Tally { runs, done, redone, kept, from_other_builds, violated, ref failed, .. } = *tally;
    for alike in failed.chunk_by(|a, b| a.reason == b.reason) {
        output::remark(
            "error",
            format_args!("{} of the runs failed: {}", alike.len(), alike[0].reason),
        );
    }
    if from_other_builds > 0 {
        let warning = "results were kept from another build of this program; if a scheme's code has changed, use a new --out";
        output::remark("warning", format_args!("{from_other_builds} {warning}"));
    }
    if tally.set_aside > 0 {
        let warning = "results of this folder's last plan are no part of this one; they are kept, and running that plan again brings them back";
        output::remark("warning", format_args!("{} {warning}", tally.set_aside));
    }
    let stopped = runs - done - kept - failed.len();
    let counts = [
        (redone, "of those because a trace or a scheme had changed"),
        (kept, "kept from before"),
        (failed.len(), "failed"),
        (violated, "with a violation or a mismatch"),
        (stopped, "left for the same command to resume"),
    ];
    let more: String = counts
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    let folder = folder.to_string_lossy();
    let printed = output::print(format_args!(
        "{runs} runs: {done} done{more}.\n`{} sweep merge {}` joins the results.\n",
        output::program(),
        output::quoted(&folder)
    ));
    let verdict = match failed.iter().all(|it| it.is_bad_input) {
        _ if violated > 0 || failed.is_empty() || stopped > 0 => {
            Status::of(violated == 0, stopped == 0)
        }
        true => Status::BadInput,
        false => Status::Trouble,
    };
    Ok(ending::conclude(verdict, [printed]))
}

fn merge(args: &MergeArgs) -> Outcome {
    args.page.check(&Vec::from_iter(args.folders.iter().map(|it| it.join("sweep.json"))))?;
    let merged = Merged::read(&args.folders, args.baseline.as_deref())?;
    let printed = if args.json {
        output::print_json(&serde_json::json!(merged))
    } else if args.csv {
        merged.remarks().iter().for_each(|remark| output::remark("note", remark));
        output::print_with(|out| merged.write_csv(out))
    } else {
        output::print(&merged)
    };
    let verdict = Status::of(merged.complete && merged.passed(), true);
    Ok(ending::conclude(verdict, [printed, args.page.write(|| page::of(&merged))]))
}
