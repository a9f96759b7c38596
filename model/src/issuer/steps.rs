//! What an Issuer does to each item.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    expression::expression,
    rules::{Checked, exactly_one, in_range, require},
};
use crate::{Duration, Invalid, Object, SecretKeyRef, any_object, json_schema::Validate};

/// Exactly one of `filter`, `set`, `remove`, `validate`, `pipelet` and `merge`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StepSpec {
    /// A JMESPath expression. Items for which it is true are kept.
    pub filter: Option<String>,
    /// Fields to write, each with a JMESPath expression over the item as it was before this step.
    pub set: Option<BTreeMap<String, String>>,
    /// Fields to drop.
    pub remove: Option<Vec<String>>,
    /// A JSON Schema. Items that break it are set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validate: Option<Validate>,
    /// Your own code.
    pub pipelet: Option<Pipelet>,
    /// Accumulates one input, and issues one item for each group at its end.
    pub merge: Option<Merge>,
}

/// A [`StepSpec`] that has exactly one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    Filter(String),
    Set(BTreeMap<String, String>),
    Remove(Vec<String>),
    Validate(Validate),
    Pipelet(Pipelet),
    Merge(Merge),
}

impl Step {
    /// Faults are named as `field`, which is the step's own.
    pub(super) fn of(field: &str, spec: StepSpec) -> Result<Self, Invalid> {
        let StepSpec { filter, set, remove, validate, pipelet, merge } = spec;
        let kinds = [
            ("filter", filter.map(Self::Filter)),
            ("set", set.map(Self::Set)),
            ("remove", remove.map(Self::Remove)),
            ("validate", validate.map(Self::Validate)),
            ("pipelet", pipelet.map(Self::Pipelet)),
            ("merge", merge.map(Self::Merge)),
        ];
        exactly_one(field, kinds)
    }

    pub fn pipelet(&self) -> Option<&Pipelet> {
        if let Self::Pipelet(pipelet) = self { Some(pipelet) } else { None }
    }

    /// Whether it uses code or a file from the user's image.
    pub fn needs_image(&self) -> bool {
        matches!(self, Self::Pipelet(_) | Self::Validate(Validate { file: Some(_), .. }))
    }

    pub(super) fn validate(&self, field: &str) -> Checked {
        match self {
            Self::Filter(text) => expression(&format!("{field}.filter"), text),
            Self::Set(fields) => {
                fields.iter().try_for_each(|(name, text)| expression(&format!("{field}.set.{name}"), text))
            }
            Self::Remove(_) => Ok(()),
            Self::Validate(validate) => {
                let field = format!("{field}.validate");
                let (schema, file) = (validate.schema.as_ref(), validate.file.as_ref());
                exactly_one(&field, [("schema", schema.map(drop)), ("file", file.map(drop))])?;
                let compiled = schema.map(|_| validate.compile()).transpose();
                compiled.map(drop).map_err(|fault| Invalid::new(format!("{field}.schema"), fault))
            }
            Self::Pipelet(pipelet) => pipelet.validate(&format!("{field}.pipelet")),
            Self::Merge(merge) => expression(&format!("{field}.merge.by"), &merge.by),
        }
    }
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

impl Pipelet {
    /// Its class, or its command line.
    pub fn name(&self) -> String {
        self.python.clone().or_else(|| Some(self.command.as_ref()?.join(" "))).unwrap_or_default()
    }

    /// Faults are named from `field`, which is the pipelet's own.
    pub fn validate(&self, field: &str) -> Checked {
        let at = |name| format!("{field}.{name}");
        exactly_one(field, [("python", self.python.as_ref().map(drop)), ("command", self.command.as_ref().map(drop))])?;
        let named = self.python.as_ref().is_none_or(|text| text.contains(':') || text.ends_with(".py"));
        require(named, &at("python"), "names no class; write module:Class or path/to/file.py")?;
        require(
            self.command.as_ref().is_none_or(|words| !words.is_empty()),
            &at("command"),
            "is empty; name a program",
        )?;
        in_range(&at("workers"), self.workers, 256_u32)?;
        in_range(&at("threads"), self.threads, 4096_u32)?;
        in_range(&at("batchSize"), self.batch_size, 1_000_000_u32)?;
        require(!self.timeout.0.is_zero(), &at("timeout"), "is 0s; allow some time, such as 60s")
    }
}
