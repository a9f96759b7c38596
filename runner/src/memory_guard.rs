//! Kills the largest process of a container just before the kernel would kill them all.
//!
//! On cgroup v2 the kubelet has the kernel kill a whole container for lack of memory. The runner would then store no
//! more of a job's items, and a slot could not set aside the item that its pipelet ran out of memory on. A process that
//! grows faster than this looks still takes the container with it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, getpid},
};

const POLL: Duration = Duration::from_millis(50);
/// For the memory of a killed process to be given back.
const AFTER_KILL: Duration = Duration::from_secs(1);
/// A process is killed when less than this part of the limit is left.
const MARGIN_DIVISOR: u64 = 25;

static HAS_KILLED: AtomicBool = AtomicBool::new(false);

pub(crate) fn has_killed() -> bool {
    HAS_KILLED.load(Ordering::SeqCst)
}

/// Does nothing unless this is the first process of a container that is killed as a whole.
pub(crate) fn start() {
    let Some(guard) = Guard::of(Path::new("/sys/fs/cgroup")).filter(|_| std::process::id() == 1) else { return };
    thread::spawn(move || {
        loop {
            thread::sleep(POLL);
            let Some(victim) = guard.victim() else { continue };
            HAS_KILLED.store(true, Ordering::SeqCst);
            // It may have ended by itself meanwhile.
            _ = kill(victim, Signal::SIGKILL);
            tracing::warn!("killed process {victim}, since the pod is out of memory; raise resources.limits.memory");
            thread::sleep(AFTER_KILL);
        }
    });
}

struct Guard {
    cgroup: PathBuf,
    limit: u64,
}

impl Guard {
    fn of(cgroup: &Path) -> Option<Self> {
        let number = |name: &str| fs::read_to_string(cgroup.join(name)).ok()?.trim().parse::<u64>().ok();
        let is_all_or_nothing = number("memory.oom.group")? == 1 && number("memory.swap.max").unwrap_or(0) == 0;
        is_all_or_nothing.then_some(Self { cgroup: cgroup.into(), limit: number("memory.max")? })
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.cgroup.join(name)).unwrap_or_default()
    }

    fn victim(&self) -> Option<Pid> {
        // The page cache is given back when memory is short, and these are not.
        let bytes = |line: &str| line.strip_prefix("anon ").or(line.strip_prefix("shmem "))?.parse::<u64>().ok();
        if self.read("memory.stat").lines().filter_map(bytes).sum::<u64>() < self.limit - self.limit / MARGIN_DIVISOR {
            return None;
        }
        let processes = self.read("cgroup.procs");
        let processes = processes.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid > 0).map(Pid::from_raw);
        processes.max_by_key(|pid| resident_pages(*pid)).filter(|pid| *pid != getpid())
    }
}

fn resident_pages(pid: Pid) -> Option<u64> {
    fs::read_to_string(format!("/proc/{pid}/statm")).ok()?.split(' ').nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::{
        io::Read,
        process::{Command, Stdio},
    };

    use super::*;

    #[test]
    fn only_the_largest_process_is_chosen_and_only_when_memory_that_cannot_be_given_back_is_full() {
        let holding = |bytes: usize| {
            let script = format!("held=$(head -c {bytes} /dev/zero | tr '\\0' x); echo; read _");
            let mut command = Command::new("sh");
            let mut child = command.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
            child
        };
        let (mut small, mut large) = (holding(1), holding(8 << 20));
        let cgroup = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(cgroup.path().join(name), text).unwrap();
        write("cgroup.procs", &format!("{}\n{}\n", large.id(), small.id()));
        for (group, limit, is_needed) in [("0", "1000", false), ("1", "max", false), ("1", "1000", true)] {
            write("memory.oom.group", group);
            write("memory.max", limit);
            assert_eq!(Guard::of(cgroup.path()).is_some(), is_needed);
        }
        let guard = Guard::of(cgroup.path()).unwrap();
        write("memory.stat", "anon 500\nfile 500\nanon_thp 500\n");
        assert_eq!(guard.victim(), None);
        write("memory.stat", "anon 900\nshmem 70\n");
        assert_eq!(guard.victim(), Some(Pid::from_raw(large.id().cast_signed())));
        large.wait().and_then(|_| small.wait()).unwrap();
    }
}
