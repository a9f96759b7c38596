//! Where data is kept, and references to Secrets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Invalid;

/// An S3-compatible bucket, or a folder in a local run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Storage {
    /// `s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it.
    pub url: String,
    /// The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The bucket's region. Default: `AWS_REGION`, else `us-east-1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
}

/// The keys of `output.storage.secretRef` reach a runner as variables with this prefix.
pub const OUTPUT_CREDENTIALS_PREFIX: &str = "SLUICE_OUTPUT_";

impl Storage {
    /// The bucket and the prefix in it, unless this is a folder.
    pub fn bucket(&self) -> Option<(&str, &str)> {
        let path = self.url.strip_prefix("s3://")?;
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        Some((bucket, prefix.trim_matches('/')))
    }

    /// Whether both name one folder of one store, whatever their credentials.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.url.trim_end_matches('/') == other.url.trim_end_matches('/') && self.endpoint == other.endpoint
    }

    /// The part of the chart's default storage that the objects of one namespace get.
    pub fn for_namespace(&self, namespace: &str) -> Self {
        Self { url: format!("{}/{namespace}", self.url.trim_end_matches('/')), ..self.clone() }
    }

    /// Faults are named from inside the storage, as `url`.
    pub fn validate(&self) -> Result<(), Invalid> {
        let usable = match self.bucket() {
            Some((bucket, _)) => !bucket.is_empty(),
            None => !self.url.is_empty() && !self.url.contains("://"),
        };
        if !usable {
            return Err(Invalid::new("url", format!("{:?} names no storage; write s3://BUCKET/PREFIX", self.url)));
        }
        match &self.endpoint {
            Some(endpoint) if !endpoint.starts_with("http://") && !endpoint.starts_with("https://") => {
                Err(Invalid::new("endpoint", format!("{endpoint:?} has no scheme; start it with https:// or http://")))
            }
            _ => Ok(()),
        }
    }
}

/// A folder as part of a key: no `.` segments, and no slash at either end.
pub fn clean_folder(folder: &str) -> String {
    folder.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect::<Vec<_>>().join("/")
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretRef {
    /// The Secret's name.
    pub name: String,
}

/// One value of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeyRef {
    /// The Secret's name.
    pub name: String,
    /// The key in the Secret's data.
    pub key: String,
}

impl SecretKeyRef {
    /// The variable in which a pod gets this value. Hexadecimal keeps `a-b` and `a.b` apart.
    pub fn variable(&self) -> String {
        let hex: String = format!("{}/{}", self.name, self.key).bytes().map(|byte| format!("{byte:02X}")).collect();
        format!("SLUICE_SECRET_{hex}")
    }

    /// The value in this process: as a pod gets it, or from the variable `local` in a local run.
    pub fn read(&self, local: &str) -> Option<String> {
        std::env::var(self.variable()).or_else(|_| std::env::var(local)).ok()
    }
}
