//! What becomes of a part when its attempt ends: success, a retry, a free restart, or failure for good.

use std::mem;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use sluice_crds::v1alpha1::{
    Attempt, FailedChecks, History, PartResult, Parts, Queued, StoppedAttempts, Task, TaskStatus,
};
use sluice_model::{Counts, Duration, Object, Outcome, messages::Report};

use crate::{
    Change,
    keys::key,
    node::{failed_outcomes, retries, wants_retry},
    step::{Events, HOOK_SUFFIX, Step, after},
    summary::shorten,
};

/// How often a part starts again for free. Past it a loss is a failure, or a job that kills its node would never end.
const MAX_LOST: u32 = 10;

/// The outputs that one status may hold, which keeps it well under the API server's limit for an object.
const MAX_OUTPUTS_BYTES: usize = 512 << 10;

/// The warnings that a task's status keeps. Each job's record has all of its own.
const MAX_WARNINGS: usize = 5;

/// A task's status keeps the reasons of this many stopped attempts, in this many groups. Older ones are forgotten.
const MAX_STOPPED: (u32, usize) = (2000, 32);

/// Past this many groups, parts share the end of their backoff and may wait this fraction longer.
const BACKOFF_GROUPS: u32 = 16;

impl Step<'_> {
    /// Takes in the events, and stops the attempts that must stop.
    pub(crate) fn follow_attempts(&mut self, events: &Events<'_>) {
        let (graph, removed) = (self.graph, Task::default());
        for index in 0..self.tasks.len() {
            let name = self.tasks[index].name.clone();
            let node = if name.ends_with(HOOK_SUFFIX) { graph.hook.as_ref() } else { graph.node(&name) };
            let rules = node.map_or(&removed, |node| &node.task);
            let stopped = self.stop_reason(&self.tasks[index]).is_some();
            let refusal = self.tasks[index].waiting.take();
            for mut attempt in mem::take(&mut self.tasks[index].running) {
                let key = key(&graph.name, &self.status.run_id, &name, attempt.part, attempt.history.attempt());
                let pending = match events.get(key.as_str()) {
                    Some(Change::Pending(reason)) => Some(reason),
                    Some(change) => {
                        self.end_attempt(index, rules, &attempt, change);
                        continue;
                    }
                    None => refusal.as_ref().filter(|_| attempt.refused),
                };
                if let Some(timeout) = rules.timeout.filter(|_| !attempt.overdue && !stopped)
                    && self.has_come(after(attempt.started.0, timeout.0))
                {
                    attempt.overdue = true;
                    self.tasks[index].message = Some(shorten(&match pending {
                        Some(reason) => format!("it had not started after {timeout}: {reason}"),
                        None => format!("it ran past its timeout of {timeout}"),
                    }));
                }
                let must_stop = stopped || attempt.overdue;
                if attempt.refused && (must_stop || node.is_none()) {
                    self.end_attempt(index, rules, &attempt, &Change::Lost("it never had a pod".to_owned()));
                    continue;
                }
                let task = &mut self.tasks[index];
                if must_stop {
                    self.stop.push(key);
                    task.waiting = Some("for its jobs to stop".to_owned());
                } else if task.waiting.is_none() && !attempt.refused {
                    task.waiting = pending.map(|reason| shorten(reason));
                }
                task.running.push(attempt);
            }
        }
    }

    fn end_attempt(&mut self, index: usize, rules: &Task, attempt: &Attempt, change: &Change) {
        let ended = |outcome: &str, message: Option<&str>| PartResult {
            part: attempt.part,
            attempt: attempt.history.attempt(),
            outcome: Outcome::new(outcome),
            message: message.map(shorten),
            outputs: Object::new(),
        };
        let stop_reason = self.stop_reason(&self.tasks[index]);
        let stopped = stop_reason.is_some();
        let task = &mut self.tasks[index];
        if let Change::Ended(report) = change {
            task.items = task.items.saturating_add(report.items);
            task.failed_items = task.failed_items.saturating_add(report.items);
            if let Some(counts) = report.counts {
                let are_totals = is_closing(task.parts, rules, attempt.part);
                (task.counts, task.unpublished) = (task.counts.filter(|_| !are_totals), report.unpublished);
                note_counts(task, attempt.part, counts);
            }
        }
        let result = match change {
            Change::Ended(report) if !report.interrupted => {
                if self.has_room_for(&report.outputs) {
                    PartResult {
                        outputs: report.outputs.clone(),
                        ..ended(report.outcome.as_str(), report.message.as_deref())
                    }
                } else {
                    ended(Outcome::FAILED, Some("the run's outputs come to more than 512 KiB; pass data in files"))
                }
            }
            _ if attempt.overdue => {
                note_stop(task, attempt, Outcome::new(Outcome::TIMEOUT));
                ended(Outcome::TIMEOUT, task.message.as_deref())
            }
            Change::OutOfMemory if !stopped => {
                ended(Outcome::OUT_OF_MEMORY, Some("it ran out of memory; raise resources.limits.memory"))
            }
            Change::Crashed(reason) if !stopped => ended(Outcome::FAILED, Some(reason)),
            _ => {
                let reason = if let Change::Lost(reason) = change { reason } else { "it was interrupted" };
                if stopped || attempt.history.lost < MAX_LOST {
                    if !stopped {
                        task.message = Some(shorten(&format!("part {} was lost: {reason}", attempt.part)));
                    }
                    note_stop(task, attempt, stop_reason.unwrap_or_else(|| Outcome::new(Outcome::LOST)));
                    let history = History { lost: attempt.history.lost + 1, ..attempt.history };
                    return enqueue(task, &one(attempt.part), history, None);
                }
                ended(Outcome::FAILED, Some(&format!("it was lost more than {MAX_LOST} times: {reason}")))
            }
        };
        if let (true, Change::Ended(report)) = (self.settle_part(index, rules, attempt.history, result), change) {
            note_success(&mut self.tasks[index], rules, attempt.part, report);
        }
    }

    fn has_room_for(&self, outputs: &Object) -> bool {
        let bytes = |outputs: &Object| serde_json::to_string(outputs).map_or(0, |json| json.len());
        let kept = self.tasks.iter().flat_map(|task| task.lowest_success.iter().chain(&task.lowest_failure));
        outputs.is_empty() || bytes(outputs) + kept.map(|kept| bytes(&kept.outputs)).sum::<usize>() <= MAX_OUTPUTS_BYTES
    }

    /// Tells whether the part has succeeded.
    fn settle_part(&mut self, index: usize, rules: &Task, history: History, result: PartResult) -> bool {
        let (task, failed_outcomes) = (&mut self.tasks[index], &failed_outcomes(&self.graph.spec, rules));
        let retry = wants_retry(rules, &result.outcome, failed_outcomes);
        let has_failed = retry || result.outcome.is_failure(failed_outcomes);
        let lowest = if has_failed {
            task.message = Some(describe(&result, task.parts));
            if retry && history.retries < retries(rules) {
                let next = History { retries: history.retries + 1, ..history };
                let not_before = end_of_backoff(task, next, rules.retry_backoff, self.now);
                enqueue(task, &one(result.part), next, not_before);
                return false;
            }
            task.failed.insert(result.part);
            // An accept that could not be carried out may be asked for again.
            if history.accepts > 0 {
                note_failed_check(task, result.part, history.accepts);
            } else if rules.is_checked() && result.outcome.as_str() == Outcome::CHECK_FAILED {
                note_failed_check(task, result.part, result.attempt);
            }
            &mut task.lowest_failure
        } else {
            task.succeeded += 1;
            task.unfinished_counts.remove(&result.part.to_string());
            // A closing part speaks for the whole task.
            task.lowest_success.take_if(|_| is_closing(task.parts, rules, result.part));
            &mut task.lowest_success
        };
        if lowest.as_ref().is_none_or(|lowest| result.part < lowest.part) {
            *lowest = Some(result);
        }
        !has_failed
    }
}

/// The last part of a task that publishes at its end, which reports the totals.
fn is_closing(parts: Option<u32>, rules: &Task, part: u32) -> bool {
    parts == Some(part + 1) && rules.publishes_at_end()
}

fn note_success(task: &mut TaskStatus, rules: &Task, part: u32, report: &Report) {
    task.failed_items = task.failed_items.saturating_sub(report.items);
    task.drop_accepted |= report.drop_accepted;
    task.incomplete = task.incomplete.take().or_else(|| report.incomplete.as_deref().map(shorten));
    // An issuer task speaks as a whole.
    let is_whole = task.parts == Some(1) || rules.issuer.is_some();
    for warning in &report.warnings {
        let warning = shorten(&if is_whole { warning.clone() } else { format!("part {part}: {warning}") });
        if task.warnings.len() < MAX_WARNINGS && !task.warnings.contains(&warning) {
            task.warnings.push(warning);
        }
    }
}

fn note_stop(task: &mut TaskStatus, stopped: &Attempt, outcome: Outcome) {
    let (attempt, all) = (stopped.history.attempt(), &mut task.stopped);
    match all.iter_mut().find(|group| group.attempt == attempt && group.outcome == outcome) {
        Some(group) => group.parts.insert(stopped.part),
        None => all.push(StoppedAttempts { parts: one(stopped.part), attempt, outcome }),
    }
    if all.iter().map(|group| group.parts.len()).sum::<u32>() > MAX_STOPPED.0 {
        all[0].parts.pop_first();
    }
    if all.len() > MAX_STOPPED.1 || all[0].parts.is_empty() {
        all.remove(0);
    }
}

fn note_failed_check(task: &mut TaskStatus, part: u32, attempt: u32) {
    match task.failed_checks.iter_mut().find(|failed| failed.attempt == attempt) {
        Some(failed) => failed.parts.insert(part),
        None => task.failed_checks.push(FailedChecks { parts: one(part), attempt }),
    }
}

/// A part's report covers its earlier attempts too, so it takes the place of the last one.
fn note_counts(task: &mut TaskStatus, part: u32, counts: Counts) {
    // The first release kept only the sum. While no part has succeeded, the others will report their share again.
    let is_itemized = task.succeeded > 0 || !task.unfinished_counts.is_empty();
    let earlier = task.unfinished_counts.insert(part.to_string(), counts).unwrap_or_default();
    let others = task.counts.filter(|_| is_itemized).unwrap_or_default().since(earlier);
    *task.counts.insert(others) += counts;
}

/// A failed attempt in a line.
pub(crate) fn describe(result: &PartResult, parts: Option<u32>) -> String {
    let part = if parts == Some(1) { String::new() } else { format!("part {}, ", result.part) };
    let cause = result.message.as_ref().map_or_else(String::new, |message| format!(": {message}"));
    format!("{part}attempt {} ended with {:?}{cause}", result.attempt, result.outcome.as_str())
}

pub(crate) fn one(part: u32) -> Parts {
    let mut parts = Parts::default();
    parts.insert(part);
    parts
}

fn end_of_backoff(task: &TaskStatus, next: History, backoff: Duration, now: Timestamp) -> Option<MicroTime> {
    let wait = backoff.0.saturating_mul(2_u32.saturating_pow(next.retries - 1)).min(Duration::MAX.0);
    if wait.is_zero() {
        return None;
    }
    let (earliest, latest) = (after(now, wait), after(now, wait + wait / BACKOFF_GROUPS));
    if task.queued.len() < BACKOFF_GROUPS as usize {
        return Some(MicroTime(earliest));
    }
    let ends =
        task.queued.iter().filter(|queued| queued.history == next).filter_map(|queued| queued.not_before.clone());
    ends.into_iter().find(|end| (earliest..=latest).contains(&end.0)).or(Some(MicroTime(latest)))
}

pub(crate) fn enqueue(task: &mut TaskStatus, parts: &Parts, history: History, not_before: Option<MicroTime>) {
    match task.queued.iter_mut().find(|queued| queued.history == history && queued.not_before == not_before) {
        Some(queued) => queued.parts.insert_all(parts),
        None if parts.is_empty() => {}
        None => task.queued.push(Queued { parts: parts.clone(), history, not_before }),
    }
}
