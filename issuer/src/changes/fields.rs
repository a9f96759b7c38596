//! Tells whether an item has changed, in which fields, and what they were.

use sluice_model::issuer::{Changes, Stamp};

use super::values::{NULL, Scope, paired};
use crate::{
    expr::push_array,
    json::{self, Item, Member},
};

/// A task's `fields` and `ignore`. A name with dots is that of a field, where an item has one, and else a path.
pub(crate) struct Compared {
    /// Empty where every field is compared.
    fields: Vec<Field>,
    ignore: Vec<String>,
    /// Of a whole item, with each of `fields` as a path.
    scope: Scope,
}

struct Field {
    text: String,
    /// The first name of its path, and what is compared of the value there.
    top: String,
    scope: Scope,
}

/// What a changed item gains, as JSON.
#[derive(Debug)]
pub(crate) struct Difference {
    pub previous: Vec<u8>,
    pub changed_fields: Vec<u8>,
}

fn path(text: &str) -> Vec<&str> {
    text.split('.').collect()
}

fn scope_of<'a>(fields: impl IntoIterator<Item = Vec<&'a str>>, ignore: &[String]) -> Scope {
    let mut scope = Scope::default();
    fields.into_iter().for_each(|field| scope.set(&field, true));
    for ignored in ignore {
        scope.set(&[ignored], false);
        scope.set(&path(ignored), false);
    }
    scope
}

impl Field {
    fn is_a_name_in(&self, items: [Item<'_>; 2]) -> bool {
        self.top != self.text && items.iter().any(|item| item.get(&self.text).is_some())
    }

    fn same(&self, items: [Item<'_>; 2]) -> bool {
        let values = |name| items.map(|item| item.get(name).unwrap_or(NULL));
        if self.is_a_name_in(items) {
            let [old, new] = values(&self.text);
            return scope_of([Vec::new()], &[]).same(old, new);
        }
        let [old, new] = values(&self.top);
        self.scope.same(old, new)
    }
}

impl Compared {
    pub fn new(changes: &Changes, stamps: &[Stamp]) -> Self {
        let mut ignore = changes.ignore.clone();
        if changes.fields.is_empty() {
            // An earlier issuer's `input_source` differs in each run, whether or not this one writes its own.
            ignore.push("input_source".into());
            ignore.extend(stamps.contains(&Stamp::Id).then(|| "id".into()));
            ignore.extend(stamps.contains(&Stamp::Source).then(|| "source".into()));
            return Self { fields: Vec::new(), scope: scope_of([Vec::new()], &ignore), ignore };
        }
        let field = |text: &String| {
            let top = path(text)[0].to_owned();
            Field { text: text.clone(), scope: scope_of([path(text)], &ignore).member(top.as_bytes()).clone(), top }
        };
        let fields = changes.fields.iter().map(field).collect();
        Self { fields, scope: scope_of(changes.fields.iter().map(|text| path(text)), &ignore), ignore }
    }

    /// None if nothing has changed. `members` is scratch space.
    pub fn difference(&self, old: &[u8], new: Item<'_>, members: &mut Vec<Member>) -> Option<Difference> {
        if old == new.text {
            return None;
        }
        let items = [super::scanned(old, members), new];
        if self.fields.is_empty() { self.in_any_field(items) } else { self.in_listed_fields(items) }
    }

    fn in_any_field(&self, [old, new]: [Item<'_>; 2]) -> Option<Difference> {
        // A spider mostly writes its fields in one order.
        let alike = old.members.len() == new.members.len()
            && old.fields().zip(new.fields()).all(|((old_key, old), (key, new))| {
                old_key == key && (old == new || self.scope.member(&json::unescape(key)).same(old, new))
            });
        if alike {
            return None;
        }
        let (pairs, mut previous) = (paired(old.text, new.text), Vec::new());
        let changed = pairs.iter().filter(|(name, pair)| !self.scope.member(name).same(pair.old, pair.new));
        let changed_fields = names(changed.map(|(_, pair)| pair.key))?;
        self.scope.push_kept(&pairs, &mut previous);
        Some(Difference { previous, changed_fields })
    }

    fn in_listed_fields(&self, items: [Item<'_>; 2]) -> Option<Difference> {
        let changed = self.fields.iter().filter(|field| !field.same(items));
        let changed_fields = names(changed.map(|field| json::quoted(&field.text)))?;
        let with_names = self.fields.iter().any(|field| field.is_a_name_in(items)).then(|| {
            let paths =
                self.fields.iter().map(|it| if it.is_a_name_in(items) { vec![&*it.text] } else { path(&it.text) });
            scope_of(paths, &self.ignore)
        });
        let previous = with_names.as_ref().unwrap_or(&self.scope).keep(items[0].text, items[1].text).into_owned();
        Some(Difference { previous, changed_fields })
    }

    /// The entries of `fields` that are left in `unseen` when those that have a value in `item` are taken out.
    pub fn strike_seen(&self, unseen: &mut Vec<usize>, item: Item<'_>) {
        unseen.retain(|index| self.fields[*index].same([Item { text: b"{}", members: &[] }, item]));
    }
}

/// None for no names.
fn names(quoted: impl Iterator<Item = impl AsRef<[u8]>>) -> Option<Vec<u8>> {
    let (mut quoted, mut array) = (quoted.peekable(), Vec::new());
    quoted.peek()?;
    push_array(&mut array, quoted);
    Some(array)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// `changedFields` and `previous`, or null.
    fn difference(changes: &Value, old: &str, new: &str) -> Value {
        let compared = Compared::new(&serde_json::from_value(changes.clone()).unwrap(), &[Stamp::Id]);
        let mut members = Vec::new();
        let new = crate::changes::scanned(new.as_bytes(), &mut members);
        compared.difference(old.as_bytes(), new, &mut Vec::new()).map_or(Value::Null, |found| {
            json!([found.changed_fields, found.previous].map(|text| serde_json::from_slice::<Value>(&text).unwrap()))
        })
    }

    #[test]
    fn values_are_compared_as_json_however_they_are_written() {
        let long = "1234567890".repeat(5);
        for (a, b, same) in [
            ("10", "10.0", true),
            ("1200", "1.2E+3", true),
            ("0.012", "12e-3", true),
            ("-0.0", "0", true),
            ("-1", "1", false),
            ("10", "1", false),
            ("10", "\"10\"", false),
            ("9007199254740993", "9007199254740992", false),
            (&format!("{long}1"), &format!("{long}2"), false),
            (r#""\u00e9\/\ud83d\ude00""#, "\"é/😀\"", true),
            (r#"{"a":1,"b":[1, 2.0]}"#, r#"{ "b": [1,2], "\u0061": 1, "c": null }"#, true),
            (r#"{"a":0,"a":1}"#, r#"{"a":1}"#, true),
            ("[1,2]", "[2,1]", false),
            ("[1]", "[1,null]", false),
            ("null", "{}", false),
            ("null", "\"\"", false),
            ("false", "0", false),
        ] {
            for changes in [json!({}), json!({"fields": ["v"]})] {
                let found = difference(&changes, &format!("{{\"v\":{a}}}"), &format!("{{\"v\":{b}}}"));
                assert_eq!(found.is_null(), same, "{a} and {b}");
            }
        }
    }

    #[test]
    fn a_change_names_its_fields_and_has_the_old_value_of_every_compared_one() {
        for (changes, old, new, wanted) in [
            (json!({}), r#"{"a":1,"b":null}"#, r#"{"c":null,"a":1}"#, json!(null)),
            (json!({}), r#"{"a":0,"a":1}"#, r#"{"a":2,"a":1}"#, json!(null)),
            (json!({}), r#"{"id":1,"input_source":1}"#, r#"{"id":2,"input_source":2}"#, json!(null)),
            (json!({}), r#"{"source":1}"#, r#"{"source":2}"#, json!([["source"], {"source": 1}])),
            (json!({}), r#"{"a":1,"b":2}"#, r#"{"a":1,"c":3}"#, json!([["b", "c"], {"a": 1, "b": 2, "c": null}])),
            (json!({"ignore": ["t", "o.t"]}), r#"{"t":1,"o":[{"t":1}]}"#, r#"{"t":2,"o":[{"t":2}]}"#, json!(null)),
            (
                json!({"ignore": ["o.t"]}),
                r#"{"o":{"t":1,"p":1}}"#,
                r#"{"o":{"t":2,"p":2}}"#,
                json!([["o"], {"o": {"p": 1}}]),
            ),
            (json!({"ignore": ["o.t"]}), r#"{"o.t":1}"#, r#"{"o.t":2}"#, json!(null)),
            (
                json!({"fields": ["a", "b"]}),
                r#"{"a":1,"c":1}"#,
                r#"{"a":2,"c":2}"#,
                json!([["a"], {"a": 1, "b": null}]),
            ),
            (json!({"fields": ["o.p"]}), r#"{"o":null}"#, r#"{"o":{"q":1}}"#, json!(null)),
            (
                json!({"fields": ["o.p", "o.q"]}),
                "{}",
                r#"{"o":{"q":1}}"#,
                json!([["o.q"], {"o": {"p": null, "q": null}}]),
            ),
            (
                json!({"fields": ["o.p"]}),
                r#"{"o":[{"p":1,"q":1}]}"#,
                r#"{"o":[{"p":2}]}"#,
                json!([["o.p"], {"o": [{"p": 1}]}]),
            ),
            (json!({"fields": ["No."]}), r#"{"No.":1}"#, r#"{"No.":2}"#, json!([["No."], {"No.": 1}])),
            (json!({"fields": ["o"], "ignore": ["o.t"]}), r#"{"o":{"t":1}}"#, r#"{"o":{"t":2}}"#, json!(null)),
            (json!({"fields": ["o", "o.p"]}), r#"{"o":{"q":1}}"#, r#"{"o":{"q":2}}"#, json!([["o"], {"o": {"q": 1}}])),
        ] {
            assert_eq!(difference(&changes, old, new), wanted, "{changes}: {old} and {new}");
        }
    }
}
