//! What is installed on a cluster. `make generate` writes the generated files; otherwise a stale one fails its test.

#![allow(clippy::unwrap_used, reason = "a test's own functions may panic too")]

mod argo_cd;
mod chart;
mod definitions;
mod reference;

use std::fs;

use sluice_testbed::checkout;

fn assert_current(path: &str, generated: &str) {
    let file = checkout().join(path);
    if std::env::var_os("SLUICE_GENERATE").is_some() && !fs::read_to_string(&file).is_ok_and(|kept| kept == generated) {
        // Other tests read these files meanwhile, so each appears whole.
        let draft = file.with_extension("tmp");
        fs::write(&draft, generated).and_then(|()| fs::rename(&draft, &file)).unwrap();
    }
    assert!(fs::read_to_string(&file).is_ok_and(|kept| kept == generated), "{path} is stale; run make generate");
}

#[test]
fn generated_files_are_current() {
    for definition in sluice_crds::v1alpha1::definitions() {
        let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
        assert_current(&format!("charts/sluice/definitions/{plural}.yaml"), &definitions::yaml(&definition));
    }
    assert_current("docs/reference.md", &reference::page());
    let Some(manifest) = chart::plain_manifest() else { return };
    assert_current("deploy/sluice.yaml", &manifest);
}
