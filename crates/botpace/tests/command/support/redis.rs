use std::net::TcpListener;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{install_servers, run, until};

/// A Redis server or a Sentinel that keeps nothing on disk.
pub(crate) struct Redis {
    pub(crate) port: u16,
    child: Child,
    command: Command,
    _dir: TempDir,
}

impl Redis {
    pub(crate) fn free_port() -> u16 {
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
    }

    pub(crate) async fn start() -> Self {
        Self::with("").await
    }

    pub(crate) async fn with(config: &str) -> Self {
        install_servers().await;
        let (dir, port) = (TempDir::new().unwrap(), Self::free_port());
        let all = format!("bind 127.0.0.1\nport {port}\n{config}\n");
        std::fs::write(dir.path().join("redis.conf"), all).unwrap();
        let mut command = Command::new("redis-server");
        command.current_dir(&dir).arg("redis.conf").stdout(Stdio::null()).kill_on_drop(true);
        command.args(if config.starts_with("sentinel") {
            &["--sentinel"][..]
        } else {
            &["--save", ""]
        });
        let redis = Self { port, child: command.spawn().unwrap(), command, _dir: dir };
        redis.until_it_listens().await;
        redis
    }

    pub(crate) fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://{}", self.host())
    }

    pub(crate) async fn cli(&self, words: &str) -> String {
        let mut command = Command::new("redis-cli");
        run(command.arg("-p").arg(self.port.to_string()).args(words.split(' '))).await.unwrap()
    }

    pub(crate) async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// It comes up empty.
    pub(crate) async fn restart(&mut self) {
        self.child = self.command.spawn().unwrap();
        self.until_it_listens().await;
    }

    async fn until_it_listens(&self) {
        until(async || tokio::net::TcpStream::connect(self.host()).await.is_ok()).await;
    }
}
