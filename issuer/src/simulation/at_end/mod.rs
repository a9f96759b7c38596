//! `publish: atEnd`: a run takes effect whole or not at all, once.

mod crashes;
mod rules;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sluice_model::{
    RunContext,
    issuer::{IssuerRun, PipelineSpec},
    messages::SlotSpec,
};

use super::*;

/// The parts of the run `name` of a task, in the order of the scheduler. It reads `in/NAME`, and writes `out/NAME`.
/// `more` is merged over its spec, two levels deep.
fn parts(name: &str, slots: Option<u32>, more: &Value) -> Vec<SlotSpec> {
    let mut spec = json!({
        "input": {"files": {"folder": format!("in/{name}"), "slots": slots}},
        "dedupe": {"loadDeliveredIdsDays": 3},
        "output": {"folder": format!("out/{name}"), "format": "jl", "fileSize": 3, "manifest": "_manifest.json"},
    });
    for (section, fields) in more.as_object().unwrap() {
        match fields.as_object() {
            Some(fields) => fields.iter().for_each(|(field, value)| spec[section][field] = value.clone()),
            None => spec[section] = fields.clone(),
        }
    }
    let run = IssuerRun {
        namespace: "test".into(),
        name: "deliver".into(),
        default_state_name: "shop.deliver".into(),
        default_storage: Storage { url: "s3://bucket".into(), ..Storage::default() },
        run: name.into(),
        flow_id: Some(name.into()),
    };
    let mut parts = serde_json::from_value::<PipelineSpec>(spec).unwrap().slots(&run, None).unwrap();
    parts.extend(SlotSpec::closing_part(&parts));
    for part in &mut parts {
        part.run_context = Some(RunContext { id: name.into(), workflow: name.into(), ..RunContext::default() });
        part.checks = Some(serde_json::from_value(json!({"coverage": {"price": "50%"}})).unwrap());
    }
    parts
}

impl World {
    /// The manifest of a run, once it has been checked against the run's files, with the ids in those.
    fn delivery(&self, name: &str) -> Option<(Value, Vec<String>)> {
        let folder = format!("out/{name}/");
        let manifest = self.bucket.keys(&format!("{folder}_manifest.json")).pop()?;
        let (manifest, mut ids): (Value, _) =
            (serde_json::from_slice(&self.bucket.content(&manifest)).unwrap(), vec![]);
        let files = manifest["files"].as_array().unwrap();
        assert_eq!(self.bucket.keys(&folder).len(), files.len() + 1, "{manifest}");
        for file in files {
            let data = self.bucket.content(&format!("{folder}{}", file["name"].as_str().unwrap()));
            let items: Vec<Value> =
                serde_json::Deserializer::from_slice(&data).into_iter().map(|i| i.unwrap()).collect();
            let hash: String = Sha256::digest(&data).iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(json!([file["items"], file["bytes"], file["sha256"]]), json!([items.len(), data.len(), hash]));
            ids.extend(items.iter().map(|item| item["id"].as_str().unwrap().to_owned()));
        }
        assert_eq!(json!([manifest["items"], manifest["counts"]["batches"]]), json!([ids.len(), files.len()]));
        ids.sort();
        Some((manifest, ids))
    }
}
