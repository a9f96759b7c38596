//! Prometheus metrics and the health probe. No label holds an object's name, so the series are bounded.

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
    reconciliations: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            reconciliations: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
        }
    }
}

impl Metrics {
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

    let Metrics { leader, reconciliations, durations } = &cx.metrics;
    let mut registry = Registry::with_prefix("sluice_operator");
    registry.register("leader", "1 on the replica that runs the controllers", leader.clone());
    registry.register("reconciliations", "Reconciliations by kind and result", reconciliations.clone());
    registry.register("reconciliation_duration_seconds", "The time that reconciliations took", durations.clone());
    registry.register("objects", "Objects by kind, namespace and phase", objects);
    registry.register("last_failure_timestamp_seconds", "When a Workflow last failed, by namespace", failures(&cx));
    registry.register("pods", "Pods of jobs and slots", pods);
    let mut body = String::new();
    // Writing to a string cannot fail.
    _ = text::encode(&mut body, &registry);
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

fn failures(cx: &Context) -> Family<Labels<1>, Gauge> {
    let times = Family::<Labels<1>, Gauge>::default();
    for workflow in cx.workflows.all().iter().filter_map(|stored| stored.decoded()) {
        let failed = workflow.status.as_ref().filter(|status| status.phase == WorkflowPhase::Failed);
        if let Some(ended) = failed.and_then(|status| status.finished.as_ref()) {
            let latest = times.get_or_create_owned(&[("namespace", workflow.namespace().unwrap_or_default())]);
            latest.set(latest.get().max(ended.0.as_second()));
        }
    }
    times
}
