//! An HTTP proxy before a real S3 server, whose test answers the requests that it picks in the server's place.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

/// It serves one request a connection, and stops listening when dropped.
pub struct Gateway {
    address: SocketAddr,
    dropped: Arc<AtomicBool>,
}

/// A request, read whole.
pub struct Request {
    pub method: String,
    /// `/BUCKET/KEY`, as it was sent.
    pub path: String,
    pub body: Vec<u8>,
    query: String,
    headers: Vec<String>,
    server: SocketAddr,
}

/// The bytes of a reply. With none, the client finds its connection closed.
#[derive(Default)]
pub struct Reply(pub Vec<u8>);

impl Gateway {
    /// `answer` gives a reply of its own, or `None` to pass the request on.
    pub fn to(server: SocketAddr, answer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port on loopback");
        let gateway = Self { address: listener.local_addr().expect("a bound address"), dropped: Arc::default() };
        let (answer, dropped) = (Arc::new(answer), Arc::clone(&gateway.dropped));
        thread::spawn(move || {
            for mut client in listener.incoming().flatten().take_while(|_| !dropped.load(Relaxed)) {
                let answer = Arc::clone(&answer);
                thread::spawn(move || {
                    let request = Request::read(&client, server)?;
                    client.write_all(&answer(&request).unwrap_or_else(|| request.forward()).0)
                });
            }
        });
        gateway
    }

    /// For `storage.endpoint`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.dropped.store(true, Relaxed);
        // Wakes the listener, which then sees that it is to stop.
        let _ = TcpStream::connect(self.address);
    }
}

impl Request {
    fn read(mut client: &TcpStream, server: SocketAddr) -> io::Result<Self> {
        let mut reader = BufReader::new(client);
        let head = (&mut reader).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = head.collect::<io::Result<Vec<_>>>()?;
        let (first, headers) = head.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut words = first.split(' ');
        let (method, target) = (words.next().unwrap_or_default().to_owned(), words.next().unwrap_or_default());
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut request =
            Self { method, path: path.into(), query: query.into(), headers: headers.into(), body: Vec::new(), server };
        if request.header("expect").is_some() {
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        request.body.resize(request.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0), 0);
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.headers.iter().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    /// The upload that this request would complete.
    pub fn completes(&self) -> Option<&str> {
        self.parameter("uploadId").filter(|_| self.method == "POST")
    }

    /// The server's reply, or as much of it as came before the server died.
    pub fn forward(&self) -> Reply {
        let (mut reply, mut buffer) = (Reply::default(), vec![0; 64 << 10]);
        let Ok(mut server) = self.send() else { return reply };
        // SeaweedFS now and then leaves a connection open for two minutes after its reply.
        while !reply.is_whole(&self.method)
            && let Ok(length @ 1..) = server.read(&mut buffer)
        {
            reply.0.extend(&buffer[..length]);
        }
        reply
    }

    fn send(&self) -> io::Result<TcpStream> {
        let headers = self.headers.iter().filter(|line| !line.to_lowercase().starts_with("expect:"));
        let headers: String = headers.map(|line| format!("{line}\r\n")).collect();
        let (method, path, query) = (&self.method, &self.path, &self.query);
        let head = format!("{method} {path}?{query} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n");
        let mut server = TcpStream::connect(self.server)?;
        server.write_all(&[head.as_bytes(), &self.body].concat())?;
        Ok(server)
    }
}

impl Reply {
    pub fn new(status: u16, body: &str) -> Self {
        Self(format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len()).into())
    }

    /// An error as S3 words it.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(status, &format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>"))
    }

    fn is_whole(&self, method: &str) -> bool {
        let Some(end) = self.0.windows(4).position(|bytes| bytes == b"\r\n\r\n") else { return false };
        let (head, body) = (String::from_utf8_lossy(&self.0[..end]).to_lowercase(), &self.0[end + 4..]);
        match head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse::<usize>().ok()) {
            _ if method == "HEAD" || head.starts_with("http/1.1 204") => true,
            Some(length) => body.len() >= length,
            None => head.contains("transfer-encoding: chunked") && self.0.ends_with(b"\r\n0\r\n\r\n"),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }

    pub fn is_error(&self, code: &str) -> bool {
        self.text().contains(&format!("<Code>{code}</Code>"))
    }
}
