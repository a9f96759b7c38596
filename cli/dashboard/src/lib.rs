//! The dashboard: a read-only page, served from inside the binary. `cache` keeps a copy of the objects, `overview` and
//! `workflow` answer the page from it, `jobs` and `issuer` from storage, and `assets/app.js` is where the page starts.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod cache;
mod issuer;
mod jobs;
mod overview;
mod subject;
mod workflow;

use std::{io, sync::Arc};

use axum::{
    Json, Router,
    extract::Request,
    http::{HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Serialize;
use serde_json::json;
use sluice_views::Location;
use tokio::net::TcpListener;

use self::{cache::ObjectCache, subject::Subject};

macro_rules! assets {
    ($($kind:literal: $($name:literal),+;)+) => {
        [$($((concat!("/", $name), $kind, include_str!(concat!("../assets/", $name)))),+),+]
    };
}

const ASSETS: &[(&str, &str, &str)] = &assets! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "page.css", "graph.css", "charts.css";
    "text/javascript; charset=utf-8": "api.js", "app.js", "attempt.js", "commands.js", "counts.js", "delivery.js",
        "dom.js", "graph.js", "history.js", "inputs.js", "issuers.js", "log.js", "parts.js", "pipelets.js", "rejects.js",
        "route.js", "schedule.js", "sidebar.js", "task.js", "throughput.js", "widgets.js", "workflow.js";
};

/// Trusted types with no policy make the browser refuse any string that a script tries to use as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// The flags that make a command look where the dashboard does, as words, less the namespace.
#[derive(Clone, Serialize)]
pub struct Flags {
    /// For every command.
    pub place: Vec<String>,
    /// For those that reach storage.
    pub endpoint: Vec<String>,
}

pub struct Dashboard(Arc<ObjectCache>);

impl Dashboard {
    /// Starts to watch the objects of the location's namespace, or of all.
    pub async fn open(location: Location, all_namespaces: bool, flags: Flags) -> anyhow::Result<Self> {
        Ok(Self(ObjectCache::start(location, all_namespaces, flags).await?))
    }

    /// What it shows, for messages.
    pub fn title(&self) -> String {
        self.0.title()
    }

    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        axum::serve(listener, routes(self.0)).await
    }
}

fn routes(cache: Arc<ObjectCache>) -> Router {
    let page = [("/", "text/html; charset=utf-8", include_str!("../assets/index.html"))];
    let assets = ASSETS.iter().copied().chain(page).fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    });
    assets
        .route("/api/overview", get(overview::overview))
        .route("/api/workflow", get(workflow::workflow))
        .route("/api/elsewhere", get(overview::elsewhere))
        .route("/api/attempts", get(jobs::attempts))
        .route("/api/counts", get(jobs::counts))
        .route("/api/history", get(jobs::history))
        .route("/api/job", get(jobs::job))
        .route("/api/log", get(jobs::log))
        .route("/api/delivery", get(issuer::delivery))
        .route("/api/pipelets", get(issuer::pipelets))
        .route("/api/rejects", get(issuer::rejects))
        .route("/api/sample", get(issuer::sample))
        .layer(middleware::from_fn(guard))
        .with_state(cache)
}

/// A page elsewhere can point its own host name at 127.0.0.1, but it cannot make the browser send another `Host`.
async fn guard(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local = |host: Authority| ["localhost", "127.0.0.1", "[::1]"].contains(&&*host.host().to_lowercase());
    let mut response = if host.is_some_and(is_local) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "This dashboard answers only as localhost or 127.0.0.1.\n").into_response()
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// `text`, with a mark where it was cut at `most` bytes.
fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(most)]) }
}

type Reply<T> = Result<Json<T>, Problem>;

/// An error that the page shows where the answer would have been.
pub(crate) struct Problem(StatusCode, String);

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("{:#}", error.into()))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}
