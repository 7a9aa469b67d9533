//! Moves or drops one post of a job.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::intake::end_of_previous_day;
use crate::records::{Item, Job, JobTransaction, Phase};
use crate::storage::{ItemFilter, Stage};
use crate::time::{DateOrder, WrittenTime, time_zone};
use crate::{JobId, Kind, Outbox, Recipient};

/// How many moved posts a job's record names.
const MOST_MOVED: usize = 1_000;

/// A post's new time.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Move {
    /// Such as `2027-01-15 18:00`, or `now`. A time without a date keeps the post's day.
    pub at: String,
    /// The zone of that time. The default is the post's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Whether the day or the month comes first. The default is the job's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
}

impl Outbox {
    /// Gives one recipient of a job a time of its own. One that was dropped or left out, or has
    /// failed or expired, is tried after all.
    ///
    /// # Errors
    /// If the time is wrong, or the post may have been sent.
    pub async fn move_post(&self, id: JobId, number: i64, to: Move) -> Result<Recipient> {
        self.change_post(id, number, move |tx, item| tx.move_post(item, &to)).await
    }

    /// Cancels one recipient of a job.
    ///
    /// # Errors
    /// If the post has ended, or is on its way.
    pub async fn drop_post(&self, id: JobId, number: i64) -> Result<Recipient> {
        let dropped = self.change_post(id, number, |tx, item| {
            if item.stage > Stage::Flying {
                return Err(Error::Conflict(format!("post {} has ended", item.number)));
            }
            tx.end(item, Stage::Cancelled, Some("it was dropped".to_owned()))?;
            tx.align_start()
        });
        dropped.await
    }

    async fn change_post(
        &self,
        id: JobId,
        number: i64,
        change: impl FnOnce(&mut JobTransaction<'_>, Item) -> Result<()> + Send + 'static,
    ) -> Result<Recipient> {
        let missing = move || Error::NotFound(format!("job {id} has no post {number}"));
        let changed = self.change(id, move |tx| {
            let conflict = |why: &str| Err(Error::Conflict(format!("post {number} {why}")));
            tx.job.ensure_not_cancelled()?;
            if tx.job.kind != Kind::Send {
                return conflict(
                    "is not one of a job that sends a list, or of one run of a schedule",
                );
            }
            let item = tx.items(ItemFilter::Numbers(&[number]), 1)?.pop().ok_or_else(missing)?;
            match item.stage {
                _ if tx.job.retiming.is_some() => conflict("is getting a new time: try again"),
                Stage::Flying => conflict("is on its way"),
                Stage::Sent => conflict("has been sent"),
                Stage::Unknown => conflict("may have been sent"),
                _ => change(tx, item),
            }
        });
        changed.await?;
        self.recipients(id, &[], number - 1, 1).await?.pop().ok_or_else(missing)
    }
}

impl JobTransaction<'_> {
    fn move_post(&mut self, mut item: Item, to: &Move) -> Result<()> {
        let (timetable, now) = (self.job.timetable_or_implied(), self.now);
        if self.job.phase == Phase::Late {
            let why = "the whole job has expired: to send it now, retry its expired recipients";
            return Err(Error::Conflict(why.to_owned()));
        } else if item.detail.is_left_out && item.detail.cells.is_empty() {
            return Err(Error::Conflict(
                "the job has not kept the row of a chat that it left out".to_owned(),
            ));
        }
        let read = || {
            let own = || Ok(timetable.zone_for(item.detail.zone.as_deref()));
            let zone = to.zone.as_deref().map_or_else(own, time_zone)?;
            let start = match to.at.trim().eq_ignore_ascii_case("now") {
                true => now,
                false => WrittenTime::read(&to.at, to.date_order.or(timetable.date_order))?
                    .in_zone(&zone, end_of_previous_day(item.due, &zone).max(now))?,
            };
            timetable
                .check_not_past(start, to.zone.as_deref().or(item.detail.zone.as_deref()), now)
                .map(|()| start.max(now))
        };
        let start = read().map_err(Error::Invalid)?;
        // A claimed item stays claimed. Its delivery is refused at departure, and requeues it.
        let stage = if item.stage == Stage::Claimed { Stage::Claimed } else { Stage::Ready };
        self.leave_line(&mut item);
        let detail = &mut item.detail;
        (detail.start, detail.offset, detail.is_pinned) = (Some(start), None, true);
        // Its status in the audience is checked again when it is due.
        self.job.left_out =
            self.job.left_out.saturating_sub(std::mem::take(&mut detail.is_left_out).into());
        (detail.reason, detail.ended, detail.setbacks, detail.bad_payload) = Default::default();
        Job { timetable, ..self.job.clone() }.set_due(&mut item);
        let moved = &mut self.job.moved_posts;
        moved.retain(|number| *number != item.number);
        moved.insert(0, item.number);
        moved.truncate(MOST_MOVED);
        self.put(item, stage)?;
        self.align_start()
    }
}
