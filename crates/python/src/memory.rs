//! The class `SecureMemory`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMapping};
use sealmem::{PoweredOff, SparseStore};

use crate::errors::{Raise, UsageError};
use crate::settings::{self, KeyBytes};
use crate::{Buffer, background, line_at, line_of, lock};

/// Memory that `scheme` encrypts and verifies, with `size` bytes of data, such as `1 << 20` or `"96MiB"`.
///
/// `settings` and the TOML file `config` take the keys of `sealmem settings`. The `keys` are k_enc, k_mac and k_hash, of
/// 16, 16 and 64 bytes, and are random unless they are given.
#[derive(Debug)]
#[pyclass(frozen, module = "sealmem")]
pub(crate) struct SecureMemory {
    /// The name of its scheme.
    #[pyo3(get)]
    scheme: String,
    /// How many bytes of data it holds.
    #[pyo3(get)]
    size: u64,
    /// It is `None` only while the power changes.
    machine: Arc<Mutex<Option<Machine>>>,
}

#[derive(Debug)]
enum Machine {
    On(Box<sealmem::SecureMemory>),
    Off(Box<PoweredOff>),
}

#[pymethods]
impl SecureMemory {
    #[new]
    #[pyo3(signature = (scheme, size, *, settings=None, config=None, keys=None))]
    fn new(
        scheme: &str,
        size: &Bound<'_, PyAny>,
        settings: Option<&Bound<'_, PyMapping>>,
        config: Option<PathBuf>,
        keys: Option<KeyBytes>,
    ) -> PyResult<Self> {
        let mut settings = settings::read(scheme, config.as_deref(), settings)?;
        settings.set("scheme", scheme).map_err(Raise::raise)?;
        settings.set("memory.size", settings::text_of(size)?).map_err(Raise::raise)?;
        let config = settings::only_config(&settings)?;
        let scheme = config.scheme.name().to_owned();
        let size = config.size_bytes;
        let mut builder = sealmem::SecureMemory::builder(config);
        if let Some(keys) = &keys {
            builder = builder.keys(settings::keys(keys)?);
        }
        let memory = builder.build().map_err(Raise::raise)?;
        Ok(Self { scheme, size, machine: Arc::new(Mutex::new(Some(Machine::On(memory.into())))) })
    }

    /// Verifies and decrypts `length` bytes from `address`. What was never written is zeros.
    ///
    /// If memory was altered, it raises `IntegrityError`, and every later call raises `LockedError`.
    fn read<'py>(
        &self,
        py: Python<'py>,
        address: u64,
        length: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        if length as u64 > self.size {
            return Err(UsageError::new_err(format!(
                "it holds {} bytes, so {length} cannot be read",
                self.size
            )));
        }
        PyBytes::new_with(py, length, |buffer| {
            self.with_power(py, |memory| memory.read(address, buffer))
        })
    }

    /// Encrypts `data` and stores it at `address`.
    fn write(&self, py: Python<'_>, address: u64, data: Buffer) -> PyResult<()> {
        self.with_power(py, |memory| memory.write(address, &data))
    }

    /// Writes back all dirty metadata, and empties the caches.
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        self.with_power(py, sealmem::SecureMemory::flush)
    }

    /// The 64 bytes that the adversary sees at `address`, of data or of metadata.
    fn peek(&self, py: Python<'_>, address: u64) -> PyResult<Vec<u8>> {
        let address = line_at(address)?;
        self.with_store(py, |store| Ok(store.get(address).as_bytes().to_vec()))
    }

    /// Replaces the 64 bytes at `address`, as the adversary can.
    fn poke(&self, py: Python<'_>, address: u64, line: Buffer) -> PyResult<()> {
        let address = line_at(address)?;
        let line = line_of(&line)?;
        self.with_store(py, |store| {
            store.get_mut(address).map(|stored| *stored = line).map_err(Raise::raise)
        })
    }

    /// Cuts the power. The caches are lost, and until `recover` only `peek` and `poke` work.
    fn crash(&self, py: Python<'_>) {
        py.detach(|| {
            let mut machine = lock(&self.machine);
            *machine = match machine.take() {
                Some(Machine::On(memory)) => Some(Machine::Off(memory.crash().into())),
                off => off,
            };
        });
    }

    /// Restores the power, and runs the scheme's recovery.
    ///
    /// It raises `NoRecoveryError` if the scheme has none, and `IntegrityError` if memory fails a check.
    fn recover(&self, py: Python<'_>) -> PyResult<()> {
        let machine = self.machine.clone();
        // No threads means one for each core.
        background::run(py, 0, move |_| {
            let mut machine = lock(&machine);
            let (after, result) = match machine.take() {
                Some(Machine::Off(off)) => match off.recover() {
                    Ok((memory, _)) => (Some(Machine::On(memory.into())), Ok(())),
                    Err(failed) => (Some(Machine::Off(failed.machine)), Err(failed.error.raise())),
                },
                on => (on, Err(UsageError::new_err("the power is on; call crash() first"))),
            };
            *machine = after;
            result
        })
    }

    fn __repr__(&self) -> String {
        format!("SecureMemory('{}', {})", self.scheme, self.size)
    }
}

impl SecureMemory {
    fn with_power(
        &self,
        py: Python<'_>,
        request: impl FnOnce(&mut sealmem::SecureMemory) -> Result<(), sealmem::Error> + Send,
    ) -> PyResult<()> {
        py.detach(|| match &mut *lock(&self.machine) {
            Some(Machine::On(memory)) => request(memory).map_err(Raise::raise),
            _ => Err(UsageError::new_err("the power is off; call recover() first")),
        })
    }

    fn with_store<T: Send>(
        &self,
        py: Python<'_>,
        attack: impl FnOnce(&mut SparseStore) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| match &mut *lock(&self.machine) {
            Some(Machine::On(memory)) => attack(memory.store_mut()),
            Some(Machine::Off(off)) => attack(off.store_mut()),
            None => Err(UsageError::new_err("an earlier panic has lost this memory")),
        })
    }
}
