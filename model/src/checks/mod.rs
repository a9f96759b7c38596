//! A task's `checks`: the limits as they are written, and what they say of a job's figures.
//!
//! [`Checks::evaluate`] serves a spider or a command, job by job, and an issuer task, once over all its parts.

mod evaluate;
mod findings;
mod share;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

pub use self::{
    evaluate::{Baseline, Figures},
    findings::{CheckResult, Findings, Verdict},
    share::Share,
};
use crate::{Invalid, any_value, issuer::expression};

/// The most entries in `coverage`, and in `stats`.
const MAX_ENTRIES: usize = 100;
/// A job reaches its runner in one environment variable, of which the task's work may take most.
const MAX_BYTES: usize = 8192;

/// Limits that a task's items must meet. No issuer reads the items of a job that misses one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Checks {
    /// The fewest items.
    pub min_items: Option<u64>,
    /// The largest drop in items from the baseline, which is the lower median of the last five successes, such as `20%`.
    pub max_drop: Option<Share>,
    /// For each JMESPath expression, the least share of items in which it is not null, `""`, `[]` or `{}`.
    pub coverage: BTreeMap<String, Share>,
    /// For a spider: limits on Scrapy's stats. A stat that is absent is 0.
    pub stats: BTreeMap<String, StatLimits>,
    /// For an issuer task: the largest share of the items read and created that may be set aside.
    pub max_rejects: Option<Share>,
    /// Make a failed check a warning, and hold nothing back.
    pub warn_only: bool,
}

/// The limits on one stat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StatLimits {
    /// The least value: a number, or a share of `of`.
    pub min: Option<Limit>,
    /// The largest value: a number, or a share of `of`.
    pub max: Option<Limit>,
    /// The stat that a share is taken of.
    pub of: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Limit {
    Number(serde_json::Number),
    Share(Share),
}

impl Checks {
    /// Faults are named from inside `checks`. Which of them a kind of task may have is for the task to say.
    pub fn validate(&self) -> Result<(), Invalid> {
        if *self == (Self { warn_only: self.warn_only, ..Self::default() }) {
            return Err(Invalid::new("minItems", "is missing, and so is every other check; set one, or drop checks"));
        }
        let bytes = serde_json::to_vec(self).map_or(0, |json| json.len());
        if self.coverage.len().max(self.stats.len()) > MAX_ENTRIES || bytes > MAX_BYTES {
            let field = if self.stats.len() > self.coverage.len() { "stats" } else { "coverage" };
            return Err(Invalid::new(field, "is past the limits of 100 entries and 8 KiB; check fewer"));
        }
        let coverage = self.coverage.iter().map(|(text, share)| (format!("coverage.{text}"), Some(*share)));
        let shares = [("maxDrop".to_owned(), self.max_drop), ("maxRejects".to_owned(), self.max_rejects)];
        if let Some((field, _)) = coverage.chain(shares).find(|(_, share)| *share > Some(Share::ALL)) {
            return Err(Invalid::new(field, "is more than 100%; choose a share from 0% to 100%"));
        }
        self.coverage.keys().try_for_each(|text| expression(&format!("coverage.{text}"), text))?;
        self.stats.iter().try_for_each(|(name, limits)| {
            limits.fault().map_or(Ok(()), |message| Err(Invalid::new(format!("stats.{name}"), message)))
        })
    }

    /// The names of the stats that these checks read.
    pub fn stat_names(&self) -> impl Iterator<Item = &String> {
        self.stats.iter().flat_map(|(name, limits)| [name].into_iter().chain(&limits.of))
    }
}

impl StatLimits {
    fn fault(&self) -> Option<&'static str> {
        let has_share = self.min.iter().chain(&self.max).any(|limit| matches!(limit, Limit::Share(_)));
        match (&self.min, &self.max, &self.of) {
            (None, None, _) => Some("has no limit; set min or max"),
            (.., None) if has_share => Some("has a share of nothing; name a stat in of, as downloader/response_count"),
            (.., Some(_)) if !has_share => Some("has of, but no share; write a limit like 5%, or drop of"),
            (Some(Limit::Number(min)), Some(Limit::Number(max)), _) if min.as_f64() > max.as_f64() => Some(NO_ROOM),
            (Some(Limit::Share(min)), Some(Limit::Share(max)), _) if min > max => Some(NO_ROOM),
            _ => None,
        }
    }
}

const NO_ROOM: &str = "has a min above its max, so no value passes; correct one of them";

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Share(share) => share.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = crate::units::text_or_number(deserializer)?;
        let limit = text.parse().map(Self::Number).or_else(|_| text.parse().map(Self::Share));
        limit.map_err(|_| D::Error::custom(format!("{text:?} is not a limit; write a number, or a share such as 5%")))
    }
}

impl JsonSchema for Limit {
    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        any_value(generator)
    }
}
