//! Reads what a driver asks for, and writes the answer.

use std::{env, fs, path::Path};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sluice_model::messages::{MAX_REPORT_BYTES, MESSAGE_VERSION, REPORT_BYTES_VARIABLE};

use crate::Error;

pub(crate) fn read_spec<T: DeserializeOwned>(path: Option<&Path>, variable: &str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let text = match path {
        Some(path) => fs::read_to_string(path).map_err(Error::during(path.display()))?,
        None => env::var(variable).map_err(|_| Error(format!("{variable} is not set; set it, or give --spec")))?,
    };
    let invalid = || Error::during("the runner's spec is invalid");
    match serde_json::from_str::<Versioned>(&text).map_err(invalid())?.version {
        ..=MESSAGE_VERSION => serde_json::from_str(&text).map_err(invalid()),
        newer => Err(Error(format!(
            "the spec has version {newer}, and this runner reads up to {MESSAGE_VERSION}; use the operator's own image"
        ))),
    }
}

/// Writes `report`, after `shrink` has made it fit. That returns false when it has nothing more to leave out.
pub(crate) fn write_report<T: Serialize>(path: &Path, mut report: T, shrink: fn(&mut T) -> bool) -> Result<(), Error> {
    let failed = format!("cannot write the report to {}", path.display());
    let room = env::var(REPORT_BYTES_VARIABLE).ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(MAX_REPORT_BYTES);
    loop {
        let json = serde_json::to_vec(&report).map_err(Error::during(&failed))?;
        if json.len() < room || !shrink(&mut report) {
            return fs::write(path, json).map_err(Error::during(failed));
        }
    }
}

/// Cuts a quarter off the end, unless there is nothing left.
pub(crate) fn shorten(text: &mut Option<String>) -> bool {
    let Some(text) = text.as_mut().filter(|text| !text.is_empty()) else { return false };
    text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
    true
}
