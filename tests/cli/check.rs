//! `sealmem check` and `sealmem script`.

use serde_json::json;

use crate::{Folder, expect};

#[test]
fn the_matrix_leaves_out_the_unsound_scheme_and_only_the_host_differs_between_threads() {
    let [one, two] = [1, 2].map(|jobs| {
        let mut report = Folder::new()
            .run(&format!("check --cases 20 --depth 1 --json --jobs {jobs}"), 0)
            .json();
        assert!(report["host"].take()["seconds"].is_number());
        report
    });
    assert_eq!((&one, &one["schema"]), (&two, &json!(1)));
    let runs = one["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 27);
    assert!(runs.iter().all(|run| run["scheme"] != "hmt-paper"));
    let sgx = runs.iter().find(|run| run["scheme"] == "sgx").unwrap();
    assert_eq!(
        sgx["claims"],
        json!(["correct", "spoof", "splice", "replay", "pad-unique", "secret", "fresh-ciphertext"])
    );
    assert_eq!(
        (&sgx["properties"]["replay"], &sgx["properties"]["crash"]),
        (&json!("holds"), &json!("n/a"))
    );
    assert!(sgx["effort"]["replay"]["took_effect"].as_u64() > Some(0));
    assert!(sgx["counterexamples"] == json!({}));
}

#[test]
fn a_broken_claim_fails_and_its_saved_script_breaks_that_scheme_and_not_the_sound_one() {
    let folder = Folder::new();
    let run = &folder.run("check --scheme hmt-paper --cases 300 --save found --json", 1).json()["runs"]
        [0];
    assert_eq!(run["properties"]["replay"], "broken");
    let file = run["counterexamples"]["replay"].as_str().unwrap();
    let story = folder.run(&format!("script {file}"), 1).out;
    assert!(story.contains("BROKEN"), "{story}");
    assert!(story.ends_with("hmt-paper (UNSOUND) breaks replay, which it claims.\n"), "{story}");
    let story = folder.run(&format!("script {file} --scheme hmt"), 0).out;
    assert!(story.contains("alarm"), "{story}");
    assert!(story.ends_with("hmt breaks no property.\n"), "{story}");
    let both = folder.run(&format!("script {file} --scheme hmt,hmt-paper"), 1).out;
    assert_eq!(
        both,
        "hmt breaks no property.\nhmt-paper (UNSOUND) breaks replay, which it claims.\n"
    );
}

#[test]
fn the_report_says_what_was_reached_and_a_claim_that_was_not_does_not_hold() {
    let folder = Folder::new();
    let run = &folder.run("check --scheme vault --cases 20 --depth 1 --json", 0).json()["runs"][0];
    let reached = &run["reached"]["replay"];
    let overflows = reached["overflows"].as_array().unwrap();
    assert!(overflows.len() > 2, "{reached}");
    assert!(overflows.iter().all(|count| count.as_u64() > Some(0)), "{reached}");
    assert!(reached["write_backs"].as_u64() > Some(0), "{reached}");

    let run = &folder.run("check --scheme vault --cases 0 --depth 1 --json", 1).json()["runs"][0];
    assert_eq!(run["properties"]["correct"], "unreached");
    assert_eq!(run["unreached"]["correct"][0], "an overflow on level 1");
}

#[test]
fn a_time_ends_a_search_that_has_no_number_of_runs() {
    let line = "check --scheme none --depth 1 --json --time";
    let report = Folder::new().run(&format!("{line} 0"), 0).json();
    assert_eq!(report["setup"]["cases"], json!(null));
    assert_eq!(report["runs"][0]["effort"]["correct"]["cases"], 0);
    // The number of runs ends it first, if there is one.
    let report = Folder::new().run(&format!("{line} 1h --cases 200"), 0).json();
    assert_eq!(report["runs"][0]["effort"]["correct"]["cases"], 200);
    Folder::new().run(&format!("{line} soon"), 2).is_error_with(&["30s"]);
}

#[test]
fn a_proof_is_reported_apart_from_the_search() {
    let report =
        Folder::new().run("check --scheme hmt,tdx --cases 20 --depth 1 --prove --json", 0).json();
    let [hmt, tdx] = [0, 1].map(|run| &report["runs"][run]);
    assert_eq!(hmt["properties"]["replay"], "holds");
    assert_eq!(hmt["proof"]["outcome"], "proved");
    assert_eq!(tdx["proof"]["outcome"], "n/a");
}

#[test]
fn saving_again_replaces_no_file() {
    let folder = Folder::new();
    let line = "check --scheme none --cases 20 --save d";
    assert!(folder.run(line, 0).out.contains("no counterexample was found"));
    let saved = folder.read("d/none-spoof.script");
    folder.write("d/none-spoof.script", "mine");
    for _ in 0..2 {
        assert!(folder.run(line, 0).out.contains("sealmem script d/none-spoof-2.script\n"));
    }
    assert_eq!(
        [folder.read("d/none-spoof.script"), folder.read("d/none-spoof-2.script")],
        ["mine".to_owned(), saved]
    );
    folder.run("check --save d/none-spoof.script", 2).is_error_with(&["not a folder"]);
}

#[test]
fn a_script_as_an_editor_saves_it_plays_the_same() {
    let text = "\u{feff}\r\n#sealmem-script 1\r\nscheme = \"None\"\r\n\r\n\tWRITE 64 # a note\r\nflip 0X40  data bit 0\r\nread 0x40";
    let report =
        &expect(Folder::new().command("script - --json").write_stdin(text), 1).json()["runs"][0];
    assert_eq!(
        (&report["broken"], &report["steps"][1]["step"]),
        (&json!(["spoof"]), &json!("flip 0x40 data bit 0"))
    );
}

#[test]
fn a_bad_script_is_refused_with_its_line_and_the_remedy() {
    let folder = Folder::with("s", "W 0x40\n");
    folder.run("script s", 2).is_error_with(&["s, line 1", "#sealmem-script 1"]);
    folder.write("s", "#sealmem-script 4\n");
    folder.run("script s", 2).is_error_with(&["s, line 1", "newer sealmem"]);
    for (text, parts) in [
        ("read 0", &["names no scheme", "--scheme"][..]),
        ("scheme = mine", &["no scheme `mine`"]),
        ("shceme = sgx", &["line 2", "no key `shceme`", "memory.size"]),
        ("memory.size = big", &["line 2", "64KiB"]),
        ("scheme = sgx\nmemory.size = 100", &["memory.size", "try 4KiB"]),
        ("scheme = scue\ncounters.minor_bits = 9", &["counters.minor_bits", "1 to 7 bits"]),
        ("read 0\nseed = 1", &["line 3", "above the first step"]),
        ("raed 0", &["line 2", "`raed` is no step"]),
        ("read 0x41", &["line 2", "multiple of 64"]),
        ("read 0 now", &["line 2", "`read ADDRESS [bytes N] [batched]`"]),
        ("read 0x200000", &["line 2", "raise memory.size"]),
        ("write 0 times 0", &["line 2", "[times N]"]),
        ("write 0 times 100001", &["line 2", "at most"]),
        (&"flip 0 data bit 0 after 1\n".repeat(17), &["line 18", "at most 16 attacks"]),
        ("write 0x41 bytes 0", &["line 2", "1 to 65536"]),
        ("write 0 ones", &["line 2", "DATA is zeros"]),
        ("read 0x1fffff bytes 2", &["line 2", "raise memory.size"]),
        ("advance 0 mac times 1", &["line 2", "like level0"]),
        ("skip = 3", &["line 2", "level0 bits 2 to 55"]),
        ("observer = maybe", &["line 2", "observer: "]),
        ("flip 0 leaf bit 0", &["line 2", "data,mac,level0"]),
        ("restore everything from 1", &["line 2", "no `snapshot 1`"]),
    ] {
        folder.write("s", format!("#sealmem-script 1\n{text}\n"));
        folder.run("script s", 2).is_error_with(&[&["s"], parts].concat());
    }
}
