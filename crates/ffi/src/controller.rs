//! The dataflow controller, with many requests in flight.

use std::mem::MaybeUninit;

use integrity_tree::dataflow::{Capacity, Controller, Request, Step};
use integrity_tree::mee_core::Suite;
use integrity_tree::{Bus, Error};
use sealmem_engine::{Backend, Line, LineAddr, Mac, SparseStore};

use crate::handles::Handles;
use crate::{
    CONFIGS, Failure, SEALMEM_ABSENT, SEALMEM_BUSY, SEALMEM_FAILED, SEALMEM_LOCKED,
    SEALMEM_VIOLATION, SealmemConfig, guard, pointers,
};

static CONTROLLERS: Handles<SealmemController> = Handles::new("controller");

/// A step of the controller: a stage takes its next request or message.
pub const SEALMEM_WORK: u32 = 0;
/// A step of the controller: a verified node moves from its speculative buffer into its cache.
pub const SEALMEM_PROMOTE: u32 = 1;
/// A step of the controller: a write-back engine stores a node.
pub const SEALMEM_WRITE_BACK: u32 = 2;

/// HMT's dataflow controller and its memory. It moves only when it is stepped.
#[derive(Debug)]
pub struct SealmemController {
    controller: Controller,
    bus: Bus<SparseStore>,
}

/// Makes the controller of "hmt", "hmt-paper" or "hermes", over the same addresses as `sealmem_tree_new`.
/// The settings `controller.ids`, `controller.buffers` and `controller.backlog` give the sizes of its ID
/// table, its buffers and its queues.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_controller_new(
    config: *const SealmemConfig,
    controller: Option<&mut MaybeUninit<*mut SealmemController>>,
) -> i32 {
    guard(|| {
        let handle = pointers::output("controller", controller, std::ptr::null_mut())?;
        let controller = CONFIGS.with(config, |config| make(config))?;
        *handle = CONTROLLERS
            .add(SealmemController { controller, bus: Bus::new(SparseStore::new(), ()) });
        Ok(())
    })
}

/// Frees a controller.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_controller_free(controller: *mut SealmemController) -> i32 {
    guard(|| CONTROLLERS.remove(controller))
}

/// Submits a verification of the counter block `leaf`, whose answer will have `id`. It is `SEALMEM_BUSY`
/// if the queue is full.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_submit_verify(
    controller: *mut SealmemController,
    id: u64,
    leaf: u64,
) -> i32 {
    guard(|| submit(controller, id, Request::Verify { leaf }))
}

/// Likewise submits an update of that block to 64 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_submit_update(
    controller: *mut SealmemController,
    id: u64,
    leaf: u64,
    bytes: *const u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let block = pointers::line(unsafe { pointers::bytes(bytes, length) }?)?;
        submit(controller, id, Request::Update { leaf, block })
    })
}

/// Gives the kind and the level of one of the steps that are possible now, counted by `index` from the
/// root down. It is `SEALMEM_ABSENT` past the last, and `SEALMEM_LOCKED` after a violation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_controller_possible(
    controller: *const SealmemController,
    index: u32,
    kind: *mut u32,
    level: *mut u32,
) -> i32 {
    guard(|| {
        let give = |found_kind, found_level: u8| {
            // SAFETY: the crate's contract.
            unsafe { pointers::give("kind", kind, found_kind) }?;
            // SAFETY: the crate's contract.
            unsafe { pointers::give("level", level, found_level.into()) }
        };
        give(0, 0)?;
        let steps = CONTROLLERS.with(controller, |SealmemController { controller, .. }| {
            if controller.is_locked() {
                Err(failure(Error::Locked))
            } else {
                Ok(controller.possible_steps())
            }
        })?;
        match steps.get(index as usize) {
            Some(Step::Work(level)) => give(SEALMEM_WORK, *level),
            Some(Step::Promote(level)) => give(SEALMEM_PROMOTE, *level),
            Some(Step::WriteBack(level)) => give(SEALMEM_WRITE_BACK, *level),
            None => {
                Err(Failure::new(SEALMEM_ABSENT, format!("{} steps are possible", steps.len())))
            }
        }
    })
}

/// Takes the step of `kind`, such as `SEALMEM_WORK`, on `level`. It is `SEALMEM_BUSY` if that is not
/// possible now, and `SEALMEM_VIOLATION` if a node does not verify.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_controller_step(
    controller: *mut SealmemController,
    kind: u32,
    level: u32,
) -> i32 {
    guard(|| {
        CONTROLLERS.with(controller, |SealmemController { controller, bus }| {
            let root_level = controller.design().geometry.root_level();
            let Some(level) = u8::try_from(level).ok().filter(|level| *level <= root_level) else {
                return Err(Failure::invalid(format!(
                    "the levels are 0 to {root_level}, not {level}"
                )));
            };
            let step = match kind {
                SEALMEM_WORK => Step::Work(level),
                SEALMEM_PROMOTE => Step::Promote(level),
                SEALMEM_WRITE_BACK => Step::WriteBack(level),
                _ => {
                    return Err(Failure::invalid(format!(
                        "{kind} is no step; give SEALMEM_WORK or the like"
                    )));
                }
            };
            let effect = controller.step(bus, step).map_err(failure)?;
            effect
                .map(drop)
                .ok_or_else(|| Failure::new(SEALMEM_BUSY, "that step is not possible now"))
        })
    })
}

/// Takes the oldest answer: its id, and the 64 bytes that were verified, or zeros for an update. It is
/// `SEALMEM_ABSENT` if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_controller_answer(
    controller: *mut SealmemController,
    id: Option<&mut MaybeUninit<u64>>,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    guard(|| {
        let id = pointers::output("id", id, 0)?;
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        // A buffer of the wrong length must not cost an answer.
        pointers::line(buffer)?;
        let answer = CONTROLLERS.with(controller, |handle| Ok(handle.controller.take_answer()))?;
        let answer = answer.ok_or_else(|| Failure::new(SEALMEM_ABSENT, "no answer is ready"))?;
        *id = answer.id;
        pointers::give_line(buffer, &answer.block.unwrap_or_default())
    })
}

/// Is `SEALMEM_OK` if the controller has no work left, and `SEALMEM_BUSY` if it has. Work with no possible step is a deadlock.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_controller_idle(controller: *const SealmemController) -> i32 {
    guard(|| {
        let is_idle = CONTROLLERS.with(controller, |handle| Ok(handle.controller.is_idle()))?;
        if is_idle {
            Ok(())
        } else {
            Err(Failure::new(SEALMEM_BUSY, "the controller has work left"))
        }
    })
}

/// Finishes every request, stores every dirty node and empties the caches.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_controller_flush(controller: *mut SealmemController) -> i32 {
    guard(|| {
        CONTROLLERS
            .with(controller, |handle| handle.controller.flush(&mut handle.bus).map_err(failure))
    })
}

/// Gives the 64 bytes of the node that the controller's memory holds at `address`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_controller_peek(
    controller: *const SealmemController,
    address: u64,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        CONTROLLERS.with(controller, |handle| {
            pointers::give_line(buffer, handle.bus.store().get(handle.node_at(address)?))
        })
    })
}

/// Replaces those 64 bytes, as an adversary would, between any two steps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_controller_poke(
    controller: *mut SealmemController,
    address: u64,
    bytes: *const u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let content: Line = pointers::line(unsafe { pointers::bytes(bytes, length) }?)?;
        CONTROLLERS.with(controller, |handle| {
            let line = handle.node_at(address)?;
            let stored = handle.bus.store_mut().get_mut(line);
            *stored.map_err(|error| Failure::new(SEALMEM_FAILED, error))? = content;
            Ok(())
        })
    })
}

/// Gives the 64 bytes of node `index` of the controller's root.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_controller_root(
    controller: *const SealmemController,
    index: u64,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        CONTROLLERS.with(controller, |handle| {
            let root = handle.controller.root();
            let node = usize::try_from(index).ok().and_then(|index| root.get(index));
            let absent = || Failure::invalid(format!("the root has {} nodes, from 0", root.len()));
            pointers::give_line(buffer, node.ok_or_else(absent)?)
        })
    })
}

impl SealmemController {
    fn node_at(&self, address: u64) -> Result<LineAddr, Failure> {
        let line = pointers::line_at(address)?;
        let geometry = &self.controller.design().geometry;
        let is_stored =
            geometry.node_at(line).is_some_and(|node| node.level < geometry.root_level());
        if is_stored {
            Ok(line)
        } else {
            Err(Failure::invalid(format!("memory has no node at {line}")))
        }
    }
}

fn make(settings: &SealmemConfig) -> Result<Controller, Failure> {
    let (config, keys) = settings.resolve()?;
    let layout = config.layout().map_err(Failure::invalid)?;
    let algorithm = layout.manifest().policy().and_then(|policy| policy.dataflow());
    let Some((algorithm, design)) = algorithm.zip(layout.design()) else {
        let name = config.scheme.name();
        return Err(Failure::invalid(format!(
            "{name} has no dataflow controller; try hmt or hermes"
        )));
    };
    // The sizes are among the timing model's settings, and hold even if that is off.
    let mut timed = settings.settings.clone();
    timed.set("timing", true).map_err(Failure::invalid)?;
    let capacity = timed.timing().map_or_else(Capacity::default, |model| Capacity {
        ids: model.controller.ids as usize,
        buffers: model.controller.buffers as usize,
        queue: model.controller.backlog as usize,
    });
    // A hash tree makes no tags, so the MAC plays no part.
    let backend = Backend::chosen().map_err(Failure::invalid)?;
    let suite = Suite::new(&keys, Mac::HmacSha256, backend).map_err(Failure::invalid)?;
    Controller::new(design.clone(), suite, algorithm, capacity).map_err(Failure::invalid)
}

fn submit(controller: *mut SealmemController, id: u64, request: Request) -> Result<(), Failure> {
    let is_taken = CONTROLLERS
        .with(controller, |handle| handle.controller.submit(id, request).map_err(failure))?;
    if is_taken {
        Ok(())
    } else {
        Err(Failure::new(SEALMEM_BUSY, "the queue is full; take a step first"))
    }
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Mismatch { .. } => Failure::new(SEALMEM_VIOLATION, error),
        Error::Locked => Failure::new(SEALMEM_LOCKED, error),
        Error::Uncovered { .. } => Failure::invalid(error),
        _ => Failure::new(SEALMEM_FAILED, error),
    }
}
