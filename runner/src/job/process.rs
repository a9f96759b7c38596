//! The job's processes: started in a group of their own, reaped, and never left behind.

use std::{
    fs,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use futures::FutureExt;
use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitStatus, wait},
    },
    unistd::{Pid, getpgid},
};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::ending::Status;

const POLL: Duration = Duration::from_millis(10);

/// Reads the job's group, then waits. If its input ends with no second line, the runner has been killed.
const GUARD: &str = r#"read -r group && { read -r _ || { kill -s KILL -- "-$group"; rm -rf -- "$0"; }; }"#;

pub(super) struct Process {
    /// Also the id of its group.
    pid: Pid,
    status: Option<oneshot::Receiver<Status>>,
    guard: Option<Child>,
}

impl Process {
    /// From here on every child of this process is reaped, so nothing else in it may wait for one.
    pub fn start(mut command: Command, scratch: &Path) -> io::Result<Self> {
        // Processes that leave the group then become our children when their parents end.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let guard = start_guard(scratch);
        let pid = Pid::from_raw(command.process_group(0).stdin(Stdio::null()).spawn()?.id() as i32);
        let (sender, status) = oneshot::channel();
        let mut process = Self { pid, status: Some(status), guard };
        process.tell_guard(&format!("{pid}\n"));
        thread::Builder::new().spawn(move || reap(pid, sender))?;
        Ok(process)
    }

    /// Waits for the program, and says whether it had to be told to stop. What it leaves behind is told so too, and
    /// has `linger`, or the rest of the time to `deadline`, before it is killed.
    pub async fn finish(
        mut self,
        halt: &CancellationToken,
        deadline: impl Future<Output = ()>,
        linger: Duration,
    ) -> (Status, bool) {
        let status = self.status.take();
        let status =
            async { if let Some(status) = status { status.await.unwrap_or_default() } else { Status::Unknown } };
        let (status, deadline) = (status.shared(), deadline.shared());
        let interrupted = tokio::select! { biased; _ = status.clone() => false, () = halt.cancelled() => true };
        if interrupted {
            // To the program alone: one that passes it on would otherwise make it two, which Scrapy takes for a kill.
            let _ = kill(self.pid, Signal::SIGTERM);
            tokio::select! { _ = status.clone() => {} () = deadline.clone() => {} }
        }
        if status.peek().is_some() {
            self.signal_all(Some(Signal::SIGTERM));
            tokio::select! {
                () = self.until_gone(None) => {}
                () = deadline => {}
                () = sleep(linger), if !interrupted => {}
            }
        }
        // A process that is stuck in the kernel outlives even SIGKILL.
        let _ = timeout(linger, self.until_gone(Some(Signal::SIGKILL))).await;
        self.tell_guard("over\n");
        (timeout(linger, status).await.unwrap_or_default(), interrupted)
    }

    async fn until_gone(&self, signal: Option<Signal>) {
        while self.signal_all(signal) {
            sleep(POLL).await;
        }
    }

    /// Signals the group, and our children outside it. Returns whether there was anyone.
    fn signal_all(&self, signal: Option<Signal>) -> bool {
        let guard = self.guard.as_ref().map(|guard| Pid::from_raw(guard.id() as i32));
        let strays = children().into_iter().filter(|pid| Some(*pid) != guard && getpgid(Some(*pid)) != Ok(self.pid));
        let strays = strays.filter(|pid| kill(*pid, signal).is_ok()).count();
        killpg(self.pid, signal).is_ok() || strays > 0
    }

    fn tell_guard(&mut self, line: &str) {
        if let Some(input) = self.guard.as_mut().and_then(|guard| guard.stdin.as_mut()) {
            // A guard that someone has killed is no reason to fail the job.
            let _ = input.write_all(line.as_bytes());
        }
    }
}

/// A container needs no guard, and may have no shell: its processes end with its first one.
fn start_guard(scratch: &Path) -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", GUARD]).arg(scratch).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    (std::process::id() != 1).then(|| shell.spawn().ok())?
}

fn reap(job: Pid, sender: oneshot::Sender<Status>) {
    let mut sender = Some(sender);
    loop {
        let (pid, status) = match wait() {
            Ok(WaitStatus::Exited(pid, code)) => (pid, Status::Code(code)),
            Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, Status::Killed(signal)),
            Err(Errno::ECHILD) => return,
            _ => continue,
        };
        if let Some(sender) = sender.take_if(|_| pid == job) {
            let _ = sender.send(status);
        }
    }
}

fn children() -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}
