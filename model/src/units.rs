//! Values that are written as text and mean a number: durations, times and sizes.

use std::{borrow::Cow, fmt, time};

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

/// A length of time such as `90s`, `5m` or `2h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub time::Duration);

impl Duration {
    /// Ten years. Any time plus a duration is then a valid time.
    pub const MAX: Self = Self::from_secs(3650 * 86_400);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(time::Duration::from_secs(seconds))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, millis) = (self.0.as_secs(), u64::from(self.0.subsec_millis()));
        if seconds == 0 && millis == 0 {
            return f.write_str("0s");
        }
        [(seconds / 3600, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s"), (millis, "ms")]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_or_number(deserializer)?;
        match humantime::parse_duration(&text).map(Self) {
            Ok(duration) if duration <= Self::MAX => Ok(duration),
            Ok(_) => Err(D::Error::custom(format!("{text:?} is longer than the limit of ten years"))),
            Err(_) => Err(D::Error::custom(format!("{text:?} is not a duration; write it like 90s, 5m or 2h30m"))),
        }
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

/// A moment, written to the second as Kubernetes writes it: `2026-01-31T00:00:00Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "SluiceTime".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// A number of bytes, written as a Kubernetes quantity such as `256Mi` or `1.5G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ByteSize(pub u64);

impl ByteSize {
    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale = match unit {
            "" => 1,
            "k" => 1_000,
            "M" => 1_000_000,
            "G" => 1_000_000_000,
            "T" => 1_000_000_000_000,
            "Ki" => 1_u64 << 10,
            "Mi" => 1 << 20,
            "Gi" => 1 << 30,
            "Ti" => 1 << 40,
            _ => return None,
        };
        let number: f64 = number.parse().ok()?;
        (number >= 0.0).then_some(Self((number * scale as f64) as u64))
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_or_number(deserializer)?;
        Self::parse(&text)
            .ok_or_else(|| D::Error::custom(format!("{text:?} is not a size; write it like 256Mi or 1Gi")))
    }
}

impl JsonSchema for ByteSize {
    fn schema_name() -> Cow<'static, str> {
        "ByteSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

/// YAML reads an unquoted `2` as a number, and people mean the same by it as by `"2"`.
pub(crate) fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number) => Ok(number.to_string()),
        other => Err(D::Error::custom(format!("expected a string, found {other}"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn a_duration_is_written_as_it_is_read() {
        for text in ["0s", "1m30s", "2h30m", "250ms", "48h"] {
            assert_eq!(to_value(from_value::<Duration>(json!(text)).unwrap()).unwrap(), text);
        }
    }

    #[test]
    fn a_duration_needs_a_unit_and_has_a_limit() {
        assert!(from_value::<Duration>(json!(90)).unwrap_err().to_string().contains("like 90s"));
        assert!(from_value::<Duration>(json!("99999d")).unwrap_err().to_string().contains("ten years"));
    }

    #[test]
    fn sizes_read_as_kubernetes_quantities() {
        for (text, bytes) in [(json!("256Mi"), 256 << 20), (json!("1.5G"), 1_500_000_000), (json!(4096), 4096)] {
            assert_eq!(from_value::<ByteSize>(text).unwrap(), ByteSize(bytes));
        }
        assert!(from_value::<ByteSize>(json!("256MB")).is_err());
    }
}
