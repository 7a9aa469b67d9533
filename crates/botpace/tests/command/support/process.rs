use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{get, post, send, until, without_hanging};

/// The binary, at home in `dir`, with none of this machine's variables.
pub(crate) fn botpace(dir: &Path, args: &str) -> Command {
    let installed = std::env::var_os("INSTALLED_BOTPACE");
    let mut command = Command::new(installed.unwrap_or(env!("CARGO_BIN_EXE_botpace").into()));
    command
        .env_clear()
        .env("HOME", dir)
        // npm's launcher needs Node.
        .envs(std::env::var_os("INSTALLED_PATH").map(|path| ("PATH", path)))
        .current_dir(dir)
        .args(args.split_whitespace())
        .kill_on_drop(true);
    command
}

/// Makes a command run after this line of shell, and under any limits that it sets.
pub(crate) fn confine(command: &mut Command, line: &str) {
    let (own, mut shell) = (command.as_std(), Command::new("/bin/sh"));
    shell.arg("-c").arg(format!(r#"{line}; exec "$0" "$@""#));
    shell.arg(own.get_program()).args(own.get_args()).kill_on_drop(true);
    shell.env_clear().envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(own.get_current_dir().unwrap());
    *command = shell;
}

/// What a command printed: to stdout if it succeeded, and to stderr if not.
pub(crate) async fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Starts a server, and reads the URLs that it prints.
async fn start<const N: usize>(command: &mut Command, dir: &Path) -> (Child, [String; N]) {
    let log = File::create(dir.join("log")).unwrap();
    let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut urls = [const { String::new() }; N];
    for url in &mut urls {
        let line = lines.next_line().await.unwrap();
        let line =
            line.unwrap_or_else(|| panic!("{}", fs::read_to_string(dir.join("log")).unwrap()));
        *url = line.split_once(" listening on ").unwrap().1.to_owned();
    }
    (child, urls)
}

/// A gateway or a guard.
pub(crate) struct Daemon {
    pub(crate) url: String,
    pub(crate) admin: String,
    child: Child,
    command: Command,
    pub(crate) dir: TempDir,
}

impl Daemon {
    pub(crate) async fn gateway(upstream: &str, config: &str) -> Self {
        Self::gateway_with(upstream, config, |_, _| {}).await
    }

    /// Every built-in platform is sent to `upstream`.
    pub(crate) async fn gateway_with(
        upstream: &str,
        config: &str,
        adjust: impl FnOnce(&mut Command, &Path),
    ) -> Self {
        let flags =
            botpace_platforms::all().map(|it| format!(" --upstream {}={upstream}", it.name()));
        Self::start(&format!("serve{}", flags.collect::<String>()), config, adjust).await
    }

    pub(crate) async fn guard(profile: &str, upstream: &str, config: &str) -> Self {
        Self::guard_with(&format!("--profile {profile}"), upstream, config, &[]).await
    }

    /// A guard that only decides.
    pub(crate) async fn decider(profile: &str, config: &str) -> Self {
        Self::start(&format!("guard --decide-only --profile {profile}"), config, |_, _| {}).await
    }

    pub(crate) async fn guard_with(
        flags: &str,
        upstream: &str,
        config: &str,
        files: &[(&str, &str)],
    ) -> Self {
        let write = |_: &mut _, dir: &Path| {
            files.iter().for_each(|(name, text)| fs::write(dir.join(name), text).unwrap());
        };
        Self::start(&format!("guard {flags} --upstream {upstream}"), config, write).await
    }

    pub(crate) async fn start(
        args: &str,
        config: &str,
        adjust: impl FnOnce(&mut Command, &Path),
    ) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("botpace.toml"), config).unwrap();
        let args = format!("{args} --config botpace.toml --listen 127.0.0.1:0");
        let mut command = botpace(dir.path(), &args);
        adjust(command.env("BOTPACE_ADMIN_LISTEN", "127.0.0.1:0"), dir.path());
        let (child, [url, admin]) = start(&mut command, dir.path()).await;
        Self { url, admin, child, command, dir }
    }

    /// The base URL under which no call is held.
    pub(crate) fn never_holding(&self) -> String {
        format!("{}/wait-0s", self.url)
    }

    /// Runs another command as the same user.
    pub(crate) async fn cli(&self, args: &str) -> Result<String, String> {
        run(&mut botpace(self.dir.path(), args)).await
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.dir.path().join(name), text).unwrap();
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// In bytes.
    pub(crate) fn peak_memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }

    pub(crate) async fn status(&self) -> Value {
        get(&format!("{}/v1/status", self.admin)).await.json()
    }

    pub(crate) async fn until_it_holds(&self, calls: u64) {
        until(async || self.status().await["calls"] == calls).await;
    }

    pub(crate) async fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]))
            .await
            .unwrap();
    }

    pub(crate) async fn reload(&self, config: &str, expected_in_log: &str) {
        self.write("botpace.toml", config);
        self.signal("HUP").await;
        until(async || self.log().contains(expected_in_log)).await;
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        self.child.wait().await.unwrap()
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub(crate) async fn stop(&mut self) {
        self.signal("TERM").await;
        assert!(self.exit().await.success());
    }

    /// As `kill -9` does.
    pub(crate) async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// Starts it again, and gives what it says as it fails.
    pub(crate) async fn fail_to_restart(&mut self) -> String {
        without_hanging(run(self.command.stderr(Stdio::piped()))).await.unwrap_err()
    }

    pub(crate) async fn restart(&mut self) {
        let (child, [url, admin]) = start(&mut self.command, self.dir.path()).await;
        (self.child, self.url, self.admin) = (child, url, admin);
    }
}

pub(crate) struct Sandbox {
    pub(crate) url: String,
    _child: Child,
    _dir: TempDir,
}

impl Sandbox {
    pub(crate) async fn tolerant() -> Self {
        Self::with_file("--profile telegram", "").await
    }

    pub(crate) async fn strict(flags: &str) -> Self {
        Self::with_file(&format!("--profile telegram --strict {flags}"), "").await
    }

    /// The flags can name the file as `file.toml`.
    pub(crate) async fn with_file(flags: &str, file: &str) -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("file.toml"), file).unwrap();
        let mut command = botpace(dir.path(), &format!("sandbox --listen 127.0.0.1:0 {flags}"));
        let (child, [url]) = start(&mut command, dir.path()).await;
        Self { url, _child: child, _dir: dir }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.url.trim_start_matches("http://").parse().unwrap()
    }

    /// Posts an update, a fault or a change of the clock.
    pub(crate) async fn add(&self, kind: &str, json: Value) {
        assert_eq!(post(&format!("{}/_sandbox/{kind}", self.url), json).await.status, 204);
    }

    pub(crate) async fn arrivals(&self) -> Vec<Value> {
        let report = get(&format!("{}/_sandbox/arrivals", self.url)).await.json();
        report["arrivals"].as_array().unwrap().clone()
    }

    /// The messages as they now stand.
    pub(crate) async fn messages(&self) -> Vec<Value> {
        get(&format!("{}/_sandbox/messages", self.url)).await.json().as_array().unwrap().clone()
    }

    /// What a channel of the sandbox's Discord really holds.
    pub(crate) async fn discord_messages(&self, channel: u64) -> Vec<Value> {
        let request = http::Request::get(format!("{}/api/channels/{channel}/messages", self.url));
        let heard =
            send(request.header("authorization", "Bot reader").body(String::new()).unwrap());
        heard.await.json().as_array().unwrap().clone()
    }

    pub(crate) async fn until_more_arrive(&self, more: usize) {
        let before = self.arrivals().await.len();
        until(async || self.arrivals().await.len() >= before + more).await;
    }

    pub(crate) async fn until_polled(&self) {
        until(async || self.arrivals().await.iter().any(|it| it["route"] == "updates")).await;
    }
}
