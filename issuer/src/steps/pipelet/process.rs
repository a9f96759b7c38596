//! One child process and the threads that carry its lines. None of its descendants outlives it.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    mem,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    task::{Context, Poll},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::sync::{mpsc as channel, oneshot};

use super::{
    protocol::{self, Reply},
    secrets::Redactor,
};

/// Eight times the longest item. More than that is answered in several lines.
const MAX_REPLY_BYTES: u64 = 256 << 20;
const MAX_LOG_LINE_BYTES: u64 = 1 << 20;
const LAST_LINES: usize = 20;

/// The time that a process gets to end by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(3);

pub enum Event {
    Replies(Vec<Reply>),
    /// How it ended, with the last lines of its log. No reply comes after this.
    Ended(String),
}

pub struct Process {
    events: channel::Receiver<Event>,
    requests: Option<mpsc::Sender<Vec<u8>>>,
    group: Pid,
    shared: Arc<Shared>,
    kill_at: Option<Instant>,
}

struct Shared {
    name: String,
    redactor: Mutex<Redactor>,
    last_lines: Mutex<VecDeque<String>>,
    ending: Mutex<Option<String>>,
    ended: Condvar,
    has_backlog: AtomicBool,
}

impl Process {
    pub async fn start(mut command: Command, name: &str, redactor: Redactor) -> io::Result<Self> {
        // In a group of its own, Ctrl-C does not reach it, and its children can be ended with it.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        command.envs(logs_debug().then_some(("SLUICE_PIPELET_DEBUG", "1")));
        die_with_this_thread(&mut command);
        let shared = Arc::new(Shared {
            name: name.into(),
            redactor: Mutex::new(redactor),
            last_lines: Mutex::default(),
            ending: Mutex::default(),
            ended: Condvar::new(),
            has_backlog: AtomicBool::new(false),
        });
        let (started, process) = oneshot::channel();
        thread::Builder::new().name("sluice-pipelet".into()).spawn(move || match command.spawn() {
            Ok(child) => attend(child, &shared, started),
            Err(error) => drop(started.send(Err(error))),
        })?;
        process.await.map_err(io::Error::other)?
    }

    /// Never waits. A process that has ended says so in its events.
    pub fn send(&self, lines: Vec<u8>) {
        let _ = self.requests.as_ref().map(|requests| requests.send(lines));
    }

    pub fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Event> {
        self.events.poll_recv(context).map(|event| event.unwrap_or_else(|| Event::Ended("its process was lost".into())))
    }

    pub async fn next_event(&mut self) -> Event {
        std::future::poll_fn(|context| self.poll_event(context)).await
    }

    pub fn hide(&self, redactor: Redactor) {
        *lock(&self.shared.redactor) = redactor;
    }

    /// While it has plenty to do, its replies are fetched in bulk: waking a thread for each slows it down.
    pub fn set_backlog(&self, has_backlog: bool) {
        self.shared.has_backlog.store(has_backlog, Ordering::Relaxed);
    }

    /// Asks it to end, so that it may flush its files. Dropping it then waits a little instead of killing at once.
    pub fn close(&mut self) {
        self.requests = None;
        self.kill_at = Some(Instant::now() + GRACE);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let grace = self.kill_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()));
        if self.shared.wait(grace).is_none() {
            let _ = killpg(self.group, Signal::SIGKILL);
        }
    }
}

impl Shared {
    fn wait(&self, limit: Duration) -> Option<String> {
        let waited = self.ended.wait_timeout_while(lock(&self.ending), limit, |ending| ending.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    fn log(&self, line: &[u8]) {
        let mut line = lock(&self.redactor).hide(&String::from_utf8_lossy(line.trim_ascii_end()));
        let name = &self.name;
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("ERROR", text) => tracing::error!(target: "pipelet", "{name}: {text}"),
            ("WARNING", text) => tracing::warn!(target: "pipelet", "{name}: {text}"),
            ("INFO", text) => tracing::info!(target: "pipelet", "{name}: {text}"),
            // Where nobody asked for that level, it is someone's `print("DEBUG", x)`, and meant to be seen.
            ("DEBUG", text) if logs_debug() => tracing::debug!(target: "pipelet", "{name}: {text}"),
            _ => tracing::info!(target: "pipelet", "{name}: {line}"),
        }
        line.truncate(line.floor_char_boundary(300));
        let mut last = lock(&self.last_lines);
        if last.len() == LAST_LINES {
            last.pop_front();
        }
        last.push_back(line);
    }
}

fn logs_debug() -> bool {
    tracing::enabled!(target: "pipelet", tracing::Level::DEBUG)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs on the thread that started the child, for as long as the child lives.
fn attend(mut child: Child, shared: &Arc<Shared>, started: oneshot::Sender<io::Result<Process>>) {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), stderr) = pipes.expect("all three are piped");
    let group = Pid::from_raw(child.id().cast_signed());
    let (requests, to_write) = mpsc::channel::<Vec<u8>>();
    let (replies, events) = channel::channel(4);
    let (logging, logged) = mpsc::channel::<()>();
    let (for_replies, for_log) = (Arc::clone(shared), Arc::clone(shared));
    thread::spawn(move || to_write.iter().try_for_each(|lines| stdin.write_all(&lines)));
    thread::spawn(move || read_replies(stdout, &for_replies, &replies));
    thread::spawn(move || {
        let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
        while stderr.by_ref().take(MAX_LOG_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
            for_log.log(&mem::take(&mut line));
        }
        drop(logging);
    });
    let process = Process { events, requests: Some(requests), group, shared: Arc::clone(shared), kill_at: None };
    drop(started.send(Ok(process)));

    let mut ending = child.wait().map_or_else(|error| format!("its process was lost: {error}"), explain);
    let _ = killpg(group, Signal::SIGKILL);
    let _ = logged.recv_timeout(Duration::from_secs(1));
    for (index, line) in lock(&shared.last_lines).iter().enumerate() {
        ending += if index == 0 { "; its log ends:\n" } else { "\n" };
        ending += line;
    }
    *lock(&shared.ending) = Some(ending);
    shared.ended.notify_all();
}

fn explain(status: ExitStatus) -> String {
    match status.signal().and_then(|number| Signal::try_from(number).ok()) {
        Some(Signal::SIGKILL) => "its process was killed by SIGKILL, perhaps for lack of memory".into(),
        Some(signal) => format!("its process was killed by {signal}"),
        None => format!("its process ended with {status}"),
    }
}

fn read_replies(stdout: ChildStdout, shared: &Shared, events: &channel::Sender<Event>) {
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    let (mut line, mut members, mut replies) = (Vec::new(), Vec::new(), Vec::new());
    let ending = loop {
        line.clear();
        match stdout.by_ref().take(MAX_REPLY_BYTES).read_until(b'\n', &mut line) {
            Ok(read) if read as u64 == MAX_REPLY_BYTES => {
                break Some("it wrote a line longer than the limit of 256 MiB; answer in several, with more".into());
            }
            Ok(1..) => {}
            _ => break shared.wait(GRACE),
        }
        // Something printed with no line break ends up in front of the next reply.
        let (printed, rest) = line.split_at(memchr::memchr(b'{', &line).unwrap_or(0));
        match protocol::parse(rest.trim_ascii_end(), &mut members) {
            // Cut off by the end of the process, for which another call may be to blame.
            Some(Reply { items: Err(_), .. }) if !line.ends_with(b"\n") => {}
            Some(reply) => {
                replies.push(reply);
                (!printed.is_empty()).then(|| shared.log(printed));
            }
            None => shared.log(&line),
        }
        if !replies.is_empty() && memchr::memchr(b'\n', stdout.buffer()).is_none() {
            let few = replies.len() < 32 && line.len() < 4096;
            if events.blocking_send(Event::Replies(mem::take(&mut replies))).is_err() {
                return;
            }
            if few && shared.has_backlog.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_micros(300));
            }
        }
    };
    let _ = events.blocking_send(Event::Ended(ending.unwrap_or_else(|| "it closed its standard output".into())));
}

/// So that not even SIGKILL of the issuer leaves a pipelet behind. Elsewhere it ends when its input does.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_this_thread(command: &mut Command) {
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_this_thread(_: &mut Command) {}
