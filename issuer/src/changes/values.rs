//! Compares two JSON values as they are written. Key order, spaces and escapes do not matter, numbers are equal if
//! their values are, and a missing field equals null.

use std::borrow::Cow;

use indexmap::IndexMap;

use crate::{
    expr::{push_array, push_object},
    json::{self, elements, members, unescape},
};

pub(super) const NULL: &[u8] = b"null";

/// The parts of a value that are compared. In an array it applies to each element.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// Whether the value itself is compared, with the members that are not `named`.
    rest: bool,
    named: Vec<(String, Scope)>,
}

static WHOLE: Scope = Scope { rest: true, named: Vec::new() };
static NOTHING: Scope = Scope { rest: false, named: Vec::new() };

impl Scope {
    /// Makes all that is at `path` compared, or not.
    pub fn set(&mut self, path: &[&str], compared: bool) {
        let Some((name, deeper)) = path.split_first() else {
            *self = Self { rest: compared, named: Vec::new() };
            return;
        };
        let index = match self.named.iter().position(|(known, _)| known == name) {
            Some(index) => index,
            None if self.rest == compared => return,
            None => {
                self.named.push(((*name).to_owned(), Self { rest: self.rest, named: Vec::new() }));
                self.named.len() - 1
            }
        };
        self.named[index].1.set(deeper, compared);
    }

    pub fn member(&self, name: &[u8]) -> &Self {
        let named = self.named.iter().find(|(known, _)| known.as_bytes() == name);
        named.map_or(if self.rest { &WHOLE } else { &NOTHING }, |(_, scope)| scope)
    }

    fn is_nothing(&self) -> bool {
        !self.rest && self.named.is_empty()
    }

    pub fn same(&self, a: &[u8], b: &[u8]) -> bool {
        if a == b || self.is_nothing() {
            return true;
        }
        let same_elements =
            || elements(a).count() == elements(b).count() && elements(a).zip(elements(b)).all(|(a, b)| self.same(a, b));
        let same_members = || paired(a, b).iter().all(|(name, pair)| self.member(name).same(pair.old, pair.new));
        match (a.first(), b.first()) {
            _ if !self.rest => same_elements() && same_members(),
            (Some(b'['), Some(b'[')) => same_elements(),
            (Some(b'{'), Some(b'{')) => same_members(),
            (Some(b'"'), Some(b'"')) => unescape(a) == unescape(b),
            (Some(b'-' | b'0'..=b'9'), Some(b'-' | b'0'..=b'9')) => decimal(a).is_some_and(|a| Some(a) == decimal(b)),
            _ => false,
        }
    }

    /// The compared parts of `old`. A compared member that only `new` has is null.
    pub fn keep<'a>(&self, old: &'a [u8], new: &[u8]) -> Cow<'a, [u8]> {
        let mut out = Vec::new();
        match old.first() {
            _ if self.named.is_empty() => return Cow::Borrowed(old),
            Some(b'[') => push_array(&mut out, elements(old).map(|element| self.keep(element, NULL))),
            Some(b'{') if self.rest => self.push_kept(&paired(old, new), &mut out),
            _ if self.rest => return Cow::Borrowed(old),
            _ => {
                let kept = self.named.iter().map(|(name, scope)| {
                    let [old, new] = [old, new].map(|object| json::field(object, name).unwrap_or(NULL));
                    (json::quoted(name), scope.keep(old, new))
                });
                push_object(&mut out, kept);
            }
        }
        Cow::Owned(out)
    }

    pub fn push_kept(&self, pairs: &Pairs<'_>, out: &mut Vec<u8>) {
        let kept = pairs.iter().filter_map(|(name, pair)| {
            let scope = self.member(name);
            (!scope.is_nothing()).then(|| (pair.key, scope.keep(pair.old, pair.new)))
        });
        push_object(out, kept);
    }
}

/// What two objects have under one name.
pub(crate) struct Pair<'a> {
    /// With its quotes.
    pub key: &'a [u8],
    pub old: &'a [u8],
    pub new: &'a [u8],
}

pub(super) type Pairs<'a> = IndexMap<Cow<'a, [u8]>, Pair<'a>>;

/// The members of two objects by name. The last of a repeated key wins.
pub(super) fn paired<'a>(old: &'a [u8], new: &'a [u8]) -> Pairs<'a> {
    let mut pairs = Pairs::new();
    for (key, value) in members(old) {
        pairs.insert(unescape(key), Pair { key, old: value, new: NULL });
    }
    for (key, value) in members(new) {
        pairs.entry(unescape(key)).or_insert(Pair { key, old: NULL, new: NULL }).new = value;
    }
    pairs
}

/// A number's sign, its digits with no zero at either end, and the power of ten of the last. None past what an
/// exponent can be.
fn decimal(number: &[u8]) -> Option<(bool, String, i128)> {
    let text = str::from_utf8(number).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) =
        mantissa.trim_start_matches('-').split_once('.').unwrap_or((mantissa.trim_matches('-'), ""));
    let digits = [whole, fraction].concat();
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    let power = i128::from(exponent.parse::<i64>().ok()?) + zeros as i128 - fraction.len() as i128;
    Some(match digits.trim_matches('0') {
        "" => (false, String::new(), 0),
        digits => (mantissa.starts_with('-'), digits.to_owned(), power),
    })
}
