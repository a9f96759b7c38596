//! Asks a slot's pod for its status.

use std::{
    error::Error,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use k8s_openapi::api::core::v1::Pod;
use sluice_model::{SlotStatus, messages::STATUS_PORT};

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) struct Poller(Client<HttpConnector, Empty<Bytes>>);

impl Default for Poller {
    fn default() -> Self {
        // Pods come and go, and an idle connection to each would outlive it.
        Self(Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http())
    }
}

impl Poller {
    pub async fn ask(&self, pod: &Pod) -> Result<SlotStatus, Box<dyn Error + Send + Sync>> {
        let address = pod.status.as_ref().and_then(|status| status.pod_ip.as_ref()).ok_or("the pod has no address")?;
        let address = SocketAddr::new(address.parse::<IpAddr>()?, STATUS_PORT);
        let ask = async {
            let reply = self.0.get(format!("http://{address}/status").parse()?).await?;
            if !reply.status().is_success() {
                return Err(reply.status().to_string().into());
            }
            let body = Limited::new(reply.into_body(), MAX_REPLY_BYTES).collect().await?;
            Ok(serde_json::from_slice(&body.to_bytes())?)
        };
        tokio::time::timeout(TIMEOUT, ask).await?
    }
}
