//! A whole issuer: as it is written, and as the engine runs it.

use serde::{Deserialize, Serialize};

use super::{
    Changes, DAYS_VARIABLE, Dedupe, Input, InputKind, InputSpec, Output, Rejects, Seeds, Step, StepSpec,
    dedupe::parse_days,
    expression::expression,
    output::file_name_variables,
    rules::{Checked, MAX_STEPS, require},
};
use crate::{ByteSize, Invalid, SecretKeyRef, Storage, clean_folder};

/// An issuer's spec as it is written, without the fields that only shape its pods. The API type documents each field.
/// Other fields are ignored, since version 1 of the runner's messages has the pod's too.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PipelineSpec {
    pub storage: Option<Storage>,
    pub env: Vec<Variable>,
    pub input: InputSpec,
    pub explode_input_items: Option<String>,
    pub steps: Vec<StepSpec>,
    pub item_id: Option<String>,
    pub dedupe: Dedupe,
    pub changes: Option<Changes>,
    pub state_name: Option<String>,
    pub output: Option<Output>,
    pub seeds: Vec<Seeds>,
    pub rejects: Rejects,
    pub close_on_no_inputs: bool,
    pub max_memory: Option<ByteSize>,
}

/// An entry of `env` whose value is in the spec itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

/// What an issuer does, with each choice made and the defaults filled in. It is written as a [`PipelineSpec`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "PipelineSpec")]
pub struct Pipeline {
    pub env: Vec<Variable>,
    pub input: Input,
    pub explode_input_items: Option<String>,
    pub steps: Vec<Step>,
    pub item_id: String,
    pub dedupe: Dedupe,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    pub output: Option<Output>,
    pub seeds: Vec<Seeds>,
    pub rejects: Rejects,
    pub close_on_no_inputs: bool,
    /// In bytes.
    pub max_memory: u64,
}

/// Only gives the spec its shape. A runner reads what its driver has validated, under the driver's own limits.
impl TryFrom<PipelineSpec> for Pipeline {
    type Error = Invalid;

    fn try_from(spec: PipelineSpec) -> Result<Self, Invalid> {
        let steps = spec.steps.into_iter().enumerate().map(|(index, step)| Step::of(&format!("steps[{index}]"), step));
        let mut input: Input = spec.input.try_into()?;
        if let InputKind::Jobs(jobs) = &mut input.kind {
            jobs.skip_failed_but_replicas = spec.changes.is_some();
        }
        Ok(Self {
            env: spec.env,
            input,
            explode_input_items: spec.explode_input_items,
            steps: steps.collect::<Result<_, _>>()?,
            item_id: spec.item_id.unwrap_or_else(|| "id".into()),
            dedupe: spec.dedupe,
            changes: spec.changes,
            output: spec.output,
            seeds: spec.seeds,
            rejects: spec.rejects,
            close_on_no_inputs: spec.close_on_no_inputs,
            max_memory: spec.max_memory.map_or(256 << 20, |size| size.0),
        })
    }
}

impl PipelineSpec {
    /// Checks all that the spec alone can tell. Faults are named from inside the spec, as `input.files`.
    pub fn validate(&self) -> Result<Pipeline, Invalid> {
        self.storage.iter().try_for_each(|storage| storage.validate().map_err(|e| e.under("storage")))?;
        require(self.steps.len() <= MAX_STEPS, "steps", "has more than 100 steps; split them over two issuers")?;
        if let Some(name) = &self.state_name {
            let plain = name.len() <= 200
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            require(plain, "stateName", "is not a plain name; use up to 200 letters, digits, -, _ and .")?;
        }
        let pipeline = Pipeline::try_from(self.clone())?;
        pipeline.validate()?;
        Ok(pipeline)
    }
}

impl Pipeline {
    /// The days to remember ids for: the field, else the variable in the spec's `env` or in this process's.
    pub fn days_to_remember(&self) -> Result<Option<u32>, Invalid> {
        match self.dedupe.load_delivered_ids_days.or(self.days_in_env()?) {
            None => std::env::var(DAYS_VARIABLE).ok().as_deref().map(parse_days).transpose(),
            days => Ok(days),
        }
    }

    pub(super) fn days_in_env(&self) -> Result<Option<u32>, Invalid> {
        self.env.iter().rfind(|variable| variable.name == DAYS_VARIABLE).map(|days| parse_days(&days.value)).transpose()
    }

    /// Every Secret value that a pod of this issuer needs, each under its [`SecretKeyRef::variable`].
    pub fn secret_keys(&self) -> impl Iterator<Item = &SecretKeyRef> {
        let input = self.input.redis().and_then(|redis| redis.url_secret_ref.as_ref());
        let seeds = self.seeds.iter().filter_map(|seeds| seeds.redis.url_secret_ref.as_ref());
        let pipelets = self.steps.iter().filter_map(Step::pipelet).flat_map(|pipelet| pipelet.secrets.values());
        input.into_iter().chain(seeds).chain(pipelets)
    }

    fn validate(&self) -> Checked {
        self.input.validate().map_err(|e| e.under("input"))?;
        self.explode_input_items.iter().try_for_each(|text| expression("explodeInputItems", text))?;
        for (index, step) in self.steps.iter().enumerate() {
            step.validate(&format!("steps[{index}]"))?;
        }
        expression("itemId", &self.item_id)?;
        self.days_in_env()?;
        self.dedupe.validate().map_err(|e| e.under("dedupe"))?;
        self.validate_changes()?;
        match &self.output {
            Some(output) => output.validate(&self.input).map_err(|e| e.under("output"))?,
            None => require(!self.seeds.is_empty(), "output", "is missing; add output.folder, or seeds")?,
        }
        for (index, seeds) in self.seeds.iter().enumerate() {
            seeds.validate().map_err(|e| e.under(&format!("seeds[{index}]")))?;
        }
        self.validate_publishing()?;
        self.rejects.validate().map_err(|e| e.under("rejects"))?;
        require(self.max_memory >= 1 << 20, "maxMemory", "is under 1Mi; write a size such as 256Mi")
    }

    /// Checks what depends on the input's folder and its number of slots, once those are known.
    pub(super) fn validate_layout(&self, name: &str, storage: &Storage, input_slots: usize) -> Checked {
        if let Some(file_name) = self.output.as_ref().and_then(|output| output.file_name.as_deref()) {
            let apart = input_slots < 2 || file_name_variables(file_name)?.contains("input_slot");
            require(apart, "output.fileName", "two input slots could write one name; add {{ input_slot }}")?;
        }
        let path = |folder: &String| format!("{}/", clean_folder(folder));
        let files = self.input.files();
        let output = self.output.as_ref().filter(|o| o.storage.as_ref().is_none_or(|own| own.is_same_place(storage)));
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
