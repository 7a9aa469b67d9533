use botpace_core::Key;
use botpace_profile::{Editing, Length, Post, Posting, TextField, TextRules, Upload};
use serde_json::{Map, Value, json};

use super::editing::Edits;
use crate::members::{id_of, list_of, path_and_query};

/// How much of a text that goes as a file is shown above the file.
const OPENING: Length = Length::characters(300);

pub(super) struct Rules;

impl TextRules for Rules {
    fn envelope(&self) -> Option<&'static str> {
        Some("payload_json")
    }

    fn text_field<'p>(&self, posting: Posting<'p>, post: &Post) -> Option<TextField<'p>> {
        let (field, (path, _)) = (TextField::of_profile(posting)?, path_and_query(&post.target));
        match path.rsplit('/').next() {
            // A webhook also takes Slack's format.
            Some("slack") => Some(TextField { pointer: "/text", ..field }),
            _ => (path.contains("/messages") || path.contains("/webhooks/")).then_some(field),
        }
    }

    fn split(&self, posting: Posting<'_>, post: &Post, most: usize) -> Option<Vec<Post>> {
        let mut parts = self.text_field(posting, post)?.split(
            posting,
            post,
            most,
            Edits.target(post).is_some(),
        )?;
        // Each part would start a thread of its own.
        if post.fields["thread_name"].is_string() {
            return self.as_file(posting, post);
        }
        // Discord would take the later parts for repeats of the first.
        for (part, index) in parts.iter_mut().zip(0_u64..).skip(1) {
            if let Some(nonce) = id_of(&part.fields["nonce"]) {
                part.fields["nonce"] = Key::of_bot([nonce.as_bytes(), &index.to_le_bytes()])
                    .to_bits()
                    .to_string()
                    .into();
            }
        }
        Some(parts)
    }

    fn as_file(&self, posting: Posting<'_>, post: &Post) -> Option<Vec<Post>> {
        let field = self.text_field(posting, post).filter(|field| field.pointer != "/text")?;
        let text = field.text_in(post)?;
        let (mut call, number) =
            (field.with_text(post, TextField::opening(text, OPENING)), post.uploads.len());
        let upload = Upload::of_text(&format!("files[{number}]"), text.to_owned());
        // Where a call lists its attachments, Discord drops any other.
        let mut listed = list_of(&call.fields["attachments"]);
        if !listed.is_empty() {
            listed.push(json!({ "id": number, "filename": upload.name }));
            call.fields["attachments"] = listed.into();
        }
        call.uploads.push(upload);
        call.envelope =
            post.is_json().then(|| self.envelope()).flatten().map(str::to_owned).or(call.envelope);
        Some(vec![call])
    }

    /// Allows the kinds of mention that the template makes in its own words. A value that it marks
    /// as safe may hold any.
    fn mention_limits(&self, template: &str) -> Map<String, Value> {
        let has_safe_value =
            template.split('|').skip(1).any(|filter| filter.trim_start().starts_with("safe"));
        let mut after_at = template.split("<@").skip(1);
        let kinds = [
            ("everyone", template.contains("@everyone") || template.contains("@here")),
            ("roles", template.contains("<@&")),
            ("users", after_at.any(|rest| !rest.starts_with('&'))),
        ];
        let allowed = kinds.into_iter().filter(|(_, is_made)| *is_made || has_safe_value);
        let parse: Vec<_> = allowed.map(|(kind, _)| kind).collect();
        Map::from_iter([("allowed_mentions".to_owned(), json!({ "parse": parse }))])
    }

    fn editing(&self) -> Option<&dyn Editing> {
        Some(&Edits)
    }
}
