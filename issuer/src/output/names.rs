//! The names of batches.

use std::collections::BTreeMap;

use jiff::Timestamp;
use minijinja::value::Serde;
use sluice_model::{clean_folder, issuer::Output, messages::SlotSpec};

use crate::{
    Error,
    error::Result,
    file_names::{format_time, is_input, safe_name},
    state::Lane,
    template,
};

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
        path if is_input(&path) => Ok(path),
        path => {
            Err(Error::Stalled(format!("output.fileName: gave {path:?}, which no reader takes; correct the template")))
        }
    }
}
