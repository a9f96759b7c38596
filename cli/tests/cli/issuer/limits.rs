//! Inputs at and past the limits.

use super::gzip;
use crate::harness::{Background, Sandbox, manifest};

#[test]
fn a_line_past_the_limit_is_set_aside_however_small_its_file_is() {
    let sandbox = Sandbox::with_issuer("input: {files: {folder: in}}\noutput: {folder: out}");
    let megabytes = |count| gzip(&vec![b'x'; 1 << 20]).repeat(count);
    let file =
        |before: &str, count, after: &str| [gzip(before.as_bytes()), megabytes(count), gzip(after.as_bytes())].concat();
    sandbox.write("sluice-data/in/1.jl.gz", file("{\"id\":\"large\",\"v\":\"", 8, "\"}\n"));
    sandbox.write("sluice-data/in/2.jl.gz", file("{\"id\":\"before\"}\n{\"v\":\"", 40, "\"}\n{\"id\":\"after\"}\n"));
    sandbox.write("sluice-data/in/3.jl.gz", file("{\"v\":\"", 5000, "\"}\n{\"id\":\"never reached\"}\n"));
    sandbox.write(
        "sluice-data/in/4.jl",
        format!("{{\"id\":\"deep\",\"v\":{}}}\n{{\"id\":\"last\"}}", "[".repeat(1 << 20)),
    );
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);

    let ids: Vec<_> = sandbox.stored_items("out").iter().map(|item| item["id"].clone()).collect();
    assert_eq!(ids, ["large", "before", "after", "last"]);
    let rejects = sandbox.stored_items("rejected/shop");
    let reasons: Vec<_> = rejects.iter().map(|reject| reject["reason"].as_str().unwrap()).collect();
    assert!(
        reasons[..3].iter().all(|reason| reason.contains("32 MiB")) && reasons[3].contains("512 levels"),
        "{reasons:?}"
    );
    assert_eq!(sandbox.files_in("sluice-data/rejected/shop/files").len(), 2);
}

#[test]
fn a_batch_larger_than_max_memory_is_whole_and_in_order() {
    let spec = "input: {files: {folder: in}}\nmaxMemory: 1Mi\ndedupe: {enabled: false}\n\
                output: {folder: out, format: json, fileSize: 100000}";
    let sandbox = Sandbox::with_issuer(spec);
    sandbox.write("sluice-data/in/1.jl.gz", super::input(0, 40_000));
    sandbox.sluice(&["run", "issuer.yaml"]).exits(0);
    let [file] = &sandbox.files_in("sluice-data/out")[..] else { panic!("there is one batch") };
    let items: Vec<serde_json::Value> = serde_json::from_str(&sandbox.read(file)).unwrap();
    assert!(items.iter().map(|item| item["n"].as_u64().unwrap()).eq(0..40_000));
}

#[test]
fn lint_refuses_an_issuers_template_or_expression_that_is_past_a_limit() {
    let doubled = format!("{{% set a = [1] %}}{}{{{{ time }}}}", "{% set a = a + a %}".repeat(40));
    let output = |name: &str| format!("output: {{folder: out, fileName: \"{name}\"}}");
    for more in [
        output(&doubled),
        output("{{ time }}{{ [1] * 99999999 ~ '' }}"),
        output(&format!("{{{{ time{} }}}}", "|d".repeat(50_000))),
        format!(
            "seeds: [{{select: url, redis: {{url: 'redis://h', key: \"{}\"}}}}]",
            doubled.replace("time", "source")
        ),
        format!("itemId: '{}a'\noutput: {{folder: out}}", "!".repeat(4000)),
    ] {
        let sandbox = Sandbox::with_issuer(&format!("input: {{files: {{folder: in}}}}\n{more}"));
        sandbox.sluice(&["lint", "issuer.yaml"]).exits(2).says("limit");
    }
}

#[test]
fn the_scratch_folder_of_a_killed_run_goes_at_the_next() {
    let plain = "input: {files: {folder: in}}\noutput: {folder: out}";
    let sandbox = Sandbox::with_issuer(&format!("{plain}\nsteps: [{{pipelet: {{python: p.py}}}}]"));
    let pipelet =
        "from sluice import PipeletV1\nclass P(PipeletV1):\n    def consume(self, item):\n        return item\n";
    sandbox.write("p.py", pipelet).write("scratch/notes", "");
    let run = |args: &[&str]| {
        let mut command = sandbox.command(args);
        Background::start(
            command.env("SLUICE_SCRATCH_DIR", sandbox.path("scratch")).stdout(std::process::Stdio::null()),
        )
    };
    let killed = run(&["run", "issuer.yaml", "--watch"]);
    sluice_testbed::wait_until("its scratch folder", || sandbox.files_in("scratch").len() == 2);
    drop(killed);
    sandbox.write("plain.yaml", manifest("Issuer", "plain", plain));
    // A child that was being started at the kill holds the folder for a moment longer.
    sluice_testbed::wait_until("the folder to go", || {
        assert_eq!(run(&["run", "plain.yaml"]).wait(), Some(0));
        sandbox.files_in("scratch") == [sandbox.path("scratch/notes")]
    });
}
