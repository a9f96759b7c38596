//! What a reader is told of the issuer that writes its input.

use serde::{Deserialize, Serialize};

use crate::issuer::{Output, Pipeline, Stamp, Step};

/// A writer whose state is in the reader's own storage and namespace. A reader that removes its inputs leaves each batch
/// alone until that state has acknowledged it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Writer {
    pub state_name: String,
    /// A batch's name then ends in the input slot that wrote it.
    pub has_default_names: bool,
}

/// The rule that gave each input item its slot. A slot's history holds only for items that were routed by one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Routing {
    pub slots: u32,
    /// An expression over the item as it is read. The slot is the MD5 of its value, modulo `slots`.
    pub by: String,
}

impl Routing {
    /// None where there is one slot, or where the written items no longer show what they were routed by.
    pub(crate) fn of(output: &Output, item_id: &str, reader: &Pipeline) -> Option<Self> {
        let stamps = |stamp| output.stamp.contains(&stamp);
        let sees_stamps = |text: &str| text.contains("id") || text.contains("source");
        let by = match output.route_by.as_str() {
            "id" if reader.item_id == item_id && !sees_stamps(item_id) => item_id,
            "id" if stamps(Stamp::Id) => "id",
            "id" => item_id,
            route_by if route_by.contains("id") && !stamps(Stamp::Id) && item_id != "id" => return None,
            route_by => route_by,
        };
        let is_lost = |name, stamp| by.contains(name) && !stamps(stamp);
        let is_known = !is_lost("source", Stamp::Source) && !is_lost("input_source", Stamp::InputSource);
        (output.parallel_outputs > 1 && is_known).then(|| Self { slots: output.parallel_outputs, by: by.to_owned() })
    }
}

impl Output {
    pub(crate) fn names_start_with_slot(&self) -> bool {
        self.file_name.as_deref().is_none_or(|template| template.replace(' ', "").starts_with("{{slot}}_"))
    }
}

impl Pipeline {
    /// Whether all that it remembers is the `itemId` of items as they were read, so that routing by that expression
    /// decides which slot remembers what.
    pub fn reads_its_ids(&self) -> bool {
        let keeps_id = |step| !matches!(step, &Step::Pipelet(_) | &Step::Merge(_)) && !self.edits_id(step);
        let keeps_items = self.steps.iter().all(keeps_id);
        keeps_items && self.explode_input_items.is_none() && self.seeds.is_empty() && !self.item_id.contains("source")
    }

    /// Whether a step sets or removes a field that `itemId` may read.
    pub fn edits_id(&self, step: &Step) -> bool {
        let is_in_id = |name: &String| {
            let (id, is_word) = (&self.item_id, |c: char| c.is_alphanumeric() || c == '_');
            let is_whole = |at: usize| !id[..at].ends_with(is_word) && !id[at + name.len()..].starts_with(is_word);
            id.contains(['@', '*']) || id.match_indices(name.as_str()).any(|(at, _)| is_whole(at))
        };
        match step {
            Step::Set(fields) => fields.keys().any(is_in_id),
            Step::Remove(names) => names.iter().any(is_in_id),
            _ => false,
        }
    }
}
