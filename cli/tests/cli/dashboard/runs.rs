//! Attempts, parts and routes are shown as they ended.

use sluice_testbed::{Browser, wait_until};

use super::{SHOP, serve, start_run, with_shop};

const OUTCOMES: &str = ".attempts td:nth-child(2)";

/// `job.sh` in this many parts.
fn parts(count: u32) -> String {
    format!("\"{{% for i in range({count}) %}}sh job.sh\\n{{% endfor %}}\"")
}

#[test]
fn an_outcome_that_asks_for_a_retry_fails_each_attempt_and_only_the_route_taken_is_followed() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_shop(
        "tasks:
- {name: crawl, command: sh job.sh, retries: 2, onFinish: {banned: [retry, alert]}}
- {name: plan, command: sh -c 'echo empty > $SLUICE_OUTCOME_FILE', next: [alert], onFinish: {empty: []}}
- {name: alert, command: 'true'}",
    );
    sandbox.write("job.sh", "echo banned > $SLUICE_OUTCOME_FILE").sluice(&["run", "shop.yaml"]).exits(0);
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees(".attempts", "Attempt 3");
    assert_eq!(browser.texts(&format!("{OUTCOMES}:has([data-phase=Failed])")), ["banned"; 3]);
    assert_eq!([browser.count(".edge"), browser.count(".edge.followed")], [2, 1]);
}

#[test]
fn the_parts_that_a_timeout_or_a_cancel_cut_short_are_marked_and_opened_with_that_word() {
    let Some(mut browser) = Browser::start() else { return };
    let tasks = format!("tasks: [{{name: crawl, parallelism: 2, command: {}}}]", parts(20));
    let sandbox = with_shop(&tasks);
    let run = start_run(sandbox.write("job.sh", "[ $SLUICE_PART -lt 2 ] || { touch $SLUICE_PART; sleep 600; }"));
    wait_until("two parts to hang", || sandbox.path("2").exists() && sandbox.path("3").exists());
    run.signal("INT");
    run.wait();
    let server = serve(&sandbox);
    browser.open(&server.url(&format!("{SHOP}&task=crawl")));
    browser.sees(".log", "sluice: cancelled");
    assert_eq!(browser.texts(".parts .tally > span"), ["2 succeeded", "2 cancelled", "16 left to run"]);
    assert_eq!((browser.texts(OUTCOMES), browser.count("#part[value='2']")), (vec!["cancelled".into()], 1));

    for (spec, tally) in [
        (format!("timeout: 1s\n{tasks}"), &["2 timed out", "18 left to run"][..]),
        (format!("tasks: [{{name: crawl, timeout: 1s, retries: 0, command: {}}}]", parts(2)), &["2 failed"]),
    ] {
        let sandbox = with_shop(&spec);
        sandbox.write("job.sh", "sleep 600").sluice(&["run", "shop.yaml"]).exits(1).says(tally[0]);
        let server = serve(&sandbox);
        browser.open(&server.url(""));
        browser.sees(".parts .tally", tally[0]);
        browser.sees(".log", "sluice: timeout");
        assert_eq!(browser.texts(".parts .tally > span"), tally);
        assert_eq!(browser.texts(OUTCOMES), ["timeout"]);
    }
}

#[test]
fn each_of_many_attempts_can_be_reached_and_a_bookmark_keeps_its_job_in_a_fresh_run() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_shop(&format!("tasks: [{{name: crawl, retries: 55, command: {}}}]", parts(2)));
    let job = "echo first run, part $SLUICE_PART attempt $SLUICE_ATTEMPT.; [ $SLUICE_PART = 1 ]";
    sandbox.write("job.sh", job).sluice(&["run", "shop.yaml"]).exits(1);
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees(".log", "part 0 attempt 56.");
    assert_eq!(browser.count(OUTCOMES), 56);
    browser.click(".attempts a", 5, 5);
    browser.sees(".log", "part 0 attempt 1.");
    browser.fill("#part", "1");
    browser.sees(".log", "first run, part 1 attempt 1.");

    let bookmark = browser.eval("location.href");
    sandbox.write("job.sh", "echo second run").sluice(&["run", "shop.yaml"]).exits(0);
    browser.open("about:blank");
    browser.open(bookmark.as_str().unwrap());
    browser.sees("#task .notice", "of another run");
    browser.sees(".log", "first run, part 1 attempt 1.");
    browser.click("#task .notice a", 5, 5);
    browser.sees(".log", "second run");
}

#[test]
fn earlier_runs_are_charted_and_a_failed_check_has_its_figures_and_a_command_that_overrules_it() {
    let Some(mut browser) = Browser::start() else { return };
    let checks = "{maxDrop: 20%, coverage: {price: 90%}}";
    let sandbox = with_shop(&format!("tasks: [{{name: crawl, command: sh job.sh, retries: 0, checks: {checks}}}]"));
    sandbox.write("job.sh", "cp items.jl $SLUICE_ITEMS_FILE");
    for (day, items, priced, code) in [(1, 40, 40, 0), (2, 42, 42, 0), (3, 10, 5, 1)] {
        let item = |id| format!("{{\"id\": {id}, \"price\": {}}}\n", if id < priced { "1" } else { "null" });
        sandbox.write("items.jl", (0..items).map(item).collect::<String>());
        sandbox.sluice(&["run", "shop.yaml", "--at", &format!("2026-01-0{day}")]).exits(code);
    }
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees(".checks", "price is in 5 of 10 items");
    assert_eq!(browser.count(".checks [data-phase=Failed]"), 2);
    browser.sees("#history figure", "10−75%");
    let heights =
        |selector| format!("[...document.querySelectorAll('{selector}')].map(bar => parseInt(bar.style.height))");
    assert_eq!(browser.eval(&heights(".items i")).to_string(), "[95,100,23]");
    assert_eq!(browser.eval(&heights(".items .baseline")).to_string(), "[95,95]");
    assert_eq!(browser.eval(&heights("[data-field=price] i")).to_string(), "[100,100,50]");

    let accept = browser.texts("details[open] [data-command=accept] pre").remove(0);
    let words = shlex::split(&accept).unwrap();
    sandbox.sluice(&Vec::from_iter(words[1..].iter().map(String::as_str))).exits(0);
    browser.sees("#workflow .badge", "Succeeded");
    browser.click(".items a", 5, 5);
    browser.sees("#task", "2026-01-01T00:00:00");
    browser.sees(".checks", "price is in 40 of 40 items");
}
