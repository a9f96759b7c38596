//! Jinja templates: what they see, their limits, and the three things that they render (text, commands, lists).

use std::{cell::Cell, collections::BTreeSet, fmt::Write as _};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, HtmlEscape, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Kwargs, Serde, ValueKind},
};
use serde_json::Value as Json;
use sluice_crds::{MAX_PARTS, Object, did_you_mean};

use crate::{marks::Marks, methods};

/// The work that one task's templates may do: a unit is an instruction, or 64 bytes made.
pub(crate) const FUEL: u64 = 2_000_000;
const MAX_RENDERED_BYTES: usize = 16 << 20;

/// What the rendered text is parsed as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Text,
    Shell,
    Yaml,
}

/// The variables that one task's templates see, and the fuel that they have left. Errors are a cause and a way out.
pub(crate) struct Scope {
    variables: Value,
    names: Vec<String>,
    as_json: String,
    fuel: Cell<u64>,
}

impl Scope {
    pub(crate) fn new(variables: &Object) -> Self {
        Self {
            variables: Value::from(Serde(variables)),
            names: variables.keys().cloned().collect(),
            as_json: serde_json::to_string(variables).unwrap_or_default(),
            fuel: Cell::new(FUEL),
        }
    }

    /// Gives the next task its own fuel, and tells how much the last one used.
    pub(crate) fn refuel(&self) -> u64 {
        FUEL - self.fuel.replace(FUEL)
    }

    pub(crate) fn text(&self, source: &str) -> Result<String, String> {
        self.render(source, Syntax::Text).map(|(text, _)| text)
    }

    /// The words of each line that has any.
    pub(crate) fn commands(&self, source: &str) -> Result<Vec<Vec<String>>, String> {
        let (text, marks) = self.render(source, Syntax::Shell)?;
        let mut commands = Vec::new();
        let mut pending = String::new();
        for line in text.lines().chain([""]) {
            pending.push_str(line);
            if line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
                pending.pop();
                continue;
            }
            let words = shlex::split(&pending).ok_or_else(|| {
                format!("renders a line with a quote that is not closed; close it on that line: {}", marks.reveal(line))
            })?;
            pending.clear();
            let words: Vec<_> = words.iter().map(|word| marks.reveal(word)).collect();
            if words.iter().any(|word| !word.is_empty()) {
                commands.push(words);
            }
            if commands.len() > MAX_PARTS as usize {
                return Err(too_many_parts());
            }
        }
        Ok(commands)
    }

    /// What the template renders, read as YAML or JSON.
    pub(crate) fn data(&self, source: &str) -> Result<Json, String> {
        let (text, marks) = self.render(source, Syntax::Yaml)?;
        if text.trim().is_empty() {
            return Ok(Json::Array(Vec::new()));
        }
        let parsed = serde_json::from_str(&text).or_else(|_| serde_saphyr::from_str(&text)).map_err(|error| {
            let error = marks.reveal(&error.to_string());
            format!("renders neither JSON nor YAML: {}", error.lines().next().unwrap_or_default())
        })?;
        Ok(reveal(parsed, marks))
    }

    fn render(&self, source: &str, syntax: Syntax) -> Result<(String, Marks), String> {
        let marks = Marks::unused_in(&[source, &self.as_json])
            .ok_or("sees text with characters from every private-use block of Unicode; remove some")?;
        if !source.contains('{') {
            return Ok((source.to_owned(), marks));
        }
        let mut environment = environment(syntax, marks);
        environment.set_fuel(Some(self.fuel.get()));
        let template = environment.template_from_str(source).map_err(|error| not_jinja(&error))?;
        let rendered =
            template.render_captured(self.variables.clone()).map_err(|error| self.explain(&error, source))?;
        self.fuel.set(rendered.state().fuel_levels().map_or(0, |(_, left)| left));
        if rendered.output().len() > MAX_RENDERED_BYTES {
            return Err("renders more than the limit of 16 MiB; pass large data by the name of a file".to_owned());
        }
        Ok((rendered.into_output(), marks))
    }

    fn explain(&self, error: &Error, source: &str) -> String {
        match error.kind() {
            ErrorKind::OutOfFuel => format!(
                "does more work than the limit of {FUEL} steps for one task's templates; shorten its loops, or do \
                 the work in a job and pass on its outputs"
            ),
            ErrorKind::UndefinedError => {
                let paths = variables(source).unwrap_or_default();
                let failed = error.range().and_then(|range| source.get(range)).unwrap_or_default();
                let mut missing: Vec<_> = paths.iter().filter_map(|path| Some((path, self.missing(path)?))).collect();
                missing.sort_by_key(|(path, _)| !failed.contains(path.as_str()) && !path.contains(failed));
                missing.into_iter().next().map_or_else(|| describe(error), |(_, message)| message)
            }
            _ => describe(error),
        }
    }

    /// Why a path such as `tasks.a.outputs.x` leads nowhere, if it does.
    pub(crate) fn missing(&self, path: &str) -> Option<String> {
        let (mut value, mut end) = (self.variables.clone(), 0);
        for segment in path.split('.') {
            let next = value.get_attr(segment).ok()?;
            if next.is_undefined() {
                let known: Vec<_> = match end {
                    0 => self.names.clone(),
                    _ if value.kind() == ValueKind::Map => value.try_iter().ok()?.map(|key| key.to_string()).collect(),
                    _ => return None,
                };
                let way_out = match did_you_mean(segment, known.iter().map(String::as_str)) {
                    hint if !hint.is_empty() => hint,
                    _ if end == 0 => "; add it to parameters, or give it a default".to_owned(),
                    _ if &path[..end] == "tasks." => "; only tasks that ended before this one started are".to_owned(),
                    _ => format!("; {} has only [{}]", &path[..end - 1], known.join(", ")),
                };
                return Some(format!("uses {:?}, which is not defined{way_out}", &path[..end + segment.len()]));
            }
            (value, end) = (next, end + segment.len() + 1);
        }
        None
    }
}

pub(crate) fn too_many_parts() -> String {
    format!("makes more than the limit of {MAX_PARTS} parts; give each part more of the work")
}

/// The paths that a template reads from outside itself, such as `shards` and `tasks.a.outcome`.
pub(crate) fn variables(source: &str) -> Result<BTreeSet<String>, String> {
    if !source.contains('{') {
        return Ok(BTreeSet::new());
    }
    let environment = Environment::new();
    let template = environment.template_from_str(source).map_err(|error| not_jinja(&error))?;
    let is_global = |path: &str| environment.globals().any(|(name, _)| path.split('.').next() == Some(name));
    Ok(template.undeclared_variables(true).into_iter().filter(|path| !is_global(path)).collect())
}

fn not_jinja(error: &Error) -> String {
    format!("is not a Jinja template: {}; put braces that are plain text in {{% raw %}}", describe(error))
}

fn describe(error: &Error) -> String {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
    error.line().map_or_else(|| cause.clone(), |line| format!("{cause} (line {line})"))
}

fn reveal(value: Json, marks: Marks) -> Json {
    match value {
        Json::String(text) => marks.reveal(&text).into(),
        Json::Array(items) => items.into_iter().map(|item| reveal(item, marks)).collect(),
        Json::Object(map) => map.into_iter().map(|(key, item)| (marks.reveal(&key), reveal(item, marks))).collect(),
        other => other,
    }
}

fn environment(syntax: Syntax, marks: Marks) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_recursion_limit(100);
    environment.set_unknown_method_callback(methods::call);
    if let Ok(config) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(config);
    }
    environment.set_formatter(move |output, _, value| Ok(output.write_str(&print(value, syntax, marks)?)?));
    if syntax == Syntax::Text {
        return environment;
    }

    // With escaping on, only the output of macros and set blocks is "safe": the template's own text, with its values
    // already hidden. No filter may call anything else so, and those that encode text must see the real characters.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("data".into()));
    let plain = move |value: Value| value.as_str().map_or_else(|| value.clone(), |text| marks.reveal(text).into());
    environment.add_filter("safe", |value: Value| value);
    for name in ["e", "escape"] {
        environment.add_filter(name, move |text: String| HtmlEscape(&marks.reveal(&text)).to_string());
    }
    environment.add_filter("urlencode", move |value: Value| minijinja::filters::urlencode(&plain(value)));
    if syntax == Syntax::Shell {
        environment.add_filter("tojson", move |value: Value, options: Kwargs| {
            if value.is_undefined() {
                return Err(Error::from(ErrorKind::UndefinedError));
            }
            minijinja::filters::tojson(&plain(value), None, options).map(|json| json.to_string())
        });
    }
    environment
}

fn print(value: &Value, syntax: Syntax, marks: Marks) -> Result<String, Error> {
    let collection = matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::Iterable);
    let mut text = String::new();
    if collection || (syntax == Syntax::Yaml && matches!(value.kind(), ValueKind::None | ValueKind::Bool)) {
        text = serde_json::to_string(value).map_err(|e| Error::new(ErrorKind::BadSerialization, e.to_string()))?;
    } else {
        write!(text, "{value}")?;
    }
    Ok(match syntax {
        // The undefined value that gets here is an inline `if` with no `else`, which prints nothing.
        _ if value.is_safe() || value.is_undefined() => text,
        Syntax::Shell if text.is_empty() => marks.nothing().into(),
        Syntax::Shell => marks.hide(&text, |c| c.is_whitespace() || "'\"\\#".contains(c)),
        // The first mark keeps a string such as 007 or true from being read as another type.
        Syntax::Yaml if value.kind() == ValueKind::String => {
            format!("{}{}", marks.nothing(), marks.hide(&text, |c| !c.is_alphanumeric()))
        }
        Syntax::Yaml | Syntax::Text => text,
    })
}
