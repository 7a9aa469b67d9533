use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::{Fields, Profile};
use http::{Request, Response};

use super::*;

/// Shows a watcher calls at chosen seconds, and what came back.
pub(crate) struct Stage {
    pub(crate) stats: Arc<Stats>,
    profile: Arc<Profile>,
}

impl Stage {
    pub(crate) fn on(platform: &str) -> Self {
        let layer = botpace_platforms::find(platform).unwrap().document().layer().unwrap();
        Self {
            stats: Stats::new(Role::Gateway).unwrap().into(),
            profile: Profile::load(&[layer]).unwrap().into(),
        }
    }

    pub(crate) fn call(&self, line: &str, second: u64, lane: Lane, (status, wait): (u16, u32)) {
        let (method, target) = line.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(target).header("authorization", "Bot a");
        let (head, ()) = request.body(()).unwrap().into_parts();
        let response = Response::builder().status(status).header("retry-after", wait);
        let call = self.profile.classify(&head, &Fields::default()).unwrap();
        let body = match status {
            200 => r#"{"ok":true,"id":"1","data":{"id":1}}"#,
            400..=403 => r#"{"ok":false,"description":"No"}"#,
            _ => "",
        };
        let response = response.body(()).unwrap().into_parts().0;
        let outcome = &call.outcome(&response, body.as_bytes(), false);
        let fate =
            Fate::Attempted { outcome, status: status.try_into().ok(), took: Duration::ZERO };
        let (mut event, charges) = (CallEvent::new(&call, &head, fate, at(second)), call.charges());
        (event.lane, event.charges) = (lane, &charges);
        event.response = Some((&response.headers, body.as_bytes()));
        self.stats.watcher(&self.profile, None).see(&event);
    }

    fn send(&self, chat: i64, second: u64, answer: (u16, u32)) {
        self.call(&format!("GET /bot1:a/sendMessage?chat_id={chat}"), second, Lane::Normal, answer);
    }

    fn bot(&self, second: u64) -> BotView {
        self.stats.bots(at(second)).remove(0)
    }
}

pub(crate) const OK: (u16, u32) = (200, 0);

pub(crate) fn at(second: u64) -> Time {
    Time::EPOCH + Duration::from_secs(1_800_000_000 + second)
}

#[test]
fn refusals_that_go_on_name_the_limit_and_die_down_again() {
    for (chat_of, wait, limit) in
        [((|n| n) as fn(i64) -> i64, 1, "overall"), (|_| -7, 20, "group"), (|_| 7, 1, "chat")]
    {
        let stage = Stage::on("telegram");
        stage.send(1, 0, OK);
        stage.send(chat_of(1), 10, (429, wait));
        assert_eq!((stage.bot(20).health, stage.bot(20).refusals_per_minute), (Health::Healthy, 1));

        (1..=8).for_each(|n| stage.send(chat_of(n), 30 * n.cast_unsigned(), (429, wait)));
        let bot = stage.bot(250);
        assert_eq!((bot.health, bot.retry_after_average), (Health::Drifting, f64::from(wait)));
        assert!(bot.verdict.contains(&format!("steady: the limit `{limit}`")), "{}", bot.verdict);
        assert_eq!(stage.bot(400).health, Health::Recovering);
        assert_eq!(
            (stage.bot(600).health, stage.bot(600).retry_after_average),
            (Health::Healthy, 0.0)
        );
    }
}

#[test]
fn the_mean_pause_and_its_trend_are_those_that_the_platform_asked_for() {
    for (pauses, mean, trend) in [
        (&[150][..], 150.0, None),
        (&[150, 150, 150], 150.0, Some("steady")),
        (&[200, 160, 140, 100], 150.0, Some("falling")),
        (&[5, 10, 30], 15.0, Some("rising")),
    ] {
        let stage = Stage::on("telegram");
        pauses
            .iter()
            .zip(0..)
            .for_each(|(pause, n)| stage.send(n + 1, n.cast_unsigned() * 50, (429, *pause)));
        let bot = stage.bot(160);
        assert_eq!((bot.mean_retry_after, bot.retry_after_trend.as_deref()), (Some(mean), trend));
        assert_eq!(stage.bot(1_000).mean_retry_after, None);
    }
}

#[test]
fn health_says_whether_messages_get_through_from_the_first_call_on() {
    // An `r` marks a read.
    let cases = [
        ("401", Some("Its last message has failed: the platform refuses its token (401)")),
        ("r401", Some("Its last call has failed: the platform refuses its token")),
        ("502", Some("no usable answer (502)")),
        ("200 401", Some("refuses its token")),
        ("200 r401", Some("refuses its token")),
        ("200 502 502 502 r200", Some("Its last 3 messages have failed")),
        ("200 400 400 200 400 400 200", Some("4 of its last 7 messages have failed")),
        ("403 403 403", Some("refuses the recipient")),
        ("403 r200", None),
        ("200 502", None),
        ("200 403 403 403 403 403", None),
        ("502 502 502 502 200 200 200", None),
        ("401 200", None),
        ("r401 200", None),
        ("r200 r400 r400 r400", None),
    ];
    for (calls, expected) in cases {
        let stage = Stage::on("telegram");
        for (call, second) in calls.split(' ').zip(0..) {
            let (method, status) =
                call.strip_prefix('r').map_or(("sendMessage", call), |it| ("getChat", it));
            stage.call(
                &format!("GET /bot1:a/{method}?chat_id=7"),
                second,
                Lane::Normal,
                (status.parse().unwrap(), 0),
            );
        }
        let bot = stage.bot(10);
        let health = if expected.is_some() { Health::Failing } else { Health::Healthy };
        assert!(
            bot.health == health && bot.verdict.contains(expected.unwrap_or("")),
            "{calls}: {}",
            bot.verdict
        );
        let later = if calls.ends_with("502 r200") { Health::Recovering } else { health };
        assert_eq!(stage.bot(1_800).health, later, "{calls}");
        assert_eq!(stage.stats.bots(at(7_200)).is_empty(), expected.is_some(), "{calls}");
    }
}

#[test]
fn advice_comes_only_with_the_traffic_that_needs_it() {
    let channel = "/api/bot/spaces/s/channels/c/messages";
    let cases = [
        ("telegram", "POST /bot1:a/sendPhoto?chat_id=7", Some("album")),
        ("telegram", "POST /bot1:a/sendPhoto?chat_id={n}", None),
        ("telegram", "POST /bot1:a/sendMessage?chat_id=7", None),
        ("telegram", "POST /bot1:a/setMessageReaction?chat_id=7", Some("Reactions")),
        ("pachca", "GET /api/shared/v1/messages?chat_id=7", Some("polled")),
        ("pachca", "GET /api/shared/v1/messages?chat_id=7&cursor={n}", None),
        ("pachca", "POST /api/shared/v1/messages/{n}/reactions", Some("Reactions")),
        ("reasonspace", &format!("GET {channel}"), Some("polled")),
        ("reasonspace", &format!("POST {channel}"), None),
        ("reasonspace", "POST /api/bot/spaces/s/messages/{n}/reactions", Some("Reactions")),
    ];
    for (platform, line, expected) in cases {
        for (gap, expected) in [(1, expected), (600, None)] {
            let stage = Stage::on(platform);
            (1..=40).for_each(|n| {
                stage.call(&line.replace("{n}", &n.to_string()), n * gap, Lane::Normal, OK);
            });
            let advice = stage.bot(40 * gap).advice;
            assert_eq!(advice.len(), usize::from(expected.is_some()), "{line}: {advice:?}");
            assert!(expected.is_none_or(|word| advice[0].contains(word)));
            assert!(stage.bot(40 * gap + 3_601).advice.is_empty());
        }
    }
}

#[test]
fn a_broadcast_beside_replies_and_a_high_volume_get_advice() {
    let stage = Stage::on("telegram");
    let (head, ()) = Request::get("/bot1:a/sendMessage?chat_id=7").body(()).unwrap().into_parts();
    let call = stage.profile.classify(&head, &Fields::default()).unwrap();
    let fate = Fate::Attempted { outcome: &Outcome::Answered, status: None, took: Duration::ZERO };
    let (mut event, charges) = (CallEvent::new(&call, &head, fate, at(0)), call.charges());
    (event.lane, event.charges) = (Lane::Bulk, &charges);
    let watcher = stage.stats.watcher(&stage.profile, None);
    (0..99_990).for_each(|_| watcher.see(&event));
    assert!(stage.bot(1).advice.is_empty());

    event.lane = Lane::Reply;
    (0..10).for_each(|_| watcher.see(&event));
    assert!(matches!(&stage.bot(1).advice[..], [only] if only.contains("shares this token")));
    watcher.see(&event);
    assert!(
        stage.bot(1).advice[1].contains("100,000") && stage.stats.bots(at(25 * 3_600)).is_empty()
    );
}

#[test]
fn forged_tokens_and_a_broadcast_push_out_neither_a_bot_nor_its_busiest_chat() {
    let stage = Stage::on("telegram");
    for n in 1..=3_000 {
        stage.call(&format!("GET /bot{n}:forged/no{n}?chat_id=1"), 0, Lane::Normal, (401, 0));
        stage.send(
            if n % 20 == 0 {
                -7
            } else if n % 301 == 0 {
                -8
            } else {
                n
            },
            0,
            OK,
        );
    }
    let bots = stage.stats.bots(at(1));
    assert_eq!(
        (bots.len(), &*bots[0].names.bot, bots[0].last_minute.attempts),
        (1 + 16 * 64, "1", 3_000)
    );
    assert_eq!(stage.stats.last_minute(at(1)).errors, 3_000);
    let chats = stage.stats.chats(at(1));
    let counts: Vec<_> = chats.iter().map(|it| (it.label(), it.calls)).collect();
    assert_eq!(counts, [("-7", 150), ("-8", 9)]);
}

#[test]
fn among_many_chats_of_two_calls_a_third_call_puts_one_first_with_its_whole_count() {
    let stage = Stage::on("telegram");
    (1..=100).flat_map(|chat| [chat, chat]).chain([90]).for_each(|chat| stage.send(chat, 0, OK));
    let chats = stage.stats.chats(at(1));
    assert_eq!((chats[0].label(), chats[0].view().address.as_deref()), ("90", Some("90")));
    let counts: Vec<_> = chats.iter().map(|it| it.calls).collect();
    assert_eq!(counts, [3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]);
}

#[test]
fn past_the_cap_on_bots_all_are_counted_and_one_in_trouble_is_still_shown() {
    let stage = Stage::on("telegram");
    (1..=20_000).for_each(|n| stage.call(&format!("GET /bot{n}:a/getMe"), 0, Lane::Normal, OK));
    stage.call("GET /bot77777:a/getMe", 0, Lane::Normal, (502, 0));
    let bots = stage.stats.bots(at(1));
    assert_eq!((bots.len(), stage.stats.last_minute(at(1)).attempts), (16_385, 20_001));
    assert!(bots.iter().any(|it| it.names.bot == "77777" && it.health == Health::Failing));
}
