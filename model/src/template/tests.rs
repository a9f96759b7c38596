use minijinja::{Environment, Value, context, value::Serde};
use serde_json::json;

use super::{render_name, variables};

#[test]
fn measuring_changes_no_result() {
    let given = Value::from(Serde(json!({"l": [3, 1, 2], "m": {"b": 1, "a": [2]}, "s": "héllo", "n": 4})));
    let mut plain = Environment::new();
    plain.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    for source in [
        "{{ l + [n] }} {{ l * 2 }} {{ s * 2 }} {{ n * -2 + 1 }} {{ 7 // 2 % n ** 2 - 1 / 2 }} {{ s ~ n ~ l ~ m }}",
        "{{ l[1:] }} {{ l[::-1][0] }} {{ s[1:3] }} {{ s[n] }} {{ m['a'][-1] }} {{ m[s[:0] ~ 'b'] }} {{ (n, s) + (1,) }}",
        "{{ 1 in l }} {{ 'a' not in m }} {{ 'll' in s }} {{ [2] in [m.a] }} {{ 1 < n <= 4 }} {{ l == l|sort }}",
        "{{ l|select('gt', 1)|list }} {{ l|reject('in', [1])|list }} {{ n is eq 4 }} {{ n is in l }} {{ s is lower }}",
        "{{ l|chain(l)|list }} {{ m|chain({'b': 5})|dictsort }} {{ m|tojson(indent=2) }} {{ m|tojson(1) }}",
        "{{ gone|default(n) }} {{ m.gone is defined }} {{ m[s]|d(1) }} {{ ('a' if not n) ~ 'b' }} {{ n and l or s }}",
        "{% for k, v in m|items if v %}{{ loop.index }}{{ k }}{% continue %}{% else %}-{% endfor %}",
        "{% for x in [[1], [[2]]] recursive %}{{ loop(x) if x is sequence else x }}{% endfor %}",
        "{% for x in [[], [[]]] recursive %}<{{ loop(x) }}>{% endfor %}{% for c in s %}{{ c }}{% break %}{% endfor %}",
        "{% set a, (b, c) = n, (1, 2) %}{% with d = a + b %}{{ d }}{{ c }}{% endwith %}{{ dict(m, c=n) }}",
        "{% set a | upper | list %}x{{ n }}{% endset %}{{ a }}{% filter replace('a', s) | upper %}ab{% endfilter %}",
        "{% macro f(a, b=[n]) %}{{ a }}{{ b }}{{ caller(1) }}{% endmacro %}{% call(x) f(*[1], **{'b': 2}) %}{{ x }}{% endcall %}",
        "{% block b %}{{ range(n)|list }}{% endblock %}{{ self.b() }}{% if n < 1 %}a{% elif n %}b{% endif %}\n",
        "{{ gone in l }}",
        "{{ 1 in gone }}",
        "{{ 1 in n }}",
        "{{ gone ~ s }}",
        "{{ gone[n] }}",
        "{% for x in gone %}{% endfor %}",
    ] {
        let wanted = plain.render_str(source, given.clone()).map_err(|error| error.kind());
        assert_eq!(wanted.is_err(), source.len() < 35, "{source}: {wanted:?}");
        assert_eq!(render_name(source, &given).map_err(|failure| failure.kind), wanted, "{source}");
    }
}

#[test]
fn no_construct_makes_or_walks_more_than_it_pays_for() {
    let again = |step: &str| format!("{{% set a = [1] %}}{}", format!("{{% set a = {step} %}}").repeat(70));
    // Two equal values of a thousand items, and something that is done to them a thousand times.
    let often = |test: &str| {
        let values = "{% set a = [[1] * 999] %}{% set b = [[1] * 999] %}{% set s = 'é' * 9999 %}";
        format!("{values}{{% for i in range(999) %}}{{% if {test} %}}{{% endif %}}{{% endfor %}}")
    };
    let grown = ["a + a", "a * 2", "[a, a]", "(a, a)", "{'x': a, 'y': a}", "dict(x=a, y=a)", "[a]", "a|chain(a)"];
    let filtered = ["a|zip(a)", "[[1], [2]]|map('chain', [a])", "[a]|batch(2, a)", "[a]|slice(2, a)", "[a[:], a[:]]"];
    let walks =
        ["a == b", "a < b", "a <= b <= a", "a[0] in b", "a is eq b", "a[0] is in b", "{a: 1}", "{}[a]|d(1)", "s[9000]"];
    let others = [
        "{{ [1] * 99999999 ~ '' }}",
        "{{ [1] * 99999999 == [1] * 99999999 }}",
        "{{ ([1] * 99999999)[99999998:] }}",
        "{{ ([1] * 999)|select('in', [2] * 999)|list }}",
        "{{ [[1]]|map('tojson', 10 ** 10)|list }}",
        "{{ debug() }}",
        "{% macro m(a, n) %}{{ m([a, a], n - 1) if n else a ~ '' }}{% endmacro %}{{ m(1, 18) }}",
        "{% block b %}{{ self.b() }}{% endblock %}",
        &format!("{{{{ '}}}}'{} }}}}", "-1".repeat(9000)),
    ];
    let sources = grown.iter().chain(&filtered).map(|step| again(step));
    for source in sources.chain(walks.map(often)).chain(others.map(String::from)) {
        let failure = variables(&source, true).and_then(|_| render_name(&source, &context! {})).expect_err(&source);
        assert!(failure.is_past_limit(), "{source}: {failure}");
    }
    assert!(render_name(&often("i"), &context! {}).is_ok());
    let chained = format!("{{% set a = {{}} %}}{}{{{{ a.x|d(1) }}}}", "{% set a = a|chain(a) %}".repeat(70));
    assert_eq!(render_name(&chained, &context! {}).unwrap(), "1");
}

#[test]
fn a_large_value_costs_nothing_to_look_into() {
    let map: std::collections::BTreeMap<_, _> = (0..50_000).map(|key| (key.to_string(), key)).collect();
    let given = Value::from(Serde(json!({"l": Vec::from_iter(0..50_000), "m": map})));
    let source =
        "{% macro f(x) %}{{ x[0] }}{% endmacro %}{{ l|length }} {{ l[7 + 1] }} {{ '9' in m }} {{ 2 in l }} {{ f(l) }}";
    assert_eq!(render_name(source, &given).unwrap().to_lowercase(), "50000 8 true true 0");
}

#[test]
fn the_longest_chains_fit_the_stack() {
    for link in ["+1", "|d", "[:]", ".a", "()", "~1", " or 1"] {
        for count in [245 / link.len(), 1500] {
            let source = format!("{{{{ x{} }}}}", link.repeat(count));
            assert!(variables(&source, false).unwrap().contains("x"));
            assert_eq!(render_name(&source, &context! {}).is_ok(), matches!(link, "|d"), "{link}");
        }
    }
}
