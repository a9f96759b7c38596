//! A share such as `95%`, held exactly, so that a value at its limit passes.

use std::{borrow::Cow, cmp::Ordering, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

const DECIMALS: usize = 6;
const ONE_PERCENT: u64 = 10_u64.pow(DECIMALS as u32);

/// Millionths of a percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share(u64);

impl Share {
    pub const ALL: Self = Self::percent(100);

    pub const fn percent(percent: u64) -> Self {
        Self(percent * ONE_PERCENT)
    }

    /// How `part` of `whole` compares with this share.
    pub fn compare(self, part: u64, whole: u64) -> Ordering {
        (u128::from(part) * u128::from(Self::ALL.0)).cmp(&(u128::from(whole) * u128::from(self.0)))
    }

    pub(super) fn of(self, whole: f64) -> f64 {
        whole * self.0 as f64 / Self::ALL.0 as f64
    }

    /// `part` of `whole` as a percentage, with as many decimals as it takes to show how it compares with this share.
    pub fn show_beside(self, part: u64, whole: u64) -> String {
        let (exact, side) = (part as f64 * 100.0 / whole.max(1) as f64, self.compare(part, whole));
        let is_true = |text: &String| {
            text.parse::<Self>().is_ok_and(|shown| {
                shown.cmp(&self) == side && (shown.0 == 0) == (part == 0) && (shown == Self::ALL) == (part == whole)
            })
        };
        (0..=DECIMALS).map(|decimals| format!("{exact:.decimals$}%")).find(is_true).unwrap_or(format!("{exact}%"))
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let number = text.trim().strip_suffix('%')?.trim_end();
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let plain = fraction.len() <= DECIMALS && whole.len() + fraction.len() > 0 && !whole.starts_with('+');
            format!("{whole}{fraction:0<DECIMALS$}").parse().ok().filter(|_| plain)
        };
        read().map(Self).ok_or_else(|| format!("{text:?} is not a share; write it like 95% or 0.5%"))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!(".{:0DECIMALS$}", self.0 % ONE_PERCENT);
        write!(f, "{}{}%", self.0 / ONE_PERCENT, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::units::text_or_number(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}
