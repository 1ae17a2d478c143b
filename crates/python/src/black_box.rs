//! A design that is written in Python, as a subject of the oracle.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use sealmem::oracle::{self, Alarm, BlackBox, Place, Property, Subject};
use sealmem::{LINE_BYTES, Line, LineAddr, Role, Store};

use crate::background::Stop;
use crate::errors::{
    CounterExhaustedError, IntegrityError, LockedError, NoRecoveryError, PowerFailureError,
    UsageError,
};
use crate::{Buffer, line_at, line_of, lock};

thread_local! {
    /// The wires of the runs on this thread. One cannot leave its thread, and a Python object may be kept or freed anywhere.
    static WIRES: RefCell<HashMap<u64, oracle::Wire>> = RefCell::default();
}
static NEXT_WIRE: AtomicU64 = AtomicU64::new(0);

/// The untrusted memory of a `BlackBox`, which the adversary owns. It starts as zeros.
///
/// Addresses are multiples of 64, and lines have 64 bytes. From the moment that the power fails, every call raises
/// `PowerFailureError`, which the design should let pass.
#[derive(Debug)]
#[pyclass(frozen, module = "sealmem")]
pub(crate) struct Wire(u64);

#[pymethods]
impl Wire {
    /// The line at `address`.
    fn read(&self, address: u64) -> PyResult<Vec<u8>> {
        let address = line_at(address)?;
        let mut line = Line::ZERO;
        self.with(|wire| wire.read(address, &mut line))?;
        Ok(line.as_bytes().to_vec())
    }

    /// Replaces the line at `address`, atomically. Give the `counter` that it was encrypted or tagged under, and the
    /// oracle checks that no nonce is used twice.
    #[pyo3(signature = (address, line, counter=None))]
    fn write(&self, address: u64, line: Buffer, counter: Option<u64>) -> PyResult<()> {
        let address = line_at(address)?;
        let line = line_of(&line)?;
        self.with(|wire| match counter {
            Some(counter) => wire.write_sealed(address, counter, &line),
            None => wire.write(address, &line),
        })
    }
}

impl Wire {
    fn with(&self, transfer: impl FnOnce(&mut oracle::Wire) -> io::Result<()>) -> PyResult<()> {
        let wire = WIRES.with_borrow(|wires| wires.get(&self.0).cloned());
        let mut wire = wire.ok_or_else(|| {
            UsageError::new_err("a wire works only in its own run, and on that run's thread")
        })?;
        transfer(&mut wire).map_err(|error| PowerFailureError::new_err(error.to_string()))
    }
}

/// The first exception of a design that was no alarm. It is a bug in the design's code, so it ends the check.
#[derive(Clone, Debug)]
pub(crate) struct FirstException {
    exception: Arc<Mutex<Option<PyErr>>>,
    stop: Stop,
}

impl FirstException {
    pub(crate) fn new(stop: &Stop) -> Self {
        Self { exception: Arc::default(), stop: stop.clone() }
    }

    /// Gives the result of `work`, unless there was such an exception. Meanwhile Python keeps its state for this thread,
    /// which it would otherwise make anew for each call of a design.
    pub(crate) fn keeping_thread_state<T: Send>(
        &self,
        work: impl FnOnce() -> T + Send,
    ) -> PyResult<T> {
        let result =
            Python::attach(|py| self.stop.interrupt_this_thread_too(py).map(|()| py.detach(work)))?;
        lock(&self.exception).take().map_or(Ok(result), Err)
    }

    fn keep(&self, exception: PyErr) {
        lock(&self.exception).get_or_insert(exception);
        self.stop.request();
    }

    /// Runs some of a design's code, unless the check has ended.
    fn call<T>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Alarm> {
        let ended = || Alarm::Integrity("the check has ended".to_owned());
        if !self.stop.goes_on() {
            return Err(ended());
        }
        Python::attach(|py| {
            code(py).map_err(|exception| {
                alarm_of(py, &exception).unwrap_or_else(|| {
                    self.keep(exception);
                    ended()
                })
            })
        })
    }

    /// The same for code that has no alarm to give.
    fn call_infallible<T>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
        self.call(|py| Ok(code(py).map_err(|exception| self.keep(exception)).ok())).ok().flatten()
    }
}

fn alarm_of(py: Python<'_>, exception: &PyErr) -> Option<Alarm> {
    if exception.is_instance_of::<IntegrityError>(py) || exception.is_instance_of::<LockedError>(py)
    {
        Some(Alarm::Integrity(exception.value(py).to_string()))
    } else if exception.is_instance_of::<CounterExhaustedError>(py) {
        Some(Alarm::Exhausted)
    } else if exception.is_instance_of::<NoRecoveryError>(py) {
        Some(Alarm::NoRecovery)
    } else if exception.is_instance_of::<PowerFailureError>(py) {
        Some(Alarm::Store)
    } else {
        None
    }
}

/// A subclass of `sealmem.BlackBox`.
#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Design {
    name: String,
    size: u64,
    claims: Option<Vec<String>>,
    make: Py<PyAny>,
}

impl Design {
    pub(crate) fn into_subject(self, raised: &FirstException) -> PyResult<Subject> {
        let claims = self
            .claims
            .iter()
            .flatten()
            .map(|name| property_named(name))
            .collect::<PyResult<Vec<_>>>()?;
        let raised = raised.clone();
        let make = self.make;
        let subject = Subject::black_box(&self.name, self.size, move |wire| {
            let number = NEXT_WIRE.fetch_add(1, Ordering::Relaxed);
            WIRES.with_borrow_mut(|wires| wires.insert(number, wire));
            let object = raised.call_infallible(|py| make.call1(py, (Wire(number),)));
            Instance { object, wire: number, raised: raised.clone() }
        });
        Ok(if self.claims.is_some() { subject.claiming(&claims) } else { subject })
    }
}

fn property_named(name: &str) -> PyResult<Property> {
    Property::ALL.iter().copied().find(|property| property.name() == name).ok_or_else(|| {
        let known = Vec::from_iter(Property::ALL.iter().map(|property| property.name())).join(", ");
        UsageError::new_err(format!("there is no property `{name}`; the properties are {known}"))
    })
}

/// A design in one run. It has no object if making one raised an exception.
struct Instance {
    object: Option<Py<PyAny>>,
    wire: u64,
    raised: FirstException,
}

impl Instance {
    fn call<T>(&self, code: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T, Alarm> {
        let object =
            self.object.as_ref().ok_or(Alarm::Integrity("it could not be made".to_owned()))?;
        self.raised.call(|py| code(object.bind(py)))
    }

    fn call_infallible<T>(&self, code: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Option<T> {
        let object = self.object.as_ref()?;
        self.raised.call_infallible(|py| code(object.bind(py)))
    }
}

impl BlackBox for Instance {
    fn read(&mut self, line: LineAddr) -> Result<Line, Alarm> {
        self.call(|object| {
            line_of(&object.call_method1("read", (line.address(),))?.extract::<Buffer>()?)
        })
    }

    fn write(&mut self, line: LineAddr, content: &Line) -> Result<(), Alarm> {
        self.call(|object| {
            object.call_method1("write", (line.address(), &content.as_bytes()[..])).map(drop)
        })
    }

    fn locate(&self, line: LineAddr) -> Vec<Place> {
        let places = self.call_infallible(|object| {
            object
                .call_method1("locate", (line.address(),))?
                .try_iter()?
                .map(|place| place_of(&place?))
                .collect()
        });
        places.unwrap_or_default()
    }

    fn flush(&mut self) -> Result<(), Alarm> {
        self.call(|object| object.call_method0("flush").map(drop))
    }

    fn crash(&mut self) {
        self.call_infallible(|object| object.call_method0("crash").map(drop));
    }

    fn recover(&mut self) -> Result<(), Alarm> {
        self.call(|object| object.call_method0("recover").map(drop))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        WIRES.with_borrow_mut(|wires| wires.remove(&self.wire));
    }
}

/// From a `sealmem.Place`.
fn place_of(place: &Bound<'_, PyAny>) -> PyResult<Place> {
    let (role, address, start, stop, level): (String, u64, usize, usize, u8) = place.extract()?;
    if start >= stop || stop > LINE_BYTES {
        return Err(UsageError::new_err(format!(
            "a place is some of the {LINE_BYTES} bytes of a line, not {start} to {stop}"
        )));
    }
    let role = match &*role {
        "data" => Role::Data,
        "mac" => Role::Mac,
        "tree" => Role::Tree(level),
        _ => {
            return Err(UsageError::new_err(format!(
                "a place's role is data, mac or tree, not `{role}`"
            )));
        }
    };
    Ok(Place::bytes(role, line_at(address)?, start..stop))
}
