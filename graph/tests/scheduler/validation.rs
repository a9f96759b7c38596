//! What is refused before anything runs, and in which words.

use serde_json::{Value, json};

use crate::driver::{validate, workflow, yaml};

fn assert_refused(spec: Value, words: &str) {
    let fault = validate(&workflow(spec)).err().map(|fault| fault.to_string()).unwrap_or_default();
    assert!(fault.contains(words), "{fault:.500} does not say {words}");
}

#[test]
fn a_fault_names_its_field_its_cause_and_the_way_out() {
    for (task, words) in [
        (
            "{name: b, command: b, waitFor: [crwal]}",
            "spec.tasks[1].waitFor: task \"b\": names \"crwal\", which does not exist; did you mean \"crawl\"?",
        ),
        ("{name: b, command: b, onFinish: {banned: [retry, c]}}", "onFinish.banned: task \"b\": names \"c\""),
        ("{name: b, command: b, next: [crawl], waitFor: [crawl]}", "cycle, crawl -> b -> crawl"),
        ("{name: crawl, command: b}", "tasks[0] has the same name"),
        ("{name: a.b, command: b}", "\"a.b\": is not a plain name"),
        ("{name: retry, command: b}", "choose another name"),
        ("{name: b}", "spec.tasks[1]: task \"b\": has nothing to run"),
        ("{name: b, command: b, spider: {name: s}}", "has command and spider"),
        ("{name: b, command: b, parallelism: 0}", "parallelism"),
        ("{name: b, command: b, requires: [{db: 3}]}", "more than the capacity of db"),
        ("{name: b, command: b, pod: {nodeName: n}}", "tasks[1].pod.nodeName"),
        ("{name: b, command: \"b 'c\"}", "quote that is not closed"),
        ("{name: b, command: '{% for %}'}", "is not a Jinja template"),
        ("{name: b, command: 'b {{ shard }}'}", "did you mean \"shards\"?"),
        ("{name: b, command: 'b {{ [shard] }}'}", "did you mean \"shards\"?"),
        ("{name: b, command: 'b {{ shard }} {{ tasks.crawl.outcome }}'}", "did you mean \"shards\"?"),
        ("{name: b, command: b, retryArgs: ['{{ tasks.crwal.outcome }}']}", "did you mean \"crawl\"?"),
        ("{name: b, command: 'b {{ tasks.crawl.output.n }}'}", "only outcome and outputs"),
        ("{name: b, command: 'b --to=default {{ shard }} {{ tasks.crawl.outcome }}'}", "did you mean \"shards\"?"),
        ("{name: b, command: 'b {{ tasks.crawl.outcome | uper }}'}", "the filter \"uper\""),
        ("{name: b, command: 'b {{ tasks.crawl is not defnied }}'}", "the test \"defnied\""),
        ("{name: b, command: 'b {{ tasks[\"crwal\"].outcome }}'}", "did you mean \"crawl\"?"),
        ("{name: b, command: 'b {{ tasks.crawl.outputs.n | default(1) }}'}", "starts before \"crawl\" has ended"),
        ("{name: b, command: 'b {{ tasks.crawl.outcome }}', waitTime: 1s, next: [crawl]}", "starts before"),
        ("{name: b, command: 'b \"{{ tasks.crawl.outcome }}', waitFor: [crawl]}", "quote that is not closed"),
        ("{name: b, command: 'b {{ [shard] | join }}'}", "did you mean \"shards\"?"),
        ("{name: b, command: 'b {{ \"%s\" | format(shard) }}'}", "did you mean \"shards\"?"),
        ("{name: b, command: 'b {{ [{}] | map(attribute=\"typo\") | join }}'}", "undefined"),
        ("{name: b, command: 'b {{ [{}] | join(attribute=\"typo\") }}'}", "undefined"),
        ("{name: b, command: '{% set x %}{{ \"a b\" }}{% endset %}b {{ x == \"a b\" }}'}", "use an expression"),
        ("{name: b, command: b, env: [{name: '', value: x}]}", "tasks[1].env[0].name"),
        ("{name: b, command: b, env: [{name: A, value: x, valueFrom: {}}]}", "has value and valueFrom"),
        ("{name: b, command: b, resources: {limits: {cpu: 500m, memory: lots}}}", "resources.limits.memory"),
        ("{name: b, spider: {name: s, each: [1]}}", "list of maps"),
        ("{name: b, command: b, input: {}}", "input.path: task \"b\": is missing"),
        ("{name: b, command: b, input: {task: crwal}}", "did you mean \"crawl\"?"),
        ("{name: b, command: b, input: {task: b}}", "cycle"),
        ("{name: b, command: b, input: {path: a, task: crawl}}", "path is set too"),
        ("{name: b, command: b, input: {path: a, perPart: 2}}", "use parts"),
        ("{name: b, command: b, input: {path: a, parts: 0}}", "input.parts"),
        ("{name: b, command: b, input: {path: ../a}}", "is not under storage.url"),
        ("{name: b, command: b, input: {path: '{{ shard }}'}}", "did you mean \"shards\"?"),
        ("{name: b, command: b, input: {task: crawl, format: csv}}", "are JSON Lines"),
        ("{name: b, command: \"b\\nc\", input: {task: crawl}}", "write one line"),
        ("{name: b, command: b, input: {path: a}, checks: {maxDrop: 5%}}", "put it on the issuer task"),
        ("{name: b, spider: {name: s, each: [{}]}, input: {path: a}}", "input sets the task's parts"),
        ("{name: b, spider: {name: s, redis: {}}, input: {path: a}}", "spider.redis"),
        ("{name: b, spider: {name: s, startUrl: url}}", "add input.path"),
        ("{name: b, spider: {name: s, startUrl: Product URL}, input: {path: a}}", "in double quotes"),
        ("{name: b, spider: {name: s, argsFromInput: true}, input: {task: crawl}}", "perPart: 1"),
        ("{name: b, command: b, persist: [/var/cache]}", "is not under the working folder"),
        ("{name: b, command: b, persist: [.]}", "is not under the working folder"),
        ("{name: b, issuer: {input: {files: {folder: a}}, output: {folder: b}}, persist: [a]}", "drop this"),
        ("{name: b, spider: {name: s, replicas: 2}}", "add redis"),
        ("{name: b, issuer: {input: {files: {issuer: gone}}, output: {folder: out}}}", "issuer.input.files.issuer"),
    ] {
        let rest = "parameters: {shards: 1}, semaphores: {db: {capacity: 2}}";
        assert_refused(yaml(&format!("{{{rest}, tasks: [{{name: crawl, command: a}}, {task}]}}")), words);
    }
}

#[test]
fn the_hook_is_checked_before_it_is_needed() {
    for (command, words) in
        [("tell \"{{ failed.task }}", "quote that is not closed"), ("tell {{ failed.tsak }}", "\"task\"?")]
    {
        assert_refused(json!({"onFailure": {"command": command}, "tasks": [{"name": "a", "command": "a"}]}), words);
    }
}

#[test]
fn a_template_that_waits_for_results_may_look_for_what_is_not_there() {
    for words in [
        "{% if 'x' in cfg %}{{ cfg.x }}{% endif %}",
        "{{ cfg.x if cfg.get('x') }}",
        "{{ proxy | default('none') }} {{ cfg.x | d(1) }}",
        "{% if proxy is defined %}{{ proxy }} {{ login }}{% endif %}",
        "{{ 'a | b is c' }} {# {{ a | b }} #} {% raw %}{{ a | b }}{% endraw %} c | d",
        "{% for filter in [1] | map('string') %}{{ filter is not none }}{% endfor %}",
    ] {
        let late = json!({"name": "b", "command": format!("b {{{{ tasks.a.outcome }}}} {words}"), "waitFor": ["a"]});
        let spec = json!({"parameters": {"cfg": {"a": 1}}, "tasks": [{"name": "a", "command": "a"}, late]});
        assert_eq!(validate(&workflow(spec)).err(), None, "{words}");
    }
}

#[test]
fn parts_that_would_fill_the_memory_are_refused() {
    let spider = |each: &str| json!({"name": "books", "each": each});
    let each = format!("[{{% for i in range(501) %}}{}{{% endfor %}}1]", "1,".repeat(1000));
    assert_refused(json!({"tasks": [{"name": "a", "spider": spider(&each)}]}), "limit of 500000 values");
}

#[test]
fn a_template_past_a_limit_is_refused_and_takes_nothing_down() {
    let nest = "{% macro m(x, n) %}{{ m([[[[[[[[x]]]]]]]], n - 1) if n else x }}{% endmacro %}{{ m(1, 9) }}";
    for (command, words) in [
        ("{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}", "limit of 2000000 steps"),
        ("{{ [[range(99999)] * 9999] * 9999 }}", "limit of 2000000 steps"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
        ("{% for i in range(50001) %}a\n{% endfor %}", "limit of 50000 parts"),
        ("{% for i in range(90) %}{{ big }}\n{% endfor %}", "limit of 16 MiB"),
        ("a {{ big }}", "past the limit of 100000"),
        (&format!("{{{{ {}x }}}}", "1+".repeat(70_000)), "limit of 128 KiB"),
        (&format!("{{{{ x{} }}}}", "()".repeat(65_000)), "limit of 16 KiB"),
        (&format!("{{% if 0 %}}{}{{% endif %}}{{{{ x }}}}", "{% elif 0 %}".repeat(10_000)), "not defined"),
        (&format!("{{{{ x{} }}}}", "+1".repeat(3000)), "not defined"),
        (nest, "64 levels"),
        (&format!("{{% set a = [big] %}}{}", "{% set a = a + a %}".repeat(40)), "limit of 16 MiB"),
        (&format!("{{% set a = big %}}{}{{{{ a ~ '' }}}}", "{% set a = [a, a] %}".repeat(40)), "limit of 16 MiB"),
        ("{{ [[1]] | tojson(indent=10**10) }}", "limit of 8"),
        ("{{ [[1]] | tojson(10**10) }}", "limit of 8"),
        ("{{ ([[1] * 99999] * 99999) | string | length }}", "limit of 2000000 steps"),
        ("{{ [[[1] * 99999] * 99999] | join | length }}", "limit of 2000000 steps"),
        ("{{ 'a' | indent(10**10, true) }}", "limit of 2000000 steps"),
        (&format!("{{% for i in range(999) %}}{}{{% endfor %}}", "a ".repeat(999)), "limit of 1 MiB"),
        ("{% set n = namespace(x=1) %}{% set n.x = n %}{{ n | string }}", "not available"),
    ] {
        assert_refused(
            json!({"parameters": {"big": "x".repeat(200_000)}, "tasks": [{"name": "a", "command": command}]}),
            words,
        );
    }
}
