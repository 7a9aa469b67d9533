//! Queued calls and jobs whose texts are too long, or whose markup is broken.

use botpace_outbox::{Correction, Error, State};
use http::Request;
use serde_json::{Value, json};

use super::rig::{Rig, TOKEN, ended, error, silence, submission, wait};

/// Paragraphs that each fill most of a message on Telegram, and begin with `name` and their number.
fn paragraphs(name: &str, count: usize) -> String {
    Vec::from_iter((1..=count).map(|n| format!("{name}{n} {}", "word ".repeat(600).trim_end())))
        .join("\n\n")
}

fn openings(rig: &Rig) -> Vec<String> {
    rig.texts().iter().map(|text| text.split(' ').next().unwrap().to_owned()).collect()
}

fn html(text: &str) -> Value {
    json!({ "chat_id": 7, "text": text, "parse_mode": "HTML" })
}

fn correction(text: &str) -> Correction {
    serde_json::from_value(json!({ "text": text })).unwrap()
}

async fn refusal(rig: &Rig, order: Value, list: &str) -> String {
    rig.try_submit(submission(order, list)).await.err().unwrap().to_string()
}

#[tokio::test(start_paused = true)]
async fn a_queued_alert_arrives_though_it_is_too_long_or_cut_inside_a_tag() {
    let rig = Rig::new().await;
    let long =
        rig.queue("sendMessage", html(&format!("<b>{}</b>", paragraphs("a", 2))), |_| {}).await;
    rig.queue("sendMessage", html("<b>Disk</b> is full <a hr"), |_| {}).await;
    rig.queue("sendMessage", html(&format!("{} <a hr", paragraphs("b", 6))), |_| {}).await;
    rig.queue("sendMessage", html(&paragraphs("c", 30)), |_| {}).await;
    rig.queue("sendMessage", html("<b>kept"), |how| how.verbatim = true).await;
    assert_eq!((long.parts, ended(&rig.until_still(long.job).await)), (2, [4, 1, 0, 0, 0]));
    assert_eq!(openings(&rig), ["a1", "a2", "Disk", "b1", "b2", "b3", "b4", "b5", "b6", ""]);
    assert_eq!(rig.texts()[2], "Disk is full <a hr");
    assert_eq!(rig.accepted()[9].files, [paragraphs("c", 30)]);
    assert_eq!(rig.recipients(long.job, &[]).await[0].message_ids.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_queued_upload_keeps_its_file_when_its_caption_is_split_or_made_plain() {
    let (rig, part) = (Rig::new().await, "--cut\r\nContent-Disposition: form-data; name");
    for caption in [paragraphs("a", 1), "<b>oops".to_owned()] {
        let fields = [("chat_id", "7"), ("parse_mode", "HTML"), ("caption", &caption)];
        let fields = String::from_iter(
            fields.map(|(name, value)| format!("{part}=\"{name}\"\r\n\r\n{value}\r\n")),
        );
        let body = format!("{fields}{part}=\"photo\"; filename=\"a\"\r\n\r\npixels\r\n--cut--\r\n");
        let request = Request::post(format!("/bot{TOKEN}/sendPhoto"))
            .header("content-type", "multipart/form-data; boundary=cut");
        rig.until_still(
            rig.enqueue("telegram", request.body(body.into()).unwrap(), |_| {}).await.unwrap().job,
        )
        .await;
    }
    let accepted = rig.accepted();
    assert_eq!(
        Vec::from_iter(accepted.iter().map(|it| it.method())),
        ["sendPhoto", "sendMessage", "sendPhoto"]
    );
    assert!(
        accepted[0].files == ["pixels"]
            && accepted[2].files == ["pixels"]
            && accepted[2].get("caption") == "<b>oops"
    );
}

#[tokio::test(start_paused = true)]
async fn a_crash_repeats_no_part_and_a_retry_goes_on_with_the_one_in_doubt() {
    let mut rig = Rig::new().await;
    let job = rig.queue("sendMessage", html(&paragraphs("a", 4)), |_| {}).await.job;
    wait(0.5).await;
    rig.rescript(|_, earlier| (earlier.len() == 2).then(silence)?);
    rig.crash(5.0).await;
    assert_eq!(ended(&rig.until_still(job).await), [0, 0, 1, 0, 0]);
    assert!(
        rig.recipients(job, &[]).await[0]
            .reason
            .as_ref()
            .unwrap()
            .ends_with("(after 2 of 4 parts)")
    );
    rig.outbox.retry(job, &[State::Unknown]).await.unwrap();
    assert_eq!(ended(&rig.until_still(job).await), [1, 0, 0, 0, 0]);
    assert_eq!(openings(&rig), ["a1", "a2", "a3", "a4"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_part_whose_markup_is_rejected_goes_as_plain_text() {
    let rig = Rig::scripted(|_, earlier| {
        (earlier.len() == 1).then(|| error(400, "Bad Request: ENTITIES_TOO_LONG"))?
    })
    .await;
    let job =
        rig.queue("sendMessage", html(&format!("<i>{}</i>", paragraphs("a", 3))), |_| {}).await.job;
    rig.until_still(job).await;
    assert_eq!(openings(&rig), ["a1", "a2", "a3"]);
    assert_eq!(
        Vec::from_iter(rig.accepted().iter().map(|it| it.get("entities").contains("italic"))),
        [true, false, true]
    );
}

#[tokio::test(start_paused = true)]
async fn a_text_that_no_number_of_parts_could_hold_is_not_acknowledged() {
    let rig = Rig::new().await;
    let request = Request::post("/api/chat.postMessage").header("content-type", "application/json");
    let body =
        json!({ "channel": "C1", "token": "xoxb-1", "text": paragraphs("a", 201) }).to_string();
    assert!(matches!(
        rig.enqueue("slack", request.body(body.into()).unwrap(), |_| {}).await,
        Err(Error::Invalid(_))
    ));
}

#[tokio::test(start_paused = true)]
async fn a_job_is_refused_for_broken_markup_with_the_place_and_the_fix_and_for_its_length() {
    let rig = Rig::new().await;
    let why = refusal(&rig, json!({ "text": "Hi\n  <b>oops", "parse_mode": "HTML" }), "7").await;
    assert!(why.contains("line 2, column 3 (`<b>oops`)") && why.ends_with("add `</b>`"), "{why}");
    let why = refusal(&rig, json!({ "text": "Hello!", "parse_mode": "MarkdownV2" }), "7").await;
    assert!(why.contains("line 1, column 6") && why.ends_with("write `\\!`"), "{why}");
    let why = refusal(&rig, json!({ "text": "a".repeat(3_000), "platform": "discord" }), "7").await;
    assert!(
        why.contains("3000 characters, and a message takes 2000") && why.contains("--fit"),
        "{why}"
    );
    let list = format!("chat_id,news\n7,short\n8,{}\n", "&".repeat(5_000));
    let why =
        refusal(&rig, json!({ "text": "<b>{{ news }}</b>", "parse_mode": "HTML" }), &list).await;
    assert!(why.starts_with("row 3: the text has 5000 characters"), "{why}");

    let job = rig.submit(json!({ "parse_mode": "HTML", "at": "23:00" }), "7").await;
    assert!(
        rig.outbox
            .correct(job, correction("<b>oops"))
            .await
            .unwrap_err()
            .to_string()
            .contains("add `</b>`")
    );
    assert!(rig.arrivals().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_job_with_fit_counts_its_parts_and_warns_of_markup_that_will_be_dropped() {
    let rig = Rig::new().await;
    let order = json!({ "text": "word ".repeat(600), "platform": "discord", "fit": true });
    let submitted = rig.try_submit(submission(order, "7\n8")).await.unwrap();
    assert_eq!(
        (submitted.survey.unwrap().calls, ended(&rig.until_still(submitted.job.id).await)[0]),
        (4, 2)
    );
    let nonces = std::collections::HashSet::<_>::from_iter(
        rig.accepted().iter().map(|it| it.get("nonce").to_owned()),
    );
    assert_eq!(nonces.len(), 4);

    let order = json!({ "text": "Hello!", "parse_mode": "MarkdownV2", "fit": true });
    let submitted = rig.try_submit(submission(order, "1\n2\n3\n4\n5\n6\n7")).await.unwrap();
    assert!(
        submitted.survey.unwrap().warnings[0].starts_with("some messages will go as plain text")
    );
    assert_eq!(ended(&rig.until_still(submitted.job.id).await)[0], 7);
}

#[tokio::test(start_paused = true)]
async fn a_correction_between_two_parts_sends_the_whole_new_text() {
    let rig = Rig::new().await;
    let media = json!([{ "kind": "photo", "source": "https://a.test/a.jpg" }]);
    let job =
        rig.submit(json!({ "text": paragraphs("old", 3), "media": media, "fit": true }), "7").await;
    wait(1.6).await;
    rig.outbox.correct(job, correction(&paragraphs("new", 2))).await.unwrap();
    assert_eq!(ended(&rig.until_still(job).await)[0], 1);
    assert_eq!(openings(&rig), ["", "old1", "new1", "new2"]);
}

#[tokio::test(start_paused = true)]
async fn the_sent_copies_of_a_split_text_are_edited_part_by_part() {
    let rig = Rig::new().await;
    let job = rig.run(json!({ "text": paragraphs("old", 3), "fit": true }), "7").await.id;
    let edit = async |count| {
        rig.outbox.edit_sent(job, correction(&paragraphs("new", count))).await.unwrap().id
    };
    assert_eq!(ended(&rig.until_still(edit(4).await).await), [0, 1, 0, 0, 0]);
    assert_eq!(ended(&rig.until_still(edit(2).await).await), [1, 0, 0, 0, 0]);
    let changes = Vec::from_iter(
        rig.accepted()[3..].iter().map(|it| format!("{} {}", it.method(), it.get("message_id"))),
    );
    assert_eq!(changes, ["editMessageText 1", "editMessageText 2", "deleteMessage 3"]);
    assert_eq!(ended(&rig.until_still(edit(3).await).await), [0, 1, 0, 0, 0]);
    assert_eq!(ended(&rig.until_still(rig.outbox.delete_sent(job).await.unwrap().id).await)[0], 1);
    assert_eq!(rig.arrivals().len(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_long_edit_with_broken_markup_keeps_every_part() {
    let rig = Rig::new().await;
    let order = json!({ "text": paragraphs("old", 3), "parse_mode": "HTML", "fit": true });
    let job = rig.run(order, "7").await.id;
    let edit = rig.outbox.edit_sent(job, correction(&format!("{} <", paragraphs("new", 3)))).await;
    assert_eq!(ended(&rig.until_still(edit.unwrap().id).await)[0], 1);
    let edits = rig
        .accepted()
        .split_off(3)
        .into_iter()
        .map(|it| format!("{} {}", it.get("message_id"), &it.get("text")[..4]));
    assert_eq!(Vec::from_iter(edits), ["1 new1", "2 new2", "3 new3"]);
}

#[tokio::test(start_paused = true)]
async fn the_parts_of_a_half_sent_message_can_be_deleted() {
    let rig =
        Rig::scripted(|_, earlier| (earlier.len() == 1).then(|| error(400, "TOPIC_CLOSED"))?).await;
    let job = rig.run(json!({ "text": paragraphs("a", 3), "fit": true }), "7").await.id;
    rig.until_still(rig.outbox.delete_sent(job).await.unwrap().id).await;
    assert_eq!(
        Vec::from_iter(rig.accepted().iter().map(|it| it.method())),
        ["sendMessage", "deleteMessage"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_caption_is_measured_without_its_markup() {
    let rig = Rig::new().await;
    let text = format!("{} <a href=\"https://a.test/{}\">b</a>", "a".repeat(900), "x".repeat(300));
    rig.run(json!({ "text": text, "parse_mode": "HTML", "media": [{ "kind": "photo", "source": "id" }] }), "7").await;
    let [photo] = &rig.accepted()[..] else { panic!() };
    assert_eq!(photo.get("caption"), text);
}

#[tokio::test(start_paused = true)]
async fn a_digest_is_measured_as_the_platform_measures_and_takes_no_broken_text() {
    let rig = Rig::new().await;
    let rows = (0..100).map(|row| format!("C1,{row}{}\n", "n".repeat(300)));
    let list = format!("chat_id,news\n{}", String::from_iter(rows));
    rig.run(json!({ "platform": "slack", "token": "xoxb-1", "text": "{{ news }}", "posts": true, "digests": true }), &list).await;
    let lengths: Vec<_> = rig.texts().iter().map(String::len).collect();
    assert!(
        lengths.iter().all(|it| *it <= 4_000) && lengths.iter().any(|it| *it > 3_700),
        "{lengths:?}"
    );
    assert_eq!(rig.texts().concat().matches('n').count(), 30_000);

    let (rig, escaped) = (Rig::new().await, "&lt;".repeat(1_000));
    let first = rig.queue("sendMessage", html("first"), |how| how.digests = true).await;
    rig.outbox.pause(first.job).await.unwrap();
    for text in [&escaped, &escaped, "<b>open", "shut</b>"] {
        rig.queue("sendMessage", html(text), |how| how.digests = true).await;
    }
    rig.outbox.resume(first.job).await.unwrap();
    rig.until_still(first.job).await;
    assert!(rig.texts().iter().any(|text| text.ends_with(&format!("{escaped}\n\n{escaped}"))));
    assert!(rig.texts().ends_with(&["<b>open".to_owned(), "shut</b>".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_value_keeps_its_links_and_mentions_nobody() {
    let rig = Rig::new().await;
    let sent = async |platform: &str, text: &str, cell: &str| {
        rig.run(
            json!({ "platform": platform, "text": text }),
            &format!("chat_id,cell\n7,{cell}\n"),
        )
        .await;
        rig.accepted().pop().unwrap()
    };
    let link = sent("discord", "{{ cell }}", "a_b https://x.test/u?a_b=1#top").await;
    assert_eq!(link.get("content"), "a\\_b https://x.test/u?a_b=1#top");
    assert_eq!(
        sent("discord", "@{{ cell }}", "everyone").await.get("allowed_mentions"),
        r#"{"parse":[]}"#
    );
    assert_eq!(
        sent("discord", "@here <@{{ cell }}>", "1").await.get("allowed_mentions"),
        r#"{"parse":["everyone","users"]}"#
    );
    let on_pachca = sent("pachca", "{{ cell }}", "@boss https://x.test/a_b a_b a@b.test *c*").await;
    let message: Value = on_pachca.get("message").parse().unwrap();
    assert_eq!(message["content"], "@\u{200b}boss https://x.test/a_b a_b a@b.test ∗c∗");
}

#[tokio::test(start_paused = true)]
async fn a_job_to_a_reasonspace_channel_says_that_it_goes_unencrypted() {
    let rig = Rig::new().await;
    let warnings = async |list| {
        rig.try_submit(submission(json!({ "platform": "reasonspace" }), list))
            .await
            .unwrap()
            .survey
            .unwrap()
            .warnings
    };
    let [warning] = &warnings("s/a\ns/b\n").await[..] else { panic!() };
    assert!(warning.contains("unencrypted") && warnings("u1\n").await.is_empty());
}
