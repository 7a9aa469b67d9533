//! Bad callers, bad upstreams and a bad machine. Each test ends by showing that no harm was done.

mod bodies;
mod connections;
mod machine;
mod tokens;
mod upstreams;

use std::time::Duration;

use serde_json::json;

use crate::support::{Daemon, Heard, Mock, Seen, accept, confine, post, until};

const BYSTANDER: &str = "777:bystander";
/// The system gives the process no more. Threads' stacks count, used or not.
const MEMORY_CAP: &str = "ulimit -d 786432";
const MOST_RESIDENT: usize = 300 << 20;

/// A gateway or a guard under a cap on memory, with a bot that has done nothing wrong.
struct Siege {
    daemon: Daemon,
    upstream: Mock,
    /// The jobs that hold what was acknowledged to that bot.
    promised: Vec<u64>,
}

impl Siege {
    async fn both(config: &str) -> [Self; 2] {
        [Self::gateway(config).await, Self::start("guard", config, "true").await]
    }

    async fn gateway(config: &str) -> Self {
        Self::start("serve", config, "true").await
    }

    /// `setting` is a line of shell that comes before the command.
    async fn start(command: &str, config: &str, setting: &str) -> Self {
        let upstream = Mock::start(answer).await;
        let platform = if command == "guard" {
            "--profile telegram --upstream "
        } else {
            "--upstream telegram="
        };
        let args = format!("{command} --data-dir data {platform}{}", upstream.url);
        let confined = |it: &mut _, _: &_| confine(it, &format!("{MEMORY_CAP}; {setting}"));
        let daemon = Daemon::start(&args, config, confined).await;
        let mut siege = Self { daemon, upstream, promised: Vec::new() };
        if command == "serve" {
            siege.promise().await;
        }
        siege
    }

    /// Queues calls that take two seconds to go.
    async fn promise(&mut self) {
        for _ in 0..3 {
            let text = format!("promise {}.", self.promised.len());
            let heard = self.send("/queue", 1, &text).await;
            assert_eq!(heard.header("botpace-outcome"), "queued", "{heard:?}");
            self.promised.push(heard.header("botpace-job").parse().unwrap());
        }
    }

    async fn send(&self, options: &str, chat: i64, text: &str) -> Heard {
        let url = format!("{}{options}/bot{BYSTANDER}/sendMessage", self.daemon.url);
        soon(post(&url, json!({ "chat_id": chat, "text": text }))).await
    }

    async fn send_to_new_chat(&self) -> Heard {
        self.send("", fastrand::i64(2..1 << 40), "hello").await
    }

    async fn assert_serves_others(&self) {
        assert_eq!(self.send_to_new_chat().await.status, 200);
    }

    async fn assert_unharmed(&self) {
        self.assert_serves_others().await;
        self.assert_intact().await;
    }

    /// It has sent what it promised, within its memory and with no panic.
    async fn assert_intact(&self) {
        for (number, job) in self.promised.iter().enumerate() {
            self.daemon.until_done(*job).await;
            assert_eq!(self.copies_of(&format!("promise {number}.")), 1, "promise {number}");
        }
        assert!(self.daemon.peak_memory() < MOST_RESIDENT, "{}", self.daemon.peak_memory());
        assert!(!self.daemon.log().contains("panicked"), "{}", self.daemon.log());
    }

    async fn until_it_has_sent(&self, text: &str) {
        until(async || self.copies_of(text) > 0).await;
    }

    fn copies_of(&self, text: &str) -> usize {
        let seen = self.upstream.seen();
        seen.iter().filter(|it| String::from_utf8_lossy(&it.tail).contains(text)).count()
    }
}

/// The token says what the upstream does.
async fn answer(seen: Seen) -> Option<http::Response<axum::body::Body>> {
    match seen.head.uri.path() {
        path if path.contains(":hang") => std::future::pending().await,
        path if path.contains(":forged") => {
            http::Response::builder().status(401).body(r#"{"ok":false}"#.into()).ok()
        }
        path if path.contains(":flood") => crate::support::flood(600),
        path if path.ends_with("/large") => Some(http::Response::new(vec![0; 32 << 20].into())),
        _ => accept(),
    }
}

/// The cap on time. It is generous, because other tests share the machine.
async fn soon<T>(step: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), step).await.unwrap()
}
