//! When a job starts, and when each of its rows is due.

use std::time::Duration;

use botpace_profile::{Posting, Span};
use humantime::format_duration;

use super::rows::{Chats, Place};
use crate::error::{Result, invalid};
use crate::moment::Moment;
use crate::order::span;
use crate::records::Recurrence;
use crate::{Order, calendar};

pub(crate) const DEFAULT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const DEFAULT_LATENESS: Duration = Duration::from_secs(60 * 60);
/// Closer posts begin to eat a channel's limit.
const SHORTEST_STEP: Duration = Duration::from_secs(60);
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct Timing {
    pub(super) start: Moment,
    pub(super) start_by: Option<Moment>,
    pub(super) lifetime: Duration,
    pub(super) step: Duration,
    pub(super) recurrence: Option<Recurrence>,
    spread: Duration,
    /// How long after its slot a row may still go.
    grace: Duration,
}

impl Timing {
    pub(super) fn of(order: &Order, posting: Posting<'_>, now: Moment) -> Result<Self> {
        let lateness = span("lateness", order.lateness.as_ref())?.unwrap_or(DEFAULT_LATENESS);
        let lifetime = span("lifetime", order.lifetime.as_ref())?.unwrap_or(DEFAULT_LIFETIME);
        let step = span("step", order.step.as_ref())?;
        let spread = span("spread", order.spread.as_ref())?;
        let offset = span("random offset", order.random_offset.as_ref())?;
        let zone_name = order.zone.as_deref().unwrap_or("UTC");
        let zone = calendar::zone(zone_name)?;
        if step.is_some() && spread.is_some() {
            return invalid("give a step or a spread, not both");
        } else if lateness.min(lifetime) < SHORTEST_LIFE {
            return invalid("a lateness or a lifetime is at least 1s, or nothing could be sent");
        } else if offset.is_some() && order.cron.is_none() {
            return invalid("a random offset needs a cron schedule");
        }

        let (start, recurrence) = match (&order.at, &order.cron) {
            (Some(_), Some(_)) => return invalid("give a time or a cron schedule, not both"),
            (Some(at), None) => (calendar::moment(at, &zone, now)?, None),
            (None, Some(cron)) => {
                let random_offset = offset.unwrap_or(posting.random_offset());
                let (cron, zone) = (cron.clone(), zone_name.to_owned());
                let mut it =
                    Recurrence { cron, zone, random_offset, lateness, ..Default::default() };
                it.advance(now)?;
                (it.next_run, Some(it))
            }
            (None, None) => (now, None),
        };
        if start + lateness <= now {
            let (start, lateness) = (start.text(), format_duration(lateness));
            return invalid(format!(
                "{start} is past by more than the lateness limit of {lateness}"
            ));
        }
        let has_slots = order.has_posts() && step.or(spread).is_some();
        let has_set_time = order.at.is_some() || order.lateness.is_some();
        Ok(Self {
            start: start.max(now),
            // With slots, each post expires by itself, so the job as a whole has no deadline.
            start_by: (has_set_time && !has_slots && recurrence.is_none())
                .then(|| start + lateness),
            lifetime,
            step: step.unwrap_or_default(),
            recurrence,
            spread: spread.unwrap_or_default(),
            grace: if has_slots { lifetime.min(lateness) } else { lifetime },
        })
    }

    /// Checks the slots against the chat with the most posts. A spread gets the step that it
    /// implies.
    pub(super) fn fit(&mut self, order: &Order, most_posts: u32) -> Result<()> {
        let step = if order.spread.is_some() { self.spread / most_posts.max(1) } else { self.step };
        let is_smoothed = order.step.is_some() || order.spread.is_some() && most_posts > 1;
        if is_smoothed && step < SHORTEST_STEP && !order.allow_short_step {
            return invalid(format!(
                "a chat's posts would be {:.0} s apart, and under a minute they begin to eat its \
                 limit: give them more time, or allow a short step (--allow-short-step)",
                step.as_secs_f64()
            ));
        } else if step.saturating_mul(most_posts) > Span::LONGEST {
            return invalid("at this step the last post would be more than a year away");
        }
        // Posts that have fallen behind their slots catch up, but not in a burst.
        if is_smoothed {
            self.step = if order.step.is_some() { step } else { step.min(SHORTEST_STEP) };
        }
        Ok(())
    }

    /// When a row is due, and when it expires. Under a spread the chats take turns.
    pub(super) fn slot(&self, place: Place, chats: &Chats) -> (Moment, Moment) {
        let offset = if self.spread.is_zero() {
            self.step.saturating_mul(place.post)
        } else {
            let turn = f64::from(place.post) + f64::from(place.chat) / f64::from(chats.count());
            self.spread.mul_f64(turn / f64::from(chats.posts_to(place.chat)))
        };
        (self.start + offset, self.start + offset + self.grace)
    }
}
