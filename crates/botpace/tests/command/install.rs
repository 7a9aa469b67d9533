//! What any installed binary must do. `scripts/test-binaries` runs these on each kind of install.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::{Daemon, ROOT, Sandbox, botpace, get, run, send_text, until};

#[tokio::test]
async fn it_runs_a_gateway_and_serves_the_dashboard() {
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    assert_eq!(send_text(&gateway.url, 7).await.json()["result"]["text"], "hello");
    let queued = send_text(&format!("{}/queue", gateway.url), 7).await;
    assert_eq!(gateway.until_done(queued.header("botpace-job").parse().unwrap()).await["sent"], 1);

    for name in ["index.html", "main.js", "style.css", "icon.svg"] {
        let file = std::fs::read(format!("{ROOT}/crates/botpace/dashboard/{name}")).unwrap();
        let path = format!("dashboard/{name}").replace("dashboard/index.html", "");
        let served = get(&format!("{}/{path}", gateway.admin)).await;
        assert!(served.body == file, "{name}");
    }
}

#[tokio::test]
async fn the_demo_needs_nothing_and_shows_a_broadcast_replies_and_a_frozen_chat() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = botpace(dir.path(), "demo");
    // Were it to use a proxy, nothing would be sent.
    command.env("TMPDIR", dir.path()).env("http_proxy", "http://127.0.0.1:9");
    let mut demo = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let url = lines.next_line().await.unwrap().unwrap().replace("dashboard listening on ", "");
    until(async || {
        let overview = get(&format!("{url}/v1/overview")).await.json();
        overview["freezes"][0]["scope"] == "chat" && overview["bots"][0]["advice"][0].is_string()
    })
    .await;
    assert!(get(&format!("{url}/v1/slots")).await.json()["slots"].as_array().unwrap().len() > 10);
    let upstreams = get(&format!("{url}/v1/status")).await.json()["upstreams"].to_string();
    assert!(upstreams.contains("127.0.0.1") && !upstreams.contains("https"));

    run(Command::new("sh").args(["-c", &format!("kill -INT {}", demo.id().unwrap())]))
        .await
        .unwrap();
    assert!(
        demo.wait().await.unwrap().success() && std::fs::read_dir(&dir).unwrap().next().is_none()
    );
}

#[tokio::test]
async fn bash_completes_a_flag_and_other_shells_get_their_scripts() {
    let dir = tempfile::tempdir().unwrap();
    let script = async |shell| run(&mut botpace(dir.path(), &format!("completions {shell}"))).await;
    std::fs::write(dir.path().join("script"), script("bash").await.unwrap()).unwrap();
    let typing = "source ./script; COMP_WORDS=(botpace serve --ups) COMP_CWORD=2
        _botpace botpace --ups serve; echo ${COMPREPLY[@]}";
    let offered = run(Command::new("bash").args(["-c", typing]).current_dir(&dir)).await;
    assert_eq!(offered.unwrap(), "--upstream\n");

    assert!(script("zsh").await.unwrap().starts_with("#compdef botpace"));
    assert!(script("fish").await.unwrap().contains("complete -c botpace"));
    assert!(script("cmd").await.unwrap_err().contains("possible values: bash"));
}
