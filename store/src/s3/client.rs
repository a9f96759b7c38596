//! Sets up the S3 client: address, keys, timeouts and retries.

use std::time::Duration;

use aws_config::{BehaviorVersion, SdkConfig, meta::region::ProvideRegion, profile::ProfileFileRegionProvider};
use aws_sdk_s3::{
    Client, Config,
    config::{
        Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation, StalledStreamProtectionConfig,
        retry::RetryConfig, timeout::TimeoutConfig,
    },
};
use aws_types::service_config::ServiceConfigKey;
use sluice_model::Storage;

use crate::Variables;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// From the start of a request to the head of its reply, so it allows for sending a part over a slow link.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
/// A body may pause for this long before its request is given up.
const STALL_TIMEOUT: Duration = Duration::from_secs(20);

/// The client, and the endpoint that it talks to unless that is AWS's.
pub(super) async fn connect(storage: &Storage, own: Variables<'_>) -> (Client, Option<String>) {
    let region = region(storage, own).await;
    // The chain reads files and certificates, which a job with keys of its own need not wait for.
    let (mut config, chain_endpoint) = match keys(own).or_else(|| keys(&ambient)) {
        Some(keys) => (Config::builder().behavior_version_latest().region(region).credentials_provider(keys), None),
        None => {
            let chain = aws_config::defaults(BehaviorVersion::latest()).region(region).load().await;
            ((&chain).into(), endpoint_of(&chain))
        }
    };
    let named = |from| variable(from, "AWS_ENDPOINT_URL_S3").or_else(|| variable(from, "AWS_ENDPOINT_URL"));
    // A store with keys of its own is not sent to the endpoint of another.
    let endpoint = storage.endpoint.clone().or_else(|| named(own));
    let endpoint = endpoint.or_else(|| named(&ambient).filter(|_| keys(own).is_none()));
    if let Some(endpoint) = &endpoint {
        config = config.endpoint_url(endpoint).force_path_style(true);
        if endpoint.starts_with("http://") {
            // Needs no CA bundle in the image, and keeps clear of a proxy that is meant for the crawl.
            config = config.http_client(aws_smithy_http_client::Builder::new().build_http());
        }
    }
    let config = config
        // Many compatible stores refuse the checksum headers that the SDK sends by default.
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
        .retry_config(RetryConfig::standard().with_max_attempts(3).with_initial_backoff(Duration::from_millis(100)))
        .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(REPLY_TIMEOUT).build())
        .stalled_stream_protection(StalledStreamProtectionConfig::enabled().grace_period(STALL_TIMEOUT).build());
    (Client::from_conf(config.build()), endpoint.or(chain_endpoint))
}

/// The SDK's own search would end by asking the instance metadata service, which takes seconds where there is none.
async fn region(storage: &Storage, own: Variables<'_>) -> Region {
    let named = storage.region.clone().or_else(|| variable(own, "AWS_REGION"));
    match named.or_else(|| variable(&ambient, "AWS_REGION")).or_else(|| variable(&ambient, "AWS_DEFAULT_REGION")) {
        Some(name) => Region::new(name),
        None => ProfileFileRegionProvider::new().region().await.unwrap_or(Region::from_static("us-east-1")),
    }
}

/// The endpoint that a profile gives the client, for S3 alone or for every service.
fn endpoint_of(chain: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    let for_s3 = chain.service_config().zip(key.ok()).and_then(|(services, key)| services.load_config(key));
    for_s3.or_else(|| chain.endpoint_url().map(str::to_owned))
}

fn keys(from: Variables<'_>) -> Option<Credentials> {
    let (id, secret) = (variable(from, "AWS_ACCESS_KEY_ID")?, variable(from, "AWS_SECRET_ACCESS_KEY")?);
    Some(Credentials::new(id, secret, variable(from, "AWS_SESSION_TOKEN"), None, "environment"))
}

/// A Secret that was made with `echo` ends in a newline.
fn variable(from: Variables<'_>, name: &str) -> Option<String> {
    let value = from(name)?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn ambient(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
