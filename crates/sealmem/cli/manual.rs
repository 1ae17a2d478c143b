//! `sealmem completions` and `sealmem man`, both made from the flags themselves.

use std::fs;
use std::path::Path;

use clap_complete::Shell;

use crate::cli::catalogue::Catalogue;
use crate::cli::failure::{Failure, Outcome, Status};
use crate::cli::{command, output};

pub(crate) fn completions(shell: Shell, catalogue: &Catalogue) -> Outcome {
    // In memory first, because the generator panics if its output fails.
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut command::command(catalogue),
        output::program(),
        &mut script,
    );
    output::print_with(|out| out.write_all(&script)).map(|()| Status::Held)
}

pub(crate) fn pages(folder: &Path, catalogue: &Catalogue) -> Outcome {
    let written = fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command::command(catalogue), folder));
    written.map_err(|error| Failure::cannot_write(folder, &error))?;
    let first = folder.join(format!("{}.1", output::program()));
    output::remark(
        "note",
        format_args!("wrote a page for each command; try `man -l {}`", output::quoted_path(&first)),
    );
    Ok(Status::Held)
}
