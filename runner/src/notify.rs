//! Sends one notification. A chat's URL is its password, so no message here quotes one.

use std::{cell::Cell, env, path::Path, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use sluice_model::{
    messages::MESSAGE_VERSION,
    notification::{NotifyReport, NotifySpec, header_variable},
};
use tokio::time::Instant;

use crate::{Error, messages};

const PATIENCE_IN_A_POD: Duration = Duration::from_secs(600);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Sends the notification in `SLUICE_NOTIFY`, and reports how that ended.
pub async fn run_notify(spec: Option<&Path>, report: &Path) -> Result<(), Error> {
    let spec: NotifySpec = messages::read_spec(spec, "SLUICE_NOTIFY")?;
    let secret_url = spec.url_secret_ref.as_ref().and_then(|secret| env::var(secret.variable()).ok());
    let headers: Vec<_> = (0..spec.headers.len()).map(|index| env::var(header_variable(index)).ok()).collect();
    let sent = notify(&spec, secret_url, &headers, PATIENCE_IN_A_POD).await;
    let ending = NotifyReport { version: MESSAGE_VERSION, failure: sent.clone().err().map(|error| error.0) };
    messages::write_report(report, ending, |report| messages::shorten(&mut report.failure))?;
    sent
}

/// Posts until the receiver answers with a success, or `patience` is over. `headers` are the values of the spec's.
pub async fn notify(
    spec: &NotifySpec,
    secret_url: Option<String>,
    headers: &[Option<String>],
    patience: Duration,
) -> Result<(), Error> {
    let (url, headers) = (url(spec, secret_url)?, header_map(spec, headers)?);
    let body = spec.notification.body(spec.body.as_ref()).to_string();
    // A redirect would turn the POST into a GET, whose success would deliver nothing.
    let client = Client::builder().redirect(redirect::Policy::none()).timeout(REQUEST_TIMEOUT);
    let client = client.user_agent(concat!("sluice/", env!("CARGO_PKG_VERSION"))).build();
    let client = client.map_err(|error| Error(format!("cannot set up HTTP: {}", cause(error))))?;
    let (deadline, tries) = (Instant::now() + patience, Cell::new(0));
    let post = || async {
        tries.set(tries.get() + 1);
        match client.post(url.clone()).headers(headers.clone()).body(body.clone()).send().await {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(format!("the receiver answered {}", reply.status())),
            Err(error) => Err(format!("the receiver was not reached: {}", cause(error))),
        }
    };
    post.retry(ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times())
        .adjust(|_, pause| pause.zip(deadline.checked_duration_since(Instant::now())).map(|(a, b)| a.min(b)))
        .notify(|cause, _| tracing::info!("{cause}; trying again"))
        .await
        .map_err(|cause| Error(format!("{cause}, in {} tries; check the URL and the headers", tries.get())))
}

fn url(spec: &NotifySpec, secret_url: Option<String>) -> Result<Url, Error> {
    let source =
        spec.url_secret_ref.as_ref().map(|secret| format!("key {:?} of the Secret {:?}", secret.key, secret.name));
    let source = source.unwrap_or_else(|| "url".into());
    let text = spec.url.clone().or(secret_url).ok_or_else(|| Error(format!("{source} does not exist; create it")))?;
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| Error(format!("{source} holds no URL; write one that starts with https://")))
}

fn header_map(spec: &NotifySpec, values: &[Option<String>]) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    for (header, value) in spec.headers.iter().zip(values).filter(|(header, value)| !header.optional || value.is_some())
    {
        let fault = |what: &str| Error(format!("the header {:?} {what}", header.name));
        let value = value.as_ref().ok_or_else(|| fault("has no value; create what its valueFrom names"))?;
        // A Secret that was made from a file ends with a newline.
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| fault("is not one line; correct it"))?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(&header.name).map_err(|_| fault("has a bad name; correct it"))?, value);
    }
    Ok(headers)
}

/// The innermost cause, such as a refused connection.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
