//! What a commit notes of its inputs, and what is to become of each afterwards.

use sluice_store::JobRecord;

use super::Consumed;
use crate::{
    context::Context,
    dedupe::Fingerprint,
    state::{Paths, Removal, State, Ticket},
};

/// How many sums of job stats are kept, which bounds the head and the status.
const MAX_STATS: usize = 2000;

/// Gives the removals, and the fingerprints of the inputs that stay in place.
pub(super) fn consume(cx: &Context, inputs: Vec<Consumed>, state: &mut State) -> (Vec<Removal>, Vec<Fingerprint>) {
    let (mut removals, mut remembered) = (Vec::new(), Vec::new());
    let replay = Paths::new(&cx.slot).replay();
    for Consumed { ticket, job, set_aside, vanished } in inputs {
        match ticket {
            Ticket::File(_) if vanished => {}
            Ticket::File(file) => {
                let spec = cx.slot.spec.input.files.as_ref();
                let keep = spec.is_some_and(|spec| spec.keep) && !file.key.starts_with(&replay);
                remembered.extend(keep.then(|| Fingerprint::of_file(&file)));
                if set_aside.is_some() || !keep {
                    removals.push(Removal::File { file, copy_to: set_aside, delete: !keep });
                }
            }
            Ticket::Job { key, number: None, to, .. } => _ = state.jobs.running.insert(key, to),
            Ticket::Job { key, number: Some(number), .. } => {
                state.jobs.mark_done(number);
                state.jobs.running.remove(&key);
                state.job_names.remove(&key);
                remembered.push(Fingerprint::of_job(&key));
                job.iter().for_each(|job| add_stats(job, state));
            }
            Ticket::Chunk(key) => removals.push(Removal::Chunk(key)),
        }
    }
    (removals, remembered)
}

fn add_stats(job: &JobRecord, state: &mut State) {
    let mut room = MAX_STATS.saturating_sub(state.job_stats.values().map(|stats| stats.len()).sum());
    for (name, value) in job.stats.iter().filter_map(|(name, value)| Some((name, value.as_f64()?))) {
        if let Some(sum) = state.job_stats.get_mut(&job.spider).and_then(|stats| stats.get_mut(name)) {
            // JSON has no infinity.
            *sum = (*sum + value).clamp(f64::MIN, f64::MAX);
        } else if room > 0 && name.len() <= 200 {
            room -= 1;
            state.job_stats.entry(job.spider.clone()).or_default().insert(name.clone(), value);
        }
    }
}
