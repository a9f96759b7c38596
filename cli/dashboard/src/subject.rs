//! What a request asks about.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, Query},
    http::{StatusCode, request::Parts},
};
use serde::Deserialize;
use sluice_views::{Location, Object, slots::Slots};

use crate::{ObjectCache, Problem};

#[derive(Deserialize)]
struct Names {
    namespace: String,
    /// `swf`, `scwf` or `sis`.
    kind: String,
    name: String,
    task: Option<String>,
}

/// An object that the dashboard shows, and perhaps one of its tasks.
pub(crate) struct Subject {
    pub cache: Arc<ObjectCache>,
    pub object: Arc<Object>,
    pub task: Option<String>,
}

impl FromRequestParts<Arc<ObjectCache>> for Subject {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, cache: &Arc<ObjectCache>) -> Result<Self, Problem> {
        let bad = |message| Problem(StatusCode::BAD_REQUEST, message);
        let Query(names) = Query::<Names>::try_from_uri(&request.uri).map_err(|error| bad(error.body_text()))?;
        let object = cache.get(names.kind.parse().map_err(bad)?, &names.namespace, &names.name)?;
        Ok(Self { cache: cache.clone(), object, task: names.task })
    }
}

impl Subject {
    pub fn location(&self) -> &Location {
        &self.cache.location
    }

    pub fn task(&self) -> &str {
        self.task.as_deref().unwrap_or_default()
    }

    /// The name that its runs share: a CronWorkflow's, else its own.
    pub fn owner(&self) -> &str {
        self.object.workflow().ok().and_then(|run| run.cron_name()).unwrap_or(self.object.name())
    }

    /// The Workflows of its namespace.
    pub fn workflows(&self) -> Vec<Arc<Object>> {
        let mut workflows = self.cache.all(sluice_views::Kind::Workflow);
        workflows.retain(|workflow| workflow.namespace() == self.object.namespace());
        workflows
    }

    pub async fn slots(&self) -> anyhow::Result<Slots> {
        Slots::of(self.location(), &self.object, self.task.as_deref()).await
    }
}
