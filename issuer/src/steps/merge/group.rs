//! Folds the items of one group into one item, field by field.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeMap};

use indexmap::IndexMap;
use sluice_model::issuer::Reducer;

use crate::{
    expr::{self, Number},
    json::{self, Item},
};

pub struct Reducers(pub BTreeMap<String, Reducer>);

impl Reducers {
    /// Refuses an item with a value that its reducer cannot take, before the item touches any group.
    pub fn check(&self, item: Item<'_>) -> Result<(), String> {
        for (name, reducer) in &self.0 {
            let Some(value) = item.get(name).filter(|value| *value != b"null") else { continue };
            let takes = match reducer {
                Reducer::Sum if Number::parse(value).is_none() => "sum takes numbers",
                Reducer::Min | Reducer::Max if expr::order(value, value).is_none() => {
                    "only numbers and strings compare"
                }
                _ => continue,
            };
            return Err(format!("fields.{name}: the value is {}, but {takes}", expr::kind(value)));
        }
        Ok(())
    }

    fn of(&self, name: &[u8]) -> Reducer {
        str::from_utf8(name).ok().and_then(|name| self.0.get(name)).copied().unwrap_or_default()
    }
}

/// By name, in the order first seen: the key as written, and the value so far.
#[derive(Default)]
pub struct Group {
    fields: IndexMap<Vec<u8>, (Vec<u8>, Reduced)>,
    /// About the size of the merged item.
    pub bytes: usize,
}

impl Group {
    pub fn add(&mut self, item: &[u8], reducers: &Reducers) {
        // The last of a repeated key wins, as everywhere.
        let fields: IndexMap<_, _> = json::members(item).map(|field| (json::unescape(field.0), field)).collect();
        for (name, (key, value)) in fields {
            let index = self.fields.get_index_of(&*name).unwrap_or_else(|| {
                self.bytes += key.len();
                let reduced = Reduced::new(reducers.of(&name));
                self.fields.insert_full(name.into_owned(), (key.to_vec(), reduced)).0
            });
            if value != b"null" {
                self.bytes = self.bytes.saturating_add_signed(self.fields[index].1.add(value));
            }
        }
    }

    pub fn write(mut self, reducers: &Reducers) -> Vec<u8> {
        for (name, _) in reducers.0.iter().filter(|(_, reducer)| **reducer == Reducer::Count) {
            self.fields.entry(name.clone().into_bytes()).or_insert_with(|| (json::quoted(name), Reduced::Count(0)));
        }
        let mut out = Vec::with_capacity(self.bytes + 2 * self.fields.len() + 2);
        expr::push_object(&mut out, self.fields.values().map(|(key, reduced)| (key, reduced.text())));
        out
    }
}

enum Reduced {
    /// `first`, `last`, `min` and `max` each keep one of the values.
    One(Reducer, Option<Vec<u8>>),
    Sum(Option<Number>),
    Count(u64),
    /// The elements, with commas between them.
    Collect(Vec<u8>),
    /// The elements by their identity.
    Union(IndexMap<Vec<u8>, Vec<u8>>),
}

impl Reduced {
    fn new(reducer: Reducer) -> Self {
        match reducer {
            Reducer::Sum => Self::Sum(None),
            Reducer::Count => Self::Count(0),
            Reducer::Collect => Self::Collect(Vec::new()),
            Reducer::Union => Self::Union(IndexMap::new()),
            one => Self::One(one, None),
        }
    }

    /// Gives the number of bytes by which it grew.
    fn add(&mut self, value: &[u8]) -> isize {
        let mut grown = 0;
        match self {
            Self::One(reducer, kept) => {
                if kept.as_deref().is_none_or(|kept| replaces(*reducer, value, kept)) {
                    grown = value.len() as isize - kept.replace(value.to_vec()).map_or(0, |old| old.len() as isize);
                }
            }
            Self::Sum(sum) => *sum = Some(sum.unwrap_or(Number::ZERO) + Number::parse(value).unwrap_or(Number::ZERO)),
            Self::Count(count) => *count += 1,
            Self::Collect(list) => {
                list.extend((!list.is_empty()).then_some(b','));
                list.extend_from_slice(value);
                grown = value.len() as isize + 1;
            }
            Self::Union(seen) => {
                for element in expr::flattened(value).filter(|element| *element != b"null") {
                    // The first byte keeps "1" and 1 apart.
                    let mut identity = element[..1].to_vec();
                    json::push_identity(&mut identity, element);
                    seen.entry(identity).or_insert_with(|| {
                        grown += element.len() as isize + 1;
                        element.to_vec()
                    });
                }
            }
        }
        grown
    }

    fn text(&self) -> Cow<'_, [u8]> {
        match self {
            Self::One(_, Some(value)) => value.into(),
            Self::One(_, None) | Self::Sum(None) => b"null".into(),
            Self::Sum(Some(sum)) => sum.to_string().into_bytes().into(),
            Self::Count(count) => count.to_string().into_bytes().into(),
            Self::Collect(list) => [b"[", list.as_slice(), b"]"].concat().into(),
            Self::Union(seen) => {
                let mut out = Vec::new();
                expr::push_array(&mut out, seen.values());
                out.into()
            }
        }
    }
}

fn replaces(reducer: Reducer, value: &[u8], kept: &[u8]) -> bool {
    // Where a field has both, a number wins over a string: that is a price beside "n/a".
    let wins = |wanted| expr::order(value, kept).map_or(kept.starts_with(b"\""), |order| order == wanted);
    match reducer {
        Reducer::Last => true,
        Reducer::Min => wins(Ordering::Less),
        Reducer::Max => wins(Ordering::Greater),
        _ => false,
    }
}
