use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::{ROOT, get, install_servers, until};

/// nginx, Caddy or Traefik. Its config listens on port 8080, for which a free one is put.
pub(crate) struct Proxy {
    pub(crate) url: String,
    _child: Child,
    dir: TempDir,
}

impl Proxy {
    /// A plain reverse proxy. `settings` go beside its `proxy_pass`.
    pub(crate) async fn nginx_in_front_of(upstream: &str, settings: &str) -> Self {
        let location = format!("location / {{ proxy_pass {upstream}; {settings} }}");
        Self::nginx(&format!("server {{ listen 8080; {location} }}")).await
    }

    /// `config` is what goes into `http`.
    pub(crate) async fn nginx(config: &str) -> Self {
        let (dir, address) = prepare().await;
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let paths = paths.map(|name| format!("{name}_temp_path {name};")).concat();
        let log = if config.contains("access_log") { "" } else { "access_log off;" };
        let config = config.replace("listen 8080", &format!("listen {address}"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} http {{ {log} {paths} {config} }}"
        );
        fs::write(dir.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
        Self::start(command, dir, address).await
    }

    /// `options` are global ones.
    pub(crate) async fn caddy(options: &str, site: &str) -> Self {
        let (dir, address) = prepare().await;
        let site = site.replace(":8080 {", &format!(":{} {{", address.port()));
        let config = format!("{{\nadmin off\ndefault_bind 127.0.0.1\n{options}\n}}\n{site}");
        fs::write(dir.path().join("Caddyfile"), config).unwrap();
        let mut command = Command::new(format!("{ROOT}/target/proxies/bin/caddy"));
        command.arg("run");
        Self::start(command, dir, address).await
    }

    pub(crate) async fn traefik(flags: &str, dynamic: &str) -> Self {
        let (dir, address) = prepare().await;
        // Traefik listens before it has read its routes. This one answers once it has.
        let ready = "  routers:\n    ready:\n      rule: Path(`/_ready`)\n      priority: 999\n      \
                     service: noop@internal\n      observability: { accessLogs: false }\n";
        fs::write(dir.path().join("dynamic.yaml"), dynamic.replace("  routers:\n", ready)).unwrap();
        let mut command = Command::new(format!("{ROOT}/target/proxies/bin/traefik"));
        command.arg(format!("--entrypoints.web.address={address}"));
        command.args(["--providers.file.filename=dynamic.yaml", "--global.checknewversion=false"]);
        command.arg("--providers.providersthrottleduration=10ms").args(flags.split_whitespace());
        let proxy = Self::start(command, dir, address).await;
        until(async || get(&format!("{}/_ready", proxy.url)).await.status == 418).await;
        proxy
    }

    /// A file in its working directory.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    async fn start(mut command: Command, dir: TempDir, address: SocketAddr) -> Self {
        let log = File::create(dir.path().join("log")).unwrap();
        command.env_clear().env("HOME", dir.path()).current_dir(&dir).kill_on_drop(true);
        let mut child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        until(async || {
            let log = || fs::read_to_string(dir.path().join("log")).unwrap();
            assert!(child.try_wait().unwrap().is_none(), "{}", log());
            TcpStream::connect(address).await.is_ok()
        })
        .await;
        Self { url: format!("http://{address}"), _child: child, dir }
    }
}

async fn prepare() -> (TempDir, SocketAddr) {
    install_servers().await;
    (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}
