//! Finds the Parquet types that some items fit.

use indexmap::IndexMap;
use sluice_model::issuer::ColumnType;

use super::convert;
use crate::json::{self, Item};

/// Lists inside more lists than this are `json`.
const MAX_DEPTH: usize = 4;

/// The top-level fields of items, in the order in which they were first seen.
#[derive(Default)]
pub struct TypeGuess(IndexMap<String, Values>);

/// What the values of a field, or the elements of its lists, have in common.
#[derive(Default)]
struct Values {
    /// The types that all plain values fit, the narrowest first. None before the first.
    plain: Option<Vec<ColumnType>>,
    elements: Option<Box<Values>>,
    has_objects: bool,
}

impl TypeGuess {
    pub fn add(&mut self, item: Item<'_>) {
        for (key, value) in item.fields() {
            self.0.entry(json::identity(key)).or_default().add(value, 0);
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, ColumnType)> {
        self.0.iter().map(|(name, values)| (name.as_str(), values.kind()))
    }
}

impl Values {
    fn add(&mut self, value: &[u8], depth: usize) {
        use ColumnType::{Bool, Date, Double, Int64, String, Timestamp};
        // Text that looks like a number stays text, as an article number or a postcode should.
        let natural = match value {
            b"null" => return,
            [b'[', ..] if depth < MAX_DEPTH => {
                let elements = self.elements.get_or_insert_default();
                return json::elements(value).for_each(|element| elements.add(element, depth + 1));
            }
            [b'[' | b'{', ..] => return self.has_objects = true,
            [b'"', _, _, _, _, b'-', ..] => vec![Date, Timestamp, String],
            [b'"', ..] => vec![String],
            b"true" | b"false" => vec![Bool, String],
            _ if value.contains(&b'.') => vec![Double, String],
            _ => vec![Int64, Double, String],
        };
        let fits = |kind: &ColumnType| natural.contains(kind) && convert::push(kind, value, &mut Vec::new()).is_ok();
        self.plain.get_or_insert_with(|| natural.clone()).retain(fits);
    }

    fn kind(&self) -> ColumnType {
        match (&self.plain, &self.elements, self.has_objects) {
            (None, None, false) => ColumnType::String,
            (Some(plain), None, false) => plain.first().cloned().unwrap_or(ColumnType::Json),
            (None, Some(elements), false) => ColumnType::List(Box::new(elements.kind())),
            _ => ColumnType::Json,
        }
    }
}
