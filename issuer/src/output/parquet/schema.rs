//! The Parquet type of each column. Every column, and every element of a list, may be null.

use std::sync::Arc;

use parquet::{
    basic::{LogicalType as Logical, Repetition, TimeUnit, Type as Physical},
    errors::Result,
    schema::types::{SchemaDescriptor, Type, TypePtr},
};
use sluice_model::issuer::ColumnType;

pub(super) fn of<'a>(columns: impl Iterator<Item = (&'a str, &'a ColumnType)>) -> Result<SchemaDescriptor> {
    let fields = columns.map(|(name, kind)| field(name, kind)).collect::<Result<_>>()?;
    Ok(SchemaDescriptor::new(Arc::new(Type::group_type_builder("schema").with_fields(fields).build()?)))
}

fn field(name: &str, kind: &ColumnType) -> Result<TypePtr> {
    let leaf = |physical, logical| {
        Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let field = match kind {
        ColumnType::String => leaf(Physical::BYTE_ARRAY, Some(Logical::String)).build(),
        ColumnType::Json => leaf(Physical::BYTE_ARRAY, Some(Logical::Json)).build(),
        ColumnType::Bool => leaf(Physical::BOOLEAN, None).build(),
        ColumnType::Int64 => leaf(Physical::INT64, None).build(),
        ColumnType::Double => leaf(Physical::DOUBLE, None).build(),
        ColumnType::Date => leaf(Physical::INT32, Some(Logical::Date)).build(),
        ColumnType::Timestamp => leaf(Physical::INT64, Some(Logical::timestamp(true, TimeUnit::MICROS))).build(),
        ColumnType::Decimal { precision, scale } => {
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            let logical = Some(Logical::decimal(scale, precision));
            let leaf = match precision {
                ..=9 => leaf(Physical::INT32, logical),
                10..=18 => leaf(Physical::INT64, logical),
                _ => leaf(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(16),
            };
            leaf.with_precision(precision).with_scale(scale).build()
        }
        ColumnType::List(element) => {
            let entry = Type::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let entry = entry.with_fields(vec![field("element", element)?]).build()?;
            let list = Type::group_type_builder(name).with_repetition(Repetition::OPTIONAL);
            list.with_logical_type(Some(Logical::List)).with_fields(vec![Arc::new(entry)]).build()
        }
    };
    field.map(Arc::new)
}
