//! The pods that an Issuer should have, given the other Issuers in its namespace. It takes no client.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;
use sluice_crds::v1alpha1::{Issuer, IssuerPhase};
use sluice_model::{Invalid, clean_folder, issuer::IssuerRun, messages::SlotSpec};

use crate::{Settings, error::INVALID_SPEC, pod};

/// Stands for all of a pod as it was built. A pod with another value is out of date.
pub(super) const DIGEST_ANNOTATION: &str = "sluice.dev/pod-digest";

pub(super) struct Wanted {
    pub slots: Vec<WantedSlot>,
    /// The pods end when their input is drained.
    pub closing: bool,
}

pub(super) struct WantedSlot {
    pub name: String,
    pub pod: Pod,
}

pub(super) struct Refusal {
    pub reason: &'static str,
    pub fault: Invalid,
    pub stops_pods: bool,
}

impl From<Invalid> for Refusal {
    fn from(fault: Invalid) -> Self {
        Self { reason: INVALID_SPEC, fault, stops_pods: false }
    }
}

pub(super) fn plan(issuer: &Issuer, neighbours: &[Arc<Issuer>], settings: &Settings) -> Result<Wanted, Refusal> {
    let mut slots = slots(issuer, neighbours, settings)?;
    if !issuer.spec.suspend && !has_succeeded(issuer) {
        check_readers(issuer, &slots, neighbours, settings).map_err(|fault| Refusal {
            reason: "SecondReader",
            fault,
            stops_pods: true,
        })?;
    }
    // An empty folder is no end while the issuer that fills it is still on its way to one.
    let feeding = upstream(issuer, neighbours).is_some_and(|it| it.spec.close_on_no_inputs && !has_succeeded(it));
    let closing = issuer.spec.close_on_no_inputs && !feeding;
    let build = |slot: &mut SlotSpec| {
        slot.spec.close_on_no_inputs = closing;
        let mut pod = pod::slot_pod(settings, issuer, slot)?;
        let digest = pod::digest(&json!(pod).to_string());
        pod.annotations_mut().insert(DIGEST_ANNOTATION.into(), digest);
        Ok(WantedSlot { name: slot.slot_name().to_owned(), pod })
    };
    Ok(Wanted { slots: slots.iter_mut().map(build).collect::<Result<_, Invalid>>()?, closing })
}

fn has_succeeded(issuer: &Issuer) -> bool {
    let current =
        issuer.status.as_ref().filter(|status| Some(status.observed_generation) == issuer.metadata.generation);
    current.is_some_and(|status| status.phase == IssuerPhase::Succeeded)
}

fn upstream<'a>(issuer: &Issuer, neighbours: &'a [Arc<Issuer>]) -> Option<&'a Issuer> {
    let name = issuer.spec.upstream()?;
    neighbours.iter().map(Arc::as_ref).find(|other| other.metadata.name.as_deref() == Some(name))
}

fn slots(issuer: &Issuer, neighbours: &[Arc<Issuer>], settings: &Settings) -> Result<Vec<SlotSpec>, Invalid> {
    let namespace = issuer.namespace().unwrap_or_default();
    settings.storage(&namespace, issuer.spec.storage.as_ref())?;
    let run = IssuerRun {
        name: issuer.name_any(),
        default_state_name: issuer.name_any(),
        default_storage: settings.default_storage(&namespace),
        run: issuer.uid().unwrap_or_default(),
        flow_id: None,
        namespace,
    };
    issuer.spec.slots(&run, upstream(issuer, neighbours).map(|upstream| &upstream.spec))
}

fn check_readers(
    issuer: &Issuer,
    ours: &[SlotSpec],
    neighbours: &[Arc<Issuer>],
    settings: &Settings,
) -> Result<(), Invalid> {
    let Some(any) = ours.first() else { return Ok(()) };
    let whole_folder = SlotSpec { slot: None, ..any.clone() };
    let age = |issuer: &Issuer| (issuer.creation_timestamp(), issuer.name_any());
    // This runs at each poll, so only the issuers that could share our folder or state are worked out in full.
    let folder = |issuer: &Issuer| {
        let written = || Some(&upstream(issuer, neighbours)?.spec.output.as_ref()?.folder);
        issuer.spec.input.files.as_ref()?.folder.as_ref().or_else(written).map(|folder| clean_folder(folder))
    };
    let read = folder(issuer);
    let overlaps = |(ours, theirs): (&String, String)| theirs.starts_with(ours) || ours.starts_with(&theirs);
    let shares_state = |other: &Issuer| other.spec.state_name.clone().unwrap_or(other.name_any()) == any.state_name;
    let mut older: Vec<_> = neighbours.iter().filter(|other| age(other) < age(issuer)).collect();
    older.retain(|other| !other.spec.suspend && !has_succeeded(other));
    older.retain(|other| shares_state(other) || read.as_ref().zip(folder(other)).is_some_and(overlaps));
    older.sort_by_key(|other| age(other));
    for other in older {
        let theirs = slots(other, neighbours, settings).unwrap_or_default();
        for first in theirs.iter().filter(|first| whole_folder.check_second_reader(first).is_err()) {
            ours.iter().try_for_each(|slot| slot.check_second_reader(first))?;
        }
    }
    Ok(())
}

/// Refuses a slot of a Workflow's issuer task that would read beside an Issuer.
pub(crate) fn check_task_reader(slot: &SlotSpec, issuers: &[Arc<Issuer>], settings: &Settings) -> Result<(), Invalid> {
    let reading = issuers.iter().filter(|issuer| !issuer.spec.suspend && !has_succeeded(issuer));
    let mut theirs = reading.flat_map(|issuer| slots(issuer, issuers, settings).unwrap_or_default());
    theirs.try_for_each(|first| slot.check_second_reader(&first))
}
