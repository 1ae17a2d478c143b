//! The steps of a request, as a host simulator sees them.

use sealmem_engine::{Direction, Event, GraphStep, Role};

/// One piece of the work that a request takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// Its number. An engine counts its steps from 1, over all requests.
    pub id: u64,
    /// What it does.
    pub kind: StepKind,
    /// What the line that it works on holds, with the level of a tree's node.
    pub role: Option<Role>,
    /// The address of the line that it asks for, reads or writes.
    pub address: Option<u64>,
    /// The steps that must end before it starts. Some may be of earlier requests, such as the check of a node that is
    /// now cached. So a host keeps the steps that have not ended, and takes any other as done.
    pub waits_for: Vec<u64>,
    /// Whether the answer waits for it, directly or through other steps. The answer itself is critical.
    pub is_critical: bool,
}

/// What a [`Step`] does, and so which of the host's units it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    /// The request arrives. It takes no time.
    Request,
    /// A read's data goes to the core, or a write is accepted. It takes no time.
    Answer,
    /// A line is read from memory. It ends when the line has arrived.
    Read,
    /// A line is written to memory. It ends when the write queue has taken it.
    Write,
    /// AES makes a pad, or encrypts or decrypts a line.
    Cipher,
    /// The MAC of a data line is computed, or a hash of the scheme's own.
    Mac,
    /// The hash or the tag of a tree's node is computed.
    Hash,
    /// The metadata cache is asked for a node.
    Lookup,
    /// The write queue fills in the tag of an entry that had none.
    TagFill,
    /// An epoch's writes are persistent, which a fence waits for. It takes no time.
    EpochEnd,
    /// It only stands for the steps that it waits for, and takes no time.
    Join,
}

impl Step {
    /// The steps of one request, or of one fence.
    pub(super) fn all_of(graph: Vec<GraphStep>) -> Vec<Self> {
        let mut steps: Vec<_> = graph.into_iter().map(Self::of).collect();
        let first_id = steps.first().map_or(0, |step| step.id);
        // A step waits only for earlier ones, so one pass backwards reaches all that the answer needs.
        for index in (0..steps.len()).rev() {
            let (earlier, rest) = steps.split_at_mut(index);
            if rest[0].is_critical {
                let places = rest[0].waits_for.iter().filter_map(|id| id.checked_sub(first_id));
                places.for_each(|place| earlier[place as usize].is_critical = true);
            }
        }
        steps
    }

    fn of(step: GraphStep) -> Self {
        let (kind, role) = match step.event {
            Event::Request { .. } => (StepKind::Request, Some(Role::Data)),
            Event::Done => (StepKind::Answer, None),
            Event::Transfer { direction: Direction::Read, role, .. } => {
                (StepKind::Read, Some(role))
            }
            Event::Transfer { role, .. } => (StepKind::Write, Some(role)),
            Event::Pad { .. } | Event::Cipher { .. } => (StepKind::Cipher, Some(Role::Data)),
            Event::Tag { role: Role::Tree(level), .. } | Event::Hash { level, .. } => {
                (StepKind::Hash, Some(Role::Tree(level)))
            }
            Event::Tag { role, .. } => (StepKind::Mac, Some(role)),
            Event::Mac { .. } => (StepKind::Mac, Some(Role::Data)),
            Event::OwnHash => (StepKind::Mac, None),
            Event::Lookup { level, .. } => (StepKind::Lookup, Some(Role::Tree(level))),
            Event::TagStall => (StepKind::TagFill, None),
            Event::EpochEnd => (StepKind::EpochEnd, None),
            _ => (StepKind::Join, None),
        };
        let address = match step.event {
            Event::Request { line, .. } | Event::Transfer { line, .. } => Some(line.address()),
            _ => None,
        };
        Self {
            id: step.stamp.0,
            kind,
            role,
            address,
            waits_for: step.after.into_iter().map(|stamp| stamp.0).collect(),
            is_critical: kind == StepKind::Answer,
        }
    }
}
