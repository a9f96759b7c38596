//! Names objects as kubectl does: `swf/shop`, `issuers/dedupe`, `cronworkflow.sluice.dev/nightly`.

use std::{fmt, str::FromStr};

use kube::api::ApiResource;
use sluice_crds::v1alpha1::{CronWorkflow, GROUP, Issuer, Workflow};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Workflow,
    CronWorkflow,
    Issuer,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Workflow, Self::CronWorkflow, Self::Issuer];

    pub fn short(self) -> &'static str {
        match self {
            Self::Workflow => "swf",
            Self::CronWorkflow => "scwf",
            Self::Issuer => "sis",
        }
    }

    /// Always in Sluice's group, whatever other kinds of the same name a cluster has.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::Workflow => ApiResource::erase::<Workflow>(&()),
            Self::CronWorkflow => ApiResource::erase::<CronWorkflow>(&()),
            Self::Issuer => ApiResource::erase::<Issuer>(&()),
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let word = lower.strip_suffix(&format!(".{GROUP}")).unwrap_or(&lower);
        let is_named = |kind: &Self| {
            let resource = kind.resource();
            word == kind.short() || word == resource.plural || word == resource.kind.to_lowercase()
        };
        let unknown =
            || format!("{text:?} is no kind of Sluice's; use swf (Workflow), scwf (CronWorkflow) or sis (Issuer)");
        Self::ALL.into_iter().find(is_named).ok_or_else(unknown)
    }
}

/// `KIND/NAME`, or a name alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub kind: Option<Kind>,
    pub name: String,
}

/// A name goes into a URL's path and a storage key, so nothing else may pass for one.
pub fn checked_name(text: &str) -> Result<String, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    if text.starts_with(|c| !matches!(c, '.' | '-')) && text.chars().all(allowed) {
        Ok(text.to_owned())
    } else {
        Err(format!("{text:?} is not a name; a name has letters, digits, dashes and dots"))
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split_once('/') {
            Some((kind, name)) => Self { kind: Some(kind.parse()?), name: checked_name(name)? },
            None => Self { kind: None, name: checked_name(text)? },
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Some(kind) => write!(f, "{}/{}", kind.short(), self.name),
            None => write!(f, "{:?}", self.name),
        }
    }
}

/// An object, or one job by its key: `job/KEY`.
#[derive(Clone, Debug)]
pub enum Subject {
    Object(Reference),
    Job(String),
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/') {
            Some(("job" | "jobs", key)) => checked_name(key).map(Self::Job),
            _ => text.parse().map(Self::Object),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_that_kubectl_has_for_a_kind_is_read() {
        for kind in ["sis", "issuer", "Issuer", "issuers", "issuers.sluice.dev", "issuer.sluice.dev"] {
            assert_eq!(format!("{kind}/a.b").parse::<Reference>().unwrap().to_string(), "sis/a.b");
        }
    }

    #[test]
    fn other_groups_and_paths_are_refused() {
        for text in ["issuers.cert-manager.io/a", "wf/a", "swf/", "swf/..", "-", "swf/a/b", "a?watch=1"] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
