//! The page stays put, says when it is stale, and helps with what it cannot show.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use sluice_testbed::{Browser, Dashboard};

use super::{SHOP, serve, start_run, store, with_folders, with_shop};

const LOG: &str = "document.querySelector('.log')";

/// Each part logs 600 lines, and again at `more`. Part N ends at `end-N`.
const TALKER: &str = "seq -f \"part $SLUICE_PART line %g\" 600
until [ -e end-$SLUICE_PART ]; do
  if [ -e more-$SLUICE_PART ]; then rm more-$SLUICE_PART; seq -f 'later %g' 600; fi
  sleep 0.2
done";

#[test]
fn a_live_task_stays_put_and_the_page_keeps_its_last_data_when_the_server_is_gone() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_shop("tasks: [{name: crawl, command: \"sh job.sh\\nsh job.sh\\nsh job.sh\"}]");
    let _run = start_run(sandbox.write("job.sh", TALKER));
    let server = serve(&sandbox);
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 1200, "height": 500, "deviceScaleFactor": 1, "mobile": false}),
    );
    browser.open(&server.url(""));
    browser.click("[data-task=crawl][data-phase=Running]", 20, 20);
    browser.sees(".log", "part 0 line 600");
    browser.until(&format!("{LOG}.getBoundingClientRect().bottom <= innerHeight"));
    browser.sees(".log + .hint", "the last 500 lines");

    sandbox.write("end-0", "");
    browser.sees(".tally", "1 succeeded");
    browser.sees(".attempts", "finished");
    browser.fill("#part", "2");
    browser.sees(".log", "part 2 line 600");
    assert_eq!(browser.eval("document.activeElement.id"), "part");

    browser.eval(&format!("{LOG}.scrollTop = -2000"));
    sandbox.write("more-2", "");
    browser.sees(".log + .hint", "Paused");
    assert!(browser.texts(".log")[0].starts_with("part 2 line 101\n"));
    browser.eval(&format!("{LOG}.scrollTop = 0"));
    browser.sees(".log", "later 600");

    let signal = |signal| kill(Pid::from_raw(server.process.id().cast_signed()), signal).unwrap();
    for (away, back) in [(Signal::SIGSTOP, Some(Signal::SIGCONT)), (Signal::SIGKILL, None)] {
        browser.until("!document.body.hasAttribute('data-stale')");
        signal(away);
        browser.sees("#stale", "This page is stale");
        let page = browser.texts("main");
        browser
            .eval("setTimeout(() => (dispatchEvent(new Event('resize')), window.later = true), 1500); later = false");
        browser.until("later");
        assert!(page[0].contains("later 600") && browser.texts("main") == page, "{page:?}");
        back.into_iter().for_each(signal);
    }
}

#[test]
fn many_tasks_are_a_list_of_whole_names_that_opens_on_the_failure_and_can_be_searched() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_folders();
    let names: Vec<_> = (0..60).map(|number| format!("crawl-products-of-the-northern-region-{number}")).collect();
    let phase = |name: &str| if name.ends_with("-47") { "Failed" } else { "Succeeded" };
    let tasks = Vec::from_iter(names.iter().map(|name| json!({"name": name, "command": "true"})));
    let ended = Vec::from_iter(names.iter().map(|name| json!({"name": name, "phase": phase(name)})));
    store(&sandbox, "Workflow", "shop", json!({"tasks": tasks}), json!({"phase": "Failed", "tasks": ended}));
    let server = serve(&sandbox);
    browser.open(&server.url(""));
    browser.sees("#task h2", &names[47]);
    assert_eq!(browser.texts(".chip b")[0], names[47]);
    browser.fill("#workflow input", "region-5 succ");
    browser.until("document.querySelectorAll('.chip').length == 11");
    browser.click(".drawing summary", 5, 5);
    browser.until(
        "[...document.querySelectorAll('[data-task] b')].every(b => b.clientWidth && b.scrollWidth <= b.clientWidth)",
    );
}

#[test]
fn what_is_not_there_gets_a_hint() {
    let Some(mut browser) = Browser::start() else { return };
    let sandbox = with_shop("tasks: [{name: crawl, command: 'true'}]");
    sandbox.sluice(&["run", "shop.yaml"]).exits(0);
    let spec = json!({"input": {"files": {"folder": "raw", "slots": 2}}, "output": {"folder": "out"}});
    store(&sandbox, "Issuer", "dedupe", spec, json!({"slots": [{"slot": "0"}, {"slot": "1"}]}));
    let server = serve(&sandbox);
    for (selection, hint) in [
        (format!("{SHOP}&task=crwal"), "shop has no task “crwal”"),
        (format!("{SHOP}&task=crawl&part=4"), "It has no part 4"),
        (format!("{SHOP}&task=crawl&part=0&attempt=2"), "no attempt 2"),
        (format!("{SHOP}&task=crawl&part=0&job=other"), "no record of the job other"),
        (format!("{SHOP}s"), "swf/shops is not in"),
        ("namespace=default&issuer=dedupe&slot=7".into(), "no slot “7”. It has 0, 1."),
        ("namespace=default&issuer=other".into(), "sis/other is not in"),
        ("namespace=default&schedule=other".into(), "scwf/other is not in"),
    ] {
        browser.open(&server.url(&selection));
        browser.sees("main", hint);
    }
    let elsewhere = Dashboard::serve(&mut sandbox.command(&["ui", "--storage=sluice-data", "-n", "crawls"]));
    browser.open(&elsewhere.url(""));
    browser.sees("main", "There are some in default.");
    sandbox.sluice(&["list", "--storage=sluice-data", "-n", "crawls"]).says("There are objects in default");
}
