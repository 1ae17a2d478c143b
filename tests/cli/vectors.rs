//! `vectors emit` and `vectors check`.

use sealmem::{Backend, vectors};
use serde_json::{Value, json};

use crate::{Folder, expect, ours};

/// Answers from an implementation that shares no code with ours.
fn independent() -> String {
    std::fs::read_to_string(ours("tests/fixtures/mee.json")).unwrap()
}

/// The JSON pointer of every string in `value`.
fn strings(value: &Value, path: String) -> Vec<String> {
    let inside = |(name, value): (String, &Value)| strings(value, format!("{path}/{name}"));
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| inside((name.clone(), field))).collect()
        }
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(at, item)| inside((format!("{at}"), item))).collect()
        }
        Value::String(_) => vec![path],
        _ => Vec::new(),
    }
}

#[test]
fn independent_answers_pass_on_every_back_end() {
    let folder = Folder::with("v.json", independent());
    for backend in Backend::available() {
        let printed = expect(
            folder.command("vectors check v.json").env(Backend::VARIABLE, backend.name()),
            0,
        );
        assert_eq!(printed.out, format!("{backend}: all 83 cases match\n"));
    }
}

#[test]
fn any_one_altered_value_fails_the_check() {
    for text in [independent(), vectors::emit(7).unwrap()] {
        let file: Value = serde_json::from_str(&text).unwrap();
        let paths = strings(&file, String::new());
        assert!(paths.len() > 500);
        // Zero times anything is zero, so altering the other factor leaves a true case.
        let is_times_zero = |path: &str| {
            let Some((case, factor @ ("a" | "b"))) = path.rsplit_once('/') else { return false };
            let other = &file.pointer(case).unwrap()[if factor == "a" { "b" } else { "a" }];
            other.as_str().unwrap().trim_matches('0').is_empty()
        };
        let is_prose = |path: &str| path.starts_with("/convention") || path.ends_with("/scheme");
        for path in paths.iter().filter(|path| !is_prose(path) && !is_times_zero(path)) {
            // Only the case that is altered is kept, which saves computing all the others.
            let (file, path) = match path.splitn(4, '/').collect::<Vec<_>>()[..] {
                [_, section, index, rest] => {
                    let case = &file[section][index.parse::<usize>().unwrap()];
                    (
                        json!({ "keys": file["keys"], section: [case] }),
                        format!("/{section}/0/{rest}"),
                    )
                }
                _ => (file.clone(), path.clone()),
            };
            let path = &path;
            let digits = file.pointer(path).unwrap().as_str().unwrap();
            for at in [0, digits.len() - 1] {
                let flipped = u8::from_str_radix(&digits[at..=at], 16).unwrap() ^ 1;
                let mut altered = file.clone();
                *altered.pointer_mut(path).unwrap() =
                    format!("{}{flipped:x}{}", &digits[..at], &digits[at + 1..]).into();
                let verdict = vectors::check(&altered.to_string(), Backend::fastest()).unwrap();
                assert!(!verdict.differences.is_empty(), "{path}, digit {at}");
            }
        }
    }
}

#[test]
fn a_wrong_value_exits_1_and_is_named() {
    let folder = Folder::with("v.json", independent().replace("4c615edd9069c8", "4c615edd9069c9"));
    let printed = folder.run("vectors check v.json", 1);
    assert!(
        printed.out.contains("data_line[10].tag is 4c615edd9069c9, and we compute 4c615edd9069c8")
    );
}

#[test]
fn a_file_that_cannot_be_checked_never_passes() {
    let only_keys =
        format!("{{\"keys\": {}}}", serde_json::from_str::<Value>(&independent()).unwrap()["keys"]);
    for (text, cause) in [
        ("{\n,".to_owned(), "line 2"),
        ("[]".to_owned(), "keys.k_enc_bytes is missing"),
        (only_keys, "no case"),
        (independent().replace("\"gf64_mul\"", "\"gf_mul\""), "gf_mul"),
        (independent().replace("\"mac_nonce\"", "\"nonce\""), "mac_nonce is missing"),
        (independent().replace("4c615edd9069c8", "0x4c"), "hex digits"),
        (vectors::emit(0).unwrap().replace("\"version\": 1", "\"version\": 2"), "version 1"),
    ] {
        Folder::with("v.json", text)
            .run("vectors check v.json", 2)
            .is_error_with(&["v.json", cause]);
    }
}
