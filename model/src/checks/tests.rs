use serde_json::{Value, from_value, json};

use super::*;
use crate::{Counts, RunContext};

fn figures(items: u64, priced: u64) -> Figures {
    Figures {
        items,
        coverage: [("price".to_owned(), priced)].into(),
        stats: from_value(json!({"errors": 10, "403": 5, "responses": 100, "reason": "done"})).unwrap(),
        counts: Counts { read: 90, created: 10, rejected: 1, ..Counts::default() },
    }
}

fn evaluate(checks: Value, figures: Figures, baseline: Baseline, run: &RunContext) -> Findings {
    let checks: Checks = from_value(checks).unwrap();
    checks.validate().unwrap();
    checks.evaluate(figures, baseline, run)
}

#[test]
fn a_value_at_its_limit_passes() {
    let checks = json!({
        "minItems": 1000, "maxDrop": "20%", "coverage": {"price": "99.9%"}, "maxRejects": "1%",
        "stats": {"errors": {"min": 10, "max": 10}, "403": {"max": "5%", "of": "responses"}, "absent": {"max": 0}},
    });
    let findings = evaluate(checks, figures(1000, 999), Baseline::Items(1250), &RunContext::default());
    assert_eq!(findings.checks.iter().map(|check| check.result).collect::<Vec<_>>(), [Verdict::Passed; 7]);
}

#[test]
fn a_failed_check_gives_its_figures() {
    for (checks, (items, priced), wanted) in [
        (json!({"coverage": {"price": "95%"}}), (41, 4), "price is in 4 of 41 items (10%), and needs 95%"),
        (json!({"coverage": {"price": "95%"}}), (2500, 2374), "price is in 2374 of 2500 items (94.96%), and needs 95%"),
        (json!({"coverage": {"price": "0%"}}), (0, 0), "price is in 0 of 0 items, and needs 0%"),
        (json!({"minItems": 30}), (1, 0), "it has 1 item, and needs 30"),
        (json!({"maxDrop": "20%"}), (79, 0), "it has 79 items, 21% fewer than the baseline of 100, and maxDrop is 20%"),
        (json!({"maxRejects": "0.5%"}), (0, 0), "1 of 100 items were rejected (1%), and maxRejects is 0.5%"),
        (json!({"stats": {"errors": {"min": 1, "max": 9}}}), (0, 0), "errors is 10, and may be at most 9"),
        (json!({"stats": {"absent": {"min": 0.5}}}), (0, 0), "absent is 0, and needs 0.5"),
        (json!({"stats": {"reason": {"max": 1}}}), (0, 0), "reason is \"done\", which is no number"),
        (
            json!({"stats": {"403": {"max": "4%", "of": "responses"}}}),
            (0, 0),
            "403 is 5 of 100 responses (5%), and may be at most 4%",
        ),
    ] {
        let findings = evaluate(checks, figures(items, priced), Baseline::Items(100), &RunContext::default());
        assert_eq!(findings.failure().as_deref(), Some(wanted));
    }
}

#[test]
fn with_no_baseline_a_drop_passes_and_warns_after_the_first_run() {
    for (baseline, warnings) in [(Baseline::FirstRun, 0), (Baseline::Missing, 1)] {
        let findings = evaluate(json!({"maxDrop": "0%"}), figures(0, 0), baseline, &RunContext::default());
        assert_eq!((findings.failure(), findings.warnings.len()), (None, warnings));
    }
}

#[test]
fn an_accepted_drop_waives_later_drops_and_nothing_else() {
    use Verdict::{Accepted, Failed, Warned};
    for (warn_only, accepted, drop_accepted, wanted) in [
        (true, false, false, [Warned, Warned]),
        (false, false, true, [Failed, Accepted]),
        (false, true, false, [Accepted, Accepted]),
    ] {
        let checks = json!({"minItems": 2, "maxDrop": "1%", "warnOnly": warn_only});
        let run = RunContext { accepted, drop_accepted, ..RunContext::default() };
        let findings = evaluate(checks, figures(1, 0), Baseline::Items(9), &run);
        assert_eq!(findings.checks.iter().map(|check| check.result).collect::<Vec<_>>(), wanted);
        assert_eq!(findings.has_accepted_drop(), !warn_only);
    }
}

#[test]
fn checks_that_mean_nothing_are_refused() {
    for (checks, wanted) in [
        (json!({"warnOnly": true}), "set one, or drop checks"),
        (json!({"maxDrop": 0.2}), "write it like 95%"),
        (json!({"maxDrop": "-5%"}), "write it like 95%"),
        (json!({"maxDrop": "%"}), "write it like 95%"),
        (json!({"coverage": {"price": "101%"}}), "coverage.price: is more than 100%"),
        (json!({"coverage": {"in-stock": "1%"}}), "odd field names in double quotes"),
        (json!({"stats": {"a": {}}}), "set min or max"),
        (json!({"stats": {"a": {"max": "5%"}}}), "name a stat in of"),
        (json!({"stats": {"a": {"max": 5, "of": "b"}}}), "write a limit like 5%"),
        (json!({"stats": {"a": {"min": 2, "max": 1}}}), "no value passes"),
    ] {
        let checks = from_value::<Checks>(checks).map_err(|error| error.to_string());
        let refusal = checks.and_then(|checks| checks.validate().map_err(|fault| fault.to_string())).unwrap_err();
        assert!(refusal.contains(wanted), "{refusal}");
    }
}
