//! Stores what a call's verdict means for its items and their job.

use std::time::Duration;

use botpace_profile::Blame;

use super::event::Report;
use super::verdict::Verdict;
use crate::error::Result;
use crate::records::{Item, JobTransaction, Kind, Phase, Stop, Wait};
use crate::storage::{ItemFilter, Stage};

/// This many payloads turned down in a row show that the fault is the job's.
const MOST_REJECTIONS: u32 = 5;
/// A call that brings on the same fault this often would keep its chat waiting for good.
const MOST_RECURRENCES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

impl JobTransaction<'_> {
    pub(super) fn settle(&mut self, items: Vec<Item>, report: &Report) -> Result<()> {
        let blamed_on_original = self.blamed_on_original(report);
        let report = blamed_on_original.as_ref().unwrap_or(report);
        let (job, verdict, count) = (&mut self.job, &report.verdict, items.len());
        if count == 0 {
            return Ok(());
        }
        match &mut job.budget {
            Some(budget) if verdict.may_be_out() => {
                job.changes.stars += report.cost as f64 * budget.price;
            }
            Some(budget) => budget.spent = budget.spent.saturating_sub(report.cost),
            None => {}
        }
        // A refusal of an old text or token must not pause the job under the new one.
        let is_current = report.revision == job.revision;
        if is_current {
            job.file_ids.extend(report.file_ids.iter().cloned());
            self.apply_to_job(report);
        }
        let is_packed = count * report.load.parts > 1;
        for (place, mut item) in items.into_iter().enumerate() {
            match verdict {
                Verdict::Sent(ids) => {
                    // An album has an id for each item, and a digest one for all.
                    let own = ids.get(place..=place).filter(|_| count > 1 && ids.len() == count);
                    item.detail.messages.extend_from_slice(own.unwrap_or(ids));
                    self.advance(item, report)?;
                }
                Verdict::Withdrawn | Verdict::Rejected(Blame::Token, _) => self.requeue(item)?,
                Verdict::Rejected(Blame::Payload, _) if !is_current => self.requeue(item)?,
                // A chat that forbids videos refuses a whole album, and may take its photos.
                Verdict::Rejected(blame, _)
                    if count > 1 || is_packed && *blame == Blame::Payload =>
                {
                    item.detail.alone = true;
                    self.requeue(item)?;
                }
                Verdict::Rejected(blame, reason) => {
                    item.detail.bad_payload = *blame == Blame::Payload;
                    self.end(item, Stage::Failed, Some(report.load.explain(reason)))?;
                }
                Verdict::MarkupRejected(reason) => {
                    let what = "the platform rejected a message's markup, so it goes as plain text";
                    tracing::warn!(job = self.job.id, bot = self.job.bot, reason, "{what}");
                    report.load.position.store(&mut item.detail);
                    item.detail.plain.push(item.detail.parts);
                    self.requeue(item)?;
                }
                Verdict::Moved(chat) => self.move_to_chat(item, chat)?,
                Verdict::Doubt { reason, wait, may_recur } => {
                    item.detail.in_doubt = true;
                    // If others have got through since its last try, this is no outage.
                    let sent = self.job.counts.sent;
                    let is_overtaken =
                        item.detail.sent_at_doubt.replace(sent).is_some_and(|it| it < sent);
                    let is_own_fault = *may_recur || is_overtaken;
                    let is_futile = is_own_fault && item.detail.setbacks + 1 >= MOST_RECURRENCES;
                    if is_futile || !item.options(&self.job).at_least_once {
                        self.end(item, Stage::Unknown, Some(report.load.explain(reason)))?;
                    } else {
                        // An outage holds back the whole job, so only a call's own fault counts
                        // here.
                        let least = if is_own_fault { backoff(&mut item) } else { FIRST_BACKOFF };
                        self.put_off(item, least.max(*wait), Wait::Outage, reason)?;
                    }
                }
                Verdict::Paused(wait, reason) => {
                    let wait = if wait.is_zero() { backoff(&mut item) } else { *wait };
                    self.put_off(item, wait, Wait::PlatformPause, reason)?;
                }
                Verdict::Parked(wait, cause) => {
                    let reason = match cause {
                        Wait::Limit(name) => &format!("waiting for the limit `{name}`"),
                        Wait::PlatformPause => "the platform has paused this chat",
                        _ => "waiting behind the chat's other calls",
                    };
                    self.put_off(item, *wait, cause.clone(), reason)?;
                }
                // The item goes to the back, so that the next probe is another chat's.
                Verdict::Unreached(why) => {
                    self.put_off(item, Duration::from_millis(1), Wait::Outage, why)?;
                }
            }
        }
        Ok(())
    }

    /// A platform may word an original that the bot cannot read as it words a missing recipient.
    /// Until one copy has gone, such an error is taken for the job's, so that the job pauses and
    /// does not fail its whole list.
    fn blamed_on_original(&self, report: &Report) -> Option<Report> {
        let Verdict::Rejected(Blame::Recipient, why) = &report.verdict else { return None };
        let has_copied_nothing = self.job.kind == Kind::Send
            && self.job.message.copy.is_some()
            && self.job.counts.sent == 0;
        (has_copied_nothing && report.unreachable.is_empty()).then(|| {
            let why = format!("{why} (check that the bot can read the post that it copies)");
            Report { verdict: Verdict::Rejected(Blame::Payload, why), ..report.clone() }
        })
    }

    /// Updates the job's trouble, and pauses it if its token or its message is at fault.
    fn apply_to_job(&mut self, Report { verdict, load, .. }: &Report) {
        let job = &mut self.job;
        if job.phase != Phase::Active {
            return;
        }
        let stop = match verdict {
            Verdict::Rejected(Blame::Token, why) => {
                Some((Stop::Token, format!("the token was refused: {why}")))
            }
            Verdict::Rejected(Blame::Payload, why) if job.kind != Kind::Queue => {
                job.rejections += 1;
                let cause = format!("{MOST_REJECTIONS} messages in a row were turned down: {why}");
                (job.rejections >= MOST_REJECTIONS).then_some((Stop::Payload, cause))
            }
            Verdict::Unreached(why) => {
                job.trouble = Some(why.clone());
                return;
            }
            Verdict::Doubt { reason, .. } => {
                (job.start_by, job.trouble) = (None, Some(reason.clone()));
                return;
            }
            // The count is reset only once every part is sent: a text can still fail after its
            // photo.
            Verdict::Sent(_) if load.left == 0 => {
                job.rejections = 0;
                None
            }
            Verdict::Sent(_) | Verdict::Rejected(..) | Verdict::MarkupRejected(_) => None,
            _ => return,
        };
        (job.start_by, job.trouble) = (None, None);
        if let Some((stop, why)) = stop {
            tracing::warn!(job = job.id, bot = job.bot, "a job has paused: {why}");
            (job.phase, job.trouble) = (Phase::Paused(stop), Some(why));
        }
    }

    fn advance(&mut self, mut item: Item, report: &Report) -> Result<()> {
        if let Some(id) = &report.load.surplus {
            self.forget_message_in_parent(item.number, id)?;
        }
        let detail = &mut item.detail;
        if report.load.left > 0 {
            report.load.position.store(detail);
            detail.planned = report.load.position.planned;
        }
        detail.parts += report.load.parts;
        (detail.in_doubt, detail.setbacks, detail.reason) = Default::default();
        if report.load.left == 0 {
            return self.end(item, Stage::Sent, None);
        }
        // The rest of its message follows now, even if the job has been given a later time.
        item.due = item.due.min(self.now);
        self.requeue(item)
    }

    fn move_to_chat(&mut self, mut item: Item, chat: &str) -> Result<()> {
        // A broadcast's list may have the group under both ids.
        let is_broadcast = self.job.kind == Kind::Send && !self.job.has_posts;
        if item.chat == chat || is_broadcast && !self.items(ItemFilter::Chat(chat), 1)?.is_empty() {
            let reason = format!("the group has moved to {chat}, which the job has too");
            return self.end(item, Stage::Failed, Some(reason));
        } else if backoff(&mut item) == LONGEST_BACKOFF {
            return self.end(item, Stage::Failed, Some("the group keeps moving".to_owned()));
        }
        (item.chat, item.detail.moved) = (chat.to_owned(), true);
        self.requeue(item)
    }

    fn put_off(&mut self, mut item: Item, wait: Duration, cause: Wait, reason: &str) -> Result<()> {
        // It has been given a later time while it was out.
        if !self.is_due(&item) {
            return self.requeue(item);
        }
        item.detail.wait = Some(cause);
        item.detail.slot.get_or_insert(item.due);
        (item.due, item.detail.reason) = (self.now + wait, Some(reason.to_owned()));
        self.requeue(item)
    }
}

fn backoff(item: &mut Item) -> Duration {
    let wait = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(item.detail.setbacks));
    item.detail.setbacks = item.detail.setbacks.saturating_add(1);
    wait.min(LONGEST_BACKOFF)
}
