//! SIGKILL at random moments.

use std::{
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use sluice_testbed::S3;

use super::{first_of_each, input, items_of, sorted_numbers};
use crate::harness::{Background, Ran, Sandbox};

const SPEC: &str = "input: {files: {folder: in}}
dedupe: {loadDeliveredIdsDays: 7}
maxMemory: 1Mi
output: {folder: out, fileSize: 700, parallelOutputs: 3}";

const ROUNDS: usize = 12;
const ITEMS: usize = 5000;

/// Adds an input, starts a run and kills it, again and again. The first run is left alone, to learn how long one takes
/// here. Gives how many were killed before their end.
fn kill_again_and_again(command: impl Fn() -> Command, add_input: impl Fn(usize)) -> usize {
    let mut rng = fastrand::Rng::with_seed(1);
    add_input(0);
    let start = Instant::now();
    Ran::from(command().output().unwrap()).exits(0);
    let (mut whole, mut killed) = (start.elapsed(), 0);
    for round in 1..ROUNDS {
        add_input(round);
        let mut run = Background::start(command().stdout(Stdio::null()).stderr(Stdio::piped()));
        sleep(whole.mul_f64(0.1 + rng.f64()).max(Duration::from_millis(1)));
        match run.0.try_wait().unwrap() {
            Some(status) => {
                assert!(status.success(), "{:?}", run.0.stderr.take().map(std::io::read_to_string));
                whole /= 2;
            }
            None => killed += 1,
        }
    }
    let last = Ran::from(command().output().unwrap()).exits(0);
    assert!(!format!("{last:?}").contains("another live run"), "a restart waited for a lease: {last:?}");
    killed
}

#[test]
fn kills_on_a_folder_change_nothing_in_the_output() {
    let sandbox = Sandbox::with_issuer(SPEC);
    let add = |round| _ = sandbox.write(&format!("sluice-data/in/{round:02}.jl.gz"), input(round, ITEMS));
    let killed = kill_again_and_again(|| sandbox.command(&["run", "issuer.yaml"]), add);
    assert!(killed >= 3, "only {killed} runs were killed");
    assert_eq!(sorted_numbers(sandbox.stored_items("out")), first_of_each(ROUNDS * ITEMS));
    assert!(sandbox.files_in("sluice-data/in").is_empty());
    let counts = &sandbox.saved("issuers/shop")["status"]["counts"];
    assert_eq!((&counts["read"], &counts["duplicates"]), (&(ROUNDS * ITEMS).into(), &(ROUNDS * ITEMS / 4).into()));
}

#[test]
fn kills_on_minio_change_nothing_in_the_output() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = Sandbox::with_issuer(SPEC);
    let command = || {
        let mut command = sandbox.command(&["run", "issuer.yaml", "--storage", &s3.url("p")]);
        command.envs(s3.env());
        command
    };
    let killed = kill_again_and_again(command, |round| s3.put(&format!("p/in/{round:02}.jl.gz"), &input(round, ITEMS)));
    assert!(killed >= 3, "only {killed} runs were killed");
    let items = s3.list("p/out/").into_iter().flat_map(|key| items_of(&s3.get(&key)));
    assert_eq!(sorted_numbers(items), first_of_each(ROUNDS * ITEMS));
    assert!(s3.list("p/in/").is_empty());
}
