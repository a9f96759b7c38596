//! Builds the pod of a job or of a slot. It takes no client.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvVar, Pod, ResourceRequirements};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use sluice_crds::{
    pods::*,
    v1alpha1::{Issuer, Workflow, validate_pod},
};
use sluice_graph::Job;
use sluice_model::{
    Invalid, OUTPUT_CREDENTIALS_PREFIX, Object, SecretKeyRef, Storage,
    issuer::AlsoLoad,
    messages::{REPORT_BYTES_VARIABLE, STATUS_PORT, SlotSpec, Work},
};

use super::{
    defaults,
    merge::{merge, merge_template},
    runner_source::{OWN_PROGRAM, RUNNER_FOLDER, RunnerSource},
    secrets,
    security::own_container,
};
use crate::{Settings, settings::require_bucket};

/// Set when a job's gate is lifted, if the kubelet will keep less of its report than usual.
pub(crate) const REPORT_BYTES_ANNOTATION: &str = "sluice.dev/report-bytes";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const INSTALL: &str = "install-runner";
const SCRATCH_FOLDER: &str = "/.sluice/scratch";
/// Linux starts no program with a variable over 128 KiB.
const MAX_MESSAGE_BYTES: usize = 127 << 10;

/// All that tells one pod from another.
struct Blueprint<'a> {
    name: String,
    labels: Vec<(&'static str, String)>,
    image: Option<&'a str>,
    env: &'a [EnvVar],
    resources: Option<&'a ResourceRequirements>,
    templates: &'a [Object],
    /// The runner's subcommand, and the variable and the message that it reads.
    runner: (&'static str, &'static str, Value),
    storage: &'a Storage,
    slot: Option<&'a SlotSpec>,
    secret_keys: Vec<&'a SecretKeyRef>,
    needs_image: bool,
}

/// The pod of one attempt, named by its key. It has no finalizer and no scheduling gate yet. Faults are named from
/// inside the spec, as `image`.
pub fn job_pod(settings: &Settings, workflow: &Workflow, job: &Job) -> Result<Pod, Invalid> {
    let Job { spec: job, image, env, resources, pod } = job;
    let (slot, secret_keys, needs_image) = match &job.work {
        Work::Command(words) => (None, Vec::new(), words.first().is_none_or(|program| program != "sluice")),
        Work::Spider(spider) => (None, spider.redis.iter().flat_map(|redis| &redis.url_secret_ref).collect(), true),
        Work::Issuer(slot) => (Some(&**slot), slot.spec.secret_keys().collect(), needs_own_image(slot)),
    };
    let blueprint = Blueprint {
        name: job.key.clone(),
        labels: vec![
            (WORKFLOW_LABEL, workflow.name_any()),
            (TASK_LABEL, job.task.clone()),
            (PART_LABEL, job.part.to_string()),
            (ATTEMPT_LABEL, job.attempt.to_string()),
        ],
        image: image.as_deref(),
        env,
        resources: resources.as_ref(),
        templates: pod,
        runner: ("job", "SLUICE_JOB", json!(job)),
        storage: slot.map_or(&job.storage, |slot| &slot.storage),
        slot,
        secret_keys,
        needs_image,
    };
    blueprint.build(settings, workflow)
}

/// The pod of one slot. Its name is the same for as long as the Issuer lives, so a slot never has two. Faults are
/// named from inside the spec.
pub fn slot_pod(settings: &Settings, issuer: &Issuer, slot: &SlotSpec) -> Result<Pod, Invalid> {
    let identity = digest(&format!("{}/{}", slot.run, slot.slot_name()));
    let words = [shorten(&slot.name, 40), shorten(slot.slot_name(), 10), &identity];
    let name = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let blueprint = Blueprint {
        name: name.to_lowercase().replace('.', "-"),
        labels: vec![(ISSUER_LABEL, issuer.name_any())],
        image: issuer.spec.image.as_deref(),
        env: &issuer.spec.env,
        resources: issuer.spec.resources.as_ref(),
        templates: std::slice::from_ref(&issuer.spec.pod),
        runner: ("slot", "SLUICE_SLOT", json!(slot)),
        storage: &slot.storage,
        slot: Some(slot),
        secret_keys: slot.spec.secret_keys().collect(),
        needs_image: needs_own_image(slot),
    };
    blueprint.build(settings, issuer)
}

fn needs_own_image(slot: &SlotSpec) -> bool {
    slot.spec.steps.iter().any(|step| step.needs_image())
}

fn main_container(fields: Value) -> Value {
    let mut container = json!({"name": MAIN});
    merge(&mut container, &fields);
    json!({"spec": {"containers": [container]}})
}

impl Blueprint<'_> {
    fn build(&self, settings: &Settings, owner: &impl Resource<DynamicType = ()>) -> Result<Pod, Invalid> {
        require_bucket("storage", self.storage)?;
        self.output_storage().iter().try_for_each(|storage| require_bucket("output.storage", storage))?;
        for (index, storage) in self.also_load_storages() {
            require_bucket(&format!("dedupe.alsoLoad[{index}].storage"), storage)?;
        }
        self.templates.iter().try_for_each(validate_pod)?;

        let user_settings = self.with_user_settings(main_container(json!({})), settings);
        let source = RunnerSource::of(&user_settings, &settings.image);
        if source == RunnerSource::OwnImage && self.needs_image {
            return Err(Invalid::new(
                "image",
                "is missing; name the image that holds your spiders, scripts or pipelets",
            ));
        }
        let mut pod = self.with_user_settings(self.base(settings, source), settings);
        merge(&mut pod, &self.fixed(owner, source)?);
        let mut pod: Pod = serde_json::from_value(pod).map_err(|error| Invalid::new("pod", error.to_string()))?;

        let spec = pod.spec.get_or_insert_default();
        // A quota asks every container for its resources, and an init container's are not added to the main one's.
        let resources = spec.containers.first().and_then(|main| main.resources.clone());
        for install in spec.init_containers.iter_mut().flatten().filter(|container| container.name == INSTALL) {
            install.resources = install.resources.take().or_else(|| resources.clone());
        }
        if self.runner.0 == "slot" {
            secrets::mount(spec);
        }
        defaults::fill_in(&mut pod, settings);
        Ok(pod)
    }

    fn also_load_storages(&self) -> impl Iterator<Item = (usize, &Storage)> {
        let entries = self.slot.iter().flat_map(|slot| slot.spec.dedupe.also_load.iter().enumerate());
        entries.filter_map(|(index, also)| Some((index, also.storage.as_ref()?)))
    }

    fn output_storage(&self) -> Option<&Storage> {
        self.slot?.spec.output.as_ref()?.storage.as_ref()
    }

    fn with_user_settings(&self, mut pod: Value, settings: &Settings) -> Value {
        merge_template(&mut pod, &settings.default_pod);
        merge(&mut pod, &main_container(json!({"image": self.image, "env": self.env, "resources": self.resources})));
        self.templates.iter().for_each(|template| merge_template(&mut pod, template));
        pod
    }

    /// What `pod` may change.
    fn base(&self, settings: &Settings, source: RunnerSource) -> Value {
        let own_image = source == RunnerSource::OwnImage;
        let own = |name: &str| {
            let mut container = json!(own_container());
            let image = json!({"name": name, "image": settings.image, "imagePullPolicy": settings.image_pull_policy});
            merge(&mut container, &image);
            container
        };
        let credentials = [("", Some(self.storage)), (OUTPUT_CREDENTIALS_PREFIX, self.output_storage())];
        let also =
            self.also_load_storages().map(|(index, storage)| (AlsoLoad::credentials_prefix(index), Some(storage)));
        let credentials = credentials.map(|(prefix, storage)| (prefix.to_owned(), storage));
        let credentials = credentials.into_iter().chain(also).filter_map(|(prefix, storage)| {
            Some(json!({"prefix": prefix, "secretRef": {"name": storage?.secret_ref.as_ref()?.name}}))
        });
        let scratch = json!({"name": "sluice-scratch", "mountPath": SCRATCH_FOLDER});
        let mut pod = json!({
            "metadata": {"labels": {}, "annotations": {"kubectl.kubernetes.io/default-container": MAIN}},
            "spec": {
                "automountServiceAccountToken": false,
                // A Service called redis would otherwise set REDIS_PORT, which users' settings read.
                "enableServiceLinks": false,
                "imagePullSecrets": settings.image_pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
                "containers": [if own_image { own(MAIN) } else { json!({"name": MAIN}) }],
                "volumes": [{"name": "sluice-scratch", "emptyDir": {}}],
            },
        });
        let main = json!({"env": [], "envFrom": credentials.collect::<Value>(), "volumeMounts": [scratch]});
        merge(&mut pod, &main_container(main));
        if own_image {
            merge(&mut pod, &main_container(json!({"env": [{"name": "TMPDIR", "value": SCRATCH_FOLDER}]})));
        } else if source == RunnerSource::InitContainer {
            let mount = json!([{"name": "sluice-runner", "mountPath": RUNNER_FOLDER}]);
            let mut install = own(INSTALL);
            install["command"] = json!([OWN_PROGRAM, "runner", "install", RUNNER_FOLDER]);
            install["volumeMounts"] = mount.clone();
            let volumes = json!([{"name": "sluice-runner", "emptyDir": {}}]);
            merge(&mut pod, &json!({"spec": {"initContainers": [install], "volumes": volumes}}));
            merge(&mut pod, &main_container(json!({"volumeMounts": mount})));
        }
        if self.runner.0 == "slot" {
            let probe = json!({"httpGet": {"path": "/healthz", "port": "metrics"}, "periodSeconds": 20, "timeoutSeconds": 10, "failureThreshold": 6});
            let serving = json!({"ports": [{"name": "metrics", "containerPort": STATUS_PORT}], "livenessProbe": probe});
            merge(&mut pod, &main_container(serving));
            merge(&mut pod, &main_container(json!({"env": [{"name": "SLUICE_LOG_FORMAT", "value": "json"}]})));
            // A slot moves at no cost, so its emptyDir need not keep a node. The operator may be outside the mesh.
            let port = STATUS_PORT.to_string();
            let annotations = json!({SAFE_TO_EVICT: "true", "traffic.sidecar.istio.io/excludeInboundPorts": port});
            merge(&mut pod, &json!({"metadata": {"annotations": annotations}}));
        } else {
            // A job that is moved starts again from nothing.
            let annotations = json!({SAFE_TO_EVICT: "false", "karpenter.sh/do-not-disrupt": "true"});
            merge(&mut pod, &json!({"metadata": {"annotations": annotations}}));
            let source =
                json!({"fieldRef": {"fieldPath": format!("metadata.annotations['{REPORT_BYTES_ANNOTATION}']")}});
            merge(&mut pod, &main_container(json!({"env": [{"name": REPORT_BYTES_VARIABLE, "valueFrom": source}]})));
        }
        pod
    }

    /// What `pod` cannot change.
    fn fixed(&self, owner: &impl Resource<DynamicType = ()>, source: RunnerSource) -> Result<Value, Invalid> {
        let (subcommand, variable, message) = &self.runner;
        let message = message.to_string();
        if message.len() > MAX_MESSAGE_BYTES {
            let cause =
                format!("give a pod {} KiB of arguments and settings, past the limit of 127", message.len() >> 10);
            let field = if *subcommand == "job" { "tasks" } else { "steps" };
            return Err(Invalid::new(field, format!("{cause}; put large values in storage or a ConfigMap")));
        }
        let secrets: BTreeMap<_, _> = self.secret_keys.iter().map(|secret| (secret.variable(), secret)).collect();
        let secrets = secrets.iter().map(|(name, secret)| json!({"name": name, "valueFrom": {"secretKeyRef": secret}}));
        let env = [
            json!({"name": "SLUICE_SCRATCH_DIR", "value": SCRATCH_FOLDER}),
            // The kubelet would replace `$(NAME)` in users' text with a variable, which may be a secret.
            json!({"name": variable, "value": message.replace('$', "$$")}),
        ];

        let ours = [WORKFLOW_LABEL, ISSUER_LABEL, TASK_LABEL, PART_LABEL, ATTEMPT_LABEL, SLOT_LABEL];
        let mut labels: Value = ours.into_iter().map(|label| (label, Value::Null)).collect();
        labels[MANAGED_BY_LABEL] = json!("sluice");
        labels[OWNER_UID_LABEL] = json!(owner.uid());
        let slot = self.slot.map(|slot| (SLOT_LABEL, slot.slot_name().to_owned()));
        for (label, name) in self.labels.iter().chain(&slot) {
            labels[label] = json!(label_value(name));
        }

        let mut pod = main_container(json!({
            "command": source.command(subcommand),
            "args": [],
            "env": env.into_iter().chain(secrets).collect::<Value>(),
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }));
        pod["spec"]["restartPolicy"] = json!("Never");
        pod["metadata"] = json!({
            "name": self.name,
            "generateName": null,
            "namespace": owner.namespace(),
            "ownerReferences": Vec::from_iter(owner.controller_owner_ref(&())),
            "finalizers": null,
            "labels": labels,
        });
        if let Some(footprint) = self.slot.map(sluice_model::neighbours::Footprint::of_slot) {
            pod["metadata"]["annotations"] = json!({super::FOOTPRINT_ANNOTATION: json!(footprint).to_string()});
        }
        Ok(pod)
    }
}
