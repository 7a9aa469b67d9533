//! Picks the items that go next.

use crate::error::Result;
use crate::moment::Moment;
use crate::records::{Item, JobTransaction, Kind, Wait};
use crate::storage::{BATCH, ItemFilter, Stage};

/// The most items that one call may take along. A digest of short alerts fills up before this.
const MOST_FOLLOWERS: usize = 100;
const MOST_IN_ALBUM: usize = 10;

impl JobTransaction<'_> {
    /// Claims up to `room` due items. Tells when the next one is due, if there is room left for it.
    pub(super) fn claim(
        &mut self,
        room: usize,
        claims: &mut Vec<(Item, Vec<Item>)>,
    ) -> Result<Moment> {
        let mut items = self.items(ItemFilter::Due(i64::MAX), room)?;
        let later = items.split_off(items.iter().take_while(|it| self.is_due(it)).count());
        if self.set_aside(&items)? {
            // At the end of the hours every item is set aside, and a few a round would take long.
            let more = self.items(ItemFilter::Due(self.now.0), BATCH)?;
            return self.set_aside(&more).map(|_| self.now);
        }
        for item in items {
            let followers = self.followers(&item)?;
            self.put(item.clone(), Stage::Claimed)?;
            claims.push((item, followers));
        }
        Ok(later.first().map_or(Moment::NEVER, |item| item.due))
    }

    /// An item that was due when it was stored stays due if the clock is set back.
    pub(super) fn is_due(&self, item: &Item) -> bool {
        let was_due = self.job.kind == Kind::Queue || item.due <= self.job.created;
        item.due <= self.now || was_due && item.detail.slot.is_none()
    }

    /// When the hours next open for an item, if they are closed now.
    pub(super) fn closed_until(&self, item: &Item) -> Option<Moment> {
        self.job.timetable.closed_until(self.now, item.detail.zone.as_deref())
    }

    /// Puts off the items that are outside their hours, and ends those that the audience leaves
    /// out. Tells whether there were any.
    fn set_aside(&mut self, items: &[Item]) -> Result<bool> {
        let (reasons, mut has_any) = (self.reasons_to_leave_out(items)?, false);
        for item in items {
            if let Some(opening) = self.closed_until(item) {
                let mut item = item.clone();
                (item.due, item.detail.slot, item.detail.wait) = (opening, None, Some(Wait::Hours));
                self.put(item, Stage::Ready)?;
            } else if let Some(reason) = reasons.get(&item.number) {
                self.leave_out(item.clone(), reason)?;
            } else {
                continue;
            }
            has_any = true;
        }
        Ok(has_any)
    }

    /// The items behind this one that its call may take along, in an album or a digest.
    fn followers(&mut self, item: &Item) -> Result<Vec<Item>> {
        let options = item.options(&self.job);
        let may_have_media = item.detail.call.is_some() || !self.job.message.media.is_empty();
        let most = match () {
            () if !self.job.step.is_zero() => 0,
            () if options.digests => MOST_FOLLOWERS,
            () if options.albums && may_have_media => MOST_IN_ALBUM - 1,
            () => 0,
        };
        let Some(line) = item.line.filter(|_| most > 0) else { return Ok(Vec::new()) };
        let mut followers = self.items(ItemFilter::Behind(line), most)?;
        // Posts with different times of their own stay apart, even if both are late.
        let is_in_time = |it: &&Item| {
            self.is_due(it) && it.number > item.number && it.detail.start == item.detail.start
        };
        followers.truncate(followers.iter().take_while(is_in_time).count());
        Ok(followers)
    }
}
