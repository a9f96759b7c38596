//! Runs one issuer slot to its end, and starts it again after an error. A slot's pod, an issuer task and a local run
//! differ only in when they give up.

use std::{pin::pin, sync::Arc, time::Duration};

use jiff::Timestamp;
use sluice_issuer::{Control, Error as Problem};
use sluice_model::{Counts, SlotStatus, messages::SlotSpec};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

/// A job fails when its storage has been unreachable for this long, unless it is an issuer task with a `timeout`.
pub const OUTAGE_LIMIT: Duration = Duration::from_secs(600);

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE_AFTER_INTERRUPTION: Duration = Duration::from_secs(15);
const LONGEST_PAUSE_AFTER_STALL: Duration = Duration::from_secs(60);
/// A start that has lasted this long, and waits for nothing, is past the last one's problem.
const RECOVERY: Duration = Duration::from_secs(20);

/// Which errors end a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GiveUp {
    /// None does: someone may clear a stall at any time.
    Never,
    OnStall,
    /// Also interruptions that have followed each other for this long, with no recovery between them.
    OnStallOrAfter(Duration),
}

/// The errors since the slot last worked.
#[derive(Clone)]
struct Trouble {
    latest: Problem,
    since: Instant,
    /// Before the next start. None once the supervisor has given up.
    pause: Option<Duration>,
}

impl Trouble {
    fn after(earlier: Option<&Self>, latest: Problem, give_up: GiveUp, now: Instant) -> Self {
        let since = earlier.map_or(now, |earlier| earlier.since);
        let longest = match (&latest, give_up) {
            (Problem::Stalled(_), GiveUp::Never) => Some(LONGEST_PAUSE_AFTER_STALL),
            (Problem::Stalled(_), _) => None,
            (_, GiveUp::OnStallOrAfter(patience)) if now - since >= patience => None,
            (_, _) => Some(LONGEST_PAUSE_AFTER_INTERRUPTION),
        };
        let doubled = earlier.and_then(|earlier| earlier.pause).map_or(FIRST_PAUSE, |pause| pause * 2);
        Self { latest, since, pause: longest.map(|longest| longest.min(doubled)) }
    }
}

/// Clones watch the same slot.
#[derive(Clone)]
pub struct Supervisor {
    spec: Arc<SlotSpec>,
    control: Control,
    give_up: GiveUp,
    /// It is kept apart from the slot's own status, so that it does not flicker at each new start.
    trouble: watch::Sender<Option<Trouble>>,
}

impl Supervisor {
    pub fn new(spec: SlotSpec, control: Control, give_up: GiveUp) -> Self {
        Self { spec: Arc::new(spec), control, give_up, trouble: watch::Sender::default() }
    }

    /// The slot's status, with its last error until it has recovered.
    pub fn status(&self) -> SlotStatus {
        let mut status = SlotStatus { slot: self.spec.slot_name().to_owned(), ..self.control.status.borrow().clone() };
        match &*self.trouble.borrow() {
            Some(Trouble { latest, pause: None, .. }) => {
                (status.waiting, status.stalled) = (None, Some(latest.to_string()));
            }
            Some(Trouble { latest: Problem::Stalled(message), .. }) => status.stalled = Some(message.clone()),
            Some(Trouble { latest, .. }) => status.waiting = status.waiting.or(Some(latest.to_string())),
            None => {}
        }
        status
    }

    /// What has been committed over all starts, and for a task in its earlier attempts too. None until the slot has
    /// loaded its state.
    pub fn counts(&self) -> Option<Counts> {
        self.control.counts_at_start.get().map(|before| self.control.status.borrow().counts.since(*before))
    }

    /// Gives true when the input is drained, and false when the slot was stopped before that.
    pub async fn run(&self) -> Result<bool, Problem> {
        loop {
            let problem = match self.start_once().await {
                Ok(drained) => {
                    self.trouble.send_if_modified(|trouble| trouble.take_if(|_| drained).is_some());
                    self.control.status.send_modify(|status| (status.drained, status.waiting) = (drained, None));
                    return Ok(drained);
                }
                Err(problem) => problem,
            };
            let give_up =
                if self.control.stop.is_cancelled() { GiveUp::OnStallOrAfter(Duration::ZERO) } else { self.give_up };
            let trouble = Trouble::after(self.trouble.borrow().as_ref(), problem.clone(), give_up, Instant::now());
            let pause = trouble.pause;
            self.trouble.send_replace(Some(trouble));
            let Some(pause) = pause else { return Err(problem) };
            tracing::warn!(issuer = self.spec.name, "{problem}; trying again in {pause:?}");
            if self.control.stop.run_until_cancelled(sleep(pause)).await.is_none() {
                return Ok(false);
            }
        }
    }

    async fn start_once(&self) -> Result<bool, Problem> {
        let started = Timestamp::now();
        let committed = self.until(|status| status.last_commit.as_ref().is_some_and(|time| time.0 > started));
        let lasted = async {
            sleep(RECOVERY).await;
            self.until(|status| status.waiting.is_none()).await;
        };
        let mut run = pin!(sluice_issuer::run(SlotSpec::clone(&self.spec), self.control.clone()));
        tokio::select! {
            result = &mut run => return Ok(result?.drained),
            () = committed => {}
            () = lasted => {}
        }
        self.trouble.send_replace(None);
        Ok(run.await?.drained)
    }

    async fn until(&self, holds: impl FnMut(&SlotStatus) -> bool) {
        drop(self.control.status.subscribe().wait_for(holds).await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds between starts that each fail at once, for up to eight of them.
    fn pauses(problem: fn(String) -> Problem, give_up: GiveUp) -> Vec<u64> {
        let (mut trouble, mut now) = (None, Instant::now());
        let next = || {
            let next = Trouble::after(trouble.as_ref(), problem(String::new()), give_up, now);
            let pause = trouble.insert(next).pause?;
            now += pause;
            Some(pause.as_secs())
        };
        std::iter::from_fn(next).take(8).collect()
    }

    #[test]
    fn pauses_double_until_the_supervisor_gives_up() {
        let after = |seconds| GiveUp::OnStallOrAfter(Duration::from_secs(seconds));
        assert_eq!(pauses(Problem::Stalled, GiveUp::Never), [1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(pauses(Problem::Interrupted, GiveUp::OnStall), [1, 2, 4, 8, 15, 15, 15, 15]);
        assert_eq!(pauses(Problem::Interrupted, after(3)), [1, 2]);
        assert!(pauses(Problem::Interrupted, after(0)).is_empty());
        assert!(pauses(Problem::Stalled, GiveUp::OnStall).is_empty());
        assert!(pauses(Problem::Stalled, after(3)).is_empty());
    }
}
