//! From a task's templates to the work of each of its parts.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;
use sluice_crds::v1alpha1::{IssuerSpec, MAX_PARTS, Spider, Task};
use sluice_model::{
    Invalid, Object,
    issuer::IssuerRun,
    messages::{CLOSING_IDENTITY, SlotSpec, SpiderJob, Work},
    task_input::JobInput,
};

use crate::{
    keys::digest,
    template::{self, Scope, too_many_parts},
};

/// A job reaches its runner in one environment variable, which Linux limits to 128 KiB.
const MAX_JOB_BYTES: usize = 100_000;

/// The memory that the parts of a Workflow's tasks may take at once.
const TOTAL_BYTES: usize = 128 << 20;

type Strings = BTreeMap<String, String>;

/// A task with its templates rendered. Faults are named from inside the task, as `spider.args`.
#[derive(Debug)]
pub(crate) struct Rendered {
    parts: Kind,
    bytes: usize,
    /// With this, `parts` is the one program that every part runs.
    input: Option<JobInput>,
    init_args: Vec<String>,
    retry_args: Vec<String>,
}

#[derive(Debug)]
enum Kind {
    /// Each is a JSON list of words.
    Commands(Vec<String>),
    /// What the jobs share, and each one's entry of `each`.
    Spider(Box<SpiderJob>, Vec<Strings>),
    Issuer(Vec<SlotSpec>),
}

impl Kind {
    fn bytes(&self) -> usize {
        let map = |args: &Strings| args.iter().map(|(key, value)| 128 + key.len() + value.len()).sum::<usize>();
        let slot = |slot: &SlotSpec| size_of::<SlotSpec>() + serde_json::to_string(slot).map_or(0, |json| json.len());
        match self {
            Self::Commands(commands) => commands.iter().map(|json| 32 + json.capacity()).sum(),
            Self::Spider(_, each) => each.iter().map(|args| 512 + map(args)).sum(),
            Self::Issuer(slots) => slots.len() * slots.first().map_or(0, slot),
        }
    }
}

/// `bytes` are those of several tasks' parts.
pub(crate) fn check_total(bytes: usize) -> Result<(), Invalid> {
    if bytes > TOTAL_BYTES {
        return Err(Invalid::new("tasks", "their parts come to more than the limit of 128 MiB; use fewer parts"));
    }
    Ok(())
}

/// The issuer that a task's `input.files.issuer` names.
#[derive(Debug)]
pub(crate) enum Upstream {
    /// A task of the same Workflow, so its folders are templates.
    Task(Box<IssuerSpec>),
    Issuer(Box<IssuerSpec>),
}

impl Rendered {
    pub(crate) fn new(
        task: &Task,
        scope: &Scope,
        run: &IssuerRun,
        upstream: Option<&Upstream>,
    ) -> Result<Self, Invalid> {
        let parts = match (&task.command, &task.spider, &task.checked_issuer().map_err(|e| e.under("issuer"))?) {
            (_, Some(spider), _) => render_spider(spider, scope).map_err(|e| e.under("spider"))?,
            (_, _, Some(issuer)) => render_issuer(issuer, scope, run, upstream).map_err(|e| e.under("issuer"))?,
            (command, ..) => {
                let commands = scope.commands(command.as_deref().unwrap_or_default());
                Kind::Commands(commands.map_err(|message| Invalid::new("command", message))?)
            }
        };
        let arguments = |field: &str, sources: &[String]| -> Result<Vec<_>, _> {
            let render = |(index, source): (_, &String)| text(scope, &format!("{field}[{index}]"), source);
            sources.iter().enumerate().map(render).collect()
        };
        let rendered = Self {
            bytes: parts.bytes(),
            parts,
            input: None,
            init_args: arguments("initArgs", &task.init_args)?,
            retry_args: arguments("retryArgs", &task.retry_args)?,
        };
        rendered.check_size()?;
        Ok(rendered)
    }

    /// Makes the parts that the task's `input` asks for, if it has one. `items` are those of `input.task`.
    pub(crate) fn with_input(self, task: &Task, scope: &Scope, items: u64) -> Result<Self, Invalid> {
        let Some(input) = &task.input else { return Ok(self) };
        let path = input.path.as_ref().map(|path| text(scope, "input.path", path)).transpose()?;
        let input = input.for_jobs(path, items).map_err(|fault| fault.under("input"))?;
        match (self.count(), input.parts()) {
            (0, _) => Ok(self),
            (lines @ 2.., _) => {
                Err(Invalid::new("command", format!("gives {lines} lines, and input sets the parts; write one line")))
            }
            (_, parts) if parts > MAX_PARTS.into() => {
                let message = format!("{items} items make {parts} parts, past the limit of {MAX_PARTS}; raise it");
                Err(Invalid::new("input.perPart", message))
            }
            _ => Ok(Self { input: Some(input), ..self }),
        }
    }

    pub(crate) fn input(&self) -> Option<&JobInput> {
        self.input.as_ref()
    }

    /// One part that needs of a pod what the task's real ones will, made without rendering.
    pub(crate) fn sketch(task: &Task, run: &IssuerRun, upstream: Option<&Upstream>) -> Option<Self> {
        let parts = match (&task.command, &task.spider, &task.issuer) {
            (_, Some(spider), _) => {
                let job = SpiderJob { name: spider.name.clone(), redis: spider.redis.clone(), ..SpiderJob::default() };
                Kind::Spider(Box::new(job), vec![Strings::new()])
            }
            (_, _, Some(issuer)) => {
                let upstream = upstream.map(|(Upstream::Task(spec) | Upstream::Issuer(spec))| &**spec);
                Kind::Issuer(issuer.slots(run, upstream).ok()?)
            }
            (command, ..) => {
                // Sluice's own program needs no image, and a loop may stand before it.
                let words = || command.iter().flat_map(|command| command.split([' ', '\n', '}']));
                let program = words().find(|word| *word == "sluice").or_else(|| words().next());
                Kind::Commands(vec![serde_json::json!([program?]).to_string()])
            }
        };
        Some(Self { bytes: parts.bytes(), parts, input: None, init_args: Vec::new(), retry_args: Vec::new() })
    }

    /// Roughly the memory that the parts take.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn count(&self) -> u32 {
        let count = match &self.parts {
            Kind::Commands(commands) => commands.len(),
            Kind::Spider(_, each) => each.len(),
            Kind::Issuer(slots) => slots.len() + usize::from(self.closing_part().is_some()),
        };
        u32::try_from(self.input.as_ref().map_or(count as u64, JobInput::parts)).unwrap_or(u32::MAX)
    }

    /// The last part of an issuer task that has several slots and publishes at its end. It starts after the others.
    pub(crate) fn closing_part(&self) -> Option<u32> {
        let slots = self.slots();
        (slots.len() > 1 && slots[0].spec.publishes_at_end()).then_some(slots.len() as u32)
    }

    /// What makes a part the same as one of another run: its entry of `each`, or else its number.
    pub(crate) fn identity(&self, part: u32) -> String {
        match &self.parts {
            Kind::Issuer(slots) if slots.get(part as usize).is_none_or(SlotSpec::closes) => {
                return CLOSING_IDENTITY.to_owned();
            }
            Kind::Spider(_, each) => each.get(part as usize).filter(|entry| !entry.is_empty()),
            _ => None,
        }
        .map_or_else(
            || format!("part-{part}"),
            |entry| format!("each-{}", digest(&[&serde_json::json!(entry).to_string()])),
        )
    }

    /// A spider's arguments as a map, or a command's as a list.
    pub(crate) fn arguments(&self, part: u32) -> Option<Json> {
        match self.work(part, false)? {
            Work::Spider(job) => Some(serde_json::json!(job.args)),
            Work::Command(words) => Some(words.get(1..)?.into()),
            _ => None,
        }
    }

    pub(crate) fn slots(&self) -> &[SlotSpec] {
        match &self.parts {
            Kind::Issuer(slots) => slots,
            _ => &[],
        }
    }

    pub(crate) fn work(&self, part: u32, is_retry: bool) -> Option<Work> {
        let part = if self.input.is_some() { 0 } else { part };
        let extra = if is_retry && !self.retry_args.is_empty() { &self.retry_args } else { &self.init_args };
        Some(match &self.parts {
            Kind::Commands(commands) => {
                let words: Vec<String> = serde_json::from_str(commands.get(part as usize)?).ok()?;
                Work::Command([&words[..], extra].concat())
            }
            Kind::Spider(shared, each) => {
                let mut job = shared.clone();
                job.args.extend(each.get(part as usize)?.clone());
                job.extra_args.clone_from(extra);
                Work::Spider(job)
            }
            Kind::Issuer(slots) => Work::Issuer(Box::new(match self.closing_part() {
                Some(closing) if part == closing => SlotSpec::closing_part(slots)?,
                _ => slots.get(part as usize)?.clone(),
            })),
        })
    }

    fn check_size(&self) -> Result<(), Invalid> {
        fn largest<T>(parts: &[T], json: impl Fn(&T) -> serde_json::Result<String>) -> u32 {
            (0..).zip(parts).max_by_key(|(_, part)| json(part).map_or(0, |text| text.len())).map_or(0, |found| found.0)
        }
        let (field, part) = match &self.parts {
            Kind::Commands(commands) => ("command", largest(commands, |json| Ok(json.clone()))),
            Kind::Spider(_, each) => ("spider", largest(each, serde_json::to_string)),
            Kind::Issuer(_) => ("issuer", 0),
        };
        for work in [false, true].into_iter().filter_map(|is_retry| self.work(part, is_retry)) {
            let bytes = serde_json::to_string(&work).map_or(0, |json| json.len());
            if bytes > MAX_JOB_BYTES {
                let message = format!(
                    "part {part} comes to {bytes} bytes, past the limit of {MAX_JOB_BYTES}; pass large data by the \
                     name of a file"
                );
                return Err(Invalid::new(field, message));
            }
        }
        Ok(())
    }
}

/// Adds each string in `value` to `found`, and each key that is a template, with its path from `field` on.
pub(crate) fn strings(field: String, value: &Json, found: &mut Vec<(String, String)>) {
    match value {
        Json::String(source) => found.push((field, source.clone())),
        Json::Array(items) => items.iter().enumerate().for_each(|(i, v)| strings(format!("{field}[{i}]"), v, found)),
        Json::Object(map) => {
            for (key, value) in map {
                found.extend(is_template(key).then(|| (format!("{field}.{key}"), key.clone())));
                strings(format!("{field}.{key}"), value, found);
            }
        }
        _ => {}
    }
}

/// Every template of a task, with its field.
pub(crate) fn templates(task: &Task) -> Vec<(String, String)> {
    let spider =
        task.spider.as_ref().map(|s| serde_json::json!({"args": s.args, "settings": s.settings, "each": s.each}));
    let mut found = Vec::new();
    for (field, value) in [
        ("command", task.command.clone().into()),
        ("input.path", task.input.as_ref().and_then(|input| input.path.clone()).into()),
        ("spider", spider.into()),
        ("initArgs", task.init_args.clone().into()),
        ("retryArgs", task.retry_args.clone().into()),
    ] {
        strings(field.to_owned(), &value, &mut found);
    }
    if let Some(issuer) = &mut task.issuer.clone() {
        found.extend(folders(issuer).into_iter().map(|(field, source)| (format!("issuer.{field}"), source.clone())));
    }
    found
}

fn text(scope: &Scope, field: &str, source: &str) -> Result<String, Invalid> {
    scope.text(source).map_err(|message| Invalid::new(field, message))
}

fn is_template(key: &str) -> bool {
    key.contains("{{") || key.contains("{%")
}

/// A value with every string in it rendered, keys too.
fn render_value(scope: &Scope, field: &str, value: &Json) -> Result<Json, Invalid> {
    match value {
        Json::String(source) => text(scope, field, source).map(Json::from),
        Json::Array(items) => items.iter().map(|item| render_value(scope, field, item)).collect(),
        Json::Object(map) => render_map(scope, field, map).map(Json::from),
        other => Ok(other.clone()),
    }
}

fn render_map(scope: &Scope, field: &str, map: &Object) -> Result<Object, Invalid> {
    render_entries(scope, field, map, render_value)
}

fn render_entries(
    scope: &Scope,
    field: &str,
    map: &Object,
    render: fn(&Scope, &str, &Json) -> Result<Json, Invalid>,
) -> Result<Object, Invalid> {
    let mut rendered = Object::new();
    for (source, value) in map {
        let field = format!("{field}.{source}");
        let key = if is_template(source) { text(scope, &field, source)? } else { source.clone() };
        if rendered.insert(key.clone(), render(scope, &field, value)?).is_some() {
            return Err(Invalid::new(field, format!("gives the key {key:?}, as another does; make them differ")));
        }
    }
    Ok(rendered)
}

/// A setting that is one expression, such as `{{ codes }}`, is a list if that is. Scrapy reads a map from its JSON.
fn render_setting(scope: &Scope, field: &str, source: &Json) -> Result<Json, Invalid> {
    let value = render_value(scope, field, source)?;
    let source = source.as_str().filter(|source| source.starts_with("{{") && source.trim_end().ends_with("}}"));
    let source = source.filter(|_| value.as_str().is_some_and(|text| text.starts_with('[')));
    Ok(source.and_then(|source| scope.data(source).ok()).filter(Json::is_array).unwrap_or(value))
}

/// As `-a` takes them.
fn as_strings(map: Object) -> Strings {
    let as_string = |value| match value {
        Json::String(text) => text,
        Json::Null => String::new(),
        other => other.to_string(),
    };
    map.into_iter().map(|(key, value)| (key, as_string(value))).collect()
}

fn render_spider(spider: &Spider, scope: &Scope) -> Result<Kind, Invalid> {
    let shared = SpiderJob {
        name: spider.name.clone(),
        canonical_name: spider.canonical_name.clone(),
        args: as_strings(render_map(scope, "args", &spider.args)?),
        settings: render_entries(scope, "settings", &spider.settings, render_setting)?,
        extra_args: Vec::new(),
        replicas: spider.replicas.unwrap_or(1),
        start_url: spider.start_url.clone(),
        args_from_input: spider.args_from_input,
        redis: spider.redis.clone(),
    };
    let each = match &spider.each {
        None => vec![Strings::new(); shared.replicas as usize],
        Some(Json::String(source)) => distinct(scope.data(source).map_err(|message| Invalid::new("each", message))?)?,
        Some(list) => distinct(render_value(scope, "each", list)?)?,
    };
    Ok(Kind::Spider(Box::new(shared), each))
}

fn distinct(each: Json) -> Result<Vec<Strings>, Invalid> {
    let invalid = |what: &str, value: &Json| {
        let message =
            format!("{what} {:.60}; make it a list of maps, such as [{{shop: a}}, {{shop: b}}]", value.to_string());
        Invalid::new("each", message)
    };
    let Json::Array(items) = each else { return Err(invalid("is", &each)) };
    let (mut seen, mut maps) = (HashSet::new(), Vec::new());
    for mut item in items {
        item.sort_all_objects();
        let Json::Object(map) = item else { return Err(invalid("holds", &item)) };
        let map = as_strings(map);
        if seen.insert(map.clone()) {
            maps.push(map);
        }
    }
    if maps.len() > MAX_PARTS as usize { Err(Invalid::new("each", too_many_parts())) } else { Ok(maps) }
}

fn folders(issuer: &mut IssuerSpec) -> Vec<(String, &mut String)> {
    let (folder, processed) = issuer.input.files.as_mut().map(|f| (&mut f.folder, &mut f.processed_folder)).unzip();
    let (output, manifest) = issuer.output.as_mut().map(|o| (&mut o.folder, &mut o.manifest)).unzip();
    let single = [
        ("input.files.folder", folder.and_then(Option::as_mut)),
        ("input.files.processedFolder", processed.and_then(Option::as_mut)),
        ("output.folder", output),
        ("output.manifest", manifest.and_then(Option::as_mut)),
        ("rejects.folder", issuer.rejects.folder.as_mut()),
    ];
    let also_load = issuer.dedupe.also_load.iter_mut().enumerate();
    let single = single.into_iter().filter_map(|(field, folder)| Some((field.to_owned(), folder?)));
    single.chain(also_load.map(|(i, also)| (format!("dedupe.alsoLoad[{i}].folder"), &mut also.folder))).collect()
}

fn render_issuer(
    issuer: &IssuerSpec,
    scope: &Scope,
    run: &IssuerRun,
    upstream: Option<&Upstream>,
) -> Result<Kind, Invalid> {
    let parameters = issuer.output.as_ref().map(|output| parameters_in(&output.folder, scope)).unwrap_or_default();
    let mut issuer = issuer.clone();
    for (field, folder) in folders(&mut issuer) {
        *folder = text(scope, &field, folder)?;
    }
    let upstream = match upstream {
        Some(Upstream::Task(spec)) => {
            let mut spec = spec.clone();
            if let Some(output) = &mut spec.output {
                output.folder = text(scope, "input.files.issuer", &output.folder)?;
            }
            Some(spec)
        }
        Some(Upstream::Issuer(spec)) => Some(spec.clone()),
        None => None,
    };
    let mut slots = issuer.slots(run, upstream.as_deref())?;
    slots.iter_mut().for_each(|slot| slot.output_parameters.clone_from(&parameters));
    Ok(Kind::Issuer(slots))
}

/// The parameters that a template reads, each with its value as text.
fn parameters_in(source: &str, scope: &Scope) -> Strings {
    let is_parameter = |path: &String| !matches!(path.split('.').next(), Some("flow_id" | "run" | "tasks"));
    // A path may end in the name of a method.
    let value = |path: String| {
        let mut shorter = std::iter::successors(Some(&*path), |path| Some(path.rsplit_once('.')?.0));
        shorter.find_map(|path| Some((path.to_owned(), scope.text(&format!("{{{{ {path} }}}}")).ok()?)))
    };
    template::variables(source).into_iter().flatten().filter(is_parameter).filter_map(value).collect()
}
