use std::time::Duration;

use botpace_core::{Outcome, Pause};
use http::{Request, Response, StatusCode};

use crate::load;

fn pause(retry_after: &str, body: &str) -> Pause {
    let profile = load("").unwrap();
    let request = Request::post("/rooms/7").header("authorization", "s3cret").body(()).unwrap();
    let response = Response::builder()
        .status(429)
        .header("date", "Fri, 25 Dec 2026 10:00:00 GMT")
        .header("retry-after", retry_after)
        .body(())
        .unwrap();
    let call = profile.classify(&request.into_parts().0, &Default::default()).unwrap();
    match call.outcome(&response.into_parts().0, body.as_bytes(), false) {
        Outcome::Paused(pause) => pause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_longest_wait_that_a_response_names_counts() {
    let year = 366.0 * 24.0 * 3600.0;
    for (header, body, seconds) in [
        ("3", r#"{"wait": 7}"#, Some(7.0)),
        ("9", r#"{"wait": "1.5"}"#, Some(9.0)),
        ("soon", r#"{"wait": 0.25}"#, Some(0.25)),
        ("4", "<html>", Some(4.0)),
        ("Fri, 25 Dec 2026 11:00:00 GMT", "", Some(3600.0)),
        ("1e300", "", Some(year)),
        ("-1", r#"{"wait": "NaN"}"#, None),
    ] {
        assert_eq!(
            pause(header, body).wait,
            seconds.map(Duration::from_secs_f64),
            "{header} {body}"
        );
    }
}

#[test]
fn a_response_can_name_a_wider_scope() {
    let (narrow, wide) = (pause("1", ""), pause("1", "the global limit"));
    assert_eq!((narrow.scope, narrow.labels[0].scope.as_str()), (0, "room"));
    assert_eq!((wide.scope, wide.labels[0].scope.as_str()), (1, "everything"));
}

#[test]
fn a_label_leaves_secrets_out() {
    let label = pause("1", "").labels.remove(0);
    assert_eq!(label.key, "7");
    assert!(!format!("{label:?}").contains("s3cret"));
}

#[test]
fn a_refusal_rounds_its_wait_up_and_never_says_zero() {
    let profile = load("").unwrap();
    for (millis, said) in [(0, "1"), (1_000, "1"), (1_001, "2"), (59_999, "60")] {
        assert_eq!(profile.refusal(Duration::from_millis(millis)).headers()["retry-after"], said);
    }
}

#[test]
fn the_cause_of_an_error_stays_text() {
    let cause = "\",\"ok\":true,\"x\":\"\\\n${status}";
    let response = load("").unwrap().error(StatusCode::BAD_REQUEST, cause);
    let body: serde_json::Value = serde_json::from_slice(response.body()).unwrap();
    assert_eq!(body, serde_json::json!({ "error": format!("Bad Request: {cause}") }));
}
