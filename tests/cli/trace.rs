//! `trace stats`, `trace convert` and `trace formats`.

use sealmem::trace::Format;
use serde_json::json;

use crate::{Folder, expect, ours};

#[test]
fn stats_count_what_the_file_states() {
    let folder = Folder::with("t", "I  0400,4\n M 103c,8\n L 1000,4\n");
    assert_eq!(
        folder.run("trace stats t --json", 0).json(),
        json!({
            "schema": 1, "format": "lackey", "records": 3, "reads": 2, "writes": 1, "ifetches": 1,
            "other": 0, "distinct_lines": 1, "distinct_lines_spanned": 2, "min_addr": 0x1000,
            "max_addr": 0x103c, "notes": [],
        })
    );
    assert!(folder.run("trace stats t", 0).out.contains("0x103c"));
}

#[test]
fn the_sample_has_as_many_fetches_as_valgrind_counted() {
    // The "guest instrs" in the log's last lines.
    let stats =
        expect(Folder::new().command("trace stats --json").arg(ours("examples/sort.lackey.xz")), 0);
    assert_eq!(stats.json()["ifetches"], 318_151);
}

#[test]
fn convert_compresses_by_name_and_says_what_was_lost() {
    let folder = Folder::with("t", "5: (4) write 0x40\n9: read 0x80\n");
    assert!(folder.run("trace convert t --to dramsim3 -o out.gz", 0).err.contains("sizes"));
    assert_eq!(std::fs::read(folder.path("out.gz")).unwrap()[..2], [0x1f, 0x8b]);
    assert_eq!(
        folder.run("trace convert out.gz --to csv", 0).out,
        "op,address,size,data,cycle (1200 MHz)\nW,0x40,,,30\nR,0x80,,,54\n"
    );
}

#[test]
fn a_failed_conversion_leaves_every_file_as_it_was() {
    let folder = Folder::with("t", "R 0x40\n".repeat(100_000) + "oops\n");
    std::fs::write(folder.path("out"), "precious").unwrap();
    folder.run("trace convert t --to csv -o out --force", 2).is_error_with(&["t, line 100001"]);
    folder.run("trace convert t --to csv -o ./t", 2).is_error_with(&["this is the input"]);
    folder.run("trace convert t --to csv -o out.xz", 2).is_error_with(&["pipe"]);
    assert_eq!(folder.read("out"), "precious");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn every_format_is_listed_and_documented() {
    let listed = Folder::new().run("trace formats", 0).out;
    let manual = std::fs::read_to_string(ours("docs/traces.md")).unwrap();
    for format in Format::ALL {
        assert!(listed.contains(format.shape()), "{format}");
        assert!(manual.contains(&format!("`{format}`")), "{format}");
    }
}
