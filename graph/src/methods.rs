//! The methods of Python's strings and dicts that Jinja templates commonly call. They go through the filters, which
//! use fuel and see hidden characters; those of `minijinja-contrib` do neither.

use minijinja::{Error, ErrorKind, State, Value, value::ValueKind};

pub(crate) fn call(state: &mut State<'_, '_>, value: &Value, method: &str, args: &[Value]) -> Result<Value, Error> {
    let with_args = || [std::slice::from_ref(value), args].concat();
    match (value.kind(), method, args) {
        (ValueKind::Map, "items", []) => state.apply_filter("items", &with_args()),
        (ValueKind::Map, "keys", []) => state.apply_filter("list", &with_args()),
        (ValueKind::Map, "values", []) => value.try_iter()?.map(|key| value.get_item(&key)).collect(),
        (ValueKind::Map, "get", [key, default @ ..]) => match value.get_item(key)? {
            found if found.is_undefined() => Ok(default.first().cloned().unwrap_or(Value::from(()))),
            found => Ok(found),
        },
        (ValueKind::String, "lower" | "upper" | "title" | "replace" | "split", _) => {
            state.apply_filter(method, &with_args())
        }
        (ValueKind::String, "strip", _) => state.apply_filter("trim", &with_args()),
        (ValueKind::String, "splitlines", []) => state.apply_filter("lines", &with_args()),
        (ValueKind::String, "join", [items]) => state.apply_filter("join", &[items.clone(), value.clone()]),
        (ValueKind::String, "startswith", [_]) => state.perform_test("startingwith", &with_args()).map(Value::from),
        (ValueKind::String, "endswith", [_]) => state.perform_test("endingwith", &with_args()).map(Value::from),
        _ => Err(Error::from(ErrorKind::UnknownMethod)),
    }
}
