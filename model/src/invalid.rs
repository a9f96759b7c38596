//! Why a manifest is refused, in the same words on a cluster and on a laptop.

/// One fault in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Invalid {
    /// The path of the field, such as `spec.tasks[1].waitFor`.
    pub field: String,
    /// The cause and the way out.
    pub message: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }

    /// The same fault, seen from the object that holds this one at `path`.
    pub fn under(self, path: &str) -> Self {
        Self { field: format!("{path}.{}", self.field), ..self }
    }
}

/// `; did you mean "NAME"?` for the known name that is nearest to `given`, or nothing when none is near.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&given.to_lowercase(), &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= given.chars().count().div_ceil(3))
        .min()
        .map_or_else(String::new, |(_, name)| format!("; did you mean {name:?}?"))
}
