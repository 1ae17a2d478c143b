//! `sealmem sweep slurm`.

use std::path::{self, Path};

use sealmem::replay::sweep::Plan;

use super::args::SlurmArgs;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::output::{self, quoted};

/// The most tasks by default, which is well within the arrays that clusters allow.
const DEFAULT_MAX_SHARDS: usize = 100;

pub(super) fn print(args: &SlurmArgs, plan: &Plan) -> CommandResult {
    if args.plan.plan == *"-" {
        return Err(Failure::bad_input(
            "each task reads the plan again, so it must be a file; save it as one",
        ));
    }
    let wanted = args.shards.map_or(DEFAULT_MAX_SHARDS, |shards| shards as usize).min(plan.runs());
    // Slurm takes task indices below MaxArraySize, and ours start at 1.
    let shards = wanted.min(args.max_array_size as usize - 1);
    if shards < wanted {
        let note = format!(
            "the runs are dealt out to {shards} tasks, the most that a MaxArraySize of {} allows; if \
             `scontrol show config` gives a larger one, pass it as --max-array-size",
            args.max_array_size
        );
        output::remark("note", note);
    }
    let program = crate::cli::program::file()?;
    let program = word(&program)?;
    let plan = word(&args.plan.plan)?;
    let out = word(&args.plan.out)?;
    output::print(format_args!(
        r#"#!/bin/sh
#SBATCH --job-name=sealmem-sweep
#SBATCH --array=1-{shards}
#SBATCH --cpus-per-task=1
#SBATCH --requeue

# Every node must see these three paths. Submit this again to resume: finished runs are kept.
program={program}
plan={plan}
results={out}

exec "$program" sweep run "$plan" --out "$results" \
    --shard "$SLURM_ARRAY_TASK_ID/{shards}" --jobs "${{SLURM_CPUS_PER_TASK:-1}}"
"#
    ))?;
    Ok(Status::Passed)
}

/// The absolute path, as one word of the shell.
fn word(path: &Path) -> Result<String, Failure> {
    let absolute = path::absolute(path).ok();
    let text =
        absolute.as_deref().and_then(Path::to_str).filter(|text| !text.contains(char::is_control));
    let unfit = || {
        Failure::bad_input(format!(
            "{}: a batch script cannot hold this path; rename it",
            path.display()
        ))
    };
    text.map(|text| quoted(text).into_owned()).ok_or_else(unfit)
}
