//! An address before a Redis server, as a managed service has: it can move to another server, and lose replies.

use std::{
    io::{Read, Write, copy},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crate::{Redis, server::LOOPBACK};

pub struct RedisRelay {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    server: SocketAddr,
    /// The reply to the next command that holds one of these is lost, with its connection.
    doomed: Vec<String>,
}

impl RedisRelay {
    pub fn before(redis: &Redis) -> Self {
        let listener = TcpListener::bind((LOOPBACK, 0)).expect("a port");
        let state = Arc::new(Mutex::new(State { server: redis.address(), doomed: Vec::new() }));
        let relay = Self { address: listener.local_addr().expect("an address"), state: Arc::clone(&state) };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || relay_connection(client, &state));
            }
        });
        relay
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// New connections go to this server. Open ones stay where they are.
    pub fn move_to(&self, redis: &Redis) {
        self.state.lock().expect("no relay panics").server = redis.address();
    }

    /// The next command that holds this text takes effect, and its sender sees the connection close.
    pub fn lose_reply_to(&self, text: &str) {
        self.state.lock().expect("no relay panics").doomed.push(text.to_owned());
    }

    pub fn has_lost_all(&self) -> bool {
        self.state.lock().expect("no relay panics").doomed.is_empty()
    }
}

fn relay_connection(mut client: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut server = TcpStream::connect(state.lock().ok()?.server).ok()?;
    let (mut replies, mut back) = (server.try_clone().ok()?, client.try_clone().ok()?);
    thread::spawn(move || (copy(&mut replies, &mut back), back.shutdown(Shutdown::Both)));
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = client.read(&mut buffer).ok().filter(|length| *length > 0);
        let Some(length) = length else { return server.shutdown(Shutdown::Both).ok() };
        let text = String::from_utf8_lossy(&buffer[..length]);
        let doomed = &mut state.lock().ok()?.doomed;
        if let Some(index) = doomed.iter().position(|words| text.contains(words)) {
            doomed.remove(index);
            client.shutdown(Shutdown::Both).ok()?;
            return server.write_all(&buffer[..length]).ok();
        }
        server.write_all(&buffer[..length]).ok()?;
    }
}
