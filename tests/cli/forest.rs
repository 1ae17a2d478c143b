//! `sealmem forest`, with each node a process of its own.

mod apps;
mod file;
mod hosts;
mod kill;
#[cfg(target_os = "linux")]
mod namespaces;

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::{BINARY, Folder, Printed};

/// No wait in these tests is longer.
pub(crate) const LONGEST: Duration = Duration::from_secs(60);

/// A process in the background, which is killed when this is dropped.
pub(crate) struct Running(pub(crate) Child);

/// A folder in which an authority is running.
pub(crate) struct Site {
    pub(crate) folder: Folder,
    pub(crate) authority: SocketAddr,
    _process: Running,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(piped.spawn().unwrap())
    }

    /// Checks its exit code, and gives the rest of what it printed.
    #[track_caller]
    pub(crate) fn finish(self, exit_code: i32) -> Printed {
        let (code, printed) = self.end();
        assert_eq!(code, Some(exit_code), "{}", printed.err);
        printed
    }

    /// Its exit code, and the rest of what it printed.
    #[track_caller]
    pub(crate) fn end(mut self) -> (Option<i32>, Printed) {
        let started = Instant::now();
        while self.0.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < LONGEST, "it has not ended");
            std::thread::sleep(Duration::from_millis(5));
        }
        let out = std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap();
        let err = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        (self.0.wait().unwrap().code(), Printed { out, err })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Site {
    pub(crate) fn new() -> Self {
        Self::within(Folder::new(), "")
    }

    pub(crate) fn within(folder: Folder, flags: &str) -> Self {
        let mut process =
            background(&folder, &format!("forest authority --listen 127.0.0.1:0 {flags}"));
        let authority = announced(process.0.stdout.as_mut().unwrap());
        Self { folder, authority, _process: process }
    }

    pub(crate) fn receiver(&self, arguments: &str) -> (Running, SocketAddr) {
        let line = format!(
            "forest receive {arguments} --listen 127.0.0.1:0 --authority {}",
            self.authority
        );
        let mut process = background(&self.folder, &line);
        let address = announced(process.0.stderr.as_mut().unwrap());
        (process, address)
    }

    pub(crate) fn sender(&self, arguments: &str, to: SocketAddr) -> Running {
        background(
            &self.folder,
            &format!("forest send {arguments} --to {to} --authority {}", self.authority),
        )
    }

    /// Gives what the sender printed.
    pub(crate) fn pass(&self, sender: &str, receiver: &str) -> Printed {
        let (receiver, address) = self.receiver(receiver);
        let sent = self.sender(sender, address).finish(0);
        receiver.finish(0);
        sent
    }
}

pub(crate) fn background(folder: &Folder, line: &str) -> Running {
    let mut command = Command::new(BINARY);
    Running::start(command.current_dir(folder.path("")).args(line.split_whitespace()))
}

/// The address at the end of the first line.
pub(crate) fn announced(output: impl Read) -> SocketAddr {
    let mut line = String::new();
    BufReader::with_capacity(1, output).read_line(&mut line).unwrap();
    line.trim_end().split_once("listening on ").expect(&line).1.parse().unwrap()
}

/// No two of its words are alike.
fn content(bytes: usize) -> Vec<u8> {
    (0u64..).flat_map(u64::to_le_bytes).take(bytes).collect()
}
