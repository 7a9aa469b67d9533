//! The first reading of a list: it finds every mistake, and says what the job would do.

use std::collections::BTreeMap;
use std::fs::File;

use botpace_tower::Sender;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::estimate::Loads;
use super::rows::{self, Place, RowCounts};
use super::text_check::TextCheck;
use super::timing::Timing;
use crate::error::{Error, Result, invalid};
use crate::list::Row;
use crate::moment::Moment;
use crate::records::{Budget, Message, SendOptions, stars};
use crate::senders::sender_for;
use crate::writer::{self, Addressee, Writer};
use crate::{Order, Senders};

const PREVIEWED: usize = 5;
const SAMPLED: usize = 1_000;
const MOST_FILES: usize = 1_000;
const RUNS_SHOWN: usize = 5;
/// It stands in for the token, which a survey does not need.
const ANY_TOKEN: &str = "1:token";

/// What a job would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Survey {
    /// How many rows it would send.
    pub recipients: u64,
    /// How many it would drop as repeats.
    pub duplicates: u64,
    /// About how many calls that takes.
    pub calls: u64,
    /// How long from its start to its last call, if the bot does nothing else.
    pub estimated_seconds: f64,
    /// What a paid job would cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_stars: Option<f64>,
    /// What a paid job needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    /// What the sender may not expect, and does not stop the job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// When it would start.
    pub starts_at: String,
    /// The next few times of its cron schedule, before any random offset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<String>,
    /// The first five messages.
    pub preview: Vec<Preview>,
    /// When each of the first thousand rows would be due, if it is smoothed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<Slot>,
    /// The files that it would upload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// One recipient's message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Preview {
    /// The recipient.
    pub chat_id: String,
    /// The text, filled in and escaped.
    pub text: String,
}

/// When one post is due.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Slot {
    /// The recipient.
    pub chat_id: String,
    /// The time, in RFC 3339.
    pub at: String,
}

/// A survey, and what it found that a job is made from.
pub(super) struct Plan {
    pub(super) survey: Survey,
    pub(super) message: Message,
    pub(super) options: SendOptions,
    pub(super) timing: Timing,
    pub(super) tally: RowCounts,
    pub(super) budget: Option<Budget>,
    pub(super) sample: Vec<(Row, Place)>,
}

/// Says what a job would do, and stores nothing. `size_of` gives the size of a file that it names.
///
/// # Errors
/// The first thing that is wrong with the order or with a row.
pub fn survey(
    senders: &dyn Senders,
    order: &Order,
    list: Option<&File>,
    size_of: &dyn Fn(&str) -> Option<u64>,
) -> Result<Survey> {
    let (sender, _) = sender_for(senders, order)?;
    Plan::make(&sender, order, list, size_of, Timestamp::now().into()).map(|plan| plan.survey)
}

impl Plan {
    pub(super) fn make(
        sender: &Sender,
        order: &Order,
        list: Option<&File>,
        size_of: &dyn Fn(&str) -> Option<u64>,
        now: Moment,
    ) -> Result<Self> {
        let Order { text, parse_mode, fields, media, .. } = order.clone();
        let message = Message { text, parse_mode, fields, media, ..Message::default() };
        let writer = checked_writer(&message, sender)?;
        let mut plan = Self {
            survey: Survey::default(),
            message,
            options: SendOptions {
                at_least_once: order.at_least_once,
                albums: !order.no_albums,
                digests: order.digests,
                fit: order.fit,
            },
            timing: Timing::of(order, sender.profile().posting(), now)?,
            tally: RowCounts::default(),
            budget: None,
            sample: Vec::new(),
        };
        // A misspelt column makes every row look wrong, so a row's own fault is told only after it.
        let (mut first_fault, mut text_check) = (None, TextCheck::new(sender, &writer, order.fit));
        plan.tally = rows::distinct(order, list, |columns, row, place| {
            if first_fault.is_none()
                && let Err(why) = plan.check_row(
                    sender,
                    &writer,
                    &mut text_check,
                    addressee(columns, &row),
                    size_of,
                )
            {
                first_fault = Some(format!("row {}: {why}", row.number));
            }
            plan.sample.extend((plan.sample.len() < SAMPLED).then_some((row, place)));
            Ok(())
        })?;
        writer.check_columns(&plan.tally.columns).map_err(Error::Invalid)?;
        first_fault.map_or(Ok(()), invalid)?;
        plan.message.columns.clone_from(&plan.tally.columns);
        plan.timing.fit(order, plan.tally.chats.most_posts())?;
        plan.estimate(sender, &writer, order).map_err(Error::Invalid)?;
        plan.describe(order);
        Ok(plan)
    }

    fn check_row(
        &mut self,
        sender: &Sender,
        writer: &Writer,
        text_check: &mut TextCheck<'_>,
        to: Addressee<'_>,
        size_of: &dyn Fn(&str) -> Option<u64>,
    ) -> Result<(), String> {
        let posting = sender.profile().posting();
        posting.check_address(to.chat)?;
        let (text, sources) = (writer.text(to)?, writer.sources(to)?);
        if text.trim().is_empty() && sources.is_empty() {
            return Err("its message is empty".to_owned());
        }
        let markup_warning = text_check.check(&text)?;
        let warnings = &mut self.survey.warnings;
        let address_warning =
            posting.warning(to.chat).filter(|new| !warnings.iter().any(|it| it == new));
        warnings.extend(address_warning.map(str::to_owned).into_iter().chain(markup_warning));
        for (_, source) in sources {
            if !self.message.files.contains_key(&source) && !source.contains("://") {
                match size_of(&source) {
                    Some(size) => self.add_file(sender, writer, to, source, size)?,
                    None if source.contains(['.', '/']) => {
                        return Err(format!("there is no file `{}`", source.escape_debug()));
                    }
                    None => {}
                }
            }
        }
        if self.survey.preview.len() < PREVIEWED {
            self.survey.preview.push(Preview { chat_id: to.chat.to_owned(), text });
        }
        Ok(())
    }

    /// Checks a file's size and notes it. Until it is stored, its number is its index in the
    /// survey.
    fn add_file(
        &mut self,
        sender: &Sender,
        writer: &Writer,
        to: Addressee<'_>,
        name: String,
        size: u64,
    ) -> Result<(), String> {
        let (files, place) = (&mut self.message.files, self.survey.files.len());
        if place == MOST_FILES {
            return Err(format!("a job takes at most {MOST_FILES} files"));
        }
        files.insert(name.clone(), place as i64);
        for post in writer.sends(sender, to, files, &BTreeMap::new())? {
            let is_its_call = post.uploads.iter().any(|upload| upload.file == place as i64);
            if is_its_call
                && sender.limits_files()
                && let Some(why) = post.classify(sender.profile())?.oversized(size)
            {
                return Err(format!("{name}: {why}"));
            }
        }
        self.survey.files.push(name);
        Ok(())
    }

    fn estimate(&mut self, sender: &Sender, writer: &Writer, order: &Order) -> Result<(), String> {
        let (profile, RowCounts { columns, rows, chats, .. }) = (sender.profile(), &self.tally);
        // What may be packed together: a chat's rows, unless each has its own slot.
        let mut bundles = BTreeMap::<_, Vec<_>>::new();
        let mut sampled = BTreeMap::<_, f64>::new();
        for (row, place) in &self.sample {
            let to = addressee(columns, row);
            let mut sends = writer.sends(sender, to, &self.message.files, &BTreeMap::new())?;
            if self.options.fit {
                sends = writer::split(sender.fitter(), sends)?;
            }
            let slot = self.timing.slot(*place, chats).0;
            bundles.entry((place.chat, slot)).or_default().extend(sends);
            *sampled.entry(place.chat).or_default() += 1.0;
        }
        let (mut free, mut paid) = (Loads::default(), Loads::default());
        let (mut calls, mut messages) = (0.0, 0.0);
        for ((chat, _), posts) in bundles {
            let weight = f64::from(chats.posts_to(chat)) / sampled.get(&chat).unwrap_or(&1.0);
            let mut rest = &posts[..];
            while let Some((mut post, taken)) = writer::pack(sender, self.options, rest) {
                free.add(&post.classify(profile)?, chat, weight);
                writer::make_paid(&mut post, profile);
                paid.add(&post.classify(profile)?, chat, weight);
                (rest, calls, messages) = (&rest[taken..], calls + 1.0, messages + taken as f64);
            }
        }

        let weight = *rows as f64 / self.sample.len() as f64;
        let last_slot = chats.lasts().map(|place| self.timing.slot(place, chats).0).max();
        let smoothed = last_slot.unwrap_or_default().since(self.timing.start).as_secs_f64();
        let mut seconds = free.duration(weight).max(smoothed);
        if let Some(cap) = order.paid_stars {
            let Some(sale) = profile.posting().paid() else {
                return Err(format!("{} sells no higher rate", profile.name()));
            };
            if !(cap > 0.0 && cap.is_finite()) {
                return Err("a paid job needs a cap above 0 Stars".to_owned());
            }
            let most = (cap / sale.price + 1e-9).floor();
            let fastest = paid.duration(weight).max(smoothed).min(seconds);
            // What the free rate would have sent in that time is not charged for.
            let wanted = (messages * weight * (1.0 - fastest / seconds)).max(0.0).floor();
            seconds -= (seconds - fastest) * (most / wanted).min(1.0);
            self.survey.estimated_stars = Some(stars(wanted.min(most) as u64, sale.price));
            self.survey.reminder = Some(sale.reminder.clone());
            let (price, free_gap) = (sale.price, free.gap());
            self.budget = Some(Budget { most: most as u64, spent: 0, price, free_gap });
        }
        self.survey.calls = (calls * weight).round() as u64;
        self.survey.estimated_seconds = (seconds * 10.0).round() / 10.0;
        Ok(())
    }

    fn describe(&mut self, order: &Order) {
        let (survey, timing) = (&mut self.survey, &self.timing);
        (survey.recipients, survey.duplicates) = (self.tally.rows, self.tally.duplicates);
        survey.starts_at = timing.start.text();
        if let Some(recurrence) = &timing.recurrence {
            let next = |time: &Moment| recurrence.next_after(*time).ok();
            let times = std::iter::successors(Some(recurrence.occurrence), next);
            survey.runs = times.take(RUNS_SHOWN).map(Moment::text).collect();
        }
        if order.step.is_some() || order.spread.is_some() {
            let slots = self.sample.iter().map(|(row, place)| Slot {
                chat_id: row.chat.clone(),
                at: timing.slot(*place, &self.tally.chats).0.text(),
            });
            survey.slots = slots.collect();
            survey.slots.sort_by(|a, b| a.at.cmp(&b.at));
        }
    }
}

/// A writer for a message that spends no money by itself.
pub(crate) fn checked_writer(message: &Message, sender: &Sender) -> Result<Writer> {
    if let Some(paid) = sender.profile().posting().paid()
        && message.fields.contains_key(&paid.field)
    {
        return invalid(format!("`{}` is set only under a cap: give one in Stars", paid.field));
    } else if message.text.trim().is_empty() && message.media.is_empty() {
        return invalid("there is nothing to send: give a text");
    } else if message.media.len() > MOST_FILES {
        return invalid(format!("a job takes at most {MOST_FILES} media"));
    }
    Writer::new(message, sender).map_err(Error::Invalid)
}

fn addressee<'a>(columns: &'a [String], row: &'a Row) -> Addressee<'a> {
    Addressee { token: ANY_TOKEN, chat: &row.chat, columns, cells: &row.cells }
}
