//! The words in a template's tags, for what can be checked before it is rendered. The engine keeps its parse private.

use std::sync::LazyLock;

use minijinja::Environment;
use regex::Regex;

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

/// A comment, a raw block, or a tag with its inside.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw";
    Regex::new(&format!(r"(?s)\{{#.*?#\}}|{raw}|\{{[{{%]((?:{STRING}|.)*?)[}}%]\}}")).expect("the pattern is valid")
});

/// A string, or a word: a bar, or a path such as `tasks["a-1"].outcome`.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r#"(?s){STRING}|(\||\w+(?:\.\w+|\[["'][\w-]+["']\])*)"#)).expect("the pattern is valid")
});

pub(crate) struct Tags(Vec<Tag>);

struct Tag {
    /// Paths are written with dots alone, and the start of a filter block as a bar.
    words: Vec<String>,
    /// It, or an `if` around it, tests whether something is defined or gives it a default.
    guarded: bool,
    /// Some of it may not be evaluated.
    conditional: bool,
}

impl Tags {
    pub(crate) fn new(source: &str) -> Self {
        let mut tags = Vec::new();
        // For each open `if`, whether its conditions so far have a guard.
        let mut branches = Vec::new();
        for tag in TAG.captures_iter(source) {
            let Some(inside) = tag.get(1).map(|inside| inside.as_str()) else { continue };
            let words = WORD.captures_iter(inside).filter_map(|found| found.get(1));
            let mut words: Vec<_> =
                words.map(|word| word.as_str().replace('[', ".").replace(['"', '\'', ']'], "")).collect();
            let guards = filters(&words).any(|name| matches!(name, "default" | "d"))
                || tests(&words).any(|name| matches!(name, "defined" | "undefined"));
            match words.first().filter(|_| tag[0].starts_with("{%")).map(String::as_str) {
                Some("if") => branches.push(guards),
                Some("elif") => branches.last_mut().into_iter().for_each(|guarded| *guarded |= guards),
                Some("endif") => _ = branches.pop(),
                Some("filter") => words[0] = "|".to_owned(),
                _ => {}
            }
            let conditional = !branches.is_empty() || words.iter().any(|word| matches!(&**word, "if" | "and" | "or"));
            tags.push(Tag { words, guarded: guards || branches.contains(&true), conditional });
        }
        Self(tags)
    }

    /// The first filter or test that does not exist, as `filter "uper"`.
    pub(crate) fn unknown_callable(&self) -> Option<String> {
        let mut environment = Environment::new();
        environment.add_filter("strftime", sluice_model::strftime);
        let mut state = environment.empty_state();
        let named = self.0.iter().flat_map(|Tag { words, .. }| {
            filters(words).map(|name| ("filter", name)).chain(tests(words).map(|name| ("test", name)))
        });
        let mut unknown = named.filter(|(kind, name)| matches!(state.perform_test(kind, &[(*name).into()]), Ok(false)));
        unknown.next().map(|(kind, name)| format!("{kind} {name:?}"))
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|tag| &tag.words).map(String::as_str)
    }

    /// Whether the template reads `path` with no guard.
    pub(crate) fn is_unguarded(&self, path: &str) -> bool {
        self.reading(path).any(|tag| !tag.guarded)
    }

    /// Whether the template reads `path` with no guard, and under no condition.
    pub(crate) fn is_certain(&self, path: &str) -> bool {
        self.reading(path).any(|tag| !tag.guarded && !tag.conditional)
    }

    fn reading(&self, path: &str) -> impl Iterator<Item = &Tag> {
        self.0.iter().filter(move |tag| tag.words.iter().any(|word| word == path))
    }
}

fn filters(words: &[String]) -> impl Iterator<Item = &str> {
    words.windows(2).filter(|pair| pair[0] == "|").map(|pair| pair[1].as_str())
}

fn tests(words: &[String]) -> impl Iterator<Item = &str> {
    let rests = words.split(|word| word == "is").skip(1);
    rests.filter_map(|rest| rest.iter().map(String::as_str).find(|word| *word != "not"))
}
