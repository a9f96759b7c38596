//! A scanned item: its fields are found, replaced and removed by offset.

use super::{Member, push_quoted, unescape};

/// A valid JSON object on one line, with the members that [`super::scan`] found in it.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub text: &'a [u8],
    pub members: &'a [Member],
}

/// A field's name and its new value as JSON, or `None` to remove it.
pub type Edit<'a> = (&'a str, Option<&'a [u8]>);

impl<'a> Item<'a> {
    fn slice(&self, (start, end): (u32, u32)) -> &'a [u8] {
        &self.text[start as usize..end as usize]
    }

    #[inline]
    fn is_named(&self, member: &Member, name: &str) -> bool {
        if member.key_has_escapes {
            return *unescape(self.slice(member.key)) == *name.as_bytes();
        }
        let (start, end) = member.key;
        (end - start) as usize == name.len() + 2 && self.slice((start + 1, end - 1)) == name.as_bytes()
    }

    /// A field's value. The last of a repeated key wins, as in Python.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.members.iter().rfind(|member| self.is_named(member, name)).map(|member| self.slice(member.value))
    }

    /// The keys, with their quotes, and the values.
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.members.iter().map(move |member| (self.slice(member.key), self.slice(member.value)))
    }

    /// Appends the item with these edits, whose names differ. A field keeps its place, a new one goes last, and all
    /// else is copied byte for byte.
    pub fn write_edited(&self, edits: &[Edit<'_>], out: &mut Vec<u8>) {
        out.push(b'{');
        let opened = out.len();
        let comma = |out: &mut Vec<u8>| out.extend((out.len() > opened).then_some(b','));
        let mut untouched: Option<(u32, u32)> = None;
        for (index, member) in self.members.iter().enumerate() {
            let Some((name, value)) = edits.iter().find(|(name, _)| self.is_named(member, name)) else {
                untouched = Some((untouched.map_or(member.key.0, |span| span.0), member.value.1));
                continue;
            };
            if let Some(span) = untouched.take() {
                comma(out);
                out.extend_from_slice(self.slice(span));
            }
            let repeated = || self.members[index + 1..].iter().any(|later| self.is_named(later, name));
            if let Some(value) = value.filter(|_| !repeated()) {
                comma(out);
                out.extend_from_slice(self.slice((member.key.0, member.value.0)));
                out.extend_from_slice(value);
            }
        }
        if let Some(span) = untouched {
            comma(out);
            out.extend_from_slice(self.slice(span));
        }
        for (name, value) in edits {
            if let Some(value) = value.filter(|_| self.get(name).is_none()) {
                comma(out);
                push_quoted(out, name.as_bytes());
                out.push(b':');
                out.extend_from_slice(value);
            }
        }
        out.push(b'}');
    }
}
