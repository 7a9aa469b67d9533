//! Live calls with `fit`, in front of each platform's imitation.

use botpace_tower::{Options, Undelivered};
use http::Request;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::rig::{Heard, Rig, all, answer, flood, seconds};

pub(super) fn fit(options: &mut Options) {
    options.fit = true;
}

/// Paragraphs that each fill most of a message on Telegram, and begin with their number.
pub(super) fn paragraphs(count: usize) -> String {
    Vec::from_iter((1..=count).map(|n| format!("{n} {}", "word ".repeat(600).trim_end())))
        .join("\n\n")
}

/// The first word of each message that the chat shows.
fn openings(rig: &Rig) -> Vec<String> {
    rig.shown("text").iter().map(|text| text.split(' ').next().unwrap().to_owned()).collect()
}

fn counts(heard: &Heard) -> (u16, &str, &str) {
    (heard.status, heard.header("botpace-parts-sent"), heard.header("botpace-parts"))
}

#[tokio::test(start_paused = true)]
async fn the_parts_are_paced_and_stay_together_and_the_caller_gets_the_last() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let long = rig.call_with("sendMessage", json!({ "chat_id": 7, "text": paragraphs(3) }), fit);
    let heard = all([long, rig.text(7, "after")]).await;
    assert_eq!(openings(&rig), ["1", "2", "3", "after"]);
    assert!(rig.times().windows(2).all(|pair| pair[1] - pair[0] >= 1.0));
    assert_eq!(
        (counts(&heard[0]), &heard[0].body["result"]["message_id"]),
        ((200, "3", "3"), &json!(3))
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fits_or_has_no_option_goes_byte_for_byte() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    for (text, fits, status) in [
        ("<b>a</b>".to_owned(), true, 200),
        (paragraphs(2), false, 400),
        ("<b>".into(), false, 400),
    ] {
        let (body, mut options) =
            (format!("text={text}&parse_mode=HTML&chat_id=7"), Options::default());
        options.fit = fits;
        let request = Request::post("/bot1:a/sendMessage")
            .header("content-type", "application/x-www-form-urlencoded");
        assert_eq!(
            rig.send(request.extension(options).body(body.clone()).unwrap()).await.unwrap().status,
            status
        );
        assert_eq!(rig.arrivals().pop().unwrap().request.body(), &body);
    }
    assert_eq!(rig.arrivals().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_text_is_split_wherever_the_call_has_it() {
    let (rig, mut options) = (Rig::imitating("telegram", "", |_, _| None), Options::default());
    options.fit = true;
    let query = format!("chat_id=7&text={}", paragraphs(2).replace(' ', "+").replace('\n', "%0A"));
    let from_a_shell = format!(r#"{{"chat_id":7,"text":"{}"}}"#, paragraphs(2));
    let part = "--cut\r\nContent-Disposition: form-data; name";
    let photo = format!(
        "{part}=\"chat_id\"\r\n\r\n7\r\n{part}=\"caption\"\r\n\r\n{}\r\n{part}=\"photo\"; filename=\"a\"\r\n\r\n{}\r\n--cut--\r\n",
        paragraphs(1),
        "x".repeat(100_000),
    );
    for (request, body) in [
        (Request::get(format!("/bot1:a/sendMessage?{query}")), String::new()),
        (
            Request::post("/bot1:a/sendMessage").header("content-type", "application/json"),
            from_a_shell,
        ),
        (
            Request::post("/bot1:a/sendPhoto")
                .header("content-type", "multipart/form-data; boundary=cut"),
            photo,
        ),
    ] {
        assert_eq!(
            counts(&rig.send(request.extension(options).body(body).unwrap()).await.unwrap()),
            (200, "2", "2")
        );
    }
    assert_eq!(openings(&rig), ["1", "2", "1", "2", "word"]);
    assert_eq!(rig.messages()[4]["photo"][0]["file_size"], 100_000);
}

#[tokio::test(start_paused = true)]
async fn an_albums_caller_gets_its_list_of_messages() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let media = json!([{ "type": "photo", "media": "a", "caption": paragraphs(1) }, { "type": "photo", "media": "b" }]);
    let heard = rig
        .call_with("sendMediaGroup", json!({ "chat_id": 7, "media": media }), fit)
        .await
        .unwrap();
    assert_eq!((heard.body["result"].as_array().unwrap().len(), rig.messages().len()), (2, 3));
}

#[tokio::test(start_paused = true)]
async fn rejected_markup_goes_again_as_plain_text_and_only_on_the_platforms_word() {
    let send = |text: &str| json!({ "chat_id": 7, "text": text, "parse_mode": "HTML" });
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let cut_short = format!("<b>{}</b> <a href=\"ht", paragraphs(2));
    let heard = rig.call_with("sendMessage", send(&cut_short), fit).await.unwrap();
    assert_eq!((counts(&heard), rig.arrivals().len()), ((200, "2", "2"), 3));
    assert_eq!(rig.shown("text").join("\n\n"), format!("{} <a href=\"ht", paragraphs(2)));

    // This platform knows a tag that botpace does not, and dislikes one that botpace takes.
    let rig = Rig::imitating("telegram", "", |arrival, _| match arrival.body["text"].as_str()? {
        "<new>a</new>" => Some(answer(200, json!({ "ok": true, "result": {} }))),
        "<b>b</b>" => Some(answer(
            400,
            json!({ "ok": false, "description": "Bad Request: can't parse entities" }),
        )),
        "<b>c</b>" => {
            Some(answer(400, json!({ "ok": false, "description": "Bad Request: chat not found" })))
        }
        _ => None,
    });
    let calls = ["<new>a</new>", "<b>b</b>", "<b>c</b>"]
        .map(|text| rig.call_with("sendMessage", send(text), fit));
    assert_eq!(Vec::from_iter(all(calls).await.iter().map(|it| it.status)), [200, 200, 400]);
    assert_eq!(rig.texts(), ["<new>a</new>", "<b>b</b>", "b", "<b>c</b>"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_later_part_fails_a_second_try_sends_only_the_rest() {
    type Failure = fn() -> super::rig::Scripted;
    let failures: [(Failure, u16); 3] = [
        (|| flood(400), 429),
        (|| answer(400, json!({ "ok": false, "description": "Bad Request: TOPIC_CLOSED" })), 400),
        (|| Err(Undelivered::Unknown("no response came".into())), 504),
    ];
    for (failure, status) in failures {
        let rig =
            Rig::imitating("telegram", "", move |_, earlier| (earlier.len() == 1).then(failure));
        let send =
            || rig.call_with("sendMessage", json!({ "chat_id": 7, "text": paragraphs(3) }), fit);
        assert_eq!(counts(&send().await.unwrap()), (status, "1", "3"));
        sleep(seconds(401.0)).await;
        assert_eq!(counts(&send().await.unwrap()), (200, "3", "3"));
        assert_eq!(openings(&rig), ["1", "2", "3"]);
        assert_eq!((counts(&send().await.unwrap()), openings(&rig).len()), ((200, "3", "3"), 6));
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_hangs_up_midway_loses_no_part_and_its_second_try_adds_none() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let send = || rig.call_with("sendMessage", json!({ "chat_id": 7, "text": paragraphs(4) }), fit);
    let first = send();
    sleep(seconds(1.5)).await;
    first.abort();
    sleep(seconds(0.1)).await;
    assert_eq!(counts(&send().await.unwrap()), (200, "4", "4"));
    assert_eq!(openings(&rig), ["1", "2", "3", "4"]);
}

#[tokio::test(start_paused = true)]
async fn the_parts_share_one_hold() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let heard =
        rig.call_with("sendMessage", json!({ "chat_id": 7, "text": paragraphs(5) }), |options| {
            (options.fit, options.hold) = (true, Some(seconds(2.5)));
        });
    let heard = heard.await.unwrap();
    assert!(counts(&heard) == (429, "3", "5") && heard.at <= 2.51, "{heard:?}");
}

#[tokio::test(start_paused = true)]
async fn a_split_send_is_edited_and_deleted_as_one_message() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let call = async |method, id: &Value, text: String| {
        rig.call_with(method, json!({ "chat_id": 7, "message_id": id, "text": text }), fit)
            .await
            .unwrap()
    };
    let id = &call("sendMessage", &Value::Null, paragraphs(3)).await.body["result"]["message_id"];
    let edited = call("editMessageText", id, format!("new {}", paragraphs(2))).await;
    assert_eq!(
        (&edited.body["result"]["message_id"], openings(&rig)),
        (id, vec!["new".into(), "2".into()])
    );
    assert_eq!(&rig.messages()[1]["message_id"], id);
    assert_eq!(call("deleteMessage", id, String::new()).await.status, 200);
    assert_eq!(rig.messages().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_later_parts_still_go_after_a_shutdown_has_begun() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let send = rig.call_with("sendMessage", json!({ "chat_id": 7, "text": paragraphs(3) }), fit);
    sleep(seconds(0.5)).await;
    rig.pacer.close().await;
    assert_eq!(counts(&send.await.unwrap()), (200, "3", "3"));
}

#[tokio::test(start_paused = true)]
async fn no_edit_removes_a_medium_and_a_delete_removes_all_that_went_with_it() {
    let rig = Rig::imitating("telegram", "", |_, _| None);
    let call = async |method, mut fields: Value| {
        // A bot that sends to a name gets the chat's number back, and goes on with that.
        fields["chat_id"] =
            rig.messages().first().map_or(json!("@news"), |it| it["chat"]["id"].clone());
        assert_eq!(rig.call_with(method, fields, fit).await.unwrap().status, 200);
        (rig.shown("caption").concat().len(), rig.shown("text").concat().len())
    };
    let photo = json!({ "photo": "id", "caption": paragraphs(1) });
    assert_eq!(call("sendPhoto", photo.clone()).await, (1021, 1979));
    assert_eq!(
        call("editMessageText", json!({ "message_id": 2, "text": "text" })).await,
        (1021, 4)
    );
    assert_eq!(call("deleteMessage", json!({ "message_id": 2 })).await, (0, 0));
    call("sendPhoto", photo).await;
    assert_eq!(
        call("editMessageCaption", json!({ "message_id": 4, "caption": "short" })).await,
        (5, 0)
    );

    let media = json!([{ "type": "photo", "media": "a", "caption": paragraphs(1) }, { "type": "photo", "media": "b" }]);
    assert_eq!(call("sendMediaGroup", json!({ "media": media })).await, (1026, 1979));
    assert_eq!(call("deleteMessages", json!({ "message_ids": [5, 6] })).await, (5, 0));
}

#[tokio::test(start_paused = true)]
async fn on_discord_an_edits_buttons_go_to_the_bots_own_message_and_leave_its_text_alone() {
    let (rig, path) = (Rig::imitating("discord", "", |_, _| None), "/api/v10/channels/9/messages");
    rig.at(&format!("POST {path}"), json!({ "content": paragraphs(1) }), fit).await.unwrap();
    for edit in [json!({ "content": paragraphs(1), "components": [] }), json!({ "components": [] })]
    {
        rig.at(&format!("PATCH {path}/2"), edit, fit).await.unwrap();
    }
    let with_buttons = rig.arrivals().into_iter().filter(|it| it.body["components"].is_array());
    assert_eq!(Vec::from_iter(with_buttons.map(|it| it.method)), ["2", "2"]);
    assert_eq!(rig.shown("content").join(" "), paragraphs(1));
}
