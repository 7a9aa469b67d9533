use std::fs;
use std::net::TcpListener;

use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::{install_servers, until};

/// Debian's nginx, as a reverse proxy.
pub(crate) struct Nginx {
    pub(crate) url: String,
    _child: Child,
    _dir: TempDir,
}

impl Nginx {
    /// `settings` go beside its `proxy_pass`.
    pub(crate) async fn in_front_of(upstream: &str, settings: &str) -> Self {
        install_servers().await;
        let dir = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let paths = paths.map(|name| format!("{name}_temp_path {name};")).concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ access_log off; {paths}
                 server {{ listen {address}; location / {{ proxy_pass {upstream}; {settings} }} }} }}"
        );
        fs::write(dir.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
        let child = command.kill_on_drop(true).spawn().unwrap();
        until(async || TcpStream::connect(address).await.is_ok()).await;
        Self { url: format!("http://{address}"), _child: child, _dir: dir }
    }
}
