//! Copies stored snapshots to the scratch folder.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    History, Seen,
    id_file::IdFile,
    index::{MAX_FILES, Plan},
};
use crate::{
    Error,
    context::Context,
    cpu,
    error::Result,
    read::eagerly,
    state::{Snapshot, read_snapshot},
    window::Window,
};

/// A history that has the ids in `snapshots`.
pub(crate) async fn load_snapshots(cx: &Arc<Context>, window: Window, mut snapshots: Vec<Snapshot>) -> Result<History> {
    // At a little over two bytes an id, this takes about a quarter of maxMemory.
    let capacity = if window == Window::Process { cx.slot.spec.max_memory as usize / 8 } else { usize::MAX };
    let mut seen = Seen::new(cx.scratch.clone(), cx.sizes.recent_ids.min(capacity / 4), capacity);
    snapshots.retain(|_| window != Window::Process);
    // So that an index leaves the window whole.
    snapshots.sort_by_key(|snapshot| snapshot.day);
    for snapshots in snapshots.chunks(MAX_FILES) {
        let snapshots = snapshots.iter().map(|snapshot| (Arc::clone(cx), snapshot.clone())).collect();
        let files = download(&mut seen, snapshots).await?;
        let (size, plan) = (files.iter().map(|file| file.len * 16).sum(), Arc::new(Plan::new(files)));
        let build = |stretch| {
            let plan = Arc::clone(&plan);
            cpu::spawn(size, move || plan.build(stretch))
        };
        let shards = stream::iter(plan.stretches()).map(build).buffered(cpu::threads() + 1).try_concat().await?;
        seen.add(plan.index(shards));
    }
    #[cfg(target_env = "gnu")]
    if !snapshots.is_empty() {
        trim_heaps();
    }
    Ok(History::new(window, seen, cx.now()))
}

/// Each of glibc's heaps would keep the room of the snapshots that passed through it, for as long as the slot runs.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
fn trim_heaps() {
    // SAFETY: it takes only a number, and locks each heap.
    unsafe { nix::libc::malloc_trim(0) };
}

/// Each snapshot comes with its slot.
pub(super) async fn download(seen: &mut Seen, snapshots: Vec<(Arc<Context>, Snapshot)>) -> Result<Vec<Arc<IdFile>>> {
    let mut copies = Vec::new();
    for (cx, snapshot) in snapshots {
        let (disk, start) = seen.reserve(snapshot.day, snapshot.count as usize * 16)?;
        copies.push(async move {
            let data = read_snapshot(&cx, &snapshot).await?;
            let file = cpu::spawn(data.len(), move || IdFile::write(disk, start, &data, snapshot.day)).await?;
            Ok::<_, Error>(Arc::new(file))
        });
    }
    stream::iter(copies).map(eagerly).buffered(3).boxed().try_collect().await
}
