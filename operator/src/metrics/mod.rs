//! Prometheus metrics and the health probe. No label holds the name of a run or of a pod, so the series are bounded.

mod schedules;

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{Router, extract::State, http::header, response::IntoResponse, routing::get};
use kube::ResourceExt;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use sluice_crds::v1alpha1::{CronWorkflow, Issuer, Standing, Workflow, WorkflowPhase};

use crate::{Context, Error, controller::Kind};

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    pub leader: Gauge,
    /// By namespace. It is kept here so that it outlives the Workflow.
    last_failures: Family<Labels<1>, Gauge>,
    reconciliations: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            last_failures: Family::default(),
            reconciliations: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
        }
    }
}

impl Metrics {
    pub fn note_failure(&self, workflow: &Workflow) {
        let failed = workflow.status.as_ref().filter(|status| status.phase == WorkflowPhase::Failed);
        if let Some(ended) = failed.and_then(|status| status.finished.as_ref()) {
            let namespace = workflow.namespace().unwrap_or_default();
            let latest = self.last_failures.get_or_create_owned(&[("namespace", namespace)]);
            latest.set(latest.get().max(ended.0.as_second()));
        }
    }

    pub fn reconciled<T>(&self, kind: &str, result: &Result<T, Error>, took: Duration) {
        let result = match result {
            Ok(_) => "ok",
            Err(Error::Outdated) => "outdated",
            Err(_) => "error",
        };
        self.reconciliations.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
        self.durations.get_or_create(&[("kind", kind.into())]).observe(took.as_secs_f64());
    }
}

pub(crate) fn router(cx: Arc<Context>) -> Router {
    Router::new().route("/metrics", get(scrape)).route("/healthz", get(async || "ok\n")).with_state(cx)
}

async fn scrape(State(cx): State<Arc<Context>>) -> impl IntoResponse {
    let objects = Family::<Labels<3>, Gauge>::default();
    count::<Workflow>(&cx, &objects, |status| status.phase.to_string());
    count::<Issuer>(&cx, &objects, |status| format!("{:?}", status.phase));
    count::<CronWorkflow>(&cx, &objects, |status| format!("{:?}", Standing::of(&status.conditions)));
    let pods = Gauge::<i64>::default();
    pods.set(cx.pods.count() as i64);

    let unserved = Family::<Labels<1>, Gauge>::default();
    for (namespace, has_failed) in cx.served.failures() {
        unserved.get_or_create(&[("namespace", namespace)]).set(has_failed.into());
    }
    let workflows: Vec<_> = cx.workflows.all().iter().filter_map(|stored| stored.decoded()).collect();
    workflows.iter().for_each(|workflow| cx.metrics.note_failure(workflow));
    let schedules: Vec<_> = cx.cron_workflows.all().iter().filter_map(|stored| stored.decoded()).collect();

    let Metrics { leader, last_failures, reconciliations, durations } = &cx.metrics;
    let mut all = Registry::with_prefix("sluice");
    schedules::register(&mut all, schedules, &workflows, jiff::Timestamp::now());
    let registry = all.sub_registry_with_prefix("operator");
    registry.register("namespace_unserved", "1 for a watched namespace that cannot be listed", unserved);
    registry.register("leader", "1 on the replica that runs the controllers", leader.clone());
    registry.register("reconciliations", "Reconciliations by kind and result", reconciliations.clone());
    registry.register("reconciliation_duration_seconds", "The time that reconciliations took", durations.clone());
    registry.register("objects", "Objects by kind, namespace and phase", objects);
    registry.register(
        "last_failure_timestamp_seconds",
        "When a Workflow last failed, by namespace",
        last_failures.clone(),
    );
    registry.register("pods", "Pods of jobs and slots", pods);
    let mut body = String::new();
    // Writing to a string cannot fail.
    _ = text::encode(&mut body, &all);
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body)
}

fn count<K: Kind>(cx: &Context, gauges: &Family<Labels<3>, Gauge>, phase: fn(&K::Status) -> String) {
    let mut counts = HashMap::<_, i64>::new();
    for object in K::objects(cx).all() {
        let phase = object.decoded().map_or(Some("Stalled".into()), |decoded| decoded.status().map(phase));
        *counts.entry((object.namespace().unwrap_or_default(), phase.unwrap_or("Pending".into()))).or_default() += 1;
    }
    for ((namespace, phase), count) in counts {
        gauges.get_or_create(&[("kind", K::kind(&()).into()), ("namespace", namespace), ("phase", phase)]).set(count);
    }
}
