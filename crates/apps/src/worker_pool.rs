//! Worker processes, and an authority that admits them.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use mmt_forest::attest::{Authority, Machine, Measurement, Node, Server};
use mmt_forest::{Enclave, ForestConfig, Monitor};
use sealmem_files::TempFolder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, pipe};

/// Any free port of loopback.
pub(crate) const ANY_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// The memory of a worker's forest. Half is its buffer pool, and the host commits only what is used.
const MEMORY_BYTES: u64 = 8 << 30;

/// What a worker says: an encoded value, or why it failed.
pub(crate) type Reply = Result<Vec<u8>, String>;

/// How to start a process that calls [`serve`](crate::serve) on its standard input and output.
#[derive(Clone, Debug)]
pub struct Workers {
    program: PathBuf,
    arguments: Vec<OsString>,
}

/// The first message to a worker. It says which kind of order comes next.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum WorkerRole {
    Job,
    Bench,
    Migration,
}

/// All that a process needs to become a node.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NodeConfig {
    machine: PathBuf,
    authority: SocketAddr,
    levels: u8,
}

/// A set of worker processes. Dropping it kills them.
pub(crate) struct WorkerPool {
    pub(crate) site: NodeConfig,
    members: Vec<(Child, ChildStdin)>,
    replies: Receiver<(usize, Option<Reply>)>,
    /// The authority and its keys. They are dropped after the first replies, when all have attested, so `kill -9`
    /// leaves no keys behind.
    authority: Option<(Server, TempFolder)>,
}

impl Workers {
    /// Workers that run `program`. It must be the program that starts them, or a build of the same source.
    pub fn new(
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self { program: program.into(), arguments: arguments.into_iter().map(Into::into).collect() }
    }

    fn start(
        &self,
        index: usize,
        replies: Sender<(usize, Option<Reply>)>,
    ) -> std::io::Result<(Child, ChildStdin)> {
        let mut command = Command::new(&self.program);
        // Ctrl-C is for the parent, which may want to finish a measurement. A worker ends when its input does.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command
            .args(&self.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (orders, mut output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(std::io::ErrorKind::BrokenPipe)?;
        thread::Builder::new().spawn(move || {
            while let Ok(reply) = pipe::read(&mut output) {
                let _ = replies.send((index, Some(reply)));
            }
            let _ = replies.send((index, None));
        })?;
        Ok((child, orders))
    }
}

impl NodeConfig {
    pub(crate) fn enrol(&self) -> Result<Node, Error> {
        Ok(Node::enrol(&Machine::load(&self.machine)?, Measurement::default(), self.authority)?)
    }

    pub(crate) fn join(&self) -> Result<Enclave, Error> {
        launch(self.enrol()?, self.levels)
    }
}

/// A worker's enclave on `node`, whose trees have so many `levels`.
pub(crate) fn launch(node: Node, levels: u8) -> Result<Enclave, Error> {
    let config = ForestConfig::new().levels(levels).memory_bytes(MEMORY_BYTES);
    Ok(Monitor::new(node, config)?.launch(Measurement::of("sealmem worker")))
}

impl WorkerPool {
    pub(crate) fn start(
        workers: &Workers,
        role: WorkerRole,
        count: usize,
        levels: u8,
    ) -> Result<Self, Error> {
        if !(2..=4).contains(&levels) {
            return Err(Error::Setting(format!("a tree has 2, 3 or 4 levels, not {levels}")));
        }
        let folder = TempFolder::new()?;
        let (sender, replies) = mpsc::channel();
        let authority = Authority::open(folder.path())?.serve(ANY_PORT, |_, _| {})?;
        let site = NodeConfig {
            machine: folder.path().join(Authority::MACHINE_FILE),
            authority: authority.address(),
            levels,
        };
        let mut pool =
            Self { site, members: Vec::new(), replies, authority: Some((authority, folder)) };
        for index in 0..count {
            let failed = |error| Error::Worker {
                index,
                problem: format!("cannot start {}: {error}", workers.program.display()),
            };
            pool.members.push(workers.start(index, sender.clone()).map_err(failed)?);
        }
        pool.send_orders(std::iter::repeat(role));
        Ok(pool)
    }

    pub(crate) fn ask_all<T: DeserializeOwned>(
        &mut self,
        order: &impl Serialize,
    ) -> Result<Vec<T>, Error> {
        self.ask_each(std::iter::repeat(order))
    }

    /// Gives each worker its order, and waits for every reply or the first failure.
    pub(crate) fn ask_each<T: DeserializeOwned>(
        &mut self,
        orders: impl Iterator<Item = impl Serialize>,
    ) -> Result<Vec<T>, Error> {
        self.send_orders(orders);
        let mut replies = Vec::new();
        for (index, reply) in self.replies.iter().take(self.members.len()) {
            let reply = reply.unwrap_or_else(|| {
                let child = &mut self.members[index].0;
                let status = child.kill().and_then(|()| child.wait());
                Err(status.map_or_else(
                    |error| error.to_string(),
                    |status| format!("it ended with {status}"),
                ))
            });
            replies.push((index, reply.map_err(|problem| Error::Worker { index, problem })?));
        }
        self.authority = None;
        replies.sort_unstable_by_key(|(index, _)| *index);
        replies.iter().map(|(_, bytes)| pipe::decode(bytes)).collect()
    }

    fn send_orders(&mut self, orders: impl Iterator<Item = impl Serialize>) {
        for ((_, input), order) in self.members.iter_mut().zip(orders) {
            // One that has ended is found, with its reason, when its reply is due.
            let _ = pipe::write(input, &order);
        }
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        for (child, _) in &mut self.members {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
