//! What an Issuer does to each item.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Object, SecretKeyRef, any_object};

/// Exactly one of `filter`, `set`, `remove`, `pipelet` and `merge`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// A JMESPath expression. Items for which it is true are kept.
    pub filter: Option<String>,
    /// Fields to write, each with a JMESPath expression over the item as it was before this step.
    pub set: Option<BTreeMap<String, String>>,
    /// Fields to drop.
    pub remove: Option<Vec<String>>,
    /// Your own code.
    pub pipelet: Option<Pipelet>,
    /// Accumulates one input, and issues one item for each group at its end.
    pub merge: Option<Merge>,
}

/// Joins the items of one input that have the same key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// A JMESPath expression for the group's key. An item with none is rejected.
    pub by: String,
    /// How each field is merged: `first` (the default), `last`, `sum`, `min`, `max`, `count`, `collect` or `union`. Each skips missing and null values.
    #[serde(default)]
    pub fields: BTreeMap<String, Reducer>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reducer {
    #[default]
    First,
    Last,
    Sum,
    Min,
    Max,
    Count,
    Collect,
    Union,
}

/// Code in your image that is given each item. It has one of `python` and `command`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Pipelet {
    /// A `PipeletV1` class, as `module:Class` or `path/to/file.py`.
    pub python: Option<String>,
    /// A program in any language that speaks the pipelet line protocol.
    pub command: Option<Vec<String>>,
    /// The pipelet's config. It is checked against `getArguments()`, whose defaults are filled in.
    #[schemars(schema_with = "any_object")]
    pub config: Object,
    /// Config values from Secrets. A local run reads the variable of the same name in capitals.
    pub secrets: BTreeMap<String, SecretKeyRef>,
    /// The root of `self.files`: a path in the image or an `s3://` URL. Default: the pipelet's folder.
    pub files: Option<String>,
    /// Processes. Default: 1.
    pub workers: u32,
    /// Threads in each process, for blocking calls. Default: 1.
    pub threads: u32,
    /// The most items in one call of `consume_multiple`. Default: 100.
    pub batch_size: u32,
    /// The time allowed for one call. Default: 60s.
    pub timeout: Duration,
    /// More tries for an item whose call raised, timed out or killed its process. Default: 2.
    pub retries: u32,
    /// What becomes of an item that is out of tries: `reject` sets it aside, `stall` stops the issuer. Default: `reject`.
    pub on_error: OnError,
}

impl Default for Pipelet {
    fn default() -> Self {
        Self {
            python: None,
            command: None,
            config: Object::new(),
            secrets: BTreeMap::new(),
            files: None,
            workers: 1,
            threads: 1,
            batch_size: 100,
            timeout: Duration::from_secs(60),
            retries: 2,
            on_error: OnError::Reject,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    Reject,
    Stall,
}
