//! A real Redis server that loses no acknowledged write.

use std::{
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::tempdir;

use crate::{
    Port, run,
    server::{LOOPBACK, Server},
    tool,
};

#[derive(Clone, Copy, Default)]
pub struct RedisOptions {
    /// Goes into the URL as it is.
    pub password: Option<&'static str>,
    pub tls: bool,
}

/// Redis on loopback. It is killed, and its data deleted, when this is dropped.
pub struct Redis {
    server: Server,
    client: PathBuf,
    password: Option<&'static str>,
    ca_file: Option<PathBuf>,
    port: Port,
}

impl Redis {
    pub fn start() -> Option<Self> {
        Self::with(RedisOptions::default())
    }

    pub fn with(options: RedisOptions) -> Option<Self> {
        Self::on(LOOPBACK, options)
    }

    /// Redis on another of this machine's addresses, such as one that pods can reach. There it needs a password.
    pub fn on(host: IpAddr, options: RedisOptions) -> Option<Self> {
        let (port, folder) = (Port::reserve_on(host), tempdir().expect("a folder"));
        let mut command = Command::new(tool("redis-server")?);
        command.args(["--bind", &host.to_string(), "--save", "", "--appendonly", "yes", "--appendfsync", "no"]);
        if let Some(password) = options.password {
            command.args(["--requirepass", password]);
        }
        let mut ca_file = None;
        if options.tls {
            ca_file = Some(make_certificates(folder.path())?);
            command.args(["--tls-cert-file", "server.crt", "--tls-key-file", "server.key", "--tls-auth-clients", "no"]);
            command.args(["--port", "0", "--tls-port"]);
        } else {
            command.arg("--port");
        }
        command.arg(port.address.port().to_string());
        let server = Server::new(command, folder);
        let mut redis = Self { server, client: tool("redis-cli")?, password: options.password, ca_file, port };
        redis.restart();
        Some(redis)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// `redis://` or `rediss://`, with the password.
    pub fn url(&self) -> String {
        let scheme = if self.ca_file.is_some() { "rediss" } else { "redis" };
        let login = self.password.map(|password| format!(":{password}@")).unwrap_or_default();
        format!("{scheme}://{login}{}", self.address())
    }

    /// With TLS, the authority that a client must trust: the value for `SSL_CERT_FILE`.
    pub fn ca_file(&self) -> Option<&Path> {
        self.ca_file.as_deref()
    }

    /// Sends one command, and returns the reply with a line for each value.
    pub fn command(&self, words: &[&str]) -> String {
        let mut client = Command::new(&self.client);
        client.args(["-e", "-h", &self.address().ip().to_string(), "-p", &self.address().port().to_string()]);
        client.envs(self.password.map(|password| ("REDISCLI_AUTH", password)));
        if let Some(ca_file) = &self.ca_file {
            client.args(["--tls", "--cacert"]).arg(ca_file);
        }
        run(client.args(words)).trim_end().to_owned()
    }

    /// Ends the server with SIGKILL, and keeps its data and its port.
    pub fn kill(&mut self) {
        self.server.kill();
    }

    /// Starts the server again, killing it first if it runs.
    pub fn restart(&mut self) {
        self.server.start(|server| server.log().contains("Ready to accept connections"));
    }
}

/// Writes `server.crt` and `server.key`, and returns the certificate of the authority that signed them.
fn make_certificates(folder: &Path) -> Option<PathBuf> {
    let openssl = tool("openssl")?;
    let issue = |name: &str, details: &str| {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name} -keyout {name}.key -out {name}.crt {details}"
        );
        run(Command::new(&openssl).current_dir(folder).args(words.split_whitespace()));
    };
    issue("ca", "-addext keyUsage=critical,keyCertSign");
    issue(
        "server",
        "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:localhost",
    );
    Some(folder.join("ca.crt"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redis_keeps_a_write_across_a_kill() {
        for options in [RedisOptions::default(), RedisOptions { password: Some("secret"), tls: true }] {
            let Some(mut redis) = Redis::with(options) else { return };
            redis.command(&["RPUSH", "list", "a", "b"]);
            redis.restart();
            assert_eq!(redis.command(&["LRANGE", "list", "0", "-1"]), "a\nb");
        }
    }
}
