//! Counts the ticks that got no run.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use sluice_crds::v1alpha1::{CronWorkflowStatus, Schedule};

/// A week of minutes. After a longer outage the count is too low.
const MAX_COUNTED_AT_ONCE: usize = 10_080;

/// Adds to `status` the ticks that have come, or were waiting, since `before`, and now neither have a run nor wait for
/// one. Gives the last of them. A suspended schedule has no next tick, so it misses none.
pub(super) fn count(
    before: &CronWorkflowStatus,
    status: &mut CronWorkflowStatus,
    schedule: &Schedule,
    now: Timestamp,
) -> Option<Timestamp> {
    let time = |time: &Option<Time>| time.as_ref().map(|time| time.0);
    status.next_schedule_time.as_ref()?;
    // The schedule may have been edited, so the first tick is its own first from the one that was expected.
    let first = time(&before.next_schedule_time)
        .and_then(|next| schedule.tick_until(next).filter(|tick| *tick == next).or_else(|| schedule.tick_after(next)));
    let come = std::iter::successors(first, |tick| schedule.tick_after(*tick)).take_while(|tick| *tick <= now);
    let served = [time(&status.last_schedule_time), time(&status.waiting_tick)];
    let missed = time(&before.waiting_tick).into_iter().chain(come.take(MAX_COUNTED_AT_ONCE));
    let missed: Vec<_> = missed.filter(|tick| !served.contains(&Some(*tick))).collect();
    let last = *missed.last()?;
    status.missed_ticks = status.missed_ticks.saturating_add(missed.len() as u64);
    status.last_missed_time = Some(Time(last));
    Some(last)
}

#[cfg(test)]
mod tests {
    use sluice_crds::v1alpha1::CronWorkflowSpec;

    use super::*;

    #[test]
    fn a_tick_is_missed_once_and_only_when_a_later_one_takes_its_place() {
        let schedule = CronWorkflowSpec { schedule: "0 * * * *".into(), ..Default::default() }.validate().unwrap();
        let hour = |hour: i64| Some(Time(Timestamp::from_second(hour * 3600).unwrap()));
        let mut status = CronWorkflowStatus { next_schedule_time: hour(1), ..Default::default() };
        // The hour, the tick of the last run, the tick that waits, whether it is suspended, and the count after that.
        for (now, started, waiting, suspended, missed) in [
            (1, 1, None, false, 0),
            (2, 1, Some(2), false, 0),
            (2, 1, Some(2), false, 0),
            (3, 1, Some(3), false, 1),
            (3, 3, None, false, 1),
            (7, 7, None, false, 4),
            (8, 7, None, true, 4),
            (20, 20, None, false, 4),
        ] {
            let before = status.clone();
            (status.last_schedule_time, status.waiting_tick) = (hour(started), waiting.and_then(hour));
            status.next_schedule_time = hour(now + 1).filter(|_| !suspended);
            count(&before, &mut status, &schedule, hour(now).unwrap().0);
            assert_eq!(status.missed_ticks, missed, "at {now}");
        }
    }
}
