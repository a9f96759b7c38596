use serde_json::Value;

use super::Expr;
use crate::json::{self, Item};

fn eval(expression: &str, text: &str) -> Result<String, String> {
    let mut members = Vec::new();
    json::scan(text.as_bytes(), &mut members).unwrap();
    let result = Expr::new(expression)?.eval(Item { text: text.as_bytes(), members: &members })?;
    Ok(String::from_utf8(result.into_owned()).unwrap())
}

#[test]
fn results_agree_with_the_jmespath_crate() {
    // The keys are sorted, because the crate sorts them.
    let text = r#"{"a": {"b": [1, [2, 3], null, {"c": 0}], "e": {}, "f": [ ]}, "n": 2.5,
        "rows": [{"k": "y", "v": 2, "w": [1]}, {"k": "x", "v": 1, "w": [2, 3]}, {"v": 3}],
        "s": "h\u00e9", "t": true, "z": null}"#;
    let heads = ["@", "a", "a.b", "a.e", "a.f", "n", "s", "t", "z", "rows", "rows[0]", "rows[*].v", "gone", "`[1]`"];
    let tails = "|.b|[0]|[-1]|[-9]|[9]|[]|[][]|[*]|.*|[*].w[]|[?v > `1`].k|[?k]|[?!k]|[1:]|[:-1]|[::-1]|[2:0:-1]|[::2]\
        |[-9:9]|[9:-9:-2]|[2:1]|.[k, v]|.{p: b, q: k}| || n| && n| == `2.50`| != a.e| == 'hé'| < `3`| >= n| == rows[*].v\
        | == `[2, 1, 3]`| == `{\"w\": [1], \"v\": 2.0, \"k\": \"y\"}`";
    let tails = tails.replace(" || ", " OR ");
    let mut expressions: Vec<_> = heads
        .iter()
        .flat_map(|head| tails.split('|').map(move |tail| format!("{head}{}", tail.replace(" OR ", " || "))))
        .collect();
    let functions = "length(_);keys(_);values(_);not_null(_, n);to_array(_);type(_);sort_by(_, &v);max(_);min(_);sort(_)\
        ;max_by(_, &v);min_by(_, &k);map(&v, _);reverse(_);merge(_, a);merge(a, _);contains(_, `1`);contains(_, 'é')\
        ;starts_with(_, 'h');ends_with(s, _);join('-', _);join(_, rows[*].k);abs(_);ceil(_);floor(_);sum(_);to_number(_)\
        ;avg(_ || `[1]`);length(_, _)";
    for function in functions.split(';') {
        expressions.extend(
            heads
                .iter()
                .chain(&["rows[*].k", "`-1.5`"])
                .map(|head| function.replace("(_", &format!("({head}")).replace(" _", &format!(" {head}"))),
        );
    }
    for expression in expressions {
        let theirs = jmespath::compile(&expression).unwrap().search(serde_json::from_str::<Value>(text).unwrap());
        let theirs = theirs.ok().map(|result| serde_json::to_value(&*result).unwrap());
        let ours = eval(&expression, text).ok().map(|result| serde_json::from_str::<Value>(&result).unwrap());
        // The crate writes a whole float as 3.0.
        let comparable = |result: Option<Value>| result.map(|value| value.as_f64().map_or(value, Value::from));
        assert_eq!(comparable(ours), comparable(theirs), "{expression}");
    }
}

#[test]
fn what_is_selected_stays_as_written_and_numbers_keep_their_digits() {
    let text = r#"{"p": 1.10, "big": 18446744073709551617, "odd": "\ud800", "l": [{"v": 2.50}, {"v": 1e999}, {"v": 0.10}],
        "day": "2024-05-01", "text": " 007.50 "}"#;
    for (expression, result) in [
        ("[p, big, odd]", r#"[1.10,18446744073709551617,"\ud800"]"#),
        ("{z: p, a: gone || big}", r#"{"z":1.10,"a":18446744073709551617}"#),
        ("l[?v < `3`].v", "[2.50,0.10]"),
        ("min_by(l[::2], &v)", r#"{"v": 0.10}"#),
        ("not_null(gone, odd)", r#""\ud800""#),
        ("merge({a: p}, {b: big})", r#"{"a":1.10,"b":18446744073709551617}"#),
        ("join('-', [to_string(p), to_string(big)])", r#""1.10-18446744073709551617""#),
        ("sum([p, `2.2`, `-4`])", "-0.70"),
        ("sum([big, `1`, to_number('1e2')])", "18446744073709551718"),
        ("sum([`1e300`, p])", "1e+300"),
        ("big == sum([big, `1`])", "false"),
        ("day >= '2024-01-01'", "true"),
        ("[to_number(text), to_number('true'), to_number('-inf'), floor(p)]", "[7.50,null,null,1]"),
    ] {
        assert_eq!(eval(expression, text).as_deref(), Ok(result), "{expression}");
    }
}

#[test]
fn an_error_names_the_function() {
    assert!(eval("length(gone)", "{}").unwrap_err().starts_with("length(): "));
    assert!(eval("lower(a)", "{}").unwrap_err().starts_with("calls lower(), which JMESPath lacks"));
}

#[test]
fn no_construct_nests_past_the_stack() {
    let nestings = [("!", ""), ("& ", ""), ("", ".*"), ("", "[*]"), ("", "[]"), ("", "[:]"), ("", "[?a]"), ("", "==a")];
    let brackets = [("(", ")"), ("[", "]"), ("{a:", "}"), ("[?", "]"), ("[?']'&&", "]"), ("to_array(", ")")];
    let item = format!(r#"{{"a":{}{}}}"#, "[".repeat(500), "]".repeat(500));
    for (before, after) in nestings.into_iter().chain(brackets) {
        let nested = |count| format!("{}a{}", before.repeat(count), after.repeat(count));
        let refused = (1..).find(|count| Expr::new(&nested(*count)).is_err()).unwrap();
        assert!(refused > 64, "{before}{after}");
        drop(eval(&nested(refused - 1), &item));
        let longest = nested(4095 / (before.len() + after.len()));
        assert!(Expr::new(&longest).unwrap_err().contains("past the limits"), "{before}{after}");
    }
}

#[test]
fn a_long_chain_is_no_nesting() {
    let alternatives: Vec<_> = (0..400).map(|number| format!("a==`{number}`")).collect();
    for (expression, result) in [
        (alternatives.join("||"), "true"),
        ("a&&".repeat(1300) + "b", "[1]"),
        ("gone||".repeat(300) + "b||a", "[1]"),
        ("b".to_owned() + &"|[@][0]".repeat(500) + "|[0]", "1"),
    ] {
        assert_eq!(eval(&expression, r#"{"a":399,"b":[1]}"#).as_deref(), Ok(result));
    }
}

#[test]
fn no_construct_makes_or_reads_without_a_limit() {
    assert!(Expr::new(&("[@,@]|".repeat(30) + "length(@)")).unwrap_err().contains("copies its value"));
    let item = format!(r#"{{"a":["{}"]}}"#, "x".repeat(1 << 20));
    for (step, limit) in [
        ("[[[0],[0]]]", "makes"),
        ("[join('', [[0],[0]])]", "makes"),
        ("[join([0], [[0],[0]])]", "makes"),
        ("map(&[@,@], @)", "makes"),
        ("[{x: [0], y: [0]}]", "makes"),
        ("[to_string([[0],[0]])]", "makes"),
        ("[[0] && [0] && [0] && [0] && [0] && [0] && [0] && [0] && [0] && [0] && [0]]", "reads"),
    ] {
        let error = eval(&format!("a{}", format!("|{step}").repeat(40)), &item).unwrap_err();
        assert!(error.contains(&format!("{limit} more than the limit")), "{step}: {error}");
    }
}
