//! The three uses of Redis: a spider's shared queue, an issuer's input, and seeds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Invalid, SecretKeyRef};

/// Declares a type with the connection's fields beside its own. `flatten` would let a misspelt field pass.
macro_rules! with_connection {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct $name {
            /// The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`.
            pub url: Option<String>,
            /// A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
            pub url_secret_ref: Option<SecretKeyRef>,
            /// The RESP version, 2 or 3. Default: 2.
            pub protocol: Option<u8>,
            /// The most connections that one pod opens. Default: 16.
            pub max_connections: Option<u32>,
            /// How long to wait for a connection or a reply. Default: 30s.
            pub timeout: Option<Duration>,
            $($fields)*
        }

        impl $name {
            pub fn connection(&self) -> RedisConnection {
                RedisConnection {
                    url: self.url.clone(),
                    url_secret_ref: self.url_secret_ref.clone(),
                    protocol: self.protocol.unwrap_or(2),
                    max_connections: self.max_connections.unwrap_or(16),
                    timeout: self.timeout.unwrap_or(Duration::from_secs(30)),
                }
            }
        }
    };
}

with_connection! {
    /// A scrapy-redis queue that a task's replicas share.
    SpiderRedis {
        /// URLs that are pushed to the spider's queue once a run.
        pub start_urls: Vec<String>,
        /// The task ends when every replica has been idle for this long. Default: 30s.
        pub idle_timeout: Option<Duration>,
        /// How often an idle replica looks for work.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub idle_backoff: Option<ReplicaBackoff>,
    }
}

/// A wait that grows while a replica has no work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplicaBackoff {
    /// The first wait. Default: 100ms.
    pub min: Duration,
    /// The longest wait. It is cut to a quarter of `idleTimeout`. Default: 1s.
    pub max: Duration,
    /// Each wait is this many times the last. Default: 2.
    pub factor: f64,
}

impl Default for ReplicaBackoff {
    fn default() -> Self {
        Self { min: Duration(std::time::Duration::from_millis(100)), max: Duration::from_secs(1), factor: 2.0 }
    }
}

impl SpiderRedis {
    /// Faults are named from inside the `redis` field, as `url`.
    pub fn validate(&self) -> Result<(), Invalid> {
        let ReplicaBackoff { min, factor, .. } = self.idle_backoff.unwrap_or_default();
        crate::issuer::check_backoff(min, factor)?;
        self.connection().validate()
    }
}

with_connection! {
    /// A Redis list of JSON items, as scrapy-redis's item pipeline fills it.
    RedisInput {
        /// The list's key, such as `books:items`.
        pub key: String,
        /// How many pods share the list. Each dedupes on its own. Default: 1.
        pub replicas: Option<u32>,
    }
}

with_connection! {
    /// The Redis key that a RedisSpider reads its seeds from.
    SeedsRedis {
        /// A template over `source`, such as `{{ source }}:start_urls`.
        pub key: String,
        /// The key's type: `list`, `set` or `zset`. Default: `list`.
        #[serde(rename = "type")]
        pub kind: SeedsKeyType,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SeedsKeyType {
    #[default]
    List,
    Set,
    Zset,
}

/// How to reach a Redis server, with the defaults filled in.
#[derive(Clone, PartialEq)]
pub struct RedisConnection {
    pub url: Option<String>,
    pub url_secret_ref: Option<SecretKeyRef>,
    pub protocol: u8,
    pub max_connections: u32,
    pub timeout: Duration,
}

impl RedisConnection {
    /// The URL in this process. It may hold a password, so it is never shown.
    pub fn read_url(&self) -> Result<String, Invalid> {
        match (&self.url, &self.url_secret_ref) {
            (Some(url), _) => Some(url.clone()),
            (None, Some(secret)) => secret.read("REDIS_URL"),
            (None, None) => std::env::var("REDIS_URL").ok(),
        }
        .ok_or_else(|| Invalid::new("redis.url", "no server is named; set url, urlSecretRef or the variable REDIS_URL"))
    }

    /// Faults are named from inside the `redis` field, as `url`.
    pub fn validate(&self) -> Result<(), Invalid> {
        let (field, message) = match &self.url {
            Some(_) if self.url_secret_ref.is_some() => ("url", "urlSecretRef is set too; keep one of them"),
            Some(url) if url.split(':').next().is_some_and(|scheme| scheme.contains("sentinel")) => {
                ("url", "names a Sentinel, which is not supported; give an address that follows the primary")
            }
            Some(url) if !url.starts_with("redis://") && !url.starts_with("rediss://") => {
                ("url", "is not a Redis URL; start it with redis:// or rediss://")
            }
            _ if !matches!(self.protocol, 2 | 3) => ("protocol", "is no RESP version; write 2 or 3"),
            _ if self.max_connections == 0 => ("maxConnections", "is 0; allow at least 1"),
            _ if self.timeout.0.is_zero() => ("timeout", "is 0s; allow some time, such as 30s"),
            _ => return Ok(()),
        };
        Err(Invalid::new(field, message))
    }
}
