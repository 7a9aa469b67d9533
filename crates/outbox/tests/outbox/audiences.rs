use std::collections::BTreeMap;

use botpace_outbox::list::ListOptions;
use botpace_outbox::{AudienceId, Error, Format, MemberStatus, OutboxCaps, State};
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use super::rig::*;

const BLOCKED: &str = "Forbidden: bot was blocked by the user";

fn bot() -> AudienceId {
    AudienceId::new("telegram", "1")
}

async fn watched_rig() -> Rig {
    let mut rig = Rig::new().await;
    rig.keep_audiences().await;
    rig
}

impl Rig {
    async fn import(&self, list: &str) -> Result<(u64, u64), Error> {
        let imported = self
            .outbox
            .import_audience(&bot(), file(list.as_bytes()), ListOptions::default())
            .await?;
        Ok((imported.added, imported.updated))
    }

    /// `[private, groups, blocked, gone, opted out]`, checked against a count of the export.
    async fn audience(&self) -> [u64; 5] {
        let counts = self.outbox.audience(&bot(), None).await.unwrap().counts;
        let rows: Vec<Value> = serde_json::from_str(&self.exported(Format::Json).await).unwrap();
        let count = |status: &str, is_wanted: fn(bool) -> bool| {
            rows.iter()
                .filter(|it| it["status"] == status && is_wanted(it["kind"] == "private"))
                .count() as u64
        };
        let [blocked, gone, opted_out] =
            ["blocked", "gone", "opted_out"].map(|it| count(it, |_| true));
        let counted =
            [count("active", |is| is), count("active", |is| !is), blocked, gone, opted_out];
        assert_eq!(
            [counts.private, counts.groups, counts.blocked, counts.gone, counts.opted_out],
            counted
        );
        assert_eq!(counts.chats, rows.len() as u64);
        counted
    }

    async fn exported(&self, format: Format) -> String {
        let pieces = self.outbox.export_audience(&bot(), None, format).await.unwrap();
        String::from_utf8(pieces.map_ok(Vec::from).try_concat().await.unwrap()).unwrap()
    }

    async fn hear_from(&self, chat: i64, name: &str, language: &str) {
        let user = json!({ "id": chat, "first_name": name, "language_code": language });
        let chat = json!({ "id": chat, "type": "private", "first_name": name });
        self.poll(json!({ "message": { "chat": chat, "from": user, "text": "a private word" } }))
            .await;
    }

    async fn hear_status(&self, chat: i64, status: &str) {
        let chat = json!({ "id": chat, "type": "private", "first_name": "Someone" });
        self.poll(
            json!({ "my_chat_member": { "chat": chat, "new_chat_member": { "status": status } } }),
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn two_weeks_of_a_newsletter_reach_each_reader_in_their_morning_and_language() {
    // Europe's clocks go forward on the second day, between the making of the schedule and its
    // first issue. Those of Sydney go back a week later, between the two issues.
    let mut rig = watched_rig().await;
    let zones = ["Europe/Kyiv", "America/New_York", "Australia/Sydney"];
    let zone_of = |chat: usize| if chat > 6 { zones[0] } else { zones[chat % 3] };
    let greeting = |chat: usize| if chat.is_multiple_of(2) { "Привіт" } else { "Hello" };
    for chat in 1..=6 {
        rig.hear_from(chat, &format!("N{chat}"), ["uk", "en"][chat as usize % 2]).await;
    }
    let rows: String = (1..=6).map(|chat| format!("{chat},{}\n", zone_of(chat))).collect();
    assert_eq!(rig.import(&format!("chat_id,zone\n{rows}")).await, Ok((0, 6)));
    let order = json!({
        "audience": true, "cron": "0 9 * * 1", "hours": "09:00-21:00",
        "zone": "{{ zone | default('Europe/Kyiv') }}",
        "text": "{% if language == 'uk' %}Привіт{% else %}Hello{% endif %}, {{ first_name }}",
        "buttons": [{ "label": "Shop", "url": "https://shop.example/?ref={{ chat_id }}" }],
    });
    let schedule = rig.submit(order, "").await;
    // 2 blocks the bot unseen, as under a webhook, and stays away. 3 blocks it and comes back.
    rig.rescript(|call, _| {
        let chat = json!({ "id": call.chat.parse::<i64>().unwrap(), "type": "private", "first_name": format!("N{}", call.chat) });
        let sent = json!({ "ok": true, "result": { "message_id": 1, "chat": chat } });
        if call.chat == "2" { error(403, BLOCKED) } else { answer(200, sent) }
    });
    rig.hear_status(3, "kicked").await;

    wait(5.0 * DAY).await;
    rig.hear_from(8, "N8", "uk").await;
    rig.hear_from(3, "N3", "en").await;
    wait(1.0).await;
    // The gateway is down through the morning and the day of Sydney's second Monday.
    wait(rig.seconds_to("2027-04-04T22:00:00Z") - rig.now()).await;
    rig.crash(rig.seconds_to("2027-04-05T12:00:00Z") - rig.now()).await;
    wait(14.0 * DAY - rig.now()).await;

    let mut times = BTreeMap::<usize, Vec<String>>::new();
    for call in rig.arrivals() {
        let chat = call.chat.parse().unwrap();
        assert_eq!(call.get("text"), format!("{}, N{chat}", greeting(chat)));
        assert!(call.get("reply_markup").contains(&format!("?ref={chat}\"")));
        times.entry(chat).or_default().push(call.wall_time(zone_of(chat)));
    }
    let times: Vec<_> =
        times.iter().map(|(chat, times)| format!("{chat}: {}", times.join(", "))).collect();
    let expected = [
        "1: 03-29 09:00, 04-05 09:00",
        "2: 03-29 09:00",
        "3: 04-05 15:00",
        "4: 03-29 09:00, 04-05 09:00",
        // It is 22:00 there when the gateway is back.
        "5: 03-29 09:00, 04-06 09:00",
        "6: 03-29 09:00, 04-05 15:00",
        "8: 04-05 15:00",
    ];
    assert_eq!(times, expected);
    let (first, second) = (
        rig.outbox.show(schedule + 1).await.unwrap(),
        rig.outbox.show(schedule + 2).await.unwrap(),
    );
    assert_eq!((ended(&first), first.left_out), ([4, 1, 0, 0, 1], 1));
    assert_eq!((ended(&second), second.left_out), ([6, 0, 0, 0, 1], 1));
    assert_eq!(rig.audience().await, [6, 0, 1, 0, 0]);
    assert!(!rig.on_disk().contains("a private word"));
}

#[tokio::test(start_paused = true)]
async fn an_audience_is_kept_only_when_asked_for_and_learns_from_the_bots_own_calls() {
    let mut rig = Rig::new().await;
    rig.hear_from(7, "Unwatched", "en").await;
    rig.call("sendMessage", json!({ "chat_id": 8, "text": "hi" })).await;
    assert!(
        rig.outbox.audiences().await.unwrap().is_empty() && !rig.on_disk().contains("Unwatched")
    );
    let refusal = rig.try_submit(submission(json!({ "audience": true }), "")).await.unwrap_err();
    assert!(refusal.to_string().contains("has no audience yet"), "{refusal}");

    rig.keep_audiences().await;
    rig.rescript(|call, _| match &*call.chat {
        "10" => error(403, BLOCKED),
        "11" => error(403, "Forbidden: user is deactivated"),
        "12" => error(400, "Bad Request: message is too long"),
        _ => None,
    });
    for chat in [8, -100, 10, 11, 12] {
        rig.call("sendMessage", json!({ "chat_id": chat, "text": "hi" })).await;
    }
    assert_eq!(rig.audience().await, [1, 1, 1, 1, 0]);

    // On a webhook, the bot's reply is the only sign that a user is back.
    rig.rescript(|_, _| None);
    wait(600.0).await;
    for chat in [8, 10] {
        rig.call("sendMessage", json!({ "chat_id": chat, "text": "hi" })).await;
    }
    wait(1.0).await;
    rig.crash(1.0).await;
    assert_eq!(rig.audience().await, [2, 1, 0, 1, 0]);
    let row = rig.outbox.member(&bot(), "8").await.unwrap().row;
    let seen =
        ["first_seen", "last_seen"].map(|it| rig.seconds_to(row[it].as_str().unwrap()) as u32 / 60);
    assert_eq!((seen, &row["name"]), ([0, 10], &json!("User")));
}

#[tokio::test(start_paused = true)]
async fn what_is_seen_while_the_storage_fails_is_stored_later_and_the_cap_holds() {
    let rig = watched_rig().await;
    let mut caps = OutboxCaps::default();
    caps.audience = 3;
    rig.outbox.set_caps(caps);
    rig.is_broken.store(true, std::sync::atomic::Ordering::SeqCst);
    for chat in 1..=5 {
        rig.hear_from(chat, "Ann", "en").await;
    }
    wait(5.0).await;
    rig.is_broken.store(false, std::sync::atomic::Ordering::SeqCst);
    rig.hear_status(2, "kicked").await;
    assert_eq!(rig.audience().await, [2, 0, 1, 0, 0]);
    assert!(rig.outbox.caps_reached().any(|it| it == ("audience", 1)));
    assert_eq!(rig.import("9\n").await, Err(Error::Full("audience")));
    rig.outbox.set_opted_out(&bot(), "9", true).await.unwrap();
    assert_eq!(rig.audience().await, [2, 0, 1, 0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_list_leaves_out_those_who_blocked_or_opted_out_even_after_it_was_stored() {
    let rig = Rig::scripted(|call, _| (call.chat == "2").then(|| error(403, BLOCKED))?).await;
    assert!(matches!(rig.outbox.set_opted_out(&bot(), "3", true).await, Err(Error::NotFound(_))));
    rig.import("chat_id,status\n3,Opted out\n").await.unwrap();
    let first = rig.run(json!({}), &chats(4)).await;
    assert_eq!((ended(&first), first.left_out), ([2, 1, 0, 0, 1], 1));

    let later = rig
        .try_submit(submission(json!({ "at": "09:00", "text": "later" }), &chats(4)))
        .await
        .unwrap();
    let survey = later.survey.unwrap();
    assert_eq!((survey.recipients, survey.left_out), (2, 2));
    rig.outbox.set_opted_out(&bot(), "3", false).await.unwrap();
    rig.outbox.set_opted_out(&bot(), "4", true).await.unwrap();
    rig.until_still(later.job.id).await;
    let left_out = rig.recipients(later.job.id, &[State::Cancelled]).await;
    let reasons: Vec<_> =
        left_out.iter().map(|it| (&*it.chat_id, it.reason.as_deref().unwrap())).collect();
    assert_eq!(
        reasons,
        [
            ("2", "left out, because it has blocked the bot"),
            ("4", "left out, because it has opted out")
        ]
    );
    let got: Vec<_> = rig
        .arrivals()
        .into_iter()
        .filter(|it| it.get("text") == "later")
        .map(|it| it.chat)
        .collect();
    assert_eq!(got, ["1", "3"]);

    assert_eq!(rig.run(json!({ "test_chat": "4" }), "1\n").await.counts.sent, 1);
    assert_eq!(rig.run(json!({ "token": "2:another" }), "4\n").await.counts.sent, 1);
}

#[tokio::test(start_paused = true)]
async fn a_job_takes_the_audience_as_it_is_at_its_start_and_reads_it_once_across_a_crash() {
    let mut rig = watched_rig().await;
    let rows: String = (1..=4_500).map(|chat| format!("{chat},{}\n", chat % 100)).collect();
    rig.import(&format!("id,points\n-5,99\n{rows}")).await.unwrap();
    let id = rig
        .submit(
            json!({ "audience": true, "where": "points > 98 or not points", "at": "09:00" }),
            "",
        )
        .await;
    rig.hear_from(9_000, "Early", "en").await;
    wait(3_600.0 - rig.now() + 0.1).await;
    rig.hear_from(9_001, "Late", "en").await;
    rig.outbox.forget_member(&bot(), "999").await.unwrap();
    rig.outbox.close().await;
    rig.crash(10.0).await;
    let job = rig.until_still(id).await;
    let mut got: Vec<u32> = rig.accepted().iter().map(|it| it.chat.parse().unwrap()).collect();
    got.sort_unstable();
    assert_eq!(
        got,
        Vec::from_iter((99..4_500).step_by(100).filter(|it| *it != 999).chain([9_000]))
    );
    assert_eq!((ended(&job), job.left_out), ([45, 0, 0, 0, 1], 1));
}

#[tokio::test(start_paused = true)]
async fn an_import_adds_columns_and_undoes_no_opt_out_and_an_export_imports_whole() {
    let rig = watched_rig().await;
    rig.hear_from(7, "=Оля", "uk").await;
    rig.hear_status(8, "kicked").await;
    rig.outbox.set_opted_out(&bot(), "9", true).await.unwrap();
    assert_eq!(
        rig.import("Telegram ID;Plan;Status\n7;gold;\n8;;Active\n9;free;active\n10;free;\n").await,
        Ok((1, 3))
    );
    assert_eq!(rig.audience().await, [2, 0, 1, 0, 1]);
    let gold =
        rig.outbox.audience(&bot(), Some("plan == 'gold' and language == 'uk'")).await.unwrap();
    assert_eq!((gold.counts.chats, gold.columns.last().unwrap().as_str()), (1, "plan"));

    for (list, cause) in [
        ("chat_id\n11\n@name\n", "row 3: `@name` is no chat's number"),
        ("chat_id,status\n11,VIP\n", "row 2: `status` is one of botpace's own columns"),
        ("chat_id,plan\n11,#REF!\n", "row 2: the cell under `plan` holds a spreadsheet's error"),
    ] {
        let refusal = rig.import(list).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let misspelt =
        rig.outbox.audience(&bot(), Some("language == uk")).await.unwrap_err().to_string();
    assert!(misspelt.contains("no column `uk`") && misspelt.contains("needs quotes"), "{misspelt}");

    for format in [Format::Csv, Format::Json] {
        let export = rig.exported(format).await;
        assert_eq!(export.contains("'=Оля"), format == Format::Csv);
        assert_eq!(rig.outbox.forget_audience(&bot()).await.unwrap().counts.chats, 4);
        assert!(rig.outbox.audiences().await.unwrap().is_empty());
        assert_eq!(rig.import(&export).await, Ok((4, 0)));
        assert_eq!(rig.exported(format).await, export);
    }
    rig.outbox.forget_member(&bot(), "7").await.unwrap();
    assert!(matches!(rig.outbox.member(&bot(), "7").await, Err(Error::NotFound(_))));
    rig.hear_from(7, "=Оля", "uk").await;
    let back = rig.outbox.member(&bot(), "7").await.unwrap();
    assert_eq!((back.status, &back.row["plan"]), (MemberStatus::Active, &json!("")));
}

#[tokio::test(start_paused = true)]
async fn one_chat_with_a_bad_cell_does_not_stop_the_others_newsletter() {
    let rig = Rig::new().await;
    rig.import("chat_id,zone\n1,Asia/Tokyo\n2,Mars\n3,\n").await.unwrap();
    let order =
        |zone: &str| submission(json!({ "audience": true, "at": "10:00", "zone": zone }), "");
    let refusal = rig.try_submit(order("{{ zone }}")).await.unwrap_err().to_string();
    assert!(refusal.contains("default(\"Europe/Berlin\")"), "{refusal}");
    let submitted = rig.try_submit(order("{{ zone | default('UTC') }}")).await.unwrap();
    let warning = &submitted.survey.unwrap().warnings[0];
    assert!(warning.contains("1 chat. The first is chat 2: `Mars` is no time zone"), "{warning}");
    assert_eq!(ended(&rig.until_still(submitted.job.id).await), [2, 1, 0, 0, 0]);
    let times: Vec<_> = rig.arrivals().iter().map(|it| it.wall_time("UTC")).collect();
    assert_eq!(times, ["03-27 10:00", "03-28 01:00"]);
}
