//! From flags to an order or a correction.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use botpace_outbox::{ButtonOrder, Correction, LaneName, MediumOrder, Order};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::{LaneFlag, MediaFlags, MessageFlags, SendFlags, WhenFlags};
use crate::config::read_text;

pub(super) fn order(flags: &SendFlags) -> Result<Order> {
    let (mut order, message, time) = (Order::default(), correction(&flags.message)?, &flags.time);
    order.text = message.text.unwrap_or_default();
    (order.parse_mode, order.fields) = (message.parse_mode, message.fields.unwrap_or_default());
    (order.name, order.platform, order.bot) =
        (flags.name.clone(), flags.platform.clone(), flags.bot.clone());
    order.token = token().filter(|_| flags.bot.is_none());
    order.recipients = flags.chat.iter().map(|chat| chat.as_str().into()).collect();
    (order.id_column, order.encoding) = (flags.list.id_column.clone(), flags.list.encoding.clone());
    (order.posts, order.test_chat) = (flags.posts, flags.test.clone());

    (order.audience, order.condition) = (flags.audience, flags.condition.clone());
    (order.media, order.copy) = (media(&flags.media), flags.media.copy.clone());
    order.buttons = message.buttons.unwrap_or_default();

    let when = &time.when;
    (order.at, order.cron, order.hours) = (when.at.clone(), when.cron.clone(), when.hours.clone());
    order.date_order = when.date_order.map(Into::into);
    order.zone = if time.zone.is_some() { time.zone.clone() } else { own_zone(when)? };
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
        let is_template = text.starts_with("{{") || text.starts_with("{%");
        ensure!(
            json.is_ok() || is_template || !text.starts_with(['{', '[']),
            "--field {name}: this is not valid JSON. A column goes inside a string, as in \"{{{{ name }}}}\""
        );
        correction
            .fields
            .get_or_insert_default()
            .insert(name.trim().into(), json.unwrap_or(text.into()));
    }
    let buttons = flags.button.iter().map(|flag| button(flag)).collect::<Result<Vec<_>>>()?;
    correction.buttons = Some(buttons).filter(|buttons| !buttons.is_empty());
    Ok(correction)
}

/// A label and a URL may both have an `=`, so the one between them is the first that a URL or a
/// column follows.
fn button(flag: &str) -> Result<ButtonOrder> {
    let splits =
        flag.match_indices('=').map(|(place, _)| (flag[..place].trim(), flag[place + 1..].trim()));
    let begins_url = |url: &str| {
        url.starts_with('{')
            || url
                .split_once("://")
                .is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphabetic))
    };
    let found = splits.clone().find(|(_, url)| begins_url(url)).or(splits.clone().next());
    let (label, url) = found.context("write --button 'Label=https://example.com'")?;
    Ok(ButtonOrder { label: label.to_owned(), url: url.to_owned() })
}

pub(super) fn media(flags: &MediaFlags) -> Vec<MediumOrder> {
    let named = [("photo", &flags.photo), ("video", &flags.video), ("document", &flags.document)];
    let named =
        named.into_iter().flat_map(|(kind, sources)| sources.iter().map(move |it| (kind, it)));
    let media = flags.media.iter().map(|file| (kind_of(file), file)).chain(named);
    media.map(|(kind, source)| MediumOrder { kind: kind.into(), source: source.clone() }).collect()
}

/// This machine's zone, if these flags name a time.
pub(super) fn own_zone(WhenFlags { at, cron, hours, .. }: &WhenFlags) -> Result<Option<String>> {
    let is_exact = |at: &String| at.parse::<Timestamp>().is_ok() || at == "now";
    if cron.is_some() || hours.is_some() || at.as_ref().is_some_and(|at| !is_exact(at)) {
        return machine_zone().map(Some);
    }
    Ok(at.as_ref().and_then(|_| machine_zone().ok()))
}

/// A job keeps its zone by name. One that has none is known only if its clocks never change.
pub(super) fn machine_zone() -> Result<String> {
    let (own, now) = (TimeZone::system(), Timestamp::now());
    let fixed = own.following(now).next().is_none().then(|| match own.to_offset(now) {
        offset if offset.is_zero() => "UTC".to_owned(),
        offset => format!("UTC{offset}"),
    });
    own.iana_name()
        .map(str::to_owned)
        .or(fixed)
        .context("this machine's time zone has no name: pass --zone")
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

fn kind_of(file: &str) -> &'static str {
    match file.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "jpg" | "jpeg" | "png" | "webp" => "photo",
        "mp4" | "mov" => "video",
        _ => "document",
    }
}
