//! A validated Workflow.

use std::sync::Mutex;

use jiff::Timestamp;
use sluice_crds::v1alpha1::{IssuerSpec, RETRY_ANNOTATION, RunOrigin, Task, Workflow, WorkflowSpec, WorkflowStatus};
use sluice_model::{Duration, Invalid, Object, Storage, issuer::IssuerRun, messages::SlotSpec};

use crate::{
    Event, OtherClaims, Plan, changes,
    keys::{digest, label},
    late_templates::LateTemplates,
    node::{Node, mark_read_outputs},
    rendered::{self, Upstream},
    rules::{self, in_task},
    semaphores::Semaphores,
    step::Step,
    template::{self, FUEL, Scope},
    topology::Topology,
};

/// The work that all the templates that are rendered before a run may do together.
const TOTAL_FUEL: u64 = 4 * FUEL;
const MAX_STATE_NAME_BYTES: usize = 200;

/// What a Workflow takes from outside its own manifest.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Used where the spec has no `storage`.
    pub default_storage: Option<&'a Storage>,
    /// The CronWorkflow that made this run. Its name stands for the Workflow's in issuer tasks' state names.
    pub cron_name: Option<&'a str>,
    /// The spec of the Issuer with this name, for an `input.files.issuer` that names no task of the Workflow.
    pub issuers: &'a dyn Fn(&str) -> Option<IssuerSpec>,
}

/// One version of a Workflow's spec, known to be valid. It keeps the parts that it has rendered, so a driver that
/// keeps the graph has cheap steps.
#[derive(Debug)]
pub struct Graph {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) uid: String,
    pub(crate) generation: i64,
    pub(crate) created: Timestamp,
    pub(crate) cron_name: Option<String>,
    pub(crate) origin: RunOrigin,
    pub(crate) retry: Option<String>,
    pub(crate) flow_id: String,
    /// Without its tasks, which are in `nodes`, and its parameters, which are in `variables`.
    pub(crate) spec: WorkflowSpec,
    pub(crate) storage: Storage,
    /// The parameters, `flow_id`, and `run` as far as it was known when the spec was validated.
    pub(crate) variables: Object,
    pub(crate) has_run_parameter: bool,
    pub(crate) topology: Topology,
    pub(crate) nodes: Vec<Node>,
    pub(crate) hook: Option<Node>,
    /// With nothing held.
    pub(crate) semaphores: Semaphores,
    pub(crate) fault: Option<Invalid>,
}

impl Graph {
    /// Checks the spec, and renders every template that uses no task's result. Faults are named from `spec`.
    ///
    /// Of the metadata it reads the name, namespace, generation, owner, annotations and UID. The generated flow id and
    /// the job keys derive from the UID, so each run needs one of its own, which it keeps when it is resumed.
    pub fn validate(workflow: &Workflow, surroundings: Surroundings<'_>) -> Result<Self, Invalid> {
        workflow.origin()?;
        let mut graph = Self::without_tasks(workflow);
        let run = graph.run_context(&workflow.status.clone().unwrap_or_default()).variable();
        graph.variables.entry("run").or_insert(run);
        graph.add_tasks(&workflow.spec, surroundings).map_err(|fault| fault.under("spec"))?;
        Ok(graph)
    }

    /// Stands in for a Workflow that was refused. Its steps start nothing and take in no job's end, and say `Stalled`
    /// with the fault. A run that has finished stays so, and `cancel` still works.
    pub fn stalled(workflow: &Workflow, fault: Invalid) -> Self {
        Self { fault: Some(fault), ..Self::without_tasks(workflow) }
    }

    /// Takes in `events`, and plans all that can happen at `now`.
    pub fn step(&self, status: &WorkflowStatus, events: &[Event], now: Timestamp) -> Plan {
        self.step_among(status, events, &[], now)
    }

    /// As [`Self::step`], beside Workflows that share its pools. Step again when their claims change.
    pub fn step_among(&self, status: &WorkflowStatus, events: &[Event], others: &OtherClaims, now: Timestamp) -> Plan {
        Step::plan(self, status.clone(), events, others, now)
    }

    /// The slots of the issuer tasks whose folders are known before the run.
    pub fn issuer_slots(&self) -> Vec<SlotSpec> {
        let fixed = self.nodes.iter().filter_map(|node| node.fixed_parts(&self.variables, &self.semaphores));
        fixed.flat_map(|parts| parts.slots().to_vec()).collect()
    }

    /// The first slot of each issuer task whose input is known before the run, to be arranged among Issuers. Its other
    /// folders may still be templates. The scheduler itself keeps apart the readers of one Workflow.
    pub fn issuer_readers(&self) -> impl Iterator<Item = SlotSpec> {
        self.nodes.iter().filter_map(|node| match node.fixed_parts(&self.variables, &self.semaphores) {
            Some(parts) => parts.slots().first().cloned(),
            None => node.sketched_slot().filter(|slot| !slot.input_prefix().contains('{')),
        })
    }

    /// The slots of an issuer task, with its folders as they were rendered in the run that `status` describes.
    pub fn task_slots(&self, status: &WorkflowStatus, task: &str) -> Result<Vec<SlotSpec>, Invalid> {
        let node = self.node(task).ok_or_else(|| Invalid::new("tasks", self.topology.unknown(task)))?;
        // A task that has ended keeps no `sees`, but it saw no task that ended after it.
        let started = status.task(task).filter(|task| task.attempts > 0);
        let sees = started.map_or(u32::MAX, |task| task.end_order.checked_sub(1).unwrap_or(task.sees));
        let results = || self.late_variables(status, &status.tasks, sees);
        let slots = node.parts(&self.variables, results, &self.semaphores)?.slots().to_vec();
        let run_context = Some(self.run_context(status));
        Ok(slots.into_iter().map(|slot| SlotSpec { run_context: run_context.clone(), ..slot }).collect())
    }

    /// Whether a template, or the name of a batch, may depend on the run's time.
    pub fn uses_run(&self) -> bool {
        self.nodes.iter().any(|node| {
            let output = node.task.issuer.as_ref().and_then(|issuer| issuer.output.as_ref());
            node.uses_run
                || output.and_then(|output| output.file_name.as_ref()).is_some_and(|name| name.contains("run"))
        })
    }

    /// Roughly the memory that the rendered parts take.
    pub fn parts_bytes(&self) -> usize {
        self.nodes.iter().chain(&self.hook).map(Node::parts_bytes).sum()
    }

    /// Frees that memory. A step renders again what it needs.
    pub fn forget_parts(&self) {
        self.nodes.iter().chain(&self.hook).for_each(Node::forget_parts);
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        self.topology.indexes.get(name).map(|index| &self.nodes[*index])
    }

    fn without_tasks(workflow: &Workflow) -> Self {
        let metadata = &workflow.metadata;
        let (name, uid) = (metadata.name.clone().unwrap_or_default(), metadata.uid.clone().unwrap_or_default());
        let mut spec = WorkflowSpec { tasks: Vec::new(), ..workflow.spec.clone() };
        let flow_id = match spec.flow_id.as_str() {
            "" => format!("{}-{}", label(&name, 50), digest(&[&name, &uid])),
            given => given.to_owned(),
        };
        let mut variables = std::mem::take(&mut spec.parameters);
        variables.insert("flow_id".to_owned(), flow_id.clone().into());
        Self {
            namespace: metadata.namespace.clone().unwrap_or_else(|| "default".to_owned()),
            generation: metadata.generation.unwrap_or(1),
            created: metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0),
            cron_name: workflow.cron_name().map(str::to_owned),
            origin: workflow.origin().unwrap_or_default(),
            has_run_parameter: variables.contains_key("run"),
            retry: metadata.annotations.as_ref().and_then(|all| all.get(RETRY_ANNOTATION)).cloned(),
            name,
            uid,
            flow_id,
            spec,
            storage: Storage::default(),
            variables,
            topology: Topology::default(),
            nodes: Vec::new(),
            hook: None,
            semaphores: Semaphores::new(&workflow.spec),
            fault: None,
        }
    }

    fn add_tasks(&mut self, spec: &WorkflowSpec, surroundings: Surroundings<'_>) -> Result<(), Invalid> {
        rules::check(spec)?;
        self.topology = Topology::new(spec)?;
        self.storage = spec.storage.as_ref().or(surroundings.default_storage).cloned().ok_or_else(|| {
            Invalid::new("storage", "is missing, and the chart has no default; set storage.url here or in the chart")
        })?;
        self.storage.validate().map_err(|fault| fault.under("storage"))?;

        let scope = Scope::new(&self.variables);
        let late = LateTemplates::of_tasks(spec, &self.topology, &self.variables);
        let (mut fuel, mut bytes) = (0, 0);
        for (index, task) in spec.tasks.iter().enumerate() {
            let mut node = self.new_node(task.clone(), spec, surroundings);
            self.prepare(index, &mut node, &scope, &late).map_err(|fault| in_task(index, task, fault))?;
            changes::check(task, spec, surroundings).map_err(|fault| in_task(index, task, fault))?;
            bytes += node.parts_bytes();
            rendered::check_total(bytes)?;
            self.nodes.push(node);
            fuel += scope.refuel();
            if fuel > TOTAL_FUEL {
                let message =
                    format!("their templates do more work than the limit of {TOTAL_FUEL} steps; use fewer parts");
                return Err(Invalid::new("tasks", message));
            }
        }
        mark_read_outputs(&mut self.nodes);
        if let Some(hook) = &spec.on_failure {
            let timeout = hook.timeout.or(Some(Duration::from_secs(600)));
            let task = Task { command: Some(hook.command.clone()), retries: Some(0), timeout, ..Task::default() };
            let late = LateTemplates::of_hook(spec, &self.topology, &self.variables);
            late.check_names(&hook.command, None)
                .and_then(|()| late.check_quotes(&hook.command))
                .map_err(|message| Invalid::new("onFailure.command", message))?;
            self.hook = Some(self.new_node(task, spec, surroundings));
        }
        Ok(())
    }

    fn new_node(&self, task: Task, spec: &WorkflowSpec, surroundings: Surroundings<'_>) -> Node {
        let default_state_name = |task: &Task| {
            let name = format!("{}.{}", surroundings.cron_name.unwrap_or(&self.name), task.name);
            if name.len() > MAX_STATE_NAME_BYTES { format!("{}.{}", label(&name, 100), digest(&[&name])) } else { name }
        };
        let sibling = self.topology.upstream(spec, &task).and_then(|index| {
            let mut issuer = spec.tasks[index].issuer.clone()?;
            issuer.state_name.get_or_insert_with(|| default_state_name(&spec.tasks[index]));
            Some(issuer)
        });
        let upstream = sibling.map(|issuer| Upstream::Task(Box::new(issuer))).or_else(|| {
            let mut issuer = (surroundings.issuers)(task.issuer.as_ref()?.upstream()?)?;
            issuer.storage = issuer.storage.or_else(|| surroundings.default_storage.cloned());
            Some(Upstream::Issuer(Box::new(issuer)))
        });
        let run = IssuerRun {
            namespace: self.namespace.clone(),
            name: task.name.clone(),
            default_state_name: default_state_name(&task),
            default_storage: self.storage.clone(),
            run: self.uid.clone(),
            flow_id: Some(self.flow_id.clone()),
        };
        Node {
            task,
            run,
            upstream,
            is_read_by_issuer: false,
            is_fixed: false,
            uses_run: false,
            latest: Mutex::new(None),
        }
    }

    /// Renders the task's parts now if it can, and otherwise checks what its templates will read.
    fn prepare(&self, index: usize, node: &mut Node, scope: &Scope, late: &LateTemplates<'_>) -> Result<(), Invalid> {
        let mut templates = rendered::templates(&node.task);
        if let Some(Upstream::Task(upstream)) = &node.upstream {
            let folder = upstream.output.iter().map(|output| output.folder.clone());
            templates.extend(folder.map(|folder| ("issuer.input.files.issuer".to_owned(), folder)));
        }
        let mut uses_results = false;
        for (field, source) in &templates {
            let paths = template::variables(source).map_err(|message| Invalid::new(field, message))?;
            let uses = |variable| paths.iter().any(|path| path.split('.').next() == Some(variable));
            uses_results |= uses("tasks");
            node.uses_run |= uses("run") && !self.has_run_parameter;
        }
        if !uses_results {
            // One that reads a task's items is rendered now only to find its faults.
            let rendered = node.render(scope, &self.semaphores, 0)?;
            node.is_fixed = node.input_task().is_none();
            node.latest = Mutex::new(node.is_fixed.then(|| (Object::new(), rendered)));
            return Ok(());
        }
        for (field, source) in &templates {
            late.check_names(source, Some(index)).map_err(|message| Invalid::new(field, message))?;
        }
        let mut command = node.task.command.iter();
        command.try_for_each(|command| late.check_quotes(command)).map_err(|message| Invalid::new("command", message))
    }
}
