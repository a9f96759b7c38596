//! Jinja templates, within limits that hold for every one of them: of source, of work and of the size of a value.
//!
//! The engine counts instructions and the bytes that it makes. It does not count what a lazy or a shared list stands for,
//! so `rewrite` has each such value go through `measure` when it is made and before it is walked.

mod measure;
mod rewrite;
mod variables;

#[cfg(test)]
mod tests;

use std::{fmt, ops::Range, sync::LazyLock};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value,
    machinery::{self, CodeGenerator, Token},
    syntax::SyntaxConfig,
    value::{Rest, ValueOrKwargs},
};

pub use self::{
    measure::{MAX_DEPTH, MAX_JSON_INDENT, too_deep},
    variables::variables,
};
use crate::stack::on_large_stack;

const MAX_SOURCE_BYTES: usize = 128 << 10;
const MAX_TAG_BYTES: u32 = 16 << 10;
/// The work that a file's name or a Redis key may take.
const NAME_FUEL: u64 = 20_000;

const NAME: &str = "<string>";

/// What every template has. It needs fuel, and is for [`render`]: the engine's own ways to render skip the limits.
pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_recursion_limit(100);
    environment.add_filter("strftime", crate::strftime);
    // A namespace can be made to hold itself, and the engine follows such a loop until the process dies. debug() prints
    // every variable before anything is counted.
    for (name, way_out) in [
        ("namespace", "use loop.index, or filters such as sum, map and selectattr"),
        ("debug", "print a value with the filter tojson"),
    ] {
        environment.add_function(name, move |_: Rest<ValueOrKwargs>| -> Result<Value, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, format!("{name}() is not available; {way_out}")))
        });
    }
    measure::add_to(&mut environment);
    environment
}

/// Gives the text, and the fuel that is left.
pub fn render(
    environment: &Environment<'_>,
    source: &str,
    variables: &Value,
    escape: AutoEscape,
) -> Result<(String, u64), Failure> {
    within_limits(source, || {
        let mut generator = CodeGenerator::new(NAME, source);
        generator.compile_stmt(&rewrite::statement(&machinery::parse(source, NAME, environment.syntax().clone())?));
        let ((instructions, blocks), mut text) = (generator.finish(), String::new());
        let mut output = machinery::make_string_output(&mut text);
        let (_, state) = machinery::eval(environment, &instructions, variables.clone(), &blocks, &mut output, escape)?;
        let left = state.fuel_levels().map_or(0, |(_, left)| left);
        Ok((text, left))
    })
}

/// Renders one of an issuer's small templates, such as a file's name or a Redis key.
pub fn render_name(source: &str, variables: &Value) -> Result<String, Failure> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = environment();
        environment.set_fuel(Some(NAME_FUEL));
        environment
    });
    render(&ENVIRONMENT, source, variables, AutoEscape::None).map(|(text, _)| text).map_err(|mut failure| {
        if failure.kind == ErrorKind::OutOfFuel {
            failure.words = format!("does more work than the limit of {NAME_FUEL} steps");
        }
        failure
    })
}

/// The engine recurses once for each link of a chain such as `a + b + c`, so all but the shortest get a stack of their own.
fn within_limits<T: Send>(source: &str, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Failure> {
    let refusal = |words: &str| Failure { kind: ErrorKind::InvalidOperation, words: words.to_owned(), range: None };
    if source.len() > MAX_SOURCE_BYTES {
        return Err(refusal("is a template of more than the limit of 128 KiB; loop over a list in parameters"));
    }
    // Its time grows with the square of a chain's length.
    if source.len() > MAX_TAG_BYTES as usize && has_long_tag(source) {
        return Err(refusal("has a tag of more than the limit of 16 KiB; move its data to parameters"));
    }
    let work = || work().map_err(|error| Failure::new(&error));
    if source.len() < 256 && !["macro", "recursive", "block", "call"].iter().any(|word| source.contains(word)) {
        return work();
    }
    on_large_stack(work).map_err(|cause| refusal(&format!("could not be rendered: {cause}")))?
}

fn has_long_tag(source: &str) -> bool {
    let mut start = 0;
    machinery::tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok).any(|(token, span)| {
        match token {
            Token::VariableStart | Token::BlockStart => start = span.start_offset,
            Token::TemplateData(_) | Token::VariableEnd | Token::BlockEnd => start = span.end_offset,
            _ => {}
        }
        span.end_offset.saturating_sub(start) > MAX_TAG_BYTES
    })
}

/// The engine's error without the template's values, which may be too deep to drop on an ordinary stack.
#[derive(Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub words: String,
    /// Where in the source it is.
    pub range: Option<Range<usize>>,
}

impl Failure {
    fn new(error: &Error) -> Self {
        let detail = error.detail().map_or_else(String::new, |detail| format!(": {detail}"));
        let line = error.line().map_or_else(String::new, |line| format!(" (line {line})"));
        Self { kind: error.kind(), words: format!("{}{detail}{line}", error.kind()), range: error.range() }
    }

    /// Whether it went past a limit, which other variables would hardly change.
    pub fn is_past_limit(&self) -> bool {
        self.kind == ErrorKind::OutOfFuel || ["limit", "not available"].iter().any(|word| self.words.contains(word))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ErrorKind::SyntaxError => {
                write!(out, "is not a Jinja template: {}; put braces that are plain text in {{% raw %}}", self.words)
            }
            _ => out.write_str(&self.words),
        }
    }
}
