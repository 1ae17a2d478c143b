//! Four hosts, as network namespaces that are joined to each other and to nothing else.
//!
//! They need `unshare`, `nsenter` and `ip`, and root or user namespaces. `.ci/run` runs them, and they fail without those.

use std::io::Read;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::{Running, announced, content};
use crate::relay::Relay;
use crate::{BINARY, Folder};

const HOSTS: usize = 4;
const DELAY: Duration = Duration::from_millis(2);

/// It lasts as long as the process that holds it.
struct Host {
    holder: Running,
    folder: Folder,
}

/// Host `n` is 192.0.2.`n + 1`, and listens on its port 7410. The others call it through a relay on host 0, which adds the delay.
struct Network {
    hosts: Vec<Host>,
    _authority: Running,
    _relay: Running,
}

impl Host {
    fn new(unshare: &mut Command) -> Self {
        let mut holder = Running::start(unshare.args(["--net", "sh", "-c", "echo; exec cat"]));
        holder.0.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("no namespace could be made");
        Self { holder, folder: Folder::new() }
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args([
            "--user",
            "--preserve-credentials",
            "--net",
            "--target",
            &self.holder.0.id().to_string(),
        ]);
        command.arg(program).args(line.split_whitespace()).current_dir(self.folder.path(""));
        command
    }

    fn ip(&self, line: &str) {
        assert!(self.command("ip", line).status().unwrap().success(), "ip {line}");
    }

    fn start(&self, line: &str) -> Running {
        let line = format!("{line} --authority 192.0.2.1:7400 --machine-file own.json");
        Running::start(&mut self.command(BINARY, &line))
    }

    fn listen(&self, line: &str) -> Running {
        let mut process = self.start(&format!("{line} --listen 0.0.0.0:7410"));
        announced(process.0.stderr.as_mut().unwrap());
        process
    }
}

fn relayed(host: usize) -> SocketAddr {
    ([192, 0, 2, 1], 7500 + host as u16).into()
}

impl Network {
    fn new() -> Self {
        let mut hosts = vec![Host::new(Command::new("unshare").arg("--map-root-user"))];
        hosts[0].ip("link add wire type bridge");
        for number in 1..HOSTS {
            let host = Host::new(&mut hosts[0].command("unshare", ""));
            hosts[0].ip(&format!(
                "link add port{number} type veth peer name wire netns {}",
                host.holder.0.id()
            ));
            hosts[0].ip(&format!("link set port{number} master wire up"));
            hosts.push(host);
        }
        for (number, host) in (1..).zip(&hosts) {
            host.ip(&format!("address add 192.0.2.{number}/24 dev wire"));
            host.ip("link set wire up");
            host.ip("link set lo up");
        }

        let mut authority =
            Running::start(&mut hosts[0].command(BINARY, "forest authority --listen 0.0.0.0:7400"));
        announced(authority.0.stdout.as_mut().unwrap());
        for (number, host) in hosts.iter().enumerate() {
            hosts[0].folder.run(&format!("forest machine {number}.json"), 0);
            host.folder.write("own.json", hosts[0].folder.read(&format!("{number}.json")));
            host.folder.write(
                "hosts",
                String::from_iter((0..HOSTS).map(|host| format!("{}\n", relayed(host)))),
            );
        }

        // A socket belongs to the namespace of the process that made it, so this test's program is started again in there.
        let test = "--exact forest::namespaces::four_hosts_pass_a_file_run_both_jobs_and_hand_an_enclave_round --ignored --nocapture";
        let mut relay = Running::start(
            hosts[0].command(std::env::current_exe().unwrap(), test).env(IS_RELAY, "1"),
        );
        announced(relay.0.stderr.as_mut().unwrap());
        Self { hosts, _authority: authority, _relay: relay }
    }
}

const IS_RELAY: &str = "SEALMEM_TEST_RELAY";

/// Until its input ends.
fn serve_as_relay() {
    let delay = Arc::new(|_: &mut [u8]| {
        std::thread::sleep(DELAY);
        true
    });
    let relay = |host: usize| {
        Relay::start(relayed(host), ([192, 0, 2, host as u8 + 1], 7410).into(), delay.clone())
    };
    let relays = Vec::from_iter((0..HOSTS).map(relay));
    eprintln!("listening on {}", relays[0].address);
    std::io::read_to_string(std::io::stdin()).unwrap();
}

#[test]
#[ignore = "it needs network namespaces"]
fn four_hosts_pass_a_file_run_both_jobs_and_hand_an_enclave_round() {
    if std::env::var_os(IS_RELAY).is_some() {
        return serve_as_relay();
    }
    let network = Network::new();
    let hosts = &network.hosts;

    hosts[1].folder.write("in", content(20 << 20));
    let receiver = hosts[2].listen("forest receive out");
    hosts[1].start(&format!("forest send in --to {}", relayed(2))).finish(0);
    receiver.finish(0);
    assert!(std::fs::read(hosts[2].folder.path("out")).unwrap() == content(20 << 20));

    let edges = String::from_iter(
        (0..20_000u64).map(|at| format!("v{} v{}\n", at * at % 4999, at * 7 % 601)),
    );
    hosts.iter().for_each(|host| host.folder.write("edges", &edges));
    for job in ["wordcount", "pagerank --iterations 5"] {
        let job = format!("forest run {job} edges --top 50 --json");
        let plain = hosts[0].folder.run(&format!("{job} -m 1 -r 1 --channel plain"), 0).json();
        let start = |process: usize| {
            hosts[process]
                .start(&format!("{job} --hosts hosts --process {process} --listen 0.0.0.0:7410"))
        };
        for process in Vec::from_iter((0..HOSTS).rev().map(start)) {
            let report = process.finish(0).json();
            assert!(report["top"] == plain["top"]);
            assert!(report["runs"][0]["result_matches"] == true);
        }
    }

    let home = hosts[0].listen("migrate destination --check");
    let stops = [(1, "post-copy"), (2, "pre-copy"), (3, "stop-and-copy")].map(|(host, method)| {
        hosts[host].listen(&format!(
            "migrate destination --method {method} --to {}",
            relayed((host + 1) % HOSTS)
        ))
    });
    let source = format!(
        "migrate source --workload btree --heap 8MiB --operations 400000 --to {}",
        relayed(1)
    );
    for stop in [hosts[0].start(&source)].into_iter().chain(stops) {
        assert!(stop.finish(0).out.contains("wiped here"));
    }
    assert!(
        home.finish(0)
            .out
            .ends_with("after 400,000 operations\na run with no migration has the same result\n")
    );
}
