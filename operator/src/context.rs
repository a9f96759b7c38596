//! What the controllers share.

use std::sync::Arc;

use kube::{Client, runtime::events::Reporter};
use sluice_crds::v1alpha1::{CronWorkflow, Issuer, Workflow};

use crate::{
    Settings,
    controller::{Kind, Objects},
    fair_share::Compute,
    issuer::SlotRecords,
    metrics::Metrics,
    pod::Pods,
    recorder::Recorders,
    served::Served,
};

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    pub pods: Pods,
    pub(crate) workflows: Objects<Workflow>,
    pub(crate) cron_workflows: Objects<CronWorkflow>,
    pub(crate) issuers: Objects<Issuer>,
    pub(crate) slot_records: SlotRecords,
    pub(crate) workflow_caches: crate::workflow::Caches,
    pub(crate) pool_promises: crate::workflow::Promises,
    pub(crate) served: Served,
    pub(crate) compute: Compute,
    pub(crate) recorders: Recorders,
    pub(crate) metrics: Metrics,
}

impl Context {
    pub fn new(client: Client, settings: Settings) -> Arc<Self> {
        let instance = settings.home.as_ref().map(|home| home.replica.clone());
        Arc::new(Self {
            recorders: Recorders::new(client.clone(), Reporter { controller: "sluice.dev/operator".into(), instance }),
            pods: Pods::new(client.clone()),
            workflows: Objects::default(),
            cron_workflows: Objects::default(),
            issuers: Objects::default(),
            slot_records: SlotRecords::default(),
            workflow_caches: Default::default(),
            pool_promises: Default::default(),
            metrics: Metrics::default(),
            served: Served::new(&settings.namespaces),
            compute: Compute::default(),
            client,
            settings,
        })
    }
}

impl Kind for Workflow {
    fn objects(cx: &Context) -> &Objects<Self> {
        &cx.workflows
    }
}

impl Kind for CronWorkflow {
    fn objects(cx: &Context) -> &Objects<Self> {
        &cx.cron_workflows
    }
}

impl Kind for Issuer {
    fn objects(cx: &Context) -> &Objects<Self> {
        &cx.issuers
    }
}
