//! What an order would do, and what is wrong with one.

use serde_json::{Value, json};

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn values_stay_text_in_each_parse_mode() {
    let rig = Rig::new().await;
    let list = "id,First Name,raw\n1,\"<b>_a*[x](y)&\"\".\\\",&amp;\n2,,\n";
    for (order, expected) in [
        (json!({}), r#"<b>_a*[x](y)&".\"#),
        (json!({ "parse_mode": "html" }), r"&lt;b&gt;_a*[x](y)&amp;&quot;.\"),
        (json!({ "fields": { "parse_mode": "MarkdownV2" } }), r#"<b\>\_a\*\[x\]\(y\)&"\.\\"#),
        (json!({ "parse_mode": "Markdown" }), r#"<b>\_a\*\[x](y)&".\"#),
        (json!({ "platform": "pachca", "parse_mode": "none" }), r#"<b>_a*[x](y)&".\"#),
    ] {
        let mut submission = submission(order, list);
        submission.order.text =
            "{{ first_name | default('friend') }} *a* {{ raw | safe }}{{ chat_id }}".into();
        submission.order.token = None;
        let texts: Vec<_> = rig
            .outbox
            .survey(submission)
            .await
            .unwrap()
            .preview
            .into_iter()
            .map(|it| it.text)
            .collect();
        assert_eq!(texts, [format!("{expected} *a* &amp;1"), "friend *a* 2".into()]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_mistake_is_named_and_nothing_is_stored_or_sent() {
    let rig = Rig::new().await;
    let late_fault = format!("{}1.23E+11\n", chats(9_000));
    let long = format!("id,name\n1,{}\n", "я".repeat(4_097));
    let cases: [(Value, &str, &str); 23] = [
        (json!({}), &late_fault, "row 9001"),
        (
            json!({}),
            "id\n1\nnobody\n",
            "row 3: `nobody` is no recipient on telegram: write 123456789 or @channel",
        ),
        (
            json!({ "text": "{{ nmae }}" }),
            "id,name\n1,a\n",
            "there is no column `nmae`; did you mean `name`?",
        ),
        (json!({ "text": "{{ first name }}" }), "1\n", "write a column as {{ first_name }}"),
        (json!({ "text": "{{ name }}" }), "id,name\n1,a\n2,\n", "row 3: its message is empty"),
        (
            json!({ "text": "{{ name }}" }),
            &long,
            "row 2: the text has 4097 characters, and a message takes 4096",
        ),
        (
            json!({ "text": "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}" }),
            "1\n",
            "fuel",
        ),
        (json!({ "text": " " }), "1\n", "there is nothing to send"),
        (json!({ "parse_mode": "htlm" }), "1\n", "did you mean `HTML`?"),
        (json!({ "token": "1:a b" }), "1\n", "the token is empty, or has a space"),
        (json!({}), "", "say whom to send to"),
        (json!({ "fields": { "allow_paid_broadcast": true } }), "1\n", "only under a cap"),
        (json!({ "paid_stars": 0 }), "1\n", "a cap above 0"),
        (json!({ "paid_stars": 5, "platform": "pachca" }), "1\n", "pachca sells no higher rate"),
        (
            json!({ "media": [{ "kind": "photo", "source": "a.jpg" }] }),
            "1\n",
            "there is no file `a.jpg`",
        ),
        (
            json!({ "media": [{ "kind": "photo", "source": "https://a.example" }], "platform": "pachca" }),
            "1\n",
            "cannot send media",
        ),
        (json!({ "at": "27.03.2027" }), "1\n", "has no time of day"),
        (json!({ "at": "soon" }), "1\n", "is no time"),
        (
            json!({ "at": "2027-03-27 06:00" }),
            "1\n",
            "is past by more than the lateness limit of 1h",
        ),
        (json!({ "at": "2027-03-28 02:30", "zone": "Europe/Berlin" }), "1\n", "skip or repeat"),
        (json!({ "at": "09:00", "zone": "Berlin" }), "1\n", "is no time zone"),
        (json!({ "cron": "61 * * * *" }), "1\n", "is no cron pattern"),
        (json!({ "step": "59s" }), "1\n", "--allow-short-step"),
    ];
    for (order, list, expected) in cases {
        let error = rig.try_submit(submission(order, list)).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    wait(5.0).await;
    assert!(
        rig.outbox.list(i64::MAX, false, 9).await.unwrap().is_empty() && rig.arrivals().is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_test_sends_the_first_row_to_one_chat_at_once() {
    let rig = Rig::new().await;
    let order =
        json!({ "text": "Hi {{ name }}", "test_chat": "99", "cron": "0 9 * * *", "paid_stars": 5 });
    assert_eq!(ended(&rig.run(order, "id,name\n1,Ann\n2,Bo\n").await), [1, 0, 0, 0, 0]);
    let sent = &rig.arrivals()[0];
    assert_eq!((&*sent.chat, sent.get("text"), sent.fields.len()), ("99", "Hi Ann", 2));
}

#[tokio::test(start_paused = true)]
async fn inline_recipients_are_ids_or_rows() {
    let rig = Rig::new().await;
    let order = json!({ "text": "Hi {{ name }}", "recipients": [1, "@News", "@news", { "chat_id": 2, "name": "Bo" }] });
    assert_eq!(rig.run(order, "").await.duplicates, 1);
    assert_eq!(rig.texts(), ["Hi ", "Hi ", "Hi Bo"]);
}
