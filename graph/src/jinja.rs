//! The Jinja engine, set up so that every value that it prints stays data.

use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value, syntax::SyntaxConfig, value::ValueKind};

use crate::{
    filters::{self, charge_for, reveal},
    marks::Marks,
    methods,
};

/// What the rendered text is parsed as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Text,
    Shell,
    Yaml,
}

/// Unless it `hides`, it prints values as they are, and what it renders must not be parsed.
pub(crate) fn environment(syntax: Syntax, marks: Marks, hides: bool) -> Environment<'static> {
    let mut environment = sluice_model::template::environment();
    // It names the undefined value in an error, and is off by default in a release build.
    environment.set_debug(true);
    environment.set_unknown_method_callback(methods::call);
    if let Ok(config) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(config);
    }
    environment.set_formatter(move |output, state, value| {
        charge_for(value, state)?;
        let text = print(value, syntax, marks)?;
        Ok(output.write_str(&if hides { hide(value, text, syntax, marks) } else { text })?)
    });
    environment.add_filter("strftime", move |time: &str, format: &str| {
        sluice_model::strftime(&marks.reveal(time), &marks.reveal(format))
    });
    filters::add(&mut environment, syntax, marks);
    environment
}

impl Syntax {
    /// With escaping on, only the output of macros and set blocks is "safe": the template's own text, with its values
    /// already hidden.
    pub(crate) fn escape(self) -> AutoEscape {
        if self == Self::Text { AutoEscape::None } else { AutoEscape::Custom("data".into()) }
    }
}

fn print(value: &Value, syntax: Syntax, marks: Marks) -> Result<String, Error> {
    let collection = matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::Iterable);
    if collection || (syntax == Syntax::Yaml && matches!(value.kind(), ValueKind::None | ValueKind::Bool)) {
        let json = serde_json::to_string(&reveal(value, marks)?);
        return json.map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()));
    }
    Ok(value.to_string())
}

fn hide(value: &Value, text: String, syntax: Syntax, marks: Marks) -> String {
    match syntax {
        // The undefined value that gets here is an inline `if` with no `else`, which prints nothing.
        _ if value.is_safe() || value.is_undefined() => text,
        Syntax::Shell if text.is_empty() => marks.nothing().into(),
        Syntax::Shell => marks.hide(&text, |c| c.is_whitespace() || "'\"\\#".contains(c)),
        // The first mark keeps a string such as 007 or true from being read as another type.
        Syntax::Yaml if value.kind() == ValueKind::String => {
            format!("{}{}", marks.nothing(), marks.hide(&text, |c| !c.is_alphanumeric()))
        }
        Syntax::Yaml | Syntax::Text => text,
    }
}
