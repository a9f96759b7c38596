//! What particular stores need that AWS does not.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use aws_sdk_s3::{
    config::{
        ConfigBag, Intercept, RuntimeComponents, http::HttpRequest,
        interceptors::BeforeDeserializationInterceptorContextRef,
    },
    error::{BoxError, SdkError},
};
use backon::{ConstantBuilder, Retryable};

use super::{Bucket, errors::status};
use crate::{Error, Result, Store, Version};

/// What a store's answers have shown of it so far.
#[derive(Default)]
pub(super) struct Quirks {
    /// Ceph refuses a write whose `If-Match` has the quotes that HTTP asks for.
    bare_e_tags: AtomicBool,
    /// Ceph answers 500 to the completion of an upload that is gone.
    pub hides_gone_uploads: AtomicBool,
    pub server: ServerName,
}

impl Quirks {
    /// SeaweedFS lists `a/x` before `a-b`, since it goes by the name `a`.
    pub fn orders_by_folder(&self) -> bool {
        self.server.is_seaweedfs.load(Relaxed)
    }
}

/// Reads the `Server` header of replies.
#[derive(Clone, Debug, Default)]
pub(super) struct ServerName {
    is_seaweedfs: Arc<AtomicBool>,
}

impl Intercept for ServerName {
    fn name(&self) -> &'static str {
        "ServerName"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let is_seaweedfs = context.response().headers().get("server").is_some_and(|name| name.contains("SeaweedFS"));
        self.is_seaweedfs.fetch_or(is_seaweedfs, Relaxed);
        Ok(())
    }
}

/// R2 takes one write a second to a key, and answers 429 to more. Such a write has had no effect.
pub(super) async fn paced<T, E, F>(send: impl FnMut() -> F) -> Result<T, SdkError<E>>
where
    F: Future<Output = Result<T, SdkError<E>>>,
{
    let each_second = ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(4);
    send.retry(each_second).when(|error| status(error) == Some(429)).await
}

/// MinIO gives up a completion halfway when it sees its client go, which spoils the upload or loses it. It looks
/// for that only once it has read the whole body, and it stops reading at the end of the XML. So white space follows.
pub(super) fn pad(request: &mut HttpRequest) {
    let Some(xml) = request.body().bytes() else { return };
    let padded = [xml, &[b' '; 16 << 10]].concat();
    request.headers_mut().insert("content-length", padded.len().to_string());
    *request.body_mut() = padded.into();
}

impl Bucket {
    /// Sends a write with the `If-Match` for `version`, in the form that this store takes.
    pub(super) async fn if_match<T, F>(&self, key: &str, version: &Version, send: impl Fn(String) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let bare = || version.0.trim_matches('"').to_owned();
        if self.quirks.bare_e_tags.load(Relaxed) {
            return send(bare()).await;
        }
        let sent = send(version.0.clone()).await;
        let was_refused_wrongly = matches!(sent, Err(Error::Changed(_)))
            && self.endpoint.is_some()
            && self.stat(key).await?.is_some_and(|entry| entry.version == *version);
        if !was_refused_wrongly {
            return sent;
        }
        send(bare()).await.inspect(|_| self.quirks.bare_e_tags.store(true, Relaxed))
    }
}
