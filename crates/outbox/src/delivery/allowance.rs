//! How many calls all the jobs of one bot have waiting or in flight, together.
//!
//! Without a common bound, enough jobs would fill the bot's queue and lock out its live calls. So
//! each call first takes an [`AllowancePlace`] here, and the jobs take turns for them. Each lane
//! has its own allowance, so that an urgent job does not wait behind a newsletter.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use botpace_core::Lane;
use botpace_tower::Sender;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};

use super::throttle::{NARROWEST, Throttle, WIDEST};
use super::verdict::Verdict;
use crate::records::Job;

/// The allowances that are in use, by [`Job::queue_key`]: one for each bot and lane.
#[derive(Debug, Default)]
pub(crate) struct Allowances(Mutex<HashMap<i64, Weak<Allowance>>>);

#[derive(Debug)]
pub(super) struct Allowance {
    /// Held by the call that is next to get a place. Tokio's mutex is first come, first served.
    head_of_line: tokio::sync::Mutex<()>,
    waiting: AtomicUsize,
    window: Mutex<Window>,
    freed: Notify,
    /// A few places outside the window, for calls that wait long. A pause on one method of the bot
    /// would otherwise fill the window and stop the jobs that use another.
    long_waits: Arc<Semaphore>,
}

#[derive(Debug, Default)]
struct Window {
    throttle: Throttle,
    max_places: usize,
    /// Each place that is taken, and when its call was sent.
    places: HashMap<u64, Option<Instant>>,
    last_place: u64,
    last_outage: Option<Instant>,
}

/// One call's share of an allowance. Dropping it gives it to the next call.
pub(super) struct AllowancePlace {
    allowance: Arc<Allowance>,
    id: u64,
    _long_wait: Option<OwnedSemaphorePermit>,
    /// Whether the platform was out of reach while the call waited for this place.
    pub(super) follows_outage: bool,
}

/// Counts a call as waiting until it is dropped.
struct Waiting<'a>(&'a AtomicUsize);

impl Allowances {
    pub(super) fn of(&self, job: &Job, sender: &Sender) -> Arc<Allowance> {
        let (mut all, key) = (self.0.lock(), job.queue_key());
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            // The three lanes together leave a fifth of the bot's cap to its live calls.
            let fifths = if Lane::from(job.lane) == Lane::Bulk { 2 } else { 1 };
            let allowance = Arc::new(Allowance::new(sender.calls_per_bot() / 5 * fifths));
            if all.len() == all.capacity() {
                all.retain(|_, allowance| allowance.strong_count() > 0);
            }
            all.insert(key, Arc::downgrade(&allowance));
            allowance
        })
    }
}

impl Allowance {
    fn new(most: usize) -> Self {
        let long_waits = (most / 4).clamp(1, NARROWEST);
        let max_places = most.saturating_sub(long_waits).clamp(1, WIDEST);
        Self {
            head_of_line: Default::default(),
            waiting: AtomicUsize::new(0),
            window: Mutex::new(Window { max_places, ..Window::default() }),
            freed: Notify::new(),
            long_waits: Arc::new(Semaphore::new(long_waits)),
        }
    }

    /// How many items a job that has had no answer lately may claim. When many calls wait, a job
    /// claims only one item: that is enough to keep it in line, and more would only take memory.
    pub(super) fn min_claims(&self) -> usize {
        NARROWEST.saturating_sub(self.waiting.load(Ordering::Relaxed) / NARROWEST).max(1)
    }

    /// Waits for a place. `turn` belongs to the call's job and lets one of its calls queue at a
    /// time, which makes the jobs alternate.
    pub(super) async fn place(self: &Arc<Self>, turn: &tokio::sync::Mutex<()>) -> AllowancePlace {
        let (started, _waiting) = (Instant::now(), Waiting::new(&self.waiting));
        let (_turn, _head) = (turn.lock().await, self.head_of_line.lock().await);
        loop {
            let wake = {
                let (window, now) = (&mut *self.window.lock(), Instant::now());
                let out = window.places.values().copied();
                if window.places.len() < window.max_places
                    && window.throttle.room(out.clone(), NARROWEST, now) > 0
                {
                    window.last_place += 1;
                    window.places.insert(window.last_place, None);
                    return AllowancePlace {
                        allowance: self.clone(),
                        id: window.last_place,
                        _long_wait: None,
                        follows_outage: window.throttle.is_in_outage()
                            || window.last_outage.is_some_and(|at| at > started),
                    };
                }
                window.throttle.next_change(out, now)
            };
            tokio::select! {
                () = self.freed.notified() => {}
                () = sleep_until(wake.unwrap_or(started)), if wake.is_some() => {}
            }
        }
    }

    /// Waits for a place in which a call may wait for minutes.
    pub(super) async fn place_for_long_wait(self: &Arc<Self>) -> AllowancePlace {
        let _waiting = Waiting::new(&self.waiting);
        let permit = self.long_waits.clone().acquire_owned().await.ok();
        AllowancePlace { allowance: self.clone(), id: 0, _long_wait: permit, follows_outage: false }
    }
}

impl AllowancePlace {
    pub(super) fn note_sent(&self) {
        let mut window = self.allowance.window.lock();
        window.places.entry(self.id).and_modify(|sent| *sent = Some(Instant::now()));
        self.allowance.freed.notify_one();
    }

    /// `is_repeated` tells whether a call that ends in doubt is sent again.
    pub(super) fn note_verdict(&self, verdict: &Verdict, took: Duration, is_repeated: bool) {
        // What one job's own call brings on is no reason to hold back the others.
        if !matches!(verdict, Verdict::Doubt { may_recur: true, .. }) {
            let (window, now) = (&mut *self.allowance.window.lock(), Instant::now());
            if window.throttle.is_in_outage() {
                window.last_outage = Some(now);
            }
            window.throttle.note(verdict, Some(took), is_repeated, now);
        }
    }
}

impl Drop for AllowancePlace {
    fn drop(&mut self) {
        self.allowance.window.lock().places.remove(&self.id);
        self.allowance.freed.notify_one();
    }
}

impl<'a> Waiting<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
