//! Tells a kill for lack of memory from any other, by the cgroup's count of them.
//!
//! On cgroup v1 the kernel picks the largest process, and on v2 [`memory_guard`] does. So the runner often survives,
//! and the kubelet sees nothing.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::sys::signal::Signal;

use super::ending::Status;
use crate::memory_guard;

pub(super) struct OomKills {
    counter: Option<(PathBuf, u64)>,
    /// As a container's first process we have the cgroup to ourselves. On a laptop other programs share it.
    alone: bool,
}

impl OomKills {
    pub fn watch() -> Self {
        let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::under(Path::new("/sys/fs/cgroup"), &cgroups, std::process::id() == 1)
    }

    fn under(root: &Path, cgroups: &str, alone: bool) -> Self {
        let places = cgroups.lines().filter_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let (mount, file) = match controllers {
                "" => (root.to_owned(), "memory.events"),
                _ if controllers.split(',').any(|name| name == "memory") => (root.join("memory"), "memory.oom_control"),
                _ => return None,
            };
            // A container has its own cgroup mounted as the root, whatever the path says.
            Some([mount.join(group.trim_start_matches('/')).join(file), mount.join(file)])
        });
        Self { counter: places.flatten().find_map(|path| count(&path).map(|count| (path, count))), alone }
    }

    /// Whether the kernel's killing a process is why the job ended so.
    pub fn explain(&self, status: Status) -> bool {
        // A shell exits with 137 when its command was killed.
        let fits = match status {
            Status::Code(0) => false,
            Status::Killed(Signal::SIGKILL) | Status::Code(137) => true,
            _ => self.alone,
        };
        let by_kernel = self.counter.as_ref().is_some_and(|(path, before)| count(path) > Some(*before));
        fits && (by_kernel || memory_guard::has_killed())
    }
}

fn count(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_kill_in_either_cgroup_version_explains_a_sigkill() {
        for (cgroups, file, text) in [
            ("0::/\n", "memory.events", "oom 9\noom_group_kill 0\n"),
            ("0::/user.slice/a\n", "user.slice/a/memory.events", "oom 9\n"),
            ("5:cpu:/\n4:memory:/pods/a\n0::/\n", "memory/pods/a/memory.oom_control", "oom_kill_disable 0\n"),
            ("4:memory:/pods/a\n", "memory/memory.oom_control", "oom_kill_disable 0\n"),
        ] {
            let root = tempfile::tempdir().unwrap();
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, format!("{text}oom_kill 2\n")).unwrap();
            let [shared, alone] = [false, true].map(|alone| OomKills::under(root.path(), cgroups, alone));
            assert!(!shared.explain(Status::Killed(Signal::SIGKILL)), "{file}");

            fs::write(&path, format!("{text}oom_kill 3\n")).unwrap();
            assert!(shared.explain(Status::Killed(Signal::SIGKILL)) && shared.explain(Status::Code(137)), "{file}");
            assert!(!shared.explain(Status::Code(1)) && alone.explain(Status::Code(1)), "{file}");
            assert!(!alone.explain(Status::Code(0)), "{file}");
        }
    }
}
