//! The pods that an Issuer should have, given the other Issuers in its namespace. It takes no client.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;
use sluice_crds::v1alpha1::Issuer;
use sluice_model::{Invalid, messages::SlotSpec, neighbours::Arranged};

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

pub(super) fn plan(issuer: &Issuer, arranged: Arranged, settings: &Settings) -> Result<Wanted, Refusal> {
    let stops_pods = arranged.conflict.is_some();
    let mut slots = arranged.slots.map_err(|fault| Refusal { stops_pods, ..fault.into() })?;
    if let Some(conflict) = arranged.conflict {
        return Err(Refusal { reason: "SecondReader", fault: conflict.fault, stops_pods });
    }
    let closing = issuer.spec.close_on_no_inputs && !arranged.is_being_fed;
    let build = |slot: &mut SlotSpec| {
        slot.spec.close_on_no_inputs = closing;
        let mut pod = pod::slot_pod(settings, issuer, slot)?;
        let digest = pod::digest(&json!(pod).to_string());
        pod.annotations_mut().insert(DIGEST_ANNOTATION.into(), digest);
        Ok(WantedSlot { name: slot.slot_name().to_owned(), pod })
    };
    Ok(Wanted { slots: slots.iter_mut().map(build).collect::<Result<_, Invalid>>()?, closing })
}
