//! What templates render, and that values stay data.

use serde_json::{Value, json};

use crate::driver::{Driver, report};

const VALUES: [&str; 9] =
    ["two words", "it's\nprobe x", "\"", "back\\", "# no", "\r\n\t", "{{ 1 }} $(x)", "007", "\u{F0020}é: [x], &y"];

fn commands(command: &str, value: Value) -> Value {
    Driver::of(json!({"parameters": {"v": value}, "tasks": [{"name": "a", "command": command}]})).work().into()
}

#[test]
fn a_value_stays_one_word_wherever_it_is_put() {
    for form in [
        "{{ v }}",
        "'{{ v }}'",
        "\"{{ v }}\"",
        "{{ v | safe }}",
        "{{ [v] | join }}",
        "{{ '%s' | format(v) }}",
        "{{ '' ~ v }}",
        "{% set x %}{{ v }}{% endset %}{{ x }}",
        "{% set x %}{% endset %}{{ x ~ v }}",
        "{% set x %}@{% endset %}{{ x | replace('@', v) }}",
        "{% macro m(x) %}'{{ x }}'{% endmacro %}{{ m(v) }}",
        "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}{{ v }}{% endcall %}",
        "{% filter string %}{{ v }}{% endfilter %}",
        "{% autoescape false %}{{ v }}{% endautoescape %}",
    ] {
        for value in VALUES.into_iter().chain([""]) {
            assert_eq!(commands(&format!("run {form} end"), json!(value)), json!([["run", value, "end"]]), "{form}");
        }
    }
}

#[test]
fn a_trimmed_value_stays_one_word() {
    for value in VALUES.into_iter().chain(["", " a b "]) {
        let words = commands(
            "{% filter trim %} run {{ 1 }} {% endfilter %} {% filter trim %}{{ v }}{% endfilter %}",
            json!(value),
        );
        assert_eq!(words, json!([["run", "1", value.trim()]]));
    }
}

#[test]
fn a_filter_reads_what_a_block_or_a_macro_printed_as_it_is() {
    for (expression, wanted) in [
        ("x | replace(' ', '_')", "new_\"york\""),
        ("x.split(' ') | length", "2"),
        ("x | title", "New \"york\""),
        ("x | upper", "NEW \"YORK\""),
        ("m('') | length", "0"),
        ("[x, m(v)] | join('+')", "new \"york\"+new \"york\""),
        ("{'a': m(v)} | tojson", r#"{"a": "new \"york\""}"#),
        ("[x]", r#"["new \"york\""]"#),
    ] {
        let blocks = "{% set x %}{{ v }}{% endset %}{% macro m(a) %}{{ a }}{% endmacro %}";
        let words = commands(&format!("{blocks}run {{{{ {expression} }}}}"), json!("new \"york\""));
        assert_eq!(words, json!([["run", wanted]]), "{expression}");
    }
}

#[test]
fn a_setting_keeps_its_type_and_an_expression_may_give_a_list() {
    let settings =
        json!({"A": [500, "{{ 'x' }}"], "B": {"k": null}, "C": "{{ codes }}", "D": "{{ text }}", "E": false});
    let parameters = json!({"codes": [500, "a,b"], "text": "[1]"});
    let spider = json!({"name": "books", "settings": settings});
    let run = Driver::of(json!({"parameters": parameters, "tasks": [{"name": "a", "spider": spider}]}));
    let wanted = json!({"A": [500, "x"], "B": {"k": null}, "C": [500, "a,b"], "D": "[1]", "E": false});
    assert_eq!(run.work()[0]["settings"], wanted);
}

#[test]
fn the_keys_of_settings_are_templates_and_may_not_collide() {
    let spec = |feeds: Value| {
        let spider = json!({"name": "books", "settings": {"FEEDS": feeds, "{{ town | upper }}_CODES": "{{ [1] }}"}});
        let tasks = json!([{"name": "a", "command": "a", "next": ["b"]}, {"name": "b", "spider": spider}]);
        json!({"parameters": {"town": "bern"}, "tasks": tasks})
    };
    let mut run = Driver::of(spec(json!({"{{ town }}/{{ tasks.a.outcome }}-%(name)s.jl": {"format": "jl"}})));
    run.end("a", "done");
    let wanted = json!({"FEEDS": {"bern/done-%(name)s.jl": {"format": "jl"}}, "BERN_CODES": [1]});
    assert_eq!(run.work()[0]["settings"], wanted);
    let fault = crate::driver::validate(&crate::driver::workflow(spec(json!({"bern": {}, "{{ town }}": {}}))));
    assert!(fault.unwrap_err().to_string().contains(r#"gives the key "bern", as another does"#));
}

#[test]
fn json_in_a_command_is_one_word_that_reads_back() {
    let value = json!({"texts": VALUES, "n": 1});
    for form in ["run {{ v | tojson }}", "run '{{ v | tojson }}'", "run {{ v }}"] {
        assert_eq!(
            serde_json::from_str::<Value>(commands(form, value.clone())[0][1].as_str().unwrap()).unwrap(),
            value
        );
    }
}

#[test]
fn the_text_of_a_template_is_split_as_a_shell_would() {
    for (command, wanted) in [
        ("a 'b c' d\\ e # note\r\n\r\n# note\n  f", json!([["a", "b c", "d e"], ["f"]])),
        ("{% filter upper | indent(2) %}a {{ 'b c' }}\nd{% endfilter %}", json!([["A", "B C"], ["D"]])),
        ("a \\\n  b", json!([["a", "b"]])),
        ("a {{ '-x' if not v }} {{ nothing | default(2) }}", json!([["a", "2"]])),
        ("{% macro m(k) %}a {{ k }}\n{% endmacro %}{% for k in v %}{{ m(k) }}{% endfor %}", json!([["a", "k 1"]])),
        ("{% for k, n in v.items() %}a {{ k.split()[0] }}={{ n }}{% endfor %}", json!([["a", "k=2"]])),
    ] {
        assert_eq!(commands(command, json!({"k 1": 2})), wanted, "{command}");
    }
}

#[test]
fn outputs_set_the_next_fan_out_and_no_lines_means_finished() {
    let command = "{% for x in tasks['a-1'].outputs.all %}b {{ x }} {{ tasks['a-1'].outcome }}\n{% endfor %}";
    let spec = json!({"tasks": [{"name": "a-1", "command": "a", "next": ["b"]}, {"name": "b", "command": command}]});
    let run = |outputs| {
        let mut run = Driver::of(spec.clone());
        run.send("a-1", report(json!({"outputs": outputs})));
        run
    };
    assert_eq!(
        run(json!({"all": [1, "x y"]})).work(),
        [json!(["b", "1", "finished"]), json!(["b", "x y", "finished"])]
    );
    assert_eq!(run(json!({"all": []})).phases(), "Succeeded: Succeeded Succeeded");
    let failed = run(json!({}));
    assert_eq!(failed.phases(), "Failed: Succeeded Failed");
    assert!(failed.plan.status.message.contains("undefined"), "{}", failed.plan.status.message);
}

#[test]
fn a_template_that_only_slices_outputs_waits_for_them() {
    for slice in ["[:2]", "[0:[2][0]]"] {
        let command = format!("b {{{{ tasks.a.outputs.day{slice} }}}}");
        let mut run = Driver::of(
            json!({"tasks": [{"name": "a", "command": "a", "next": ["b"]}, {"name": "b", "command": command}]}),
        );
        run.send("a", report(json!({"outputs": {"day": "2026"}})));
        assert_eq!(run.work(), [json!(["b", "20"])], "{slice}");
    }
}

#[test]
fn a_task_never_sees_one_that_ended_after_it_started() {
    let mut run = Driver::new("tasks: [{name: a, command: a}, {name: b, command: 'b {{ tasks.a is defined }}'}]");
    run.end("a", "finished");
    run.edit(|_| {});
    run.end("b", "failed");
    assert_eq!(run.work(), [json!(["b", "False"])]);
}

#[test]
fn each_makes_one_job_of_each_distinct_map_however_it_is_written() {
    for value in VALUES {
        for each in [
            json!([{"shop": "{{ v }}", "n": 1}, {"n": "1", "shop": "{{ v }}"}]),
            json!("{{ maps }}"),
            json!("{{ maps | tojson }}"),
            json!("{% for m in maps %}\n- shop: {{ m.shop }}\n  n: {{ m.n }}\n{% endfor %}"),
            json!("[{% for m in maps %}{\"shop\": \"{{ m.shop }}\", \"n\": 1}, {% endfor %}]"),
            json!("[{\"shop\": {{ v | tojson }}, \"n\": 1}]"),
        ] {
            let spider = json!({"name": "books", "args": {"n": 0, "all": ["{{ 1 + 1 }}"]}, "each": each});
            let parameters = json!({"v": value, "maps": [{"shop": value, "n": 1}, {"shop": value, "n": 1}]});
            let run = Driver::of(json!({"parameters": parameters, "tasks": [{"name": "a", "spider": spider}]}));
            let args: Vec<_> = run.work().iter().map(|job| job["args"].clone()).collect();
            assert_eq!(args, [json!({"all": "[\"2\"]", "n": "1", "shop": value})], "{each}");
        }
    }
}

#[test]
fn replicas_are_parts() {
    let run = Driver::new("tasks: [{name: a, spider: {name: books, replicas: 2, redis: {}}}]");
    assert_eq!(run.running(), "a.0#1 a.1#1");
}

#[test]
fn an_issuer_task_follows_the_sibling_that_it_reads_with_a_part_for_each_slot() {
    let mut run = Driver::new("{flowId: f, tasks: [
        {name: dedupe, issuer: {input: {files: {issuer: consume}}, output: {folder: out}}},
        {name: consume, issuer: {input: {files: {folder: in}}, output: {folder: 'raw/{{ flow_id }}', parallelOutputs: 2}}},
        {name: rival, issuer: {input: {files: {folder: in}}, output: {folder: other}}}]}");
    assert!(run.task("rival").message.as_ref().unwrap().contains("\"consume\" already reads in/"));
    run.end("consume", "finished");
    assert_eq!(run.running(), "dedupe.0#1 dedupe.1#1");
    let slot = &run.work()[1];
    assert_eq!(
        json!([slot["stateName"], slot["slot"], slot["spec"]["input"]["files"]["folder"]]),
        json!(["shop.dedupe", "1", "raw/f"])
    );
}

#[test]
fn parts_that_were_freed_are_rendered_again_as_they_were() {
    let mut run = Driver::new(
        r#"tasks:
        - {name: a, command: "{% for n in range(3) %}a {{ n }} {{ run.date }}\n{% endfor %}", parallelism: 1, next: [b]}
        - {name: b, command: "{% for n in range(2) %}b {{ n }} {{ tasks.a.outcome }}\n{% endfor %}", parallelism: 1, next: [c]}
        - {name: c, command: "c 0\nc 1", parallelism: 1}"#,
    );
    let mut work = Vec::new();
    while let Some(job) = run.live.first().cloned() {
        work.extend(run.work());
        assert!(run.graph.parts_bytes() > 0);
        run.graph.forget_parts();
        assert_eq!(run.graph.parts_bytes(), 0);
        run.end(&job.task, "finished");
    }
    let (a, b) = (|n| ["a", n, "1970-01-01"], |n| ["b", n, "finished"]);
    assert_eq!(json!(work), json!([a("0"), a("1"), a("2"), b("0"), b("1"), ["c", "0"], ["c", "1"]]));
    assert_eq!(run.graph.parts_bytes(), 0);
}

#[test]
fn tasks_that_are_rendered_late_share_the_limit_on_memory() {
    let each =
        "{% if tasks.first.outcome %}[{% for n in range(50000) %}{\"n\": {{ n }}},{% endfor %}{\"n\": 0}]{% endif %}";
    let names = ["a", "b", "c", "d", "e"];
    let mut tasks = vec![json!({"name": "first", "command": "x", "next": names})];
    tasks.extend(names.map(|name| json!({"name": name, "spider": {"name": "shop", "each": each}, "parallelism": 1})));
    let mut run = Driver::of(json!({"tasks": tasks}));
    run.end("first", "finished");
    assert_eq!(run.running(), "a.0#1 b.0#1 c.0#1 d.0#1");
    assert!(run.task("e").message.as_ref().unwrap().contains("limit of 128 MiB"));
    assert!(run.graph.parts_bytes() <= 128 << 20);
}
