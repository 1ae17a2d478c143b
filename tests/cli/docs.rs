//! The commands that the README and the manual show are run, and print what they are said to.

use std::path::Path;
use std::process::Command;

use crate::{BINARY, Folder, ours};

/// A block with one of these needs another tool, a second terminal or minutes. Its flags are still checked.
const NOT_RUN: &[&str] = &[
    "cargo ",
    "ramulator configs",
    "sbatch",
    "valgrind",
    "forest authority",
    "migrate bench",
    "--limit 10M",
    "sealmem compare",
    "accesses=20M",
    "accesses=5M",
    "sweep example",
];

/// The commands that are there to show a failed check, and so may exit with 1, as patterns of the shell.
const FINDINGS: &str = r#""1:sealmem crash "* | "1:sealmem check "*hmt-paper* | "1:sealmem script "* | "1:sealmem store verify "* | "1:sealmem recover new""#;

/// The whole matrix takes minutes in a build for tests. A shorter search must print the same.
const SHORTENED: (&str, &str) = ("sealmem check\n", "sealmem check --cases 150 --depth 2\n");

const REPLAY_IN_README: &str = "cargo run --release --bin sealmem -- ";

/// A fenced block of `sh`, and the block of `text` that follows it, if one does.
struct Example {
    script: String,
    shown: String,
}

fn examples(page: &Path) -> Vec<Example> {
    let text = std::fs::read_to_string(page).unwrap().replace(REPLAY_IN_README, "sealmem ");
    let pieces = Vec::from_iter(text.split("```"));
    let example = |(at, piece): (usize, &&str)| {
        let script = piece.strip_prefix("sh\n").filter(|_| at % 2 == 1)?.to_owned();
        let is_adjacent = pieces[at + 1].trim().is_empty();
        let next = pieces.get(at + 2).filter(|_| is_adjacent);
        let shown =
            next.and_then(|block| block.strip_prefix("text\n")).unwrap_or_default().to_owned();
        Some(Example { script, shown })
    };
    pieces.iter().enumerate().filter_map(example).collect()
}

/// With the files that the pages suppose their reader to have.
fn readers_folder() -> Folder {
    let folder = Folder::with("book.txt", "To be, or not to be");
    folder.write("edges.txt", "0 1\n1 2\n2 0\n");
    for trace in ["app.trace", "app.lackey.xz"] {
        folder.write(trace, "I  04001000,3\n L 1ffefff8,8\n S 1ffefff0,8\n");
    }
    std::os::unix::fs::symlink(ours("examples"), folder.path("examples")).unwrap();
    folder
}

fn run(folder: &Folder, Example { script, shown }: &Example) {
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    let excuse = format!("case $?:$BASH_COMMAND in {FINDINGS}) ;; *) exit 9 ;; esac");
    let guarded = format!("exec 2>&1\nset -o pipefail\ntrap '{excuse}' ERR\n{script}\ntrue");
    let mut bash = Command::new("bash");
    let output =
        bash.args(["-c", &guarded]).env("PATH", path).current_dir(folder.path("")).output();
    let output = output.unwrap();
    let lines = shown.lines();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{script}\n{printed}");
    for line in lines {
        assert!(
            printed.lines().any(|actual| actual == line),
            "{script}\nno `{line}` in:\n{printed}"
        );
    }
}

fn check_flags(folder: &Folder, script: &str) {
    for step in script.replace("\\\n", " ").split(['\n', '|', '>', '#']) {
        let Some(line) = step.trim().strip_prefix("sealmem ") else { continue };
        let is_flag = |word: &&str| word.starts_with("--");
        // A word in capitals stands for a value.
        let words = line.split(' ').take_while(|word| word.starts_with(char::is_lowercase));
        let command = Vec::from_iter(words.take(3));
        let help = folder.run(&format!("{} --help", command.join(" ")), 0).out;
        for flag in line.split(' ').filter(is_flag) {
            assert!(help.split_whitespace().any(|word| word == flag), "{flag} in `{step}`");
        }
    }
}

/// Checks the flags of every example on `page`, and runs those that are not `skipped`. Says how many it ran.
fn check_page(page: &Path, skipped: &[&str]) -> usize {
    let folder = readers_folder();
    let mut count = 0;
    for mut example in examples(page) {
        check_flags(&folder, &example.script);
        example.script = example.script.replace(SHORTENED.0, SHORTENED.1);
        if !NOT_RUN.iter().any(|words| example.script.contains(words))
            && !skipped.contains(&&*example.script)
        {
            run(&folder, &example);
            count += 1;
        }
    }
    count
}

#[test]
fn the_manuals_commands_work_and_print_what_it_shows() {
    let pages = std::fs::read_dir(ours("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    assert!(pages.map(|page| check_page(&page, &[])).sum::<usize>() > 10);
}

#[test]
fn the_commands_in_each_releases_manual_still_work() {
    let scripts =
        |page: &Path| Vec::from_iter(examples(page).into_iter().map(|example| example.script));
    let mut pages = 0;
    for page in std::fs::read_dir(ours("tests/released/0.1.0/docs")).unwrap() {
        let page = page.unwrap().path();
        let todays = ours("docs").join(page.file_name().unwrap());
        // The test above runs a page that has not changed.
        if !todays.exists() || scripts(&todays) != scripts(&page) {
            // It also runs the whole matrix, which is slow.
            check_page(&page, &[SHORTENED.1]);
        }
        pages += 1;
    }
    assert!(pages > 10);
}

#[test]
fn the_readmes_report_and_chart_are_those_of_its_command() {
    let folder = readers_folder();
    let readme = std::fs::read_to_string(ours("README.md")).unwrap();
    let script = examples(&ours("README.md"))[0].script.replace('\n', " --html page.html");
    let shown =
        readme.split("```").find_map(|block| block.strip_prefix("text\n")).unwrap().to_owned();
    run(&folder, &Example { script, shown });
    let chart = std::fs::read_to_string(ours("docs/slowdown.svg")).unwrap();
    assert!(folder.read("page.html").contains(chart.trim_end()), "save the page's first chart");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages = std::fs::read_dir(ours("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.chain([ours("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{link} in {}", page.display());
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines()
                    .filter(|line| line.starts_with('#'))
                    .any(|line| anchor(line) == heading)
            };
            assert!(heading.is_empty() || has_heading(), "{link} in {}", page.display());
        }
    }
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|it: char| !it.is_alphanumeric() && it != '-', "")
}
