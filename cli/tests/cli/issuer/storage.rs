//! Storage that fails, lies or is set up wrongly.

use sluice_testbed::{Proxy, S3};

use super::{first_of_each, input, items_of, sorted_numbers};
use crate::harness::{Ran, Sandbox};

const SPEC: &str = "input: {files: {folder: in}}\noutput: {folder: out}";

fn run(sandbox: &Sandbox, s3: &S3, url: &str, env: &[(&str, &str)]) -> Ran {
    let mut command = sandbox.command(&["run", "issuer.yaml", "--storage", url]);
    command.envs(s3.env()).envs(env.iter().copied()).output().unwrap().into()
}

#[test]
fn a_cut_connection_is_read_again_and_a_truncated_file_is_set_aside() {
    let Some(s3) = S3::minio() else { return };
    let (sandbox, proxy) = (Sandbox::with_issuer(SPEC), Proxy::to(s3.address()));
    s3.put("p/in/good.jl.gz", &input(0, 4000));
    s3.put("p/in/short.jl.gz", &input(1, 4000)[..15]);
    proxy.cut_once("/p/in/good.jl.gz", 3000);
    run(&sandbox, &s3, &s3.url("p"), &[("AWS_ENDPOINT_URL", &proxy.endpoint())]).exits(0);
    assert_eq!(proxy.faults(), 1);
    let items = s3.list("p/out/").into_iter().flat_map(|key| items_of(&s3.get(&key)));
    assert_eq!(sorted_numbers(items), first_of_each(4000));
    assert!(matches!(&s3.list("p/rejected/shop/files/")[..], [file] if file.ends_with("short.jl.gz")));
}

#[test]
fn batches_go_to_a_second_bucket_and_a_missing_one_stalls_with_the_inputs_kept() {
    let Some(s3) = S3::minio() else { return };
    let output =
        format!("output: {{folder: out, storage: {{url: 's3://customer/drop', endpoint: '{}'}}}}", s3.endpoint());
    let sandbox = Sandbox::with_issuer(&format!("input: {{files: {{folder: in}}}}\n{output}"));
    sandbox.write("sluice-data/in/1.jl.gz", input(0, 8));
    run(&sandbox, &s3, "sluice-data", &[]).exits(1).says("customer");
    assert!(sandbox.saved("issuers/shop")["status"].to_string().contains("does not exist"));
    assert_eq!(sandbox.files_in("sluice-data/in").len(), 1);

    s3.create_bucket("customer");
    let wrong =
        [("SLUICE_OUTPUT_AWS_ACCESS_KEY_ID", "nobody"), ("SLUICE_OUTPUT_AWS_SECRET_ACCESS_KEY", "not-the-secret")];
    let refused = run(&sandbox, &s3, "sluice-data", &wrong).exits(1).says("key");
    assert!(!format!("{refused:?}").contains("not-the-secret"));
    run(&sandbox, &s3, "sluice-data", &[]).exits(0);
    let listing = sluice_testbed::run(&mut s3.request("GET", "customer?list-type=2"));
    assert_eq!(listing.matches("<Key>drop/out/shop_").count(), 1, "{listing}");
    assert!(sandbox.files_in("sluice-data/in").is_empty());
}
