use http::Request;
use serde_json::{Value, json};

use crate::support::{Daemon, Mock, accept, botpace, flood, post, run, send, send_text};

async fn status(admin: &str, path: &str, headers: &[(&str, &str)]) -> u16 {
    let request = Request::get(format!("{admin}{path}").replace("0.0.0.0", "127.0.0.1"));
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    send(request.body(String::new()).unwrap()).await.status
}

#[tokio::test]
async fn on_loopback_no_other_website_can_read_or_drive_it() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "").await;
    for (headers, expected) in [
        (&[][..], 200),
        (&[("host", "localhost:8481")], 200),
        (&[("host", "[::1]:8481")], 200),
        (&[("origin", gateway.admin.as_str())], 200),
        (&[("host", "rebound.example:8481")], 403),
        (&[("host", "localhost.example"), ("origin", "http://localhost.example")], 403),
        (&[("origin", "https://other.example")], 403),
        (&[("origin", "http://127.0.0.1:3000")], 403),
        (&[("origin", "null")], 403),
    ] {
        for path in ["/healthz", "/v1/freezes"] {
            assert_eq!(status(&gateway.admin, path, headers).await, expected, "{path} {headers:?}");
        }
    }
    let form = Request::post(format!("{}/v1/freezes/lift", gateway.admin))
        .header("content-type", "text/plain");
    assert_eq!(send(form.body(r#"{"all":true}"#.to_owned()).unwrap()).await.status, 415);
}

#[tokio::test]
async fn off_loopback_it_does_not_start_without_a_token() {
    let dir = tempfile::tempdir().unwrap();
    let args = "serve --listen 127.0.0.1:0 --admin-listen 0.0.0.0:0 --upstream telegram=http://telegram.invalid";
    let error = run(&mut botpace(dir.path(), args)).await.unwrap_err();
    assert!(error.contains("BOTPACE_ADMIN_TOKEN"), "{error}");
}

#[tokio::test]
async fn a_token_guards_all_but_the_health_checks() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "admin_token = 'sesame'").await;
    for (path, headers, expected) in [
        ("/healthz", &[][..], 200),
        ("/v1/freezes", &[], 401),
        ("/v1/freezes", &[("authorization", "Bearer wrong")], 401),
        ("/v1/freezes", &[("authorization", "bearer sesame"), ("host", "admin.example")], 200),
    ] {
        assert_eq!(status(&gateway.admin, path, headers).await, expected, "{path} {headers:?}");
    }
    assert!(gateway.cli("freezes list").await.unwrap_err().contains("admin token"));
    assert_eq!(
        gateway.cli("freezes list --config botpace.toml").await.unwrap(),
        "Nothing is frozen.\n"
    );
}

#[tokio::test]
async fn an_operator_lists_and_lifts_freezes_with_the_gateway_running_or_not() {
    let mock =
        Mock::start(async |seen| if seen.number < 2 { flood(7_200) } else { accept() }).await;
    let mut gateway = Daemon::gateway(&mock.url, "").await;
    for chat in [-100, 5] {
        assert_eq!(send_text(&gateway.url, chat).await.status, 429);
    }
    let table = gateway.cli("freezes list").await.unwrap();
    assert!(table.contains("telegram  123456  chat   -100  "), "{table}");

    assert_eq!(post(&format!("{}/v1/freezes/lift", gateway.admin), json!({})).await.status, 400);
    assert!(gateway.cli("freezes lift --chat 6").await.unwrap_err().contains("no freeze matches"));
    assert!(gateway.cli("freezes lift --chat -100").await.unwrap().ends_with("Lifted 1.\n"));
    assert_eq!(send_text(&gateway.url, -100).await.status, 200);
    assert_eq!(send_text(&gateway.url, 5).await.verdict(), "429 freeze");

    gateway.kill().await;
    let listed: Value = gateway.cli("freezes list --json").await.unwrap().parse().unwrap();
    assert_eq!((&listed["freezes"][0]["key"], &listed["freezes"][1]), (&json!("5"), &Value::Null));
    gateway.cli("freezes lift --bot 123456").await.unwrap();
    gateway.restart().await;
    assert_eq!(send_text(&gateway.url, 5).await.status, 200);
}
