//! What was measured of a job's items, and what its checks said. It is part of the job's record, a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The checks that an accepted drop waives for the rest of its run.
pub(super) const DROP_CHECKS: [&str; 2] = ["maxDrop", "maxGone"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Findings {
    /// The items that were measured: a job's lines that are JSON objects, or an issuer task's distinct items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<u64>,
    /// In how many of them each top-level field, and each expression in `checks`, has a value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub coverage: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    /// Its field under `checks`, such as `coverage.price`.
    pub check: String,
    pub result: Verdict,
    /// The figures.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Passed,
    Failed,
    /// It failed under `warnOnly`, or had no baseline.
    Warned,
    /// It failed, and `sluice accept` overruled it.
    Accepted,
}

impl Findings {
    /// Adds the result of a check, and its warning if it has one.
    pub fn add(&mut self, check: &str, result: Verdict, message: String) {
        self.warnings.extend((result == Verdict::Warned).then(|| message.clone()));
        self.checks.push(CheckResult { check: check.to_owned(), result, message });
    }

    fn with(&self, result: Verdict) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(move |check| check.result == result)
    }

    /// The figures of the checks that failed. With any, the outcome is `check_failed`.
    pub fn failure(&self) -> Option<String> {
        let failed: Vec<_> = self.with(Verdict::Failed).map(|check| check.message.as_str()).collect();
        (!failed.is_empty()).then(|| failed.join("; "))
    }

    /// The first warning that a check gave.
    pub fn check_warning(&self) -> Option<&str> {
        self.with(Verdict::Warned).next().map(|check| check.message.as_str())
    }

    /// Overrules the checks that failed.
    pub fn accept(&mut self) {
        let failed = self.checks.iter_mut().filter(|check| check.result == Verdict::Failed);
        failed.for_each(|check| check.result = Verdict::Accepted);
    }

    /// Whether a check was overruled, so that the baseline starts anew here.
    pub fn is_accepted(&self) -> bool {
        self.with(Verdict::Accepted).next().is_some()
    }

    pub fn has_accepted_drop(&self) -> bool {
        self.with(Verdict::Accepted).any(|check| DROP_CHECKS.contains(&check.check.as_str()))
    }
}
