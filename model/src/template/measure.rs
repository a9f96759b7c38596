//! Uses fuel for all that a value stands for, before the engine walks it uncounted.

use minijinja::{
    Environment, Error, ErrorKind, State, Value, filters, tests,
    value::{Kwargs, Rest, ValueKind},
};

pub const MAX_DEPTH: u64 = 64;
pub const MAX_JSON_INDENT: u64 = 8;

/// The most that one value may hold: its text, and this much for each list, map or plain value in it.
const MAX_VALUE_BYTES: u64 = 16 << 20;
const ITEM_BYTES: u64 = 8;
/// What a unit of fuel pays for, in text or in items.
const STEP_BYTES: u64 = 64;
const STEP_ITEMS: u64 = 2;

// No template can write these names.
/// A filter that gives its value back, measured and no longer lazy.
pub(super) const MEASURED: &str = "$measured";
/// A filter that gives back a list of one value, having paid for a walk along that value if it is text.
pub(super) const INDEXED: &str = "$indexed";
/// A test that stands for the operator `in`.
pub(super) const FOUND_IN: &str = "$in";

type Comparison = fn(&Value, &Value) -> bool;

pub(super) fn add_to(environment: &mut Environment<'static>) {
    environment.add_filter(MEASURED, measured);
    environment.add_filter(INDEXED, |state: &State<'_, '_>, list: Value| {
        let length = list.get_item_by_index(0)?.as_str().map_or(0, str::len);
        state.consume_fuel(length as u64 / STEP_BYTES).map(|()| list)
    });
    environment.add_test(FOUND_IN, found_in);

    // Filters such as select and map call these by name, once for each item.
    environment.add_test("in", |state: &State<'_, '_>, value: &Value, container: &Value| {
        measure_search(state, value, container)?;
        tests::is_in(state, value, container)
    });
    let comparisons: [(&[&str], Comparison); 6] = [
        (&["eq", "equalto", "=="], tests::is_eq),
        (&["ne", "!="], tests::is_ne),
        (&["lt", "lessthan", "<"], tests::is_lt),
        (&["le", "<="], tests::is_le),
        (&["gt", "greaterthan", ">"], tests::is_gt),
        (&["ge", ">="], tests::is_ge),
    ];
    for (names, holds) in comparisons {
        for name in names {
            environment.add_test(*name, move |state: &State<'_, '_>, left: &Value, right: &Value| {
                measure(state, left).map(|()| holds(left, right))
            });
        }
    }
    environment.add_filter("chain", |state: &State<'_, '_>, first: Value, others: Rest<Value>| {
        // A chain of chains looks for a key in each, however often it holds the same map.
        let chained = filters::chain(state, first, others)?;
        measure(state, &chained)?;
        if chained.kind() != ValueKind::Map {
            return Ok(chained.try_iter()?.collect());
        }
        let pairs = chained.try_iter()?.map(|key| chained.get_item(&key).map(|item| (key, item)));
        Ok::<_, Error>(Value::from_pairs(pairs.collect::<Result<Vec<_>, _>>()?))
    });
    environment.add_filter("tojson", |value: &Value, indent: Option<Value>, options: Kwargs| {
        let width = indent.clone().or(options.peek("indent")?).and_then(|indent| u64::try_from(indent).ok());
        if width.is_some_and(|width| width > MAX_JSON_INDENT) {
            return Err(Error::new(ErrorKind::InvalidOperation, "the indent of tojson is past the limit of 8"));
        }
        filters::tojson(value, indent, options)
    });
}

/// A lazy list is copied, since a slice of a slice takes longer to walk than its length says.
fn measured(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    measure(state, &value)?;
    Ok(if value.kind() == ValueKind::Iterable { value.try_iter()?.collect() } else { value })
}

fn found_in(state: &State<'_, '_>, value: &Value, container: &Value) -> Result<bool, Error> {
    if value.is_undefined() {
        return Err(Error::from(ErrorKind::UndefinedError));
    }
    if matches!(container.kind(), ValueKind::Bool | ValueKind::Number | ValueKind::None) {
        return Err(Error::new(ErrorKind::InvalidOperation, "cannot perform a containment check on this value"));
    }
    measure_search(state, value, container)?;
    tests::is_in(state, value, container)
}

/// The engine counts the items that a search passes, which is all its work when what it looks for is small.
fn measure_search(state: &State<'_, '_>, value: &Value, container: &Value) -> Result<(), Error> {
    measure(state, value)?;
    let is_large = value.as_object().is_some() || value.as_str().is_some_and(|text| text.len() > 4096);
    if is_large && container.kind() != ValueKind::Map { measure(state, container) } else { Ok(()) }
}

fn measure(state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    let fuel = state.fuel_levels().map_or(u64::MAX, |(_, left)| left);
    let mut size = Size { items: 0, text: 0, affordable_items: fuel.saturating_mul(STEP_ITEMS) };
    size.add(value, 0)?;
    state.consume_fuel(size.items / STEP_ITEMS + size.text / STEP_BYTES)
}

struct Size {
    items: u64,
    text: u64,
    /// The walk itself must not cost more than the fuel that is left.
    affordable_items: u64,
}

impl Size {
    fn add(&mut self, value: &Value, depth: u64) -> Result<(), Error> {
        self.items += 1;
        self.text += value.as_str().map_or(0, str::len) as u64;
        if self.items * ITEM_BYTES + self.text > MAX_VALUE_BYTES {
            return Err(Error::new(ErrorKind::OutOfFuel, "a value is past the limit of 16 MiB"));
        }
        match value.kind() {
            _ if self.items > self.affordable_items => Err(ErrorKind::OutOfFuel.into()),
            _ if depth > MAX_DEPTH => Err(too_deep()),
            ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.try_for_each(|item| self.add(&item, depth + 1)),
            ValueKind::Map => value.try_iter()?.try_for_each(|key| {
                self.add(&key, depth + 1)?;
                self.add(&value.get_item(&key)?, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

pub fn too_deep() -> Error {
    Error::new(ErrorKind::InvalidOperation, "a value is nested past the limit of 64 levels")
}
