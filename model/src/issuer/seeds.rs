//! What an issuer sends back to a crawl.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    expression::expression,
    rules::{Checked, require, template},
};
use crate::SeedsRedis;

/// URLs that are sent back to a crawl.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seeds {
    /// A JMESPath expression that gives URLs, or objects with `url`, `meta`, `method` and form fields.
    pub select: String,
    /// What `select` sees: each `record` as it was read, or each `item` after the steps. Default: record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<SeedsFrom>,
    /// Where the seeds are pushed, at least once each.
    pub redis: SeedsRedis,
    /// Send a seed to a key once, remembered as ids are, so that pages which link to each other end. Default: true.
    #[serde(default)]
    pub dedupe: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SeedsFrom {
    #[default]
    Record,
    Item,
}

impl Seeds {
    pub(super) fn validate(&self) -> Checked {
        expression("select", &self.select)?;
        require(!self.redis.key.is_empty(), "redis.key", "is missing; name the key that the spider reads")?;
        template("redis.key", &self.redis.key, &["source", "flow_id"])?;
        self.redis.connection().validate().map_err(|e| e.under("redis"))
    }
}
