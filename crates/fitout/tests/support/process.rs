//! One `fitout hub run` or `fitout agent run`, which cannot outlive the test process.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::eventually;
use crate::support::place::RUNTIME;

/// Becomes the program, beside a watcher that ends their process group when the test's pipe closes.
pub(crate) const TETHER: &str = r#"exec 3<&0 </dev/null
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
exec "$@" 3<&- >&2"#;

pub(crate) type Log = Arc<Mutex<Vec<String>>>;

/// It is killed when dropped.
pub(crate) struct Process {
    /// Where it serves probes and metrics.
    pub address: SocketAddr,
    pub(crate) log: Log,
    child: Mutex<Child>,
}

impl Process {
    /// `command` is a shell that runs [`TETHER`], with Fitout's arguments but for the address.
    pub(crate) fn start(mut command: Command) -> Self {
        let address = free_address();
        command.args(["--listen", &address.to_string()]).process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (log, lines) = (Log::default(), BufReader::new(child.stderr.take().unwrap()).lines());
        let heard = log.clone();
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(|line| heard.lock().unwrap().push(line)));
        Self { address, log, child: Mutex::new(child) }
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    pub(crate) fn has_said(&self, text: &str) -> bool {
        self.log.lock().unwrap().iter().any(|line| line.contains(text))
    }

    /// The status code and the body, if it answers.
    pub(crate) fn fetch(&self, path: &str) -> Option<(u16, String)> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        RUNTIME.block_on(async {
            let answer = client.get(format!("http://{}{path}", self.address)).send().await.ok()?;
            Some((answer.status().as_u16(), answer.text().await.ok()?))
        })
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.fetch("/readyz").is_some_and(|(code, _)| code == 200)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.child.lock().unwrap().try_wait().unwrap().is_none()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "the hub has ended:\n{}", self.lines().join("\n"));
        kill_process(Pid::from_child(&self.child.lock().unwrap()), signal).unwrap();
    }

    /// Asks it to stop as a kubelet would, and returns its exit code.
    pub(crate) fn stop(&self) -> Option<i32> {
        self.signal(Signal::TERM);
        eventually("the hub stops", || !self.is_running());
        self.child.lock().unwrap().wait().unwrap().code()
    }

    pub(crate) fn kill(&self) {
        let mut child = self.child.lock().unwrap();
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Other programs take their ports on 127.0.0.1, so on Linux none can take this one before the hub does.
fn free_address() -> SocketAddr {
    let own = format!("127.77.{}.{}:0", rand::random::<u8>(), rand::random_range(1..255));
    TcpListener::bind(own).or_else(|_| TcpListener::bind("127.0.0.1:0")).unwrap().local_addr().unwrap()
}
