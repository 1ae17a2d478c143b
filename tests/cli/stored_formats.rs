//! A file of each version of each format that users keep. These fixtures never change.

use serde_json::json;

use crate::dump::Dump;
use crate::{Folder, expect, ours};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(ours("tests/fixtures").join(name)).unwrap()
}

#[test]
fn a_trace_and_a_configuration_of_version_1_give_the_dump_of_version_1() {
    let folder = Folder::with("trace", fixture("trace-1.sealmem"));
    std::fs::write(folder.path("config"), fixture("config-1.toml")).unwrap();
    let report = folder.run("replay trace --config config --dump d --json", 0).json();
    assert_eq!(
        report["setup"],
        json!({ "machine": "sgx", "seed": 7, "map": "identity", "warmup": 1, "limit": 1000 })
    );
    for file in ["memory.hex", "chip.json"] {
        assert_eq!(folder.read(&format!("d/{file}")), fixture(&format!("dump-1/{file}")));
    }
    let dump = Dump::parse(&fixture("dump-1/memory.hex"), &fixture("dump-1/chip.json"));
    assert_eq!(dump.read(0x1000).unwrap()[..7], *b"sealmem");
}

#[test]
fn vectors_of_version_1_are_emitted_and_pass() {
    let (folder, text) = (Folder::new(), fixture("vectors-1.json"));
    assert_eq!(folder.run("vectors emit", 0).out, text);
    expect(folder.command("vectors check -").write_stdin(text), 0);
}
