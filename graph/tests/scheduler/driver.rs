//! A driver with a clock of its own, whose jobs end when a test says so.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_crds::v1alpha1::{RETRY_ANNOTATION, TaskStatus, Workflow, WorkflowStatus};
use sluice_graph::{Change, Event, Graph, Plan, Surroundings};
use sluice_model::{Invalid, Storage, messages::JobSpec};

pub fn workflow(spec: Value) -> Workflow {
    serde_json::from_value(json!({"metadata": {"name": "shop", "uid": "1"}, "spec": spec})).unwrap()
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

pub fn validate(workflow: &Workflow) -> Result<Graph, Invalid> {
    let storage = Storage { url: "data".into(), ..Storage::default() };
    Graph::validate(workflow, Surroundings { default_storage: Some(&storage), cron_name: None, issuers: &|_| None })
}

pub fn report(fields: Value) -> Change {
    let mut report = json!({"version": 1, "outcome": "finished"});
    report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Change::Ended(serde_json::from_value(report).unwrap())
}

pub struct Driver {
    pub workflow: Workflow,
    pub graph: Graph,
    pub plan: Plan,
    pub now: Timestamp,
    pub live: Vec<JobSpec>,
}

impl Driver {
    pub fn new(spec: &str) -> Self {
        Self::of(yaml(spec))
    }

    pub fn of(spec: Value) -> Self {
        let workflow = workflow(spec);
        let plan = Plan { status: WorkflowStatus::default(), start: Vec::new(), stop: Vec::new(), wake_at: None };
        let graph = validate(&workflow).unwrap();
        let mut driver = Self { workflow, graph, plan, now: Timestamp::UNIX_EPOCH, live: Vec::new() };
        driver.step(&[]);
        driver
    }

    pub fn step(&mut self, events: &[Event]) {
        self.live.retain(|job| !events.iter().any(|e| e.key == job.key && !matches!(e.change, Change::Pending(_))));
        self.plan = self.graph.step(&self.plan.status, events, self.now);
        self.live.extend(self.plan.start.iter().map(|job| job.spec.clone()));
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Workflow)) {
        edit(&mut self.workflow);
        self.graph = validate(&self.workflow).unwrap_or_else(|fault| Graph::stalled(&self.workflow, fault));
        self.step(&[]);
    }

    pub fn retry(&mut self, value: &str) {
        self.edit(|workflow| workflow.metadata.annotations = Some([(RETRY_ANNOTATION.into(), value.into())].into()));
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.step(&[]);
    }

    /// The running jobs, each as `task.part#attempt`.
    pub fn running(&self) -> String {
        let names: Vec<_> = self.live.iter().map(|job| format!("{}.{}#{}", job.task, job.part, job.attempt)).collect();
        names.join(" ")
    }

    pub fn job(&self, unit: &str) -> &JobSpec {
        let is_it = |job: &&JobSpec| job.task == unit || format!("{}.{}", job.task, job.part) == unit;
        self.live.iter().find(is_it).unwrap_or_else(|| panic!("{unit} is not among {}", self.running()))
    }

    pub fn send(&mut self, unit: &str, change: Change) {
        self.step(&[Event { key: self.job(unit).key.clone(), change }]);
    }

    pub fn end(&mut self, unit: &str, outcome: &str) {
        self.send(unit, report(json!({"outcome": outcome})));
    }

    pub fn interrupt(&mut self, unit: &str) {
        self.send(unit, report(json!({"outcome": "shutdown", "interrupted": true})));
    }

    pub fn task(&self, name: &str) -> &TaskStatus {
        self.plan.status.task(name).unwrap()
    }

    /// The Workflow's phase, then each task's.
    pub fn phases(&self) -> String {
        let tasks: Vec<_> = self.plan.status.tasks.iter().map(|task| task.phase.to_string()).collect();
        format!("{}: {}", self.plan.status.phase, tasks.join(" "))
    }

    /// The work of each running job.
    pub fn work(&self) -> Vec<Value> {
        self.live.iter().map(|job| json!(job.work).as_object().unwrap().values().next().unwrap().clone()).collect()
    }
}
