//! An issuer under its pod's limits of memory and CPU.

use std::io::{BufRead, BufReader, Write};

use sluice_crds::v1alpha1::WorkflowPhase;

use crate::stage::Stage;

const ITEMS: usize = 20_000;
const BODY_BYTES: usize = 100_000;

/// Runs an issuer task with these steps over one 2 GB input, and checks that one file holds every item whole.
fn issue_two_gigabytes(name: &str, steps: &str) {
    let Some(stage) = Stage::new(name) else { return };
    let body = "x".repeat(BODY_BYTES);
    let mut input = zstd::Encoder::new(Vec::new(), 1).unwrap();
    for id in 0..ITEMS {
        writeln!(input, "{{\"id\":{id},\"body\":\"{body}\"}}").unwrap();
    }
    stage.s3.put(&stage.key("raw/big.jl.zst"), &input.finish().unwrap());

    let tasks = format!(
        "
  resources: {{limits: {{memory: 512Mi}}}}
  tasks:
    - name: issue
      retries: 0
      issuer:
        input: {{files: {{folder: raw}}}}
        steps: {steps}
        output: {{folder: out, fileSize: {ITEMS}, format: jl.zst}}
"
    );
    stage.deploy("Workflow", "big", &tasks);
    let status = stage.wait_for_end("big");
    assert_eq!((status.phase, status.tasks[0].attempts), (WorkflowPhase::Succeeded, 1));

    let [file] = &stage.s3.list(&stage.key("out/"))[..] else { panic!("the batch is not one file") };
    let content = stage.s3.get(file);
    let lines = BufReader::new(zstd::Decoder::new(&content[..]).unwrap()).split(b'\n');
    let lengths: Vec<_> = lines.map(|line| line.unwrap().len()).collect();
    assert_eq!(lengths.len(), ITEMS);
    assert!(lengths.iter().all(|length| (BODY_BYTES..BODY_BYTES + 200).contains(length)));
}

#[test]
fn a_batch_of_two_gigabytes_fits_a_pod_of_512_mib() {
    issue_two_gigabytes("batch", "[]");
}

#[test]
fn a_merge_of_two_gigabytes_fits_a_pod_of_512_mib() {
    issue_two_gigabytes("merge", "[{merge: {by: id}}]");
}

#[test]
fn a_pod_has_as_many_cpu_threads_as_its_limit_has_cores() {
    let Some(stage) = Stage::new("threads") else { return };
    // Large enough to be handed to a CPU thread, which starts them all.
    stage.s3.put(&stage.key("raw/one.jl"), format!("{{\"id\":1,\"body\":\"{}\"}}", "x".repeat(BODY_BYTES)).as_bytes());
    let spec = "
  resources: {limits: {cpu: 1}, requests: {cpu: 10m}}
  input: {files: {folder: raw}}
  steps: [{pipelet: {python: 'crawler.pipelets:CountThreads'}}]
  output: {folder: out}
  closeOnNoInputs: true
";
    stage.deploy("Issuer", "count", spec);
    assert_eq!(stage.wait_for_items("out", 1)[0]["cpu_threads"], 1);
}
