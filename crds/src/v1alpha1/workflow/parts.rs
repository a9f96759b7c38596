//! A set of a task's parts, written as ranges so that status stays small.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

/// The most parts that one task may have.
pub const MAX_PARTS: u32 = 50_000;

/// Part numbers, written like `0-4,7,9-11`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parts(Vec<(u32, u32)>);

impl Parts {
    /// Every part of a task that has `count`.
    pub fn all(count: u32) -> Self {
        Self(count.checked_sub(1).map(|last| (0, last)).into_iter().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|(first, last)| last - first + 1).sum()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().map(|range| range.0)
    }

    pub fn contains(&self, part: u32) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 < part)).is_some_and(|range| range.0 <= part)
    }

    /// The parts, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().flat_map(|&(first, last)| first..=last)
    }

    pub fn pop_first(&mut self) -> Option<u32> {
        let (first, last) = *self.0.first()?;
        if first == last {
            self.0.remove(0);
        } else {
            self.0[0].0 += 1;
        }
        Some(first)
    }

    pub fn insert(&mut self, part: u32) {
        self.insert_range(part, part);
    }

    pub fn remove(&mut self, part: u32) {
        let at = self.0.partition_point(|range| range.1 < part);
        if let Some(&(first, last)) = self.0.get(at).filter(|range| range.0 <= part) {
            let rest = [(first < part).then(|| (first, part - 1)), (part < last).then_some((part + 1, last))];
            self.0.splice(at..=at, rest.into_iter().flatten());
        }
    }

    pub fn insert_all(&mut self, other: &Self) {
        other.0.iter().for_each(|&(first, last)| self.insert_range(first, last));
    }

    fn insert_range(&mut self, first: u32, last: u32) {
        let from = self.0.partition_point(|range| range.1 + 1 < first);
        let to = self.0.partition_point(|range| range.0 <= last + 1);
        let joined = self.0[from..to].iter().fold((first, last), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.0.splice(from..to, [joined]);
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, (first, last))| {
            let comma = if index == 0 { "" } else { "," };
            if first == last { write!(f, "{comma}{first}") } else { write!(f, "{comma}{first}-{last}") }
        })
    }
}

impl FromStr for Parts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = Self::default();
        for range in text.split_terminator(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match (first.parse(), last.parse()) {
                (Ok(first), Ok(last)) if first <= last && last < MAX_PARTS => parts.insert_range(first, last),
                _ => return Err(format!("{range:?} is not a range of parts, such as 0-4")),
            }
        }
        Ok(parts)
    }
}

impl Serialize for Parts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Parts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Parts {
    fn schema_name() -> Cow<'static, str> {
        "Parts".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_join_into_one_range() {
        let mut parts = Parts::default();
        [9, 0, 2, 7, 1, 10, 2].into_iter().for_each(|part| parts.insert(part));
        assert_eq!((parts.to_string().as_str(), parts.len()), ("0-2,7,9-10", 6));
        assert!(parts.contains(7) && !parts.contains(8));
        parts.insert_all(&"3-8".parse().unwrap());
        assert_eq!(parts, Parts::all(11));
        [0, 4, 10, 12].into_iter().for_each(|part| parts.remove(part));
        assert_eq!(parts.to_string(), "1-3,5-9");
    }

    #[test]
    fn text_that_is_no_range_is_refused() {
        for text in ["3-1", "a", "1,,2", "0-4294967295"] {
            assert!(text.parse::<Parts>().is_err(), "{text}");
        }
    }
}
