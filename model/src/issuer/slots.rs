//! From an issuer's spec to its slots, each of which gets a runner.

use super::{InputKind, PipelineSpec, rules::MAX_SLOTS};
use crate::{
    Invalid, Slot, Storage,
    messages::{MESSAGE_VERSION, SlotSpec},
    neighbours::{Routing, Writer},
};

/// Who runs an issuer: an Issuer object, or a task of a Workflow.
#[derive(Clone, Debug)]
pub struct IssuerRun {
    pub namespace: String,
    pub name: String,
    /// Used where the spec has no `stateName`.
    pub default_state_name: String,
    /// Used where the spec has no `storage`, here and in the issuer that `input.files.issuer` names.
    pub default_storage: Storage,
    /// See [`SlotSpec::run`].
    pub run: String,
    pub flow_id: Option<String>,
}

impl PipelineSpec {
    /// Validates the spec and gives one [`SlotSpec`] for each pod. `upstream` is the spec of the issuer that
    /// `input.files.issuer` names, if that exists. Faults are named from inside the spec, as `input.files`.
    pub fn slots(&self, run: &IssuerRun, upstream: Option<&PipelineSpec>) -> Result<Vec<SlotSpec>, Invalid> {
        let mut spec = self.validate()?;
        if run.flow_id.is_none() && spec.output.as_ref().is_some_and(|output| output.is_named_by("run")) {
            return Err(Invalid::new("output.fileName", "uses run, which only an issuer task has; use time"));
        }
        let storage = self.storage.as_ref().unwrap_or(&run.default_storage);
        spec.close_on_no_inputs |= run.flow_id.is_some();
        if run.flow_id.is_none() {
            spec.refuse_at_end()?;
        }

        let mut slots = Vec::new();
        if let InputKind::Files(files) = &mut spec.input.kind {
            if let Some(name) = &files.issuer {
                let (folder, written) = read_from(name, upstream, storage, &run.default_storage)?;
                let chosen: Vec<_> = (0..files.slots.unwrap_or(0)).map(Slot::from).collect();
                if files.slots.is_some() && chosen != written {
                    let message = format!("is not the number of slots that {name:?} writes; leave it out");
                    return Err(Invalid::new("input.files.slots", message));
                }
                if let Some(slot) = files.slot.as_ref().filter(|slot| !written.contains(slot)) {
                    let message = format!("{name:?} writes no slot {slot}; name one that it writes, or leave this out");
                    return Err(Invalid::new("input.files.slot", message));
                }
                (files.folder, slots) = (Some(folder), written);
                files.csv = files.csv.take().or_else(|| upstream?.output.as_ref()?.csv_input());
            }
            if let Some(slot) = &files.slot {
                slots = vec![slot.clone()];
            } else if let Some(count) = files.slots {
                slots = (0..count).map(Slot::from).collect();
            }
        } else if let Some(replicas @ 2..) = spec.input.redis().and_then(|redis| redis.replicas) {
            slots = (0..replicas).map(Slot::from).collect();
        }
        spec.validate_layout(&run.name, storage, slots.len())?;

        let named = self.input.upstream().zip(upstream);
        let named = named.and_then(|(name, upstream)| Some((name, upstream, upstream.output.as_ref()?)));
        let input_routing = named
            .and_then(|(_, upstream, output)| Routing::of(output, upstream.item_id.as_deref().unwrap_or("id"), &spec));
        let writer = named.and_then(|(name, upstream, output)| {
            let is_visible = upstream.storage.as_ref().unwrap_or(&run.default_storage).is_same_place(storage);
            let state_name = upstream.state_name.clone().unwrap_or_else(|| name.to_owned());
            is_visible.then_some(Writer { state_name, has_default_names: output.file_name.is_none() })
        });

        let slot_spec = |slot| SlotSpec {
            version: MESSAGE_VERSION,
            namespace: run.namespace.clone(),
            storage: storage.clone(),
            name: run.name.clone(),
            state_name: self.state_name.clone().unwrap_or_else(|| run.default_state_name.clone()),
            run: run.run.clone(),
            flow_id: run.flow_id.clone(),
            slot,
            slots: slots.clone(),
            writer: writer.clone(),
            input_routing: input_routing.clone(),
            output_read_by_issuer: false,
            output_parameters: Default::default(),
            spec: spec.clone(),
            run_context: None,
            checks: None,
            timeout: None,
        };
        Ok(if slots.is_empty() {
            vec![slot_spec(None)]
        } else {
            slots.iter().cloned().map(Some).map(slot_spec).collect()
        })
    }
}

/// The folder that the issuer `name` writes, and its slots.
fn read_from(
    name: &str,
    upstream: Option<&PipelineSpec>,
    storage: &Storage,
    default_storage: &Storage,
) -> Result<(String, Vec<Slot>), Invalid> {
    let invalid = |message| Invalid::new("input.files.issuer", message);
    let upstream =
        upstream.ok_or_else(|| invalid(format!("names {name:?}, which does not exist; create it, or use folder")))?;
    let output =
        upstream.output.as_ref().ok_or_else(|| invalid(format!("{name:?} has no output; name an issuer with one")))?;
    let is_named_csv = |name: &String| name.trim_end().trim_end_matches(".gz").ends_with(".csv");
    if output.format.is_csv() && !output.file_name.iter().all(is_named_csv) {
        return Err(invalid(format!("the fileName of {name:?} hides that it writes CSV; end it with .csv or .csv.gz")));
    }
    if output.parallel_outputs > MAX_SLOTS {
        return Err(invalid(format!("{name:?} has too many parallelOutputs; correct it first")));
    }
    let written = output.storage.as_ref().or(upstream.storage.as_ref()).unwrap_or(default_storage);
    if !written.is_same_place(storage) {
        return Err(invalid(format!("{name:?} writes to {}; set storage to that here too", written.url)));
    }
    if output.manifest.as_ref().is_some_and(|path| !path.split('/').any(|name| name.starts_with(['_', '.']))) {
        return Err(invalid(format!("the manifest of {name:?} would be read as a batch; start its name with _")));
    }
    let slots = output.slots();
    if !slots.is_empty() && !output.names_start_with_slot() {
        return Err(invalid(format!("the fileName of {name:?} hides its slots; start it with {{{{ slot }}}}_")));
    }
    Ok((output.folder.clone(), slots))
}
