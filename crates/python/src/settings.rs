//! Settings and keys, from Python's values.

use std::fs::File;
use std::path::Path;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyList, PyMapping, PyTuple};
use sealmem::replay::Settings;
use sealmem::{Config, Keys};

use crate::errors::{Raise, SettingError};

const MOST_TEXT_BYTES: u64 = 64 << 20;

/// `k_enc`, `k_mac` and `k_hash`.
pub(crate) type KeyBytes = (PyBackedBytes, PyBackedBytes, PyBackedBytes);

/// The settings for `scheme`; then those of the TOML file `config`; and then `values`.
pub(crate) fn read(
    scheme: &str,
    config: Option<&Path>,
    values: Option<&Bound<'_, PyMapping>>,
) -> PyResult<Settings> {
    let mut settings = Settings::new();
    settings.set("scheme", scheme).map_err(Raise::raise)?;
    if let Some(path) = config {
        settings.read_toml(&path.display().to_string(), &read_text(path)?).map_err(Raise::raise)?;
    }
    if let Some(values) = values {
        set_all(&mut settings, "", values)?;
    }
    Ok(settings)
}

/// A mapping inside a mapping is a table, as in TOML.
fn set_all(settings: &mut Settings, prefix: &str, values: &Bound<'_, PyMapping>) -> PyResult<()> {
    for item in values.items()? {
        let (key, value): (String, Bound<'_, PyAny>) = item.extract()?;
        match value.cast::<PyMapping>() {
            Ok(table) if prefix.is_empty() => set_all(settings, &format!("{key}."), table)?,
            _ => {
                _ = settings
                    .set(&format!("{prefix}{key}"), text_of(&value)?)
                    .map_err(Raise::raise)?
            }
        }
    }
    Ok(())
}

/// `value` as it would be written after `--set`.
pub(crate) fn text_of(value: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(flag) = value.extract::<bool>() {
        return Ok(flag.to_string());
    }
    if !value.is_instance_of::<PyList>() && !value.is_instance_of::<PyTuple>() {
        return Ok(value.str()?.to_string());
    }
    let items = value.try_iter()?.map(|item| Ok(item?.str()?.to_string()));
    Ok(items.collect::<PyResult<Vec<_>>>()?.join(","))
}

pub(crate) fn read_text(path: &Path) -> PyResult<String> {
    let text =
        File::open(path).and_then(|mut file| sealmem_files::read_text(&mut file, MOST_TEXT_BYTES));
    text.map_err(|error| {
        SettingError::new_err(format!("{}: cannot read it: {error}", path.display()))
    })
}

/// The configuration of one memory.
pub(crate) fn only_config(settings: &Settings) -> PyResult<Config> {
    let configs = <[Config; 1]>::try_from(settings.configs().map_err(Raise::raise)?);
    configs
        .map(|[config]| config)
        .map_err(|_| SettingError::new_err("a memory has one scheme; name only one"))
}

pub(crate) fn keys((k_enc, k_mac, k_hash): &KeyBytes) -> PyResult<Keys> {
    match (k_enc[..].try_into(), k_mac[..].try_into(), k_hash[..].try_into()) {
        (Ok(k_enc), Ok(k_mac), Ok(k_hash)) => Ok(Keys::from_bytes(k_enc, k_mac, k_hash)),
        _ => {
            Err(SettingError::new_err("the keys are k_enc and k_mac of 16 bytes, and k_hash of 64"))
        }
    }
}
