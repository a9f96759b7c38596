//! A TCP proxy that injects faults between a client and a real server.
//!
//! A request starts with the first bytes that a client sends after a reply, which holds for HTTP/1.1 and for Redis.
//! Faults pick their requests by text in the first line: `"PUT /test-bucket/out/"`, or `""` for any.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

const UNAVAILABLE: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

/// Passes everything on until it is told otherwise. It stops listening when dropped.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    delay: Duration,
    refuse: Option<String>,
    cut: Option<(String, usize)>,
    requests: Vec<String>,
    faults: usize,
    dropped: bool,
}

/// What the two directions of one connection share.
#[derive(Default)]
struct Exchange {
    awaiting_reply: bool,
    bytes_until_cut: Option<usize>,
}

impl Proxy {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port on loopback");
        let proxy = Self { address: listener.local_addr().expect("a bound address"), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !lock(&state).dropped) {
                let state = state.clone();
                thread::spawn(move || relay(&client, server, &state));
            }
        });
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// For `storage.endpoint`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Holds each request back for this long.
    pub fn delay(&self, delay: Duration) {
        lock(&self.state).delay = delay;
    }

    /// Answers these requests with 503 until [`Self::recover`]. The server never sees them.
    pub fn refuse(&self, matching: &str) {
        lock(&self.state).refuse = Some(matching.to_owned());
    }

    pub fn recover(&self) {
        lock(&self.state).refuse = None;
    }

    /// Closes the connection of the next such request after this many bytes of its reply, headers included.
    /// With 0 the request takes effect and its reply is lost.
    pub fn cut_once(&self, matching: &str, after_bytes: usize) {
        lock(&self.state).cut = Some((matching.to_owned(), after_bytes));
    }

    /// How many requests have been refused or cut, so that a test can show that its fault happened.
    pub fn faults(&self) -> usize {
        lock(&self.state).faults
    }

    /// The first line of every request so far.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.state).requests.clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        lock(&self.state).dropped = true;
        // Wakes the listener, which then sees that it is to stop.
        let _ = TcpStream::connect(self.address);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn relay(client: &TcpStream, server: SocketAddr, state: &Mutex<State>) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let exchange = Mutex::default();
    thread::scope(|scope| {
        scope.spawn(|| pass_replies(&server, client, state, &exchange).and(client.shutdown(Shutdown::Both)));
        pass_requests(client, &server, state, &exchange).and(server.shutdown(Shutdown::Both))
    })
}

fn pass_requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    state: &Mutex<State>,
    exchange: &Mutex<Exchange>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer)? {
        let bytes = &buffer[..length];
        if !std::mem::replace(&mut lock(exchange).awaiting_reply, true) {
            let line = String::from_utf8_lossy(bytes.split(|&byte| byte == b'\r').next().unwrap_or_default());
            let mut state = lock(state);
            state.requests.push(line.to_string());
            if state.refuse.as_ref().is_some_and(|text| line.contains(text)) {
                state.faults += 1;
                drop(state);
                client.write_all(UNAVAILABLE)?;
                // Closing with a body unread would reset the connection, and the client would not see the answer.
                return io::copy(&mut client, &mut io::sink()).map(drop);
            }
            let (delay, cut) = (state.delay, state.cut.take_if(|(text, _)| line.contains(&*text)));
            drop(state);
            lock(exchange).bytes_until_cut = cut.map(|(_, after_bytes)| after_bytes);
            thread::sleep(delay);
        }
        server.write_all(bytes)?;
    }
    Ok(())
}

fn pass_replies(
    mut server: &TcpStream,
    mut client: &TcpStream,
    state: &Mutex<State>,
    exchange: &Mutex<Exchange>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = server.read(&mut buffer)? {
        let bytes = &buffer[..length];
        // After "100 Continue" the same request goes on.
        if !bytes.starts_with(b"HTTP/1.1 100 ") {
            let mut exchange = lock(exchange);
            exchange.awaiting_reply = false;
            match &mut exchange.bytes_until_cut {
                Some(left) if *left < length => {
                    lock(state).faults += 1;
                    return client.write_all(&bytes[..*left]);
                }
                Some(left) => *left -= length,
                None => {}
            }
        }
        client.write_all(bytes)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{S3, try_run};

    #[test]
    fn a_refused_request_has_no_effect_and_a_cut_one_has() {
        let Some(s3) = S3::minio() else { return };
        let proxy = Proxy::to(s3.address());
        let send = |method, body: &[&str]| {
            let route = format!("::{}", proxy.address());
            try_run(s3.request(method, "test-bucket/a").args(["--fail", "--connect-to", &route]).args(body))
        };
        proxy.refuse("PUT");
        assert!(send("PUT", &["-d", "refused"]).unwrap_err().contains("503"));
        assert!(send("GET", &[]).unwrap_err().contains("404"));
        proxy.recover();
        proxy.cut_once("PUT", 0);
        assert!(send("PUT", &["-d", "cut"]).unwrap_err().contains("Empty reply"));
        assert_eq!(send("GET", &[]).unwrap(), "cut");
        assert_eq!((proxy.faults(), proxy.requests().len()), (2, 4));
    }
}
