//! What the names of batches and inputs may hold, and what they tell.

use std::sync::LazyLock;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use regex::Regex;

/// What a value may add to a name. File systems allow 255 bytes in all.
const MAX_VALUE_BYTES: usize = 100;

pub(crate) fn format_time(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%S%.6f").to_string()
}

/// The last time in a path, and where it starts.
pub(crate) fn find_time(path: &str) -> Option<(usize, Timestamp)> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]{8}T[0-9]{6}").expect("a valid pattern"));
    let found = TIME.find_iter(path).last()?;
    let time = DateTime::strptime("%Y%m%dT%H%M%S", found.as_str()).ok()?;
    Some((found.start(), TimeZone::UTC.to_timestamp(time).ok()?))
}

/// A crawled value as part of a file's name: never a path, and never a name that readers leave alone.
pub(crate) fn safe_name(value: &str) -> String {
    let keep = |c: char| if c.is_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    let name: String = value.chars().map(keep).skip_while(|c| matches!(c, '.' | '_')).collect();
    if name.is_empty() { "unnamed".into() } else { name[..name.floor_char_boundary(MAX_VALUE_BYTES)].into() }
}

/// Whether a path, relative to its folder, is one that is read.
pub fn is_input(path: &str) -> bool {
    !path.to_lowercase().ends_with(".tmp")
        && path.split('/').all(|name| !name.is_empty() && !name.starts_with(['.', '_']))
}
