//! Issuers beside each other, and one issuer over several runs or layouts.

mod readers;
mod runs;
mod slots;

use serde_json::{Value, json};
use sluice_model::messages::SlotSpec;

use super::{Client, Faults, World, lines};
use crate::{Ending, Error, error::Result};

/// Items with these numbers as their ids.
fn numbered(ids: impl IntoIterator<Item = u32>) -> String {
    lines(ids.into_iter().map(|id| json!({"id": id.to_string()})))
}

fn named(name: &str, spec: &Value) -> SlotSpec {
    SlotSpec { name: name.into(), state_name: name.into(), run: name.into(), ..super::slot(spec) }
}

#[track_caller]
fn assert_stalls(result: Result<Ending>, text: &str) {
    assert!(matches!(&result, Err(Error::Stalled(message)) if message.contains(text)), "{result:?}");
}

impl World {
    /// Takes the batches out of a folder, and gives their ids in order.
    fn take_numbers(&self, folder: &str) -> Vec<u32> {
        let mut ids: Vec<_> = self.take_ids(folder).concat().iter().map(|id| id.parse().unwrap()).collect();
        ids.sort_unstable();
        ids
    }

    /// Drains the slot as far as that moment. Gives false if it ended before it.
    async fn crash_at(&self, moment: u64, slot: &SlotSpec) -> bool {
        let client = Client::new(&self.bucket, Faults { crash_at: Some(moment), ..Faults::default() });
        let pod = self.start_on(slot.clone(), client.clone());
        client.lost.run_until_cancelled(pod.drain()).await.map(Result::unwrap).is_none()
    }
}
