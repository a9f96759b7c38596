//! Finds what a Jinja template reads from outside itself.

use std::{collections::HashSet, sync::LazyLock};

use minijinja::{Environment, Error};
use regex::Regex;

/// Brackets with a colon in them, whose bounds may hold brackets of their own.
static SLICE: LazyLock<Regex> = LazyLock::new(|| {
    let bound = r"(?:[^\[\]]|\[[^\[\]]*\])*";
    Regex::new(&format!(r"\[{bound}:{bound}\]")).expect("the pattern is valid")
});

/// The variables, or with `nested` their paths, such as `tasks.a.outcome`.
pub fn template_variables(source: &str, nested: bool) -> Result<HashSet<String>, Error> {
    let environment = Environment::new();
    let mut used = environment.template_from_str(source)?.undeclared_variables(nested);
    // minijinja does not look into what is sliced, as in `time[:8]`, so look again with each slice as an index.
    let indexed = SLICE.replace_all(source, "[0]");
    used.extend(environment.template_from_str(&indexed).iter().flat_map(|again| again.undeclared_variables(nested)));
    Ok(used)
}
