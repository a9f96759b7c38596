//! The JSON form of each of Parquet's types.

use std::io::Write;

use jiff::{SignedDuration, civil};
use parquet::{
    basic::{ConvertedType as Converted, LogicalType as Logical, TimeUnit, Type as Physical},
    schema::types::Type,
};

use super::column::Stored;
use crate::json;

const EPOCH: civil::DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
const JULIAN_DAY_OF_EPOCH: i128 = 2_440_588;
const DAY_NANOS: i128 = 86_400_000_000_000;

#[derive(Clone, Copy)]
pub(super) enum Leaf {
    /// A boolean or a signed number.
    Plain,
    Unsigned,
    Half,
    Decimal {
        scale: usize,
    },
    Text,
    Json,
    Uuid,
    Date,
    /// Each with its unit in nanoseconds.
    Time(i128),
    Timestamp {
        unit: i128,
        is_utc: bool,
    },
}

impl Leaf {
    /// An error is the name of a type that is not read.
    pub fn of(field: &Type) -> Result<Self, String> {
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        // The crate fills in the converted type wherever a logical type has one.
        let info = field.get_basic_info();
        Ok(match (info.logical_type_ref(), info.converted_type()) {
            (Some(Logical::Timestamp(of)), _) => {
                Self::Timestamp { unit: nanos(&of.unit), is_utc: of.is_adjusted_to_u_t_c }
            }
            (Some(Logical::Time(of)), _) => Self::Time(nanos(&of.unit)),
            (Some(Logical::Uuid), _) => Self::Uuid,
            (Some(Logical::Float16), _) => Self::Half,
            (Some(Logical::Unknown), _) => Self::Plain,
            (Some(Logical::Geometry(_) | Logical::Geography(_)), _) => return Err("geometry".into()),
            (_, Converted::UTF8 | Converted::ENUM) => Self::Text,
            (_, Converted::JSON) => Self::Json,
            (_, Converted::DATE) => Self::Date,
            (_, Converted::DECIMAL) => match (field.get_precision(), field.get_scale()) {
                (..=38, scale @ 0..=38) => Self::Decimal { scale: scale as usize },
                (precision, scale) => return Err(format!("decimal({precision},{scale})")),
            },
            (_, Converted::TIME_MILLIS) => Self::Time(1_000_000),
            (_, Converted::TIME_MICROS) => Self::Time(1000),
            (_, Converted::TIMESTAMP_MILLIS) => Self::Timestamp { unit: 1_000_000, is_utc: true },
            (_, Converted::TIMESTAMP_MICROS) => Self::Timestamp { unit: 1000, is_utc: true },
            (_, Converted::UINT_8 | Converted::UINT_16 | Converted::UINT_32 | Converted::UINT_64) => Self::Unsigned,
            (_, Converted::INT_8 | Converted::INT_16 | Converted::INT_32 | Converted::INT_64) => Self::Plain,
            (None, Converted::NONE) => match field.get_physical_type() {
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => return Err("binary".into()),
                Physical::INT96 => Self::Timestamp { unit: 1, is_utc: false },
                _ => Self::Plain,
            },
            (Some(other), Converted::NONE) => return Err(format!("{other:?}").to_lowercase()),
            (_, other) => return Err(other.to_string().to_lowercase()),
        })
    }

    /// Gives None, and writes nothing, for a value that has no JSON form. NaN and the infinities are null.
    pub fn write(self, value: Stored<'_>, out: &mut Vec<u8>) -> Option<()> {
        let moment = |unit: i128| {
            let since = SignedDuration::try_from_nanos_i128(integer(value)?.checked_mul(unit)?)?;
            EPOCH.checked_add(since).ok()
        };
        match (self, value) {
            (Self::Plain, Stored::Bool(value)) => serde_json::to_writer(out, &value).ok(),
            (Self::Plain, Stored::Float(value)) => serde_json::to_writer(out, &value).ok(),
            (Self::Plain, Stored::Double(value)) => serde_json::to_writer(out, &value).ok(),
            (Self::Plain, _) => serde_json::to_writer(out, &i64::try_from(integer(value)?).ok()?).ok(),
            (Self::Unsigned, Stored::Int32(value)) => serde_json::to_writer(out, &value.cast_unsigned()).ok(),
            (Self::Unsigned, Stored::Int64(value)) => serde_json::to_writer(out, &value.cast_unsigned()).ok(),
            (Self::Half, Stored::Bytes(&[low, high])) => serde_json::to_writer(out, &half(low, high)).ok(),
            (Self::Decimal { scale }, _) => {
                let units = integer(value)?;
                let digits = format!("{:0width$}", units.unsigned_abs(), width = scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                let (sign, point) = (if units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
                write!(out, "{sign}{whole}{point}{fraction}").ok()
            }
            (Self::Json, Stored::Bytes(text)) if json::is_value(text) => out.write_all(text).ok(),
            (Self::Text | Self::Json, Stored::Bytes(text)) => {
                json::push_quoted(out, text);
                Some(())
            }
            (Self::Uuid, Stored::Bytes(bytes)) => {
                let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
                write!(out, "\"{}-{}-{}-{}-{}\"", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]).ok()
            }
            (Self::Date, _) => write!(out, "\"{}\"", moment(DAY_NANOS)?.date()).ok(),
            (Self::Time(unit), _) => {
                write!(out, "\"{}\"", moment(unit).filter(|at| at.date() == EPOCH.date())?.time()).ok()
            }
            (Self::Timestamp { unit, is_utc }, _) => {
                write!(out, "\"{}{}\"", moment(unit)?, if is_utc { "Z" } else { "" }).ok()
            }
            _ => None,
        }
    }
}

/// Bytes are a big-endian decimal's, and 96 bits are a day and its nanoseconds.
fn integer(value: Stored<'_>) -> Option<i128> {
    match value {
        Stored::Int32(value) => Some(value.into()),
        Stored::Int64(value) => Some(value.into()),
        Stored::Int96(value) => {
            let [low, high, day] = <[u32; 3]>::try_from(value.data()).ok()?.map(i128::from);
            Some((day - JULIAN_DAY_OF_EPOCH) * DAY_NANOS + (high << 32 | low))
        }
        Stored::Bytes([first, rest @ ..]) => rest
            .iter()
            .try_fold(i128::from(first.cast_signed()), |sum, byte| Some(sum.checked_mul(256)? + i128::from(*byte))),
        _ => None,
    }
}

fn half(low: u8, high: u8) -> f32 {
    let (exponent, fraction) = (i32::from(high >> 2 & 31), f32::from(u16::from_le_bytes([low, high & 3])));
    let size = match exponent {
        0 => fraction * 2_f32.powi(-24),
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2_f32.powi(exponent - 25),
    };
    if high < 128 { size } else { -size }
}
