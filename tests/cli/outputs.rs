//! What an output may replace, and how names are printed.

use std::fs;
use std::io::Write;

use crate::forest::background;
use crate::{Folder, expect};

const TRACE: &str = "W 0x40\nR 0x40\n";

/// Each kind of output, written to `out` from the trace `t`.
const COMMANDS: [&str; 7] = [
    "trace convert t --to csv -o out",
    "trace convert t --to ramulator-dram -o out",
    "steps t -o out",
    "replay t --emit csv:out",
    "replay t --html out",
    "crash t --html out",
    "check --scheme none --cases 1 --depth 1 --html out",
];

#[test]
fn somebody_elses_file_is_replaced_only_with_force() {
    let theirs = [
        "0x1000 R\n0x2000 W\n",
        "op,address,size,data\nR,0x1000,,\n",
        "000102030405060708090a0b0c0d0e0f000102030405060708090a0b0c0d0e0f",
        "{\"version\":1,\"notes\":[]}\n",
        "<!DOCTYPE html><html lang=\"en\"><head><title>My page</title></head></html>",
    ];
    let folder = Folder::with("t", TRACE);
    for command in COMMANDS {
        for content in theirs {
            folder.write("out", content);
            let printed = folder.run(command, 2);
            assert!(printed.err.contains("out: this file is not"), "{command}: {}", printed.err);
            assert!(printed.err.contains("--force"), "{command}: {}", printed.err);
            assert_eq!(folder.read("out"), content, "{command}");
        }
        folder.run(&format!("{command} --force"), 0);
        assert!(!theirs.contains(&folder.read("out").as_str()), "{command}");
    }
    assert_eq!(folder.names(), ["out", "t"]);
}

#[test]
fn a_name_that_ends_in_html_does_not_make_a_page_ours() {
    let folder = Folder::with("index.html", "<h1>My page</h1>");
    folder.write("t", TRACE);
    folder.run("replay t --html index.html", 2).is_error_with(&["index.html", "not a page"]);
    assert_eq!(folder.read("index.html"), "<h1>My page</h1>");
}

#[test]
fn a_glob_after_the_output_flag_costs_no_trace_even_if_we_converted_it() {
    let folder = Folder::with("a", TRACE);
    folder.write("b", "R 0x1000\n");
    folder.run("trace convert a --to csv -o a.gz", 0);
    folder.run("trace convert b --to csv -o b.gz", 0);
    let before = fs::read(folder.path("a.gz")).unwrap();
    folder.run("trace convert --to csv -o a.gz b.gz", 2).is_error_with(&["a.gz", "--force"]);
    folder.run("replay --emit csv:a.gz b.gz", 2);
    assert_eq!(fs::read(folder.path("a.gz")).unwrap(), before);
}

#[test]
fn a_trace_that_came_through_a_pipe_is_not_replaced_by_the_next() {
    let folder = Folder::new();
    let line = "trace convert - --to sealmem -o out";
    expect(folder.command(line).write_stdin("R 0x40\nR 0x80\n"), 0);
    // Neither one that differs nor one that is only its start.
    for other in ["W 0x40\n", "R 0x40\n"] {
        expect(folder.command(line).write_stdin(other), 2);
    }
    assert_eq!(folder.read("out"), "#sealmem 1\nR 0x40\nR 0x80\n");
}

#[test]
fn a_command_can_be_repeated_over_an_empty_file_and_over_a_copy_of_its_output() {
    for command in COMMANDS {
        for name in ["out", "out.gz"] {
            let folder = Folder::with("t", TRACE);
            let command = command.replace("out", name);
            folder.write(name, "");
            folder.run(&command, 0);
            // Only the bytes are copied, so it is like the output of an earlier release.
            let bytes = fs::read(folder.path(name)).unwrap();
            assert!(!bytes.is_empty(), "{command}");
            fs::remove_file(folder.path(name)).unwrap();
            folder.write(name, bytes);
            folder.run(&command, 0);
        }
    }
}

/// It needs a folder for temporary files that has extended attributes.
#[test]
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn a_command_replaces_its_earlier_output_when_its_input_has_changed() {
    for command in &COMMANDS[..6] {
        let folder = Folder::with("t", TRACE);
        folder.run(command, 0);
        let first = folder.read("out");
        folder.write("t", "W 0x1000\nW 0x2000\nR 0x3000\n");
        folder.run(command, 0);
        assert_ne!(folder.read("out"), first, "{command}");
    }
}

#[test]
#[cfg(unix)]
fn not_even_force_replaces_an_input_by_any_name() {
    let inputs = [("t", TRACE), ("config", "version = 1\n"), ("keys", &"01".repeat(96))];
    let folder = Folder::new();
    for (input, content) in inputs {
        folder.write(input, content);
        fs::hard_link(folder.path(input), folder.path(&format!("{input}.hard"))).unwrap();
        std::os::unix::fs::symlink(input, folder.path(&format!("{input}.soft"))).unwrap();
    }
    let cases = [
        ("trace convert t --to csv -o ", "t"),
        ("steps t --keys keys -o ", "keys"),
        ("steps t --config config -o ", "config"),
        ("replay t --config config --emit csv:", "config"),
        ("replay t --html ", "t"),
        ("crash t --config config --html ", "config"),
        ("reproduce --quick --traces t --html ", "t"),
        ("forest receive --machine-file keys ", "keys"),
    ];
    for (command, input) in cases {
        for suffix in ["", ".hard", ".soft"] {
            let line = format!("{command}{input}{suffix} --force");
            folder.run(&line, 2).is_error_with(&["this is the input"]);
        }
    }
    folder.write("chip.json", TRACE);
    folder.run("replay chip.json --dump . --force", 2).is_error_with(&["this is the input"]);
    folder.run("replay t --dump d --html d/chip.json", 2).is_error_with(&["another output"]);
    for (input, content) in inputs {
        assert_eq!(folder.read(input), content);
    }
}

#[test]
#[cfg(unix)]
fn an_output_goes_through_a_link_and_appears_there_whole_or_not_at_all() {
    let folder = Folder::with("t", "R 0x40\n".repeat(100_000) + "oops\n");
    std::os::unix::fs::symlink("target", folder.path("link")).unwrap();
    folder.run("trace convert t --to csv -o link", 2);
    assert_eq!(folder.names(), ["link", "t"]);

    folder.write("t", TRACE);
    folder.run("trace convert t --to csv -o link", 0);
    assert!(folder.path("link").is_symlink());
    assert!(folder.read("target").starts_with("op,address"));
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let folder = Folder::with("t", TRACE);
    folder.write("out", "mine");
    let mut permissions = folder.path("out").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path("out"), permissions).unwrap();
    folder.run("trace convert t --to csv -o out --force", 2).is_error_with(&["out", "read-only"]);
    assert_eq!(folder.read("out"), "mine");
}

#[test]
fn manual_pages_replace_only_ours() {
    let folder = Folder::with("sealmem-replay.1", "my notes");
    folder.run("man --out .", 2).is_error_with(&["sealmem-replay.1", "--force"]);
    assert_eq!(folder.names(), ["sealmem-replay.1"]);
    assert_eq!(folder.read("sealmem-replay.1"), "my notes");
    folder.run("man --out . --force", 0);
    folder.run("man --out .", 0);
}

#[test]
fn a_run_that_fails_leaves_no_folder_for_its_dumps() {
    let folder = Folder::with("t", "R 0x40\n".repeat(100_000) + "oops\n");
    folder.run("replay t --scheme none,sgx --dump new/dumps", 2);
    assert_eq!(folder.names(), ["t"]);
}

#[test]
fn writers_of_one_dump_leave_one_whole_dump() {
    let folder = Folder::new();
    for _ in 0..20 {
        let mut writers = Vec::new();
        for seed in 0..4 {
            let line = format!("replay - --scheme scue --seed {seed} --dump d --force");
            let mut writer = background(&folder, &line);
            writer.0.stdin.as_mut().unwrap().write_all(TRACE.as_bytes()).unwrap();
            writers.push(writer);
        }
        // Their traces end together.
        for writer in &mut writers {
            drop(writer.0.stdin.take());
        }
        for writer in writers {
            writer.finish(0);
        }
        folder.run("recover d", 0);
    }
    assert!(!folder.path("d/.sealmem-dump.lock").exists());
}

#[test]
#[cfg(unix)]
fn a_printed_command_can_be_pasted_whatever_the_name() {
    for name in ["$(touch X)", "it's a dump", "-d", "red\x1b[31m"] {
        let folder = Folder::with("t", TRACE);
        let note = expect(folder.command("crash t --at 1").arg(format!("--dump={name}")), 0).err;
        let printed = note.split('`').nth(1).unwrap();
        let output = std::process::Command::new("sh")
            .arg("-c")
            .arg(printed.replacen("sealmem", "\"$0\"", 1))
            .arg(crate::BINARY)
            .current_dir(folder.path(""))
            .output();
        assert!(output.unwrap().status.success(), "{printed}");
        assert!(!folder.path("X").exists());
    }
}

#[test]
#[cfg(unix)]
fn escape_codes_in_a_name_are_never_printed_raw() {
    let name = "a\x1b]0;title\x07\u{9b}31m\rb";
    let folder = Folder::with(name, TRACE);
    let cases = [
        ("replay", 0),
        ("replay --csv", 0),
        ("replay --json", 0),
        ("crash", 0),
        ("recover", 2),
        ("script", 2),
        ("replay workload:zipf --scheme", 2),
        ("machines", 2),
    ];
    for (command, exit_code) in cases {
        let printed =
            expect(folder.command(command).arg(name).env("CLICOLOR_FORCE", "1"), exit_code);
        let text = printed.out + &printed.err;
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\r']), "{command}: {text:?}");
    }
    let report = expect(folder.command("replay --json").arg(name), 0).json();
    assert_eq!(report["trace"]["source"], name);
}
