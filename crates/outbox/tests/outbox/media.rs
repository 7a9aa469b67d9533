use botpace_outbox::{Correction, JobView};
use serde_json::{Value, json};

use super::rig::*;

/// Each file holds its own name, many times over.
async fn run(rig: &Rig, mut order: Value, media: &[(&str, String)], list: &str) -> JobView {
    if order.get("media").is_none() {
        order["media"] =
            media.iter().map(|(kind, name)| json!({ "kind": kind, "source": name })).collect();
    }
    let mut submission = submission(order, list);
    submission.files = media.iter().map(|(_, name)| (name.clone(), file(&content(name)))).collect();
    rig.until_still(rig.try_submit(submission).await.unwrap().job.id).await
}

fn content(name: &str) -> Vec<u8> {
    name.repeat(if name == "large.jpg" { 200_000 } else { 3 }).into_bytes()
}

fn photos(count: u32) -> Vec<(&'static str, String)> {
    (0..count).map(|number| ("photo", format!("{number}.jpg"))).collect()
}

fn methods(rig: &Rig) -> Vec<String> {
    rig.arrivals().iter().map(|it| it.method().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn fifty_images_are_five_calls_in_order_and_uploaded_once() {
    let rig = Rig::new().await;
    let job = run(&rig, json!({ "text": "Spring" }), &photos(50), "1\n2\n3\n").await;
    assert_eq!(
        (ended(&job), methods(&rig)),
        ([3, 0, 0, 0, 0], vec!["sendMediaGroup".to_owned(); 15])
    );
    let uploads: Vec<_> = rig.arrivals().into_iter().flat_map(|it| it.files).collect();
    assert_eq!(uploads, photos(50).iter().map(|(_, name)| content(name)).collect::<Vec<_>>());

    let to_third = rig.arrivals().into_iter().filter(|it| it.chat == "3");
    let items: Vec<Value> =
        to_third.flat_map(|it| serde_json::from_str::<Vec<_>>(it.get("media")).unwrap()).collect();
    assert!((0..50).all(|place| items[place]["media"] == format!("file-{}", place + 1)));
    assert_eq!(
        items.iter().filter_map(|it| it["caption"].as_str()).collect::<Vec<_>>(),
        ["Spring"]
    );
    assert!(rig.recipients(job.id, &[]).await.iter().all(|it| it.message_ids.len() == 50));
}

#[tokio::test(start_paused = true)]
async fn a_file_is_uploaded_until_one_upload_is_taken_and_its_caption_can_be_edited() {
    let rig = Rig::scripted(|it, _| error(403, "Forbidden").filter(|_| it.chat == "1")).await;
    let job = run(&rig, json!({}), &[("photo", "large.jpg".into())], &chats(100)).await;
    assert_eq!(ended(&job), [99, 1, 0, 0, 0]);
    let uploads: Vec<_> = rig.arrivals().into_iter().flat_map(|it| it.files).collect();
    assert!(
        uploads.len() == 2
            && uploads[1] == content("large.jpg")
            && !rig.on_disk().contains("jpglarge")
    );
    assert!(
        rig.arrivals()[2..]
            .iter()
            .all(|it| (it.get("photo"), it.get("caption")) == ("file-1", "hello"))
    );

    let correction: Correction = serde_json::from_value(json!({ "text": "bye" })).unwrap();
    rig.until_still(rig.outbox.edit_sent(job.id, correction).await.unwrap().id).await;
    let edits = rig.accepted().split_off(99);
    assert!(
        edits.len() == 99
            && edits
                .iter()
                .all(|it| (it.method(), it.get("caption")) == ("editMessageCaption", "bye"))
    );
}

#[tokio::test(start_paused = true)]
async fn nothing_is_lost_to_an_album() {
    let keyboard = json!({ "fields": { "reply_markup": { "inline_keyboard": [] } } });
    let mixed = ["photo", "video", "document", "document", "photo"].into_iter().zip(photos(5));
    let mixed: Vec<_> = mixed.map(|(kind, (_, name))| (kind, name)).collect();
    for (order, media, expected) in [
        (keyboard.clone(), photos(3), &["sendMediaGroup", "sendMessage"][..]),
        (keyboard, photos(1), &["sendPhoto"]),
        (json!({ "text": "x".repeat(1_025) }), photos(1), &["sendPhoto", "sendMessage"]),
        (json!({}), mixed, &["sendMediaGroup", "sendMediaGroup", "sendPhoto"]),
        (json!({}), photos(11), &["sendMediaGroup", "sendPhoto"]),
        (json!({ "no_albums": true }), photos(2), &["sendPhoto", "sendPhoto"]),
    ] {
        let (rig, has_keyboard) = (Rig::new().await, order.get("fields").is_some());
        assert_eq!(ended(&run(&rig, order, &media, "1\n").await), [1, 0, 0, 0, 0]);
        assert_eq!(methods(&rig), expected);
        assert_eq!(
            rig.arrivals().last().unwrap().fields.contains_key("reply_markup"),
            has_keyboard
        );
    }
}

#[tokio::test(start_paused = true)]
async fn rows_with_a_photo_each_are_packed_with_their_own_captions() {
    let rig = Rig::new().await;
    let rows: String = (0..25).map(|number| format!("@a,{number}.jpg,Shot {number}\n")).collect();
    let order = json!({ "posts": true, "text": "{{ text }}", "media": [{ "kind": "photo", "source": "{{ photo }}" }] });
    let job = run(&rig, order, &photos(25), &format!("id,photo,text\n{rows}")).await;
    assert_eq!((ended(&job), rig.arrivals().len()), ([25, 0, 0, 0, 0], 3));
    assert_eq!(rig.arrivals()[2].get("media").parse::<Value>().unwrap()[4]["caption"], "Shot 24");
    let ids = rig.recipients(job.id, &[]).await.into_iter().flat_map(|it| it.message_ids);
    assert!(ids.eq((1..=25).map(|id| id.to_string())));
}

#[tokio::test(start_paused = true)]
async fn an_album_that_may_be_partly_out_is_unknown_and_not_sent_again() {
    let cause = "\"Too Many Requests: retry after 8\"";
    let description =
        format!("Bad Request: failed to send message #2 with the error message {cause}");
    let rig = Rig::scripted(move |_, _| error(400, &description)).await;
    assert_eq!(ended(&run(&rig, json!({}), &photos(12), "1\n").await), [0, 0, 1, 0, 0]);
    assert_eq!(rig.arrivals().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_text_that_is_shortened_after_its_photo_went_still_follows() {
    let rig = Rig::scripted(|it, _| {
        error(400, "Bad Request: spam").filter(|_| it.get("text").len() > 1_024)
    })
    .await;
    let order = json!({ "text": "x".repeat(2_000), "parse_mode": "HTML" });
    let job = run(&rig, order, &photos(1), &chats(40)).await;
    rig.outbox
        .correct(job.id, serde_json::from_value(json!({ "text": "short" })).unwrap())
        .await
        .unwrap();
    assert_eq!(ended(&rig.until_still(job.id).await), [40, 0, 0, 0, 0]);
    let with_text = rig
        .accepted()
        .into_iter()
        .filter(|it| [it.get("text"), it.get("caption")].contains(&"short"));
    assert_eq!(with_text.count(), 40);
}

#[tokio::test(start_paused = true)]
async fn no_part_is_skipped_although_commits_seem_to_fail() {
    let rig = Rig::new().await;
    let photo =
        |number| json!({ "kind": "photo", "source": format!("https://a.example/{number}") });
    let job = rig.submit(json!({ "media": Vec::from_iter((0..50).map(photo)) }), &chats(5)).await;
    rig.lose_commits_answers(120.0).await;
    assert_eq!(ended(&rig.until_still(job).await), [5, 0, 0, 0, 0]);
    assert_eq!(methods(&rig), vec!["sendMediaGroup".to_owned(); 25]);
}
