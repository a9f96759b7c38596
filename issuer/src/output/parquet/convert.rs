//! Converts a JSON value to a cell of a column's type, and only where nothing is lost.
//!
//! Text is UTF-8 and a boolean one byte. An integer, a double, a decimal's units (`i128`), a date's days since 1970
//! (`i32`) and a timestamp's microseconds are big-endian.

use std::borrow::Cow;

use jiff::{civil, fmt::temporal::Pieces};
use sluice_model::issuer::ColumnType;

use super::cells;
use crate::json;

const EPOCH: civil::Date = civil::date(1970, 1, 1);

/// How much of a value a reason shows.
const SHOWN_BYTES: usize = 60;

/// Why a value does not fit: the end of a sentence about it.
type Misfit = &'static str;

/// Appends the value's cell, or says why it does not fit.
pub(super) fn push(kind: &ColumnType, value: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    if value == b"null" {
        cells::push_null(out);
        return Ok(());
    }
    let explain = |misfit: Misfit| {
        let text = String::from_utf8_lossy(value);
        let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
        format!("{shown}{} {misfit}", if shown.len() < text.len() { "…" } else { "" })
    };
    let text = if value.starts_with(b"\"") { json::unescape(value) } else { Cow::Borrowed(value) };
    cells::push(out, |out| match kind {
        ColumnType::List(element) if text.starts_with(b"[") && (value.starts_with(b"[") || json::is_value(&text)) => {
            json::elements(&text).try_for_each(|value| push(element, value, out))
        }
        _ => write_content(kind, value, &text, out).map_err(explain),
    })
}

/// `text` is a string's characters, or any other value itself.
fn write_content(kind: &ColumnType, value: &[u8], text: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    match kind {
        ColumnType::String if value.starts_with(b"\"") => {
            // The item is UTF-8, so only an escape can give something else.
            if text.len() + 2 < value.len() && memchr::memchr(0xed, text).is_some() && str::from_utf8(text).is_err() {
                return Err("holds half of a surrogate pair, which is not text");
            }
            out.extend_from_slice(text);
        }
        ColumnType::String | ColumnType::Json => write_json(value, out),
        ColumnType::Bool if text.eq_ignore_ascii_case(b"true") => out.push(1),
        ColumnType::Bool if text.eq_ignore_ascii_case(b"false") => out.push(0),
        ColumnType::Bool => return Err("is neither true nor false"),
        ColumnType::Int64 => {
            let units = Number::parse(text)?.units(0, "is not a whole number")?;
            out.extend(i64::try_from(units).map_err(|_| TOO_LARGE)?.to_be_bytes());
        }
        ColumnType::Double => out.extend(double(text)?.to_be_bytes()),
        ColumnType::Decimal { precision, scale } => {
            let units = Number::parse(text)?.units(*scale, "has too many digits after the point")?;
            if units.unsigned_abs() >= 10_u128.pow(u32::from(*precision)) {
                return Err(TOO_LARGE);
            }
            out.extend(units.to_be_bytes());
        }
        ColumnType::Date => out.extend(days(value, text).ok_or("is not a date such as 2026-01-31")?.to_be_bytes()),
        ColumnType::Timestamp => out.extend(microseconds(value, text)?.to_be_bytes()),
        ColumnType::List(_) => return Err("is not a list"),
    }
    Ok(())
}

/// Compact, as in CSV, unless that would undo the escape of half a surrogate pair.
fn write_json(value: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    json::push_compact(out, value);
    if str::from_utf8(&out[start..]).is_err() {
        out.truncate(start);
        out.extend_from_slice(value);
    }
}

const TOO_LARGE: Misfit = "is too large";
const NO_NUMBER: Misfit = "is not a number such as 1234.5";

/// A number in JSON's syntax, exactly: its digits, times ten to the power of `exponent`.
struct Number<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Number<'a> {
    fn parse(text: &'a [u8]) -> Result<Self, Misfit> {
        let digits = |text: &'a [u8]| match text.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => Err(NO_NUMBER),
            count => Ok(text.split_at(count)),
        };
        let (whole, rest) = digits(text.strip_prefix(b"-").unwrap_or(text))?;
        let (fraction, rest) = rest.strip_prefix(b".").map_or(Ok((&[][..], rest)), digits)?;
        let power: i32 = match rest {
            [] => 0,
            [b'e' | b'E', power @ ..] => str::from_utf8(power).ok().and_then(|it| it.parse().ok()).ok_or(NO_NUMBER)?,
            _ => return Err(NO_NUMBER),
        };
        if matches!(whole, [b'0', _, ..]) {
            return Err("would lose its leading zeros");
        }
        Ok(Self { is_negative: text[0] == b'-', whole, fraction, exponent: i64::from(power) - fraction.len() as i64 })
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + use<'a> {
        self.whole.iter().chain(self.fraction).map(|digit| digit - b'0')
    }

    /// The digits without the zeros at both ends.
    fn significant(&self) -> Vec<u8> {
        let mut digits: Vec<_> = self.digits().skip_while(|digit| *digit == 0).collect();
        while digits.pop_if(|digit| *digit == 0).is_some() {}
        digits
    }

    /// The number times ten to the power of `scale`. Gives `too_fine` if that is not whole.
    fn units(&self, scale: u8, too_fine: Misfit) -> Result<i128, Misfit> {
        let count = self.whole.len() + self.fraction.len();
        let zeros = self.digits().rev().take_while(|digit| *digit == 0).count();
        if zeros == count {
            return Ok(0);
        }
        let power = self.exponent + zeros as i64 + i64::from(scale);
        if power < 0 {
            return Err(too_fine);
        }
        let add = |sum: i128, digit| sum.checked_mul(10)?.checked_add(i128::from(digit));
        let factor = u32::try_from(power).ok().and_then(|power| 10_i128.checked_pow(power));
        let units = self.digits().take(count - zeros).try_fold(0, add).zip(factor);
        let units = units.and_then(|(digits, factor)| digits.checked_mul(factor)).ok_or(TOO_LARGE)?;
        Ok(if self.is_negative { -units } else { units })
    }
}

/// A number fits if its double can be printed with the same digits again.
fn double(text: &[u8]) -> Result<f64, Misfit> {
    let number = Number::parse(text)?;
    let double: f64 = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(NO_NUMBER)?;
    if double.is_normal() && number.whole.len() + number.fraction.len() <= f64::DIGITS as usize {
        return Ok(double);
    }
    if double.is_infinite() {
        return Err(TOO_LARGE);
    }
    let digits = number.significant();
    let is_same = |printed: String| Number::parse(printed.as_bytes()).is_ok_and(|it| it.significant() == digits);
    let fits = is_same(format!("{double:e}")) || is_same(format!("{double:.*e}", digits.len().clamp(1, 800) - 1));
    if fits { Ok(double) } else { Err("has more digits than a double holds") }
}

fn pieces<'a>(value: &[u8], text: &'a [u8]) -> Option<Pieces<'a>> {
    Pieces::parse(text).ok().filter(|pieces| {
        value.starts_with(b"\"") && (pieces.offset().is_some() || pieces.time_zone_annotation().is_none())
    })
}

fn days(value: &[u8], text: &[u8]) -> Option<i32> {
    let date = pieces(value, text).filter(|pieces| pieces.time().is_none())?.date();
    i32::try_from(date.duration_since(EPOCH).as_hours() / 24).ok()
}

/// A time with no offset is taken as UTC.
fn microseconds(value: &[u8], text: &[u8]) -> Result<i64, Misfit> {
    let pieces = pieces(value, text).ok_or("is not a time such as 2026-01-31T09:30:00Z")?;
    let time = pieces.time().unwrap_or_default();
    if time.nanosecond() != 0 {
        return Err("is finer than a microsecond");
    }
    let local = pieces.date().to_datetime(time).duration_since(EPOCH.into()).as_micros() as i64;
    Ok(local - pieces.to_numeric_offset().map_or(0, |offset| i64::from(offset.seconds()) * 1_000_000))
}
