//! JSON numbers, compared and added as decimals where 38 digits hold them, and as floats beyond that.

use std::{cmp::Ordering, fmt, ops::Add};

const MAX_SCALE: u32 = 38;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// `digits` / 10^`scale`.
    Exact {
        digits: i128,
        scale: u32,
    },
    Float(f64),
}

impl Number {
    pub const ZERO: Self = Self::Exact { digits: 0, scale: 0 };

    /// None for any other JSON value.
    pub fn parse(value: &[u8]) -> Option<Self> {
        value.first().filter(|first| matches!(first, b'-' | b'0'..=b'9'))?;
        let text = str::from_utf8(value).ok()?;
        Self::exact(text).or_else(|| text.parse().ok().map(Self::Float))
    }

    fn exact(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let mut digits = mantissa
            .bytes()
            .filter(u8::is_ascii_digit)
            .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(i128::from(digit - b'0')))?;
        if mantissa.starts_with('-') {
            digits = -digits;
        }
        let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let scale = i32::try_from(decimals).ok()?.checked_sub(exponent.parse().ok()?)?;
        match u32::try_from(scale) {
            Ok(scale) => (scale <= MAX_SCALE).then_some(Self::Exact { digits, scale }),
            Err(_) => Some(Self::Exact { digits: shift(digits, scale.unsigned_abs())?, scale: 0 }),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Exact { .. } => self.to_string().parse().unwrap_or(f64::NAN),
            Self::Float(float) => float,
        }
    }

    /// Both numbers' digits at one scale.
    fn align(self, other: Self) -> Option<(i128, i128, u32)> {
        let (Self::Exact { digits: a, scale: m }, Self::Exact { digits: b, scale: n }) = (self, other) else {
            return None;
        };
        let scale = m.max(n);
        Some((shift(a, scale - m)?, shift(b, scale - n)?, scale))
    }

    pub fn compare(self, other: Self) -> Ordering {
        self.align(other).map_or_else(|| self.to_f64().total_cmp(&other.to_f64()), |(a, b, _)| a.cmp(&b))
    }
}

fn shift(digits: i128, places: u32) -> Option<i128> {
    digits.checked_mul(10_i128.checked_pow(places)?)
}

impl Add for Number {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let exact = self.align(other).and_then(|(a, b, scale)| Some(Self::Exact { digits: a.checked_add(b)?, scale }));
        exact.unwrap_or_else(|| Self::Float(self.to_f64() + other.to_f64()))
    }
}

/// As JSON, in which infinity is `null`.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exact { digits, scale: 0 } => write!(out, "{digits}"),
            Self::Exact { digits, scale } => {
                let (sign, size, one) = (if digits < 0 { "-" } else { "" }, digits.unsigned_abs(), 10_u128.pow(scale));
                write!(out, "{sign}{}.{:0width$}", size / one, size % one, width = scale as usize)
            }
            Self::Float(float) => write!(out, "{}", serde_json::Value::from(float)),
        }
    }
}
