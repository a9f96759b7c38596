//! The rules of `changes` in plain terms, on parsed values. It shares no code with the product.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

/// A line of a night's input, by what the task's steps make of it.
#[derive(Clone, Debug)]
pub enum Line {
    Item(Value),
    Filtered(Value),
    Rejected(Value),
    WithoutId(&'static str),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub fields: &'static [&'static str],
    pub ignore: &'static [&'static str],
    pub emit: &'static [&'static str],
    pub gone_after_runs: u32,
    pub max_gone: usize,
}

#[derive(Clone, Default)]
pub struct Model {
    /// Each id's last item that was new or changed, and the complete runs that have missed it.
    pub remembered: BTreeMap<String, (Value, u32)>,
}

pub struct Night {
    /// By id, with what is not emitted.
    pub events: BTreeMap<String, Value>,
    pub too_many_gone: bool,
    pub after: Model,
}

pub fn id(item: &Value) -> String {
    item["sku"].as_str().unwrap().to_owned()
}

/// Every number as a float, and no member that is null.
pub fn plain(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(elements) => elements.iter().map(plain).collect(),
        Value::Object(members) => {
            members.iter().filter(|(_, it)| !it.is_null()).map(|(k, it)| (k.clone(), plain(it))).collect()
        }
        other => other.clone(),
    }
}

impl Settings {
    /// The compared values, by their entry of `fields` or their name.
    pub fn compared(&self, item: &Value) -> Map<String, Value> {
        let mut item = item.clone();
        for path in self.ignore {
            let (parent, name) =
                path.rsplit_once('.').map_or((String::new(), *path), |(it, name)| (format!("/{it}"), name));
            item.pointer_mut(&parent).and_then(Value::as_object_mut).map(|object| object.shift_remove(name));
        }
        let at = |path: &str| item.pointer(&format!("/{}", path.replace('.', "/"))).cloned().unwrap_or_default();
        match self.fields {
            [] => item.as_object().unwrap().clone(),
            fields => fields.iter().map(|path| ((*path).to_owned(), at(path))).collect(),
        }
    }

    fn event(&self, old: Option<&Value>, item: &Value) -> Value {
        let mut event = item.clone();
        let Some(old) = old else {
            event["change"] = json!("new");
            return event;
        };
        let (old, new) = (self.compared(old), self.compared(item));
        let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let value = |values: &Map<_, _>, name: &String| values.get(name).cloned().unwrap_or(Value::Null);
        let changed: Vec<_> =
            names.iter().filter(|name| plain(&value(&old, name)) != plain(&value(&new, name))).collect();
        event["change"] = json!(if changed.is_empty() { "unchanged" } else { "changed" });
        if !changed.is_empty() {
            event["changedFields"] = json!(changed);
            for name in names {
                *name.split('.').fold(&mut event["previous"], |object, key| &mut object[key]) = value(&old, name);
            }
        }
        event
    }
}

impl Model {
    pub fn night(&self, lines: &[Line], settings: &Settings, is_complete: bool) -> Night {
        let (mut after, mut events, mut seen) = (self.clone(), BTreeMap::new(), BTreeSet::new());
        for line in lines {
            if let Line::Item(item) | Line::Rejected(item) = line {
                seen.insert(id(item));
            }
            if let Line::Item(item) = line
                && !events.contains_key(&id(item))
            {
                let event = settings.event(self.remembered.get(&id(item)).map(|(old, _)| old), item);
                if event["change"] != "unchanged" {
                    after.remembered.insert(id(item), (item.clone(), 0));
                }
                events.insert(id(item), event);
            }
        }
        let known = after.remembered.len();
        after.remembered.retain(|id, (item, missed)| {
            *missed = if seen.contains(id) { 0 } else { *missed + u32::from(is_complete) };
            let is_gone = is_complete && *missed >= settings.gone_after_runs;
            if is_gone {
                events.entry(id.clone()).or_insert(item.clone())["change"] = json!("gone");
            }
            !is_gone
        });
        let too_many_gone = (known - after.remembered.len()) * 100 > self.remembered.len() * settings.max_gone;
        Night { events, too_many_gone, after }
    }
}
