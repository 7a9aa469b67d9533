use serde_json::json;

use super::rig::*;

fn flagged(rig: &Rig) -> Vec<Arrival> {
    rig.arrivals().into_iter().filter(|it| it.get("allow_paid_broadcast") == "true").collect()
}

#[tokio::test(start_paused = true)]
async fn a_paid_job_pays_only_above_the_free_rate_and_as_estimated() {
    let rig = Rig::new().await;
    let submitted =
        rig.try_submit(submission(json!({ "paid_stars": 5_000 }), &chats(6_000))).await.unwrap();
    let (job, survey) = (rig.until_still(submitted.job.id).await, submitted.survey.unwrap());
    let (arrivals, paid) = (rig.arrivals(), flagged(&rig).len());
    assert_eq!((ended(&job), job.stars_spent), ([6_000, 0, 0, 0, 0], Some(paid as f64 / 10.0)));
    assert!((950..=1_000).contains(&busiest(&arrivals, 1.0)));
    assert!((survey.estimated_stars.unwrap() / job.stars_spent.unwrap() - 1.0).abs() < 0.01);
    assert!(survey.reminder.unwrap().contains("@BotFather"));
    let free: Vec<_> =
        arrivals.into_iter().filter(|it| it.get("allow_paid_broadcast").is_empty()).collect();
    assert!(free.len() > 150 && busiest(&free, 1.0) <= 30);
}

#[tokio::test(start_paused = true)]
async fn unknown_sends_count_refused_ones_do_not_and_at_the_cap_it_goes_on_for_free() {
    let mut rig = Rig::scripted(|it, _| match it.chat.chars().last() {
        Some('0') => error(403, "Forbidden"),
        Some('5') => error(502, "Bad Gateway"),
        _ => None,
    })
    .await;
    let id = rig.submit(json!({ "paid_stars": 100 }), &chats(2_000)).await;
    wait(0.5).await;
    rig.crash(2.0).await;
    let job = rig.until_still(id).await;
    let (paid, [sent, failed, unknown, ..]) = (flagged(&rig), ended(&job));
    let chargeable = paid.iter().filter(|it| !it.chat.ends_with('0')).count();
    assert!(
        (980..=1_000).contains(&chargeable) && job.stars_spent == Some(100.0),
        "{chargeable} {job:?}"
    );
    assert!(sent + failed + unknown == 2_000 && unknown >= 200 && rig.most_copies() == 1);
    let after: Vec<_> =
        rig.arrivals().into_iter().filter(|it| it.at > paid.last().unwrap().at).collect();
    assert!(after.len() > 700 && busiest(&after, 1.0) == 30);
}
