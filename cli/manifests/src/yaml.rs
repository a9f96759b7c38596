//! YAML and JSON text to values that mean what they mean to kubectl, with the line of each field.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag, options};
use sluice_model::Invalid;

use crate::scalar;

const MAX_DEPTH: usize = 100;
/// What anchors and aliases may add to a file, counting `NODE_BYTES` for each value beside its text.
const MAX_COPIED_BYTES: usize = 16 << 20;
const NODE_BYTES: usize = 32;

pub struct Document {
    pub value: Value,
    pub position: Position,
}

/// Where a value starts, and where its own fields and elements do.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// From 1, or 0 when it is not known.
    pub line: usize,
    /// Each under its step in a field's path: `.name` or `[2]`.
    inside: Vec<(String, Position)>,
    /// Why this field's key cannot be trusted. It matters only in an object of ours.
    doubt: Option<String>,
}

impl Position {
    /// The line of a field such as `spec.tasks[1].next`, or of as much of its path as was written.
    pub fn line_of(&self, field: &str) -> usize {
        self.find(&format!(".{field}")).line
    }

    /// The places of the elements of the list in the field `name`.
    pub fn elements(&self, name: &str) -> impl Iterator<Item = &Self> {
        let list = self.inside.iter().rfind(|(step, _)| step.strip_prefix('.') == Some(name));
        list.into_iter().flat_map(|(_, list)| &list.inside).map(|(_, position)| position)
    }

    fn find(&self, path: &str) -> &Self {
        let steps =
            self.inside.iter().filter_map(|(step, position)| Some((path.strip_prefix(step.as_str())?, position)));
        let whole = steps.filter(|(rest, _)| rest.is_empty() || rest.starts_with(['.', '[']));
        whole.rev().min_by_key(|(rest, _)| rest.len()).map_or(self, |(rest, position)| position.find(rest))
    }

    /// The keys under `path` that kubectl would lose or change without a word.
    pub fn doubts(&self, path: &str) -> Vec<Invalid> {
        let own = self.doubt.iter().map(|doubt| Invalid::new(path.trim_start_matches('.'), doubt));
        own.chain(self.inside.iter().flat_map(|(step, position)| position.doubts(&format!("{path}{step}")))).collect()
    }
}

#[derive(Debug)]
pub struct Error {
    pub line: usize,
    pub message: String,
}

pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let yaml = Reader::new(text).documents();
    // As in kubectl, JSON has the first say: YAML knows neither all of its escapes nor several values in a row.
    let json = text.trim_start().starts_with('{').then(|| serde_json::Deserializer::from_str(text).into_iter());
    let Some(Ok(values)) = json.map(Iterator::collect::<Result<Vec<Value>, _>>) else { return yaml };
    let mut positions = yaml.into_iter().flatten().map(|document| document.position);
    Ok(values.into_iter().map(|value| Document { value, position: positions.next().unwrap_or_default() }).collect())
}

#[derive(Clone)]
struct Node {
    value: Value,
    position: Position,
    bytes: usize,
    height: usize,
}

impl Node {
    fn new(value: Value, line: usize, text_bytes: usize) -> Self {
        Self { value, position: Position { line, ..Position::default() }, bytes: NODE_BYTES + text_bytes, height: 0 }
    }

    fn count(&mut self, child: &Self) {
        self.bytes += child.bytes;
        self.height = self.height.max(child.height + 1);
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    line: usize,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        let options = options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            text,
            line: 1,
            anchors: HashMap::new(),
            copied: 0,
        }
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error { line: self.line, message: message.into() }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        match self.parser.next() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                // The parser may notice a fault only on the line after it.
                let written: String = self.text.lines().take(self.line).skip(self.line.saturating_sub(2)).collect();
                let way_out = if error.info().contains("tab") {
                    "indent with spaces, not tabs"
                } else if written.contains('\u{a0}') {
                    "replace the no-break spaces, as copied from a web page, with plain ones"
                } else if written.contains("```") {
                    "remove the Markdown fence"
                } else if written.contains("{{") || written.contains("{%") {
                    "put the template in quotes"
                } else {
                    "check the indentation, brackets and quotes here and just above"
                };
                Err(self.error(format!("is not valid YAML: {}; {way_out}", error.info())))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn documents(mut self) -> Result<Vec<Document>, Error> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(documents),
                event if event.is_node() => {
                    let Node { value, position, .. } = self.node(event, 0)?;
                    documents.push(Document { value, position });
                }
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, Error> {
        self.check_depth(depth)?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar(text, style, _, tag) => {
                Node::new(scalar_value(&text, style, tag.as_deref()), self.line, text.len())
            }
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => {
                let node = self.anchors.get(&id).cloned();
                let node = node.ok_or_else(|| self.error("an alias is inside its own anchor; move it out"))?;
                self.check_depth(depth + node.height)?;
                self.count_copy(&node)?;
                node
            }
            _ => return Err(self.error("is not valid YAML: a value is missing")),
        };
        if let Some(id) = anchor {
            self.count_copy(&node)?;
            self.anchors.insert(id, node.clone());
        }
        Ok(node)
    }

    fn check_depth(&self, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("is nested past the limit of {MAX_DEPTH} levels; flatten it")));
        }
        Ok(())
    }

    fn count_copy(&mut self, node: &Node) -> Result<(), Error> {
        self.copied += node.bytes;
        if self.copied > MAX_COPIED_BYTES {
            return Err(
                self.error(format!("aliases expand past the limit of {} MiB; use fewer", MAX_COPIED_BYTES >> 20))
            );
        }
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Error> {
        let (mut node, mut values) = (Node::new(Value::Null, self.line, 0), Vec::new());
        loop {
            let element = match self.next()? {
                Event::SequenceEnd => return Ok(Node { value: values.into(), ..node }),
                event => self.node(event, depth + 1)?,
            };
            node.count(&element);
            node.position.inside.push((format!("[{}]", values.len()), element.position));
            values.push(element.value);
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Error> {
        let (mut node, mut fields) = (Node::new(Value::Null, self.line, 0), Map::new());
        let mut written = HashSet::new();
        loop {
            let event = self.next()?;
            if event == Event::MappingEnd {
                return Ok(Node { value: fields.into(), ..node });
            }
            let line = self.line;
            let plain =
                event.scalar().filter(|(_, style)| *style == ScalarStyle::Plain).map(|(text, _)| text.to_owned());
            let key = self.node(event, depth + 1)?;
            let event = self.next()?;
            let field = self.node(event, depth + 1)?;
            node.count(&key);
            node.count(&field);
            if plain.as_deref() == Some("<<") {
                merge(field.value, field.position, &mut fields, &mut node.position)
                    .ok_or_else(|| Error { line, message: "<< merges only maps; give it the alias of one".into() })?;
                continue;
            }
            let name = match key.value {
                Value::String(name) => name,
                Value::Array(_) | Value::Object(_) => {
                    let message =
                        "a map or a list stands where a key should; put a value that starts with {{ in quotes";
                    return Err(Error { line, message: message.into() });
                }
                other => other.to_string(),
            };
            let (name, doubt) = match plain {
                Some(text) if text != name => {
                    (text, Some(format!("kubectl reads this key as {name}; put it in quotes")))
                }
                _ if !written.insert(name.clone()) => (name, Some("is written twice; remove one".into())),
                _ => (name, None),
            };
            node.position.inside.push((format!(".{name}"), Position { line, doubt, ..field.position }));
            fields.insert(name, field.value);
        }
    }
}

/// As in kubectl, a merge replaces the keys written above it, and of several maps the first wins.
fn merge(source: Value, from: Position, fields: &mut Map<String, Value>, position: &mut Position) -> Option<()> {
    match source {
        Value::Object(source) => {
            fields.extend(source);
            position.inside.extend(from.inside);
            Some(())
        }
        Value::Array(sources) if sources.iter().all(Value::is_object) => {
            let mut sources = sources.into_iter().zip(from.inside).rev();
            sources.try_for_each(|(source, (_, from))| merge(source, from, fields, position))
        }
        _ => None,
    }
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match tag.map(Tag::core_suffix) {
        Some(Some("int" | "float" | "bool" | "null")) => scalar::resolve(text),
        None if style == ScalarStyle::Plain => scalar::resolve(text),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn value(text: &str) -> Value {
        parse(text).unwrap().remove(0).value
    }

    /// The expected values are the output of `kubectl label --local -o json`, version 1.34.
    #[test]
    fn values_mean_what_they_mean_to_kubectl() {
        for (text, expected) in [
            ("[yes, n, Y, On, oFF, ~, Null, 'no']", json!([true, false, true, true, "oFF", null, null, "no"])),
            ("[010, 0o10, 0x1f, 0X1F, 0b11, 1_000, +1, -0x1, 09, 0]", json!([8, 8, 31, 31, 3, 1000, 1, -1, 9, 0])),
            ("[1e3, 1.10, 1.0, .5, 1., 1e21]", json!([1000, 1.1, 1, 0.5, 1, 1e21])),
            ("[12:30, 2026-01-01, _1, =, -inf, 0-1]", json!(["12:30", "2026-01-01", "_1", "=", "-inf", "0-1"])),
            ("[!!str 5, !!int '5', !!float 5, !other 1]", json!(["5", 5, 5, "1"])),
            ("[&b {x: 1, z: 2}, {x: 5, <<: *b, z: 7}]", json!([{"x": 1, "z": 2}, {"x": 1, "z": 7}])),
            ("{<<: [{x: 1}, {x: 9, w: 1}], 1: 2}", json!({"x": 1, "w": 1, "1": 2})),
            ("a: |\r\n  one\r\n  two\r\n", json!({"a": "one\ntwo\n"})),
            (r#"{"a": "\ud83d\ude00\/"}"#, json!({"a": "😀/"})),
        ] {
            assert_eq!(value(text), expected, "{text}");
        }
    }

    #[test]
    fn a_field_is_found_at_its_line_or_at_its_nearest_written_parent() {
        let text = "base: &base\n  retries: 1\nspec:\n  tasks:\n    - name: a\n    - <<: *base\n      a.b: 1\n      next:\n        - c\n";
        let position = parse(text).unwrap().remove(0).position;
        for (field, line) in [
            ("spec.tasks[0].name", 5),
            ("spec.tasks[0].names", 5),
            ("spec.tasks[1].retries", 2),
            ("spec.tasks[1].a.b", 7),
            ("spec.tasks[1].next[0]", 9),
            ("spec.output.folder", 3),
        ] {
            assert_eq!(position.line_of(field), line, "{field}");
        }
    }
}
