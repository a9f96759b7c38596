//! A folder served over HTTP, with a record of what was fetched.

use std::{
    net::{IpAddr, SocketAddr, TcpStream},
    path::Path,
    process::Command,
};

use tempfile::tempdir;

use crate::{Port, python, server::Server};

/// Python's own web server. It is killed when this is dropped.
pub struct Site {
    server: Server,
    port: Port,
}

impl Site {
    pub fn serve(folder: &Path, host: IpAddr) -> Option<Self> {
        let port = Port::reserve_on(host);
        let mut command = Command::new(python()?);
        command.args(["-m", "http.server", "--bind", &host.to_string(), "--directory"]).arg(folder);
        command.arg(port.address.port().to_string());
        let mut server = Server::new(command, tempdir().expect("a folder"));
        server.start(|_| TcpStream::connect(port.address).is_ok());
        Some(Self { server, port })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// The path and query of every request that was answered with 200, in order.
    pub fn served(&self) -> Vec<String> {
        let path = |line: &str| Some(line.strip_suffix("\" 200 -")?.rsplit(' ').nth(1)?.to_owned());
        self.server.log().lines().filter_map(path).collect()
    }
}
