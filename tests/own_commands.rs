//! A program of someone's own runs its scheme under our commands. It is this one, started again.

#![cfg(test)]

#[path = "../examples/own_commands.rs"]
mod example;
#[path = "../examples/redo-log/src/redo.rs"]
mod redo;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

/// The scheme of the example that this program is to be.
const AS_EXAMPLE: &str = "SEALMEM_TEST_IS_EXAMPLE";

/// One of the examples, and a folder to run it in.
struct Program {
    scheme: &'static str,
    folder: TempDir,
}

impl Program {
    fn new(scheme: &'static str) -> Self {
        Self { scheme, folder: tempfile::tempdir().unwrap() }
    }

    #[track_caller]
    fn text(&self, line: &str, exit_code: i32) -> String {
        let mut command = Command::new(env::current_exe().unwrap());
        command.env(AS_EXAMPLE, self.scheme).current_dir(&self.folder).args(line.split(' '));
        String::from_utf8(command.assert().code(exit_code).get_output().stdout.clone()).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str, exit_code: i32) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"), exit_code)).unwrap()
    }
}

fn main() -> ExitCode {
    match env::var(AS_EXAMPLE).as_deref() {
        Ok("strict") => return example::main(),
        Ok("redo") => return sealmem::cli::run([redo::scheme()]),
        _ => {}
    }
    every_command_knows_a_variant();
    the_redo_log_recovers_from_its_region();
    the_oracle_attacks_the_log_unasked();
    the_evaluation_draws_its_figures();
    the_manual_quotes_the_code_as_it_is();
    ExitCode::SUCCESS
}

fn every_command_knows_a_variant() {
    let program = Program::new("strict");
    let report =
        program.json("replay workload:zipf --limit 2k --scheme strict,bmt-lazy --dump d", 0);
    let runs = &report["runs"];
    let [strict, lazy] = [0, 1].map(|run| runs[run]["traffic"]["tree_writes"].as_u64().unwrap());
    assert_eq!(runs[0]["config"]["tree"]["policy"], "strict");
    assert!(strict > 2 * lazy);

    let plan = "traces = 'workload:zipf'\nschemes = ['bmt-lazy', 'strict']\nsettings.limit = '2k'";
    fs::write(program.folder.path().join("plan"), plan).unwrap();
    program.text("sweep run plan --out out", 0);
    assert_eq!(program.json("sweep merge out", 0)["runs"][1]["traffic"]["tree_writes"], strict);

    let crashed = program.json("crash workload:zipf --limit 30 --scheme strict", 1);
    let again = crashed["runs"][0]["first_failure"]["command"].as_str().unwrap();
    assert!(again.starts_with("own_commands"), "{again}");
    assert!(program.text(again.split_once(' ').unwrap().1, 1).contains("strict failed"));

    let checked = program.json("check --scheme strict --cases 20", 0);
    assert_eq!(checked["runs"][0]["properties"]["replay"], "holds");
    assert!(program.text("schemes strict", 0).contains("A variant of bmt-lazy"));
    assert!(program.text("completions bash", 0).contains(" strict"));
}

fn the_redo_log_recovers_from_its_region() {
    let program = Program::new("redo");
    let run = "workload:zipf --limit 40 --llc off --set workload.read_fraction=0 \
               --scheme redo --size 2MiB --set redo.entries=6";
    let replayed = program.json(&format!("replay {run}"), 0);
    assert_eq!(replayed["runs"][0]["stats"]["checkpoints"], 40 / 6);

    // Minors of two bits overflow between checkpoints.
    let run = format!("{run} --set counters.format=summed:64x2 --set workload.footprint=8KiB");
    program.text(&format!("crash {run} --tamper"), 0);
    program.text(&format!("crash {run} --at 30 --dump crashed"), 0);
    assert!(program.text("recover crashed", 0).contains("replay the log"));
}

fn the_oracle_attacks_the_log_unasked() {
    let program = Program::new("redo");
    let check = "check --scheme redo --cases 400 --depth 1";
    let sound = program.json(check, 0);
    assert_eq!(sound["runs"][0]["properties"]["rollback"], "holds");

    let flawed = program.json(&format!("{check} --set redo.check_log=false"), 1);
    assert_eq!(flawed["runs"][0]["properties"]["crash"], "holds");
    let story = flawed["runs"][0]["stories"]["rollback"].to_string();
    assert!(story.contains("region0"), "{story}");
}

fn the_evaluation_draws_its_figures() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/evaluation.sh"));
    command.env(AS_EXAMPLE, "redo").env("PROGRAM", env::current_exe().unwrap()).env("LIMIT", "200");
    let printed = command.arg(folder.path()).assert().success().get_output().stdout.clone();
    let printed = String::from_utf8(printed).unwrap();
    let figures = Vec::from_iter(printed.lines().filter_map(|line| line.strip_suffix(".pdf")));
    assert_eq!(figures.len(), 5);
    for figure in figures {
        assert!(fs::read_to_string(format!("{figure}.svg")).unwrap().contains("redo"), "{figure}");
    }
}

/// The blocks that rustdoc does not compile are from files that are compiled.
fn the_manual_quotes_the_code_as_it_is() {
    let read = |path: &str| {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let sources = [
        "examples/redo-log/src/main.rs",
        "examples/redo-log/src/redo.rs",
        "crates/schemes/src/designs/amnt.rs",
        "crates/schemes/src/designs/tdx.rs",
    ];
    let code = sources.map(read).concat();
    let page = read("docs/extending.md");
    let quotes: Vec<_> =
        page.split("```").filter_map(|block| block.strip_prefix("rust,ignore")).collect();
    assert!(!quotes.is_empty());
    for quote in quotes {
        assert!(code.contains(quote.trim()), "docs/extending.md has a stale copy of: {quote}");
    }
}
