//! Headless Chromium, driven over its DevTools pipe.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::{ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use sluice_testbed::{tool, wait_until};
use tempfile::TempDir;

use crate::harness::Background;

pub struct Browser {
    process: Background,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    /// Exceptions, and what the browser refused or failed to load.
    pub complaints: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Option<Self> {
        let (chromium, profile) = (tool("chromium")?, TempDir::new().unwrap());
        let mut command = Command::new("sh");
        // The pipe is descriptors 3 and 4.
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#]).arg(chromium);
        command.args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run"]);
        command.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        command.args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
        command.args(["--window-size=1400,1000", &format!("--user-data-dir={}", profile.path().display())]);
        command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(profile.path().join("log")).unwrap());
        let mut process = Background::start(&mut command);
        let replies = BufReader::new(process.0.stdout.take().unwrap());
        let mut browser =
            Self { process, replies, session: Value::Null, calls: 0, complaints: vec![], _profile: profile };

        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        Some(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.process.0.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = Vec::new();
            assert!(self.replies.read_until(0, &mut message).unwrap() > 0, "Chromium has ended");
            let mut message: Value = serde_json::from_slice(&message[..message.len() - 1]).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["level"] == "error" {
                self.complaints.push(message);
            }
        }
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    /// The value of a JavaScript expression, or null if it throws.
    pub fn eval(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"]
            .take()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    /// Waits until the first element that matches holds the text.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        let holds = format!("document.querySelector({selector:?}).textContent.includes({})", json!(text));
        wait_until(&format!("{text:?} in {selector}"), || {
            assert_eq!(self.complaints, [] as [Value; 0]);
            self.eval(&holds) == true
        });
    }

    /// Clicks with the mouse, this many pixels inside the element's top left corner.
    #[track_caller]
    pub fn click(&mut self, selector: &str, right: u32, down: u32) {
        self.sees(selector, "");
        let corner = self.eval(&format!(
            "(node => (node.scrollIntoView({{block: 'center'}}), node.getBoundingClientRect().toJSON()))\
             (document.querySelector({selector:?}))"
        ));
        let (x, y) =
            (corner["x"].as_f64().unwrap() + f64::from(right), corner["y"].as_f64().unwrap() + f64::from(down));
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }
}
