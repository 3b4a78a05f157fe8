//! A headless Chromium with one tab, driven through its DevTools protocol over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{eventually, find_tool, patience, tool};

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    // Nothing but loopback can be reached.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    // The sandbox does not start as root or in a container, and only the tests' pages are opened.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
];

pub struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    /// Uncaught exceptions, and what the content security policy has refused.
    pub errors: Vec<Value>,
    has_lost_an_asset: bool,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let program = find_tool("chromium-headless-shell").or_else(|| find_tool("chromium"));
        let profile = tempfile::tempdir().unwrap();
        let mut process = tool("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .arg(program.expect("Chromium is missing: run the tests with integration/test"))
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .env("HOME", profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let output = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || {
            for message in output.split(0).map_while(Result::ok) {
                let _ = sender.send(serde_json::from_slice(&message).unwrap_or_default());
            }
        });
        let mut browser = Self {
            process,
            messages,
            session: None,
            calls: 0,
            errors: Vec::new(),
            has_lost_an_asset: false,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.resize(1200);
        browser
    }

    /// Null if the call failed, as it does while a page is being replaced.
    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let received = self.messages.recv_timeout(patience());
            let mut message = received.expect("Chromium does not answer");
            if message["id"] == self.calls {
                return message["result"].take();
            }
            let entry = &message["params"]["entry"];
            let [text, url] =
                ["text", "url"].map(|field| entry[field].as_str().unwrap_or_default());
            self.has_lost_an_asset |= text.contains("ERR_NETWORK_CHANGED") && !url.contains("/v1/");
            let is_refusal = entry["source"] == "security";
            if is_refusal || message["method"] == "Runtime.exceptionThrown" {
                self.errors.push(message);
            }
        }
    }

    pub fn open(&mut self, url: &str) -> &mut Self {
        self.call("Page.navigate", json!({"url": url}));
        self
    }

    pub fn resize(&mut self, width: u32) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// The value of a JavaScript expression or promise.
    pub fn eval(&mut self, code: &str) -> Value {
        let call = json!({"expression": code, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", call)["result"]["value"].take()
    }

    /// The visible text of the elements that a CSS selector finds.
    pub fn text(&mut self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.eval(&format!("{all}.map(it => it.innerText).join('\\n')"));
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_for(&mut self, selector: &str, text: &str) -> &mut Self {
        eventually(&format!("{text:?} in {selector}"), || {
            self.reload_if_interrupted();
            self.text(selector).contains(text)
        });
        self
    }

    /// Chromium drops its requests when a network interface appears, as for another test's container.
    fn reload_if_interrupted(&mut self) {
        let is_error_page = self.eval("location.protocol") == "chrome-error:";
        if std::mem::take(&mut self.has_lost_an_asset) || is_error_page {
            self.call("Page.reload", json!({}));
        }
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) -> &mut Self {
        let click = format!("document.querySelector({}).click(), true", json!(selector));
        eventually(selector, || self.eval(&click) == true);
        self
    }

    /// Presses each of the keys, which are separated by spaces.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.split(' ') {
            let (text, code) = match key {
                "Enter" => ("\r", 13),
                "Escape" => ("", 27),
                "Home" => ("", 36),
                letter => (letter, 0),
            };
            for kind in ["keyDown", "keyUp"] {
                let event =
                    json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
        self
    }
}

impl Drop for Chromium {
    #[expect(clippy::print_stderr, reason = "the test runner shows it on failure")]
    fn drop(&mut self) {
        if std::thread::panicking() && matches!(self.process.try_wait(), Ok(None)) {
            let (address, body) = (self.eval("location.href"), self.text("body"));
            eprintln!("--- the page at {address}:\n{body}\n{:?}", self.errors);
        }
        let group = Pid::from_raw(self.process.id().cast_signed());
        let _ = killpg(group, Signal::SIGKILL);
        let _ = self.process.wait();
    }
}
