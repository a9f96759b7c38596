//! What a job knows of the run that it belongs to.

use std::{cmp::Ordering, collections::BTreeMap, fmt, str::FromStr};

use jiff::{
    Timestamp, Zoned, civil,
    fmt::temporal::Pieces,
    tz::{Offset, TimeZone},
};
use minijinja::{Error, ErrorKind};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

/// The run of a Workflow, as one of its tasks sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunContext {
    pub workflow: String,
    pub cron_workflow: Option<String>,
    /// Tells this run from every other, even one with the same flow id.
    pub id: String,
    pub time: RunTime,
    /// This task's pass, from 0. It rises when `--from-task` reruns the task.
    pub pass: u32,
    /// For an issuer task: the pass of each task of the run that is past its first.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub passes: BTreeMap<String, u32>,
    /// The last run of this Workflow or CronWorkflow that had succeeded when this one was made.
    pub last_success: Option<PastRun>,
    /// Why the tasks before this one may have missed items. None means that they all succeeded cleanly.
    pub incomplete: Option<String>,
    /// `sluice accept` has overruled the checks of this attempt.
    pub accepted: bool,
    /// `sluice accept` has overruled a drop in another task of this run.
    pub drop_accepted: bool,
}

impl RunContext {
    /// The name that this run shares with the earlier ones: the CronWorkflow's, else the Workflow's.
    pub fn owner(&self) -> &str {
        self.cron_workflow.as_deref().unwrap_or(&self.workflow)
    }

    /// The variable `run` of templates.
    pub fn variable(&self) -> serde_json::Value {
        let mut run = serde_json::json!({"time": self.time, "date": self.time.zoned().date()});
        if let Some(last) = self.last_success.as_ref().filter(|_| self.cron_workflow.is_some()) {
            run["last_success"] = last.time.to_string().into();
        }
        run
    }
}

/// A run that has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PastRun {
    /// Its `run.time`.
    pub time: RunTime,
    /// Its flow id.
    pub flow_id: String,
    /// Its `runId`.
    pub id: String,
}

/// `run.time`: a whole second, with the offset of the schedule's time zone. Times compare as instants.
#[derive(Clone, Copy, Debug)]
pub struct RunTime {
    instant: Timestamp,
    offset: Offset,
}

impl RunTime {
    pub fn new(time: Timestamp, zone: &TimeZone) -> Self {
        let instant = Timestamp::from_second(time.as_second()).unwrap_or(time);
        Self { instant, offset: zone.to_offset(instant) }
    }

    /// Reads a time, or a date for its midnight. One with no offset is in `zone`, and any other is moved to it.
    pub fn parse_in(text: &str, zone: &TimeZone) -> Result<Self, String> {
        let time = read_time(text, zone).ok().filter(|time| time.year() >= 1970);
        let refusal = || format!("{text:?} is not a time; write it like 2026-01-31 or 2026-01-31T03:00:00Z");
        time.map(|time| Self::new(time.timestamp(), zone)).ok_or_else(refusal)
    }

    pub fn instant(self) -> Timestamp {
        self.instant
    }

    fn zoned(self) -> Zoned {
        self.instant.to_zoned(TimeZone::fixed(self.offset))
    }
}

/// A time keeps its own offset, and is in `zone` if it has none.
fn read_time(text: &str, zone: &TimeZone) -> Result<Zoned, jiff::Error> {
    let pieces = Pieces::parse(text.trim())?;
    let zone = pieces.to_numeric_offset().map_or_else(|| zone.clone(), TimeZone::fixed);
    pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight())).to_zoned(zone)
}

/// The template filter `strftime`, for a time or a date in ISO 8601.
pub fn strftime(time: &str, format: &str) -> Result<String, Error> {
    let invalid = |message| Error::new(ErrorKind::InvalidOperation, message);
    if format.len() > 256 {
        return Err(invalid("the format of strftime is past the limit of 256 bytes".to_owned()));
    }
    let time = read_time(time, &TimeZone::UTC)
        .map_err(|_| invalid(format!("strftime takes a time such as run.time, and got {time:.40}")))?;
    jiff::fmt::strtime::format(format, &time).map_err(|error| invalid(format!("strftime({format:?}): {error}")))
}

impl Default for RunTime {
    fn default() -> Self {
        Self::new(Timestamp::UNIX_EPOCH, &TimeZone::UTC)
    }
}

impl PartialEq for RunTime {
    fn eq(&self, other: &Self) -> bool {
        self.instant == other.instant
    }
}

impl Eq for RunTime {}

impl PartialOrd for RunTime {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for RunTime {
    fn cmp(&self, other: &Self) -> Ordering {
        self.instant.cmp(&other.instant)
    }
}

impl fmt::Display for RunTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Offset::UTC => write!(f, "{}", self.instant),
            offset => write!(f, "{}", self.instant.display_with_offset(offset)),
        }
    }
}

impl FromStr for RunTime {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        read_time(text, &TimeZone::UTC).map(|time| Self::new(time.timestamp(), time.time_zone()))
    }
}

impl Serialize for RunTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RunTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for RunTime {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "RunTime".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_whole_second_in_the_schedules_zone() {
        let zurich = TimeZone::get("Europe/Zurich").unwrap();
        for (text, zone, wanted) in [
            ("2026-01-31", &zurich, "2026-01-31T00:00:00+01:00"),
            ("2026-07-31 03:00", &zurich, "2026-07-31T03:00:00+02:00"),
            ("2026-01-30T23:30:00.9Z", &zurich, "2026-01-31T00:30:00+01:00"),
            ("2026-01-31T03:00:00+01:00", &TimeZone::UTC, "2026-01-31T02:00:00Z"),
        ] {
            let time = RunTime::parse_in(text, zone).unwrap();
            assert_eq!(time.to_string(), wanted);
            assert_eq!(wanted.parse::<RunTime>().unwrap().to_string(), wanted);
        }
        assert!(RunTime::parse_in("31.1.2026", &zurich).unwrap_err().contains("like 2026-01-31"));
    }

    #[test]
    fn strftime_keeps_the_times_own_offset() {
        assert_eq!(strftime("2026-01-31T00:30:00+01:00", "%Y%m%d-%H%M").unwrap(), "20260131-0030");
        assert_eq!(strftime("2026-01-31", "%d.%m.%Y").unwrap(), "31.01.2026");
        assert!(strftime("soon", "%Y").is_err() && strftime("2026-01-31", "%").is_err());
    }
}
