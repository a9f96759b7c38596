//! A real Redis server that loses no acknowledged write.

mod relay;

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::tempdir;

pub use self::relay::RedisRelay;
use crate::{
    Port, checkout, run,
    server::{LOOPBACK, Server},
    tool, wait_until,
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
    /// In cluster mode, the port on which the nodes talk.
    bus: Option<Port>,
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
        Self::launch(host, options, None)
    }

    /// Two primaries in cluster mode, with half of the hash slots each.
    pub fn cluster() -> Option<[Self; 2]> {
        let node = || Self::launch(LOOPBACK, RedisOptions::default(), Some(Port::reserve()));
        let nodes = [node()?, node()?];
        nodes[0].command(&["CLUSTER", "ADDSLOTSRANGE", "0", "8191"]);
        nodes[1].command(&["CLUSTER", "ADDSLOTSRANGE", "8192", "16383"]);
        let [port, bus] = [&nodes[1].port, nodes[1].bus.as_ref()?].map(|port| port.address.port().to_string());
        nodes[0].command(&["CLUSTER", "MEET", &LOOPBACK.to_string(), &port, &bus]);
        let is_up = |node: &Self| node.command(&["CLUSTER", "INFO"]).contains("cluster_state:ok");
        wait_until("the cluster to form", || nodes.iter().all(is_up));
        Some(nodes)
    }

    /// Becomes a replica of the other, and waits until it has that one's data.
    pub fn follow(&self, primary: &Self) {
        primary.command(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
        self.command(&["REPLICAOF", &primary.address().ip().to_string(), &primary.address().port().to_string()]);
        wait_until("the replica's link", || self.command(&["INFO", "replication"]).contains("master_link_status:up"));
    }

    /// Swaps roles with its replica, losing no write and closing no connection.
    pub fn fail_over(&self) {
        self.command(&["FAILOVER"]);
        let has = |text| self.command(&["INFO", "replication"]).contains(text);
        wait_until("the failover", || has("role:slave") && has("master_failover_state:no-failover"));
    }

    /// Makes the user `sluice`, with these keys and the rights in a row of docs/redis.md's table. Gives its URL.
    pub fn user_with_documented_rights(&self, row: &str, keys: &[&str]) -> String {
        let page = fs::read_to_string(checkout().join("docs/redis.md")).expect("the page on Redis");
        let rights = page.lines().find_map(|line| line.strip_prefix(&format!("| {row} | `+"))?.split('`').next());
        let rights = format!("+{}", rights.expect("a row of rights"));
        self.command(
            &[&["ACL", "SETUSER", "sluice", "on", ">word"], keys, &Vec::from_iter(rights.split(' '))].concat(),
        );
        format!("redis://sluice:word@{}", self.address())
    }

    /// How often a command was refused with this code, such as `OOM`.
    pub fn refusals(&self, code: &str) -> u64 {
        let (stats, start) = (self.command(&["INFO", "errorstats"]), format!("errorstat_{code}:count="));
        stats.lines().find_map(|line| line.trim().strip_prefix(&start)?.parse().ok()).unwrap_or(0)
    }

    fn launch(host: IpAddr, options: RedisOptions, bus: Option<Port>) -> Option<Self> {
        let (port, folder) = (Port::reserve_on(host), tempdir().expect("a folder"));
        let mut command = Command::new(tool("redis-server")?);
        command.args(["--bind", &host.to_string(), "--save", "", "--appendonly", "yes", "--appendfsync", "no"]);
        if let Some(password) = options.password {
            command.args(["--requirepass", password]);
        }
        if let Some(bus) = &bus {
            command.args(["--cluster-enabled", "yes", "--cluster-port", &bus.address.port().to_string()]);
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
        let mut redis = Self { server, client: tool("redis-cli")?, password: options.password, ca_file, port, bus };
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
