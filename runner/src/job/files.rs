//! The files through which a job speaks to its runner.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use sluice_model::{Counts, Object, Outcome, checks::Findings};
use sluice_store::scratch::{self, ScratchFolder};

use crate::Error;

const MAX_OUTPUTS_BYTES: usize = 2048;
/// Leaves room for any amount of indentation around outputs that fit.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What the Scrapy launcher or an issuer task has to say. Each replaces the whole file as it learns more.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Progress {
    pub canonical_name: Option<String>,
    pub classes: Vec<String>,
    pub stats: Object,
    pub outcome: Option<String>,
    pub message: Option<String>,
    pub counts: Option<Counts>,
    /// It rises while a spider gets responses.
    pub responses: u64,
    /// It rises while an issuer task reads or waits.
    pub activity: u64,
    /// An issuer task's. Those of a spider or a command are the runner's to make.
    pub findings: Findings,
    /// As in the report.
    pub unpublished: bool,
    pub bad_start_urls: Option<BadStartUrls>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct BadStartUrls {
    pub count: u64,
    /// With what is wrong with it.
    pub first: String,
}

/// A scratch folder, which goes when this is dropped.
pub(super) struct Files(ScratchFolder);

impl Files {
    pub fn create() -> Result<Self, Error> {
        let parent = scratch::folder();
        let create = || -> io::Result<Self> {
            fs::create_dir_all(&parent)?;
            let files = Self(ScratchFolder::new_in(&parent)?);
            files.variables().iter().try_for_each(|(_, path)| File::create(path).map(drop))?;
            Ok(files)
        };
        create().map_err(|error| {
            Error(format!("cannot write in {} ({error}); name another folder in SLUICE_SCRATCH_DIR", parent.display()))
        })
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn items(&self) -> PathBuf {
        self.folder().join("items.jl")
    }

    pub fn input(&self) -> PathBuf {
        self.folder().join("input.jl")
    }

    pub fn start_urls(&self) -> PathBuf {
        self.folder().join("start-urls.jl")
    }

    pub fn progress_path(&self) -> PathBuf {
        self.folder().join("progress.json")
    }

    fn outcome_path(&self) -> PathBuf {
        self.folder().join("outcome.txt")
    }

    fn outputs_path(&self) -> PathBuf {
        self.folder().join("outputs.json")
    }

    pub fn variables(&self) -> [(&str, PathBuf); 3] {
        [
            ("SLUICE_OUTCOME_FILE", self.outcome_path()),
            ("SLUICE_OUTPUTS_FILE", self.outputs_path()),
            ("SLUICE_ITEMS_FILE", self.items()),
        ]
    }

    /// Puts a file in the folder for the job's program.
    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf, Error> {
        let path = self.folder().join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        written.map_err(Error::during(format!("cannot write {}", path.display())))?;
        Ok(path)
    }

    pub fn progress(&self) -> Option<Progress> {
        serde_json::from_slice(&fs::read(self.progress_path()).ok()?).ok()
    }

    pub fn outcome(&self) -> Result<Option<Outcome>, Error> {
        let text = read_text(&self.outcome_path()).map_err(Error::during("SLUICE_OUTCOME_FILE"))?;
        Ok(text.map(|text| Outcome::new(&text)))
    }

    pub fn outputs(&self) -> Result<Object, Error> {
        let text = read_text(&self.outputs_path()).map_err(Error::during("SLUICE_OUTPUTS_FILE"))?;
        let Some(text) = text else { return Ok(Object::new()) };
        let too_large = || {
            Error(
                "SLUICE_OUTPUTS_FILE holds more than 2 KiB; store large results as files and output their names".into(),
            )
        };
        match serde_json::from_str::<Object>(&quote_long_integers(&text)) {
            Ok(outputs) if serde_json::to_vec(&outputs).is_ok_and(|json| json.len() <= MAX_OUTPUTS_BYTES) => {
                Ok(outputs)
            }
            Ok(_) => Err(too_large()),
            Err(error) if error.is_eof() && text.len() > MAX_OUTPUTS_BYTES => Err(too_large()),
            Err(error) => {
                Err(Error(format!("SLUICE_OUTPUTS_FILE is not one JSON object ({error}); write it like {{\"n\": 1}}")))
            }
        }
    }
}

/// An integer past 64 bits would lose digits, here or in the API server. As a string it prints the same.
fn quote_long_integers(json: &str) -> Cow<'_, str> {
    static STRING_OR_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid"));
    STRING_OR_NUMBER.replace_all(json, |found: &Captures<'_>| {
        let token = &found[0];
        let is_integer = token.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        if is_integer && token.parse::<i64>().is_err() { format!("\"{token}\"") } else { token.to_owned() }
    })
}

/// None for a file that is missing or blank.
fn read_text(path: &Path) -> io::Result<Option<String>> {
    let mut text = String::new();
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => {
            let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
            decoder.strip_bom(true).build(file?.take(MAX_FILE_BYTES)).read_to_string(&mut text)?
        }
    };
    Ok(Some(text).filter(|text| !text.trim().is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_integer_in_outputs_keeps_its_digits() {
        let (files, long) = (Files::create().unwrap(), "123456789012345678901234");
        let written = format!(r#"{{"a": [{long}, -{long}, -7], "b": "\" {long}", "c": 0.5000000000000000000000}}"#);
        fs::write(files.outputs_path(), written).unwrap();
        let wanted = json!({"a": [long, format!("-{long}"), -7], "b": format!("\" {long}"), "c": 0.5});
        assert_eq!(json!(files.outputs().unwrap()), wanted);
    }
}
