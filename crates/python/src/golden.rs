//! The classes `Model` and `Suite`.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyMapping;
use sealmem::golden::{self, Request};

use crate::errors::Raise;
use crate::records::Record;
use crate::settings::{self, KeyBytes};
use crate::{Buffer, line_at, line_of, lock};

/// The golden model of `scheme`. It serves one request at a time, and gives a `Record` of every transfer and
/// intermediate value. A violation is a record's outcome, and no exception.
///
/// `settings` and the TOML file `config` take the keys of `sealmem settings`. The `keys` are k_enc, k_mac and k_hash, of
/// 16, 16 and 64 bytes; without them, the setting `seed` gives them. With `tree`, it is the tree alone, which takes
/// `verify`, `update` and `advance` in place of `read` and `write`.
#[derive(Debug)]
#[pyclass(frozen, module = "sealmem")]
pub(crate) struct Model(pub(crate) Mutex<golden::Model>);

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (scheme, *, settings=None, config=None, keys=None, tree=false))]
    fn new(
        scheme: &str,
        settings: Option<&Bound<'_, PyMapping>>,
        config: Option<PathBuf>,
        keys: Option<KeyBytes>,
        tree: bool,
    ) -> PyResult<Self> {
        let mut settings = settings::read(scheme, config.as_deref(), settings)?;
        settings.set("scheme", scheme).map_err(Raise::raise)?;
        let keys = keys.as_ref().map_or_else(|| Ok(settings.seeded_keys()), settings::keys)?;
        let make = if tree { golden::Model::tree } else { golden::Model::new };
        Ok(Self(make(settings::only_config(&settings)?, keys).map_err(Raise::raise)?.into()))
    }

    /// Reads 1 to 64 bytes within a line. They are the record's response.
    #[pyo3(signature = (address, length=64))]
    fn read(&self, address: u64, length: usize) -> PyResult<Record> {
        self.step(&Request::Read { address, length })
    }

    /// Writes 1 to 64 bytes within a line.
    fn write(&self, address: u64, data: Buffer) -> PyResult<Record> {
        self.step(&Request::Write { address, data: data.to_vec() })
    }

    /// Waits until the earlier writes are persistent. It does nothing unless the scheme's policy watches fences.
    fn fence(&self) -> PyResult<Record> {
        self.step(&Request::Fence)
    }

    /// Writes back all dirty metadata, and empties the caches and the write queue.
    fn flush(&self) -> PyResult<Record> {
        self.step(&Request::Flush)
    }

    /// Cuts the power. The write queue drains, and the caches are lost.
    fn crash(&self) -> PyResult<Record> {
        self.step(&Request::Crash)
    }

    /// Flushes and then cuts the power, after which any scheme can recover.
    fn shut_down(&self) -> PyResult<Record> {
        self.step(&Request::ShutDown)
    }

    /// Restores the power, and runs the scheme's recovery.
    fn recover(&self) -> PyResult<Record> {
        self.step(&Request::Recover)
    }

    /// Starts again under the same keys, with a memory of zeros and nothing on chip.
    fn reset(&self) -> PyResult<Record> {
        self.step(&Request::Reset)
    }

    /// In a flushed model, sets the counter on `level` that covers the data line at `address`.
    fn preset(&self, address: u64, level: u8, counter: u64) -> PyResult<Record> {
        self.step(&Request::Preset { address, level, counter })
    }

    /// In a tree alone, verifies counter block number `leaf`, which is the response.
    fn verify(&self, leaf: u64) -> PyResult<Record> {
        self.step(&Request::Verify { leaf })
    }

    /// In a hash tree alone, replaces counter block number `leaf` with 64 bytes.
    fn update(&self, leaf: u64, block: Buffer) -> PyResult<Record> {
        self.step(&Request::Update { leaf, block: line_of(&block)? })
    }

    /// In a tree alone, advances one counter, counted through all the blocks. The response is the new block.
    fn advance(&self, counter: u64) -> PyResult<Record> {
        self.step(&Request::Advance { counter })
    }

    /// The 64 bytes that memory holds at `address`. It sees no cache and no write queue.
    fn peek(&self, address: u64) -> PyResult<Vec<u8>> {
        Ok(lock(&self.0).peek(line_at(address)?).map_err(Raise::raise)?.as_bytes().to_vec())
    }

    /// Replaces the 64 bytes that memory holds at `address`.
    fn poke(&self, address: u64, line: Buffer) -> PyResult<()> {
        lock(&self.0).poke(line_at(address)?, &line_of(&line)?).map_err(Raise::raise)
    }

    /// The word of the side band that travels with the line at `address`.
    fn peek_side_band(&self, address: u64) -> PyResult<u64> {
        lock(&self.0).peek_side_band(line_at(address)?).map_err(Raise::raise)
    }

    /// Replaces that word.
    fn poke_side_band(&self, address: u64, word: u64) -> PyResult<()> {
        lock(&self.0).poke_side_band(line_at(address)?, word).map_err(Raise::raise)
    }

    /// From now on a violation drops its request and does not lock the model.
    fn go_on_after_violations(&self) {
        lock(&self.0).go_on_after_violations();
    }

    /// The nodes of the on-chip root.
    #[getter]
    fn root(&self) -> Vec<Vec<u8>> {
        lock(&self.0).root().iter().map(|node| node.as_bytes().to_vec()).collect()
    }

    /// Raises `MismatchError` unless node `index` of the root is `node`.
    fn check_root(&self, index: usize, node: Buffer) -> PyResult<()> {
        lock(&self.0).check_root(index, &line_of(&node)?).map_err(Raise::raise)
    }

    /// What no request so far has made it do, such as an eviction on some level.
    #[getter]
    fn unreached(&self) -> Vec<String> {
        lock(&self.0).unreached().iter().map(ToString::to_string).collect()
    }
}

impl Model {
    fn step(&self, request: &Request) -> PyResult<Record> {
        lock(&self.0).step(request).map(Record).map_err(Raise::raise)
    }
}

/// The generated requests and attacks for `model`. Iterating it steps the model, and gives each `Record`.
#[derive(Debug)]
#[pyclass(frozen, module = "sealmem")]
pub(crate) struct Suite {
    suite: Mutex<golden::Suite>,
    model: Py<Model>,
}

#[pymethods]
impl Suite {
    #[new]
    fn new(model: Py<Model>) -> PyResult<Self> {
        let suite = golden::Suite::new(&lock(&model.get().0)).map_err(Raise::raise)?;
        Ok(Self { suite: suite.into(), model })
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self) -> PyResult<Option<Record>> {
        let record = lock(&self.suite).step(&mut lock(&self.model.get().0));
        Ok(record.map_err(Raise::raise)?.map(Record))
    }
}
