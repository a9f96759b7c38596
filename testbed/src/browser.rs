//! Headless Chromium, driven over its DevTools pipe, and the dashboard that it looks at.
#![allow(clippy::unwrap_used)]

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, ChildStdout, Command, Stdio},
    thread,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{tool, wait_until};

/// `sluice ui`, until it is dropped.
pub struct Dashboard {
    pub process: Child,
    /// As `127.0.0.1:PORT`.
    pub address: String,
}

impl Dashboard {
    /// `ui` is the command, without a port.
    pub fn serve(ui: &mut Command) -> Self {
        let (mut process, mut line) = (ui.arg("--port=0").stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self { process, address: line.trim_end().split_once("http://").unwrap().1.to_owned() }
    }

    pub fn url(&self, selection: &str) -> String {
        format!("http://{}/#{selection}", self.address)
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

pub struct Browser {
    process: Child,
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
        command.args((fs::metadata(profile.path()).unwrap().uid() == 0).then_some("--no-sandbox"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(profile.path().join("log")).unwrap());
        let mut process = command.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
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
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = Vec::new();
            assert!(self.replies.read_until(0, &mut message).unwrap() > 0, "Chromium has ended");
            let mut message: Value = serde_json::from_slice(&message[..message.len() - 1]).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            }
            // The page shows a question that failed.
            let entry = &message["params"]["entry"];
            let is_fault = entry["level"] == "error" && !entry["url"].as_str().is_some_and(|url| url.contains("/api/"));
            if message["method"] == "Runtime.exceptionThrown" || is_fault {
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
        self.until(&format!("document.querySelector({selector:?})?.textContent.includes({})", json!(text)));
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn until(&mut self, holds: &str) {
        wait_until(holds, || {
            assert_eq!(self.complaints, [] as [Value; 0]);
            self.eval(holds) == true
        });
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = format!("[...document.querySelectorAll({selector:?})].map(node => node.textContent)");
        serde_json::from_value(self.eval(&texts)).unwrap()
    }

    /// Types over what a field holds.
    #[track_caller]
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.sees(selector, "");
        self.eval(&format!("(node => (node.focus(), node.select()))(document.querySelector({selector:?}))"));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Clicks this many pixels inside the element's top left corner. It is found and clicked in one turn of the page,
    /// which may move as answers arrive.
    #[track_caller]
    pub fn click(&mut self, selector: &str, right: u32, down: u32) {
        self.until(&format!(
            "(node => {{
               if (!node) return false;
               node.scrollIntoView({{block: 'nearest'}});
               const {{x, y}} = node.getBoundingClientRect();
               const click = {{clientX: x + {right}, clientY: y + {down}, bubbles: true, cancelable: true}};
               const hit = document.elementFromPoint(click.clientX, click.clientY);
               return node.contains(hit) && (hit.dispatchEvent(new MouseEvent('click', click)), true);
             }})(document.querySelector({selector:?}))"
        ));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() && matches!(self.process.try_wait(), Ok(None)) {
            let page = self.eval("location.hash + '\\n' + document.body.innerText");
            eprintln!("---- the page\n{:.6000}", page.as_str().unwrap_or_default());
        }
        let _ = (self.process.kill(), self.process.wait());
    }
}
