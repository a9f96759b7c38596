//! The checks that the API server makes at `kubectl apply`, as CEL rules in the words of `sluice lint`.

use serde_json::{Value, json};

use sluice_model::issuer::{MAX_DAYS, MAX_SLOTS, MAX_STEPS};

/// Limits of a Workflow that both the API server and the scheduler check.
pub const MAX_TASKS: usize = 2000;
pub const MAX_RUNNING_JOBS: u32 = 10_000;
pub const MAX_RETRIES: u32 = 1000;

/// One node of a schema. A rule that names a field which does not exist fails the generation.
struct Node<'a>(&'a mut Value);

impl Node<'_> {
    /// The node at a path such as `steps[].pipelet`.
    fn at(&mut self, path: &str) -> Node<'_> {
        let pointer = format!("/properties/{}", path.replace('.', "/properties/").replace("[]", "/items"));
        Node(self.0.pointer_mut(&pointer).unwrap_or_else(|| panic!("the schema has no field {path}")))
    }

    fn add(&mut self, rule: Value) -> &mut Self {
        match &mut self.0["x-kubernetes-validations"] {
            Value::Array(rules) => rules.push(rule),
            none => *none = json!([rule]),
        }
        self
    }

    fn require(&mut self, rule: &str, message: &str) -> &mut Self {
        self.add(json!({"rule": rule, "message": message}))
    }

    /// A rule over several fields, whose failure is reported at one of them.
    fn require_at(&mut self, field: &str, rule: &str, message: &str) -> &mut Self {
        self.add(json!({"rule": rule, "message": message, "fieldPath": format!(".{field}")}))
    }

    /// A rule whose message starts with the refused text, in quotes.
    fn require_text(&mut self, rule: &str, message: &str) -> &mut Self {
        self.add(json!({"rule": rule, "messageExpression": format!("'\"%s\" {message}'.format([self])")}))
    }

    fn in_range(&mut self, field: &str, most: u32) -> &mut Self {
        self.between(field, 1, most)
    }

    fn between(&mut self, field: &str, least: u32, most: u32) -> &mut Self {
        self.at(field).add(json!({
            "rule": format!("self >= {least} && self <= {most}"),
            "messageExpression": format!("'is %d; choose a number from {least} to {most}'.format([self])"),
        }));
        self
    }

    fn exactly_one(&mut self, fields: &[&str]) -> &mut Self {
        self.only_one(fields, &format!("is empty; set one of {}", fields.join(", ")))
    }

    fn only_one(&mut self, fields: &[&str], when_none: &str) -> &mut Self {
        let any: Vec<_> = fields.iter().map(|field| format!("has(self.{field})")).collect();
        self.require(&any.join(" || "), when_none);
        for (index, first) in fields.iter().enumerate() {
            for second in &fields[index + 1..] {
                let message = format!("has {first} and {second}; keep one of them");
                self.require(&format!("!has(self.{first}) || !has(self.{second})"), &message);
            }
        }
        self
    }

    /// Bounds a list. The API server multiplies the cost of a rule inside it by this.
    fn at_most(&mut self, field: &str, items: usize) -> &mut Self {
        self.at(field).0["maxItems"] = json!(items);
        self
    }
}

fn storage(mut storage: Node) {
    storage.at("endpoint").require_text(
        "self.startsWith('http://') || self.startsWith('https://')",
        "has no scheme; start it with https:// or http://",
    );
}

fn redis(mut redis: Node) {
    redis.require_at("url", "!has(self.url) || !has(self.urlSecretRef)", "urlSecretRef is set too; keep one of them");
    redis.at("protocol").require("self == 2 || self == 3", "is no RESP version; write 2 or 3");
}

fn input(mut input: Node) {
    input.exactly_one(&["files", "jobs", "redis"]);
    input
        .at("files")
        .exactly_one(&["folder", "issuer"])
        .in_range("slots", MAX_SLOTS)
        .require_at("slot", "!has(self.slots) || !has(self.slot)", "slots is set too; keep one of them")
        .require_at(
            "keep",
            "!has(self.keep) || !self.keep || !has(self.processedFolder)",
            "processedFolder is set too; either leave inputs in place or move them",
        );
    input.at("jobs").require_at(
        "skipRetried",
        "!(has(self.skipRetried) && self.skipRetried && has(self.includeRunning) && self.includeRunning)",
        "a running job may yet be retried; drop this or includeRunning",
    );
    input
        .at("redis")
        .require_at("key", "has(self.key)", "is missing; name the list, such as books:items")
        .in_range("replicas", MAX_SLOTS);
    redis(input.at("redis"));
}

fn output(mut output: Node) {
    const IS_TABLE: &str = "has(self.format) && self.format in ['csv', 'csv.gz', 'parquet']";
    storage(output.at("storage"));
    output
        .require_at("folder", "has(self.folder)", "names no folder; write one under storage.url, such as items")
        .in_range("fileSize", u32::MAX)
        .in_range("parallelOutputs", MAX_SLOTS)
        .require_at(
            "slot",
            "!has(self.slot) || !has(self.parallelOutputs) || self.parallelOutputs == 1",
            "parallelOutputs is set too; choose one fixed slot or several",
        )
        .require_at(
            "columns",
            &format!("!({IS_TABLE}) || has(self.columns) && size(self.columns) > 0"),
            "is missing; list the fields that the file has",
        )
        .require_at(
            "columns",
            &format!("{IS_TABLE} || !has(self.columns)"),
            "only CSV and Parquet have columns; set format, or drop this",
        );
}

pub(crate) fn issuer(spec: &mut Value) {
    let mut spec = Node(spec);
    storage(spec.at("storage"));
    input(spec.at("input"));
    output(spec.at("output"));
    spec.at_most("steps", MAX_STEPS)
        .in_range("dedupe.loadDeliveredIdsDays", MAX_DAYS)
        .in_range("rejects.stopAfter", u32::MAX)
        .require_at(
            "output",
            "has(self.output) || has(self.seeds) && size(self.seeds) > 0",
            "is missing; add output.folder, or seeds",
        );
    spec.at("steps[]").exactly_one(&["filter", "set", "remove", "validate", "pipelet", "merge"]);
    spec.at("steps[].validate").exactly_one(&["schema", "file"]);
    spec.at("steps[].pipelet").exactly_one(&["python", "command"]);
}

fn spider(mut spider: Node) {
    redis(spider.at("redis"));
    spider.in_range("replicas", MAX_SLOTS).require_at(
        "replicas",
        "has(self.redis) || !has(self.replicas) || self.replicas <= 1",
        "each replica would crawl everything; add redis for a shared queue, or use each",
    );
}

fn task(mut task: Node) {
    // The cost of a pattern is estimated from the longest text that the schema allows.
    task.at("name").0["maxLength"] = json!(253);
    task.at("name")
        .require("self.matches('^[A-Za-z0-9_-]{1,63}$')", "is not a plain name; use 1 to 63 letters, digits, - and _")
        .require("self != 'retry'", "is the word that retries a part in a route; choose another name");
    task.only_one(&["command", "spider", "issuer"], "has nothing to run; set one of command, spider and issuer")
        .between("retries", 0, MAX_RETRIES)
        .in_range("parallelism", u32::MAX);
    for field in ["initArgs", "retryArgs"] {
        let rule = format!("!has(self.issuer) || !has(self.{field}) || size(self.{field}) == 0");
        task.require_at(field, &rule, "an issuer takes no arguments; drop this");
    }
    spider(task.at("spider"));
    issuer(task.at("issuer").0);
}

pub(crate) fn workflow(spec: &mut Value) {
    let mut spec = Node(spec);
    storage(spec.at("storage"));
    task(spec.at("tasks[]"));
    spec.at_most("tasks", MAX_TASKS).in_range("maxRunningJobs", MAX_RUNNING_JOBS);
    spec.at("tasks").require("size(self) > 0", "is empty; add a task");
}

pub(crate) fn cron_workflow(spec: &mut Value) {
    let mut spec = Node(spec);
    spec.at("workflowSpec.flowId").require("self == ''", super::cron::schedule::SHARED_FLOW_ID);
    workflow(spec.at("workflowSpec").0);
}
