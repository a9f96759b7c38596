//! The files that are generated from the types. `make generate` writes them; otherwise a stale one fails its test.

mod definitions;

use std::{fs, path::PathBuf};

fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn assert_current(path: &str, generated: &str) {
    let file = repository(path);
    if std::env::var_os("SLUICE_GENERATE").is_some() {
        fs::write(&file, generated).unwrap();
    }
    assert!(fs::read_to_string(&file).is_ok_and(|kept| kept == generated), "{path} is stale; run make generate");
}

#[test]
fn generated_files_are_current() {
    for definition in sluice_crds::definitions() {
        let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
        assert_current(&format!("charts/sluice/definitions/{plural}.yaml"), &definitions::yaml(&definition));
    }
}
