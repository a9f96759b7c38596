//! The issuer's connections to Redis: one multiplexed connection to each server, shared by the input and the seeds.

use ::redis::{
    Client, ErrorKind, IntoConnectionInfo, ProtocolVersion, RedisError, RedisResult, RetryMethod,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use sluice_model::{RedisConnection, issuer::Pipeline};
use sluice_store::Error as StoreError;

use crate::{Error, context::Context, error::Result};

#[derive(Default)]
pub(crate) struct Servers(Vec<Server>);

struct Server {
    settings: RedisConnection,
    /// The host and port alone, since the URL may hold a password.
    address: String,
    connection: ConnectionManager,
}

impl Servers {
    pub fn new(spec: &Pipeline) -> Result<Self> {
        let input = spec.input.redis().into_iter().map(|redis| redis.connection());
        let mut servers: Vec<Server> = Vec::new();
        for settings in input.chain(spec.seeds.iter().map(|seeds| seeds.redis.connection())) {
            if servers.iter().all(|server| server.settings != settings) {
                let url = settings.read_url()?;
                let server = Server::new(settings, url.trim()).map_err(|_| {
                    Error::Stalled("redis.url: is not a Redis URL; write it like redis://:PASSWORD@HOST:6379/0".into())
                })?;
                servers.push(server);
            }
        }
        Ok(Self(servers))
    }
}

impl Server {
    fn new(settings: RedisConnection, url: &str) -> RedisResult<Self> {
        let mut info = url.into_connection_info()?;
        if settings.protocol == 3 {
            let redis = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
            info = info.set_redis_settings(redis);
        }
        let address = info.addr().to_string();
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(settings.timeout.0))
            .set_response_timeout(Some(settings.timeout.0));
        let connection = ConnectionManager::new_lazy_with_config(Client::open(info)?, config)?;
        Ok(Self { settings, address, connection })
    }

    fn explain(&self, error: &RedisError) -> StoreError {
        let message = format!("Redis at {}: {error}", self.address);
        if error.kind() == ErrorKind::AuthenticationFailed || matches!(error.code(), Some("NOAUTH" | "WRONGPASS")) {
            StoreError::Refused(format!("{message}; check the user and password in its URL"))
        } else if message.contains("certificate") {
            StoreError::Refused(format!("{message}; name its CA's certificate in the variable SSL_CERT_FILE"))
        } else if error.is_io_error() || !matches!(error.retry_method(), RetryMethod::NoRetry) {
            StoreError::Unavailable(message)
        } else {
            StoreError::Refused(format!("{message}; check the key's type and the server's settings"))
        }
    }
}

impl Context {
    /// Runs a call that is safe to repeat, riding out a restart of the server.
    pub(crate) async fn ask_redis<T, F>(
        &self,
        settings: &RedisConnection,
        call: impl Fn(ConnectionManager) -> F,
    ) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let server = self.redis.0.iter().find(|server| server.settings == *settings);
        let server = server.expect("every server in the spec has a connection");
        let once = || async { call(server.connection.clone()).await.map_err(|error| server.explain(&error)) };
        Ok(self.retry(once).await?)
    }
}
