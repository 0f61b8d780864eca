//! One `fitout ui`, and its pages.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use regex::Regex;

/// It is killed when dropped.
pub(crate) struct Ui {
    /// With the token, and a slash at the end.
    pub link: String,
    child: Child,
}

pub(crate) struct Page {
    pub code: u16,
    pub head: String,
    pub html: String,
}

impl Ui {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().expect("it prints a link").unwrap();
        Self { link, child }
    }

    pub(crate) fn address(&self) -> &str {
        self.link.split('/').nth(2).unwrap()
    }

    pub(crate) fn token(&self) -> &str {
        self.link.split('/').nth(3).unwrap()
    }

    /// Sends a request just as it is written.
    pub(crate) fn send(&self, line: &str, host: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        write!(stream, "{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream
    }

    pub(crate) fn ask(&self, line: &str, host: &str) -> Page {
        let mut answer = String::new();
        self.send(line, host).read_to_string(&mut answer).unwrap();
        let (head, html) = answer.split_once("\r\n\r\n").unwrap();
        Page { code: head[9..12].parse().unwrap(), head: head.to_owned(), html: html.to_owned() }
    }

    pub(crate) fn get(&self, view: &str) -> Page {
        self.ask(&format!("GET /{}/{view}", self.token()), self.address())
    }

    /// The view, once it says this.
    #[track_caller]
    pub(crate) fn until(&self, view: &str, words: &str) -> Page {
        let started = Instant::now();
        loop {
            let page = self.get(view);
            if page.text().contains(words) {
                return page;
            }
            assert!(started.elapsed() < Duration::from_secs(120), "never said `{words}`:\n{}", page.text());
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Page {
    pub(crate) fn of_file(path: &std::path::Path) -> Self {
        Self { code: 200, head: String::new(), html: std::fs::read_to_string(path).unwrap() }
    }

    /// Its words, with one space between two elements, and without the signs of statuses.
    pub(crate) fn text(&self) -> String {
        let markup = Regex::new(r"(?s)<style>.*?</style>|<script.*?</script>|<i .*?</i>|<[^>]*>").unwrap();
        let words = markup.replace_all(&self.html, " ").split_whitespace().collect::<Vec<_>>().join(" ");
        words.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
    }

    /// The first group of each match in the markup.
    pub(crate) fn find(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.html).map(|found| found[1].to_owned()).collect()
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no `{words}` in:\n{}", self.text());
        self
    }

    /// Not even in the markup.
    #[track_caller]
    pub(crate) fn omits(self, text: &str) -> Self {
        assert!(!self.html.contains(text), "`{text}` in:\n{}", self.text());
        self
    }
}
