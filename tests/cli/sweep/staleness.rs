//! Which results a sweep keeps, as its traces, schemes and program change.

use std::fs::File;
use std::io::Write;
use std::sync::Once;

use sealmem::integrity_tree::{Error, Nodes, Policy, Trusted};
use sealmem::replay::Settings;
use sealmem::replay::sweep::{Merged, Plan, Sweep, Tally};
use sealmem::{Scheme, Update};

use crate::Folder;

/// A lazy policy with parameters of its own.
#[derive(Clone, Copy, Debug)]
struct Own {
    commits: u32,
    panics: bool,
}

impl Policy for Own {
    fn write_back(&mut self, tree: &mut dyn Nodes, node: Trusted) -> Result<(), Error> {
        assert!(!self.panics, "a bug in the policy");
        for _ in 0..self.commits {
            tree.commit(node)?;
        }
        Ok(())
    }
}

const SOUND: Own = Own { commits: 1, panics: false };

fn settings_with(policy: Own) -> Settings {
    let vault = Scheme::named("vault").unwrap();
    let mut settings = Settings::new();
    settings.add_scheme(vault.variant("own", |parts| parts.update = Update::new("own", policy)));
    settings
}

fn sweep(folder: &Folder, settings: Settings) -> Tally {
    let text = "traces = ['workload:zipf']\nschemes = ['none', 'sgx', 'own']\nsettings.limit = 500";
    let plan = Plan::parse("plan", text, settings).unwrap();
    Sweep::new(&plan, &folder.path("out")).run().unwrap()
}

#[test]
fn a_changed_policy_parameter_or_callers_setting_is_run_again() {
    let folder = Folder::new();
    assert_eq!(sweep(&folder, settings_with(SOUND)).done, 3);
    assert_eq!(sweep(&folder, settings_with(SOUND)).kept, 3);

    let mut settings = settings_with(Own { commits: 2, ..SOUND });
    let tally = sweep(&folder, settings.clone());
    assert_eq!(tally.redone, 1);
    assert_eq!(tally.kept, 2);

    settings.set("max_memory", "1GiB").unwrap();
    assert_eq!(sweep(&folder, settings.clone()).kept, 3);
    settings.set("seed", 7).unwrap();
    assert_eq!(sweep(&folder, settings).redone, 3);
}

#[test]
fn a_scheme_that_panics_blanks_only_its_own_row() {
    let folder = Folder::new();
    let tally = sweep(&folder, settings_with(Own { panics: true, ..SOUND }));
    assert_eq!(tally.done, 2);
    assert!(tally.failed[0].reason.contains("a bug in the policy"));
    let merged = Merged::read([folder.path("out")], None).unwrap();
    assert!(merged.means[1].relative.cycles > Some(1.0));
    assert_eq!(merged.means[2].relative.cycles, None);
}

#[test]
fn results_of_another_build_are_done_again_and_never_merged() {
    let text = "traces = ['workload:zipf']\nschemes = ['none', 'sgx']\nsettings.limit = 500";
    let folder = Folder::with("plan", text);
    // This test's program is another build than the command.
    let plan = Plan::parse("plan", text, Settings::new()).unwrap();
    let sweep_here = |out: &str| Sweep::new(&plan, &folder.path(out)).run().unwrap();
    sweep_here("out");

    let shard = folder.run("sweep run plan --out out --shard 1/2", 0).out;
    assert!(shard.contains("1 done, 1 of those because the program was rebuilt"), "{shard}");
    let merged = folder.run("sweep merge out --json", 1).json();
    assert!(merged["missing"][0]["reason"].as_str().unwrap().contains("another build"));
    assert!(folder.run("sweep run plan --out out", 0).out.contains("1 kept"));
    folder.run("sweep merge out", 0);

    sweep_here("apart");
    folder.run("sweep merge out apart", 2).is_error_with(&["different builds"]);
    assert_eq!(sweep_here("out").from_other_builds, 2);

    // Builds that are given one name share their results.
    Sweep::new(&plan, &folder.path("out")).build_id("paper").run().unwrap();
    assert!(folder.run("sweep run plan --out out --build-id paper", 0).out.contains("2 kept"));
}

#[test]
fn a_trace_that_changes_during_the_sweep_gives_no_figure() {
    // The second fills one block of the hashing exactly.
    for lines in [10, 1 << 17] {
        let folder = Folder::with("trace", "R 0x400\n".repeat(lines));
        let text = "traces = ['trace']\nschemes = ['none', 'sgx']\nsettings.timing = 'off'";
        let plan = Plan::parse(folder.path("plan"), text, Settings::new()).unwrap();
        let sweep = Sweep::new(&plan, &folder.path("out")).jobs(1);
        let appended = Once::new();
        let append = || {
            let mut trace = File::options().append(true).open(folder.path("trace")).unwrap();
            trace.write_all(b"W 0x400\n").unwrap();
        };
        let tally = sweep.run_while(|progress| {
            if progress.settled == 1 {
                appended.call_once(append);
            }
            true
        });
        assert!(tally.unwrap().failed[0].reason.contains("changed while the sweep ran"));
        let merged = Merged::read([folder.path("out")], None).unwrap();
        assert!(!merged.complete);
        assert_eq!(merged.means[1].relative.traffic, None);

        assert_eq!(sweep.run().unwrap().done, 2);
        assert!(Merged::read([folder.path("out")], None).unwrap().complete);
    }
}
