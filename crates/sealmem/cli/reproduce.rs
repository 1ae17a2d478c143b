//! `sealmem reproduce`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use sealmem::Backend;
use sealmem::papers::{Context, Paper, Reproduction, Section};

use crate::cli::failure::{CommandResult, Failure, Status};
use crate::cli::page::PageArgs;
use crate::cli::progress;
use crate::cli::values::one_of;
use crate::cli::{exit, interrupt, output, program};

#[derive(Debug, Args)]
pub(crate) struct ReproduceArgs {
    /// The papers [default: all, in several minutes]
    #[arg(value_name = "PAPER", value_parser = one_of(Paper::ALL, |paper| paper.name))]
    papers: Vec<&'static Paper>,
    /// Traces that count instructions, such as SPEC's, to run beside or in place of our own workloads; at most
    /// 5M accesses of each
    #[arg(long, value_name = "FILE", num_args = 1..)]
    traces: Vec<PathBuf>,
    /// Small workloads and single rounds: a trial in under a minute, whose figures mean little
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    page: PageArgs,
}

pub(crate) fn run(args: &ReproduceArgs) -> CommandResult {
    let started = Instant::now();
    let backend = Backend::chosen()?;
    args.page.check(&args.traces)?;
    let context = Context::new(&args.traces, args.quick)?
        .stop_when(interrupt::happened)
        .worker_command(program::file()?, program::WORKER_ARGUMENTS);
    output::warn_of(context.warnings());
    let is_chosen = |paper: &&Paper| {
        args.papers.is_empty() || args.papers.iter().any(|chosen| chosen.name == paper.name)
    };
    let papers = Vec::from_iter(Paper::ALL.iter().copied().filter(is_chosen));
    interrupt::stop_gracefully();
    sealmem::ensure_threads();

    let progress =
        progress::start(Some(papers.iter().map(|paper| paper.trials.len() as u64).sum()));
    let mut sections = Vec::new();
    let mut status = Status::Passed;
    for paper in papers {
        progress.set_message(paper.name);
        let mut experiments = Vec::new();
        for trial in paper.trials.iter().take_while(|_| !interrupt::happened()) {
            match trial(&context) {
                Ok(more) => experiments.extend(more),
                // The other experiments are not lost because one cannot run.
                Err(error) => {
                    let failure = Failure::from(error)
                        .within(format_args!("an experiment of {}", paper.name));
                    status = status.or_worse(progress.suspend(|| exit::report_failure(failure)));
                }
            }
            progress.inc(1);
        }
        if !experiments.is_empty() {
            sections.push(Section { paper, experiments });
        }
    }
    progress.finish_and_clear();
    let status = status.or_worse(Status::of(true, !interrupt::happened()));
    let report =
        Reproduction { sections, is_quick: args.quick, is_complete: status == Status::Passed };
    let printed = if args.json {
        output::print_json(&report.json(backend, started.elapsed()))
    } else if args.markdown {
        output::print(report.markdown())
    } else {
        output::print(text(&report))
    };
    Ok(exit::conclude(status, [printed, args.page.write(|| report.page())]))
}

fn text(report: &Reproduction) -> String {
    let mut text = String::new();
    for section in &report.sections {
        text += &output::paragraph(&format!("{}: {}", section.paper.name, section.paper.title));
        text += "\n";
        text += &output::columns(section.rows());
        text += "\n";
        for note in section.notes() {
            text += &output::bullet(&note);
        }
        text += "\n";
    }
    text + &output::paragraph(&report.summary())
}
