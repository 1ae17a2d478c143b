//! `sealmem completions` and `sealmem man`, both made from the flags themselves.

use std::path::Path;

use clap_complete::Shell;
use clap_mangen::Man;
use sealmem_files::OutputFolder;

use crate::cli::catalogue::Catalogue;
use crate::cli::destination::{Destination, Kind, Staged};
use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::{command, output};

pub(crate) fn completions(shell: Shell, catalogue: &Catalogue) -> CommandResult {
    // In memory first, because the generator panics if its output fails.
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut command::command(catalogue),
        output::program(),
        &mut script,
    );
    output::print_with(|out| out.write_all(&script)).map(|()| Status::Passed)
}

pub(crate) fn pages(folder: &Path, force: bool, catalogue: &Catalogue) -> CommandResult {
    let cannot_write = |error| Failure::cannot_write(folder, &error);
    let _made = OutputFolder::create(folder).map_err(cannot_write)?;
    let mut root = command::command(catalogue).disable_help_subcommand(true);
    root.build();

    // None is written unless all can be.
    let mut pages = Vec::new();
    let mut commands = vec![&root];
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands().filter(|inner| !inner.is_hide_set()));
        let page = Man::new(command.clone());
        let title = command.get_display_name().unwrap_or(command.get_name()).to_owned();
        let name = folder.join(page.get_filename());
        let destination = Destination { name, kind: Kind::Manual { title }, force };
        destination.check(&[])?;
        pages.push((page, destination));
    }
    for (page, destination) in pages {
        let mut text = Vec::new();
        page.render(&mut text).map_err(cannot_write)?;
        Staged::write_whole(&destination, &text, true)?;
    }

    let first = folder.join(format!("{}.1", output::program()));
    output::remark(
        "note",
        format_args!("wrote a page for each command; try `man -l {}`", output::quoted_path(&first)),
    );
    Ok(Status::Passed)
}
