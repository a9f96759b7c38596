//! Judges a job whose program has ended: its checks, its warnings, and whether it may have missed items.

use sluice_model::{
    Object, Outcome,
    checks::{Baseline, Figures, Findings},
    messages::{JobSpec, Report, Work},
};
use sluice_store::{BeforeChecks, Jobs};

use super::recorder::patiently;
use crate::Error;

/// A report, with what only the job's record keeps.
pub(super) struct Judged {
    pub report: Report,
    pub findings: Findings,
    pub before_checks: Option<BeforeChecks>,
}

impl Judged {
    /// Gives the report and the findings each other's warnings.
    pub fn new(mut report: Report, mut findings: Findings) -> Self {
        findings.warnings.append(&mut report.warnings);
        report.warnings.clone_from(&findings.warnings);
        report.drop_accepted = findings.has_accepted_drop();
        report.incomplete = report.incomplete.or(findings.check_warning().map(|warning| format!("warned: {warning}")));
        Self { report, findings, before_checks: None }
    }

    pub fn warn(&mut self, warning: String) {
        self.findings.warnings.push(warning.clone());
        self.report.warnings.push(warning);
    }
}

/// For a spider or a command. Its checks apply only if it would otherwise succeed.
pub(super) async fn judge(spec: &JobSpec, mut report: Report, figures: Figures, jobs: &Jobs) -> Result<Judged, Error> {
    let measured =
        Findings { measured: Some(figures.items), coverage: figures.coverage.clone(), ..Findings::default() };
    if !spec.is_success(&report) {
        return Ok(Judged::new(report, measured));
    }
    let mut why_empty = None;
    if let Work::Spider(spider) = &spec.work {
        why_empty = why_no_items(&figures.stats, spider.redis.is_some() || spider.start_url.is_some())
            .filter(|_| figures.items == 0);
        report.warnings.extend(why_empty.iter().map(|why| format!("the spider ended with no items, and {why}")));
        if figures.stats.get("sluice/seeds_skipped").and_then(serde_json::Value::as_u64) > Some(0) {
            report.incomplete = Some("had bad start URLs".into());
        }
        if report.outcome.as_str() != Outcome::FINISHED {
            report.incomplete = Some(format!("closed with {:?}", report.outcome.as_str()));
        }
    }
    let Some(checks) = &spec.checks else { return Ok(Judged::new(report, measured)) };
    let run = spec.run_context.clone().unwrap_or_default();
    let baseline = match checks.max_drop {
        Some(_) => patiently(async || jobs.baseline(&run, &spec.task, &spec.identity).await).await?,
        None => Baseline::default(),
    };
    let mut judged = Judged::new(report, checks.evaluate(figures, baseline, &run));
    if let Some(failure) = judged.findings.failure() {
        let message = why_empty.map_or(failure.clone(), |why| format!("{failure}; the spider had {why}"));
        let failed = Report::new(Outcome::new(Outcome::CHECK_FAILED), Some(message));
        let Report { outcome, outputs, incomplete, .. } = std::mem::replace(&mut judged.report, failed);
        judged.report.outputs.clone_from(&outputs);
        judged.before_checks = Some(BeforeChecks { outcome, outputs, incomplete });
    }
    Ok(judged)
}

/// What in a spider's stats would explain a crawl with no items. A replica, or a part of an input, may have been
/// given no request.
fn why_no_items(stats: &Object, is_replica: bool) -> Option<String> {
    let stat = |name: &str| stats.get(name).and_then(serde_json::Value::as_u64).unwrap_or(0);
    let statuses = stats.keys().filter_map(|name| name.strip_prefix("downloader/response_status_count/"));
    let of_pages = |status: &str| {
        let robots = stat(&format!("robotstxt/response_status_count/{status}"));
        stat(&format!("downloader/response_status_count/{status}")).saturating_sub(robots)
    };
    let statuses: Vec<_> = statuses.map(|status| (of_pages(status), status)).filter(|found| found.0 > 0).collect();
    let has_good = statuses.iter().any(|(_, status)| status.starts_with('2') || *status == "304");
    let responses = match statuses.iter().max() {
        _ if has_good || (is_replica && stat("downloader/request_count") == 0) => None,
        Some((count, status)) => Some(format!("no good response ({count} with status {status})")),
        None => Some("no response".to_owned()),
    };
    let errors = match stat("log_count/ERROR") {
        0 => None,
        1 => Some("1 error".to_owned()),
        errors => Some(format!("{errors} errors")),
    };
    responses.into_iter().chain(errors).reduce(|responses, errors| format!("{responses} and {errors}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_crawl_is_suspect_with_errors_or_with_no_good_page() {
        let (ok, refused) = ("downloader/response_status_count/200", "downloader/response_status_count/403");
        let robots = "robotstxt/response_status_count/200";
        for (stats, is_replica, wanted) in [
            (json!({ok: 3, refused: 9}), false, None),
            (json!({ok: 3, "log_count/ERROR": 2}), false, Some("2 errors")),
            (json!({ok: 1, robots: 1, refused: 9}), false, Some("no good response (9 with status 403)")),
            (json!({"log_count/ERROR": 1}), false, Some("no response and 1 error")),
            (json!({}), true, None),
        ] {
            assert_eq!(why_no_items(stats.as_object().unwrap(), is_replica).as_deref(), wanted);
        }
    }
}
