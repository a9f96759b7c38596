//! Jinja templates: what they see, their limits, and the three things that they render (text, commands, lists).

use std::{cell::Cell, collections::BTreeSet};

use minijinja::{
    Environment, ErrorKind, Value,
    value::{Serde, ValueKind},
};
use serde_json::Value as Json;
use sluice_crds::v1alpha1::MAX_PARTS;
use sluice_model::{
    Object, did_you_mean,
    template::{self, Failure},
};

use crate::{
    jinja::{Syntax, environment},
    marks::Marks,
};

/// The work that one task's templates may do: a unit is an instruction, or 64 bytes made.
pub(crate) const FUEL: u64 = 2_000_000;
/// Every task may have a trial, so each gets little.
const TRIAL_FUEL: u64 = FUEL / 200;
const MAX_RENDERED_BYTES: usize = 16 << 20;
/// Words and values take many times the memory of their text.
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_VALUES: usize = 500_000;
const READS_OUTPUT: &str = "compares, tests or slices what a set block or a macro printed, where values are held \
                            apart from the text; use an expression, as in {% set x = a ~ b %}";
const TOO_MUCH: &str = "renders more than the limit of 16 MiB; pass large data by the name of a file";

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

    /// The words of each line that has any, as a JSON list, which takes a fraction of the memory of separate strings.
    pub(crate) fn commands(&self, source: &str) -> Result<Vec<String>, String> {
        let (text, marks) = self.render(source, Syntax::Shell)?;
        let mut commands = Vec::new();
        for line in joined_lines(&text) {
            let words: Vec<_> = split(&line, marks)?.iter().map(|word| marks.reveal(word)).collect();
            if words.iter().any(|word| !word.is_empty()) {
                commands.push(Json::from(words).to_string());
            }
            if commands.len() > MAX_PARTS as usize {
                return Err(too_many_parts());
            }
        }
        Ok(commands)
    }

    /// Refuses a command that renders, but not as words. Any other fault may be one of made-up variables.
    pub(crate) fn check_quotes(&self, source: &str) -> Result<(), String> {
        self.fuel.set(TRIAL_FUEL);
        let Ok((text, marks)) = self.render(source, Syntax::Shell) else { return Ok(()) };
        joined_lines(&text).try_for_each(|line| split(&line, marks).map(drop))
    }

    /// What the template renders, read as YAML or JSON.
    pub(crate) fn data(&self, source: &str) -> Result<Json, String> {
        let (text, marks) = self.render(source, Syntax::Yaml)?;
        if text.trim().is_empty() {
            return Ok(Json::Array(Vec::new()));
        }
        if text.bytes().filter(|byte| b",[{".contains(byte)).count() > MAX_VALUES {
            return Err(format!("renders more than the limit of {MAX_VALUES} values; give each job fewer arguments"));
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
        let text = self.run(source, syntax, marks, true)?;
        // An operator cannot be taught to see through the marks in what a block or a macro has printed.
        let captures = ["endset", "endmacro", "endfilter", "recursive"].iter().any(|word| source.contains(word));
        if syntax != Syntax::Text && captures && self.run(source, syntax, marks, false)? != marks.reveal(&text) {
            return Err(READS_OUTPUT.to_owned());
        }
        Ok((text, marks))
    }

    fn run(&self, source: &str, syntax: Syntax, marks: Marks, hides: bool) -> Result<String, String> {
        let mut environment = environment(syntax, marks, hides);
        environment.set_fuel(Some(if hides { self.fuel.get() } else { FUEL }));
        let rendered = template::render(&environment, source, &self.variables, syntax.escape());
        let (text, left) = rendered.map_err(|error| self.explain(&error, source))?;
        if hides {
            self.fuel.set(left);
        }
        if text.len() > MAX_RENDERED_BYTES { Err(TOO_MUCH.to_owned()) } else { Ok(text) }
    }

    fn explain(&self, error: &Failure, source: &str) -> String {
        match error.kind {
            ErrorKind::SyntaxError => error.to_string(),
            ErrorKind::OutOfFuel => format!(
                "does more work than the limit of {FUEL} steps for one task's templates, or makes a value past the \
                 limit of 16 MiB; shorten its loops, or do the work in a job and pass on its outputs"
            ),
            kind if kind == ErrorKind::UndefinedError || error.words.contains("undefined") => {
                let paths = variables(source).unwrap_or_default();
                let failed = error.range.clone().and_then(|range| source.get(range)).unwrap_or_default();
                let mut missing: Vec<_> = paths.iter().filter_map(|path| Some((path, self.missing(path)?))).collect();
                missing.sort_by_key(|(path, _)| !failed.contains(path.as_str()) && !path.contains(failed));
                missing.into_iter().next().map_or_else(|| error.words.clone(), |(_, message)| message)
            }
            _ => error.words.clone(),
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
                    _ if path == "run.last_success" => {
                        "; it is only after a CronWorkflow's first success, so give it a default".to_owned()
                    }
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

/// The lines, with each that ends in a backslash joined to the next.
fn joined_lines(text: &str) -> impl Iterator<Item = String> {
    let mut pending = String::new();
    text.lines().chain([""]).filter_map(move |line| {
        pending.push_str(line);
        if line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
            pending.pop();
            return None;
        }
        Some(std::mem::take(&mut pending))
    })
}

fn split(line: &str, marks: Marks) -> Result<Vec<String>, String> {
    if line.len() > MAX_LINE_BYTES {
        return Err("renders a line of more than the limit of 1 MiB; pass large data by the name of a file".to_owned());
    }
    shlex::split(line).ok_or_else(|| {
        format!("renders a line with a quote that is not closed; close it on that line: {}", marks.reveal(line))
    })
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
    let paths = template::variables(source, true).map_err(|failure| failure.to_string())?;
    let is_global = |path: &str| environment.globals().any(|(name, _)| path.split('.').next() == Some(name));
    Ok(paths.into_iter().filter(|path| !is_global(path)).collect())
}

fn reveal(value: Json, marks: Marks) -> Json {
    match value {
        Json::String(text) => marks.reveal(&text).into(),
        Json::Array(items) => items.into_iter().map(|item| reveal(item, marks)).collect(),
        Json::Object(map) => map.into_iter().map(|(key, item)| (marks.reveal(&key), reveal(item, marks))).collect(),
        other => other,
    }
}
