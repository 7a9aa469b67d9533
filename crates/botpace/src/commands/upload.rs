//! The form in which an order or a correction goes to the gateway, with its list and its files.

use std::fs::File;
use std::path::{Component, Path};

use anyhow::{Context, Result};
use botpace_outbox::{Form, MediumOrder, Order, files_named};
use serde::Serialize;

use crate::admin::Client;

/// Where the rows are that a job's media take their files from.
pub(super) enum Rows<'a> {
    List(Option<&'a File>),
    /// The gateway has them, and exports them at this path.
    Exported(&'a Client, String),
}

/// `order` has the media, and says how the rows are read.
pub(super) async fn form(
    json: &impl Serialize,
    list: Option<&File>,
    order: &Order,
    rows: Rows<'_>,
) -> Result<Form> {
    let mut form = Form::default();
    form.text("job", serde_json::to_string(json)?);
    let names = match rows {
        Rows::List(list) => files_named(order, list)?,
        Rows::Exported(client, path) => {
            let mut export = tempfile::tempfile()?;
            if order.media.iter().any(|medium| medium.source.contains('{')) {
                client.download(&path, &mut export).await?;
            }
            // An export with no rows is no list, and names no file.
            files_named(order, Some(&export)).unwrap_or_default()
        }
    };
    list.into_iter().try_for_each(|list| form.file("recipients", "list", list))?;
    for name in names.iter().filter(|name| size_of(&order.media, name).is_some()) {
        form.file("file", name, &File::open(name).with_context(|| format!("cannot read {name}"))?)?;
    }
    Ok(form)
}

/// The size of the file that a medium names. One that a list's cell names must lie under the
/// current directory, or under the one that the flag gives, so that no list can send just any file.
pub(super) fn size_of(media: &[MediumOrder], name: &str) -> Option<u64> {
    let stays_below = |rest: &str| {
        Path::new(rest)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
    };
    let is_allowed = media.iter().any(|medium| match medium.source.split_once('{') {
        Some((start, _)) => name.strip_prefix(start).is_some_and(stays_below),
        None => medium.source.trim() == name,
    });
    Path::new(name).metadata().ok().filter(|it| is_allowed && it.is_file()).map(|it| it.len())
}
