//! Audiences and content plans from the command line.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Daemon, Sandbox, TOKEN, botpace, get, run, send_text, until};

#[tokio::test]
async fn a_shop_writes_to_everyone_who_uses_its_bot_and_has_not_blocked_it() {
    let sandbox = Sandbox::strict("").await;
    let config = "[bots.shop]\ntoken_env = 'SHOP'\naudience = true";
    let gateway =
        Daemon::gateway_with(&sandbox.url, config, |it, _| _ = it.env("SHOP", TOKEN)).await;
    let (dir, cli) = (gateway.dir.path(), async |args| gateway.cli(args).await.unwrap());
    for (chat, language) in [(7, "uk"), (8, "uk"), (9, "en"), (10, "uk")] {
        let name = format!("N{chat}");
        sandbox.add("updates", json!({ "chat_id": chat, "text": "/start", "first_name": name, "language_code": language })).await;
    }
    get(&format!("{}/bot{TOKEN}/getUpdates", gateway.url)).await;
    send_text(&gateway.url, -100).await;
    get(&format!("{}/bot5:other/sendMessage?chat_id=11&text=x", gateway.url)).await;
    sandbox.add("faults", json!({ "fault": "blocked", "when": { "chat": 8 } })).await;
    cli("audience opt-out 10").await;
    fs::write(dir.join("extra.csv"), "Telegram ID;Photo\n7;a.jpg\n").unwrap();
    fs::write(dir.join("a.jpg"), "a photo").unwrap();
    assert!(cli("audience import extra.csv").await.starts_with("0 added and 1 updated"));

    let send = |more: &str| {
        let mut command =
            botpace(dir, &format!("send --audience --bot shop --photo {{{{photo}}}} {more}"));
        command.args(["--where", "language == 'uk'", "--text", "Hi {{ first_name }}"]);
        command.args(["--button", "1+1=2 for you=https://shop.example/?ref={{ chat_id }}"]);
        command
    };
    let dry = run(&mut send("--dry-run")).await.unwrap();
    for expected in
        ["2 to send", "opted out: 1.", "/botTOKEN/sendPhoto", "a.jpg", r#""text":"1+1=2 for you""#]
    {
        assert!(dry.contains(expected), "{expected} is not in {dry}");
    }
    assert!(
        run(&mut send(""))
            .await
            .unwrap()
            .starts_with("Job 1 is done: 1 sent, 1 failed, 1 left out.")
    );
    assert_eq!(run(&mut send("--again")).await.unwrap(), "Job 2 is done: 1 sent, 2 left out.\n");
    let messages = sandbox.messages().await;
    let got: Vec<_> =
        messages.iter().filter(|it| it["caption"] == "Hi N7" && it["photo"].is_array()).collect();
    assert_eq!(got.len(), 2);
    assert_eq!(
        got[0]["reply_markup"]["inline_keyboard"][0][0]["url"],
        "https://shop.example/?ref=7"
    );

    let counts = cli("audience").await;
    assert_eq!(
        Vec::from_iter(counts.lines().nth(1).unwrap().split_whitespace()),
        ["shop", "5", "2", "1", "1", "0", "1"]
    );
    assert!(cli("audience show -100").await.contains("group"));
    cli("audience forget 7").await;
    let export = cli("audience export --bot shop").await;
    assert!(
        export.contains("\n8,N8,N8,,uk,private,blocked,") && !export.contains("N7"),
        "{export}"
    );
    let other = gateway.cli("audience --bot 5").await.unwrap_err();
    assert!(other.contains("has no audience yet"), "{other}");
    let by_token = get(&format!("{}/v1/audiences/{TOKEN}", gateway.admin)).await;
    assert!(by_token.status == 400 && !by_token.json().to_string().contains("s3cret"));
}

#[tokio::test]
async fn serve_keeps_every_audience_when_told_to_and_stores_the_last_chats_as_it_stops() {
    let sandbox = Sandbox::strict("").await;
    let mut gateway =
        Daemon::gateway_with(&sandbox.url, "", |it, _| _ = it.arg("--audience")).await;
    send_text(&gateway.url, 7).await;
    gateway.stop().await;
    let counts: Value = gateway.cli("audience --json").await.unwrap().parse().unwrap();
    assert_eq!((&counts["bot"], &counts["private"]), (&json!("123456"), &json!(1)));

    fs::write(
        gateway.dir.path().join("slack.toml"),
        "[bots.a]\nid = 'x'\nplatform = 'slack'\naudience = true",
    )
    .unwrap();
    let refusal = gateway.cli("check --config slack.toml").await.unwrap_err();
    assert!(refusal.contains("keeps no audiences on slack"), "{refusal}");
}

#[tokio::test]
async fn a_plan_is_shown_under_its_bots_name_in_its_zone_and_changed_from_the_command_line() {
    let sandbox = Sandbox::strict("").await;
    let config = "[bots.news]\ntoken_env = 'NEWS'";
    let gateway =
        Daemon::gateway_with(&sandbox.url, config, |it, _| _ = it.env("NEWS", "77:news")).await;
    let (dir, cli) = (gateway.dir.path(), async |args| gateway.cli(args).await.unwrap());
    let plan = "chat_id;when;text;photo\n@a;25.07.2999 9:00;one;\n@b;26.07.2999 9:00;two;b.jpg\n@a;27.07.2999 9:00;three;\n";
    fs::write(dir.join("plan.csv"), plan).unwrap();
    fs::write(dir.join("b.jpg"), "a photo").unwrap();
    cli("send --to plan.csv --text {{text}} --at {{when}} --zone Europe/Berlin --bot news --field disable_notification={{photo}}").await;
    let listed = cli("jobs list").await;
    assert!(listed.contains("2999-07-25 09:00:00 CEST  news"), "{listed}");
    let checked =
        run(botpace(dir, "check --config botpace.toml").env("NEWS", "77:news")).await.unwrap();
    assert!(checked.contains("  bot news (77)\n"), "{checked}");

    assert_eq!(cli("jobs drop 1 1").await, "Post 1 to @a is dropped.\n");
    assert_eq!(
        cli("jobs move 1 #3 --at 18:30").await,
        "Post 3 to @a goes at 2999-07-27 18:30:00 CEST.\n"
    );
    let posts = "#2  2999-07-26 09:00:00 CEST  @b  two\n#3  2999-07-27 18:30:00 CEST  @a  three\n";
    assert_eq!(cli("jobs posts 1").await, posts);
    cli("jobs correct 1 --photo {{photo}}").await;
    cli("jobs move 1 2 --at now").await;
    until(async || gateway.count(1, "sent").await == 1).await;
    let call = sandbox.arrivals().await.remove(0);
    assert_eq!(
        (&call["fields"]["caption"], &call["fields"]["disable_notification"]),
        (&json!("two"), &json!("b.jpg"))
    );
    assert_eq!(call["files"].as_array().unwrap().len(), 1);

    cli("send --chat 7 --text x --cron @yearly --zone Asia/Tokyo --bot news").await;
    cli("jobs correct 2 --to plan.csv --hours 10-12").await;
    let schedule = gateway.job(2).await;
    assert!(
        schedule["recipients"] == 2
            && schedule["starts_at"].as_str().unwrap().ends_with("-01-01T01:00:00Z"),
        "{schedule}"
    );
}

#[tokio::test]
async fn a_machine_whose_zone_has_no_name_asks_for_one_if_its_clocks_ever_change() {
    let dir = tempfile::tempdir().unwrap();
    // A zone file with no past, only the rule that holds from then on.
    let start_under = async |rule: &str, offset: i32, at: &str| {
        let counts = [0, 0, 0, 0, 1, 4_u32].map(u32::to_be_bytes).concat();
        let block = [
            &b"TZif2"[..],
            &[0; 15],
            &counts,
            &offset.to_be_bytes(),
            &[0, 0],
            &rule.as_bytes()[..3],
            &[0],
        ]
        .concat();
        let path = dir.path().join("localtime");
        fs::write(&path, [&block[..], &block, format!("\n{rule}\n").as_bytes()].concat()).unwrap();
        let mut command =
            botpace(dir.path(), &format!("send --chat 7 --text x --dry-run --json --at {at}"));
        run(command.env("TZ", &path))
            .await
            .map(|json| json.parse::<Value>().unwrap()["starts_at"].clone())
    };
    let london = "GMT0BST,M3.5.0/1,M10.5.0";
    assert!(start_under(london, 0, "2999-07-01T09:00").await.unwrap_err().contains("pass --zone"));
    assert_eq!(start_under(london, 0, "2999-07-01T09:00Z").await.unwrap(), "2999-07-01T09:00:00Z");
    assert_eq!(
        start_under("IST-5:30", 19_800, "2999-07-01T09:00").await.unwrap(),
        "2999-07-01T03:30:00Z"
    );
}
