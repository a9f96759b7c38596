//! Faults in manifests, written as compilers write theirs so that editors can jump to them.

use std::fmt;

use sluice_model::Invalid;

use crate::yaml::Position;

pub(super) const MOST_SHOWN: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(super) file: String,
    pub(super) line: Option<usize>,
    pub(super) message: String,
}

impl Fault {
    pub(super) fn in_file(file: &str, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, message: message.into() }
    }

    pub(super) fn in_object(file: &str, position: &Position, title: &str, invalid: &Invalid) -> Self {
        let line = Some(position.line_of(&invalid.field)).filter(|line| *line > 0);
        Self { file: file.to_owned(), line, message: format!("{title}: {invalid}") }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Everything that is wrong with the manifests, one fault to a line. It makes a command exit with 2.
#[derive(Debug, thiserror::Error)]
pub struct Faults(pub Vec<Fault>);

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.0.iter().take(MOST_SHOWN).map(Fault::to_string).collect();
        if self.0.len() > MOST_SHOWN {
            lines.push("and more faults; mend these first".into());
        }
        f.write_str(&lines.join("\n"))
    }
}
