//! An HTTP server that takes notifications.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::{IpAddr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use crate::wait_for;

/// One request, and the status that it was answered with.
#[derive(Clone, Debug)]
pub struct Received {
    /// Such as `POST /hook`.
    pub request: String,
    /// By name in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub status: u16,
}

#[derive(Default)]
struct Log {
    received: Vec<Received>,
    answers: VecDeque<u16>,
}

/// It answers 200 unless it is told otherwise, for as long as the test's process lives.
pub struct Receiver {
    address: SocketAddr,
    log: Arc<Mutex<Log>>,
}

impl Receiver {
    pub fn listen(host: IpAddr) -> Self {
        let listener = TcpListener::bind((host, 0)).expect("a free port");
        let receiver = Self { address: listener.local_addr().expect("an address"), log: Arc::default() };
        let log = receiver.log.clone();
        // A client that hangs up has sent no request.
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(&stream, &log))));
        receiver
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The statuses of the next requests.
    pub fn answer_with(&self, statuses: &[u16]) {
        self.log().answers = statuses.iter().copied().collect();
    }

    pub fn received(&self) -> Vec<Received> {
        self.log().received.clone()
    }

    /// Every request, once there are at least `count`.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Received> {
        wait_for(&format!("{count} requests"), || Some(self.received()).filter(|all| all.len() >= count))
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().expect("a server that has not panicked")
    }
}

fn answer(mut stream: &TcpStream, log: &Mutex<Log>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (request, _) = head.first().and_then(|line| line.rsplit_once(' ')).ok_or(io::ErrorKind::InvalidData)?;
    let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = head[1..].iter().filter_map(header).collect();
    let length = headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    let body = io::read_to_string(reader.take(length))?;
    let mut log = log.lock().expect("a test that has not panicked");
    let status = log.answers.pop_front().unwrap_or(200);
    log.received.push(Received { request: request.to_owned(), headers, body, status });
    write!(stream, "HTTP/1.1 {status} \r\nLocation: /moved\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}
