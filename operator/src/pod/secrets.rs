//! Lets a slot notice that a Secret has changed, though the operator reads none.
//!
//! Variables are fixed when a container starts, but the kubelet keeps a Secret's volume current. So a slot's pod also
//! mounts what its variables come from, and nothing more. Its runner stops when that changes, and is given a new pod.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{KeyToPath, PodSpec, SecretVolumeSource, Volume, VolumeMount};
use sluice_model::messages::SECRETS_FOLDER;

pub(super) fn mount(spec: &mut PodSpec) {
    let Some(main) = spec.containers.first_mut() else { return };
    // No keys stands for all.
    let mut secrets = BTreeMap::<String, BTreeSet<String>>::new();
    for key in main.env.iter().flatten().filter_map(|variable| variable.value_from.as_ref()?.secret_key_ref.as_ref()) {
        secrets.entry(key.name.clone()).or_default().insert(key.key.clone());
    }
    let whole = main.env_from.iter().flatten().filter_map(|source| source.secret_ref.as_ref());
    secrets.extend(whole.map(|secret| (secret.name.clone(), BTreeSet::new())));

    for (index, (secret, keys)) in secrets.into_iter().enumerate() {
        let (name, mount_path) = (format!("sluice-secret-{index}"), format!("{SECRETS_FOLDER}/{index}"));
        let mount = VolumeMount { name: name.clone(), mount_path, read_only: Some(true), ..VolumeMount::default() };
        main.volume_mounts.get_or_insert_default().push(mount);
        let items: Vec<_> = keys.into_iter().map(|key| KeyToPath { path: key.clone(), key, mode: None }).collect();
        let secret = SecretVolumeSource {
            secret_name: Some(secret),
            items: Some(items).filter(|items| !items.is_empty()),
            // A missing one is then named by the container's status, which a missing volume is not.
            optional: Some(true),
            default_mode: None,
        };
        spec.volumes.get_or_insert_default().push(Volume { name, secret: Some(secret), ..Volume::default() });
    }
}
