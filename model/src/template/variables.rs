//! Finds what a Jinja template reads from outside itself.

use std::{collections::HashSet, sync::LazyLock};

use minijinja::{
    Environment,
    machinery::{self, Token},
    syntax::SyntaxConfig,
};
use regex::Regex;

use super::{Failure, NAME, within_limits};

/// Brackets with a colon in them, whose bounds may hold brackets of their own.
static SLICE: LazyLock<Regex> = LazyLock::new(|| {
    let bound = r"(?:[^\[\]]|\[[^\[\]]*\])*";
    Regex::new(&format!(r"\[{bound}:{bound}\]")).expect("the pattern is valid")
});

/// The variables, or with `nested` their paths, such as `tasks.a.outcome`.
pub fn variables(source: &str, nested: bool) -> Result<HashSet<String>, Failure> {
    within_limits(source, || {
        let environment = Environment::new();
        let find = |source: &str| -> Result<_, minijinja::Error> {
            machinery::parse(source, NAME, SyntaxConfig::default())?;
            Ok(environment.template_from_str(&without_products(source))?.undeclared_variables(nested))
        };
        let mut used = find(source)?;
        // minijinja does not look into what is sliced, as in `time[:8]`, so look again with each slice as an index.
        used.extend(find(&SLICE.replace_all(source, "[0]")).unwrap_or_default());
        Ok(used)
    })
}

/// Compiling works out constants with no limit, and `[1] * 99999999 ~ ''` is one. Only a product can outgrow its source,
/// so each becomes a quotient, which reads the same variables.
fn without_products(source: &str) -> String {
    let (mut text, mut starts_argument) = (source.to_owned(), false);
    for (token, span) in machinery::tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok) {
        if matches!(token, Token::Mul) && !starts_argument {
            text.replace_range(span.start_offset as usize..span.end_offset as usize, "/");
        }
        starts_argument = matches!(token, Token::ParenOpen | Token::Comma);
    }
    text
}
