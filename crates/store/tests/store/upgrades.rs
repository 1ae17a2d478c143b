//! Stores of version 1 open whole, and no crash in their upgrade loses them.

use std::path::Path;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sealmem_store::{Error, FileAnchor, Key, Options, SealedFile};

use crate::machine::{Fault, Machine, changes, failures};
use crate::{Case, PAGE, content, reader};

/// A store of version 1, and what it holds.
struct Sample {
    file: Vec<u8>,
    anchor: Vec<u8>,
    commits: u64,
    content: Vec<u8>,
}

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/store-1");
    std::fs::read(folder.join(name)).unwrap()
}

fn key() -> Key {
    Key::parse(&fixture("key")).unwrap()
}

/// One in which counters have overflowed, and one that was killed before its journal was replayed.
fn samples() -> [Sample; 2] {
    let cases = [("", 71, 4095, "70".to_owned()), ("cut-", 2, 0, "journal.".repeat(512 * 64))];
    cases.map(|(prefix, commits, at, text)| {
        let mut content = vec![0; 72 * PAGE];
        content[280_000..][..7].copy_from_slice(b"sealmem");
        content[at..][..text.len()].copy_from_slice(text.as_bytes());
        let file = fixture(&format!("{prefix}store"));
        Sample { file, anchor: fixture(&format!("{prefix}anchor")), commits, content }
    })
}

impl Sample {
    fn machine(&self) -> Machine {
        Machine::holding(&self.file, &self.anchor)
    }

    /// Checks that `file` is this store, before or after one commit of [`first_write`].
    fn assert_is(&self, file: &SealedFile) {
        let mut expected = self.content.clone();
        if file.commits() != self.commits {
            assert_eq!(file.commits(), self.commits + 1);
            expected[0] = b'!';
        }
        assert!(content(file).unwrap() == expected);
        file.verify().unwrap();
    }

    /// Checks the store on `machine`, and that it can go on.
    fn assert_survives(&self, machine: &Machine) {
        let file = open(machine, &reader()).unwrap();
        self.assert_is(&file);
        if file.commits() == self.commits {
            first_write(machine).unwrap();
        }
        let file = open(machine, &Options::new()).unwrap();
        self.assert_is(&file);
        assert_eq!(file.format_version(), 2);
        assert!(machine.hardware().file.len() <= 210 * PAGE, "the staged copy is still there");
    }
}

fn open(machine: &Machine, options: &Options) -> Result<SealedFile, Error> {
    options.open_on(machine.clone(), &key(), machine.clone())
}

fn first_write(machine: &Machine) -> Result<(), Error> {
    let mut file = open(machine, &Options::new())?;
    file.write_at(0, b"!")?;
    file.commit()
}

#[test]
fn a_store_of_version_1_stays_as_it_is_until_its_first_change() {
    for sample in samples() {
        let machine = sample.machine();
        for options in [reader(), Options::new()] {
            let mut file = open(&machine, &options).unwrap();
            sample.assert_is(&file);
            file.commit().unwrap();
            assert_eq!(file.format_version(), 1);
        }
        assert!(machine.hardware().file == sample.file);
        sample.assert_survives(&machine);
    }
}

#[test]
fn a_kill_a_power_cut_or_a_failure_at_any_step_of_the_upgrade_loses_nothing() {
    for sample in samples() {
        let undisturbed = sample.machine();
        first_write(&undisturbed).unwrap();
        let calls = undisturbed.restart();
        assert_eq!(calls.iter().filter(|call| **call == "replace").count(), 4);
        for call in changes(&calls) {
            for fault in [Fault::Death].iter().chain(failures(calls[call])) {
                let struck = sample.machine();
                struck.inject_fault(call, *fault);
                let is_acknowledged = first_write(&struck).is_ok();
                struck.restart();
                for seed in 0..4 {
                    let _case =
                        Case(format!("{fault:?} at call {call}, a {}, seed {seed}", calls[call]));
                    let machine = struck.fork();
                    if seed > 0 {
                        machine.cut_power(&mut ChaCha8Rng::seed_from_u64(seed << 16 | call as u64));
                    }
                    if is_acknowledged {
                        assert_eq!(
                            open(&machine, &reader()).unwrap().commits(),
                            sample.commits + 1
                        );
                    }
                    sample.assert_survives(&machine);
                }
            }
        }
    }
}

#[test]
fn so_does_a_real_kill() {
    const FOLDER: &str = "SEALMEM_UPGRADE_FOLDER";
    let open = |folder: &Path, options: Options| {
        options.open(folder.join("store"), &key(), FileAnchor::new(folder.join("anchor"))).unwrap()
    };
    if let Some(folder) = std::env::var_os(FOLDER) {
        let mut file = open(folder.as_ref(), Options::new());
        println!("\nopened");
        return file.write_at(0, b"!").and_then(|()| file.commit()).unwrap();
    }
    let [_, sample] = samples();
    for kill in 0..std::env::var("SEALMEM_KILLS").map_or(20, |count| count.parse().unwrap()) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("store"), &sample.file).unwrap();
        std::fs::write(folder.path().join("anchor"), &sample.anchor).unwrap();
        let mut command = crate::run_again("upgrades::so_does_a_real_kill", FOLDER, folder.path());
        let mut writer = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(writer.stdout.take().unwrap()));
        assert!(lines.any(|line| line.unwrap() == "opened"));
        std::thread::sleep(Duration::from_micros(kill * 770 % 15_000));
        writer.kill().and_then(|()| writer.wait()).unwrap();

        let mut file = open(folder.path(), Options::new());
        sample.assert_is(&file);
        if file.commits() == sample.commits {
            file.write_at(0, b"!").and_then(|()| file.commit()).unwrap();
            sample.assert_is(&file);
        }
    }
}

#[test]
fn a_file_or_an_anchor_from_before_the_upgrade_is_refused() {
    let [sample, _] = samples();
    let machine = sample.machine();
    first_write(&machine).unwrap();
    let old_file = open(&machine.with_file(&sample.file), &reader());
    assert!(matches!(old_file, Err(Error::OlderFile { file: 71, anchor: 72, .. })), "{old_file:?}");
    let old_anchor = open(&Machine::holding(&machine.hardware().file, &sample.anchor), &reader());
    assert!(matches!(old_anchor, Err(Error::StaleAnchor { file: 72, anchor: 71, .. })));
}

#[test]
fn no_flipped_bit_of_version_1_gives_wrong_data() {
    for sample in samples() {
        let mut refusals = 0;
        let used = Vec::from_iter((0..sample.file.len()).filter(|at| sample.file[*at] != 0));
        for &at in used.iter().step_by(used.len() / 100) {
            let mut file = sample.file.clone();
            file[at] ^= 1;
            match open(&Machine::holding(&file, &sample.anchor), &reader())
                .and_then(|file| content(&file))
            {
                Ok(all) => assert!(all == sample.content, "byte {at}"),
                Err(error) => refusals += usize::from(error.is_violation()),
            }
        }
        assert!(refusals > 0);
    }
}

#[test]
fn a_damaged_store_of_version_1_is_not_upgraded_and_loses_only_its_damaged_lines() {
    let [mut sample, _] = samples();
    for offset in [4096, 280_000] {
        sample.file[2 * PAGE + offset] ^= 1;
    }
    let machine = sample.machine();
    assert!(matches!(first_write(&machine), Err(Error::Altered { offset: Some(4096), .. })));
    assert!(machine.hardware().file == sample.file);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let anchor = FileAnchor::new(folder.path().join("anchor"));
    let damage =
        open(&machine, &reader()).unwrap().salvage_to(&path, &key(), anchor.clone()).unwrap();
    assert_eq!(
        Vec::from_iter(damage.into_iter().map(|part| part.data)),
        [4096..4160, 280_000..280_064]
    );
    let saved = content(&SealedFile::open(path, &key(), anchor).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(saved.into_iter().filter(|byte| *byte != 0)), b"7");
}
