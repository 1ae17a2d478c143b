//! `--html` and `--figures`.

use std::fs;

use sealmem::Scheme;
use sealmem::charts::Tone;

use crate::Folder;

/// Checks that the page stands alone, and has each of `titles` over a chart that can be saved.
#[track_caller]
pub(crate) fn assert_has_charts(folder: &Folder, titles: &[&str]) -> String {
    let page = folder.read("p.html");
    for outside in ["<script", "<link", " src=", "url(", "href=\"http", "NaN"] {
        assert!(!page.contains(outside), "it has {outside}");
    }
    for title in titles {
        let figure = page
            .split("<figure>")
            .find(|figure| figure.starts_with(&format!("<figcaption><b>{title}")));
        let figure = figure.unwrap_or_else(|| panic!("it has no {title}"));
        let between = |start, end| figure.split_once(start).unwrap().1.split_once(end).unwrap().0;
        let codes = [
            ("&lt;", "<"),
            ("&gt;", ">"),
            ("&amp;", "&"),
            ("%0A", "\n"),
            ("%23", "#"),
            ("%25", "%"),
            ("'", "\""),
        ];
        let saved =
            codes.iter().fold(between("charset=utf-8,", "\"").to_owned(), |text, (code, it)| {
                text.replace(code, it)
            });
        assert_eq!(saved, format!("<svg{}</svg>\n", between("<svg", "</svg>")), "{title}");
    }
    page
}

#[test]
fn each_command_draws_its_charts_and_prints_what_it_would_without() {
    let folder = Folder::with(
        "plan",
        "traces = ['workload:zipf']\nschemes = ['none', 'hmt']\nsettings.limit = 500\nvary.seed = [1, 2]\nvary.llc.size = ['8KiB', '4KiB']",
    );
    folder.run("sweep run plan --out out", 0);
    let cases: [(_, _, &[_]); 4] = [
        (
            "replay workload:zipf --limit 2k --scheme all --csv",
            0,
            &["Slowdown", "Traffic by level", "Read latency", "Write latency"],
        ),
        (
            "crash workload:zipf --limit 40 --scheme scue,bmt-eager",
            1,
            &["Outcomes by scheme", "Outcomes of bmt-eager along"],
        ),
        ("check --scheme mac-only --cases 10 --depth 2", 0, &["The attack matrix"]),
        (
            "sweep merge out",
            0,
            &[
                "Mean time by seed",
                "Mean traffic by llc.size",
                "Relative time by trace, at seed = 2",
            ],
        ),
    ];
    for (line, exit_code, titles) in cases {
        assert_eq!(
            folder.run(&format!("{line} --html p.html"), exit_code).out,
            folder.run(line, exit_code).out
        );
        assert_has_charts(&folder, titles);
    }
    folder.run("forest bench --sizes 4KiB,64KiB --rounds 1 --html p.html", 0);
    assert_has_charts(&folder, &["Throughput by size", "Phases of 64KiB"]);
    folder.run("migrate bench --heap 1MiB --rounds 1 --method post-copy --html p.html", 0);
    assert_has_charts(&folder, &["Downtime", "Throughput while 1MiB"]);
}

#[test]
fn a_replay_with_nothing_to_draw_still_has_a_page() {
    let folder = Folder::with("t", "R 0x40\n");
    folder.run("replay t --warmup 5 --html p.html", 0);
    assert!(!assert_has_charts(&folder, &[]).contains("<svg"));
    folder.run("replay t --html t", 2).is_error_with(&["this is the input"]);
    folder.run("check --html nowhere/p.html", 3).is_error_with(&["nowhere/p.html"]);
}

#[test]
fn a_hostile_name_stays_text_in_pages_and_in_tables() {
    let folder = Folder::with("plan", "traces = ['<b>=1+1', '=1+1']\nschemes = ['none', 'sgx']");
    ["<b>=1+1", "=1+1"].into_iter().for_each(|name| folder.write(name, "9 W 0x40\n9 R 0x40 0x0\n"));
    folder.run("sweep run plan --out out", 0);
    for line in [
        "replay <b>=1+1",
        "crash <b>=1+1",
        "sweep merge out",
        "reproduce mee --traces <b>=1+1 =1+1",
    ] {
        folder.run(&format!("{line} --html p.html"), 0);
        let page = assert_has_charts(&folder, &[]);
        assert!(page.contains("&lt;b&gt;=1+1"), "{line}");
        assert!(!page.contains("<b>=1+1"), "{line}");
    }
    let table = folder.run("sweep merge out --csv", 0).out;
    assert_eq!(
        Vec::from_iter(table.lines().filter_map(|row| row.split(',').next())),
        ["trace", "<b>=1+1", "<b>=1+1", "'=1+1", "'=1+1"]
    );
}

#[test]
fn a_figure_has_the_width_of_a_column_unless_it_needs_or_is_given_a_pages() {
    let folder = Folder::new();
    for (options, points) in [("none,sgx", 240), ("all", 504), ("all --figure-width column", 240)] {
        folder.run(
            &format!(
                "replay workload:zipf --limit 200 --timing off --figures f --scheme {options}"
            ),
            0,
        );
        assert!(folder.read("f/traffic-by-level.svg").contains(&format!(r#" width="{points}pt""#)));
        let pdf = fs::read(folder.path("f/traffic-by-level.pdf")).unwrap();
        let pdf = String::from_utf8_lossy(&pdf);
        assert!(pdf.contains(&format!("/MediaBox [0 0 {points} ")), "{options}");
        assert!(pdf.contains("/FontFile2"), "its font is not embedded");
    }
}

#[test]
fn figures_replace_only_figures() {
    let folder = Folder::with("t", "R 0x40\n");
    let line = "replay t --timing off --figures f";
    folder.run(line, 0);
    for (name, other) in [("svg", "pdf"), ("pdf", "svg")]
        .map(|(a, b)| (format!("f/traffic-by-level.{a}"), format!("f/traffic-by-level.{b}")))
    {
        folder.write(&name, "%PDF-1.7 <svg my own>");
        fs::remove_file(folder.path(&other)).unwrap();
        assert!(folder.run(line, 2).err.contains("--force"));
        assert_eq!(folder.read(&name), "%PDF-1.7 <svg my own>");
        assert!(folder.path(&other).exists());
        folder.run(&format!("{line} --force"), 0);
    }
    folder.run("replay t --figures t", 2).is_error_with(&["this is the input"]);
}

#[test]
fn a_sweeps_figures_have_words_and_a_mean() {
    let plan = "traces = ['traces/a.trace', 'workload:zipf']\nschemes = ['none', 'sgx', 'scue']\n\
                settings.limit = 300\nsettings.recovery = true\nvary.memory.size = ['1GiB', '4GiB']";
    let folder = Folder::with("plan", plan);
    fs::create_dir(folder.path("traces")).unwrap();
    folder.write("traces/a.trace", "9 W 0x40\n9 R 0x40 0x0\n");
    folder.run("sweep run plan --out out", 0);
    folder.run("sweep merge out --figures f", 0);
    for (name, labels) in [
        ("recovery-time-by-memory-size", ["Memory capacity", "4 GiB", "scue"]),
        ("relative-time-by-trace-at-memory-size-1gib", ["a", "zipf", "Mean"]),
        ("where-the-time-went-at-memory-size-4gib", ["Normalised time", "Counters", "sgx"]),
    ] {
        let svg = folder.read(&format!("f/{name}.svg"));
        for label in labels {
            assert!(svg.contains(&format!(">\n{label}\n</text>")), "{name} lacks {label}");
        }
    }
}

#[test]
fn every_built_in_scheme_has_a_look_of_its_own() {
    let all = Scheme::all();
    for place in 0..all.len() {
        let has_it = |scheme: &Scheme| Tone::of_scheme(scheme.name()) == Tone::Place(place);
        assert!(all.iter().any(has_it), "add the new scheme to the charts' palette");
    }
}
