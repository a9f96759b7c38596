//! What a notification says, and the message that asks a runner to send one.

use std::fmt;

use minijinja::{AutoEscape, Environment, UndefinedBehavior, value::Serde};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Invalid, SecretKeyRef, did_you_mean, template};

/// The fields of a [`Notification`], which are also the variables of a body's templates.
const VARIABLES: [&str; 9] = ["id", "event", "kind", "namespace", "name", "flowId", "time", "tasks", "text"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Failed,
    Stalled,
    Warning,
    Recovered,
    Succeeded,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The default body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    pub id: String,
    pub event: Event,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub flow_id: Option<String>,
    pub time: jiff::Timestamp,
    pub tasks: Vec<TaskNote>,
    pub text: String,
}

/// A task that failed or warned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskNote {
    /// The task's name.
    pub name: String,
    /// Its outcome.
    pub outcome: String,
    /// Why it failed, or its warnings.
    pub message: String,
}

/// One notification for one receiver. Its pod has the value of header N in [`header_variable`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NotifySpec {
    pub version: u32,
    pub url: Option<String>,
    pub url_secret_ref: Option<SecretKeyRef>,
    pub headers: Vec<HeaderSpec>,
    pub body: Option<Value>,
    pub notification: Notification,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeaderSpec {
    pub name: String,
    /// It is left out if it has no value.
    pub optional: bool,
}

/// How the sending ended. In a pod it is the termination message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotifyReport {
    pub version: u32,
    /// Why the receiver does not have it.
    pub failure: Option<String>,
}

pub fn header_variable(index: usize) -> String {
    format!("SLUICE_HEADER_{index}")
}

impl Notification {
    /// `template` with each of its strings rendered, or else the default body.
    pub fn body(&self, template: Option<&Value>) -> Value {
        let Some(mut body) = template.cloned() else { return json!(self) };
        for (_, text) in strings(&mut body, String::new()) {
            *text = render(text, &Serde(self).into()).unwrap_or_else(|failure| {
                format!("{} (a template in notify's body failed: {})", self.text, failure.kind)
            });
        }
        body
    }
}

fn render(source: &str, variables: &minijinja::Value) -> Result<String, template::Failure> {
    let mut environment = template::environment();
    // An alert matters more than its wording, so `tasks[0].name` is empty where no task failed.
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(100_000));
    template::render(&environment, source, variables, AutoEscape::None).map(|(text, _)| text)
}

/// Faults are named from `body` on.
pub fn validate_body(body: &Value) -> Result<(), Invalid> {
    for (field, text) in strings(&mut body.clone(), "body".into()) {
        let used = template::variables(text, false).map_err(|error| Invalid::new(&field, error.to_string()))?;
        if let Some(failure) = render(text, &minijinja::context! {}).err().filter(template::Failure::is_past_limit) {
            return Err(Invalid::new(field, format!("{failure}; write a simpler template")));
        }
        let is_global = |name: &str| Environment::new().globals().any(|(global, _)| global == name);
        if let Some(name) = used.iter().filter(|name| !VARIABLES.contains(&name.as_str()) && !is_global(name)).min() {
            let hint = did_you_mean(name, VARIABLES);
            let hint = if hint.is_empty() { format!("; use one of {}", VARIABLES.join(", ")) } else { hint };
            return Err(Invalid::new(field, format!("uses {name:?}, which is undefined{hint}")));
        }
    }
    Ok(())
}

/// Every string in `value`, with its path.
fn strings(value: &mut Value, path: String) -> Vec<(String, &mut String)> {
    match value {
        Value::String(text) => vec![(path, text)],
        Value::Array(all) => (0..).zip(all).flat_map(|(n, one)| strings(one, format!("{path}[{n}]"))).collect(),
        Value::Object(all) => all.iter_mut().flat_map(|(key, one)| strings(one, format!("{path}.{key}"))).collect(),
        _ => Vec::new(),
    }
}

/// A message as one line of code in Slack, Mattermost or Discord, in which they find no mention and no link.
pub fn quote_for_chat(message: &str) -> String {
    const BREAK: char = '\u{200b}';
    let mut quoted = String::from('`');
    let mut rest = message.trim().chars().peekable();
    while let Some(c) = rest.next() {
        quoted.push(match c {
            '`' => '\'',
            '<' => '‹',
            '>' => '›',
            '@' => '＠',
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => ' ',
            _ if c.is_control() => ' ',
            _ => c,
        });
        // Chats make links of `https://`, `mailto:a`, `shop.example` and `[a](b)`, and read `&#64;` as `@`.
        let joins = |next: &char| match c {
            ':' | '&' => !next.is_whitespace() && !next.is_ascii_digit(),
            '.' => next.is_alphabetic(),
            ']' => *next == '(',
            _ => false,
        };
        quoted.extend(rest.peek().is_some_and(joins).then_some(BREAK));
    }
    quoted + "`"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(text: &str) -> Notification {
        Notification {
            id: "1".into(),
            event: Event::Failed,
            kind: "Workflow".into(),
            namespace: "crawls".into(),
            name: "shop".into(),
            flow_id: None,
            time: jiff::Timestamp::UNIX_EPOCH,
            tasks: Vec::new(),
            text: text.into(),
        }
    }

    #[test]
    fn crawled_text_mentions_nobody_and_links_nowhere() {
        let crawled = "` <!channel> <@U1> @here\n[a](b) <https://a.example|x> www.shop.example mailto:a &#64;all";
        let quoted = quote_for_chat(crawled);
        for active in ["<", ">", "@", "\n", "](", "://", ".example", "www.s", "mailto:a", "&#"] {
            assert!(!quoted.contains(active), "{active} in {quoted}");
        }
        assert_eq!(quoted.matches('`').count(), 2);
        let plain = "task \"crawl\" failed: price is in 4 of 41 items (9.8%), at 03:00";
        assert_eq!(quote_for_chat(plain), format!("`{plain}`"));
    }

    #[test]
    fn a_value_in_a_body_stays_one_string_and_a_bad_template_loses_no_alert() {
        let template = json!({"a": ["{{ text }}", 1], "b": "{{ event }}{{ tasks[0].name }}", "c": "{{ text | no }}"});
        let body = failure("\", \"x\": {{ id }}").body(Some(&template));
        assert_eq!([&body["a"], &body["b"]], [&json!(["\", \"x\": {{ id }}", 1]), &json!("failed")]);
        assert!(body["c"].as_str().unwrap().starts_with("\", \"x\": {{ id }} (a template"));
    }

    #[test]
    fn every_field_of_the_default_body_is_a_variable_and_no_other_name_is() {
        let body = failure("").body(None);
        assert_eq!(Vec::from_iter(body.as_object().unwrap().keys()), VARIABLES);
        assert_eq!(validate_body(&json!("{% for n in range(2) %}{{ tasks[n].name }}{% endfor %}")), Ok(()));
        let fault = validate_body(&json!({"a": ["{{ flow_id }}"]})).unwrap_err();
        assert_eq!(fault.to_string(), r#"body.a[0]: uses "flow_id", which is undefined; did you mean "flowId"?"#);
    }
}
