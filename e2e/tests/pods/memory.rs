//! A batch and a merge that are four times the pod's memory limit.

use std::io::{BufRead, BufReader, Write};

use sluice_crds::WorkflowPhase;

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
