//! Counts in how many items each top-level field, and each expression in `checks`, has a value.

use std::collections::{BTreeMap, HashMap};

use sluice_model::checks::{Checks, Figures};

use crate::{
    expr::Expr,
    json::{self, Item, Member},
};

/// Items that use data as keys must not swell a record. Further fields, and longer names, are not counted.
const MAX_FIELDS: usize = 300;
const MAX_KEY_BYTES: usize = 130;

/// It builds no tree: the scanner finds the fields, and most are where they were in the last item.
#[derive(Debug, Default)]
pub struct Coverage {
    items: u64,
    fields: Vec<Field>,
    /// Places in `fields`, by each way in which a key has been written, quotes included.
    by_key: HashMap<Vec<u8>, usize>,
    /// The place in `fields` of each member of the last item.
    last_layout: Vec<usize>,
    expressions: Vec<(String, Expr, u64)>,
    members: Vec<Member>,
    tidied: Vec<u8>,
}

#[derive(Debug)]
struct Field {
    name: String,
    /// As it was first written.
    key: Vec<u8>,
    count: u64,
    /// The number of the last item that was counted, since a key may be repeated.
    counted_in: u64,
}

impl Coverage {
    pub fn new(checks: Option<&Checks>) -> Result<Self, String> {
        let texts = checks.into_iter().flat_map(|checks| checks.coverage.keys());
        let expressions = texts.map(|text| Ok((text.clone(), Expr::new(text)?, 0))).collect::<Result<_, String>>()?;
        Ok(Self { expressions, ..Self::default() })
    }

    /// Counts whole lines of JSON Lines. One that is no JSON object is no item.
    pub fn add_lines(&mut self, lines: &[u8]) {
        let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines);
        let (mut members, mut tidied) = (std::mem::take(&mut self.members), std::mem::take(&mut self.tidied));
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines).chain([lines.len()]) {
            let text = lines[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
            members.clear();
            match json::scan(text, &mut members) {
                Ok(false) => self.add(Item { text, members: &members }),
                Ok(true) => {
                    tidied.clear();
                    members.clear();
                    json::tidy(text, &mut tidied);
                    if json::scan(&tidied, &mut members).is_ok() {
                        self.add(Item { text: &tidied, members: &members });
                    }
                }
                Err(_) => {}
            }
        }
        (self.members, self.tidied) = (members, tidied);
    }

    /// Counts an item that has been scanned.
    pub fn add(&mut self, item: Item<'_>) {
        self.items += 1;
        for (position, (key, value)) in item.fields().enumerate() {
            let Some(place) = self.place_of(position, key) else { continue };
            let field = &mut self.fields[place];
            // The last of a repeated key wins.
            field.count -= u64::from(field.counted_in == self.items);
            field.counted_in = if has_value(value) { self.items } else { 0 };
            field.count += u64::from(field.counted_in != 0);
        }
        for (_, expression, count) in &mut self.expressions {
            *count += u64::from(expression.eval(item).is_ok_and(|value| has_value(&value)));
        }
    }

    #[inline]
    fn place_of(&mut self, position: usize, key: &[u8]) -> Option<usize> {
        match self.last_layout.get(position) {
            Some(place) if self.fields[*place].key == key => Some(*place),
            _ => self.look_up(position, key),
        }
    }

    fn look_up(&mut self, position: usize, key: &[u8]) -> Option<usize> {
        let place = self.by_key.get(key).copied().or_else(|| self.add_field(key))?;
        if position < MAX_FIELDS {
            self.last_layout.resize(self.last_layout.len().max(position + 1), place);
            self.last_layout[position] = place;
        }
        Some(place)
    }

    fn add_field(&mut self, key: &[u8]) -> Option<usize> {
        if self.by_key.len() >= MAX_FIELDS || key.len() > MAX_KEY_BYTES {
            return None;
        }
        let name = String::from_utf8_lossy(&json::unescape(key)).into_owned();
        let place = self.fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
            self.fields.push(Field { name, key: key.to_vec(), count: 0, counted_in: 0 });
            self.fields.len() - 1
        });
        self.by_key.insert(key.to_vec(), place);
        Some(place)
    }

    /// The items and the coverage so far. Those of several counters add up, name by name.
    pub fn figures(&self) -> Figures {
        let fields = self.fields.iter().map(|field| (field.name.clone(), field.count));
        let mut coverage: BTreeMap<_, _> = fields.collect();
        coverage.extend(self.expressions.iter().map(|(text, _, count)| (text.clone(), *count)));
        Figures { items: self.items, coverage, ..Figures::default() }
    }
}

/// All but null and an empty string, array or object. False and zero are values.
#[inline]
fn has_value(value: &[u8]) -> bool {
    value == b"false" || crate::expr::is_true(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn count(expressions: serde_json::Value, lines: &str) -> (u64, serde_json::Value) {
        let checks = serde_json::from_value(json!({"coverage": expressions})).unwrap();
        let mut coverage = Coverage::new(Some(&checks)).unwrap();
        coverage.add_lines(lines.as_bytes());
        (coverage.figures().items, json!(coverage.figures().coverage))
    }

    #[test]
    fn null_and_empty_values_do_not_count_and_false_and_zero_do() {
        let values = ["null", "\"\"", "[]", "{ }", "NaN", "0", "false", "\" \"", "[null]"];
        let lines: String =
            values.iter().map(|value| format!("{{\"a\": {value}, \"b\": {{\"c\": {value}}}}}\n")).collect();
        assert_eq!(
            count(json!({"b.c": "1%", "gone": "1%"}), &lines),
            (9, json!({"a": 4, "b": 9, "b.c": 4, "gone": 0}))
        );
    }

    #[test]
    fn a_field_is_counted_once_an_item_however_it_is_written() {
        let lines = "\u{feff}{\"a\":1,\"b\":1}\r\n\n{\"b\":1,\"\\u0061\":1}\nnot JSON\n[1]\n{\"a\":1,\"a\":1,\"b\":1,\"b\":null}";
        assert_eq!(count(json!({}), lines), (3, json!({"a": 3, "b": 2})));
    }

    #[test]
    fn a_checked_field_is_counted_past_the_limit_on_fields() {
        let lines: String = (0..2 * MAX_FIELDS).map(|number| format!("{{\"k{number}\":1}}\n")).collect();
        let (_, coverage) = count(json!({"k599": "1%"}), &lines);
        assert_eq!((coverage.as_object().unwrap().len(), &coverage["k599"]), (MAX_FIELDS + 1, &json!(1)));
    }
}
