//! `sealmem vectors`.

use std::path::Path;

use sealmem::{Backend, vectors};

use crate::cli::args::VectorsCommand;
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::{output, source};

pub(crate) fn run(command: &VectorsCommand) -> CommandResult {
    let forced = Backend::from_env()?;
    match command {
        VectorsCommand::Emit { seed } => {
            output::print(vectors::emit(*seed).map_err(Failure::bad_input)?)?;
            Ok(Status::Passed)
        }
        VectorsCommand::Check { file } => check(file, forced),
    }
}

fn check(path: &Path, forced: Option<Backend>) -> CommandResult {
    let (name, json) = source::read_text(path)?;
    let mut status = Status::Passed;
    for backend in forced.map_or_else(|| Backend::available().collect(), |backend| vec![backend]) {
        let verdict = vectors::check(&json, backend)
            .map_err(|error| Failure::bad_input(format!("{name}: {error}")))?;
        let backend = backend.name();
        let cases = verdict.cases;
        if verdict.differences.is_empty() {
            output::print(format_args!("{backend}: all {cases} cases match\n"))?;
        }
        for difference in &verdict.differences {
            status = Status::CheckFailed;
            output::print(format_args!("{backend}: MISMATCH: {difference}\n"))?;
        }
    }
    Ok(status)
}
