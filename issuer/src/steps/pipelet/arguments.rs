//! What a pipelet says of itself, and the check of its config against that.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;
use sluice_model::{Invalid, Object, did_you_mean};

/// The reply to `describe`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub description: String,
    pub arguments: Vec<Argument>,
    /// Whether a call may hold several items.
    pub(super) batches: bool,
    /// Whether it wants `start_input` and `end_input`.
    pub(super) inputs: bool,
    /// Whether it starts calls in order, `threads` at a time, however many it is sent.
    pub(super) queues: bool,
}

impl Default for Description {
    fn default() -> Self {
        Self { description: String::new(), arguments: Vec::new(), batches: true, inputs: false, queues: false }
    }
}

/// An entry of `getArguments()`. Squirro's have further keys, which only shape its forms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(default, deserialize_with = "if_it_fits")]
    pub display_label: Option<String>,
    pub default: Option<Value>,
    #[serde(default, deserialize_with = "if_it_fits")]
    pub help: Option<String>,
    #[serde(default, deserialize_with = "if_it_fits")]
    pub syntax: Option<String>,
    #[serde(default, deserialize_with = "if_it_fits")]
    pub advanced: Option<bool>,
    required: Option<bool>,
}

/// What is only shown to people is no reason to refuse a pipelet that Squirro runs.
fn if_it_fits<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(from)?).ok())
}

impl Argument {
    pub fn is_password(&self) -> bool {
        self.kind.as_deref() == Some("password")
    }

    /// Whether a manifest has to give it.
    pub fn is_required(&self) -> bool {
        self.required == Some(true) && self.default.is_none()
    }

    /// Its type as JSON Schema names it. One of an unknown type takes any value.
    pub fn json_type(&self) -> Option<&'static str> {
        match self.kind.as_deref()? {
            "bool" => Some("boolean"),
            "int" => Some("integer"),
            "float" => Some("number"),
            "string" | "str" | "code" | "password" => Some("string"),
            _ => None,
        }
    }

    /// What to write instead, if the value does not fit. The value is never quoted: it may be a secret.
    fn misfit(&self, value: &Value) -> Option<&'static str> {
        match self.json_type()? {
            "boolean" => (!value.is_boolean()).then_some("is not a bool; write true or false, without quotes"),
            "integer" => (!value.is_i64() && !value.is_u64()).then_some("is not an int; write one without quotes"),
            "number" => (!value.is_number()).then_some("is not a number; write one without quotes"),
            _ => (!value.is_string()).then_some("is not a string; put it in quotes"),
        }
    }
}

impl Description {
    /// Leaves out the defaults of passwords.
    pub(super) fn without_passwords(mut self) -> Self {
        for hidden in self.arguments.iter_mut().filter(|argument| argument.is_password()) {
            (hidden.required, hidden.default) = (Some(hidden.is_required()), None);
        }
        self
    }

    /// The config that the pipelet gets: the manifest's, its secrets, and the defaults.
    pub(super) fn configure(&self, given: &Object, secrets: &BTreeMap<String, String>) -> Result<Object, Invalid> {
        let find = |name: &str| self.arguments.iter().find(|argument| argument.name == name);
        let from_secret = |(name, text): (&String, &String)| {
            let is_text = find(name).and_then(Argument::json_type).is_none_or(|kind| kind == "string");
            let parsed = (!is_text).then(|| serde_json::from_str(text).ok()).flatten();
            ("secrets", name.clone(), parsed.unwrap_or_else(|| text.as_str().into()))
        };
        let plain = given.iter().map(|(name, value)| ("config", name.clone(), value.clone()));
        let mut config = Object::new();
        for (place, name, value) in plain.chain(secrets.iter().map(from_secret)) {
            let invalid = |message: String| Invalid::new(format!("{place}.{name}"), message);
            match find(&name) {
                Some(_) if value.is_null() => continue,
                Some(argument) => argument.misfit(&value).map_or(Ok(()), |message| Err(invalid(message.into())))?,
                None if self.arguments.is_empty() => {}
                None => {
                    let names = || self.arguments.iter().map(|argument| argument.name.as_str());
                    let (known, hint) = (names().collect::<Vec<_>>().join(", "), did_you_mean(&name, names()));
                    return Err(invalid(format!("is not among the pipelet's arguments, which are {known}{hint}")));
                }
            }
            config.insert(name, value);
        }
        for argument in &self.arguments {
            if config.contains_key(&argument.name) {
                continue;
            }
            if argument.is_required() {
                let place = if argument.is_password() { "secrets" } else { "config" };
                let message = "is missing; the pipelet requires it, and it has no default";
                return Err(Invalid::new(format!("{place}.{}", argument.name), message));
            }
            config.extend(argument.default.clone().map(|default| (argument.name.clone(), default)));
        }
        Ok(config)
    }
}
