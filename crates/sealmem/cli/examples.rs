//! The examples that end each command's help.

use clap::Command;

/// By the words that name the command. A line that starts with `#` says what the next ones do.
const EXAMPLES: &[(&str, &str)] = &[
    (
        "",
        "sealmem replay workload:btree --scheme all --html report.html\nsealmem check\nsealmem help replay",
    ),
    (
        "replay",
        "sealmem replay 403.gcc.gz --scheme all --html gcc.html\n\
         sealmem replay workload:btree --machine pcm --scheme sit-eager,scue --set tree.stop_loss=8\n\
         # Two cores, and their traffic for DRAMsim3\n\
         sealmem replay 403.gcc.gz 458.sjeng.gz --scheme hmt --emit dramsim3:bus.trace\n\
         # Your own program\n\
         valgrind --tool=lackey --trace-mem=yes --log-fd=3 ./app 3>&1 >/dev/null | sealmem replay -",
    ),
    (
        "sweep",
        "sealmem sweep example > plan.toml\nsealmem sweep run plan.toml --out results\nsealmem sweep merge results --html results.html",
    ),
    ("sweep example", "sealmem sweep example > plan.toml"),
    (
        "sweep run",
        "sealmem sweep run plan.toml --out results\nsealmem sweep run plan.toml --out results --shard 2/8",
    ),
    (
        "sweep merge",
        "sealmem sweep merge results --html results.html\nsealmem sweep merge results --baseline hmt --csv",
    ),
    (
        "sweep slurm",
        "sealmem sweep slurm plan.toml --out results --shards 16 > sweep.sbatch\nsbatch --time 2:00:00 sweep.sbatch",
    ),
    (
        "crash",
        "sealmem crash workload:btree --limit 5k --scheme scue,bmt-eager --html crashes.html\n\
         sealmem crash 403.gcc.gz --limit 1M --points 2000 --tamper\n\
         sealmem crash workload:queue --limit 1k --at 300 --dump off",
    ),
    (
        "recover",
        "sealmem crash workload:queue --limit 1k --at 300 --dump off\nsealmem recover off --read 0x1000",
    ),
    (
        "check",
        "sealmem check --html matrix.html\nsealmem check --scheme hmt-paper --save found\nsealmem check --scheme scue --set tree.stop_loss=2",
    ),
    (
        "script",
        "sealmem check --scheme hmt-paper --save found\nsealmem script found/hmt-paper-replay.script --scheme hmt",
    ),
    (
        "steps",
        "sealmem steps requests.trace --machine sgx --keys keys.hex -o steps.jsonl\nsealmem steps workload:random --scheme hmt --limit 100\nsealmem steps --suite --scheme tdx -o suite.jsonl.gz",
    ),
    (
        "reproduce",
        "sealmem reproduce --html papers.html\nsealmem reproduce mee scue --traces 445.gobmk.gz 403.gcc.gz",
    ),
    (
        "store",
        "sealmem store keygen key\n\
         sealmem store create data.sealed --anchor data.anchor --key-file key\n\
         sealmem store write data.sealed notes.txt --at 0 --anchor data.anchor --key-file key\n\
         sealmem store read data.sealed --anchor data.anchor --key-file key",
    ),
    ("store keygen", "sealmem store keygen key"),
    (
        "store create",
        "sealmem store create data.sealed --size 1GiB --anchor data.anchor --key-file key",
    ),
    (
        "store write",
        "# The store is written only if tar has succeeded\n\
         tar -cf notes.tar notes &&\n\
         sealmem store write data.sealed notes.tar --at 0 --truncate --anchor data.anchor --key-file key",
    ),
    ("store read", "sealmem store read data.sealed --anchor data.anchor --key-file key | tar -x"),
    (
        "store resize",
        "sealmem store resize data.sealed --size 1MiB --anchor data.anchor --key-file key",
    ),
    (
        "store copy",
        "sealmem store copy data.sealed backup.sealed --anchor data.anchor --to-anchor backup.anchor --key-file key\n\
         # A change of key\n\
         sealmem store keygen new.key\n\
         sealmem store copy data.sealed new.sealed --anchor data.anchor --to-anchor new.anchor --key-file key --to-key-file new.key",
    ),
    ("store verify", "sealmem store verify data.sealed --anchor data.anchor --key-file key"),
    (
        "store info",
        "# With the key in SEALMEM_KEY\nsealmem store info data.sealed --anchor data.anchor --json",
    ),
    (
        "forest",
        "# To move a file, run each of these in the same folder\n\
         sealmem forest authority\nsealmem forest receive copy.bin\nsealmem forest send original.bin",
    ),
    (
        "forest authority",
        "sealmem forest authority\nsealmem forest authority --dir keys --allow my-app",
    ),
    (
        "forest revoke",
        "sealmem forest machine --id far.json\n\
         sealmem forest revoke 8ba16dbaa5097d8ccea145418f124b598183612c5e6ad2710e2b1de76e6c8eaf",
    ),
    ("forest machine", "sealmem forest machine second.json"),
    (
        "forest send",
        "sealmem forest send original.bin\ntar -c data | sealmem forest send - --to 127.0.0.1:7500",
    ),
    (
        "forest receive",
        "sealmem forest receive copy.bin\nsealmem forest receive - --listen 127.0.0.1:7500 | tar -x",
    ),
    ("forest run", "sealmem forest run wordcount book.txt\nsealmem forest run pagerank"),
    ("forest run wordcount", "sealmem forest run wordcount book.txt --mappers 4 --top 20"),
    (
        "forest run pagerank",
        "sealmem forest run pagerank edges.txt --iterations 30 --channel delegation",
    ),
    (
        "forest bench",
        "sealmem forest bench --html delegation.html\nsealmem forest bench --sizes 2MiB,32MiB --delay 1ms",
    ),
    (
        "migrate",
        "# To move a running key-value store, run each of these in the same folder\n\
         sealmem forest authority\nsealmem migrate destination --check\nsealmem migrate source --workload kv --heap 1GiB",
    ),
    ("migrate source", "sealmem migrate source --workload btree --heap 1GiB --method post-copy"),
    (
        "migrate destination",
        "sealmem migrate destination --check\nsealmem migrate destination --tracker fault",
    ),
    (
        "migrate bench",
        "sealmem migrate bench --html migration.html\nsealmem migrate bench --heap 64MiB,256MiB --bandwidth 1Gbit",
    ),
    ("trace", "sealmem trace stats app.champsim.xz\nsealmem trace convert app.lackey --to csv"),
    (
        "trace stats",
        "sealmem trace stats app.champsim.xz\nsealmem trace stats app.din --format dinero-din --json\nsealmem trace stats mine.log --columns time:ns,_,op,address:hex",
    ),
    (
        "trace convert",
        "sealmem trace convert app.lackey --to csv -o app.csv.gz\nsealmem trace convert workload:zipf --to dramsim3",
    ),
    ("trace formats", "sealmem trace formats"),
    ("schemes", "sealmem schemes\nsealmem schemes scue\nsealmem schemes amnt --set amnt.level=4"),
    (
        "compare",
        "sealmem compare workload:kv --machine pcm --scheme persistent\nsealmem compare 403.gcc.gz --cases 300 --markdown",
    ),
    ("machines", "sealmem machines\nsealmem machines --json"),
    ("settings", "sealmem settings | grep cache"),
    ("vectors", "sealmem vectors emit > vectors.json\nsealmem vectors check vectors.json"),
    ("vectors emit", "sealmem vectors emit --seed 7 > vectors.json"),
    ("vectors check", "sealmem vectors check vectors.json"),
    (
        "completions",
        "sealmem completions bash > ~/.local/share/bash-completion/completions/sealmem\n\
         sealmem completions fish > ~/.config/fish/completions/sealmem.fish",
    ),
    ("man", "sealmem man --out ~/.local/share/man/man1"),
];

/// Puts the examples of `command`, which `words` name, before anything else that ends its help; and
/// likewise for all beneath it.
pub(crate) fn add(command: Command, words: &str) -> Command {
    let command = command.mut_subcommands(|inner| {
        let words = format!("{words} {}", inner.get_name());
        add(inner, words.trim_start())
    });
    let Some((_, examples)) = EXAMPLES.iter().find(|(name, _)| *name == words) else {
        return command;
    };
    let more = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
    command.after_help(format!("Examples:\n  {}{more}", examples.replace('\n', "\n  ")))
}

#[cfg(test)]
#[cfg(feature = "network")]
mod tests {
    use super::*;
    use crate::cli::{Catalogue, command};

    fn root() -> Command {
        command::command(&Catalogue::with(Vec::new()).unwrap())
    }

    #[test]
    fn every_command_shows_an_example_of_itself() {
        fn check(command: &Command, words: &str) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.starts_with("Examples:"), "`{words}` has: {help}");
            assert!(help.contains(words), "`{words}` has: {help}");
            let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
            for inner in shown {
                check(inner, &format!("{words} {}", inner.get_name()));
            }
        }
        check(&root(), "sealmem");
    }

    #[test]
    fn every_example_is_a_command_line_that_is_accepted() {
        let steps = EXAMPLES.iter().flat_map(|(_, text)| text.split(['\n', '|', '>']));
        for step in steps.filter(|step| step.trim_start().starts_with("sealmem ")) {
            let refusal = root().try_get_matches_from(step.split_whitespace()).err();
            assert!(
                refusal.as_ref().is_none_or(|error| !error.use_stderr()),
                "{step}: {refusal:?}"
            );
        }
    }
}
