//! Client libraries, unmodified and at their default settings. Their programs are in `clients/`.

mod alertmanager;
mod browser;
mod dashboard;
mod guides;
mod schemas;
mod sdks;
mod telegram;

use tokio::process::Command;

use crate::support::{ROOT, run};

async fn install() {
    run(&mut Command::new(format!("{ROOT}/scripts/install-clients"))).await.unwrap();
}

async fn client(program: &str, args: &[&str]) -> String {
    let mut command = Command::new("env");
    command.current_dir(ROOT).env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1");
    run(command.args(program.split(' ')).args(args).kill_on_drop(true)).await.unwrap()
}
