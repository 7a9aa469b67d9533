//! A call that need not wait runs in its caller's task, and gets its own only if that one goes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use botpace_tower::{
    Options, Pace, PaceLayer, Pacer, Relay, Replay, Transport, Undelivered, WriteCheck,
};
use bytes::Bytes;
use http::{Request, Response};
use tokio::runtime::{Builder, Handle};
use tokio::time::{sleep, timeout};
use tower::Layer;

use super::rig::seconds;

/// A platform that takes a second to answer, and counts its answers.
#[derive(Clone, Default)]
struct Slow(Arc<AtomicUsize>);

impl Transport for Slow {
    async fn send(
        &mut self,
        _: Request<Replay>,
        _: &str,
        _: WriteCheck,
    ) -> Result<Response<Relay>, Undelivered> {
        sleep(seconds(1.0)).await;
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(Response::new(Bytes::from_static(br#"{"ok":true,"result":{}}"#).into()))
    }
}

fn paced(platform: &Slow) -> Pace<Slow> {
    PaceLayer::new(Pacer::new(), crate::profile("telegram", "")).layer(platform.clone())
}

fn send(pace: &Pace<Slow>) -> impl Future<Output = Response<Relay>> + use<> {
    let request = Request::get("/bot1:a/sendMessage?chat_id=7").body(String::new()).unwrap();
    pace.respond(request, Options::default())
}

fn tasks() -> usize {
    Handle::current().metrics().num_alive_tasks()
}

#[tokio::test(start_paused = true)]
async fn a_call_in_flight_has_no_task_of_its_own() {
    let pace = paced(&Slow::default());
    let (before, mut call) = (tasks(), Box::pin(send(&pace)));

    assert!(timeout(seconds(0.5), &mut call).await.is_err());
    assert_eq!(tasks(), before);

    let response = call.await;
    assert_eq!(response.status(), 200);
    assert_eq!(response.headers()["botpace-waited-ms"], "0");
    assert_eq!(tasks(), before);
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_caller_hangs_up_in_flight_finishes_in_a_task() {
    let platform = Slow::default();
    let pace = paced(&platform);
    let before = tasks();

    assert!(timeout(seconds(0.5), send(&pace)).await.is_err());
    assert_eq!(tasks(), before + 1);

    sleep(seconds(1.0)).await;
    assert_eq!((platform.0.load(Ordering::Relaxed), tasks()), (1, before));
}

#[test]
fn a_call_in_flight_finishes_although_its_future_is_dropped_outside_the_runtime() {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let platform = Slow::default();
    let pace = runtime.block_on(async { paced(&platform) });
    let mut call = Box::pin(send(&pace));

    assert!(runtime.block_on(async { timeout(seconds(0.5), &mut call).await }).is_err());
    drop(call);

    runtime.block_on(async { sleep(seconds(1.0)).await });
    assert_eq!(platform.0.load(Ordering::Relaxed), 1);
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_never_polled_sends_nothing_and_does_not_delay_closing() {
    let (pacer, platform) = (Pacer::new(), Slow::default());
    let pace =
        PaceLayer::new(pacer.clone(), crate::profile("telegram", "")).layer(platform.clone());
    let (before, kept) = (tasks(), send(&pace));

    drop(send(&pace));
    assert_eq!(tasks(), before);

    timeout(seconds(5.0), pacer.close()).await.unwrap();
    assert_eq!(kept.await.status(), 429);
    assert_eq!(platform.0.load(Ordering::Relaxed), 0);
}
