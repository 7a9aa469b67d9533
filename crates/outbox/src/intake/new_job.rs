//! From an order to the job that is then planned.

use botpace_tower::Sender;

use super::plan::PlanOptions;
use crate::Order;
use crate::error::{Result, invalid};
use crate::moment::Moment;
use crate::records::{AudienceCursor, Job, Kind, Message, SendOptions};
use crate::senders::Bot;

const LONGEST_NAME: usize = 100;

impl Order {
    /// Its job, before its rows have been read. That has no token yet.
    pub(super) fn to_job(&self, sender: &Sender, bot: Option<&Bot>, now: Moment) -> Result<Job> {
        if self.audience && self.has_posts() {
            return invalid(
                "each chat of an audience gets one message, so it takes no posts and no step",
            );
        }
        let Self { text, parse_mode, fields, media, buttons, copy, .. } = self.clone();
        let of_copy =
            copy.as_ref().filter(|_| text.trim().is_empty()).map(|it| format!("A copy of {it}"));
        let name = self.name.as_ref().or(of_copy.as_ref()).unwrap_or(&text).trim().lines().next();
        let name =
            name.unwrap_or("").chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect();
        let topic_column = sender.dialect().and_then(|it| it.topic_column()).map(str::to_owned);
        let mut job = Job {
            kind: if self.cron.is_some() { Kind::Schedule } else { Kind::Send },
            name,
            platform: self.platform.clone().unwrap_or_default(),
            bot: bot.map(|bot| bot.label.clone()).unwrap_or_default(),
            fingerprint: bot.map(|bot| bot.fingerprint.clone()).unwrap_or_default(),
            lane: self.lane,
            options: SendOptions {
                at_least_once: self.at_least_once,
                albums: !self.no_albums,
                digests: self.digests,
                fit: self.fit,
            },
            has_posts: self.has_posts(),
            condition: self.condition.clone(),
            message: Message {
                text,
                parse_mode,
                fields,
                fills_fields: true,
                checks_cells: true,
                media,
                buttons,
                copy,
                topic_column,
                ..Message::default()
            },
            created: now,
            ..Job::default()
        };
        job.audience = self
            .audience
            .then(|| AudienceCursor { key: job.audience_id().key(), ..AudienceCursor::default() });
        job.take_times(self, sender.profile().posting(), now).map(|()| job)
    }

    pub(super) fn plan_options(&self) -> PlanOptions {
        PlanOptions {
            paid_stars: self.paid_stars,
            allows_short_step: self.allow_short_step,
            allows_past: false,
            runs_after: Some(Moment::default()),
        }
    }

    /// An order that sends this one's message at once.
    pub(super) fn same_message(&self) -> Self {
        let Self {
            name,
            platform,
            text,
            parse_mode,
            fields,
            media,
            buttons,
            copy,
            no_albums,
            fit,
            lane,
            ..
        } = self.clone();
        Self {
            name,
            platform,
            text,
            parse_mode,
            fields,
            media,
            buttons,
            copy,
            no_albums,
            fit,
            lane,
            ..Self::default()
        }
    }
}
