//! The ticks of a CronWorkflow's schedule, in its time zone.

use std::cmp::Ordering;

use croner::{
    CivilDate, CivilDateTime, CivilTime, Cron, CronDateTime, CronError, Resolution, Weekday,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{
    SignedDuration, Timestamp, Zoned, civil,
    tz::{self, AmbiguousOffset},
};
use sluice_model::{Invalid, did_you_mean};

use crate::v1alpha1::CronWorkflowSpec;

pub(crate) const SHARED_FLOW_ID: &str = "every run would have this one flow id; leave it out";

/// A valid schedule. A fixed time that a clock change skips ticks at the end of the gap, and one that it repeats
/// ticks once.
#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    zone: tz::TimeZone,
}

impl CronWorkflowSpec {
    /// Checks all but the graph in `workflowSpec`. Faults are named from inside the spec, as `timeZone`.
    pub fn validate(&self) -> Result<Schedule, Invalid> {
        let refuse = |cause: &str| {
            let way_out = "write minute, hour, day, month and weekday, such as \"0 3 * * *\", and any zone in timeZone";
            Invalid::new("schedule", format!("{:?} {cause}; {way_out}", self.schedule))
        };
        if self.schedule.trim_start().starts_with("@every") {
            return Err(refuse("is an interval, and a CronWorkflow takes only times on the clock"));
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let cron = parser.parse(&self.schedule).map_err(|error| refuse(&format!("is not a schedule ({error})")))?;
        let zone = self.time_zone.as_deref().map_or(Ok(tz::TimeZone::UTC), time_zone)?;
        let schedule = Schedule { cron, zone };
        if schedule.tick_after(Timestamp::UNIX_EPOCH).is_none() {
            return Err(refuse("names a day that never comes"));
        }
        if !self.workflow_spec.flow_id.is_empty() {
            return Err(Invalid::new("workflowSpec.flowId", SHARED_FLOW_ID));
        }
        Ok(schedule)
    }
}

fn time_zone(name: &str) -> Result<tz::TimeZone, Invalid> {
    tz::TimeZone::get(name).map_err(|_| {
        let known: Vec<_> = tz::db().available().collect();
        let hint = did_you_mean(name, known.iter().map(tz::TimeZoneName::as_str));
        Invalid::new("timeZone", format!("{name:?} is not a time zone such as Europe/Zurich{hint}"))
    })
}

impl Schedule {
    /// The first tick after `time`.
    pub fn tick_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.cron.find_next_occurrence(&self.clock(time)?, false).ok().map(|tick| tick.0.timestamp())
    }

    /// The last tick at or before `time`.
    pub fn tick_until(&self, time: Timestamp) -> Option<Timestamp> {
        self.cron.find_previous_occurrence(&self.clock(time)?, true).ok().map(|tick| tick.0.timestamp())
    }

    fn clock(&self, time: Timestamp) -> Option<Clock> {
        Some(Clock(Timestamp::from_second(time.as_second()).ok()?.to_zoned(self.zone.clone())))
    }
}

/// Lets croner search over our version of jiff, which is not the one that it supports.
#[derive(Clone)]
struct Clock(Zoned);

impl CronDateTime for Clock {
    fn to_civil(&self) -> CivilDateTime {
        let at = &self.0;
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(at.year().into(), at.month() as u32, at.day() as u32),
            CivilTime::from_parts_unchecked(at.hour() as u32, at.minute() as u32, at.second() as u32),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, at: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let resolve = || {
            let date = civil::Date::new(at.year() as i16, at.month() as i8, at.day() as i8)?;
            let time = civil::Time::new(at.hour() as i8, at.minute() as i8, at.second() as i8, 0)?;
            let zoned = self.0.time_zone().to_ambiguous_zoned(date.to_datetime(time));
            Ok::<_, jiff::Error>(match zoned.offset() {
                AmbiguousOffset::Unambiguous { .. } => Resolution::Single(Self(zoned.unambiguous()?)),
                AmbiguousOffset::Fold { .. } => {
                    Resolution::Ambiguous(Self(zoned.clone().earlier()?), Self(zoned.later()?))
                }
                AmbiguousOffset::Gap { .. } => Resolution::Gap,
            })
        };
        resolve().map_err(|_| CronError::InvalidTime)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(text: &str, zone: &str) -> Result<Schedule, Invalid> {
        CronWorkflowSpec { schedule: text.into(), time_zone: Some(zone.into()), ..Default::default() }.validate()
    }

    /// The ticks of a day, as a controller that looks each minute finds them and as it plans them.
    fn ticks(text: &str, from: &str) -> Vec<String> {
        let schedule = schedule(text, "Europe/Zurich").unwrap();
        let from: Timestamp = from.parse().unwrap();
        let minutes = (1..=24 * 60).map(|minute| from + SignedDuration::from_mins(minute));
        let mut found: Vec<_> = minutes.filter_map(|now| schedule.tick_until(now)).filter(|t| *t > from).collect();
        found.dedup();
        let planned = std::iter::successors(schedule.tick_after(from), |tick| schedule.tick_after(*tick));
        assert_eq!(planned.take(found.len()).collect::<Vec<_>>(), found);
        found.iter().map(|tick| tick.strftime("%H:%M").to_string()).collect()
    }

    #[test]
    fn a_time_that_the_clock_skips_ticks_once_at_the_end_of_the_gap() {
        assert_eq!(ticks("30 2 * * *", "2026-03-28T12:00:00Z"), ["01:00"]);
    }

    #[test]
    fn a_time_that_the_clock_repeats_ticks_once() {
        assert_eq!(ticks("30 2 * * *", "2026-10-24T12:00:00Z"), ["00:30"]);
        assert_eq!(ticks("30 2,6 * * *", "2026-10-24T12:00:00Z"), ["00:30", "05:30"]);
    }

    #[test]
    fn an_hourly_schedule_ticks_each_hour_through_a_clock_change() {
        for from in ["2026-03-28T12:00:00Z", "2026-10-24T12:00:00Z"] {
            assert_eq!(ticks("@hourly", from).len(), 24);
        }
    }

    #[test]
    fn what_a_cron_job_takes_is_a_schedule() {
        for text in ["@daily", "@midnight", "@annually", "5/15 * * * *", "0 3 ? JAN-MAR mon,Fri", " 0  0 29 2 * "] {
            assert!(schedule(text, "UTC").is_ok(), "{text}");
        }
    }

    #[test]
    fn a_bad_schedule_or_zone_is_named() {
        for text in ["", "daily", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "TZ=UTC 0 3 * * *"] {
            assert_eq!(schedule(text, "UTC").unwrap_err().field, "schedule", "{text}");
        }
        assert!(schedule("@every 1h", "UTC").unwrap_err().message.contains("is an interval"));
        assert!(schedule("@daily", "Europe/Zurick").unwrap_err().message.contains("\"Europe/Zurich\"?"));
    }
}
