//! What the command line does with single ids: finds them in items and in a slot's history, and forgets them.

mod catalogue;
mod find;
mod forget;
mod history;

pub use catalogue::{Catalogued, catalogued};
pub use find::{IdFinder, Match};
pub use forget::{Forgetting, Forgotten, forget};
pub use history::{Remembered, remembered};

use crate::{fingerprint::Fingerprint, json};

/// What an id that someone typed may stand for: that text, or else the JSON string or array that it is.
fn readings(typed: &str) -> Vec<Fingerprint> {
    let mut texts = vec![typed.to_owned(), typed.trim().to_owned()];
    if typed.trim().starts_with(['"', '[', '{']) && serde_json::from_str::<serde::de::IgnoredAny>(typed).is_ok() {
        texts.push(json::identity(typed.trim().as_bytes()));
    }
    texts.dedup();
    texts.iter().map(|text| Fingerprint::of(text.as_bytes())).collect()
}
