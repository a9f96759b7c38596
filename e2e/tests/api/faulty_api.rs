//! A proxy between the operator and the real API server, which loses replies, forces conflicts and holds back news.

use std::{
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    response::Response,
};
use futures::StreamExt;
use serde_json::json;
use sluice_e2e::{Namespace, Operator, block_on};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

#[derive(Default)]
pub struct Faults {
    /// The first status write after each new pod meets a 409.
    pub conflict_after_create: bool,
    /// Each pod is created, but the reply is an error.
    pub lose_create_replies: bool,
    /// The watch of Workflows delivers nothing until this is false again.
    pub hold_workflows: bool,
    /// Each new pod is forbidden, as by a quota that only this operator meets.
    pub forbid_pods: bool,
    /// Each status write meets a 409, which `conflicts` does not count.
    pub freeze_status: bool,
    pub conflicts: usize,
    pub pods_created: usize,
    /// Each request that has been answered, as `METHOD PATH`.
    pub requests: Vec<String>,
    conflict_due: bool,
}

#[derive(Clone)]
pub struct FaultyApi {
    faults: Arc<Mutex<Faults>>,
    client: kube::Client,
    kubeconfig: Arc<NamedTempFile>,
}

impl FaultyApi {
    /// A proxy, and an operator that runs through it.
    pub fn with_operator(namespace: &Namespace) -> (Self, Operator) {
        let kubeconfig = Arc::new(NamedTempFile::new().unwrap());
        let api = Self { faults: Arc::default(), client: namespace.cluster.client.clone(), kubeconfig };
        let router = Router::new().fallback(forward).with_state(api.clone());
        let address = block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(axum::serve(listener, router).into_future());
            address
        });
        let settings = json!({
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
        });
        fs::write(&*api.kubeconfig, settings.to_string()).unwrap();
        let mut operator = namespace.stopped_operator();
        operator.command.env("KUBECONFIG", api.kubeconfig.path());
        operator.start();
        (api, operator)
    }

    pub fn faults<T>(&self, visit: impl FnOnce(&mut Faults) -> T) -> T {
        visit(&mut self.faults.lock().unwrap())
    }
}

fn failure(code: u16, reason: &str) -> Response {
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason});
    Response::builder().status(code).body(status.to_string().into()).unwrap()
}

async fn forward(State(api): State<FaultyApi>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let line = format!("{} {}", head.method, head.uri.path());
    let watches_workflows = line.ends_with("/workflows") && head.uri.query().is_some_and(|q| q.contains("watch=true"));
    if line.ends_with("/status") && api.faults(|faults| std::mem::take(&mut faults.conflict_due)) {
        api.faults(|faults| faults.conflicts += 1);
        return failure(409, "Conflict");
    }
    if line.ends_with("/status") && api.faults(|faults| faults.freeze_status) {
        return failure(409, "Conflict");
    }
    let creates_pod = line.starts_with("POST") && line.ends_with("/pods");
    if creates_pod && api.faults(|faults| faults.forbid_pods) {
        api.faults(|faults| faults.requests.push(line));
        return failure(403, "Forbidden");
    }
    let Ok(body) = to_bytes(body, usize::MAX).await else { return failure(400, "BadRequest") };
    let Ok(reply) = api.client.send(Request::from_parts(head, body.into())).await else {
        return failure(502, "BadGateway");
    };
    let created = creates_pod && reply.status().is_success();
    let is_lost = api.faults(|faults| {
        faults.requests.push(line);
        faults.conflicts += usize::from(reply.status() == 409);
        faults.pods_created += usize::from(created);
        faults.conflict_due |= created && faults.conflict_after_create;
        created && faults.lose_create_replies
    });
    if is_lost {
        return failure(504, "Timeout");
    }
    reply.map(|body| {
        Body::from_stream(Body::new(body).into_data_stream().then(move |chunk| {
            let api = api.clone();
            async move {
                while watches_workflows && api.faults(|faults| faults.hold_workflows) {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                chunk
            }
        }))
    })
}
