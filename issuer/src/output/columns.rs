//! Finds the value of a column in an item, and the columns that no item had.

use crate::json::{self, Edit, Item};

/// A column is a field's name, or else a dotted path.
pub(super) fn value<'a>(column: &str, item: Item<'a>, edits: &[Edit<'a>]) -> Option<&'a [u8]> {
    let top = |name: &str| edits.iter().find(|edit| edit.0 == name).map_or_else(|| item.get(name), |edit| edit.1);
    top(column).or_else(|| {
        let (first, rest) = column.split_once('.')?;
        rest.split('.').try_fold(top(first)?, json::field)
    })
}

/// The columns that none of some items had, not even as null.
#[derive(Debug, Default)]
pub(crate) struct AbsentColumns(
    /// By their indices. None before the first item.
    Option<Vec<usize>>,
);

impl AbsentColumns {
    pub fn note(&mut self, columns: &[String], item: Item<'_>, edits: &[Edit<'_>]) {
        let absent = self.0.get_or_insert_with(|| (0..columns.len()).collect());
        absent.retain(|index| value(&columns[*index], item, edits).is_none());
    }

    /// Takes in the items that `other` has seen.
    pub fn merge(&mut self, other: Self) {
        match (&mut self.0, other.0) {
            (Some(absent), Some(other)) => absent.retain(|index| other.contains(index)),
            (absent, other) => *absent = absent.take().or(other),
        }
    }

    pub fn names<'a>(&self, columns: &'a [String]) -> impl Iterator<Item = &'a str> {
        self.0.iter().flatten().map(|index| columns[*index].as_str())
    }
}
