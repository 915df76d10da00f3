//! Headless Chromium, driven over its DevTools pipe so that no port and no package is needed.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync";

pub(crate) struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub(crate) fn open(page: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium takes commands on descriptor 3, and answers on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            replies,
            session: None,
            last_id: 0,
            events: Vec::new(),
            _profile: profile,
        };

        let target = browser.send("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.send("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.send(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280);
        browser.load("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        browser
    }

    pub(crate) fn resize(&mut self, width: u32) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.send("Emulation.setDeviceMetricsOverride", screen);
    }

    pub(crate) fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    /// Runs a script that changes the address, and waits for the page to hear of it.
    pub(crate) fn navigate(&mut self, script: &str) {
        self.eval(&format!("new Promise(done => {{ onpopstate = () => done(); {script} }})"));
    }

    /// What a click on `selector` leaves on the clipboard.
    pub(crate) fn copied_by(&mut self, selector: &str) -> Value {
        self.send(
            "Browser.grantPermissions",
            json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] }),
        );
        self.send("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        self.click(selector, 0.5);
        self.eval("navigator.clipboard.readText()")
    }

    fn load(&mut self, method: &str, params: Value) {
        self.events.clear();
        self.send(method, params);
        while self.events("Page.loadEventFired").is_empty() {
            let event = self.receive();
            self.events.push(event);
        }
    }

    /// The value of a JavaScript expression.
    pub(crate) fn eval(&mut self, expression: &str) -> Value {
        let mut reply = self.send(
            "Runtime.evaluate",
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true }),
        );
        assert_eq!(reply["exceptionDetails"], Value::Null, "{expression}");
        reply["result"]["value"].take()
    }

    /// The text of each element that `selector` matches.
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts =
            format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)");
        serde_json::from_value(self.eval(&texts)).unwrap()
    }

    /// Clicks halfway down an element, at this share of its width.
    pub(crate) fn click(&mut self, selector: &str, across: f64) {
        let bounds = self.eval(&format!(
            "document.querySelector({selector:?}).getBoundingClientRect().toJSON()"
        ));
        let [x, y, width, height] =
            ["x", "y", "width", "height"].map(|key| bounds[key].as_f64().unwrap());
        for (kind, buttons) in [("mousePressed", 1), ("mouseReleased", 0)] {
            let (x, y) = (x + across * width, y + height / 2.0);
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "buttons": buttons, "clickCount": 1 });
            self.send("Input.dispatchMouseEvent", event);
        }
    }

    pub(crate) fn press(&mut self, key: &str) {
        self.send("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }));
    }

    pub(crate) fn press_with_alt(&mut self, key: &str) {
        let event = json!({ "type": "keyDown", "key": key, "modifiers": 1 });
        self.send("Input.dispatchKeyEvent", event);
    }

    pub(crate) fn type_text(&mut self, text: &str) {
        self.send("Input.insertText", json!({ "text": text }));
    }

    /// A PNG of the page in the `light` or the `dark` scheme.
    pub(crate) fn screenshot(&mut self, scheme: &str) -> Vec<u8> {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.send("Emulation.setEmulatedMedia", features);
        let picture = self.send("Page.captureScreenshot", json!({}));
        BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()
    }

    /// Checks that the page threw nothing, broke no policy, and loaded nothing but itself.
    pub(crate) fn assert_quiet(&mut self) {
        self.eval("0");
        assert_eq!(self.events("Runtime.exceptionThrown"), [&Value::Null; 0]);
        assert_eq!(self.events("Log.entryAdded"), [&Value::Null; 0]);
        assert_eq!(self.events("Network.requestWillBeSent").len(), 1);
    }

    fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["method"] == method).collect()
    }

    fn send(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().unwrap();
        pipe.write_all(format!("{command}\0").as_bytes()).expect("`chromium` should be on PATH");
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        bytes.pop().expect("`chromium` should be on PATH, and keep running");
        serde_json::from_slice(&bytes).unwrap()
    }
}

impl Drop for Browser {
    /// Waiting closes the pipe, at which Chromium ends all its processes.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
