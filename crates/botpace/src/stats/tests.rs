use botpace_core::Lane;
use botpace_profile::{Fields, Profile};
use http::{Request, Response};

use super::*;

/// Shows a watch calls at chosen seconds, and what came back.
struct Stage {
    stats: Arc<Stats>,
    profile: Profile,
}

impl Stage {
    fn on(platform: &str) -> Self {
        let layer = botpace_platforms::find(platform).unwrap().document().layer().unwrap();
        Self { stats: Stats::new().unwrap().into(), profile: Profile::load(&[layer]).unwrap() }
    }

    fn call(&self, line: &str, second: u64, lane: Lane, (status, wait): (u16, u32)) {
        let (method, target) = line.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(target).header("authorization", "Bot a");
        let (head, ()) = request.body(()).unwrap().into_parts();
        let response = Response::builder().status(status).header("retry-after", wait);
        let call = self.profile.classify(&head, &Fields::default()).unwrap();
        let body = if status == 200 { r#"{"ok":true,"id":"1","data":{"id":1}}"# } else { "" };
        let response = response.body(()).unwrap().into_parts().0;
        let outcome = &call.outcome(&response, body.as_bytes(), false);
        let fate =
            Fate::Attempted { outcome, status: status.try_into().ok(), took: Duration::ZERO };
        let (mut event, charges) = (CallEvent::new(&call, &head, fate, at(second)), call.charges());
        (event.lane, event.charges) = (lane, &charges);
        self.stats.watcher(&self.profile).see(&event);
    }

    fn send(&self, chat: i64, second: u64, answer: (u16, u32)) {
        self.call(&format!("GET /bot1:a/sendMessage?chat_id={chat}"), second, Lane::Normal, answer);
    }

    fn bot(&self, second: u64) -> BotView {
        self.stats.bots(at(second)).remove(0)
    }
}

const OK: (u16, u32) = (200, 0);

fn at(second: u64) -> Time {
    Time::EPOCH + Duration::from_secs(1_800_000_000 + second)
}

#[test]
fn a_rising_average_names_the_limit_and_dies_down_again() {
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
        assert!(
            bot.verdict.contains(&format!("is rising: the limit `{limit}`")),
            "{}",
            bot.verdict
        );
        assert_eq!(stage.bot(400).health, Health::Recovering);
        assert_eq!(
            (stage.bot(600).health, stage.bot(600).retry_after_average),
            (Health::Healthy, 0.0)
        );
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
    let watcher = stage.stats.watcher(&stage.profile);
    (0..99_990).for_each(|_| watcher.see(&event));
    assert!(stage.bot(1).advice.is_empty());

    event.lane = Lane::Reply;
    (0..10).for_each(|_| watcher.see(&event));
    assert!(matches!(&stage.bot(1).advice[..], [only] if only.contains("shares this token")));
    watcher.see(&event);
    assert!(stage.bot(1).advice[1].contains("100,000") && stage.bot(25 * 3_600).advice.is_empty());
}

#[test]
fn forged_tokens_and_a_broadcast_push_out_neither_a_bot_nor_its_busiest_chat() {
    let stage = Stage::on("telegram");
    for n in 1..=3_000 {
        stage.call(&format!("GET /bot{n}:forged/no{n}?chat_id=1"), 0, Lane::Normal, (401, 0));
        stage.send(if n % 20 == 0 { -7 } else { n }, 0, OK);
    }
    assert_eq!((stage.stats.bots(at(1)).len(), stage.stats.log().len()), (1, 500));
    let chats = stage.stats.chats(at(1));
    assert!(chats.len() == 1 && chats[0].chat == "-7" && chats[0].calls == 150);
}
