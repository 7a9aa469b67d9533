//! The guides, typed into a shell block by block. Only their ports are changed.
//!
//! A `text` block shows lines that the `sh` block before it prints, with `…` for anything.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::install;
use crate::support::{ROOT, Redis, blocks, get, until};

const PORTS: [&str; 6] = ["8480", "8481", "8470", "8471", "8490", "3000"];
/// Stands for `botpace` on the path, and moves its default ports.
const LAUNCHER: &str = r#"#!/bin/sh
case $1 in
serve) export BOTPACE_LISTEN=127.0.0.1:8480 BOTPACE_ADMIN_LISTEN=127.0.0.1:8481 ;;
guard) export BOTPACE_LISTEN=127.0.0.1:8470 BOTPACE_ADMIN_LISTEN=127.0.0.1:8471 ;;
sandbox) export BOTPACE_LISTEN=127.0.0.1:8490 ;;
esac
exec "$HOME/real-botpace" "$@"
"#;
const DONE: &str = "[the block is done]";

struct Shell {
    bash: Child,
    dir: TempDir,
    ports: [u16; 6],
}

impl Shell {
    async fn start() -> Self {
        install().await;
        let dir = TempDir::new().unwrap();
        symlink(env!("CARGO_BIN_EXE_botpace"), dir.path().join("real-botpace")).unwrap();
        let output = File::create(dir.path().join("output")).unwrap();
        let path = format!("{}:{ROOT}/target/clients/venv/bin:/usr/bin:/bin", dir.path().display());
        let mut bash = Command::new("bash");
        bash.env_clear().env("HOME", dir.path()).env("PATH", path).current_dir(&dir);
        // The dead proxy keeps a broken guide from reaching a real platform.
        bash.env("TMPDIR", dir.path())
            .env("HTTPS_PROXY", "http://127.0.0.1:1")
            .process_group(0)
            .stdin(Stdio::piped());
        let bash = bash.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut shell = Self { bash, dir, ports: PORTS.map(|_| Redis::free_port()) };
        let setup = format!(
            "set -e; trap 'echo FAILED: $BASH_COMMAND; echo \"{DONE}\"' ERR
            curl() {{ command curl --silent --show-error \"$@\" </dev/null; echo; }}
            cat > botpace <<'END'\n{LAUNCHER}END\nchmod +x botpace\n"
        );
        shell.enter(&setup).await;
        shell
    }

    fn with_own_ports(&self, text: &str) -> String {
        // In two steps, since a new port may have an old one's digits in it.
        let marked =
            PORTS.iter().fold(text.to_owned(), |it, port| it.replace(port, &format!("\0{port}\0")));
        let own = |piece: &str| {
            PORTS.iter().position(|it| *it == piece).map(|it| self.ports[it].to_string())
        };
        marked.split('\0').map(|piece| own(piece).unwrap_or(piece.to_owned())).collect()
    }

    /// Returns what the block printed. If it starts a server, that is listening by then.
    async fn enter(&mut self, block: &str) -> String {
        let output = self.dir.path().join("output");
        let before = fs::read(&output).unwrap().len();
        let printed =
            || String::from_utf8_lossy(&fs::read(&output).unwrap()[before..]).into_owned();
        let typed = format!("{}echo '{DONE}'\n", self.with_own_ports(block));
        self.bash.stdin.as_mut().unwrap().write_all(typed.as_bytes()).await.unwrap();
        until(async || printed().contains(DONE)).await;
        assert!(!printed().contains("FAILED: "), "{block}\n{}", printed());
        if block.ends_with("&\n") {
            let signs = ["admin listening on", "sandbox listening on", "Serving HTTP on"];
            until(async || signs.iter().any(|sign| printed().contains(sign))).await;
        }
        printed()
    }

    async fn follow(guide: &str) -> Self {
        let (mut shell, mut printed) = (Self::start().await, String::new());
        let page = fs::read_to_string(format!("{ROOT}/docs/guides/{guide}.md")).unwrap();
        for block in page.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("sh", commands) => printed = shell.enter(commands).await,
                ("text", shown) => assert_shows(&printed, shown),
                // Alertmanager's own test runs its config.
                (language, _) => assert_eq!(language, "yaml"),
            }
        }
        assert!(!shell.dir.path().join(".local").exists(), "it has used the reader's own data");
        shell
    }

    /// The texts that the sandbox has, in order of their letters.
    async fn texts(&self) -> Vec<String> {
        let messages =
            get(&self.with_own_ports("http://127.0.0.1:8490/_sandbox/messages")).await.json();
        let texts =
            messages.as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap().to_owned());
        let mut texts: Vec<_> = texts.collect();
        texts.sort();
        texts
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let kill_group = format!("kill -KILL -- -{}", self.bash.id().unwrap());
        _ = std::process::Command::new("bash").args(["-c", &kill_group]).status();
    }
}

/// Each shown line must have a printed line of its own. The widths of columns do not matter.
#[track_caller]
fn assert_shows(printed: &str, shown: &str) {
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut unused: Vec<_> = printed.lines().map(squeezed).collect();
    for pattern in shown.lines().map(squeezed) {
        let fits = |line: &String| {
            let mut pieces = pattern.split('…');
            let rest = line.strip_prefix(pieces.next().unwrap());
            let rest = pieces.fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1));
            rest.is_some_and(|rest| rest.is_empty() || pattern.ends_with('…'))
        };
        let place = unused.iter().position(fits);
        unused.remove(place.unwrap_or_else(|| panic!("`{pattern}` is not in:\n{printed}")));
    }
}

#[tokio::test]
async fn pace_a_bot_and_the_readmes_one_line_change() {
    let mut shell = Shell::follow("pace-a-bot").await;
    let change = blocks(include_str!("../../../../../README.md"), "diff")[0];
    let line = change.lines().find_map(|line| line.strip_prefix("+ ")).unwrap();
    let program = format!(
        "python3 - <<'END'\nimport asyncio\nfrom telegram import Bot\ntoken = '1:a'\n{line}\n\
         asyncio.run(bot.send_message(7, 'From the README'))\nEND\n"
    );
    shell.enter(&program).await;
    let texts = shell.texts().await;
    assert!((0..5).all(|n| texts.contains(&format!("Message {n}"))), "{texts:?}");
    assert_eq!(texts[0], "From the README");
}

#[tokio::test]
async fn send_a_newsletter() {
    // Ada's message is also the test, and the sandbox calls the test's chat User.
    let issues =
        ["Ada", "Ada", "User", "friend"].map(|it| format!("Hello {it}! The spring issue is out."));
    assert_eq!(Shell::follow("newsletter").await.texts().await, issues);
}

#[tokio::test]
async fn deliver_alerts() {
    assert_eq!(Shell::follow("alerts").await.texts().await.len(), 1);
}

#[tokio::test]
async fn guard_an_api() {
    let mut shell = Shell::follow("guard-an-api").await;
    // The API's own log: three calls under the first guard, two under the second, and the granted one.
    let log = fs::read_to_string(shell.dir.path().join("output")).unwrap();
    assert_eq!(log.matches("\"GET /boards/7/notes").count(), 6, "{log}");
    assert!(shell.enter("botpace reload\n").await.contains("Reloaded"));
}
