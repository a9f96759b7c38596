//! JMESPath's functions. The jmespath crate runs most, on trees of their arguments alone.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use jmespath::{Context, DEFAULT_RUNTIME, Rcvar, Variable, ast::Ast};

use super::{
    Number,
    eval::{NULL, Outcome, Subject, eval},
    value::{push_array, push_object},
};
use crate::json::{self, elements, members, unescape};

/// Floats hold every whole number up to this.
const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;

pub fn call(name: &str, nodes: &[Ast], subject: Subject<'_>) -> Outcome<'static> {
    let argument = |node: &Ast| if matches!(node, Ast::Expref { .. }) { Ok(NULL) } else { eval(node, subject) };
    let values = nodes.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
    if let [value] = values.as_slice()
        && let Some(result) = keeping_digits(name, value)
    {
        return Ok(Cow::Owned(result));
    }
    let function = DEFAULT_RUNTIME.get_function(name).ok_or_else(|| format!("JMESPath has no function {name}()"))?;
    let mut trees = Trees::default();
    let tree = |(node, value): (&Ast, _)| match node {
        Ast::Expref { ast, .. } => Arc::new(Variable::Expref(Ast::clone(ast))),
        _ => trees.read(value),
    };
    let arguments: Vec<_> = nodes.iter().zip(values.iter().map(AsRef::as_ref)).map(tree).collect();
    let result = function.evaluate(&arguments, &mut Context::new("", &DEFAULT_RUNTIME));
    Ok(Cow::Owned(trees.write(&result.map_err(|error| format!("{name}(): {}", error.reason))?)))
}

/// The functions whose result would lose digits by going through a float. Ids are often built with them.
fn keeping_digits(name: &str, value: &[u8]) -> Option<Vec<u8>> {
    match (name, value.first()?) {
        ("to_string", b'"') => Some(value.to_vec()),
        ("to_string", _) => {
            let (mut text, mut out) = (Vec::new(), Vec::new());
            json::push_identity(&mut text, value);
            json::push_quoted(&mut out, String::from_utf8_lossy(&text).as_bytes());
            Some(out)
        }
        ("to_number", b'"') => {
            let text = unescape(value);
            let float = str::from_utf8(text.trim_ascii()).ok().and_then(|text| text.parse::<f64>().ok());
            let number = float.map(|float| Number::parse(text.trim_ascii()).unwrap_or(Number::Float(float)));
            let finite = number.filter(|_| float.is_some_and(f64::is_finite));
            Some(finite.map_or(NULL.into_owned(), |number| number.to_string().into_bytes()))
        }
        ("sum", b'[') => {
            let sum = elements(value).try_fold(Number::ZERO, |sum, element| Some(sum + Number::parse(element)?))?;
            Some(sum.to_string().into_bytes())
        }
        _ => None,
    }
}

/// The text that each node was read from. A function that selects returns the very nodes that it was given, so they
/// can be written as they were. Holding each node keeps its address unique.
#[derive(Default)]
struct Trees<'a>(HashMap<*const Variable, (Rcvar, &'a [u8])>);

impl<'a> Trees<'a> {
    fn read(&mut self, text: &'a [u8]) -> Rcvar {
        let string = |text| String::from_utf8_lossy(&unescape(text)).into_owned();
        let node = Arc::new(match text.first() {
            Some(b'"') => Variable::String(string(text)),
            Some(b'[') => Variable::Array(elements(text).map(|element| self.read(element)).collect()),
            Some(b'{') => Variable::Object(members(text).map(|(key, value)| (string(key), self.read(value))).collect()),
            _ => serde_json::from_slice(text).unwrap_or(Variable::Null),
        });
        self.0.insert(Arc::as_ptr(&node), (Arc::clone(&node), text));
        node
    }

    fn write(&self, node: &Rcvar) -> Vec<u8> {
        let mut out = Vec::new();
        match (self.0.get(&Arc::as_ptr(node)), &**node) {
            (Some((_, text)), _) => out.extend_from_slice(text),
            (_, Variable::Array(list)) => push_array(&mut out, list.iter().map(|element| self.write(element))),
            (_, Variable::Object(fields)) => {
                push_object(&mut out, fields.iter().map(|(key, value)| (json::quoted(key), self.write(value))));
            }
            (_, Variable::Expref(_)) => out.extend_from_slice(&NULL),
            // floor(2.5) is 2, not 2.0.
            (_, other) => match other.as_number().filter(|n| n.fract() == 0.0 && n.abs() <= EXACT_FLOATS) {
                Some(whole) => out.extend((whole as i64).to_string().bytes()),
                None => out.extend(other.to_string().bytes()),
            },
        }
        out
    }
}
