//! Whole runs on each kind of store, the stores that are refused, and a laptop's profiles.

use std::{
    process::Command,
    sync::{Arc, Mutex},
};

use sluice_testbed::{Gateway, Imitation, Reply, Request, S3};

use super::{first_of_each, input, items_of, sorted_numbers};
use crate::harness::{Ran, Sandbox, manifest};

const SPEC: &str = "input: {files: {folder: in}}\noutput: {folder: out}";

fn sluice(sandbox: &Sandbox, s3: &S3, endpoint: &str, args: &[&str]) -> Ran {
    sandbox.command(args).args(["--endpoint", endpoint]).envs(s3.env()).output().unwrap().into()
}

/// Runs an issuer on one input under `prefix`, and sees that all of it is delivered once with no stall.
fn assert_delivers(s3: &S3, endpoint: &str, prefix: &str) {
    s3.put(&format!("{prefix}/in/1.jl.gz"), &input(0, 8));
    sluice(&Sandbox::with_issuer(SPEC), s3, endpoint, &["run", "issuer.yaml", "--storage", &s3.url(prefix)]).exits(0);
    let items = s3.list(&format!("{prefix}/out/")).into_iter().flat_map(|key| items_of(&s3.get(&key)));
    assert_eq!(sorted_numbers(items), first_of_each(8), "{prefix}");
    assert!(s3.list(&format!("{prefix}/in/")).is_empty(), "{prefix}");
}

fn completes_batch(request: &Request) -> Option<&str> {
    request.completes().filter(|_| request.path.contains("/out/"))
}

type Picks = fn(&Request) -> bool;

/// Answers the first request that `picks` with `reply`. The cell is emptied when it has.
fn once(s3: &S3, picks: Picks, reply: fn(&Request) -> Reply) -> (Gateway, Arc<Mutex<Option<()>>>) {
    let due = Arc::new(Mutex::new(Some(())));
    let own = Arc::clone(&due);
    let answer = move |request: &Request| own.lock().unwrap().take_if(|()| picks(request)).map(|()| reply(request));
    (Gateway::to(s3.address(), answer), due)
}

fn lose_reply(request: &Request) -> Reply {
    request.forward();
    Reply::default()
}

#[test]
fn a_run_delivers_on_the_answers_of_r2_and_ceph() {
    let Some(s3) = S3::minio() else { return };
    for store in [Imitation::R2WithRateLimit, Imitation::Ceph] {
        assert_delivers(&s3, &store.before(&s3).endpoint(), &format!("{store:?}"));
    }
}

#[test]
fn a_bare_404_on_a_completion_or_on_a_removal_loses_and_doubles_nothing() {
    let Some(s3) = S3::minio() else { return };
    let requests: [(_, Picks); 2] = [
        ("completion", |request| completes_batch(request).is_some()),
        ("removal", |request| request.method == "DELETE" && request.path.contains("/in/")),
    ];
    for (name, picks) in requests {
        let (gateway, due) = once(&s3, picks, |_| Reply::new(404, "404 page not found\n"));
        assert_delivers(&s3, &gateway.endpoint(), name);
        assert!(due.lock().unwrap().is_none());
    }
}

#[test]
fn an_upload_that_the_store_will_never_complete_is_replaced() {
    let Some(s3) = S3::minio() else { return };
    for (status, code) in [
        (409, "ConditionalRequestConflict"),
        (412, "PreconditionFailed"),
        (400, "InvalidPart"),
        (400, "InvalidRequest"),
    ] {
        let spoiled = Arc::new(Mutex::new(None));
        let first = Arc::clone(&spoiled);
        let gateway = Gateway::to(s3.address(), move |request| {
            let upload = completes_batch(request)?.to_owned();
            (*first.lock().unwrap().get_or_insert(upload.clone()) == upload).then(|| Reply::error(status, code, ""))
        });
        assert_delivers(&s3, &gateway.endpoint(), code);
        assert!(spoiled.lock().unwrap().is_some());
    }
}

#[test]
fn a_lost_reply_to_a_completion_on_seaweedfs_does_not_stall() {
    let Some(s3) = S3::seaweedfs() else { return };
    let (gateway, due) = once(&s3, |request| completes_batch(request).is_some(), lose_reply);
    assert_delivers(&s3, &gateway.endpoint(), "p");
    assert!(due.lock().unwrap().is_none());
}

#[test]
fn a_store_that_lacks_something_is_refused_with_nothing_written_to_it() {
    let Some(s3) = S3::garage() else { return };
    let (sandbox, endpoint) = (Sandbox::with_issuer(SPEC), s3.endpoint());
    let tasks = "tasks:\n- {name: crawl, command: touch crawled, next: [deliver]}\n\
                 - {name: deliver, issuer: {input: {files: {folder: in}}, output: {folder: out}}}";
    sandbox.write("workflow.yaml", manifest("Workflow", "night", tasks));
    s3.put("p/in/1.jl.gz", &input(0, 4));
    for file in ["issuer.yaml", "workflow.yaml"] {
        let run = sluice(&sandbox, &s3, &endpoint, &["run", file, "--storage", &s3.url("p")]);
        run.exits(1).says("lacks conditional writes");
    }
    assert!(!sandbox.path("crawled").exists());

    let output = format!("output: {{folder: out, storage: {{url: '{}', endpoint: '{endpoint}'}}}}", s3.url("drop"));
    let sandbox = Sandbox::with_issuer(&format!("input: {{files: {{folder: in}}}}\n{output}"));
    sandbox.write("sluice-data/in/1.jl.gz", input(0, 4));
    sluice(&sandbox, &s3, &endpoint, &["run", "issuer.yaml"]).exits(1).says("drop/ lacks conditional completion");
    assert_eq!((sandbox.files_in("sluice-data/in").len(), s3.list("")), (1, vec!["p/in/1.jl.gz".to_owned()]));
}

#[test]
fn check_storage_says_what_a_store_lacks_for_each_role() {
    let Some(s3) = S3::minio() else { return };
    let (sandbox, url, express) = (Sandbox::new(), s3.url("p"), Imitation::S3Express.before(&s3));
    let check =
        |endpoint: String, args: &[&str]| sluice(&sandbox, &s3, &endpoint, &[&["check-storage"], args].concat());
    check(s3.endpoint(), &[&url]).exits(0).says("can serve as storage").says("whenInDoubt");
    check(express.endpoint(), &[&url]).exits(1).says("lacks ordered listings");
    check(express.endpoint(), &[&url, "--as-output"]).exits(0).says("can serve as output.storage");
    check(s3.endpoint(), &["s3://missing/p"]).exits(1).says("the bucket \"missing\" does not exist");
    check(s3.endpoint(), &["gs://bucket"]).exits(2).says("s3://BUCKET/PREFIX");
    assert!(s3.list("").is_empty());
    assert!(!check(s3.endpoint(), &["data"]).exits(0).stdout.contains("whenInDoubt"));
}

/// `check-storage` for a user whose only AWS settings are this profile.
fn check_with_profile(s3: &S3, endpoint: &str, profile: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write(".aws/config", format!("[profile work]\nendpoint_url = {endpoint}\n{profile}"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluice"));
    command.env_clear().env("HOME", sandbox.path(""));
    command.envs([("AWS_PROFILE", "work"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    command.args(["check-storage", &s3.url("p"), "--endpoint", endpoint]).output().unwrap().into()
}

#[test]
fn requests_are_signed_for_the_profiles_region() {
    let Some(s3) = S3::minio() else { return };
    let gateway = Gateway::to(s3.address(), |request| {
        let is_right = request.header("authorization").is_some_and(|signature| signature.contains("/eu-west-1/s3/"));
        (!is_right).then(|| Reply::error(400, "AuthorizationHeaderMalformed", "expecting eu-west-1"))
    });
    let keys = format!("aws_access_key_id = {}\naws_secret_access_key = {}\n", S3::ACCESS_KEY, S3::SECRET_KEY);
    check_with_profile(&s3, &gateway.endpoint(), &format!("{keys}region = eu-west-1")).exits(0);
    check_with_profile(&s3, &gateway.endpoint(), &keys).exits(1).says("another region");
}

/// With no token on disk, the SDK asks no server.
#[test]
fn an_sso_profile_that_is_logged_out_is_told_to_log_in() {
    let Some(s3) = S3::minio() else { return };
    let session = format!("[sso-session team]\nsso_region = eu-west-1\nsso_start_url = {}", s3.endpoint());
    let profile = format!("sso_session = team\nsso_account_id = 1\nsso_role_name = writer\n{session}");
    let refused = check_with_profile(&s3, &s3.endpoint(), &profile).exits(1).says("log in to the profile");
    assert!(!refused.stderr.contains("cargo feature"), "{refused:?}");
}

#[test]
fn an_input_that_the_store_wrongly_calls_changed_is_still_removed() {
    let Some(s3) = S3::minio() else { return };
    let has_refused = std::sync::atomic::AtomicBool::new(false);
    let gateway = Gateway::to(s3.address(), move |request| {
        let removes_input = request.method == "DELETE" && request.path.contains("/in/");
        (removes_input && !has_refused.swap(true, std::sync::atomic::Ordering::Relaxed))
            .then(|| Reply::error(412, "PreconditionFailed", ""))
    });
    assert_delivers(&s3, &gateway.endpoint(), "p");
}

#[test]
fn leftovers_that_their_folder_refuses_can_be_sent_to_the_corrected_one() {
    let Some(s3) = S3::minio() else { return };
    let gateway = Gateway::to(s3.address(), |request| {
        request.path.contains("/typo/").then(|| Reply::error(403, "AccessDenied", ""))
    });
    let sandbox = Sandbox::new();
    let sluice =
        |args: &[&str]| sluice(&sandbox, &s3, &gateway.endpoint(), &[args, &["--storage", &s3.url("p")]].concat());
    let run = |folder: &str| {
        // With so little memory a commit comes midway, and leaves a partial batch.
        let issuer = format!("{{input: {{files: {{folder: in}}}}, maxMemory: 1Mi, output: {{folder: {folder}}}}}");
        sandbox.write(
            "m.yaml",
            manifest("Workflow", "shop", &format!("tasks: [{{name: deliver, retries: 0, issuer: {issuer}}}]")),
        );
        sluice(&["run", "m.yaml"])
    };
    let item = |n: usize| format!("{{\"id\":{n},\"text\":\"{}\"}}\n", "x".repeat(10_000));
    s3.put("p/in/1.jl", (0..300).map(item).collect::<String>().as_bytes());
    run("typo").exits(1).says("access is denied");
    run("out").exits(1).says("left for typo cannot be published");
    sluice(&["publish", "swf/shop", "--again"]).exits(0);
    run("out").exits(0);
    let items = s3.list("p/out/").into_iter().flat_map(|key| items_of(&s3.get(&key)));
    let mut ids: Vec<_> = items.map(|item| item["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..300));
}

#[test]
fn a_completion_that_seaweedfs_left_unanswered_is_not_repeated() {
    let Some(s3) = S3::seaweedfs() else { return };
    let tries = Arc::new(Mutex::new(0));
    let count = Arc::clone(&tries);
    let gateway = Gateway::to(s3.address(), move |request| {
        completes_batch(request)?;
        *count.lock().unwrap() += 1;
        (*count.lock().unwrap() == 1).then(Reply::default)
    });
    let (sandbox, url) = (Sandbox::with_issuer(SPEC), s3.url("p"));
    let sluice = |args: &[&str]| sluice(&sandbox, &s3, &gateway.endpoint(), &[args, &["--storage", &url]].concat());
    s3.put("p/in/1.jl.gz", &input(0, 8));
    sluice(&["run", "issuer.yaml"]).exits(1).says("sluice publish shop --again");
    assert_eq!(*tries.lock().unwrap(), 1);
    sluice(&["publish", "sis/shop", "--again"]).exits(0);
    sluice(&["run", "issuer.yaml"]).exits(0);
    let items = s3.list("p/out/").into_iter().flat_map(|key| items_of(&s3.get(&key)));
    assert_eq!(sorted_numbers(items), first_of_each(8));
}
