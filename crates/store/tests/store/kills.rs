//! A real writer on real files, in a process that is killed. It is this test, run again.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sealmem_store::{FileAnchor, Options};

use crate::{Files, PAGE, content, key, reader, run_again};

const SIZE: usize = 256 * PAGE;
const TEST: &str = "kills::a_killed_writer_loses_no_acknowledged_commit";
/// It makes the test the writer.
const FOLDER: &str = "SEALMEM_WRITER_FOLDER";
/// What the writer prints before the number of a commit that it knows to be made.
const ACK: &str = "ack ";

/// The ranges of a commit, and the byte that fills each. One in four outgrows the cache.
fn writes(commit: u64) -> Vec<(Range<usize>, u8)> {
    let mut random = ChaCha8Rng::seed_from_u64(commit);
    let longest = if random.random_bool(0.25) { SIZE / 2 } else { 2 * PAGE };
    let write = |_| {
        let start = random.random_range(0..SIZE - longest);
        (start..start + random.random_range(1..longest), random.random())
    };
    (0..3).map(write).collect()
}

/// It ends when its parent does, since a print then fails.
fn write_for_ever(folder: &Path) {
    println!("\n{ACK}0");
    let options = Options::new().cache_bytes(32 * PAGE as u64);
    let anchor = folder.join("anchor");
    let mut file = options.open(folder.join("store"), &key(), FileAnchor::new(anchor)).unwrap();
    loop {
        for (range, byte) in writes(file.commits() + 1) {
            file.write_at(range.start as u64, &vec![byte; range.len()]).unwrap();
        }
        file.commit().unwrap();
        println!("{ACK}{}", file.commits());
    }
}

/// Kills a writer `delay` after its `acks`th print, and gives the last commit that it acknowledged.
fn kill_writer(files: &Files, acks: usize, delay: Duration) -> u64 {
    let mut command = run_again(TEST, FOLDER, files.0.path());
    let mut writer = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut printed = lines.filter_map(|line| line.strip_prefix(ACK)?.parse::<u64>().ok());
    let awaited = printed.nth(acks).unwrap();
    std::thread::sleep(delay);
    assert!(writer.try_wait().unwrap().is_none(), "the writer failed");
    writer.kill().and_then(|()| writer.wait()).unwrap();
    printed.last().unwrap_or(awaited)
}

/// `SEALMEM_KILLS` asks for more.
#[test]
fn a_killed_writer_loses_no_acknowledged_commit() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return write_for_ever(folder.as_ref());
    }
    let kills = std::env::var("SEALMEM_KILLS").map_or(20, |count| count.parse().unwrap());
    let files = Files::with(SIZE as u64, &[]);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut expected = vec![0; SIZE];
    let mut commits = 0;
    let mut in_flight = 0;
    for kill in 0..kills {
        // The shortest strike the recovery from the kill before.
        let delay = Duration::from_micros(2f64.powf(random.random_range(6.0..15.0)) as u64);
        let acknowledged = kill_writer(&files, kill % 2, delay).max(commits);

        let file = files.open(reader()).unwrap();
        assert!((acknowledged..=acknowledged + 1).contains(&file.commits()), "kill {kill}");
        in_flight += file.commits() - acknowledged;
        let made = (commits + 1..=file.commits()).flat_map(writes);
        for (range, byte) in made {
            expected[range].fill(byte);
        }
        commits = file.commits();
        assert!(content(&file).unwrap() == expected, "kill {kill}");
        file.verify().unwrap();
    }
    assert!(commits >= kills as u64 / 2);
    println!("{kills} kills and {commits} commits, of which {in_flight} were never acknowledged");
}
