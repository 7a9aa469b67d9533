//! The posts that all jobs have still to send at set times.

use std::ops::{Bound, RangeBounds};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::view::slots_of_items;
use crate::audience::{Audience, tables_of};
use crate::error::Result;
use crate::moment::Moment;
use crate::records::{Item, Job, Phase};
use crate::storage::{ItemFilter, Stage};
use crate::{JobId, Kind, Outbox, Slot};

/// How many rows are read of a job whose rows have times of their own, and of any other, of which
/// only a few can have been moved. The rest are counted into the last post.
const MOST_STAGGERED_ROWS: usize = 2_000;
const MOST_ROWS: usize = 200;
/// How many jobs are read, the earliest first.
const MOST_JOBS: usize = 200;

/// The recipients of one job that get the same post at the same time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct UpcomingPost {
    /// The job.
    #[schema(value_type = i64)]
    pub job: JobId,
    /// The job's name.
    pub name: String,
    /// The first of the recipients. A job that has yet to read its audience has none.
    #[serde(flatten)]
    pub slot: Slot,
    /// How many recipients there are. For an audience, about how many there would be now.
    pub recipients: u64,
    /// Whether they are the bot's audience.
    pub audience: bool,
    /// Whether only the first is due at `at`, and the others at their own times after that.
    pub staggered: bool,
    /// Whether it belongs to a run of a schedule that has not begun.
    pub recurring: bool,
    /// Whether its job is paused.
    pub paused: bool,
}

impl Outbox {
    /// The first `limit` posts that are due after now and up to `until`.
    ///
    /// # Errors
    /// If the storage fails.
    pub async fn upcoming(
        &self,
        until: Timestamp,
        with_paused: bool,
        limit: usize,
    ) -> Result<Vec<UpcomingPost>> {
        let (now, mut until) = (self.now(), Moment::from(until));
        let mut jobs = self.unfinished_jobs().await?;
        jobs.retain(|job| match job.phase {
            _ if job.kind == Kind::Queue || job.is_damaged => false,
            Phase::Paused(_) => with_paused,
            phase => phase == Phase::Active,
        });
        jobs.sort_by_key(|job| job.recurrence.as_ref().map_or(job.start, |it| it.next_run));
        let mut posts = Vec::new();
        for job in jobs.iter().take(MOST_JOBS) {
            let own = self.posts_of(job).await?;
            let later = own.first().map(|first| later_runs(job, first, &own, now, until));
            posts.extend(later.into_iter().flatten().take(limit));
            let span = (Bound::Excluded(now.text()), Bound::Included(until.text()));
            posts.extend(own.into_iter().filter(|post| span.contains(&post.slot.at)));
            posts.sort_by(|a, b| a.slot.at.cmp(&b.slot.at));
            posts.truncate(limit);
            // Once the list is full, no later post can get into it.
            let last = posts.last().filter(|_| posts.len() == limit);
            until = last
                .and_then(|it| it.slot.at.parse::<Timestamp>().ok())
                .map_or(until, Moment::from);
        }
        Ok(posts)
    }

    /// A job's posts or, for a schedule, those of its next run.
    async fn posts_of(&self, job: &Job) -> Result<Vec<UpcomingPost>> {
        let timetable = &job.timetable;
        let is_staggered = timetable.is_by_row()
            || timetable.has_zone_column()
            || !job.step.is_zero()
            || !timetable.spread.is_zero();
        let post = |slot, recipients| UpcomingPost {
            job: job.id,
            name: job.name.clone(),
            slot,
            recipients,
            audience: job.audience.is_some(),
            staggered: false,
            recurring: job.recurrence.is_some(),
            paused: job.phase != Phase::Active,
        };
        if let Some(audience) = job.audience.as_ref().filter(|it| it.began.is_none()) {
            let key = audience.key;
            let stored =
                self.0.storage.run(move |tables| Ok(tables_of(tables)?.audience(key)?)).await?;
            let recipients =
                audience.recipients_among(&stored.as_ref().map(Audience::from).unwrap_or_default());
            let slot = Slot {
                chat_id: String::new(),
                at: self.view(job).starts_at,
                number: 0,
                zone: None,
                text: None,
            };
            return Ok(vec![UpcomingPost { staggered: is_staggered, ..post(slot, recipients) }]);
        }
        let most = if is_staggered { MOST_STAGGERED_ROWS } else { MOST_ROWS };
        let slots = self.slots_of(job, most).await?;
        let moved =
            if slots.len() < most { Vec::new() } else { self.moved_beyond(job, &slots).await? };
        let read = (slots.len() + moved.len()) as u64;
        let unread = if slots.len() < most { 0 } else { job.counts.pending.saturating_sub(read) };
        // A spread gives each recipient of one post a time of its own.
        let (is_spread, now) = (!timetable.spread.is_zero() && !job.has_posts, self.now().text());
        let mut posts: Vec<UpcomingPost> = Vec::new();
        for slot in slots {
            match posts.last_mut() {
                Some(last)
                    if is_spread && last.slot.at > now
                        || last.slot.at == slot.at && last.slot.text == slot.text =>
                {
                    last.recipients += 1;
                    last.staggered |= last.slot.at != slot.at;
                }
                _ => posts.push(post(slot, 1)),
            }
        }
        if let Some(last) = posts.last_mut().filter(|_| unread > 0) {
            (last.recipients, last.staggered) = (last.recipients + unread, is_staggered);
        }
        posts.extend(moved.into_iter().map(|slot| post(slot, 1)));
        Ok(posts)
    }

    /// The posts that have been moved and still wait, but for those among `read`.
    async fn moved_beyond(&self, job: &Job, read: &[Slot]) -> Result<Vec<Slot>> {
        let (id, mut numbers) = (job.id, job.moved_posts.clone());
        numbers.retain(|number| read.iter().all(|slot| slot.number != *number));
        let rows = self
            .0
            .storage
            .run(move |it| Ok(it.items(id, ItemFilter::Numbers(&numbers), numbers.len())?));
        let waiting = rows.await?.into_iter().map(Item::from).filter(|it| it.stage <= Stage::Ready);
        Ok(slots_of_items(job, waiting.collect()))
    }
}

/// One post for each run of a schedule after its next, whose posts are `next_run`.
fn later_runs<'a>(
    job: &'a Job,
    first: &'a UpcomingPost,
    next_run: &'a [UpcomingPost],
    now: Moment,
    until: Moment,
) -> impl Iterator<Item = UpcomingPost> + 'a {
    let timetable = job.timetable_or_implied();
    let recipients = next_run.iter().map(|post| post.recipients).sum();
    let times = job.recurrence.as_ref().and_then(|it| it.times_after(it.occurrence.max(now)).ok());
    times.into_iter().flatten().take_while(move |time| *time <= until).map(move |time| {
        let zone = first.slot.zone.as_deref();
        let start = match job.recurrence.as_ref().filter(|_| timetable.has_zone_column()) {
            Some(recurrence) => recurrence.same_time_in(&timetable.zone_for(zone), time),
            None => time,
        };
        let slot =
            Slot { at: timetable.after(start, Duration::ZERO, zone).text(), ..first.slot.clone() };
        UpcomingPost {
            slot,
            recipients,
            staggered: first.staggered || next_run.len() > 1,
            ..first.clone()
        }
    })
}
