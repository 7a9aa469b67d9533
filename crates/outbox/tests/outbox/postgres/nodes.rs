//! Several nodes on one database, in real time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use botpace_outbox::storage::{Lease, LeaseStatus, Sharing, Storage, Stored, Tables};
use botpace_outbox::{Error, JobId, Kind, Repeat};
use botpace_store::{NodeMode, OpenError};
use futures_util::future::join_all;
use http::Request;
use parking_lot::Mutex;
use serde_json::json;

use super::rig::*;
use super::server::Postgres;
use super::{connect, off_the_runtime};

type Hook = Arc<dyn Fn() -> Stored<()> + Send + Sync>;

/// A node's storage, with something that happens after each commit, and before each renewal.
struct Hooked<T: ?Sized>(Box<T>, Hook, Hook);

impl Storage for Hooked<dyn Storage> {
    fn transact(&mut self, work: &mut dyn FnMut(&mut dyn Tables) -> Stored<()>) -> Stored<()> {
        self.0.transact(work).and_then(|()| self.1())
    }

    fn sharing(&self) -> Option<Sharing> {
        let lease = Hooked(self.0.sharing()?.lease, self.1.clone(), self.2.clone());
        Some(Sharing { connections: Vec::new(), lease: Box::new(lease) })
    }
}

impl Lease for Hooked<dyn Lease> {
    fn renew(&mut self) -> Stored<LeaseStatus> {
        self.2().and_then(|()| self.0.renew())
    }

    fn take_over(&mut self) -> Stored<()> {
        self.0.take_over()
    }

    fn stirred(&mut self) -> Stored<Vec<JobId>> {
        self.0.stirred()
    }

    fn leave(&mut self) -> Stored<()> {
        self.0.leave()
    }
}

/// Another node in the same world as `rig`.
async fn node(rig: &Rig) -> Rig {
    rig.beside(connect(&rig.database().0, NodeMode::Several).unwrap()).await.unwrap()
}

async fn hooked(rig: &Rig, after_commit: Hook, before_renewal: Hook) -> Rig {
    let storage: Box<dyn Storage> =
        Box::new(connect(&rig.database().0, NodeMode::Several).unwrap());
    rig.beside(Hooked(storage, after_commit, before_renewal)).await.unwrap()
}

/// A rig that only watches.
async fn world() -> Rig {
    let rig = Rig::new().await;
    rig.outbox.close().await;
    rig.database().0.sql("DELETE FROM botpace.nodes");
    rig
}

async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !happened().await {
        assert!(started.elapsed() < Duration::from_secs(90));
        wait(0.05).await;
    }
}

#[test]
fn nodes_that_start_together_migrate_once_and_a_newer_format_is_refused() {
    let mut server = Postgres::start();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| connect(&server, NodeMode::Several).unwrap()));
    });
    assert_eq!(server.sql("SELECT * FROM botpace.format ORDER BY 1"), "1\n2");

    server.sql("INSERT INTO botpace.format VALUES (999)");
    assert!(matches!(connect(&server, NodeMode::Several), Err(OpenError::TooNew(999))));
    server.stop();
    assert!(matches!(connect(&server, NodeMode::Several), Err(OpenError::Unreadable(_))));
}

#[test]
fn a_connection_that_died_while_idle_fails_no_transaction() {
    let mut server = Postgres::start();
    let mut storage = connect(&server, NodeMode::Alone).unwrap();
    server.stop();
    server.start_again();
    storage.transact(&mut |tables| tables.setting("a", "b").map(drop)).unwrap();
    assert_eq!(server.sql("SELECT * FROM botpace.settings"), "a|b");
}

#[tokio::test]
async fn a_chat_keeps_its_order_whichever_node_takes_a_call_and_through_a_handover() {
    let rig = world().await;
    let nodes = [node(&rig).await, node(&rig).await, node(&rig).await];
    let mut job = 0;
    for place in 0..9 {
        let call = json!({ "chat_id": 7, "text": place.to_string() });
        job = nodes[place % 3].queue("sendMessage", call, |_| {}).await.job;
    }
    for (leaving, after) in nodes.iter().zip([2, 4]) {
        until(async || rig.arrivals().len() >= after).await;
        leaving.outbox.close().await;
    }
    assert_eq!(ended(&nodes[2].until_still(job).await), [9, 0, 0, 0, 0]);
    assert_eq!(rig.texts(), Vec::from_iter((0..9).map(|place| place.to_string())));
}

#[tokio::test]
async fn one_key_makes_one_job_and_one_call_on_nodes_that_race() {
    let rig = world().await;
    let nodes = [node(&rig).await, node(&rig).await, node(&rig).await];
    let jobs = join_all(nodes.iter().map(async |node| {
        let mut order = submission(json!({ "at": "2028-01-01 09:00" }), &chats(3_000));
        order.repeat = Repeat::ByKey("once".to_owned());
        node.try_submit(order).await.unwrap().job.id
    }));
    let jobs = jobs.await;
    assert!(jobs.iter().all(|id| *id == jobs[0]), "{jobs:?}");

    let calls = join_all(nodes.iter().cycle().zip(0..30).map(async |(node, place)| {
        let chat = place / 3 + 1;
        let request = Request::post(format!("/bot{TOKEN}/sendMessage"))
            .header("content-type", "application/json")
            .header("idempotency-key", chat);
        let body = json!({ "chat_id": chat, "text": "a" }).to_string();
        node.enqueue("telegram", request.body(body.into()).unwrap(), |_| {}).await.unwrap().job
    }));
    assert_eq!(ended(&rig.until_still(calls.await[0]).await), [10, 0, 0, 0, 0]);
    assert_eq!(rig.database().0.sql("SELECT count(*) FROM botpace.jobs"), "2");
    assert_eq!((rig.arrivals().len(), rig.most_copies()), (10, 1));
}

#[tokio::test]
async fn a_scheduled_run_fires_once() {
    let rig = world().await;
    let nodes = [node(&rig).await, node(&rig).await, node(&rig).await];
    let id = nodes[0].submit(json!({ "cron": "*/3 * * * * *" }), "1\n").await;
    for (leaving, after) in nodes.iter().zip([1, 2, 3]) {
        until(async || rig.arrivals().len() >= after).await;
        leaving.outbox.close().await;
    }
    let mut runs = rig.outbox.list(JobId::MAX, false, 99).await.unwrap();
    runs.retain(|job| job.kind == Kind::Send && job.parent == Some(id));
    assert!(runs.windows(2).all(|pair| pair[0].starts_at > pair[1].starts_at), "{runs:?}");
    let sent: u64 = runs.iter().map(|run| run.counts.sent).sum();
    assert_eq!(sent, rig.arrivals().len() as u64);
}

#[tokio::test]
async fn another_node_pauses_and_resumes_a_job_at_once() {
    let rig = world().await;
    let (holder, other) = (node(&rig).await, node(&rig).await);
    let id = holder.submit(json!({}), &chats(90)).await;
    until(async || !rig.arrivals().is_empty()).await;
    other.outbox.pause(id).await.unwrap();
    wait(1.0).await;
    let (before, resumed) = (rig.arrivals().len(), rig.now());
    other.outbox.resume(id).await.unwrap();
    assert_eq!((ended(&other.until_still(id).await), rig.most_copies()), ([90, 0, 0, 0, 0], 1));
    // Unprompted, its holder would look again after half a minute.
    assert!(rig.arrivals()[before].at < resumed + 10.0);
}

/// The worst moment to stand still: it is committed that a call is leaving, and it has not left.
#[tokio::test]
async fn a_node_that_stood_still_sends_nothing_on_the_lease_that_it_lost() {
    let rig = world().await;
    let (is_still, (wake, woken)) = (Arc::<AtomicBool>::default(), mpsc::channel::<()>());
    let (world, still, woken) = (node(&rig).await, is_still.clone(), Mutex::new(woken));
    world.outbox.close().await;
    let after_commit = Arc::new(move || {
        let flying = "SELECT count(*) FROM botpace.items WHERE stage = 3";
        if world.database().0.sql(flying) != "0" && !still.swap(true, Ordering::SeqCst) {
            _ = woken.lock().recv();
        }
        Ok(())
    });
    let still = is_still.clone();
    let before_renewal =
        Arc::new(move || if still.load(Ordering::SeqCst) { Err("still".into()) } else { Ok(()) });
    let sleeper = hooked(&rig, after_commit, before_renewal).await;
    let order = json!({ "text": "{{ text }}", "posts": true });
    let id = sleeper.submit(order, "id,text\n1,a\n1,b\n1,c\n").await;
    until(async || is_still.load(Ordering::SeqCst)).await;

    let taker = node(&rig).await;
    assert_eq!(ended(&taker.until_still(id).await), [2, 0, 1, 0, 0]);
    drop(wake);
    sleeper.outbox.close().await;
    assert_eq!(rig.texts(), ["b", "c"]);
    assert_eq!(ended(&taker.outbox.show(id).await.unwrap()), [2, 0, 1, 0, 0]);
}

#[tokio::test]
async fn a_node_whose_lease_ends_while_it_connects_does_not_send() {
    let rig = world().await;
    let is_cut_off = Arc::<AtomicBool>::default();
    let flag = is_cut_off.clone();
    let renew = move || if flag.load(Ordering::SeqCst) { Err("cut off".into()) } else { Ok(()) };
    let slow = hooked(&rig, Arc::new(|| Ok(())), Arc::new(renew)).await;
    rig.connect_slowly(12.0);
    slow.submit(json!({}), "1\n").await;
    let flying = "SELECT count(*) FROM botpace.items WHERE stage = 3";
    until(async || rig.database().0.sql(flying) == "1").await;
    is_cut_off.store(true, Ordering::SeqCst);
    wait(13.0).await;
    assert!(rig.arrivals().is_empty());
}

#[tokio::test]
async fn a_dead_nodes_queue_is_taken_over_while_calls_pour_into_it() {
    let rig = world().await;
    let is_dead = Arc::<AtomicBool>::default();
    let dead = is_dead.clone();
    let die =
        Arc::new(move || if dead.load(Ordering::SeqCst) { Err("dead".into()) } else { Ok(()) });
    let first = hooked(&rig, die.clone(), die).await;
    let call = |chat: usize| json!({ "chat_id": chat, "text": "a" });
    join_all((1..=60).map(|chat| first.queue("sendMessage", call(chat), |_| {}))).await;
    until(async || !rig.arrivals().is_empty()).await;
    is_dead.store(true, Ordering::SeqCst);

    let (second, died) = (node(&rig).await, rig.now());
    join_all((1..=8).map(async |caller| {
        for chat in caller * 1_000_000.. {
            second.queue("sendMessage", call(chat), |_| {}).await;
            if rig.arrivals().last().is_some_and(|it| it.at > died + 5.0) {
                break;
            }
            assert!(rig.now() < died + 40.0, "nobody took the queue");
        }
    }))
    .await;
    assert_eq!(rig.most_copies(), 1);
}

#[tokio::test]
async fn a_node_that_stands_still_in_a_transaction_loses_its_locks() {
    let rig = world().await;
    let id = rig.submit(json!({ "at": "2028-01-01 09:00" }), "1\n").await;
    let [mut still, mut other] =
        [(); 2].map(|()| connect(&rig.database().0, NodeMode::Several).unwrap());
    let mut has_got_it = false;
    let commit = off_the_runtime(|| {
        still.transact(&mut |tables| {
            tables.job(id)?;
            has_got_it = other.transact(&mut |tables| tables.job(id).map(drop)).is_ok();
            Ok(())
        })
    });
    assert!(has_got_it && commit.is_err());
}

#[tokio::test]
async fn an_upload_whose_commit_is_in_doubt_is_not_acknowledged_and_another_node_can_send_it() {
    let rig = world().await;
    let (world, has_failed) = (node(&rig).await, AtomicBool::new(false));
    world.outbox.close().await;
    let after_commit = Arc::new(move || {
        let is_stored = world.database().0.sql("SELECT count(*) FROM botpace.items") != "0";
        let is_lost = is_stored && !has_failed.swap(true, Ordering::SeqCst);
        if is_lost { Err("the connection broke".into()) } else { Ok(()) }
    });
    let first = hooked(&rig, after_commit, Arc::new(|| Ok(()))).await;
    first.outbox.close().await;
    let (part, photo) = ("--cut\r\nContent-Disposition: form-data; name", "jpg".repeat(400_000));
    let body = format!(
        "{part}=\"chat_id\"\r\n\r\n7\r\n{part}=\"photo\"; filename=\"a.jpg\"\r\n\r\n{photo}\r\n--cut--\r\n"
    );
    let request = Request::post(format!("/bot{TOKEN}/sendPhoto"))
        .header("content-type", "multipart/form-data; boundary=cut");
    let refusal = first.enqueue("telegram", request.body(body.into()).unwrap(), |_| {}).await;
    assert_eq!(refusal.unwrap_err(), Error::Storage("the connection broke".to_owned()));

    assert_eq!(ended(&node(&rig).await.until_still(1).await), [1, 0, 0, 0, 0]);
    assert!(rig.arrivals()[0].files == [photo]);
}

#[tokio::test]
async fn a_node_with_budgets_of_its_own_runs_beside_no_other() {
    let rig = world().await;
    let join = async |mode| rig.beside(connect(&rig.database().0, mode).unwrap()).await;
    for (first, second) in
        [(NodeMode::Alone, NodeMode::Several), (NodeMode::Several, NodeMode::Alone)]
    {
        let first = join(first).await.unwrap();
        assert_eq!(join(second).await.err(), Some(Error::NotAlone));
        first.outbox.close().await;
    }
}
