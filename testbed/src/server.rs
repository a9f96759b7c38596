//! A server's process, folder and port, which all go when it is dropped.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::wait_until;

pub(crate) const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// A free TCP port, which no other test takes until this is dropped.
pub struct Port {
    pub address: SocketAddr,
    /// Holding the UDP port of the same number tells other tests that it is taken, even while its server is down.
    _claim: UdpSocket,
}

impl Port {
    /// On loopback.
    pub fn reserve() -> Self {
        Self::reserve_on(LOOPBACK)
    }

    pub fn reserve_on(host: IpAddr) -> Self {
        let free = |attempt| {
            // Below the range from which the kernel picks the ports of outgoing connections.
            let number = 10_000 + (RandomState::new().hash_one(attempt) % 20_000) as u16;
            let address = SocketAddr::from((host, number));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| Self { address, _claim: claim })
        };
        (0..1000).find_map(free).expect("a free port")
    }
}

pub(crate) struct Server {
    command: Command,
    child: Option<Child>,
    folder: TempDir,
}

impl Server {
    /// A server that has not been started yet.
    pub fn new(mut command: Command, folder: TempDir) -> Self {
        command.current_dir(&folder).stdin(Stdio::null());
        Self { command, child: None, folder }
    }

    pub fn start(&mut self, mut ready: impl FnMut(&Self) -> bool) {
        self.kill();
        let log = File::create(self.folder.path().join("log")).expect("a log file");
        self.command.stderr(log.try_clone().expect("a log file")).stdout(log);
        self.child = Some(self.command.spawn().expect("a server's process"));
        let name = self.command.get_program().display().to_string();
        wait_until(&format!("{name} to start"), || {
            let ended = self.child.as_mut().and_then(|child| child.try_wait().ok().flatten());
            assert!(ended.is_none(), "{name} ended as it started:\n{}", self.log());
            ready(self)
        });
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            // Either fails only if the process has already gone.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
