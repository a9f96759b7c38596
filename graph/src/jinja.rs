//! The Jinja engine, set up so that every value that it prints stays data.

use std::fmt::Write as _;

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, HtmlEscape, State, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Kwargs, ValueKind},
};

use crate::{marks::Marks, methods};

const MAX_DEPTH: usize = 64;

/// What the rendered text is parsed as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Text,
    Shell,
    Yaml,
}

pub(crate) fn environment(syntax: Syntax, marks: Marks) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // It names the undefined value in an error, and is off by default in a release build.
    environment.set_debug(true);
    environment.set_recursion_limit(100);
    // A namespace can be made to hold itself, and the engine follows such a loop until the process dies.
    environment.add_function("namespace", |_: Kwargs| -> Result<Value, Error> {
        let way_out = "namespace() is not available; use loop.index, or filters such as sum, map and selectattr";
        Err(Error::new(ErrorKind::InvalidOperation, way_out))
    });
    environment.set_unknown_method_callback(methods::call);
    if let Ok(config) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(config);
    }
    environment.set_formatter(move |output, state, value| {
        charge_for(value, state, 0)?;
        Ok(output.write_str(&print(value, syntax, marks)?)?)
    });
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
        environment.add_filter("tojson", move |state: &State<'_, '_>, value: Value, options: Kwargs| {
            charge_for(&value, state, 0)?;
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

/// Pays for a value before it is printed. A lazy or shared list may be far larger than the fuel that made it.
fn charge_for(value: &Value, state: &State<'_, '_>, depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorKind::InvalidOperation, "a value is nested past the limit of 64 levels"));
    }
    state.consume_fuel(1 + value.as_str().map_or(0, str::len) as u64 / 64)?;
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.try_for_each(|item| charge_for(&item, state, depth + 1))
        }
        ValueKind::Map => value.try_iter()?.try_for_each(|key| {
            charge_for(&key, state, depth + 1)?;
            charge_for(&value.get_item(&key)?, state, depth + 1)
        }),
        _ if value.is_undefined() && depth > 0 => Err(Error::from(ErrorKind::UndefinedError)),
        _ => Ok(()),
    }
}
