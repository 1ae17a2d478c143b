//! gem5's commands, for its binary and text formats alike. A packet trace has only their places in a list, which gem5 has changed several times.

use self::Sender::{Any, Cache, Cpu, Rare};
use crate::Access;
use crate::Kind::{self, Other, Read, Write};

/// The flag of a request for an instruction.
pub(crate) const FETCH_FLAG: u64 = 0x100;

/// The periods in which the list's start stayed the same, the latest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Numbering {
    Release20_1,
    October2018,
    December2017,
    November2015,
    July2015,
    Earliest,
}

impl Numbering {
    pub(crate) const EARLIER: [Self; 5] =
        [Self::October2018, Self::December2017, Self::November2015, Self::July2015, Self::Earliest];

    /// The command of each number. Past these, the numbers differ between releases in too many ways.
    pub(crate) fn commands(self) -> Vec<&'static Command> {
        let exists = |command: &&Command| match command.name {
            "WriteInvalidateResp" => self == Self::Earliest,
            _ => self <= command.since,
        };
        COMMANDS.iter().filter(exists).collect()
    }
}

pub(crate) struct Command {
    name: &'static str,
    since: Numbering,
    /// What it does and who sends it, or `None` for a response, which no probe records.
    pub(crate) request: Option<(Kind, Sender)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sender {
    Any,
    /// A CPU, whose requests are for a few bytes.
    Cpu,
    /// A cache, whose requests are for a line.
    Cache,
    /// A sender whose requests are rare in a trace.
    Rare,
}

const fn request(name: &'static str, kind: Kind, sender: Sender) -> Command {
    Command { name, since: Numbering::Earliest, request: Some((kind, sender)) }
}

const fn response(name: &'static str) -> Command {
    Command { name, since: Numbering::Earliest, request: None }
}

const fn since(since: Numbering, command: Command) -> Command {
    Command { since, ..command }
}

/// In the order of `MemCmd` in gem5's `src/mem/packet.hh`.
const COMMANDS: &[Command] = &[
    response("InvalidCmd"),
    request("ReadReq", Read, Any),
    response("ReadResp"),
    response("ReadRespWithInvalidate"),
    request("WriteReq", Write, Any),
    response("WriteResp"),
    since(Numbering::Release20_1, response("WriteCompleteResp")),
    request("WritebackDirty", Write, Cache),
    since(Numbering::November2015, request("WritebackClean", Write, Cache)),
    since(Numbering::December2017, request("WriteClean", Write, Rare)),
    since(Numbering::July2015, request("CleanEvict", Other, Cache)),
    request("SoftPFReq", Read, Cpu),
    since(Numbering::October2018, request("SoftPFExReq", Read, Cpu)),
    request("HardPFReq", Read, Rare),
    response("SoftPFResp"),
    response("HardPFResp"),
    request("WriteLineReq", Write, Cache),
    response("WriteInvalidateResp"),
    request("UpgradeReq", Other, Cache),
    request("SCUpgradeReq", Other, Rare),
    response("UpgradeResp"),
    request("SCUpgradeFailReq", Read, Rare),
    response("UpgradeFailResp"),
    request("ReadExReq", Read, Cache),
    response("ReadExResp"),
    since(Numbering::July2015, request("ReadCleanReq", Read, Cache)),
    since(Numbering::July2015, request("ReadSharedReq", Read, Cache)),
    request("LoadLockedReq", Read, Cpu),
    request("StoreCondReq", Write, Cpu),
    request("StoreCondFailReq", Other, Rare),
    response("StoreCondResp"),
];

/// What the request of that name does, in a debug log.
pub(crate) fn kinds_named(name: &str) -> Option<&'static [Kind]> {
    let listed = COMMANDS.iter().find(|command| command.name == name);
    Some(match (name, listed.and_then(|command| command.request)) {
        (_, Some((Read, _))) | ("LockedRMWReadReq", _) => &[Read],
        (_, Some((Write, _))) | ("LockedRMWWriteReq" | "Writeback" | "WriteInvalidateReq", _) => {
            &[Write]
        }
        ("SwapReq", _) => &[Read, Write],
        (_, Some(_)) | ("CleanSharedReq" | "CleanInvalidReq" | "InvalidateReq" | "FlushReq", _) => {
            &[Other]
        }
        _ => return None,
    })
}

/// What a packet asks of memory, in either of gem5's forms, unless its size cannot be.
pub(crate) fn packet_access(kind: Kind, address: u64, size: u64, flags: u64) -> Option<Access> {
    let is_fetch = kind == Kind::Read && flags & FETCH_FLAG != 0;
    let access = Access::new(if is_fetch { Kind::Fetch } else { kind }, address);
    if size == 0 || kind == Kind::Other { Some(access) } else { access.with_size(size) }
}
