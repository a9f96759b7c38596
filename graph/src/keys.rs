//! Names that are derived, never drawn at random, so that planning twice gives the same ones.

use md5::{Digest, Md5};
use sluice_crds::v1alpha1::WorkflowStatus;

/// Twelve letters and digits (60 bits) that stand for `fields`.
pub(crate) fn digest(fields: &[&str]) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let hash = fields.iter().fold(Md5::new(), |hash, field| hash.chain_update(field).chain_update([0]));
    hash.finalize().iter().take(12).map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// The start of `name` as a piece of a DNS label.
pub(crate) fn label(name: &str, most: usize) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let label: String = name.chars().map(plain).take(most).collect();
    match label.trim_matches('-') {
        "" => "x".to_owned(),
        trimmed => trimmed.to_owned(),
    }
}

/// The key of an attempt, which names its job record and its pod. `workflow` is the Workflow's name.
pub fn job_key(workflow: &str, status: &WorkflowStatus, task: &str, part: u32, attempt: u32) -> String {
    key(workflow, &status.run_id, task, part, attempt)
}

pub(crate) fn key(workflow: &str, run_id: &str, task: &str, part: u32, attempt: u32) -> String {
    let unique = digest(&[run_id, task, &part.to_string(), &attempt.to_string()]);
    format!("{}-{}-{part}-{unique}", label(workflow, 24), label(task, 18))
}

/// The keys of the attempts that have a job: those that have started and not ended, less any that were refused.
pub fn running_keys<'a>(workflow: &'a str, status: &'a WorkflowStatus) -> impl Iterator<Item = String> + 'a {
    status
        .running()
        .filter(|(_, attempt)| !attempt.refused)
        .map(|(task, attempt)| job_key(workflow, status, &task.name, attempt.part, attempt.history.attempt()))
}
