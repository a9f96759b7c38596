//! The conditions of every kind, as kstatus and `kubectl wait` read them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// Longer messages are cut here, which is also the most that an event takes.
const MAX_MESSAGE_BYTES: usize = 1024;

/// Where an object stands. All its conditions follow from this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// On its way to what the spec asks for.
    Reconciling,
    /// Doing what the spec asks for, with no end.
    Ready,
    /// Unable to go on until someone acts.
    Stalled,
    Succeeded,
    /// Ended badly. kstatus knows a failure only as `Stalled`, so that holds too.
    Failed,
}

impl Standing {
    /// `Ready`, `Reconciling` and `Stalled`, and `Succeeded` for an object that `ends`. A condition whose status is
    /// the same in `before` keeps its time.
    pub fn conditions(
        self,
        reason: &str,
        message: &str,
        ends: bool,
        before: &[Condition],
        generation: i64,
        now: Timestamp,
    ) -> Vec<Condition> {
        let ended = matches!(self, Self::Succeeded | Self::Failed);
        let states = [
            ("Ready", Some(matches!(self, Self::Ready | Self::Succeeded))),
            ("Reconciling", Some(self == Self::Reconciling)),
            ("Stalled", Some(matches!(self, Self::Stalled | Self::Failed))),
            ("Succeeded", ended.then_some(self == Self::Succeeded)),
        ];
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let condition = |(kind, state): (&str, Option<bool>)| {
            let status = state.map_or("Unknown", |holds| if holds { "True" } else { "False" });
            let same = before.iter().find(|old| old.type_ == kind && old.status == status);
            let explains = state == Some(true) || kind == "Ready" || (kind == "Succeeded" && ended);
            Condition {
                type_: kind.to_owned(),
                status: status.to_owned(),
                reason: reason.to_owned(),
                message: if explains { message.to_owned() } else { String::new() },
                observed_generation: Some(generation),
                last_transition_time: same.map_or(Time(now), |old| old.last_transition_time.clone()),
            }
        };
        states.into_iter().take(if ends { 4 } else { 3 }).map(condition).collect()
    }

    /// What `conditions` say.
    pub fn of(conditions: &[Condition]) -> Self {
        let is = |kind: &str, status: &str| conditions.iter().any(|c| c.type_ == kind && c.status == status);
        [
            (is("Succeeded", "True"), Self::Succeeded),
            (is("Succeeded", "False"), Self::Failed),
            (is("Stalled", "True"), Self::Stalled),
            (is("Ready", "True"), Self::Ready),
        ]
        .into_iter()
        .find_map(|(holds, standing)| holds.then_some(standing))
        .unwrap_or(Self::Reconciling)
    }
}
