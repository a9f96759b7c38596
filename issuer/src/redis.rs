//! The issuer's connections to Redis: one multiplexed connection to each server, shared by the input and the seeds.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ::redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, IntoConnectionInfo, Pipeline as Commands,
    ProtocolVersion, RedisError, RedisFuture, RedisResult, RetryMethod, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
};
use sluice_model::{RedisConnection, issuer::Pipeline};
use sluice_store::Error as StoreError;
use tokio::sync::Mutex;

use crate::{Error, error::Result};

/// Refusals that pass: the server is full, cannot save, is busy, or is in a failover, or a key is moving.
const PASSING: &[&str] = &[
    "OOM",
    "MISCONF",
    "NOREPLICAS",
    "BUSY",
    "LOADING",
    "READONLY",
    "MASTERDOWN",
    "CLUSTERDOWN",
    "TRYAGAIN",
    "MOVED",
    "ASK",
];

#[derive(Default)]
pub(crate) struct Servers(Vec<Server>);

struct Server {
    settings: RedisConnection,
    info: ConnectionInfo,
    /// Dropped after a failure, since after a failover only a new connection reaches the new primary.
    connection: Mutex<Option<Connection>>,
    /// It has refused a command with keys in several hash slots.
    has_hash_slots: AtomicBool,
    /// It has named another node as the owner of a key.
    has_other_nodes: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct Connection {
    nodes: Nodes,
    /// Whether the keys of one command must be in one hash slot, as in cluster mode.
    pub has_hash_slots: bool,
}

#[derive(Clone)]
enum Nodes {
    One(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Servers {
    /// One try of a call.
    pub async fn ask<T, F>(&self, settings: &RedisConnection, call: impl Fn(Connection) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let server = self.0.iter().find(|server| server.settings == *settings);
        server.expect("every server in the spec has a connection").ask(call).await
    }

    pub fn new(spec: &Pipeline) -> Result<Self> {
        let input = spec.input.redis().into_iter().map(|redis| redis.connection());
        let mut servers: Vec<Server> = Vec::new();
        for settings in input.chain(spec.seeds.iter().map(|seeds| seeds.redis.connection())) {
            if servers.iter().all(|server| server.settings != settings) {
                let info = read_url(settings.read_url()?.trim(), settings.protocol).ok_or_else(|| {
                    Error::Stalled("redis.url: is not a Redis URL; write it like redis://:PASSWORD@HOST:6379/0".into())
                })?;
                let (connection, has_hash_slots, has_other_nodes) = Default::default();
                servers.push(Server { settings, info, connection, has_hash_slots, has_other_nodes });
            }
        }
        Ok(Self(servers))
    }
}

/// Reads a URL as a spider's redis-py does: `?db=` comes before the path, and a login before `?password=`.
fn read_url(url: &str, protocol: u8) -> Option<ConnectionInfo> {
    let url = ::redis::parse_redis_url(url)?;
    let query = |name| url.query_pairs().find(|(key, value)| key == name && !value.is_empty()).map(|pair| pair.1);
    let info = url.as_str().into_connection_info().ok()?;
    let mut redis = info.redis_settings().clone();
    if let Some(db) = query("db") {
        redis = redis.set_db(db.parse().ok()?);
    }
    if let Some(username) = query("username").filter(|_| redis.username().is_none()) {
        redis = redis.set_username(username);
    }
    if let Some(password) = query("password").filter(|_| redis.password().is_none()) {
        redis = redis.set_password(password);
    }
    if protocol == 3 {
        redis = redis.set_protocol(ProtocolVersion::RESP3);
    }
    Some(info.set_redis_settings(redis))
}

impl Server {
    async fn connect(&self) -> RedisResult<Nodes> {
        let timeout = self.settings.timeout.0;
        if self.has_other_nodes.load(Relaxed) {
            let client = ClusterClient::builder([self.info.clone()]).retries(3);
            let client = client.connection_timeout(timeout).response_timeout(timeout).build()?;
            return client.get_async_connection().await.map(Nodes::Cluster);
        }
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(Some(timeout)).set_response_timeout(Some(timeout));
        Client::open(self.info.clone())?.get_multiplexed_async_connection_with_config(&config).await.map(Nodes::One)
    }

    async fn connection(&self) -> RedisResult<Connection> {
        let mut held = self.connection.lock().await;
        if let Some(connection) = &*held {
            return Ok(connection.clone());
        }
        let connection = Connection { nodes: self.connect().await?, has_hash_slots: self.has_hash_slots.load(Relaxed) };
        Ok(held.insert(connection).clone())
    }

    async fn ask<T, F>(&self, call: impl Fn(Connection) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = RedisResult<T>>,
    {
        loop {
            let error = match async { call(self.connection().await?).await }.await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            self.connection.lock().await.take();
            if !self.learn_of_cluster(&error) {
                return Err(self.explain(&error));
            }
        }
    }

    /// Cluster mode shows in errors, so finding it takes no right. Gives true if this one told something new.
    fn learn_of_cluster(&self, error: &RedisError) -> bool {
        let is_news = |codes: &[&str], known: &AtomicBool| has_code(error, codes) && !known.swap(true, Relaxed);
        is_news(&["CROSSSLOT"], &self.has_hash_slots) || is_news(&["MOVED", "ASK"], &self.has_other_nodes)
    }

    fn explain(&self, error: &RedisError) -> StoreError {
        // The host and port alone, since the URL may hold a password. A pipeline has an error for each command.
        let first = error.clone().into_server_errors().and_then(|errors| Some(errors.first()?.1.to_string()));
        let message = format!("Redis at {}: {}", self.info.addr(), first.unwrap_or_else(|| error.to_string()));
        let way_out = if error.kind() == ErrorKind::AuthenticationFailed || has_code(error, &["NOAUTH", "WRONGPASS"]) {
            "check the user and password in its URL"
        } else if message.contains("certificate") {
            "name its CA's certificate in the variable SSL_CERT_FILE"
        } else if has_code(error, &["NOPERM"]) || message.contains("ACL failure") {
            "grant that right to the URL's user"
        } else if has_code(error, &["CROSSSLOT"]) {
            "in cluster mode, give the key a whole {hash tag} or no braces"
        } else if message.contains("unknown command") {
            "give the address of a Redis that runs scripts, and not of a Sentinel"
        } else if error.is_io_error()
            || !matches!(error.retry_method(), RetryMethod::NoRetry)
            || has_code(error, PASSING)
        {
            return StoreError::Unavailable(message);
        } else {
            "check the key's type and the server's settings"
        };
        StoreError::Refused(format!("{message}; {way_out}"))
    }
}

/// Before version 7, Redis puts the code of a script's error at the end of a reply whose code is `ERR`.
fn has_code(error: &RedisError, codes: &[&str]) -> bool {
    let errors = error.clone().into_server_errors().unwrap_or_default();
    errors.iter().any(|(_, error)| {
        let details = error.details().unwrap_or_default();
        codes.iter().any(|code| error.code() == *code || details.contains(&format!(" -{code} ")))
    })
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match &mut self.nodes {
            Nodes::One(node) => node.req_packed_command(command),
            Nodes::Cluster(nodes) => nodes.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        all: &'a Commands,
        from: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match &mut self.nodes {
            Nodes::One(node) => node.req_packed_commands(all, from, count),
            Nodes::Cluster(nodes) => nodes.req_packed_commands(all, from, count),
        }
    }

    fn get_db(&self) -> i64 {
        match &self.nodes {
            Nodes::One(node) => node.get_db(),
            Nodes::Cluster(nodes) => nodes.get_db(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_means_what_it_means_to_redis_py() {
        for (url, expected) in [
            ("redis://host", Some((0, None, None))),
            ("redis://host/2?db=", Some((2, None, None))),
            ("redis://host/2?db=1&db=3", Some((1, None, None))),
            ("rediss://host?username=u&password=p%2F", Some((0, Some("u"), Some("p/")))),
            ("redis://a:b@host?username=u&password=p", Some((0, Some("a"), Some("b")))),
            ("redis://host?db=one", None),
            ("redis+sentinel://host", None),
        ] {
            let info = read_url(url, 2);
            let redis = info.as_ref().map(ConnectionInfo::redis_settings);
            assert_eq!(redis.map(|redis| (redis.db(), redis.username(), redis.password())), expected, "{url}");
        }
    }
}
