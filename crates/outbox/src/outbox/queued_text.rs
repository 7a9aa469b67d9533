//! What a queued call said, so that an admin can tell which message was lost.

use botpace_profile::{Fields, Keep, Redactor};
use futures_util::TryStreamExt;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::outbox::view::stages;
use crate::records::{Body, Item, Job, QueuedCall};
use crate::{JobId, Outbox, Recipient, State};

/// A body is held in memory while its text is read. This is room for the largest video.
const LARGEST_BODY: usize = 52 << 20;

impl Outbox {
    /// As [`Outbox::recipients`], with the text of each queued call that has not been sent.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn recipients_with_text(
        &self,
        id: JobId,
        states: &[State],
        after: i64,
        limit: usize,
    ) -> Result<Vec<Recipient>> {
        let job = self.job(id).await?;
        self.with_text(self.page(job.items_id(), after, stages(states), limit).await?, &job).await
    }

    pub(crate) async fn with_text(&self, items: Vec<Item>, job: &Job) -> Result<Vec<Recipient>> {
        let mut recipients = Vec::new();
        for item in items {
            let text = match item.queued_call(&self.0.key) {
                Some(call) => self.text_of(call, job).await?,
                None => None,
            };
            recipients.push(Recipient { text, ..Recipient::of(item, job) });
        }
        Ok(recipients)
    }

    async fn text_of(&self, call: QueuedCall, job: &Job) -> Result<Option<String>> {
        let body = match call.body {
            None => call.post.fields.to_string().into_bytes(),
            Some(Body::Text(text)) => text.into_bytes(),
            Some(Body::File(file)) => {
                let (mut chunks, mut body) = (self.read_file(file), Vec::new());
                loop {
                    match chunks.try_next().await {
                        Ok(Some(chunk)) if body.len() < LARGEST_BODY => body.extend(chunk),
                        Ok(None) => break body,
                        Err(error @ Error::Storage(_)) => return Err(error),
                        _ => return Ok(None),
                    }
                }
            }
        };
        let Ok(head) = call.post.head().body(()) else { return Ok(None) };
        let query = head.uri().query().unwrap_or_default();
        let mut fields: Map<_, _> = serde_json::from_slice(&body).unwrap_or_else(|_| {
            let form = Fields::read(head.headers(), &body[..], &[], Keep::Everything, u64::MAX);
            let form = form.unwrap_or_default();
            form.iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
        });
        let query = form_urlencoded::parse(query.as_bytes());
        fields.extend(query.map(|(name, value)| (name.into_owned(), value.into())));
        let fields = Value::Object(fields);
        let text = match self.sender_of(job) {
            Ok(sender) => sender.profile().posting().text_in(&fields),
            Err(_) => fields.to_string(),
        };
        Ok(Some(Redactor::new([&*call.token]).redact(&text)))
    }
}
