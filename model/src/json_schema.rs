//! The JSON Schema of a `validate` step: its limits, and what it says of an item.

use std::fs;

use boon::{Compiler, ErrorKind, InstanceToken, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Object, any_object};

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 48;
/// What all of a schema's regular expressions may take once compiled.
const MAX_PATTERN_BYTES: usize = 32 << 20;
/// The parser and the checks of a schema recurse, and the caller's stack may be small.
const STACK_BYTES: usize = 64 << 20;

/// A reason names this many broken rules, each with this much text.
const MAX_FAULTS: usize = 5;
const MAX_FAULT_BYTES: usize = 300;

const INLINE_URL: &str = "sluice:///schema.json";

/// A JSON Schema that items must meet. It has one of `schema` and `file`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Validate {
    /// The schema itself. Its draft is 2020-12, unless `$schema` names another.
    #[schemars(schema_with = "any_object")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Object>,
    /// The path of a JSON file in the image that holds the schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

pub struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
    mentions_source: bool,
}

impl Validate {
    /// An error completes a sentence about the field that is set. A file is read only where the step runs.
    pub fn compile(&self) -> Result<Schema, String> {
        let (url, schema) = match &self.file {
            Some(path) => (path.as_str(), read(path)?),
            None => (INLINE_URL, Value::Object(self.schema.clone().unwrap_or_default().into_iter().collect())),
        };
        std::thread::scope(|scope| {
            let worker =
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || compile(url, schema));
            let worker = worker.map_err(|error| format!("could not be compiled: {error}"))?;
            worker.join().map_err(|_| "could not be compiled, because the compiler failed")?
        })
    }
}

fn read(path: &str) -> Result<Value, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read {path}: {error}; name a file in the image"))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(text).map_err(|error| format!("{path} is not JSON in UTF-8: {error}"))
}

fn compile(url: &str, schema: Value) -> Result<Schema, String> {
    let (text, mut compiler, mut schemas) = (schema.to_string(), Compiler::new(), Schemas::new());
    // A file may refer to the files beside it. A manifest, which the operator reads too, may refer to nothing.
    if url == INLINE_URL {
        check_size(&schema, text.len())?;
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    }
    compiler.enable_format_assertions();
    let root = match compiler.add_resource(url, schema) {
        Ok(()) => compiler.compile(url, &mut schemas),
        Err(error) => Err(error),
    };
    let root = root.map_err(|error| match error {
        boon::CompileError::LoadUrlError { url: other, .. } if url == INLINE_URL || !other.starts_with("file:") => {
            format!("refers to {other}, and nothing is fetched; copy that schema into $defs")
        }
        boon::CompileError::ValidationError { src, .. } => format!("is not a JSON Schema: {}", faults(&src)),
        other => format!("is not a JSON Schema: {other:#}"),
    })?;
    Ok(Schema { schemas, root, mentions_source: text.contains("\"source\"") })
}

fn check_size(schema: &Value, bytes: usize) -> Result<(), String> {
    let too_large = "is past the limits of 256 KiB, 48 levels and 32 MiB of compiled patterns; put it in a file";
    let (mut pending, mut patterns) = (vec![(schema, 0)], Vec::new());
    while let Some((value, depth)) = pending.pop() {
        if bytes > MAX_BYTES || depth > MAX_DEPTH {
            return Err(too_large.into());
        }
        patterns.extend(value["pattern"].as_str());
        patterns.extend(value["patternProperties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
        let fields = value.as_object().into_iter().flat_map(|object| object.values());
        pending.extend(fields.chain(value.as_array().into_iter().flatten()).map(|inner| (inner, depth + 1)));
    }
    let is_too_large = |pattern: &&str| {
        // In a schema these classes are ASCII, and so are small.
        let pattern = pattern.replace(r"\w", "a").replace(r"\d", "0").replace(r"\c", "c");
        let compiled = RegexBuilder::new(&pattern).size_limit(MAX_PATTERN_BYTES / patterns.len()).build();
        matches!(compiled, Err(regex::Error::CompiledTooBig(_)))
    };
    if patterns.iter().any(is_too_large) { Err(too_large.into()) } else { Ok(()) }
}

impl Schema {
    /// Whether it may have a rule for the field `source`.
    pub fn mentions_source(&self) -> bool {
        self.mentions_source
    }

    /// An error names each field and the rule that it breaks.
    pub fn check(&self, item: &Value) -> Result<(), String> {
        self.schemas.validate(item, self.root).map_err(|error| faults(&error))
    }
}

fn faults(error: &ValidationError<'_, '_>) -> String {
    let (mut pending, mut faults) = (vec![error], Vec::new());
    while let Some(error) = pending.pop().filter(|_| faults.len() < MAX_FAULTS) {
        // Where any of several schemas would do, no one of their faults is the fault.
        let is_choice = matches!(
            error.kind,
            ErrorKind::AnyOf | ErrorKind::OneOf(_) | ErrorKind::Contains | ErrorKind::MinContains { .. }
        );
        if !error.causes.is_empty() && !is_choice {
            pending.extend(error.causes.iter().rev());
            continue;
        }
        let step = |token: &InstanceToken<'_>| match token {
            InstanceToken::Prop(name) => format!(".{name}"),
            InstanceToken::Item(index) => format!("[{index}]"),
        };
        let path: String = error.instance_location.tokens.iter().map(step).collect();
        let field = path.strip_prefix('.').unwrap_or("the item");
        let rule = match &error.kind {
            ErrorKind::AdditionalProperties { .. } => "additionalProperties",
            other => other.keyword_path().map_or("false", |path| path.keyword),
        };
        let fault = format!("{field} breaks {rule}: {}", error.kind);
        faults.push(fault[..fault.floor_char_boundary(MAX_FAULT_BYTES)].to_owned());
    }
    faults.join("; ")
}
