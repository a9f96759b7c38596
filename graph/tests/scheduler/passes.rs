//! What jobs are told of their run, failed checks, `sluice accept` and `--from-task`.

use serde_json::json;
use sluice_crds::v1alpha1::{LAST_SUCCESS_ANNOTATION, RUN_TIME_ANNOTATION};
use sluice_graph::{Retry, workflow_warnings};
use sluice_model::{RunContext, messages::Work};

use crate::driver::{Driver, report, validate, workflow, yaml};

const NIGHT: &str = "
tasks:
- {name: plan, command: plan, next: [crawl]}
- {name: crawl, spider: {name: shop, each: [{site: north}, {site: south}]}, checks: {maxDrop: 20%}, retries: 0,
   next: [deliver], onFinish: {banned: [complain]}}
- {name: complain, command: complain}
- {name: deliver, issuer: {input: {jobs: {target: 'spider:shop'}}, itemId: sku, output: {folder: out}}}
";

impl Driver {
    fn ask(&mut self, retry: Retry) {
        self.wait(1);
        self.retry(&retry.annotation(self.now));
    }

    fn context(&self, unit: &str) -> RunContext {
        match &self.job(unit).work {
            Work::Issuer(slot) => slot.run_context.clone().unwrap(),
            _ => self.job(unit).run_context.clone().unwrap(),
        }
    }
}

fn after(ends: &[(&str, &str)]) -> Driver {
    let mut driver = Driver::new(NIGHT);
    driver.end("plan", "finished");
    ends.iter().for_each(|(unit, outcome)| driver.end(unit, outcome));
    driver
}

fn accept(part: Option<u32>) -> Retry {
    Retry::Accept { task: "crawl".into(), part }
}

#[test]
fn a_runs_time_is_its_first_start_and_a_retry_keeps_it() {
    let mut driver =
        Driver::new("{suspend: true, tasks: [{name: a, retries: 0, command: 'a {{ run.time }} {{ run.date }}'}]}");
    driver.wait(86_400);
    driver.edit(|workflow| workflow.spec.suspend = false);
    let wanted = [json!(["a", "1970-01-02T00:00:00Z", "1970-01-02"])];
    assert_eq!(driver.work(), wanted);
    driver.end("a", "failed");
    driver.ask(Retry::Failed);
    assert_eq!(driver.work(), wanted);
    driver.end("a", "finished");
    driver.edit(|workflow| workflow.spec.flow_id = "second".into());
    assert_eq!(driver.work()[0][1], "1970-01-02T00:00:01Z");
    assert_eq!(driver.context("a").last_success.unwrap().time.to_string(), "1970-01-02T00:00:00Z");
}

#[test]
fn a_cron_workflows_run_has_its_tick_in_its_zone_and_the_last_success() {
    let command = "a {{ run.time }} {{ run.time | strftime('%d %b') }} {{ run.last_success | default('never') }}";
    let mut driver = Driver::of(json!({"suspend": true, "tasks": [{"name": "a", "command": command}]}));
    driver.edit(|workflow| {
        let owner = json!({"apiVersion": "", "kind": "CronWorkflow", "name": "nightly", "uid": "2"});
        workflow.metadata.owner_references = Some(vec![serde_json::from_value(owner).unwrap()]);
        let annotations = json!({
            "sluice.dev/scheduled-time": "2026-01-30T23:30:00Z",
            "sluice.dev/time-zone": "Europe/Zurich",
            LAST_SUCCESS_ANNOTATION: r#"{"time": "2026-01-29T00:30:00+01:00"}"#,
        });
        workflow.metadata.annotations = serde_json::from_value(annotations).unwrap();
        workflow.spec.suspend = false;
    });
    assert_eq!(driver.work(), [json!(["a", "2026-01-31T00:30:00+01:00", "31 Jan", "2026-01-29T00:30:00+01:00"])]);
    driver.workflow.metadata.annotations = Some([(RUN_TIME_ANNOTATION.into(), "soon".into())].into());
    assert!(validate(&driver.workflow).unwrap_err().to_string().contains("\"soon\" is not a time"));
}

#[test]
fn a_parameter_named_run_hides_the_run() {
    let tasks =
        "[{name: a, command: 'a {{ run }}', next: [b]}, {name: b, command: 'b {{ run }} {{ tasks.a.outcome }}'}]";
    let mut driver = Driver::new(&format!("{{parameters: {{run: 7}}, tasks: {tasks}}}"));
    assert_eq!(driver.work(), [json!(["a", "7"])]);
    driver.end("a", "finished");
    assert_eq!(driver.work(), [json!(["b", "7", "finished"])]);
}

#[test]
fn templates_see_the_items_of_successes_and_the_part_that_failed() {
    let mut driver = Driver::new(
        "{onFailure: {command: 'tell {{ failed.part }} {{ failed.args.site }} {{ failed.job }} {{ tasks.crawl.items }}'},
          tasks: [{name: crawl, spider: {name: shop, each: [{site: north}, {site: south}]}}]}",
    );
    driver.send("crawl.0", report(json!({"outcome": "failed", "items": 3})));
    driver.send("crawl.0", report(json!({"items": 40})));
    driver.end("crawl.1", "failed");
    let key = driver.job("crawl.1").key.clone();
    driver.end("crawl.1", "failed");
    assert_eq!(driver.work(), [json!(["tell", "1", "south", key, "40"])]);
}

#[test]
fn check_failed_is_a_failure_only_in_a_task_with_checks() {
    let mut driver = Driver::new(NIGHT);
    driver.end("plan", "check_failed");
    driver.end("crawl.0", "check_failed");
    driver.end("crawl.1", "finished");
    assert_eq!(driver.phases(), "Failed: Succeeded Failed Skipped Blocked");
}

#[test]
fn accept_takes_over_one_parts_items_and_reruns_the_other_failures() {
    let mut driver = after(&[]);
    let held = driver.job("crawl.1").key.clone();
    driver.end("crawl.0", "check_failed");
    driver.end("crawl.1", "check_failed");
    driver.ask(accept(Some(1)));
    assert_eq!(driver.running(), "crawl.0#2 crawl.1#2");
    assert_eq!((&driver.job("crawl.0").accepts, &driver.job("crawl.1").accepts), (&None, &Some(held.clone())));
    driver.interrupt("crawl.1");
    assert_eq!(driver.job("crawl.1").accepts, Some(held));
    driver.send("crawl.1", report(json!({"dropAccepted": true})));
    driver.interrupt("crawl.0");
    assert!(!driver.context("crawl.0").drop_accepted, "another shop's drop has not been accepted");
    driver.end("crawl.0", "finished");
    let context = driver.context("deliver");
    assert_eq!((context.drop_accepted, context.accepted, context.incomplete), (true, false, None));
}

#[test]
fn a_request_that_cannot_be_met_changes_nothing_and_says_why() {
    let published = report(json!({"counts": {"issued": 5, "batches": 1}}));
    for (last, request, wanted) in [
        ("failed", accept(None), "has not ended on a failed check"),
        ("check_failed", accept(Some(0)), "name one of 1"),
        ("finished", Retry::FromTask("crwal".into()), "did you mean \"crawl\""),
        ("finished", Retry::FromTask("complain".into()), "no route led to"),
        ("finished", Retry::FromTask("plan".into()), "\"deliver\" has published"),
    ] {
        let mut driver = after(&[("crawl.0", "finished"), ("crawl.1", last)]);
        if last == "finished" {
            driver.send("deliver", published.clone());
        }
        let before = driver.plan.status.clone();
        assert!(request.check(&driver.workflow.spec, &before).unwrap_err().contains(wanted), "{wanted}");
        driver.ask(request);
        assert_eq!((&driver.plan.status.tasks, driver.plan.status.phase), (&before.tasks, before.phase));
        assert!(driver.plan.status.refused_retry.unwrap().contains(wanted));
    }
}

#[test]
fn from_task_reruns_what_succeeded_and_follows_the_new_routes_alone() {
    let mut driver = after(&[("crawl.0", "banned"), ("crawl.1", "finished"), ("complain", "finished")]);
    assert_eq!(driver.phases(), "Succeeded: Succeeded Succeeded Succeeded Skipped");
    driver.ask(Retry::FromTask("crawl".into()));
    assert_eq!((driver.running().as_str(), driver.context("crawl.1").pass), ("crawl.0#2 crawl.1#2", 1));
    driver.end("crawl.0", "finished");
    driver.end("crawl.1", "finished");
    assert_eq!(driver.running(), "deliver.0#1");
    let context = driver.context("deliver");
    assert_eq!((context.pass, context.passes.get("crawl"), context.passes.get("plan")), (1, Some(&1), None));
}

#[test]
fn an_issuer_task_is_told_why_the_tasks_before_it_may_have_missed_items() {
    let spec = |extra: &str| {
        format!(
            "{{{extra} tasks: [{{name: a, command: \"a\\nb\", retries: 0, tolerateFailedParts: 1, next: [b]}},
             {{name: b, command: b, next: [out]}}, {{name: other, command: c, retries: 0}},
             {{name: out, issuer: {{input: {{jobs: {{target: 'spider:a'}}}}, itemId: id, output: {{folder: out}}}}}}]}}"
        )
    };
    for (extra, ending, wanted) in [
        ("", json!({"warnings": ["slow"]}), None),
        ("", json!({"outcome": "failed"}), Some("task \"a\" has failed parts (1)")),
        ("", json!({"incomplete": "closed early"}), Some("task \"a\" closed early")),
        ("startAt: [a, other],", json!({}), Some("the run has startAt")),
    ] {
        let mut driver = Driver::new(&spec(extra));
        driver.end("other", "failed");
        driver.end("a.0", "finished");
        driver.send("a.1", report(ending));
        driver.end("b", "finished");
        assert_eq!(driver.context("out").incomplete.as_deref(), wanted);
    }
}

#[test]
fn an_entry_of_each_keeps_its_identity_wherever_it_stands() {
    let identities = |each: &str| {
        let task = format!("{{name: a, spider: {{name: s, args: {{flow: '{each}'}}, each: {each}}}}}");
        Driver::new(&format!("tasks: [{task}]")).live.into_iter().map(|job| job.identity).collect::<Vec<_>>()
    };
    let (first, second) = (identities("[{a: 1, b: 2}, {a: 2}]"), identities("[{a: 3}, {b: 2, a: 1}]"));
    assert!(first[0] == second[1] && first[1] != second[1] && first[0] != second[0]);
}

#[test]
fn checks_that_a_task_cannot_make_are_refused() {
    for (task, wanted) in [
        ("spider: {name: s, redis: {url: 'redis://r'}}, checks: {minItems: 1}", "put the checks on the issuer task"),
        ("command: a, checks: {stats: {a: {max: 1}}}", "only a spider has stats"),
        ("command: a, checks: {maxRejects: 1%}", "only an issuer rejects items"),
        ("command: a, stallTimeout: 0s", "allow some time"),
        ("command: 'a {{ run.last_success }}'", "give it a default"),
        ("command: 'a {{ run.dat }}'", "did you mean \"date\""),
    ] {
        let fault = validate(&workflow(yaml(&format!("tasks: [{{name: a, {task}}}]")))).unwrap_err().to_string();
        assert!(fault.contains(wanted), "{fault}");
    }
}

#[test]
fn lint_warns_of_braces_that_are_not_rendered_and_of_a_target_that_no_task_matches() {
    let spec = "
env: [{name: DAY, value: '{{ run.date }}'}]
onFailure: {command: 'tell {{ failed.task }}'}
tasks:
- {name: a, spider: {name: shop, args: {day: '{{ run.date }}'}, each: [{a: '{{ flow_id }}'}]}}
- {name: b, issuer: {input: {jobs: {target: 'spider:shops', scopeToFlowId: true}},
                     output: {folder: '{{ flow_id }}', fileName: '{{ time }}'}}}
- {name: c, issuer: {input: {jobs: {target: 'class:Any', scopeToFlowId: true}}}}
- {name: d, issuer: {input: {jobs: {target: 'spider:elsewhere'}}}}
";
    let warnings = workflow_warnings(&workflow(yaml(spec)).spec);
    let fields: Vec<_> = warnings.iter().map(|warning| warning.field.as_str()).collect();
    assert_eq!(fields, ["tasks[1].issuer.input.jobs.target", "env[0].value"]);
    assert!(warnings[0].message.ends_with("did you mean \"shop\"?"));
}
