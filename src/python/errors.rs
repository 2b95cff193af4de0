//! The crate's errors as Python's exceptions, which name Python's arguments.

use pyo3::PyErr;
use pyo3::exceptions::PyKeyboardInterrupt;

use crate::Error;

pyo3::import_exception!(streamsig.errors, InvalidValue);
pyo3::import_exception!(streamsig.errors, TooLarge);

/// What the crate calls an argument, and what the Python package calls it.
const NAMES: &[(&str, &str)] = &[
    ("the input", "x"),
    ("streams", "x"),
    ("embeddings", "embed"),
    ("transform", "embed"),
    ("History::Points", "length"),
    ("History::Duration", "duration"),
    ("History::Exact", "duration"),
    ("History::Fading", "half_life"),
    ("point", "the point"),
    ("stamp", "times"),
];

/// A message about an argument starts with its name.
fn message(error: &Error) -> String {
    let message = error.to_string();
    let renamed = NAMES.iter().find_map(|(rust, python)| {
        let rest = message.strip_prefix(rust)?.strip_prefix(' ')?;
        Some(format!("{python} {rest}"))
    });
    renamed.unwrap_or(message)
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = message(&error);
        match error {
            Error::TooLarge { .. } | Error::OutOfMemory { .. } => TooLarge::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(message),
            _ => InvalidValue::new_err(message),
        }
    }
}
