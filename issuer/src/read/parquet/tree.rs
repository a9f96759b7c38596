//! Puts a row together from its leaf columns: structs and maps become objects, and lists arrays.

use std::ops::Range;

use parquet::{
    basic::{ConvertedType, LogicalType, Repetition},
    schema::types::{Type, TypePtr},
};

use super::{Fault, column::Column, leaf::Leaf};
use crate::{block::MAX_ITEM_BYTES, json};

const MAX_DEPTH: usize = 100;

pub(super) struct Node {
    /// The least definition level at which it is not null.
    defined: i16,
    /// The leaf columns under it.
    columns: Range<usize>,
    shape: Shape,
}

enum Shape {
    /// With the name of its top-level field.
    Leaf(Leaf, String),
    /// Each name is JSON, with its colon.
    Struct(Vec<(Vec<u8>, Node)>),
    /// A list, or with a key a map.
    Repeated { repetition: i16, key: Option<Box<Node>>, element: Box<Node> },
}

/// A row that is being written.
pub(super) struct Row<'a> {
    pub columns: &'a mut [Column],
    pub out: &'a mut Vec<u8>,
    pub start: usize,
    /// Why it is no item, if a value has no JSON form.
    pub fault: Option<String>,
}

/// Where a field stands in the schema.
#[derive(Clone, Copy)]
struct Place<'a> {
    top_name: &'a str,
    depth: usize,
    definition: i16,
    repetition: i16,
    column: usize,
}

impl Node {
    pub fn root(schema: &Type) -> Result<Self, Fault> {
        Self::of_struct(schema.get_fields(), Place { top_name: "", depth: 0, definition: 0, repetition: 0, column: 0 })
    }

    fn of_field(field: &Type, place: Place<'_>) -> Result<Self, Fault> {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => Self::of_value(field, place),
            Repetition::OPTIONAL => Self::of_value(field, Place { definition: place.definition + 1, ..place }),
            Repetition::REPEATED => Self::of_repeated(place, None, |inner| Self::of_value(field, inner)),
        }
    }

    /// A field whose own repetition is counted in `place`.
    fn of_value(field: &Type, place: Place<'_>) -> Result<Self, Fault> {
        let place = Place { depth: place.depth + 1, ..place };
        let refused = |kind: &str| {
            let cause = format!("the column {:?} has {kind}, which is not read", place.top_name);
            Fault::Refused(format!("{cause}; cast it to text, or leave it out"))
        };
        if place.depth > MAX_DEPTH {
            return Err(refused("more than 100 levels"));
        }
        if field.is_primitive() {
            let leaf = Leaf::of(field).map_err(|name| refused(&format!("the type {name}")))?;
            let shape = Shape::Leaf(leaf, place.top_name.into());
            return Ok(Self { defined: place.definition, columns: place.column..place.column + 1, shape });
        }
        let info = field.get_basic_info();
        let entry = match field.get_fields() {
            [] => return Err(refused("a struct with no fields")),
            [entry] if entry.get_basic_info().repetition() == Repetition::REPEATED => Some(&**entry),
            _ => None,
        };
        let inner = entry.filter(|entry| entry.is_group()).map_or(&[][..], Type::get_fields);
        match (info.logical_type_ref(), info.converted_type(), entry, inner) {
            (Some(LogicalType::Variant(_)), ..) => Err(refused("the type variant")),
            (_, ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, _, [key, value]) => {
                Self::of_repeated(place, Some(key), |inner| Self::of_field(value, inner))
            }
            // In the older forms of a list, the repeated field is itself the element.
            (_, ConvertedType::LIST, Some(entry), [element])
                if entry.name() != "array" && entry.name() != format!("{}_tuple", field.name()) =>
            {
                Self::of_repeated(place, None, |inner| Self::of_field(element, inner))
            }
            (_, ConvertedType::LIST, Some(entry), _) => Self::of_field(entry, place),
            _ => Self::of_struct(field.get_fields(), place),
        }
    }

    fn of_struct(fields: &[TypePtr], place: Place<'_>) -> Result<Self, Fault> {
        let (mut nodes, mut column) = (Vec::new(), place.column);
        for field in fields {
            let top_name = if place.depth == 0 { field.name() } else { place.top_name };
            let node = Self::of_field(field, Place { top_name, column, ..place })?;
            column = node.columns.end;
            nodes.push(([json::quoted(field.name()), b":".to_vec()].concat(), node));
        }
        Ok(Self { defined: place.definition, columns: place.column..column, shape: Shape::Struct(nodes) })
    }

    fn of_repeated(
        place: Place<'_>,
        key: Option<&Type>,
        element: impl FnOnce(Place<'_>) -> Result<Self, Fault>,
    ) -> Result<Self, Fault> {
        let inner = Place { definition: place.definition + 1, repetition: place.repetition + 1, ..place };
        let key = key.map(|key| Self::of_field(key, inner).map(Box::new)).transpose()?;
        let element = element(Place { column: key.as_ref().map_or(inner.column, |key| key.columns.end), ..inner })?;
        let columns = place.column..element.columns.end;
        let shape = Shape::Repeated { repetition: inner.repetition, key, element: Box::new(element) };
        Ok(Self { defined: place.definition, columns, shape })
    }

    pub fn write(&self, row: &mut Row<'_>) -> Result<(), Fault> {
        let first = self.columns.start;
        let definition = row.columns.get(first).map_or(Ok(0), Column::definition)?;
        let mut write_empty = |text: &[u8]| {
            row.columns[self.columns.clone()].iter_mut().for_each(Column::skip);
            row.out.extend_from_slice(text);
        };
        match &self.shape {
            _ if definition < self.defined => write_empty(b"null"),
            Shape::Repeated { key, .. } if definition == self.defined => {
                write_empty(if key.is_some() { b"{}" } else { b"[]" });
            }
            Shape::Repeated { repetition, key, element } => {
                row.out.push(if key.is_some() { b'{' } else { b'[' });
                loop {
                    key.iter().try_for_each(|key| key.write_as_key(row))?;
                    element.write(row)?;
                    if row.columns[first].repetition() != *repetition {
                        break;
                    }
                    if row.out.len() - row.start > MAX_ITEM_BYTES {
                        return Err(Fault::Refused(format!("a row is {}", json::Fault::TooLong)));
                    }
                    row.out.push(b',');
                }
                row.out.push(if key.is_some() { b'}' } else { b']' });
            }
            Shape::Struct(fields) => {
                row.out.push(b'{');
                for (index, (name, node)) in fields.iter().enumerate() {
                    row.out.extend((index > 0).then_some(b','));
                    row.out.extend_from_slice(name);
                    node.write(row)?;
                }
                row.out.push(b'}');
            }
            Shape::Leaf(leaf, name) => {
                if leaf.write(row.columns[first].take()?, row.out).is_none() {
                    row.out.extend_from_slice(b"null");
                    row.fault.get_or_insert_with(|| format!("not read, because {name:?} is out of range for its type"));
                }
            }
        }
        Ok(())
    }

    /// A key that is not text becomes its JSON.
    fn write_as_key(&self, row: &mut Row<'_>) -> Result<(), Fault> {
        let start = row.out.len();
        self.write(row)?;
        if row.out[start] != b'"' {
            let text = row.out.split_off(start);
            json::push_quoted(row.out, &text);
        }
        row.out.push(b':');
        Ok(())
    }
}
