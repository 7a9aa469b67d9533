use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{Daemon, Sandbox, TOKEN, botpace, run, until};

fn send(dir: &Path, flags: &str) -> Command {
    let mut command = botpace(dir, &format!("send {flags}"));
    command.env("BOTPACE_TOKEN", TOKEN);
    command
}

fn write_list(dir: &Path, chats: u32) {
    let rows: String = (1..=chats).chain([1]).map(|chat| format!("{chat};N{chat}\r\n")).collect();
    fs::write(dir.join("list.csv"), format!("\u{feff}Subscribers\r\n\r\nChat ID;Name\r\n{rows}"))
        .unwrap();
}

#[tokio::test]
async fn a_dry_run_needs_no_token_and_no_gateway_and_reads_standard_input() {
    let dir = tempfile::tempdir().unwrap();
    write_list(dir.path(), 3_000);
    let mut command = botpace(dir.path(), "send --to - --text Hi_{{name}} --dry-run --json");
    let survey: Value = run(command.stdin(File::open(dir.path().join("list.csv")).unwrap()))
        .await
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!((&survey["recipients"], &survey["duplicates"]), (&json!(3_000), &json!(1)));
    assert!((100.0..102.0).contains(&survey["estimated_seconds"].as_f64().unwrap()));
    let preview: Vec<_> = survey["preview"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["chat_id"], it["text"]]))
        .collect();
    assert_eq!(
        preview,
        Vec::from_iter((1..=5).map(|n| json!([n.to_string(), format!("Hi_N{n}")])))
    );
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1, "it made no data directory");

    let paid =
        run(&mut botpace(dir.path(), "send --to list.csv --text x --dry-run --paid-stars 500"))
            .await
            .unwrap();
    assert!(
        paid.contains("about 291 Stars") && paid.contains("@BotFather") && paid.contains("10,000"),
        "{paid}"
    );
    let unsent = run(&mut botpace(dir.path(), "send --to list.csv --text x")).await;
    assert!(unsent.unwrap_err().contains("BOTPACE_TOKEN"));
}

#[tokio::test]
async fn with_no_gateway_it_sends_the_job_itself_and_resumes_it_when_run_again() {
    let (sandbox, dir) = (Sandbox::strict("").await, tempfile::tempdir().unwrap());
    write_list(dir.path(), 90);
    let flags = format!("--to list.csv --text Hi_{{{{name}}}} --upstream telegram={}", sandbox.url);
    let first = send(dir.path(), &flags).stderr(Stdio::piped()).spawn().unwrap();
    until(async || sandbox.arrivals().await.len() >= 10).await;
    assert!(run(&mut botpace(dir.path(), "jobs")).await.unwrap().contains("running"));
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", first.id().unwrap())]))
        .await
        .unwrap();
    let said = String::from_utf8(first.wait_with_output().await.unwrap().stderr).unwrap();
    assert!(
        said.contains("No gateway is running") && said.contains("again to resume job 1"),
        "{said}"
    );
    assert!(sandbox.arrivals().await.len() < 90);

    for _ in 0..2 {
        assert_eq!(run(&mut send(dir.path(), &flags)).await.unwrap(), "Job 1 is done: 90 sent.\n");
    }
    let arrivals = sandbox.arrivals().await;
    let texts: HashSet<_> = arrivals.iter().map(|it| it["fields"]["text"].to_string()).collect();
    assert_eq!((arrivals.len(), texts.len()), (90, 90));

    run(&mut send(dir.path(), &format!("{flags} --test 555"))).await.unwrap();
    let test = sandbox.arrivals().await.split_off(90);
    assert_eq!(
        (test.len(), &test[0]["fields"]),
        (1, &json!({ "chat_id": "555", "text": "Hi_N1" }))
    );
}

#[tokio::test]
async fn a_job_goes_through_the_running_gateway_as_its_own_bot_and_is_steered_from_the_command_line()
 {
    let sandbox = Sandbox::strict("").await;
    sandbox.add("faults", json!({ "fault": "blocked", "when": { "chat": 2 }, "times": 1 })).await;
    let config = "[bots.news]\ntoken_env = 'NEWS'";
    let gateway =
        Daemon::gateway_with(&sandbox.url, config, |it, _| _ = it.env("NEWS", "77:news")).await;
    let (dir, cli) = (gateway.dir.path(), async |args| gateway.cli(args).await.unwrap());
    write_list(dir, 4);
    let elsewhere =
        run(&mut send(dir, "--chat 1 --text x --upstream telegram=http://127.0.0.1:9")).await;
    assert!(elsewhere.unwrap_err().contains("has another upstream"));

    let report = cli("send --to list.csv --text 9 --bot news").await;
    assert!(
        report.starts_with("Job 1 is done: 3 sent, 1 failed.")
            && report.contains("blocked by the user")
    );
    assert!(cli("jobs export 1 --state failed").await.contains("\n2,failed,,403 Forbidden"));
    cli("jobs edit-sent 1 --text 99").await;
    assert_eq!(cli("jobs watch 2").await, "Job 2 is done: 3 sent.\n");
    cli("jobs correct 1 --text 99").await;
    cli("jobs retry 1 --failed").await;
    assert_eq!(cli("jobs watch 1").await, "Job 1 is done: 4 sent.\n");
    cli("jobs delete-sent 1").await;
    assert_eq!(cli("jobs watch 3").await, "Job 3 is done: 4 sent.\n");
    let arrivals = sandbox.arrivals().await;
    assert!(arrivals.len() == 12 && arrivals.iter().all(|it| it["bot"] == "77"));
    assert!(arrivals[4..8].iter().all(|it| it["fields"]["text"] == "99"));

    fs::write(dir.join("posts.csv"), "id,text\n@a,1\n@a,2\n").unwrap();
    run(&mut send(
        dir,
        "--to posts.csv --text {{text}} --step --at 2999-01-01T09:00 --zone Asia/Tokyo",
    ))
    .await
    .unwrap();
    assert!(cli("jobs show 4").await.contains("2999-01-01 09:02:00 JST  @a"));
    for (command, state) in [
        ("jobs pause 4", "paused"),
        ("jobs resume 4", "scheduled"),
        ("jobs token 4 --bot news", "scheduled"),
        ("jobs cancel 4", "cancelled"),
    ] {
        assert!(cli(command).await.starts_with(&format!("Job 4 is {state}")));
    }
    let listed: Value = cli("jobs list --json").await.parse().unwrap();
    assert_eq!(
        (&listed["jobs"][0]["bot"], &listed["jobs"][0]["cancelled"]),
        (&json!("77"), &json!(2))
    );
}

#[tokio::test]
async fn files_become_albums_and_a_list_can_name_only_those_below_its_folder() {
    let (sandbox, dir) = (Sandbox::strict("").await, tempfile::tempdir().unwrap());
    let names = ["a\"b.jpg", "фото.PNG", "c.mp4"];
    names.iter().for_each(|name| fs::write(dir.path().join(name), name).unwrap());
    let flags = format!("--upstream telegram={} --text x", sandbox.url);
    run(send(dir.path(), &format!("{flags} --chat 1,2 --media")).args(names)).await.unwrap();
    let arrivals = sandbox.arrivals().await;
    let files: Vec<_> = arrivals
        .iter()
        .map(|it| (it["route"].as_str().unwrap(), it["files"].as_array().unwrap().len()))
        .collect();
    assert_eq!(files, [("album", 3), ("album", 0)]);

    let outside = dir.path().join("c.mp4");
    fs::write(dir.path().join("list.csv"), format!("id,file\n1,{}\n", outside.display())).unwrap();
    let refusal =
        run(&mut send(dir.path(), &format!("{flags} --to list.csv --document {{{{file}}}}"))).await;
    assert!(refusal.unwrap_err().contains("row 2: there is no file"));
}
