//! From flags to an order, its list and its files.

use std::fs::File;
use std::io;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use botpace_outbox::{Correction, LaneName, MediumOrder, Order};
use jiff::tz::TimeZone;

use crate::cli::{LaneFlag, MessageFlags, SendFlags};
use crate::config::read_text;

pub(super) fn order(flags: &SendFlags) -> Result<Order> {
    let (mut order, message, time) = (Order::default(), correction(&flags.message)?, &flags.time);
    order.text = message.text.unwrap_or_default();
    (order.parse_mode, order.fields) = (message.parse_mode, message.fields.unwrap_or_default());
    (order.name, order.platform, order.bot) =
        (flags.name.clone(), flags.platform.clone(), flags.bot.clone());
    order.token = token().filter(|_| flags.bot.is_none());
    order.recipients = flags.chat.iter().map(|chat| chat.as_str().into()).collect();
    (order.id_column, order.encoding) = (flags.id_column.clone(), flags.encoding.clone());
    (order.posts, order.test_chat) = (flags.posts, flags.test.clone());

    let named = [("photo", &flags.photo), ("video", &flags.video), ("document", &flags.document)];
    let named =
        named.into_iter().flat_map(|(kind, sources)| sources.iter().map(move |it| (kind, it)));
    let media = flags.media.iter().map(|file| (kind_of(file), file)).chain(named);
    order.media = media
        .map(|(kind, source)| MediumOrder { kind: kind.into(), source: source.clone() })
        .collect();

    (order.at, order.cron, order.zone) = (time.at.clone(), time.cron.clone(), time.zone.clone());
    if order.zone.is_none() && (order.at.is_some() || order.cron.is_some()) {
        let own = TimeZone::system();
        let is_utc = own.to_offset(jiff::Timestamp::now()).seconds() == 0;
        let name = own.iana_name().or(is_utc.then_some("UTC"));
        order.zone =
            Some(name.context("this machine's time zone has no name: pass --zone")?.into());
    }
    (order.random_offset, order.lateness) = (time.random_offset.clone(), time.lateness.clone());
    (order.lifetime, order.spread, order.step) =
        (time.lifetime.clone(), time.spread.clone(), time.step.clone());
    (order.allow_short_step, order.at_least_once) = (time.allow_short_step, flags.at_least_once);
    (order.no_albums, order.digests, order.paid_stars) =
        (flags.no_albums, flags.digests, flags.paid_stars);
    order.fit = flags.fit;
    order.lane = match flags.lane {
        LaneFlag::Bulk => LaneName::Bulk,
        LaneFlag::Normal => LaneName::Normal,
        LaneFlag::Reply => LaneName::Reply,
    };
    Ok(order)
}

pub(crate) fn correction(flags: &MessageFlags) -> Result<Correction> {
    let mut correction = Correction::default();
    let in_file = flags.text_file.as_deref().map(read_text).transpose()?;
    let in_file = in_file.map(|text| {
        text.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n").replace('\r', "\n")
    });
    (correction.text, correction.parse_mode) =
        (flags.text.clone().or(in_file), flags.parse_mode.clone());
    for field in &flags.field {
        let (name, text) = field.split_once('=').context("write --field NAME=VALUE")?;
        let json = text.parse();
        ensure!(
            json.is_ok() || !text.starts_with(['{', '[']),
            "--field {name}: this is not valid JSON"
        );
        correction
            .fields
            .get_or_insert_default()
            .insert(name.trim().into(), json.unwrap_or(text.into()));
    }
    Ok(correction)
}

/// It is never a flag, which other users of the machine could see.
pub(crate) fn token() -> Option<String> {
    std::env::var("BOTPACE_TOKEN").ok().filter(|token| !token.trim().is_empty())
}

/// A list is read twice, so one that comes through a pipe is kept in a file first.
pub(super) fn list(path: &Path) -> Result<File> {
    let open = || {
        let mut source: Box<dyn io::Read> =
            match (path != "-").then(|| File::open(path)).transpose()? {
                Some(file) if file.metadata()?.is_file() => return io::Result::Ok(file),
                Some(pipe) => Box::new(pipe),
                None => Box::new(io::stdin()),
            };
        let mut copy = tempfile::tempfile()?;
        // One byte past the largest list is enough for the reader to refuse it.
        io::copy(&mut io::Read::take(&mut source, (1 << 30) + 1), &mut copy).map(|_| copy)
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}

/// The size of the file that a medium names. One that a list's cell names must lie under the
/// current directory, or under the one that the flag gives, so that no list can send just any file.
pub(super) fn size_of(order: &Order, name: &str) -> Option<u64> {
    let stays_below = |rest: &str| {
        Path::new(rest)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
    };
    let is_allowed = order.media.iter().any(|medium| match medium.source.split_once('{') {
        Some((start, _)) => name.strip_prefix(start).is_some_and(stays_below),
        None => medium.source.trim() == name,
    });
    Path::new(name).metadata().ok().filter(|it| is_allowed && it.is_file()).map(|it| it.len())
}

fn kind_of(file: &str) -> &'static str {
    match file.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "jpg" | "jpeg" | "png" | "webp" => "photo",
        "mp4" | "mov" => "video",
        _ => "document",
    }
}
