//! Making a model, and stepping it.

use std::collections::BTreeSet;
use std::ffi::c_char;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::mem::MaybeUninit;

use sealmem_engine::{Config, Keys};
use sealmem_golden::{Error, Model, Record, Request, Suite};

use crate::handles::Handles;
use crate::{
    CONFIGS, Failure, SEALMEM_ABSENT, SEALMEM_FAILED, SEALMEM_LOG_FAILED, SealmemConfig, guard,
    pointers, status_of,
};

pub(crate) static MODELS: Handles<SealmemModel> = Handles::new("model");

/// A secure memory or a tree alone, and the record of its latest step. A step returns its outcome.
#[derive(Debug)]
pub struct SealmemModel {
    pub(crate) model: Model,
    latest: Option<Record>,
    /// The strings given out from it, each once.
    texts: BTreeSet<String>,
    log: Option<BufWriter<File>>,
    /// What is left of its suite, once that has begun.
    suite: Option<Suite>,
}

/// Makes a whole memory, whose store is zeros.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_model_new(
    config: *const SealmemConfig,
    model: Option<&mut MaybeUninit<*mut SealmemModel>>,
) -> i32 {
    guard(|| make(config, model, Model::new))
}

/// Makes the tree of that memory alone, at the same addresses. It takes `sealmem_verify`,
/// `sealmem_update`, `sealmem_advance`, `sealmem_fence` and `sealmem_flush`.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_tree_new(
    config: *const SealmemConfig,
    model: Option<&mut MaybeUninit<*mut SealmemModel>>,
) -> i32 {
    guard(|| make(config, model, Model::tree))
}

/// Frees a model of either kind.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_model_free(model: *mut SealmemModel) -> i32 {
    guard(|| MODELS.remove(model))
}

/// Writes each later record to the file at `path`, as a line of JSON. It replaces an earlier log, and
/// refuses any other file that is not empty. If a write fails, the log ends. That step is still made,
/// and returns `SEALMEM_LOG_FAILED` in place of `SEALMEM_OK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_log(model: *mut SealmemModel, path: *const c_char) -> i32 {
    guard(|| {
        // SAFETY: the crate's contract.
        let path = unsafe { pointers::string("path", path) }?;
        let failed = |error| Failure::new(SEALMEM_FAILED, format!("cannot create {path}: {error}"));
        MODELS.with(model, |model| {
            if holds_something_else(&path) {
                let problem =
                    "is not a log of steps, and would be lost; choose another name, or remove it";
                return Err(Failure::new(SEALMEM_FAILED, format!("{path} {problem}")));
            }
            model.log = Some(BufWriter::new(File::create(&path).map_err(failed)?));
            Ok(())
        })
    })
}

/// Steps a read of bytes that lie within one line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_read(
    model: *mut SealmemModel,
    address: u64,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    step(model, || {
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        Ok((Request::Read { address, length: buffer.len() }, buffer))
    })
}

/// Steps a write of bytes that lie within one line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_write(
    model: *mut SealmemModel,
    address: u64,
    bytes: *const u8,
    length: u32,
) -> i32 {
    step(model, || {
        // SAFETY: the crate's contract.
        let data = unsafe { pointers::bytes(bytes, length) }?.to_vec();
        Ok((Request::Write { address, data }, &mut []))
    })
}

/// Steps a flush, which writes back all dirty metadata and empties the caches and the write queue.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_flush(model: *mut SealmemModel) -> i32 {
    step(model, || Ok((Request::Flush, &mut [])))
}

/// Steps a fence, which waits until the earlier writes are persistent. It does nothing unless the scheme's
/// policy watches fences.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_fence(model: *mut SealmemModel) -> i32 {
    step(model, || Ok((Request::Fence, &mut [])))
}

/// Steps a power cut. The write queue drains, and the caches are lost.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_crash(model: *mut SealmemModel) -> i32 {
    step(model, || Ok((Request::Crash, &mut [])))
}

/// Steps a flush and then a power cut, after which any scheme can recover.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_shut_down(model: *mut SealmemModel) -> i32 {
    step(model, || Ok((Request::ShutDown, &mut [])))
}

/// Steps the scheme's recovery, once the power has been cut.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_recover(model: *mut SealmemModel) -> i32 {
    step(model, || Ok((Request::Recover, &mut [])))
}

/// Steps a tree alone: verifies counter block `leaf`, and gives its 64 bytes without any tag.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_verify(
    model: *mut SealmemModel,
    leaf: u64,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    step(model, || {
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        pointers::line(buffer).map(|_| (Request::Verify { leaf }, buffer))
    })
}

/// Steps a hash tree alone: replaces counter block `leaf` with any 64 bytes, without fetching the old.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_update(
    model: *mut SealmemModel,
    leaf: u64,
    bytes: *const u8,
    length: u32,
) -> i32 {
    step(model, || {
        // SAFETY: the crate's contract.
        let block = pointers::line(unsafe { pointers::bytes(bytes, length) }?)?;
        Ok((Request::Update { leaf, block }, &mut []))
    })
}

/// Steps a tree alone: advances `counter`, counting through all the blocks, and gives the 64 bytes of its
/// block without any tag.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sealmem_advance(
    model: *mut SealmemModel,
    counter: u64,
    bytes: *mut u8,
    length: u32,
) -> i32 {
    step(model, || {
        // SAFETY: the crate's contract.
        let buffer = unsafe { pointers::buffer(bytes, length) }?;
        pointers::line(buffer).map(|_| (Request::Advance { counter }, buffer))
    })
}

/// Steps a preset in a flushed model: the counter on `level` above the data at `address` becomes `counter`. Give the
/// design each line that the record writes, and each node of the root, through its back door.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_preset(
    model: *mut SealmemModel,
    address: u64,
    level: u32,
    counter: u64,
) -> i32 {
    step(model, || {
        let level = u8::try_from(level)
            .map_err(|_| Failure::invalid(format!("there is no level {level}")))?;
        Ok((Request::Preset { address, level, counter }, &mut []))
    })
}

/// Steps a reset: the model starts again under the same keys, with a memory of zeros.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_reset(model: *mut SealmemModel) -> i32 {
    step(model, || Ok((Request::Reset, &mut [])))
}

/// Makes the next step of the suite that is generated for the model's configuration, and returns its outcome. Its record
/// says what the design is to be asked. After the last it is `SEALMEM_ABSENT`.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_suite_step(model: *mut SealmemModel) -> i32 {
    guard(|| {
        MODELS.with(model, |handle| {
            handle.forget_latest();
            let suite = match &mut handle.suite {
                Some(suite) => suite,
                none => none.insert(Suite::new(&handle.model)?),
            };
            let record = suite.step(&mut handle.model)?;
            handle.keep_record(
                record.ok_or_else(|| Failure::new(SEALMEM_ABSENT, "the suite has ended"))?,
            )
        })
    })
}

/// From now on a violation drops its request and does not lock the model, unless the request had changed something.
#[unsafe(no_mangle)]
pub extern "C" fn sealmem_go_on_after_violations(model: *mut SealmemModel) -> i32 {
    guard(|| {
        MODELS.with(model, |handle| {
            handle.model.go_on_after_violations();
            Ok(())
        })
    })
}

/// Whether `path` is a file with anything in it but a log.
fn holds_something_else(path: &str) -> bool {
    if !fs::metadata(path).is_ok_and(|about| about.is_file() && about.len() > 0) {
        return false;
    }
    let mut start = [0; Record::LOG_START.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_err() || start != Record::LOG_START.as_bytes()
}

fn make(
    config: *const SealmemConfig,
    handle: Option<&mut MaybeUninit<*mut SealmemModel>>,
    new: fn(Config, Keys) -> Result<Model, Error>,
) -> Result<(), Failure> {
    let handle = pointers::output("model", handle, std::ptr::null_mut())?;
    let (config, keys) = CONFIGS.with(config, |config| config.resolve())?;
    *handle = MODELS.add(SealmemModel {
        model: new(config, keys)?,
        latest: None,
        texts: BTreeSet::new(),
        log: None,
        suite: None,
    });
    Ok(())
}

/// Makes one step. `prepare` gives the request, and room for exactly its response.
fn step<'a>(
    handle: *mut SealmemModel,
    prepare: impl FnOnce() -> Result<(Request, &'a mut [u8]), Failure>,
) -> i32 {
    guard(|| {
        let prepared = prepare();
        MODELS.with(handle, |handle| {
            handle.forget_latest();
            let (request, response) = prepared?;
            let record = handle.model.step(&request)?;
            if let Some(bytes) = record.response() {
                response.copy_from_slice(bytes);
            }
            handle.keep_record(record)
        })
    })
}

impl SealmemModel {
    /// Forgets the latest record, so that after a refused call a bench cannot check the previous
    /// step by mistake.
    fn forget_latest(&mut self) {
        self.latest = None;
        self.texts.clear();
    }

    /// Makes `record` the latest, logs it, and gives its outcome.
    fn keep_record(&mut self, record: Record) -> Result<(), Failure> {
        let record = self.latest.insert(record);
        // A simulator that stops at a mismatch frees nothing, so each record is flushed.
        let write =
            |log: &mut BufWriter<_>| record.write_json_line(&mut *log).and_then(|()| log.flush());
        let lost = self.log.as_mut().map(write).and_then(Result::err).map(|error| {
            self.log = None;
            format!("cannot write the log, so it ends: {error}")
        });
        let status = status_of(record.outcome());
        match (record.explanation(), lost) {
            (None, None) => Ok(()),
            (None, Some(lost)) => Err(Failure::new(SEALMEM_LOG_FAILED, lost)),
            (Some(why), None) => Err(Failure::new(status, why)),
            (Some(why), Some(lost)) => Err(Failure::new(status, format!("{why}; also, {lost}"))),
        }
    }

    pub(crate) fn latest(&self) -> Result<&Record, Failure> {
        let none =
            || Failure::invalid("there is no record: no step was made, or the latest was refused");
        self.latest.as_ref().ok_or_else(none)
    }

    /// Gives out `text`, which lasts until the next step.
    pub(crate) fn keep(&mut self, text: &str) -> *const c_char {
        let text = pointers::terminated(text);
        if let Some(kept) = self.texts.get(&text) {
            return kept.as_ptr().cast();
        }
        let pointer = text.as_ptr().cast();
        self.texts.insert(text);
        pointer
    }
}
