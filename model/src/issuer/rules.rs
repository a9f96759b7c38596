//! The limits of an issuer's spec, and the checks that its sections share.

use std::collections::HashSet;

use crate::{Invalid, clean_folder, did_you_mean, template};

pub const MAX_SLOTS: u32 = 1024;
pub const MAX_DAYS: u32 = 3650;
pub const MAX_STEPS: usize = 100;

pub(super) type Checked = Result<(), Invalid>;

pub(super) fn require(holds: bool, field: &str, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Invalid::new(field, message)) }
}

pub(super) fn in_range(field: &str, value: impl Into<u64>, most: impl Into<u64>) -> Checked {
    let (value, most) = (value.into(), most.into());
    require((1..=most).contains(&value), field, &format!("is {value}; choose a number from 1 to {most}"))
}

/// The one of `choices` that is set.
pub(super) fn exactly_one<T, const N: usize>(field: &str, choices: [(&str, Option<T>); N]) -> Result<T, Invalid> {
    let all = choices.each_ref().map(|(name, _)| *name);
    let (names, mut set): (Vec<_>, Vec<_>) =
        choices.into_iter().filter_map(|(name, value)| Some((name, value?))).unzip();
    match set.pop() {
        Some(value) if set.is_empty() => Ok(value),
        Some(_) => Err(Invalid::new(field, format!("has {}; keep one of them", names.join(" and ")))),
        None => Err(Invalid::new(field, format!("is empty; set one of {}", all.join(", ")))),
    }
}

pub(crate) fn folder(field: &str, text: &str) -> Checked {
    let clean = clean_folder(text);
    require(!clean.is_empty(), field, "names no folder; write one under storage.url, such as items")?;
    let inside = !text.starts_with('/') && !text.contains("://") && clean.split('/').all(|segment| segment != "..");
    require(inside, field, &format!("{text:?} is not under storage.url; write a relative folder, or set storage"))?;
    require(clean.split('/').next() != Some("_sluice"), field, "_sluice holds Sluice's own records; choose another")
}

/// The variables that a template uses, all of which must be among `known`.
pub(super) fn template(field: &str, text: &str, known: &[&str]) -> Result<HashSet<String>, Invalid> {
    let used = template::variables(text, false).map_err(|failure| Invalid::new(field, failure.to_string()))?;
    // Any other fault of the trial may be one of its made-up values.
    let made_up = minijinja::Value::from_pairs(known.iter().map(|name| (*name, "20260131T030000.000000")));
    if let Some(failure) = template::render_name(text, &made_up).err().filter(template::Failure::is_past_limit) {
        return Err(Invalid::new(field, format!("{failure}; write a simpler template")));
    }
    match used.iter().filter(|name| !known.contains(&name.as_str())).min() {
        Some(name) => {
            let hint = did_you_mean(name, known.iter().copied());
            Err(Invalid::new(field, format!("uses {name:?}, but it sees only {}{hint}", known.join(", "))))
        }
        None => Ok(used),
    }
}
