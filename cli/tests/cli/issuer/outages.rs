//! A store that goes away and comes back. How long a slot waits is tested in the simulation, on its clock.

use std::{fs::File, process::Stdio};

use sluice_testbed::{Proxy, S3, wait_until};

use super::input;
use crate::harness::{Background, Sandbox, manifest};

const INPUT: &str = "input: {files: {folder: in}, idleBackoff: {max: 1s}}";

fn start(sandbox: &Sandbox, s3: &S3, args: &[&str]) -> Background {
    let log = File::create(sandbox.path("log")).unwrap();
    Background::start(sandbox.command(args).envs(s3.env()).stdout(Stdio::null()).stderr(log))
}

fn output_behind(proxy: &Proxy, s3: &S3) -> String {
    format!(
        "output: {{folder: out, fileSize: 3, storage: {{url: '{}', endpoint: '{}'}}}}",
        s3.url("p"),
        proxy.endpoint()
    )
}

#[test]
fn a_watch_waits_for_its_store_at_its_start_and_later() {
    let Some(s3) = S3::minio() else { return };
    let sandbox = Sandbox::with_issuer(&format!("{INPUT}\noutput: {{folder: out, fileSize: 3}}"));
    let proxy = Proxy::to(s3.address());
    proxy.refuse("");
    let args = ["run", "--watch", "issuer.yaml", "--storage", &s3.url("p"), "--endpoint", &proxy.endpoint()];
    let watch = start(&sandbox, &s3, &args);
    for (round, notice) in ["waiting for the store", "trying again"].into_iter().enumerate() {
        proxy.refuse("");
        wait_until(notice, || sandbox.read("log").contains(notice));
        s3.put(&format!("p/in/{round}.jl.gz"), &input(round, 4));
        proxy.recover();
        wait_until("a batch", || s3.list("p/out/").len() == round + 1);
    }
    watch.signal("INT");
    assert_eq!(watch.wait(), Some(0), "{}", sandbox.read("log"));
}

#[test]
fn the_status_says_that_the_output_store_is_away_until_it_is_back() {
    let Some(s3) = S3::minio() else { return };
    let proxy = Proxy::to(s3.address());
    let sandbox = Sandbox::with_issuer(&format!("{INPUT}\n{}", output_behind(&proxy, &s3)));
    sandbox.write("sluice-data/in/1.jl.gz", input(0, 4));
    proxy.refuse("");
    let _watch = start(&sandbox, &s3, &["run", "--watch", "issuer.yaml"]);
    wait_until("a status", || sandbox.path("sluice-data/_sluice/default/objects/issuers/shop.json").exists());
    let slot = || sandbox.saved("issuers/shop")["status"]["slots"][0].clone();
    wait_until("the outage in the status", || slot()["outage"]["of"] == "outputStorage");
    assert!(slot()["waiting"].as_str().unwrap().contains("503"));
    proxy.recover();
    wait_until("a batch", || slot()["counts"]["batches"] == 1);
    assert!(slot()["outage"].is_null() && slot()["waiting"].is_null());
}

#[test]
fn an_issuer_task_waits_for_a_store_until_its_timeout() {
    let Some(s3) = S3::minio() else { return };
    let (proxy, sandbox) = (Proxy::to(s3.address()), Sandbox::new());
    let workflow = |more: &str| {
        let issuer = format!("issuer: {{{INPUT}, {}}}", output_behind(&proxy, &s3));
        manifest("Workflow", "night", &format!("tasks: [{{name: deliver, retries: 0, {more} {issuer}}}]"))
    };
    sandbox.write("sluice-data/in/1.jl.gz", input(0, 4));
    sandbox.write("brief.yaml", workflow("timeout: 2s,")).write("plain.yaml", workflow(""));
    proxy.refuse("");
    assert_eq!(start(&sandbox, &s3, &["run", "brief.yaml"]).wait(), Some(1));
    assert_eq!(sandbox.saved("workflows/night")["status"]["tasks"][0]["outcome"], "timeout");

    let run = start(&sandbox, &s3, &["run", "--logs", "plain.yaml"]);
    wait_until("the task to wait", || sandbox.read("log").contains("trying again"));
    proxy.recover();
    assert_eq!((run.wait(), s3.list("p/out/").len()), (Some(0), 1), "{}", sandbox.read("log"));
}
