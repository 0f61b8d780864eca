//! A headless Chromium, driven by WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::place::RUNTIME;
use crate::support::process::TETHER;

pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const ESCAPE: &str = "\u{e00c}";

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
    "--window-size=1400,1000",
];

/// The browser and its driver.
pub(crate) fn programs() -> Option<(PathBuf, PathBuf)> {
    let path = std::env::var_os("PATH")?;
    let find = |name: &str| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file());
    ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(find).zip(find("chromedriver"))
}

/// Its processes end when it is dropped.
pub(crate) struct Browser {
    session: String,
    client: reqwest::Client,
    driver: Child,
    _home: tempfile::TempDir,
}

impl Browser {
    pub(crate) fn start() -> Self {
        let ((binary, driver), home) = (programs().expect("no browser is on the PATH"), tempfile::tempdir().unwrap());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, "driver"]).arg(driver).arg("--port=0").env("HOME", home.path()).process_group(0);
        let mut driver = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(driver.stderr.take().unwrap()).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        std::thread::spawn(move || lines.for_each(drop));

        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", home.path().join("profile").display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"goog:chromeOptions": {"binary": binary, "args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut browser =
            Self { session: format!("http://127.0.0.1:{}/session", port.unwrap()), client, driver, _home: home };
        let answer = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", answer["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, &body).unwrap_or_else(|message| panic!("{path} {body}: {message}"))
    }

    fn try_post(&self, path: &str, body: &Value) -> Result<Value, String> {
        let request = self.client.post(format!("{}{path}", self.session)).json(body);
        let mut answer: Value = RUNTIME.block_on(async { request.send().await?.json().await }).unwrap();
        if answer["value"]["error"].is_null() {
            Ok(answer["value"].take())
        } else {
            Err(answer["value"]["message"].to_string())
        }
    }

    pub(crate) fn open(&self, address: &str) -> &Self {
        self.post("/url", json!({"url": address}));
        self
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub(crate) fn value(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// An attribute of each selected element that is shown, or with `text` their texts.
    pub(crate) fn all(&self, selector: &str, attribute: &str) -> String {
        let read =
            if attribute == "text" { "it.textContent".to_owned() } else { format!("it.getAttribute('{attribute}')") };
        let shown = format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector));
        let script = json!({"script": format!("return {shown}.map(it => {read}).join(' ')"), "args": []});
        // A script fails while its page unloads.
        self.try_post("/execute/sync", &script)
            .map_or_else(|message| message, |found| found.as_str().unwrap_or("?").to_owned())
    }

    #[track_caller]
    pub(crate) fn until(&self, selector: &str, attribute: &str, expected: &str) -> &Self {
        self.until_it(selector, attribute, |found| found == expected)
    }

    #[track_caller]
    pub(crate) fn until_says(&self, selector: &str, words: &str) -> &Self {
        self.until_it(selector, "text", |found| found.contains(words))
    }

    #[track_caller]
    fn until_it(&self, selector: &str, attribute: &str, holds: impl Fn(&str) -> bool) -> &Self {
        let started = Instant::now();
        loop {
            let found = self.all(selector, attribute);
            if holds(&found) {
                return self;
            }
            assert!(
                started.elapsed() < Duration::from_secs(120),
                "`{selector}` stays `{found}`:\n{}",
                self.all("body", "text")
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) -> &Self {
        let find = format!("[...document.querySelectorAll({})].find(it => it.checkVisibility())", json!(selector));
        let element = self.value(&find);
        let id =
            element.as_object().and_then(|it| it.values().next()?.as_str()).unwrap_or_else(|| panic!("no {selector}"));
        self.post(&format!("/element/{id}/click"), json!({}));
        self
    }

    /// Types wherever the focus is.
    pub(crate) fn press(&self, keys: &str) -> &Self {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}));
        self
    }

    #[track_caller]
    pub(crate) fn tab_to(&self, selector: &str) -> &Self {
        let is_there =
            |_| self.press(TAB).value(&format!("document.activeElement.matches({})", json!(selector))) == true;
        assert!((0..60).any(is_there), "the keyboard does not reach {selector}");
        self
    }

    pub(crate) fn emulate(&self, command: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": parameters}));
    }

    /// A script's error, a failed request and a breach of the content security policy are all logged.
    #[track_caller]
    pub(crate) fn assert_no_errors(&self) {
        assert_eq!(self.post("/se/log", json!({"type": "browser"})), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ =
            RUNTIME.block_on(async { self.client.delete(&self.session).timeout(Duration::from_secs(10)).send().await });
        let _ = self.driver.wait();
    }
}
