//! A scheme inside another simulator, which keeps the time.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use sealmem_engine::{Direction, Error, Role};
use sealmem_replay::{SecurityEngine, Step, StepKind};

use crate::handles::Handles;
use crate::{
    CONFIGS, Failure, SEALMEM_ABSENT, SEALMEM_EXHAUSTED, SEALMEM_LOCKED, SealmemConfig, guard,
    pointers,
};

static ENGINES: Handles<SealmemEngine> = Handles::new("engine");

/// An engine's step: the request arrives. It takes no time.
pub const SEALMEM_STEP_REQUEST: u32 = 0;
/// An engine's step: a read's data goes to the core, or a write is accepted. It takes no time.
pub const SEALMEM_STEP_ANSWER: u32 = 1;
/// An engine's step: a line is read from memory. It ends when the line has arrived.
pub const SEALMEM_STEP_READ: u32 = 2;
/// An engine's step: a line is written to memory. It ends when the write queue has taken it.
pub const SEALMEM_STEP_WRITE: u32 = 3;
/// An engine's step: AES makes a pad, or encrypts or decrypts a line.
pub const SEALMEM_STEP_CIPHER: u32 = 4;
/// An engine's step: the MAC of a data line is computed, or a hash of the scheme's own.
pub const SEALMEM_STEP_MAC: u32 = 5;
/// An engine's step: the hash or the tag of a tree's node is computed.
pub const SEALMEM_STEP_HASH: u32 = 6;
/// An engine's step: the metadata cache is asked for a node.
pub const SEALMEM_STEP_LOOKUP: u32 = 7;
/// An engine's step: the write queue fills in the tag of an entry that had none.
pub const SEALMEM_STEP_TAG_FILL: u32 = 8;
/// An engine's step: an epoch's writes are persistent, which a fence waits for. It takes no time.
pub const SEALMEM_STEP_EPOCH_END: u32 = 9;
/// An engine's step that only stands for those that it waits for. It takes no time.
pub const SEALMEM_STEP_JOIN: u32 = 10;

/// The step works on no line.
pub const SEALMEM_ROLE_NONE: u32 = 0;
/// The line holds data.
pub const SEALMEM_ROLE_DATA: u32 = 1;
/// The line holds the MACs of data lines.
pub const SEALMEM_ROLE_MAC: u32 = 2;
/// The line is a node of the tree. Level 0 holds the counters of data lines.
pub const SEALMEM_ROLE_TREE: u32 = 3;
/// The line is in a region of the scheme's own, whose number is given as the level.
pub const SEALMEM_ROLE_REGION: u32 = 4;

/// The security engine of a memory controller, and the steps of its latest request. It needs no data and
/// keeps no time.
#[derive(Debug)]
pub struct SealmemEngine {
    engine: SecurityEngine,
    steps: Vec<Step>,
}

/// Makes an engine whose caches are empty.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_engine_new(
    config: *const SealmemConfig,
    engine: Option<&mut MaybeUninit<*mut SealmemEngine>>,
) -> i32 {
    guard(|| {
        let handle = pointers::output("engine", engine, std::ptr::null_mut())?;
        let (config, _) = CONFIGS.with(config, |config| config.resolve())?;
        let engine = SecurityEngine::new(config).map_err(failure)?;
        *handle = ENGINES.add(SealmemEngine { engine, steps: Vec::new() });
        Ok(())
    })
}

/// Frees an engine.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_engine_free(engine: *mut SealmemEngine) -> i32 {
    guard(|| ENGINES.remove(engine))
}

/// Serves a read of the line that holds `address`, or a write if `is_write` is not 0, and gives the number of
/// its steps. Their indices start at 0, and each comes after all that it waits for.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_engine_submit(
    engine: *mut SealmemEngine,
    address: u64,
    is_write: u32,
    steps: Option<&mut MaybeUninit<u32>>,
) -> i32 {
    let direction = if is_write == 0 { Direction::Read } else { Direction::Write };
    guard(|| serve(engine, steps, |engine| engine.submit(direction, address)))
}

/// Likewise serves a fence. It ends when every earlier write has its answer and every `SEALMEM_STEP_EPOCH_END`
/// has ended. Only a scheme that gathers writes into epochs has steps for it.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_engine_fence(
    engine: *mut SealmemEngine,
    steps: Option<&mut MaybeUninit<u32>>,
) -> i32 {
    guard(|| serve(engine, steps, SecurityEngine::fence))
}

/// Gives the id of the step at `index`, which no other step of this engine has; its kind, a `SEALMEM_STEP_`; and 1 if
/// the answer waits for it, or else 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_engine_step(
    engine: *const SealmemEngine,
    index: u32,
    id: *mut u64,
    kind: *mut u32,
    is_critical: *mut u32,
) -> i32 {
    guard(|| {
        let found = read_step(engine, index, |step| {
            (step.id, kind_number(step.kind), u32::from(step.is_critical))
        });
        let values = found.as_ref().copied().unwrap_or_default();
        // SAFETY: the crate's contract.
        unsafe {
            pointers::give("id", id, values.0)?;
            pointers::give("kind", kind, values.1)?;
            pointers::give("is_critical", is_critical, values.2)?;
        }
        found.map(drop)
    })
}

/// Gives what that step's line holds, a `SEALMEM_ROLE_`, and its level. The address is the line's for a request, a read or
/// a write, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_engine_line(
    engine: *const SealmemEngine,
    index: u32,
    role: *mut u32,
    level: *mut u32,
    address: *mut u64,
) -> i32 {
    guard(|| {
        let found =
            read_step(engine, index, |step| (role_and_level(step.role), step.address.unwrap_or(0)));
        let ((found_role, found_level), found_address) =
            found.as_ref().copied().unwrap_or_default();
        // SAFETY: the crate's contract.
        unsafe {
            pointers::give("role", role, found_role)?;
            pointers::give("level", level, found_level.into())?;
            pointers::give("address", address, found_address)?;
        }
        found.map(drop)
    })
}

/// Gives the id of one of the steps that must end before that one starts, counted by `nth` from 0. It is `SEALMEM_ABSENT`
/// past the last. The id may be of an earlier request's step, which may have ended long ago.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_engine_waits_for(
    engine: *const SealmemEngine,
    index: u32,
    nth: u32,
    id: Option<&mut MaybeUninit<u64>>,
) -> i32 {
    guard(|| {
        let id = pointers::output("id", id, 0)?;
        let found = read_step(engine, index, |step| step.waits_for.get(nth as usize).copied())?;
        *id = found.ok_or_else(|| Failure::new(SEALMEM_ABSENT, "the step waits for no more"))?;
        Ok(())
    })
}

/// Gives a whole number by its path in a run of `sealmem replay --json`, such as "traffic.tree_reads",
/// "levels.0.cache.misses" or "storage.region_bytes".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_engine_counter(
    engine: *const SealmemEngine,
    name: *const c_char,
    value: Option<&mut MaybeUninit<u64>>,
) -> i32 {
    guard(|| {
        let value = pointers::output("value", value, 0)?;
        // SAFETY: the crate's contract.
        let name = unsafe { pointers::string("name", name) }?;
        let found = ENGINES.with(engine, |handle| Ok(handle.engine.counter(&name)))?;
        *value = found.ok_or_else(|| {
            Failure::invalid(format!(
                "`{name}` is no counter; name a whole number of a run in `sealmem replay --json`, such as traffic.tree_reads"
            ))
        })?;
        Ok(())
    })
}

/// Ends a warm-up: the counters return to zero, and the caches stay as they are.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_engine_reset_counters(engine: *mut SealmemEngine) -> i32 {
    guard(|| {
        ENGINES.with(engine, |handle| {
            handle.engine.reset_counters();
            Ok(())
        })
    })
}

/// Keeps the steps that `request` gives, and counts them. One that fails leaves none.
fn serve(
    engine: *mut SealmemEngine,
    count: Option<&mut MaybeUninit<u32>>,
    request: impl FnOnce(&mut SecurityEngine) -> Result<Vec<Step>, Error>,
) -> Result<(), Failure> {
    let count = pointers::output("steps", count, 0)?;
    ENGINES.with(engine, |handle| {
        handle.steps.clear();
        handle.steps = request(&mut handle.engine).map_err(failure)?;
        *count = crate::record::index(handle.steps.len())?;
        Ok(())
    })
}

fn read_step<T>(
    engine: *const SealmemEngine,
    index: u32,
    read: impl FnOnce(&Step) -> T,
) -> Result<T, Failure> {
    ENGINES.with(engine, |SealmemEngine { steps, .. }| {
        steps.get(index as usize).map(read).ok_or_else(|| {
            let count = steps.len();
            Failure::invalid(format!("the latest request has {count} steps, so none is at {index}"))
        })
    })
}

fn kind_number(kind: StepKind) -> u32 {
    match kind {
        StepKind::Request => SEALMEM_STEP_REQUEST,
        StepKind::Answer => SEALMEM_STEP_ANSWER,
        StepKind::Read => SEALMEM_STEP_READ,
        StepKind::Write => SEALMEM_STEP_WRITE,
        StepKind::Cipher => SEALMEM_STEP_CIPHER,
        StepKind::Mac => SEALMEM_STEP_MAC,
        StepKind::Hash => SEALMEM_STEP_HASH,
        StepKind::Lookup => SEALMEM_STEP_LOOKUP,
        StepKind::TagFill => SEALMEM_STEP_TAG_FILL,
        StepKind::EpochEnd => SEALMEM_STEP_EPOCH_END,
        StepKind::Join => SEALMEM_STEP_JOIN,
    }
}

fn role_and_level(role: Option<Role>) -> (u32, u8) {
    match role {
        Some(Role::Data) => (SEALMEM_ROLE_DATA, 0),
        Some(Role::Mac) => (SEALMEM_ROLE_MAC, 0),
        Some(Role::Tree(level)) => (SEALMEM_ROLE_TREE, level),
        Some(Role::Region(number)) => (SEALMEM_ROLE_REGION, number),
        _ => (SEALMEM_ROLE_NONE, 0),
    }
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Exhausted { .. } => Failure::new(SEALMEM_EXHAUSTED, error),
        Error::Locked => Failure::new(SEALMEM_LOCKED, error),
        _ => sealmem_golden::Error::from(error).into(),
    }
}
