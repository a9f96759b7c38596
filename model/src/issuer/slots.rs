//! From an issuer's spec to its slots, each of which gets a runner.

use super::{InputKind, PipelineSpec, rules::MAX_SLOTS};
use crate::{
    Invalid, Slot, Storage, clean_folder,
    messages::{MESSAGE_VERSION, SlotSpec},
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
        let storage = self.storage.as_ref().unwrap_or(&run.default_storage);
        spec.close_on_no_inputs |= run.flow_id.is_some();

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
            spec: spec.clone(),
            run_context: None,
            checks: None,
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
    if output.format.is_csv() {
        return Err(invalid(format!("{name:?} writes CSV, which is no input; have it write jl.gz")));
    }
    if output.parallel_outputs > MAX_SLOTS {
        return Err(invalid(format!("{name:?} has too many parallelOutputs; correct it first")));
    }
    let written = output.storage.as_ref().or(upstream.storage.as_ref()).unwrap_or(default_storage);
    if !written.is_same_place(storage) {
        return Err(invalid(format!("{name:?} writes to {}; set storage to that here too", written.url)));
    }
    let slots = output.slots();
    let starts_with_slot = |template: &str| template.replace(' ', "").starts_with("{{slot}}_");
    if !slots.is_empty() && !output.file_name.as_deref().is_none_or(starts_with_slot) {
        return Err(invalid(format!("the fileName of {name:?} hides its slots; start it with {{{{ slot }}}}_")));
    }
    Ok((output.folder.clone(), slots))
}

impl SlotSpec {
    /// Refuses this slot if it would read files that `first` reads too, while either of them removes its inputs, or
    /// if both are Issuers with one state. A driver asks this of each pair of issuers that run at the same time, with
    /// the older one as `first`.
    pub fn check_second_reader(&self, first: &SlotSpec) -> Result<(), Invalid> {
        let are_issuers = self.flow_id.is_none() && first.flow_id.is_none();
        let same_name = (&self.namespace, &self.state_name) == (&first.namespace, &first.state_name);
        if are_issuers && same_name && self.storage.is_same_place(&first.storage) {
            let message = format!("{:?} already has the state {:?}; choose another", first.name, self.state_name);
            return Err(Invalid::new("stateName", message));
        }
        let (Some(ours), Some(theirs)) = (self.spec.input.files(), first.spec.input.files()) else { return Ok(()) };
        let prefix = |slot: &SlotSpec, folder: &Option<String>| {
            let slot = slot.slot.as_ref().map_or_else(String::new, |slot| format!("{slot}_"));
            format!("{}/{slot}", clean_folder(folder.as_deref().unwrap_or_default()))
        };
        let (a, b) = (prefix(self, &ours.folder), prefix(first, &theirs.folder));
        if self.storage.is_same_place(&first.storage)
            && (a.starts_with(&b) || b.starts_with(&a))
            && !(ours.keep && theirs.keep)
        {
            let message = format!(
                "{:?} already reads {b}, and one of the two removes its inputs; set keep: true on both, or read \
                 another folder",
                first.name
            );
            return Err(Invalid::new("input.files", message));
        }
        Ok(())
    }
}
