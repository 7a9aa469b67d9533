use http::Request;
use serde_json::{Value, json};

use crate::support::{Daemon, Sandbox, TOKEN, get, post, send};

#[tokio::test]
async fn a_job_is_made_once_under_its_key_and_mistakes_are_named() {
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let jobs = format!("{}/v1/jobs", gateway.admin);
    let submit = |text: &str| {
        let order = json!({ "token": TOKEN, "text": text, "recipients": [1, 2, 2] });
        send(Request::post(&jobs).header("idempotency-key", "k").body(order.to_string()).unwrap())
    };
    let (first, second) = tokio::join!(submit("a"), submit("a"));
    assert_eq!(
        (first.status + second.status, second.header("location")),
        (201 + 200, "/v1/jobs/1")
    );
    assert_eq!(submit("b").await.status, 422);
    assert_eq!(
        (gateway.until_done(1).await["sent"].as_u64(), sandbox.arrivals().await.len()),
        (Some(2), 2)
    );

    let dry =
        post(&format!("{jobs}?dry_run=true"), json!({ "text": "x", "recipients": [5] })).await;
    let call = json!({ "method": "POST", "path": "/botTOKEN/sendMessage", "fields": { "chat_id": 5, "text": "x" } });
    assert_eq!(
        dry.json()["preview"],
        json!([{ "chat_id": "5", "text": "x", "shown_text": "x", "calls": [call] }])
    );
    for (path, body, status, cause) in [
        ("", json!({ "txet": "x" }), 400, "unknown field `txet`"),
        ("", json!({ "text": "x", "recipients": [1] }), 400, "give the bot's token"),
        ("", json!({ "bot": "news" }), 400, "there is no bot `news`"),
        ("/9/pause", json!({}), 404, "there is no job 9"),
        ("/1/pause", json!({}), 409, "has ended"),
    ] {
        let heard = post(&format!("{jobs}{path}"), body).await;
        assert!(
            heard.status == status && heard.json()["error"].as_str().unwrap().contains(cause),
            "{heard:?}"
        );
    }
    assert!(!get(&jobs).await.json().to_string().contains("s3cret"));
}

#[tokio::test]
async fn the_description_has_every_route_and_every_field_of_a_job() {
    let sandbox = Sandbox::strict("").await;
    let gateway = Daemon::gateway(&sandbox.url, "").await;
    let description = get(&format!("{}/openapi.json", gateway.admin)).await.json();
    let manual = include_str!("../../../../../docs/jobs-api.md");
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.len() >= 12);
    for (path, methods) in paths {
        for method in methods.as_object().unwrap().keys().map(|it| it.to_uppercase()) {
            assert!(manual.contains(&format!("`{method} {path}`")), "{method} {path}");
            let url = format!(
                "{}{}",
                gateway.admin,
                ["{id}", "{number}", "{bot}", "{chat}"]
                    .iter()
                    .fold(path.clone(), |it, blank| it.replace(blank, "7"))
            );
            let heard =
                send(Request::builder().method(&*method).uri(url).body("{}".to_owned()).unwrap())
                    .await;
            assert!(
                heard.status != 405 && !heard.json().to_string().contains("no such path"),
                "{heard:?}"
            );
        }
    }
    let (text, schemas) = (description.to_string(), &description["components"]["schemas"]);
    for name in
        text.split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap())
    {
        assert_ne!(schemas[name], Value::Null, "{name}");
    }
    let job = gateway.job(gateway.submit(1, json!({})).await).await;
    let described = format!("{}{}", schemas["JobView"], schemas["Counts"]);
    assert!(
        job.as_object().unwrap().keys().all(|field| described.contains(&format!("\"{field}\":")))
    );
}
