//! Tests of the stores and of job records, on a folder and on real S3 servers.
#![allow(clippy::unwrap_used)]

mod answers;
mod bucket;
mod contract;
mod folder;
mod jobs;
mod probe;

use std::{collections::HashMap, path::Path, sync::Arc};

use sluice_model::Storage;
use sluice_store::{Store, open_with};
use sluice_testbed::S3;

async fn folder(path: &Path) -> Arc<dyn Store> {
    sluice_store::open(&Storage { url: path.display().to_string(), ..Storage::default() }, "").await.unwrap()
}

/// The store at `url`, reached with the server's variables but for those in `changed`.
async fn open_s3(s3: &S3, url: &str, changed: &[(&'static str, String)]) -> Arc<dyn Store> {
    let variables: HashMap<_, _> = s3.env().into_iter().chain(changed.iter().cloned()).collect();
    open_with(&Storage { url: url.into(), ..Storage::default() }, &|name| variables.get(name).cloned()).await.unwrap()
}

/// A prefix in the server's bucket, reached at `endpoint`.
async fn bucket(s3: &S3, endpoint: String, prefix: &str) -> Arc<dyn Store> {
    open_s3(s3, &s3.url(prefix), &[("AWS_ENDPOINT_URL", endpoint)]).await
}

async fn keys(store: &dyn Store, prefix: &str, after: Option<&str>, limit: usize) -> Vec<String> {
    store.list(prefix, after, limit).await.unwrap().into_iter().map(|entry| entry.key).collect()
}
