//! What a row's cells become in a call, and what a dry run says of them.

use botpace_outbox::storage::Storage;
use botpace_outbox::{JobState, Submission, Survey};
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use serde_json::{Value, json};

use super::rig::*;

fn with_sheet(order: Value, write: impl FnOnce(&mut Worksheet)) -> Submission {
    let (mut workbook, mut submission) = (Workbook::new(), submission(order, ""));
    write(workbook.add_worksheet());
    submission.list = Some(file(&workbook.save_to_buffer().unwrap()));
    submission
}

impl Rig {
    async fn survey(&self, order: Value, list: &str) -> Survey {
        self.outbox.survey(submission(order, list)).await.unwrap()
    }

    async fn refusal(&self, order: Value, list: &str) -> String {
        self.outbox.survey(submission(order, list)).await.unwrap_err().to_string()
    }

    async fn warnings(&self, order: Value, list: &str) -> String {
        self.survey(order, list).await.warnings.join("\n")
    }
}

#[tokio::test(start_paused = true)]
async fn a_cell_is_sent_as_the_sheet_shows_it_and_compared_by_its_value() {
    let rig = Rig::new().await;
    let text =
        "{{ off }} with {{ code }}{% if off > 0.1 and code == 42 %}, {{ off | float }}{% endif %}";
    let job = with_sheet(json!({ "text": text }), |sheet| {
        sheet.write_row(0, 0, ["chat_id", "off", "code"]).unwrap().write(1, 0, 7).unwrap();
        sheet.write_with_format(1, 1, 0.15, &Format::new().set_num_format("0%")).unwrap();
        sheet.write_with_format(1, 2, 42, &Format::new().set_num_format("00000")).unwrap();
    });
    rig.until_still(rig.try_submit(job).await.unwrap().job.id).await;
    assert_eq!(rig.texts(), ["15% with 00042, 0.15"]);

    let rounded =
        with_sheet(json!({ "text": "{{ a }} {{ b }}", "where": "a > 1 and b < 1" }), |sheet| {
            sheet.write_row(0, 0, ["chat_id", "a", "b"]).unwrap().write(1, 0, 7).unwrap();
            sheet.write_with_format(1, 1, 1.4, &Format::new().set_num_format("0")).unwrap();
            sheet.write_with_format(1, 2, 0.6, &Format::new().set_num_format("0")).unwrap();
        });
    assert_eq!(rig.outbox.survey(rounded).await.unwrap().preview[0].text, "1 1");
}

#[tokio::test(start_paused = true)]
async fn an_error_or_a_formula_without_a_result_is_refused_only_where_it_is_used() {
    let rig = Rig::new().await;
    for (formula, cause) in [
        (Formula::new("=1/0").set_result("#DIV/0!"), "holds a spreadsheet's error"),
        (Formula::new("=2*3"), "is a formula with no saved result"),
    ] {
        let survey = async |text: &str| {
            let job = with_sheet(json!({ "text": text }), |sheet| {
                sheet
                    .write_row(0, 0, ["chat_id", "price"])
                    .unwrap()
                    .write_row(1, 0, [7, 5])
                    .unwrap();
                sheet.write(2, 0, 8).unwrap().write_formula(2, 1, &formula).unwrap();
            });
            rig.outbox.survey(job).await
        };
        let refusal = survey("{{ price }}").await.unwrap_err().to_string();
        assert!(
            refusal.starts_with(&format!("row 3: the cell under `price` {cause}")),
            "{refusal}"
        );
        assert_eq!(survey("hello").await.unwrap().recipients, 2);
    }
    assert!(
        rig.refusal(json!({ "text": "{{ a }}" }), "chat_id,a\n7,#N/A\n")
            .await
            .starts_with("row 2: ")
    );
}

#[tokio::test(start_paused = true)]
async fn a_cell_is_a_number_beside_a_number_and_a_text_beside_a_text() {
    let rig = Rig::new().await;
    let holds = async |condition: &str, points: &str| {
        let text = format!("{{% if {condition} %}}true{{% else %}}false{{% endif %}}");
        let list = format!("chat_id;points;plan;most\n7;{points};1;9\n");
        rig.survey(json!({ "text": text }), &list).await.preview[0].text == "true"
    };
    for (condition, points, expected) in [
        ("points > 100", "10", false),
        ("points>100", "101", true),
        ("100 < points", "10", false),
        ("-5 <= points | default(0) < 20", "10", true),
        ("points > most", "10", true),
        ("points >= 1000.5", "1 000,5", true),
        ("points > 1000", "1,234.50", true),
        ("points < 1", "15%", true),
        ("points < 1", "", true),
        ("points == 10 and plan == \"1\" and plan != '01'", "10.0", true),
        ("points == 10", "ten", false),
        ("points in [1, 10] and plan not in (2, 3)", "10", true),
        ("points is in [10] and points | int is not in [1, 2]", "10", true),
        ("[points].0 == points", "10", true),
        ("points | length > 1 and 'a > 5' == 'a > 5'", "10", true),
        ("points >= '2027-04-01'", "2027-04-05", true),
    ] {
        assert_eq!(holds(condition, points).await, expected, "{condition} with {points}");
    }
    for points in ["many", "1,234"] {
        let refusal = rig
            .refusal(json!({ "where": "points > 100" }), &format!("chat_id;points\n7;{points}\n"))
            .await;
        assert!(
            refusal.starts_with("row 2: --where") && refusal.contains("compared with a number"),
            "{refusal}"
        );
    }
    let day_first = rig
        .refusal(json!({ "where": "when > '2027-04-20'" }), "chat_id,when\n7,25.01.2026\n")
        .await;
    assert!(day_first.contains("`25.01.2026` is compared with a date"), "{day_first}");
    let untouched = "a > 5 {# b > 5 #}{% raw %}{{ c > 5 }}{%\tendraw %}{% for n in [1] %}{{ chat_id < 8 }}{% endfor %}";
    let text = rig.survey(json!({ "text": untouched }), "7\n").await.preview.remove(0).text;
    assert_eq!(text.to_lowercase(), "a > 5 {{ c > 5 }}true");
}

#[tokio::test(start_paused = true)]
async fn where_picks_rows_of_a_json_array_before_duplicates_are_dropped() {
    let rig = Rig::new().await;
    let list =
        r#"[{"chat_id": 7, "language": "en"}, {"chat_id": 7, "language": "uk"}, {"chat_id": 8}]"#;
    let order = json!({ "where": "language == \"uk\"", "text": "{{ language }}" });
    let survey = rig.survey(order.clone(), list).await;
    assert_eq!((survey.recipients, survey.not_picked, survey.duplicates), (1, 2, 0));
    rig.run(order, list).await;
    assert_eq!(rig.texts(), ["uk"]);
    for (condition, cause) in [
        ("language == 'de'", "picks none of the 3 rows"),
        ("langauge == 'uk'", "no column `langauge`"),
        ("language = 'uk'", "--where takes an expression"),
    ] {
        assert!(
            rig.refusal(json!({ "where": condition }), list).await.contains(cause),
            "{condition}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn buttons_and_fields_are_filled_for_each_row_and_a_cell_stays_text() {
    let rig = Rig::new().await;
    let name = r#"x"}],[{"text":"&a=b #"#;
    let order = json!({
        "buttons": [
            { "label": "For {{ name }}", "url": "https://shop.example/?q={{ name }}&n=1" },
            { "label": "Yours", "url": "{{ link }}" },
        ],
        "fields": {
            "reply_markup": r#"{"inline_keyboard":[[{"text":"Stop","callback_data":"{{ name }}"}]]}"#,
            "reply_to_message_id": "{{ reply | int }}",
        },
        "recipients": [
            { "chat_id": 7, "name": name, "link": "https://a.example/b?c=d%20e", "reply": "5" },
            { "chat_id": 8, "name": "Bo" },
        ],
    });
    let preview = rig.survey(order.clone(), "").await.preview;
    assert_eq!(
        (&*preview[0].calls[0].path, &preview[0].calls[0].fields["reply_to_message_id"]),
        ("/botTOKEN/sendMessage", &json!(5))
    );
    let id = rig.run(order, "").await.id;
    let calls = rig.arrivals();
    let keyboard = |call: &Arrival| {
        call.get("reply_markup").parse::<Value>().unwrap()["inline_keyboard"].clone()
    };
    let url = "https://shop.example/?q=x%22%7D%5D%2C%5B%7B%22text%22%3A%22%26a%3Db%20%23&n=1";
    let expected = json!([
        [{ "text": "Stop", "callback_data": name }],
        [{ "text": format!("For {name}"), "url": url }],
        [{ "text": "Yours", "url": "https://a.example/b?c=d%20e" }],
    ]);
    assert_eq!(
        (keyboard(&calls[0]), &preview[0].calls[0].fields["reply_markup"]["inline_keyboard"]),
        (expected.clone(), &expected)
    );
    assert_eq!(keyboard(&calls[1]).as_array().unwrap().len(), 2);
    assert!(!calls[1].fields.contains_key("reply_to_message_id"));

    // An edit without its keyboard would remove it.
    let edit =
        rig.outbox.edit_sent(id, serde_json::from_value(json!({ "text": "new" })).unwrap()).await;
    rig.until_still(edit.unwrap().id).await;
    assert_eq!(keyboard(&rig.arrivals()[2]), expected);

    let by_row = json!({ "buttons": [{ "label": "Go", "url": "{{ link }}" }] });
    let refusal = rig.refusal(by_row, "chat_id,link\n7,https://a.example\n8,javascript:x\n").await;
    assert!(refusal.starts_with("row 3: "), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn each_platform_gets_buttons_in_its_own_form_and_no_cell_mentions_anyone_in_a_field() {
    let rig = Rig::new().await;
    let buttons = json!([{ "label": "Go", "url": "https://a.example/{{ chat_id }}" }]);
    for (platform, chat, field) in
        [("discord", "7", "components"), ("slack", "C7", "attachments"), ("pachca", "7", "message")]
    {
        let job = rig
            .run(
                json!({ "platform": platform, "buttons": buttons, "token": "xoxb-1" }),
                &format!("chat_id\n{chat}\n"),
            )
            .await;
        let call = rig.arrivals().pop().unwrap();
        assert!(
            job.counts.sent == 1 && call.get(field).contains(&format!("https://a.example/{chat}")),
            "{call:?}"
        );
    }
    let refusal =
        rig.refusal(json!({ "platform": "reasonspace", "buttons": buttons }), "7\n").await;
    assert!(refusal.contains("cannot add buttons on reasonspace"), "{refusal}");

    let blocks =
        json!([{ "type": "section", "text": { "type": "mrkdwn", "text": "*{{ name }}*" } }]);
    let survey = rig
        .survey(
            json!({ "platform": "slack", "fields": { "blocks": blocks } }),
            "chat_id,name\nC7,<!channel>\n",
        )
        .await;
    assert_eq!(
        survey.preview[0].calls[0].fields["blocks"][0]["text"]["text"],
        "*&lt;!channel&gt;*"
    );
}

#[tokio::test(start_paused = true)]
async fn a_copy_goes_to_each_chat_and_a_post_that_cannot_be_read_pauses_the_job() {
    let rig = Rig::scripted(|call, _| {
        (call.get("from_chat_id") == "@typo").then(|| error(400, "Bad Request: chat not found"))?
    })
    .await;
    let buttons = json!([{ "label": "Go", "url": "https://a.example" }]);
    let paused = rig
        .run(json!({ "text": "", "copy": "https://t.me/typo/42", "buttons": buttons }), &chats(200))
        .await;
    assert!(paused.state == JobState::Paused && paused.counts.failed < 20, "{paused:?}");
    let correction = serde_json::from_value(json!({ "copy": "t.me/c/123/42" })).unwrap();
    rig.outbox.correct(paused.id, correction).await.unwrap();
    assert_eq!(ended(&rig.until_still(paused.id).await), [200, 0, 0, 0, 0]);
    let copies = rig.accepted();
    assert!(
        copies.len() == 200
            && copies.iter().all(|it| {
                (it.method(), it.get("from_chat_id"), it.get("message_id"))
                    == ("copyMessage", "-1000000000123", "42")
                    && !it.fields.contains_key("caption")
                    && it.get("reply_markup").contains("a.example")
            }),
        "{:?}",
        copies[0]
    );
    let deleted = rig.outbox.delete_sent(paused.id).await.unwrap();
    assert_eq!(rig.until_still(deleted.id).await.counts.sent, 200);
    assert!(rig.refusal(json!({ "copy": "https://example.com/42" }), "7\n").await.contains("t.me"));
}

#[tokio::test(start_paused = true)]
async fn each_row_goes_to_its_topic_and_an_empty_cell_leaves_its_photo_out() {
    let rig = Rig::new().await;
    let list = "chat_id,message_thread_id,photo\n-1001,5,a.jpg\n-1001,6,\n-1002,,\n-1001,6,\n";
    let mut job =
        submission(json!({ "media": [{ "kind": "photo", "source": "img/{{ photo }}" }] }), list);
    job.files.insert("img/a.jpg".to_owned(), file(b"a"));
    let job = rig.until_still(rig.try_submit(job).await.unwrap().job.id).await;
    let calls = rig.arrivals();
    let mut calls: Vec<_> =
        calls.iter().map(|it| (&*it.chat, it.get("message_thread_id"), it.method())).collect();
    calls.sort_unstable();
    assert_eq!(
        calls,
        [("-1001", "5", "sendPhoto"), ("-1001", "6", "sendMessage"), ("-1002", "", "sendMessage")]
    );
    assert_eq!(job.duplicates, 1);
    assert!(
        rig.refusal(json!({}), "chat_id,message_thread_id\n-1,5\n-1,news\n")
            .await
            .starts_with("row 3: ")
    );
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_counts_empty_cells_unless_the_template_provides_for_them() {
    let (rig, list) = (Rig::new().await, "chat_id,name\n7,Ann\n8,\n9,\n");
    for text in ["Dear {{ name }},", "Dear {{ name | upper }},"] {
        let warning = rig.warnings(json!({ "text": text }), list).await;
        assert!(
            warning.contains("`name` is empty in 2 rows") && warning.contains("{{ name | default("),
            "{warning}"
        );
    }
    for text in ["Dear {{ name | default('') }},", "Hi{% if name %} {{ name }}{% endif %}!"] {
        assert_eq!(rig.warnings(json!({ "text": text }), list).await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_names_the_id_column_and_doubts_row_numbers_and_phone_numbers() {
    let (rig, list) =
        (Rig::new().await, "ID,Name,Telegram\n1,Ann,512345678\n2,Bo,7123456789\n3,Cy,612345678\n");
    let survey = rig.survey(json!({}), list).await;
    assert_eq!(survey.id_column.as_deref(), Some("id"));
    let expected = "the ids under `id` look like row numbers. If the chats are under `telegram`, set --id-column to telegram";
    assert_eq!(survey.warnings, [expected]);
    assert_eq!(rig.warnings(json!({ "id_column": "telegram" }), list).await, "");
    assert!(
        rig.warnings(json!({}), "+380501234567\n+4915112345678\n")
            .await
            .contains("looks like a phone number")
    );
    assert_eq!(rig.warnings(json!({ "platform": "discord" }), "123456789012345\n").await, "");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_warns_of_what_looks_unintended() {
    let rig = Rig::new().await;
    let plan = "chat_id,date,text\n@a,05.04.2027 09:00:00,a\n@a,05.04.2027 09:00:01,b\n";
    let at_once = rig.warnings(json!({ "posts": true, "text": "{{ text }}" }), plan).await;
    assert!(
        at_once.contains("set --at to '{{ date }}'") && at_once.contains("2 posts in a row"),
        "{at_once}"
    );
    assert!(
        rig.warnings(json!({ "text": "{{ text }}" }), plan)
            .await
            .contains("set --at to '{{ date }}'")
    );
    let timed = rig
        .warnings(json!({ "at": "{{ date }}", "date_order": "dmy", "text": "{{ text }}" }), plan)
        .await;
    assert_eq!(timed, "1 post would come less than a minute after another one to the same chat");

    let weekdays = rig.survey(json!({ "cron": "0 9 * * 1-5" }), "7\n").await;
    assert!(
        weekdays.warnings.is_empty()
            && weekdays.schedule.unwrap().starts_with("At 09:00, on Monday")
    );
    for (order, warning) in [
        (json!({ "cron": "0 9 * * 1-5 *" }), "has 6 fields"),
        (json!({ "text": "Hi {chat_id}" }), "write {{ chat_id }}"),
        (json!({ "text": "a\\nb" }), "--text-file"),
        (json!({ "text": "<b>a</b>" }), "--parse-mode to HTML"),
        (json!({ "lifetime": "2s" }), "Make --lifetime longer"),
    ] {
        assert!(rig.warnings(order, &chats(300)).await.contains(warning), "{warning}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_of_the_first_release_keeps_its_meaning() {
    let mut rig = Rig::new().await;
    let order = json!({ "at": "09:00", "text": "!", "fields": { "tag": "{{ n }}" } });
    let id = rig.submit(order, "chat_id,n,note,message_thread_id\n-7,10,#N/A,5\n").await;
    // That release took this text beside a spreadsheet's error, and wrote none of the newer keys.
    rig.database()
        .open()
        .transact(&mut |tables| {
            let mut row = tables.job(id)?.unwrap();
            let mut job: Value = row.data.parse()?;
            job.as_object_mut().unwrap().remove("timetable");
            job["message"]["text"] = "!{% if n > 100 %}{{ note }}{% endif %}".into();
            let message = job["message"].as_object_mut().unwrap();
            message.retain(|key, _| {
                !["checks_cells", "fills_fields", "topic_column"].contains(&&**key)
            });
            row.data = job.to_string();
            tables.put_job(&row)
        })
        .unwrap();
    rig.crash(1.0).await;
    rig.outbox
        .correct(id, serde_json::from_value(json!({ "at": "10:00" })).unwrap())
        .await
        .unwrap();
    rig.until_still(id).await;
    let call = rig.arrivals().remove(0);
    assert_eq!(
        [call.get("text"), call.get("tag"), call.get("message_thread_id")],
        ["!#N/A", "{{ n }}", ""]
    );
    assert_eq!(call.wall_time("UTC"), "03-27 10:00");
}
