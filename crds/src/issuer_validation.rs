//! The rules that an issuer's spec must meet.

use std::collections::HashSet;

use jmespath::ast::Ast;
use regex::Regex;

use crate::{
    DAYS_VARIABLE, Dedupe, FilesInput, Input, Invalid, IssuerSpec, Output, Pipelet, Step, Storage, Target,
    clean_folder, did_you_mean, slots::same_place, template_variables,
};

pub(crate) const MAX_SLOTS: u32 = 1024;
pub(crate) const MAX_DAYS: u32 = 3650;
pub(crate) const MAX_STEPS: usize = 100;
const MAX_EXPRESSION_BYTES: usize = 4096;
const MAX_EXPRESSION_DEPTH: usize = 64;

type Checked = Result<(), Invalid>;

fn require(holds: bool, field: &str, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Invalid::new(field, message)) }
}

fn in_range(field: &str, value: impl Into<u64>, most: impl Into<u64>) -> Checked {
    let (value, most) = (value.into(), most.into());
    require((1..=most).contains(&value), field, &format!("is {value}; choose a number from 1 to {most}"))
}

fn exactly_one(field: &str, choices: &[(&str, bool)]) -> Checked {
    let names = |keep: fn(bool) -> bool| choices.iter().filter(|c| keep(c.1)).map(|c| c.0).collect::<Vec<_>>();
    match names(|set| set).as_slice() {
        [_] => Ok(()),
        [] => Err(Invalid::new(field, format!("is empty; set one of {}", names(|_| true).join(", ")))),
        several => Err(Invalid::new(field, format!("has {}; keep one of them", several.join(" and ")))),
    }
}

fn expression(field: &str, text: &str) -> Checked {
    let nesting = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    let small = text.len() <= MAX_EXPRESSION_BYTES && nesting.max().unwrap_or(0) <= MAX_EXPRESSION_DEPTH;
    require(small, field, "is past the limits of 4096 bytes and 64 levels; split it over several steps")?;
    let tree = jmespath::parse(text).map_err(|error| {
        let message = format!(
            "{text:?} is not JMESPath: {} at column {}; put numbers in backticks (`0`), text in single quotes, and \
             odd field names in double quotes",
            error.reason,
            error.column + 1
        );
        Invalid::new(field, message)
    })?;
    match unknown_function(&tree) {
        Some(name) => Err(Invalid::new(field, format!("calls {name}(), which JMESPath lacks; correct the name"))),
        None => Ok(()),
    }
}

fn unknown_function(tree: &Ast) -> Option<&str> {
    match tree {
        Ast::Function { name, .. } if jmespath::DEFAULT_RUNTIME.get_function(name).is_none() => Some(name),
        Ast::Function { args: nodes, .. } | Ast::MultiList { elements: nodes, .. } => {
            nodes.iter().find_map(unknown_function)
        }
        Ast::MultiHash { elements, .. } => elements.iter().find_map(|pair| unknown_function(&pair.value)),
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => unknown_function(lhs).or_else(|| unknown_function(rhs)),
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => unknown_function(node),
        Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => None,
    }
}

fn folder(field: &str, text: &str) -> Checked {
    let clean = clean_folder(text);
    require(!clean.is_empty(), field, "names no folder; write one under storage.url, such as items")?;
    let inside = !text.starts_with('/') && !text.contains("://") && clean.split('/').all(|segment| segment != "..");
    require(inside, field, &format!("{text:?} is not under storage.url; write a relative folder, or set storage"))?;
    require(clean.split('/').next() != Some("_sluice"), field, "_sluice holds Sluice's own records; choose another")
}

/// The variables that a template uses, all of which must be among `known`.
fn template(field: &str, text: &str, known: &[&str]) -> Result<HashSet<String>, Invalid> {
    let used = template_variables(text, false)
        .map_err(|error| Invalid::new(field, format!("is not a Jinja template: {error}")))?;
    match used.iter().filter(|name| !known.contains(&name.as_str())).min() {
        Some(name) => {
            let hint = did_you_mean(name, known.iter().copied());
            Err(Invalid::new(field, format!("uses {name:?}, but it sees only {}{hint}", known.join(", "))))
        }
        None => Ok(used),
    }
}

impl IssuerSpec {
    /// Checks all that the spec alone can tell. Faults are named from inside the spec, as `input.files`.
    pub fn validate(&self) -> Checked {
        self.storage.iter().try_for_each(|storage| storage.validate().map_err(|e| e.under("storage")))?;
        self.input.validate().map_err(|e| if e.field == "input" { e } else { e.under("input") })?;
        self.explode_input_items.iter().try_for_each(|text| expression("explodeInputItems", text))?;
        require(self.steps.len() <= MAX_STEPS, "steps", "has more than 100 steps; split them over two issuers")?;
        crate::validate_container(&self.env, self.resources.as_ref())?;
        crate::validate_pod(&self.pod)?;
        for (index, step) in self.steps.iter().enumerate() {
            step.validate(&format!("steps[{index}]"))?;
        }
        expression("itemId", self.item_id())?;
        self.dedupe.validate(self.days_in_env()?).map_err(|e| e.under("dedupe"))?;
        if let Some(name) = &self.state_name {
            let plain = name.len() <= 200
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            require(plain, "stateName", "is not a plain name; use up to 200 letters, digits, -, _ and .")?;
        }
        match &self.output {
            Some(output) => output.validate(&self.input).map_err(|e| e.under("output"))?,
            None => require(!self.seeds.is_empty(), "output", "is missing; add output.folder, or seeds")?,
        }
        for (index, seeds) in self.seeds.iter().enumerate() {
            expression(&format!("seeds[{index}].select"), &seeds.select)?;
            let key = format!("seeds[{index}].redis.key");
            require(!seeds.redis.key.is_empty(), &key, "is missing; name the key that the spider reads")?;
            template(&key, &seeds.redis.key, &["source", "flow_id"])?;
            seeds.redis.connection().validate().map_err(|e| e.under(&format!("seeds[{index}].redis")))?;
        }
        self.rejects.folder.iter().try_for_each(|text| folder("rejects.folder", text))?;
        in_range("rejects.stopAfter", self.rejects.stop_after, u32::MAX)?;
        require(self.max_memory() >= 1 << 20, "maxMemory", "is under 1Mi; write a size such as 256Mi")
    }

    /// The number of days that `env` gives in plain text.
    pub fn days_in_env(&self) -> Result<Option<u32>, Invalid> {
        let text = self.env.iter().rfind(|variable| variable.name == DAYS_VARIABLE).and_then(|v| v.value.as_deref());
        text.map(parse_days).transpose()
    }

    /// Checks what depends on the input's folder and its number of slots, once those are known.
    pub(crate) fn validate_layout(&self, name: &str, storage: &Storage, input_slots: usize) -> Checked {
        if let Some(file_name) = self.output.as_ref().and_then(|output| output.file_name.as_deref()) {
            let apart = input_slots < 2 || file_name_variables(file_name)?.contains("input_slot");
            require(apart, "output.fileName", "two input slots could write one name; add {{ input_slot }}")?;
        }
        let path = |folder: &String| format!("{}/", clean_folder(folder));
        let files = self.input.files.as_ref();
        let output = self.output.as_ref().filter(|o| o.storage.as_ref().is_none_or(|own| same_place(own, storage)));
        let (input, output) =
            (files.and_then(|files| files.folder.as_ref()).map(path), output.map(|o| path(&o.folder)));
        let processed = files.and_then(|files| files.processed_folder.as_ref()).map(path);
        let rejects = Some(path(&self.rejects.folder.clone().unwrap_or_else(|| format!("rejected/{name}"))));
        let again = ("input", &input, "it would be read again");
        let as_items = ("output", &output, "its files would pass for batches");
        for (field, inner, (kind, outer, harm)) in [
            ("output.folder", &output, again),
            ("input.files.processedFolder", &processed, again),
            ("input.files.processedFolder", &processed, as_items),
            ("rejects.folder", &rejects, again),
            ("rejects.folder", &rejects, as_items),
        ] {
            if let (Some(inner), Some(outer)) = (inner, outer) {
                let message = format!("is inside the {kind} folder {outer}, so {harm}; move it");
                require(!inner.starts_with(outer), field, &message)?;
            }
        }
        Ok(())
    }
}

/// Reads the value of [`DAYS_VARIABLE`].
pub(crate) fn parse_days(text: &str) -> Result<u32, Invalid> {
    text.trim().parse().ok().filter(|days| (1..=MAX_DAYS).contains(days)).ok_or_else(|| {
        Invalid::new("env", format!("{DAYS_VARIABLE} is {text:?}; write a number of days from 1 to {MAX_DAYS}"))
    })
}

impl Input {
    fn validate(&self) -> Checked {
        let kinds = [("files", self.files.is_some()), ("jobs", self.jobs.is_some()), ("redis", self.redis.is_some())];
        exactly_one("input", &kinds)?;
        self.files.iter().try_for_each(FilesInput::validate)?;
        if let Some(jobs) = &self.jobs {
            let message = format!("{:?} is no target; write spider:NAME, canonical:NAME or class:NAME", jobs.target);
            require(Target::parse(&jobs.target).is_some(), "jobs.target", &message)?;
            let message = "a running job may yet be retried; drop this or includeRunning";
            require(!(jobs.skip_retried && jobs.include_running), "jobs.skipRetried", message)?;
        }
        if let Some(redis) = &self.redis {
            require(!redis.key.is_empty(), "redis.key", "is missing; name the list, such as books:items")?;
            in_range("redis.replicas", redis.replicas.unwrap_or(1), MAX_SLOTS)?;
            redis.connection().validate().map_err(|e| e.under("redis"))?;
        }
        require(self.source.as_deref() != Some(""), "source", "is empty; name it, or leave it out")?;
        in_range("maxInputsPerLoop", self.max_inputs_per_loop.unwrap_or(1), u32::MAX)?;
        let backoff = &self.idle_backoff;
        require(!backoff.min.0.is_zero(), "idleBackoff.min", "is 0s; wait a little, such as 100ms")?;
        require((1.0..=100.0).contains(&backoff.factor), "idleBackoff.factor", "choose a number from 1 to 100")
    }
}

impl FilesInput {
    fn validate(&self) -> Checked {
        exactly_one("files", &[("folder", self.folder.is_some()), ("issuer", self.issuer.is_some())])?;
        self.folder.iter().try_for_each(|text| folder("files.folder", text))?;
        self.processed_folder.iter().try_for_each(|text| folder("files.processedFolder", text))?;
        in_range("files.slots", self.slots.unwrap_or(1), MAX_SLOTS)?;
        require(self.slots.is_none() || self.slot.is_none(), "files.slot", "slots is set too; keep one of them")?;
        let clear = !self.keep || self.processed_folder.is_none();
        require(clear, "files.keep", "processedFolder is set too; either leave inputs in place or move them")
    }
}

impl Step {
    fn validate(&self, field: &str) -> Checked {
        let kinds = [
            ("filter", self.filter.is_some()),
            ("set", self.set.is_some()),
            ("remove", self.remove.is_some()),
            ("pipelet", self.pipelet.is_some()),
            ("merge", self.merge.is_some()),
        ];
        exactly_one(field, &kinds)?;
        self.filter.iter().try_for_each(|text| expression(&format!("{field}.filter"), text))?;
        self.set.iter().flatten().try_for_each(|(name, text)| expression(&format!("{field}.set.{name}"), text))?;
        self.merge.iter().try_for_each(|merge| expression(&format!("{field}.merge.by"), &merge.by))?;
        self.pipelet.iter().try_for_each(|pipelet| pipelet.validate(&format!("{field}.pipelet")))
    }
}

impl Pipelet {
    /// Faults are named from `field`, which is the pipelet's own.
    pub fn validate(&self, field: &str) -> Checked {
        let at = |name| format!("{field}.{name}");
        exactly_one(field, &[("python", self.python.is_some()), ("command", self.command.is_some())])?;
        let named = self.python.as_ref().is_none_or(|text| text.contains(':') || text.ends_with(".py"));
        require(named, &at("python"), "names no class; write module:Class or path/to/file.py")?;
        require(
            self.command.as_ref().is_none_or(|words| !words.is_empty()),
            &at("command"),
            "is empty; name a program",
        )?;
        in_range(&at("workers"), self.workers, 256_u32)?;
        in_range(&at("threads"), self.threads, 4096_u32)?;
        in_range(&at("batchSize"), self.batch_size, 1_000_000_u32)?;
        require(!self.timeout.0.is_zero(), &at("timeout"), "is 0s; allow some time, such as 60s")
    }
}

impl Dedupe {
    /// The days to remember ids for: the field, else the variable in the spec's `env` or in this process's.
    pub fn days(&self, in_env: Option<u32>) -> Result<Option<u32>, Invalid> {
        match self.load_delivered_ids_days.or(in_env) {
            None => std::env::var(DAYS_VARIABLE).ok().as_deref().map(parse_days).transpose(),
            days => Ok(days),
        }
    }

    fn validate(&self, days_in_env: Option<u32>) -> Checked {
        in_range("loadDeliveredIdsDays", self.load_delivered_ids_days.or(days_in_env).unwrap_or(1), MAX_DAYS)?;
        let idle = !self.enabled && (self.load_delivered_ids_days.is_some() || !self.also_load.is_empty());
        require(!idle, "enabled", "is false, so no ids would be loaded; drop loadDeliveredIdsDays and alsoLoad")?;
        for (index, also) in self.also_load.iter().enumerate() {
            folder(&format!("alsoLoad[{index}].folder"), &also.folder)?;
            if let Some(Err(error)) = also.name_regex.as_deref().map(Regex::new) {
                let message = format!("is not a regular expression: {error}");
                return Err(Invalid::new(format!("alsoLoad[{index}].nameRegex"), message));
            }
        }
        Ok(())
    }
}

fn file_name_variables(text: &str) -> Result<HashSet<String>, Invalid> {
    template("fileName", text, &["slot", "source", "time", "input_slot", "flow_id", "job"])
}

impl Output {
    /// Whether batches are named after their job, and so never hold the items of two.
    pub fn is_named_by_job(&self) -> bool {
        self.file_name.as_deref().is_some_and(|text| file_name_variables(text).is_ok_and(|used| used.contains("job")))
    }

    fn validate(&self, input: &Input) -> Checked {
        folder("folder", &self.folder)?;
        self.storage.iter().try_for_each(|storage| storage.validate().map_err(|e| e.under("storage")))?;
        in_range("fileSize", self.file_size, u32::MAX)?;
        in_range("parallelOutputs", self.parallel_outputs, MAX_SLOTS)?;
        expression("routeBy", &self.route_by)?;
        let one_way = self.slot.is_none() || self.parallel_outputs == 1;
        require(one_way, "slot", "parallelOutputs is set too; choose one fixed slot or several")?;
        match (self.format.is_csv(), self.columns.as_deref()) {
            (true, None | Some([])) => require(false, "columns", "is missing; list the fields that the CSV has")?,
            (false, Some(_)) => require(false, "columns", "only CSV has columns; set format: csv, or drop this")?,
            _ => {}
        }
        let Some(text) = &self.file_name else { return Ok(()) };
        let used = file_name_variables(text)?;
        let uses = |name| used.contains(name);
        require(uses("time") || uses("job"), "fileName", "every batch would get one name; add {{ time }}")?;
        require(!uses("job") || input.jobs.is_some(), "fileName", "uses job, which only input.jobs has; use time")?;
        require(uses("slot") || self.parallel_outputs == 1, "fileName", "does not tell slots apart; add {{ slot }}")?;
        let one_source = input.jobs.as_ref().is_some_and(|jobs| jobs.set_item_source != Some(false));
        let apart = uses("source") || !self.separate_by_source || (uses("job") && one_source);
        require(apart, "fileName", "does not tell sources apart; add {{ source }}, or set separateBySource: false")
    }
}
