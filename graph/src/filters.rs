//! The engine's filters that make text, wrapped so that they use fuel before they work and see hidden characters.

use std::sync::LazyLock;

use minijinja::{
    Environment, Error, ErrorKind, State, Value,
    value::{Kwargs, Rest, ValueKind, ValueOrKwargs},
};
use sluice_model::template::{MAX_DEPTH, MAX_JSON_INDENT, too_deep};

use crate::{jinja::Syntax, marks::Marks, template::FUEL};

/// Their result is a value, whatever they were given.
const MAKE_A_VALUE: [&str; 14] = [
    "capitalize",
    "e",
    "escape",
    "float",
    "format",
    "int",
    "join",
    "lines",
    "pprint",
    "replace",
    "split",
    "title",
    "tojson",
    "urlencode",
];
/// What they make of a macro's or a set block's output is still the template's own text, with its words and lines.
const KEEP_WORDS: [&str; 5] = ["indent", "lower", "string", "trim", "upper"];

/// The engine gives no way to call a filter that has been replaced, except in another environment.
static BUILT_IN: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = sluice_model::template::environment();
    environment.set_fuel(Some(FUEL));
    environment
});

pub(crate) fn add(environment: &mut Environment<'static>, syntax: Syntax, marks: Marks) {
    for name in MAKE_A_VALUE.into_iter().chain(KEEP_WORDS) {
        environment.add_filter(name, move |state: &mut State<'_, '_>, args: Rest<ValueOrKwargs>| {
            apply(name, &args.into_values(), state, syntax, marks)
        });
    }
    environment.add_filter("safe", |value: Value| value);
    for name in ["length", "count"] {
        environment.add_filter(name, move |state: &State<'_, '_>, value: Value| {
            built_in(name, &[value.as_str().map_or_else(|| value.clone(), |text| marks.reveal(text).into())], state)
        });
    }
}

fn apply(name: &str, args: &[Value], state: &mut State<'_, '_>, syntax: Syntax, marks: Marks) -> Result<Value, Error> {
    args.iter().try_for_each(|value| charge_for(value, state))?;
    let option = |key: &str, place: usize| match args.last().filter(|last| last.is_kwargs()) {
        Some(options) if args.len() <= place + 1 => options.get_attr(key).ok().filter(|value| !value.is_undefined()),
        _ => args.get(place).cloned(),
    };
    match (name, args) {
        (_, [value, ..]) if value.is_undefined() && matches!(name, "tojson" | "pprint" | "urlencode") => {
            return Err(Error::from(ErrorKind::UndefinedError));
        }
        ("format", _) if args.iter().any(Value::is_undefined) => return Err(Error::from(ErrorKind::UndefinedError)),
        ("join", [items, ..]) => {
            if let Some(attribute) = option("attribute", 2).filter(|attribute| !attribute.is_none()) {
                let options = Kwargs::from_iter([("attribute", attribute)]);
                charge_for(&state.apply_filter("map", &[items.clone(), options.into()])?, state)?;
            }
        }
        ("trim", [text]) if text.is_safe() => {
            return Ok(Value::from_safe_string(marks.trim(text.as_str().unwrap_or_default())));
        }
        _ => {}
    }
    if KEEP_WORDS.contains(&name) {
        return built_in(name, args, state);
    }
    let args = args.iter().map(|value| reveal(value, marks)).collect::<Result<Vec<_>, _>>()?;
    let made = built_in(name, &args, state)?;
    // JSON is YAML as it stands. No other result may pass for the template's own text.
    let is_data = made.is_safe() && (name, syntax) != ("tojson", Syntax::Yaml);
    Ok(if is_data { made.to_string().into() } else { made })
}

fn built_in(name: &str, args: &[Value], state: &State<'_, '_>) -> Result<Value, Error> {
    let mut inner = BUILT_IN.empty_state();
    let made = inner.apply_filter(name, args)?;
    state.consume_fuel(inner.fuel_levels().map_or(0, |(used, _)| used))?;
    Ok(made)
}

/// The value with the real characters in each of its strings. The caller charges fuel for it first.
pub(crate) fn reveal(value: &Value, marks: Marks) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::String => Ok(marks.reveal(value.as_str().unwrap_or_default()).into()),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| reveal(&item, marks)).collect(),
        ValueKind::Map if !value.is_kwargs() => {
            let pair = |key: Value| Ok((reveal(&key, marks)?, reveal(&value.get_item(&key)?, marks)?));
            Ok(Value::from_pairs(value.try_iter()?.map(pair).collect::<Result<Vec<_>, Error>>()?))
        }
        _ => Ok(value.clone()),
    }
}

/// Uses fuel for a value before it is made into text. A lazy or shared list may be far larger than the fuel that made it.
pub(crate) fn charge_for(value: &Value, state: &State<'_, '_>) -> Result<(), Error> {
    charge_at(0, value, state)
}

fn charge_at(depth: u64, value: &Value, state: &State<'_, '_>) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let bytes = value.as_str().map_or(0, str::len) as u64 + depth * MAX_JSON_INDENT;
    state.consume_fuel(1 + bytes / 64)?;
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.try_for_each(|item| charge_at(depth + 1, &item, state))
        }
        ValueKind::Map => value.try_iter()?.try_for_each(|key| {
            charge_at(depth + 1, &key, state)?;
            charge_at(depth + 1, &value.get_item(&key)?, state)
        }),
        _ if value.is_undefined() && depth > 0 => Err(Error::from(ErrorKind::UndefinedError)),
        _ => Ok(()),
    }
}
