//! The names of batches.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use minijinja::value::Serde;
use regex::Regex;
use sluice_model::{clean_folder, issuer::Output, messages::SlotSpec};

use crate::{Error, error::Result, state::Lane, template};

/// What a value may add to a name. File systems allow 255 bytes in all.
const MAX_VALUE_BYTES: usize = 100;

pub(crate) fn format_time(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%S%.6f").to_string()
}

/// The last time in a path, and where it starts.
pub(crate) fn find_time(path: &str) -> Option<(usize, Timestamp)> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]{8}T[0-9]{6}").expect("a valid pattern"));
    let found = TIME.find_iter(path).last()?;
    let time = DateTime::strptime("%Y%m%dT%H%M%S", found.as_str()).ok()?;
    Some((found.start(), TimeZone::UTC.to_timestamp(time).ok()?))
}

/// A crawled value as part of a file's name: never a path, and never a name that readers leave alone.
pub(crate) fn safe_name(value: &str) -> String {
    let keep = |c: char| if c.is_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    let name: String = value.chars().map(keep).skip_while(|c| matches!(c, '.' | '_')).collect();
    if name.is_empty() { "unnamed".into() } else { name[..name.floor_char_boundary(MAX_VALUE_BYTES)].into() }
}

pub(crate) struct Namer<'a> {
    pub slot: &'a SlotSpec,
    pub output: &'a Output,
}

impl Namer<'_> {
    /// The template, unless the batch was opened in another format or for no job, before an edit of the spec.
    pub fn template(&self, lane: &Lane) -> Option<&str> {
        let fits = lane.format == self.output.format && (lane.job.is_some() || !self.output.is_named_by_job());
        self.output.file_name.as_deref().filter(|_| fits)
    }

    /// The key of a batch. `number` counts the batches that would have the same one, from 1.
    pub fn key(&self, lane: &Lane, time: Timestamp, number: u32) -> Result<String> {
        let (time, source) = (format_time(time), lane.source.as_deref().map(safe_name));
        let slot = lane.slot.as_ref().map(ToString::to_string);
        let input_slot = self.slot.slot.as_ref().map(ToString::to_string);
        let extension = format!(".{}", lane.format.extension());
        let mut name = match self.template(lane) {
            None => {
                [slot, source, Some(time), input_slot].into_iter().flatten().collect::<Vec<_>>().join("_") + &extension
            }
            Some(text) => {
                let job = lane.job.as_ref().map(|job| {
                    let args: BTreeMap<_, _> =
                        job.args.iter().map(|(name, value)| (name.clone(), safe_name(value))).collect();
                    minijinja::context! { key => safe_name(&job.key), spider => safe_name(&job.spider), args }
                });
                let variables = minijinja::context! {
                    slot => slot.unwrap_or_default(),
                    source => source.unwrap_or_default(),
                    input_slot => input_slot.unwrap_or_default(),
                    flow_id => self.slot.flow_id.as_deref().map(safe_name).unwrap_or_default(),
                    run => self.slot.run_context.as_ref().map(|run| minijinja::Value::from(Serde(run.variable()))),
                    time,
                    job,
                };
                let name = template::render(text, variables);
                visible(
                    &name.map_err(|error| Error::Stalled(format!("output.fileName: {error}; correct the template")))?,
                )?
            }
        };
        if number > 1 {
            let base = name.rfind('/').map_or(0, |slash| slash + 1);
            let stem =
                name.strip_suffix(&extension).map(str::len).or_else(|| name[base..].rfind('.').map(|dot| base + dot));
            name.insert_str(stem.unwrap_or(name.len()), &format!("-{number}"));
        }
        Ok(format!("{}/{name}", clean_folder(&self.output.folder)))
    }
}

/// A rendered path that stays in its folder, and that a reader will see.
fn visible(path: &str) -> Result<String> {
    let names = path.trim().split('/').map(|name| name.trim_start_matches(['.', '_'])).filter(|name| !name.is_empty());
    match names.collect::<Vec<_>>().join("/") {
        path if crate::input::is_input(&path) => Ok(path),
        path => {
            Err(Error::Stalled(format!("output.fileName: gave {path:?}, which no reader takes; correct the template")))
        }
    }
}
