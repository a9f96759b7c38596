//! From a task's checks and the measured figures to a result for each check. It does no I/O.

use std::collections::BTreeMap;

use super::{Checks, Findings, Limit, Share, StatLimits, Verdict, findings::DROP_CHECKS};
use crate::{Counts, Object, RunContext};

/// What was measured of a job, or of all the parts of an issuer task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub items: u64,
    /// In how many of them each field or expression has a value.
    pub coverage: BTreeMap<String, u64>,
    /// A spider's.
    pub stats: Object,
    /// An issuer task's.
    pub counts: Counts,
}

/// The number of items that earlier runs lead one to expect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Baseline {
    #[default]
    FirstRun,
    /// There were earlier runs, and none has a success to compare with.
    Missing,
    Items(u64),
}

impl Checks {
    /// What becomes of `check` when its limit is missed in this run.
    pub fn on_failure(&self, check: &str, run: &RunContext) -> Verdict {
        if run.accepted || (run.drop_accepted && DROP_CHECKS.contains(&check)) {
            Verdict::Accepted
        } else if self.warn_only {
            Verdict::Warned
        } else {
            Verdict::Failed
        }
    }

    /// Only `maxDrop` reads the baseline. With no checks, the findings hold the figures alone.
    pub fn evaluate(&self, figures: Figures, baseline: Baseline, run: &RunContext) -> Findings {
        let Figures { items, coverage, stats, counts } = figures;
        let mut findings = Findings { measured: Some(items), ..Findings::default() };
        let mut judge = |check: &str, (passes, message): (Option<bool>, String)| {
            let failed = self.on_failure(check, run);
            let result = passes.map_or(Verdict::Warned, |passes| if passes { Verdict::Passed } else { failed });
            findings.add(check, result, message);
        };
        if let Some(least) = self.min_items {
            judge("minItems", (Some(items >= least), format!("it has {}, and needs {least}", count(items))));
        }
        if let Some(most) = self.max_drop {
            judge("maxDrop", check_drop(items, baseline, most));
        }
        for (text, least) in &self.coverage {
            let found = coverage.get(text).copied().unwrap_or(0);
            judge(&format!("coverage.{text}"), check_coverage(text, found, items, *least));
        }
        for (name, limits) in &self.stats {
            judge(&format!("stats.{name}"), check_stat(name, limits, &stats));
        }
        if let Some(most) = self.max_rejects {
            let (rejected, all) = (counts.rejected, counts.read + counts.created - counts.gone.min(counts.created));
            let share = most.show_beside(rejected, all);
            let message = format!("{rejected} of {} were rejected ({share}), and maxRejects is {most}", count(all));
            judge("maxRejects", (Some(most.compare(rejected, all).is_le()), message));
        }
        Findings { coverage, ..findings }
    }
}

/// Whether a check passes, or None if it cannot be made, and its figures.
type Judged = (Option<bool>, String);

fn count(items: u64) -> String {
    format!("{items} item{}", if items == 1 { "" } else { "s" })
}

fn check_drop(items: u64, baseline: Baseline, most: Share) -> Judged {
    let has = count(items);
    match baseline {
        Baseline::FirstRun => (Some(true), format!("it has {has}, and this first run has no baseline")),
        Baseline::Missing => {
            (None, "maxDrop has no baseline: no earlier run has a success of this part or entry of each".to_owned())
        }
        Baseline::Items(usual) if items >= usual => (Some(true), format!("it has {has}, and the baseline is {usual}")),
        Baseline::Items(usual) => {
            let drop = most.show_beside(usual - items, usual);
            let message = format!("it has {has}, {drop} fewer than the baseline of {usual}, and maxDrop is {most}");
            (Some(most.compare(usual - items, usual).is_le()), message)
        }
    }
}

fn check_coverage(text: &str, found: u64, items: u64, least: Share) -> Judged {
    if items == 0 {
        return (Some(false), format!("{text} is in 0 of 0 items, and needs {least}"));
    }
    let message =
        format!("{text} is in {found} of {} ({}), and needs {least}", count(items), least.show_beside(found, items));
    (Some(least.compare(found, items).is_ge()), message)
}

fn check_stat(name: &str, limits: &StatLimits, stats: &Object) -> Judged {
    let read = |name: &str| match stats.get(name).filter(|value| !value.is_null()) {
        None => Ok(0.0),
        Some(value) => value.as_f64().ok_or_else(|| format!("{name} is {:.40}, which is no number", value.to_string())),
    };
    let (value, whole) = match (read(name), limits.of.as_deref().map_or(Ok(0.0), read)) {
        (Ok(value), Ok(whole)) => (value, whole),
        (Err(message), _) | (_, Err(message)) => return (Some(false), message),
    };
    let bound = |limit: &Limit| match limit {
        Limit::Number(number) => number.as_f64().unwrap_or_default(),
        Limit::Share(share) => share.of(whole),
    };
    let too_low = limits.min.as_ref().filter(|min| value < bound(min));
    let too_high = limits.max.as_ref().filter(|max| value > bound(max));
    let shown = match (too_low.or(too_high).or(limits.max.as_ref()).or(limits.min.as_ref()), &limits.of) {
        (Some(Limit::Share(share)), Some(of)) if whole >= 1.0 => {
            format!("{value} of {whole} {of} ({})", share.show_beside(value as u64, whole as u64))
        }
        (Some(Limit::Share(_)), Some(of)) => format!("{value} of {whole} {of}"),
        _ => value.to_string(),
    };
    let needs = limits.min.iter().filter(|_| too_high.is_none()).map(|min| format!(", and needs {min}"));
    let allows = limits.max.iter().filter(|_| too_low.is_none()).map(|max| format!(", and may be at most {max}"));
    (Some(too_low.or(too_high).is_none()), format!("{name} is {shown}{}", needs.chain(allows).collect::<String>()))
}
