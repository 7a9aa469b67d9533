//! Writes a message from the alerts that a monitoring tool has posted.

mod payload;

use std::sync::Arc;

use botpace_profile::{Draft, Post, PostAction};
use botpace_tower::Sender;
use minijinja::Value;

pub use self::payload::Alerts;
use crate::template::{describe, escaping};
use crate::writer::fields_for;

/// Enough for the built-in template on the largest body.
const FUEL: u64 = 20_000_000;
/// The built-in template has no markup, so it takes this parse mode where a platform has it.
const PLAIN: &str = "plain";

/// A [MiniJinja](https://docs.rs/minijinja) template for alerts. The default is the built-in one.
#[derive(Clone, Debug, Default)]
pub struct AlertTemplate {
    source: Option<Arc<str>>,
    parse_mode: Option<String>,
}

impl AlertTemplate {
    /// Values are escaped for `parse_mode`, or else for the platform's usual markup.
    ///
    /// # Errors
    /// If `source` is not a template.
    pub fn new(source: &str, parse_mode: Option<&str>) -> Result<Self, String> {
        let source =
            source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        escaping(None, FUEL).template_from_str(&source).map_err(describe)?;
        Ok(Self { source: Some(source.into()), parse_mode: parse_mode.map(str::to_owned) })
    }

    /// The send of a message about `alerts`, with the token, chat and fields of `draft`. `None` if
    /// the template gives no text for them. If they are too many even for a split message, it has
    /// only some, and counts the others as `truncatedAlerts`.
    ///
    /// # Errors
    /// If the template fails, or the platform has no such parse mode or recipient.
    pub fn write(
        &self,
        sender: &Sender,
        draft: Draft<'_>,
        alerts: &Alerts,
    ) -> Result<Option<Post>, String> {
        let posting = sender.profile().posting();
        let source = self.source.as_deref().unwrap_or(include_str!("default.jinja"));
        let plain = posting.parse_modes().find(|mode| self.source.is_none() && *mode == PLAIN);
        let markup = posting.parse_mode(self.parse_mode.as_deref().or(plain), draft.fields)?;
        let mut environment = escaping(markup.cloned(), FUEL);
        environment.add_filter("line", |value: Value| {
            value.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
        });
        let (fields, mut most) =
            (&fields_for(sender, source, markup, draft.fields), alerts.alerts.len());
        loop {
            let text = environment.render_str(source, alerts.context(most)).map_err(describe)?;
            let Some(text) = Some(text.trim()).filter(|text| !text.is_empty()) else {
                return Ok(None);
            };
            let post = posting.write(PostAction::Send, Draft { text, fields, ..draft })?;
            if most == 1 || sender.fitter().parts_of_send(&post).is_ok() {
                return Ok(Some(post));
            }
            most /= 2;
            tracing::warn!(
                kept = most,
                "a group of alerts is too long even to be split, so some are left out"
            );
        }
    }
}
