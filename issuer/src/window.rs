//! For how long a slot remembers ids.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_model::messages::SlotSpec;

use crate::error::Result;

/// How long a slot remembers ids.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Window {
    Days(u16),
    /// An issuer task with no window remembers for its run.
    Flow(String),
    /// Nothing is stored.
    Process,
}

impl Window {
    pub fn of(slot: &SlotSpec) -> Result<Self> {
        Ok(match (slot.spec.days_to_remember()?.filter(|_| slot.spec.changes.is_none()), &slot.flow_id) {
            (Some(days), _) => Self::Days(days as u16),
            (None, Some(flow)) => Self::Flow(flow.clone()),
            (None, None) => Self::Process,
        })
    }

    /// The first day whose ids are still duplicates. An id's window runs to the end of its last day.
    pub fn oldest(&self, now: Timestamp) -> Day {
        match self {
            Self::Days(days) => Day(Day::of(now).0.saturating_sub(*days)),
            Self::Flow(_) | Self::Process => Day(0),
        }
    }
}

/// A UTC day, counted from 1970-01-01.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Day(pub u16);

impl Day {
    pub fn of(time: Timestamp) -> Self {
        Self((time.as_second() / 86_400).clamp(0, u16::MAX.into()) as u16)
    }
}
