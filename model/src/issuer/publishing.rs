//! When an issuer's batches appear, and what it does when it cannot tell whether one has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Output, Pipeline,
    rules::{Checked, require},
};
use crate::messages::SlotSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WhenInDoubt {
    Stall,
    Resend,
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Publish {
    AsReady,
    AtEnd,
}

impl Output {
    pub fn when_in_doubt(&self) -> WhenInDoubt {
        self.when_in_doubt.unwrap_or(if self.manifest.is_some() { WhenInDoubt::Resend } else { WhenInDoubt::Stall })
    }

    /// Makes it hold its batches back, as `field` needs.
    pub fn imply_at_end(&mut self, field: &str) -> Checked {
        let message = format!("is asReady, and {field} needs atEnd; drop one of them");
        require(self.publish.replace(Publish::AtEnd) != Some(Publish::AsReady), "output.publish", &message)
    }
}

impl Pipeline {
    /// The field that has a run's batches held back until it ends, beside `output.publish`.
    fn implies_at_end(&self) -> Option<&'static str> {
        let output = self.output.as_ref()?;
        let fields = [
            ("changes", self.changes.is_some()),
            ("output.manifest", output.manifest.is_some()),
            ("output.writeEmpty", output.write_empty),
        ];
        fields.into_iter().find(|(_, is_set)| *is_set).map(|(field, _)| field)
    }

    pub fn publishes_at_end(&self) -> bool {
        self.implies_at_end().is_some() || self.output.as_ref().is_some_and(|o| o.publish == Some(Publish::AtEnd))
    }

    pub fn manifest(&self) -> Option<&str> {
        self.output.as_ref()?.manifest.as_deref()
    }

    pub(super) fn validate_publishing(&self) -> Checked {
        let Some(mut output) = self.output.clone().filter(|_| self.publishes_at_end()) else { return Ok(()) };
        self.implies_at_end().map_or(Ok(()), |field| output.imply_at_end(field))?;
        let message = "cannot be held back until the run ends, as its checks or its output ask; use two issuers";
        require(self.seeds.is_empty(), "seeds", message)?;
        require(self.input.redis().is_none(), "input.redis", message)?;
        let Some(manifest) = &output.manifest else { return Ok(()) };
        let is_inside = !manifest.contains("://") && manifest.split('/').all(|name| !matches!(name, "" | "." | ".."));
        let message = format!("{manifest:?} is not a file's path relative to folder; write one such as _manifest.json");
        require(is_inside, "output.manifest", &message)?;
        let message = "is skip, so the manifest could list a file that never appeared; choose resend or stall";
        require(output.when_in_doubt != Some(WhenInDoubt::Skip), "output.whenInDoubt", message)
    }

    /// An Issuer has no run, and so no end.
    pub(super) fn refuse_at_end(&self) -> Checked {
        let message = "holds batches back until a run ends, and an Issuer has no run; use an issuer task of a Workflow";
        require(!self.publishes_at_end(), self.implies_at_end().unwrap_or("output.publish"), message)
    }
}

impl SlotSpec {
    /// The one more part that closes a run of several slots.
    pub fn closing_part(slots: &[Self]) -> Option<Self> {
        let first = slots.first().filter(|first| slots.len() > 1 && first.spec.publishes_at_end())?;
        Some(Self { slot: None, ..first.clone() })
    }

    /// Whether this part checks its run's totals and publishes them.
    pub fn closes(&self) -> bool {
        self.spec.publishes_at_end() && (self.slots.len() < 2 || self.slot.is_none())
    }
}
