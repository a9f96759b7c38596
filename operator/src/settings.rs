//! What the operator is told when it starts.

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::ResourceRequirements;
use sluice_crds::v1alpha1::{validate_container, validate_pod};
use sluice_model::{Invalid, Object, Storage};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Sluice's own image, which supplies the runner to every pod.
    pub image: String,
    pub image_pull_policy: Option<String>,
    pub image_pull_secrets: Vec<String>,
    /// The only kind of node that the image runs on, such as `amd64`.
    pub architecture: Option<String>,
    /// For each container that has no resources.
    pub default_resources: Option<ResourceRequirements>,
    /// A partial pod template that is laid under each object's own.
    pub default_pod: Object,
    /// For objects with no `storage`. Each namespace gets a prefix of its own under it.
    pub storage: Option<Storage>,
    /// The namespaces to watch. Empty means all.
    pub namespaces: Vec<String>,
    /// Where the operator itself runs. Without it there is no election, and no namespace is refused.
    pub home: Option<Home>,
    /// Where `/metrics` and `/healthz` are served.
    pub listen: Option<SocketAddr>,
}

#[derive(Clone, Debug)]
pub struct Home {
    pub namespace: String,
    /// Tells this replica from the others: its pod's name.
    pub replica: String,
    /// The Lease that the replicas compete for.
    pub lease: String,
    /// Run objects in this namespace too, though their pods could borrow the operator's account.
    pub allow_objects: bool,
}

impl Settings {
    /// Faults are named as the chart's values.
    pub fn validate(&self) -> Result<(), Invalid> {
        if let Some(storage) = &self.storage {
            storage.validate().map_err(|invalid| invalid.under("storage"))?;
            require_bucket("storage", storage)?;
        }
        let resources = validate_container(&[], self.default_resources.as_ref());
        resources.and_then(|()| validate_pod(&self.default_pod)).map_err(|invalid| invalid.under("defaults"))
    }

    /// The storage of the objects in `namespace` that name none. Its URL is empty when the chart has none either.
    pub fn default_storage(&self, namespace: &str) -> Storage {
        self.storage.as_ref().map(|storage| storage.for_namespace(namespace)).unwrap_or_default()
    }

    /// What `status.storage` shows for an object whose spec has `own`.
    pub fn shown_storage(&self, namespace: &str, own: Option<&Storage>) -> Option<Storage> {
        self.storage.as_ref().filter(|_| own.is_none()).map(|_| self.default_storage(namespace))
    }

    /// The storage of an object in `namespace` whose spec has `own`. Faults are named from inside the spec.
    pub fn storage(&self, namespace: &str, own: Option<&Storage>) -> Result<Storage, Invalid> {
        let storage = own.cloned().unwrap_or_else(|| self.default_storage(namespace));
        require_bucket("storage", &storage)?;
        Ok(storage)
    }
}

/// What a pod wrote to a folder would be gone with the pod.
pub(crate) fn require_bucket(field: &str, storage: &Storage) -> Result<(), Invalid> {
    match storage.url.as_str() {
        _ if storage.bucket().is_some() => Ok(()),
        "" => Err(Invalid::new(field, "is missing, and the chart has no default; set storage.url in one of them")),
        url => Err(Invalid::new(
            format!("{field}.url"),
            format!("{url:?} is a folder, which only a local run can use; write s3://BUCKET/PREFIX"),
        )),
    }
}
