//! Known answers for the primitives and for every scheme's tree, as JSON, for checking other implementations.
//!
//! ```
//! use sealmem::{Backend, vectors};
//!
//! let file = vectors::emit(0)?;
//! let verdict = vectors::check(&file, Backend::fastest())?;
//! assert!(verdict.cases > 50);
//! assert!(verdict.differences.is_empty());
//! # Ok::<(), vectors::Error>(())
//! ```

mod answers;
mod case;
mod questions;
mod trees;

use mee_core::{Backend, BackendError, Cipher, Keys, Wiring};
use serde_json::{Map, Value};

use self::answers::SECTIONS;
use self::case::{Case, CaseError};

/// The version of the file's format. A file that names none has this one.
const VERSION: u64 = 1;

/// Why a file of vectors could not be checked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is not JSON.
    #[error("this is not JSON ({0}); `sealmem vectors emit` shows the format")]
    Json(String),
    /// A part is missing, unknown or of the wrong kind.
    #[error("{0}; `sealmem vectors emit` shows the format")]
    Malformed(String),
    /// The back end cannot run here.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

/// What a check found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// How many cases were computed.
    pub cases: usize,
    /// Each value that is not what we compute, by its path and with both values.
    pub differences: Vec<String>,
}

/// A file of vectors: the edge cases, and random ones that `seed` fixes.
///
/// # Errors
/// If `SEALMEM_BACKEND` names a back end that cannot run here.
pub fn emit(seed: u64) -> Result<String, Error> {
    let mut file = questions::file(seed);
    let keyed = Keyed::new(&file, Backend::chosen()?)?;
    for (section, answer) in SECTIONS {
        for case in file[section].as_array_mut().into_iter().flatten() {
            let answers =
                answer(&keyed, &Case::new(section.to_owned(), case)).map_err(malformed)?;
            if let Some(case) = case.as_object_mut() {
                case.extend(object(answers.clone()));
            }
        }
    }
    Ok(format!("{file:#}\n"))
}

/// Computes every answer in `json` from its inputs, on `backend`, and compares.
///
/// # Errors
/// If it is not a file of vectors, or has no case. A wrong value is no error: it is in the verdict.
pub fn check(json: &str, backend: Backend) -> Result<Verdict, Error> {
    let file: Value = serde_json::from_str(json).map_err(|error| Error::Json(error.to_string()))?;
    check_outline(&file)?;
    let keyed = Keyed::new(&file, backend)?;
    let mut verdict = Verdict::default();
    let mut judge = |case: &Case<'_>, answers: Result<Value, CaseError>| {
        verdict.cases += 1;
        match answers.and_then(|answers| case.compare(&answers, &mut verdict.differences)) {
            Err(CaseError::Impossible(problem)) => verdict.differences.push(problem),
            other => return other.map_err(malformed),
        }
        Ok(())
    };
    if file.get(answers::LAST_COUNTER).is_some() {
        judge(&Case::new(String::new(), &file), Ok(answers::last_counter()))?;
    }
    for (section, answer) in SECTIONS {
        for (index, case) in file[section].as_array().into_iter().flatten().enumerate() {
            let case = Case::new(format!("{section}[{index}]"), case);
            judge(&case, answer(&keyed, &case))?;
        }
    }
    match verdict.cases {
        0 => Err(Error::Malformed("the file has no case to check".to_owned())),
        _ => Ok(verdict),
    }
}

/// Refuses an unknown section or version, so that what is not checked does not look as if it had
/// passed.
fn check_outline(file: &Value) -> Result<(), Error> {
    for (name, value) in file.as_object().into_iter().flatten() {
        let is_section = SECTIONS.iter().any(|(section, _)| section == name);
        let problem = match name.as_str() {
            "version" if *value != VERSION => {
                format!("this release reads version {VERSION}, not {value}")
            }
            "version" | "convention" | "keys" | answers::LAST_COUNTER => continue,
            _ if is_section && value.is_array() => continue,
            _ => format!("`{}` is not a list of cases that we know", name.escape_debug()),
        };
        return Err(Error::Malformed(problem));
    }
    Ok(())
}

/// A file's keys, on one back end.
struct Keyed {
    keys: Keys,
    cipher: Cipher,
}

impl Keyed {
    fn new(file: &Value, backend: Backend) -> Result<Self, Error> {
        let keys = Case::new("keys".to_owned(), &file["keys"]);
        let read = || {
            let encryption = keys.bytes("k_enc_bytes")?;
            let mask = keys.bytes("k_mac_bytes")?;
            Ok(Keys::from_bytes(encryption, mask, keys.bytes("k_hash_bytes")?))
        };
        let keys = read().map_err(malformed)?;
        Ok(Self { cipher: Cipher::with(&keys, Wiring::default(), backend)?, keys })
    }
}

fn malformed(error: CaseError) -> Error {
    let (CaseError::Malformed(problem) | CaseError::Impossible(problem)) = error;
    Error::Malformed(problem)
}

fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}
