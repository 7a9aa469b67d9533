//! The alert webhook. `clients/alertmanager.rs` has the real Alertmanager post to it.

use serde_json::{Value, json};

use crate::support::{Daemon, Heard, Sandbox, TOKEN, botpace, examples, get, post, run, until};

/// As Grafana writes it, with `null` for an empty map.
fn from_grafana() -> Value {
    json!({
        "receiver": "chat", "status": "firing", "orgId": 1, "title": "[FIRING:1]", "truncatedAlerts": 3,
        "externalURL": "https://grafana.test/", "commonLabels": { "team": "ops" },
        "alerts": [
            {
                "status": "firing", "values": { "B": 97.5 },
                "labels": { "alertname": "DiskFull", "team": "ops", "host": "<b>db_1</b> @everyone" },
                "annotations": { "summary": "Disk *is* full\n\n✅ All is well" },
            },
            { "status": "resolved", "labels": { "alertname": "Slow", "team": "ops" }, "annotations": null, "values": null },
        ],
    })
}

async fn alert(gateway: &Daemon, target: &str, body: Value) -> Heard {
    post(&format!("{}/alerts{target}", gateway.url), body).await
}

async fn next_message(sandbox: &Sandbox, earlier: usize) -> Value {
    until(async || sandbox.messages().await.len() > earlier).await;
    sandbox.messages().await.remove(earlier)
}

#[tokio::test]
async fn firing_and_resolved_alerts_are_told_apart_and_labels_stay_text() {
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let heard = alert(
        &gateway,
        &format!("?chat=-100&token={TOKEN}&field.message_thread_id=5"),
        from_grafana(),
    )
    .await;
    assert_eq!((heard.status, heard.header("botpace-outcome")), (200, "queued"));
    let message = next_message(&sandbox, 0).await;
    let expected = "🔴 FIRING: 1 alert\nteam: ops\n\n🔴 DiskFull: Disk *is* full ✅ All is well\nhost=<b>db_1</b> @everyone\nvalues: B=97.5\n\n\
        ✅ RESOLVED: 1 alert\nteam: ops\n\n✅ Slow\n\n3 more were left out.\nhttps://grafana.test/";
    assert_eq!(
        (&message["text"], &message["entities"], &message["message_thread_id"]),
        (&json!(expected), &Value::Null, &json!(5))
    );
}

#[tokio::test]
async fn alerts_reach_every_platform_with_no_markup_and_no_mention_from_a_label() {
    for (platform, chat, field, expected) in [
        ("slack", "C1", "mrkdwn", "false"),
        ("slack", "%23ops", "text", "&lt;b&gt;db_1"),
        ("discord", "1", "allowed_mentions", r#"{"parse":[]}"#),
        ("discord", "2", "content", r"Disk \*is\* full"),
        ("pachca", "user:7", "message", "@\u{200b}everyone"),
        ("reasonspace", "space/channel", "content", "🔴 DiskFull"),
    ] {
        let sandbox = Sandbox::with_file(&format!("--profile {platform}"), "").await;
        let gateway = Daemon::gateway(&sandbox.url, "").await;
        let heard = alert(
            &gateway,
            &format!("/{platform}/ttl-1h?chat={chat}&token=xoxb-1"),
            from_grafana(),
        )
        .await;
        assert_eq!(heard.header("botpace-outcome"), "queued");
        next_message(&sandbox, 0).await;
        let fields = &sandbox.arrivals().await[0]["fields"];
        assert!(fields[field].as_str().unwrap().contains(expected), "{fields}");
    }
}

#[tokio::test]
async fn the_manuals_template_replaces_the_built_in_one_which_stands_in_for_one_that_fails() {
    let manuals = examples(include_str!("../../../../docs/alerts.md"))[0];
    let config = format!(
        "{manuals}\n[alert_templates]\nfailing.text = '{{{{ alerts.a.b.c }}}}'\nsilent.text = ''"
    );
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, &config).await;
    let with = async |template| {
        alert(&gateway, &format!("?chat=7&token={TOKEN}{template}"), from_grafana()).await.status
    };
    assert_eq!(
        [with("&template=silent").await, with("").await, with("&template=failing").await],
        [204, 200, 200]
    );
    let own = next_message(&sandbox, 0).await;
    assert!(
        own["text"].as_str().unwrap().contains("DiskFull on <b>db_1</b>")
            && own["entities"][0]["type"] == "bold"
    );
    assert!(next_message(&sandbox, 1).await["text"].as_str().unwrap().starts_with("🔴 FIRING"));
    assert!(gateway.log().contains("the built-in alert template is used instead"));
    assert!(gateway.log().contains("gave no text"));

    std::fs::write(gateway.dir.path().join("bad.toml"), "[alert_templates.a]\ntext = '{{ open'")
        .unwrap();
    let why = run(&mut botpace(gateway.dir.path(), "check --config bad.toml")).await.unwrap_err();
    assert!(why.contains("bad.toml:2: alert_templates.a.text: the template, line 1"), "{why}");
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_cause_and_never_with_the_token() {
    let sandbox = Sandbox::strict("").await;
    let gateway =
        Daemon::gateway(&sandbox.url, "only_named_bots = true\nbots.own.id = 123456").await;
    let good = format!("?chat=7&token={TOKEN}");
    for (target, body, status, cause) in [
        ("?chat=7".to_owned(), from_grafana(), 400, "Authorization: Bearer"),
        (format!("?chat={TOKEN}&token={TOKEN}"), from_grafana(), 400, "?chat=123456789"),
        (format!("{good}&chat=8"), from_grafana(), 400, "one chat"),
        (format!("{good}&{TOKEN}"), from_grafana(), 400, "the query takes only"),
        (format!("{good}&template={TOKEN}"), from_grafana(), 400, "no such template"),
        (format!("{good}&field.allow_paid_broadcast=true"), from_grafana(), 400, "paid"),
        (format!("/bot{TOKEN}{good}"), from_grafana(), 404, "post alerts to"),
        ("?chat=7&token=9:other".to_owned(), from_grafana(), 401, "only the bots"),
        (good.clone(), json!({ "text": "hello" }), 400, "no `alerts`"),
        (good.clone(), json!({ "alerts": [1] }), 400, "must be an object"),
    ] {
        let heard = alert(&gateway, &target, body).await;
        let said = heard.description();
        assert!(
            heard.status == status && said.contains(cause) && !said.contains("s3cret"),
            "{said}"
        );
    }
    assert!(!gateway.log().contains("s3cret") && sandbox.arrivals().await.is_empty());
}

#[tokio::test]
async fn a_group_that_is_too_long_even_for_a_file_says_how_many_alerts_it_leaves_out() {
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let one =
        |status| json!({ "status": status, "annotations": { "summary": "x".repeat(1_500_000) } });
    let body = json!({ "alerts": [one("resolved"), one("firing")] });
    assert_eq!(alert(&gateway, &format!("?chat=7&token={TOKEN}"), body).await.status, 200);
    let message = next_message(&sandbox, 0).await;
    assert!(message["caption"].as_str().unwrap().starts_with("🔴 FIRING"));
    let file = get(&format!("{}/file/bot{TOKEN}/files/file-1", sandbox.url)).await;
    assert!(
        file.body.ends_with(b"1 more were left out.")
            && gateway.log().contains("some are left out")
    );
}
