//! Manifests are read as people write them, and each fault is placed and explained.

use std::process::Stdio;

use crate::harness::{Ran, Sandbox};

const ISSUER: &str = "\
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: clean
spec:
  input:
    files: {folder: raw}
  output:
    folder: out
";

fn lint(text: impl AsRef<[u8]>) -> Ran {
    Sandbox::new().write("m.yaml", text).sluice(&["lint", "m.yaml"])
}

#[test]
fn a_manifest_is_read_however_it_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{ISSUER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = r#"{"apiVersion": "sluice.dev/v1alpha1", "kind": "Issuer", "metadata": {"name": "clean"},
	"spec": {"input": {"files": {"folder": "raw"}}, "output": {"folder": "out"}}}"#;
    for text in [
        ISSUER.into(),
        ISSUER.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{ISSUER}").into_bytes(),
        utf16,
        format!("---\n# nothing\n---\n{ISSUER}---\n").into_bytes(),
        format!("{ISSUER}  env:\n  dedupe: null\n  resources: {{limits: {{cpu: 0.5}}}}\n").into_bytes(),
        json.into(),
        format!("{{\"kind\": \"Secret\"}}\n{json}").into_bytes(),
        format!("apiVersion: v1\nkind: List\nitems:\n- {}", json.replace('\t', "  ")).into_bytes(),
    ] {
        assert_eq!(lint(&text).exits(0).stdout, "sis/clean is valid\n", "{}", String::from_utf8_lossy(&text));
    }
    Sandbox::new().sluice_with_input(&["lint", "-"], ISSUER).exits(0).says("sis/clean is valid");
}

#[test]
fn the_output_of_kubectl_get_is_a_manifest() {
    let assigned = "  name: clean\n  uid: 5c1f\n  resourceVersion: \"7\"\n  creationTimestamp: 2026-01-31T00:00:00Z\n";
    lint(ISSUER.replace("  name: clean\n", assigned) + "status: {phase: FromTheFuture}\n").exits(0);
}

#[test]
fn other_kinds_in_a_folder_are_passed_over() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app/issuer.YML", ISSUER)
        .write("app/tls.yaml", "apiVersion: cert-manager.io/v1\nkind: Issuer\nspec: {selfSigned: {}, on: 1, on: 2}")
        .write("app/argo.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nspec: {entrypoint: main}")
        .write("app/kustomization.yaml", "resources: [issuer.YML]\npatches: [{path: ./patch.yaml}]")
        .write("app/patch.yaml", "apiVersion: sluice.dev/v1alpha1\nkind: Issuer\nmetadata: {name: clean}")
        .write("app/items.json", "[1]")
        .write("app/README.md", ": : :")
        .write("app/below/broken.yaml", "{");
    assert_eq!(sandbox.sluice(&["lint", "app"]).exits(0).stdout, "sis/clean is valid\n");
    sandbox.sluice(&["lint", "app/tls.yaml"]).exits(2).says("only Issuer (cert-manager.io/v1)");
}

#[test]
fn a_fault_gives_the_file_line_field_cause_and_way_out() {
    for (added, message) in [
        ("    fileSise: 5", "10: sis/clean: spec.output.fileSise: is not a field; did you mean \"fileSize\"?"),
        ("    file_size: 5", "10: sis/clean: spec.output.file_size: is not a field; did you mean \"fileSize\"?"),
        ("    fileSize: many", "10: sis/clean: spec.output.fileSize: is the text \"many\"; write a whole number"),
        ("    fileSize: -1", "10: sis/clean: spec.output.fileSize: is -1; write"),
        ("    format: jl.gzip", "10: sis/clean: spec.output.format: \"jl.gzip\" is not a choice; did you mean"),
        ("    maxWait: 90", "10: sis/clean: spec.output.maxWait: \"90\" is not a duration; write it like 90s"),
        ("    folder: again", "10: sis/clean: spec.output.folder: is written twice; remove one"),
        ("  itemId: 'a[['", "10: sis/clean: spec.itemId: "),
        ("  itemId: 'a || [lenght(b)]'", "10: sis/clean: spec.itemId: calls lenght(), which JMESPath lacks"),
        ("  env: [{name: A, value: no}]", "10: sis/clean: spec.env[0].value: reads as the boolean false, but must"),
        ("  env: [{name: A, vaule: b}]", "10: sis/clean: spec.env[0].vaule: is not a field; did you mean \"value\""),
        ("  steps: [{set: {y: b}}]", "10: sis/clean: spec.steps[0].set.y: kubectl reads this key as true; put it in"),
        ("  steps: [{merge: {}}]", "10: sis/clean: spec.steps[0].merge.by: is missing; add it"),
        ("  itemId: {{ a }}", "10: a map or a list stands where a key should; put a value that starts with {{ in"),
        ("\titemId: a", "; indent with spaces, not tabs"),
        ("itemId: a", "10: sis/clean: itemId: is not a field; use one of apiVersion, kind, metadata, spec"),
    ] {
        let ran = lint(format!("{ISSUER}{added}\n")).exits(2).says(message);
        assert!(ran.stderr.starts_with("m.yaml:") && ran.stderr.lines().count() == 1, "{}", ran.stderr);
    }
    for (from, to, message) in [
        ("kind: Issuer", "kind: Isuer", "m.yaml:2: object/clean: kind: \"Isuer\" is not a kind; did you mean"),
        ("v1alpha1", "v1", "m.yaml:1: sis/clean: apiVersion: \"sluice.dev/v1\" is not known; write"),
        ("sluice.dev", "sluice.io", "m.yaml:1: sis/clean: apiVersion: \"sluice.io/v1alpha1\" is not known; write"),
        ("sluice.dev", "sluce.dev", "m.yaml:1: sis/clean: apiVersion: \"sluce.dev/v1alpha1\" is not known; write"),
        ("kind: ", "kind:\u{a0}", "replace the no-break spaces"),
        ("apiVersion", "```yaml\napiVersion", "remove the Markdown fence"),
        ("clean", "../Clean", "m.yaml:4: sis/../Clean: metadata.name: \"../Clean\" is not a Kubernetes name"),
    ] {
        lint(ISSUER.replace(from, to)).exits(2).says(message);
    }
}

#[test]
fn every_fault_of_every_object_is_shown() {
    let sandbox = Sandbox::new();
    let second = ISSUER.replace("clean", "second");
    sandbox.write("a.yaml", format!("{ISSUER}    colums: []\n  sufspend: true\n---\n{second}  itemId: '['\n"));
    let ran = sandbox.write("b.yaml", &second).sluice(&["lint", "a.yaml", "missing.yaml", "b.yaml"]).exits(2);
    let places: Vec<_> = ran.stderr.lines().map(|line| line.split_once(": ").unwrap().0).collect();
    assert_eq!(places, ["a.yaml:10", "a.yaml:11", "a.yaml:22", "b.yaml:4", "missing.yaml"], "{}", ran.stderr);
}

#[test]
fn size_nesting_and_alias_expansion_have_limits() {
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let tower: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    lint(format!("a0: &a0 text\n{bomb}")).exits(2).says("aliases expand past the limit of 16 MiB");
    lint(format!("a0: &a0 text\n{tower}")).exits(2).says("nested past the limit of 100 levels");
    lint("- ".repeat(100_000)).exits(2).says("nested past the limit of 100 levels");
    lint("a: &a [*a]").exits(2).says("inside its own anchor");
    lint("#".repeat(17 << 20)).exits(2).says("over the limit of 16 MiB");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.write("m.yaml", ISSUER).command(&["lint", "m.yaml"]);
    let ran = Ran::from(command.stdout(writer).stderr(Stdio::piped()).output().unwrap());
    assert_eq!(ran.exits(0).stderr, "");
}
