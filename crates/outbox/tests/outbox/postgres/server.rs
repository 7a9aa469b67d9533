//! A PostgreSQL server of a test's own, on a free loopback port.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// PostgreSQL does not run as root.
const NOBODY: u32 = 65_534;
const PASSWORD: &str = "pg-s3cret";

pub(crate) struct Postgres {
    pub(crate) dir: TempDir,
    port: u16,
    child: Option<Child>,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let install = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/install-servers");
        output(&mut Command::new(install));
        let mut server = Self { dir: TempDir::new().unwrap(), port: 0, child: None };
        let dir = server.dir.path();
        if dir.metadata().unwrap().uid() == 0 {
            chown(dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        fs::write(dir.join("password"), PASSWORD).unwrap();
        let flags = "-D data -U botpace --pwfile password -A scram-sha-256 -E UTF8 --no-sync";
        output(server.program("initdb").args(flags.split(' ')));
        // Another test may take the port between the look and the start.
        let has_started = (0..5).any(|_| {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.launch()
        });
        assert!(has_started, "{}", server.log());
        server
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://botpace:{PASSWORD}@127.0.0.1:{}/postgres?sslmode=disable", self.port)
    }

    /// As in a crash: what was not committed is lost.
    pub(crate) fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = self
                .program("pg_ctl")
                .args(["stop", "-D", "data", "-m", "immediate", "-W"])
                .output();
            _ = child.wait();
        }
    }

    pub(crate) fn start_again(&mut self) {
        assert!((0..50).any(|_| self.launch()), "{}", self.log());
    }

    pub(crate) fn sql(&self, sql: &str) -> String {
        self.sql_at(&self.url(), sql)
    }

    pub(crate) fn sql_at(&self, url: &str, sql: &str) -> String {
        output(self.program("psql").args(["-XAtq", "-c", sql, url])).trim().to_owned()
    }

    #[allow(dead_code, reason = "only the binary's tests restore a dump")]
    pub(crate) fn load(&self, dump: &str) {
        fs::write(self.dir.path().join("dump.sql"), dump).unwrap();
        let flags = ["-Xq", "-v", "ON_ERROR_STOP=1", "-f", "dump.sql", &self.url()];
        output(self.program("psql").args(flags));
    }

    pub(crate) fn dump(&self) -> String {
        output(self.program("pg_dump").arg(self.url()))
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// Only processes are killed here, so the disk need not be waited for.
    fn launch(&mut self) -> bool {
        let flags = format!(
            "-D data -h 127.0.0.1 -p {} -F -c unix_socket_directories= -c shared_buffers=16MB \
             -c bytea_output=escape -c lc_messages=C",
            self.port
        );
        let log = File::create(self.dir.path().join("log")).unwrap();
        let child = self.program("postgres").args(flags.split(' ')).stderr(log).spawn().unwrap();
        let (started, _) = (Instant::now(), self.child.insert(child));
        while !self.log().contains("ready to accept connections") {
            assert!(started.elapsed() < Duration::from_secs(60), "{}", self.log());
            if self.child.take_if(|it| it.try_wait().unwrap().is_some()).is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        true
    }

    /// Debian keeps these off the path.
    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let bins = versions.map(|version| version.unwrap().path().join("bin"));
        let bin = bins.filter(|bin| bin.join("initdb").exists()).max();
        let mut command = Command::new(bin.map_or(PathBuf::from(name), |bin| bin.join(name)));
        command.current_dir(self.dir.path()).env("LC_ALL", "C").env("HOME", self.dir.path());
        if self.dir.path().metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
