//! From claimed items to one request.

use std::collections::BTreeMap;
use std::sync::Arc;

use botpace_core::Key;
use botpace_profile::{BodyPiece, Change, Post, PostAction};
use botpace_tower::{Options, Sender};
use futures_util::{StreamExt, stream};
use http::Request;
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::allowance::{Allowance, AllowancePlace};
use super::remaining::{Position, Remaining};
use crate::error::{Error, Result};
use crate::form::{self, Streamed};
use crate::records::{Body, DAMAGED_ITEM, Item, Job, Kind, QueuedCall};
use crate::writer::{self, Addressee, Writer};
use crate::{Outbox, SecretKey};

/// A job's text and token, as they were at one revision.
pub(super) struct JobRevision {
    pub(super) job: Job,
    key: SecretKey,
    token: String,
    writer: Writer,
    pub(super) file_ids: Mutex<BTreeMap<String, String>>,
    /// Held by the one delivery that uploads, so that the others can use the file's id.
    pub(super) uploading: tokio::sync::Mutex<()>,
    pub(super) allowance: Arc<Allowance>,
    /// Held by the one delivery of the job that is in line for a place in the allowance.
    turn: tokio::sync::Mutex<()>,
    /// Cancelled to withdraw the deliveries that are still waiting.
    pub(super) recall: CancellationToken,
}

/// One call, and the items that it carries.
pub(super) struct ComposedCall {
    pub(super) post: Post,
    pub(super) body: Option<Body>,
    pub(super) load: Load,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    /// The items, the head of their line first.
    pub(super) numbers: Vec<i64>,
    /// How many messages of each it carries.
    pub(super) parts: usize,
    /// How many more each has to send.
    pub(super) left: usize,
    /// Where the head stood before this call.
    pub(super) position: Position,
    /// The id of the message that it deletes, if an edit has left that one over.
    pub(super) surplus: Option<String>,
}

impl Load {
    /// Why its item has ended, and how much of a split message had gone before.
    pub(super) fn explain(&self, reason: &str) -> String {
        let (sent, all) = (self.position.sent, self.position.sent + self.parts + self.left);
        match self.position.text_hash {
            Some(_) if all > 1 => format!("{reason} (after {sent} of {all} parts)"),
            _ => reason.to_owned(),
        }
    }
}

impl JobRevision {
    pub(super) fn new(outbox: &Outbox, job: &Job) -> Result<Arc<Self>> {
        let sender = outbox.sender_of(job)?;
        Ok(Arc::new(Self {
            job: job.clone(),
            key: outbox.0.key.clone(),
            token: outbox.0.key.open(&job.token)?,
            writer: Writer::new(&job.message, &sender).map_err(Error::Invalid)?,
            file_ids: Mutex::new(job.file_ids.clone()),
            uploading: Default::default(),
            allowance: outbox.0.allowances.of(job, &sender),
            turn: Default::default(),
            recall: outbox.0.closing.child_token(),
        }))
    }

    pub(super) fn number(&self) -> u32 {
        self.job.revision
    }

    pub(super) async fn place(&self) -> AllowancePlace {
        self.allowance.place(&self.turn).await
    }

    /// Whether a call that ends in doubt may be one that is sent again.
    pub(super) fn is_repeated(&self) -> bool {
        self.job.options.at_least_once || self.job.queue.is_some()
    }

    /// The next call of `head`, packed with those of as many of its followers as fit.
    pub(super) fn compose(
        &self,
        sender: &Sender,
        head: &Item,
        followers: &[Item],
    ) -> Result<ComposedCall> {
        let Remaining { mut posts, body, position } = self.remaining(sender, head)?;
        let (own, options) = (posts.len(), head.options(&self.job));
        if own == 1 && body.is_none() {
            let is_alike = |it: &&Item| it.options(&self.job) == options && it.chat == head.chat;
            let alike = followers.iter().take_while(is_alike);
            posts.extend(alike.map_while(|it| match self.remaining(sender, it) {
                Ok(Remaining { mut posts, body: None, .. }) if posts.len() == 1 => posts.pop(),
                _ => None,
            }));
        }
        let (mut post, taken) = writer::pack(sender, options, &posts)
            .ok_or_else(|| Error::Invalid("it has nothing left to send".to_owned()))?;
        if head.detail.moved && head.detail.call.is_some() {
            post.target = sender.profile().posting().redirect(&post.target, &head.chat);
        }
        let (items, parts) = if own == 1 { (taken, 1) } else { (1, taken) };
        let numbers: Vec<_> =
            [head].into_iter().chain(followers).take(items).map(|it| it.number).collect();
        if self.job.kind == Kind::Send {
            let nonce = self.nonce(&numbers, &position);
            sender.profile().posting().add_nonce(&mut post, &head.chat, nonce);
        }
        let editing =
            (self.job.kind == Kind::Edit).then(|| sender.fitter().rules().editing()).flatten();
        let deleted =
            editing.and_then(|it| it.target(&post)).filter(|it| it.change == Change::Delete);
        let surplus = deleted.and_then(|mut target| target.ids.pop());
        Ok(ComposedCall {
            post,
            body,
            load: Load { numbers, parts, left: own - parts, position, surplus },
        })
    }

    /// The same for each attempt at this part of these items, and different for any other message.
    /// The job's id alone would not do: another data directory has the same ids.
    fn nonce(&self, numbers: &[i64], position: &Position) -> u64 {
        let job = [self.job.id, self.job.created.0, position.sent as i64];
        let text_hash = position.text_hash.map(u64::cast_signed);
        let words = job.iter().chain(numbers).chain(&text_hash).map(|number| number.to_le_bytes());
        Key::of_bot(words).to_bits()
    }

    /// The calls that an item has yet to make.
    pub(super) fn remaining(&self, sender: &Sender, item: &Item) -> Result<Remaining> {
        let (posts, body) = self.posts(sender, item)?;
        if !item.options(&self.job).fit || self.job.kind == Kind::Delete {
            return Ok(Remaining::of(posts, body, &item.detail));
        }
        Remaining::fitted(sender.fitter(), posts, body, &item.detail, self.job.kind != Kind::Edit)
    }

    /// All of an item's calls, before any text is split.
    fn posts(&self, sender: &Sender, item: &Item) -> Result<(Vec<Post>, Option<Body>)> {
        let (message, detail) = (&self.job.message, &item.detail);
        let damaged = || Error::Invalid(DAMAGED_ITEM.to_owned());
        if detail.damaged.is_some() {
            return Err(damaged());
        } else if self.job.kind == Kind::Queue {
            let call = item.queued_call(&self.key).ok_or_else(damaged)?;
            let QueuedCall { post, body, .. } = self.with_token(call);
            return Ok((vec![post], body));
        }
        let to = Addressee { token: &self.token, row: item.row(&message.columns) };
        let delete = |id: &String| self.writer.write(sender, PostAction::Delete(id), to);
        let posts = match self.job.kind {
            Kind::Edit if self.job.options.fit => {
                self.writer.fitted_edits(sender, to, &detail.targets)
            }
            Kind::Edit => self.writer.edit(sender, to, &detail.targets).map(|edit| vec![edit]),
            Kind::Delete => detail.targets.iter().map(delete).collect(),
            _ => self.writer.sends(sender, to, &message.files, &self.file_ids.lock()),
        };
        let mut posts = posts.map_err(Error::Invalid)?;
        // A correction has made a caption of the text, but the medium that would carry it has
        // already been sent. So the text goes by itself, at a place after the parts that are out.
        if posts.len() < detail.planned && self.job.kind == Kind::Send {
            let text = self.writer.write(sender, PostAction::Send, to).map_err(Error::Invalid)?;
            posts.resize(detail.planned.min(detail.parts + 1).max(posts.len() + 1), text);
        }
        Ok((posts, None))
    }

    fn with_token(&self, mut call: QueuedCall) -> QueuedCall {
        if call.token != self.token && !call.token.is_empty() {
            let (old, new) = (&call.token, &self.token);
            let encoded =
                |token: &str| form_urlencoded::byte_serialize(token.as_bytes()).collect::<String>();
            let headers = call.post.headers.iter_mut().map(|(_, value)| value);
            let body = if let Some(Body::Text(text)) = &mut call.body { Some(text) } else { None };
            let fields =
                call.post.fields.as_object_mut().into_iter().flat_map(|it| it.values_mut());
            let fields = fields.filter_map(|value| match value {
                Value::String(text) if text == old => Some(text),
                _ => None,
            });
            for text in headers.chain(body).chain(fields).chain([&mut call.post.target]) {
                *text = if text.contains(old) {
                    text.replace(old, new)
                } else {
                    text.replace(&encoded(old), &encoded(new))
                };
            }
        }
        call
    }
}

impl ComposedCall {
    /// Its request, if its body is nothing but its fields as JSON. Most calls of a job are so.
    pub(super) fn json_request(&self, options: Options) -> Option<Result<Request<&Value>>> {
        (self.body.is_none() && self.post.is_json()).then_some(())?;
        let head = self.post.head().extension(options).header(CONTENT_TYPE, "application/json");
        Some(head.body(&self.post.fields).map_err(invalid_head))
    }

    /// The request of any other call.
    pub(super) fn request(&self, outbox: &Outbox, options: Options) -> Result<Request<Streamed>> {
        let content = |piece| match piece {
            BodyPiece::Bytes(bytes) => stream::iter([Ok(bytes)]).boxed(),
            BodyPiece::File(file) => outbox.read_file(file),
            _ => stream::empty().boxed(),
        };
        let request = match &self.body {
            Some(Body::Text(text)) => {
                self.post.head().body(vec![BodyPiece::Bytes(text.clone().into())])
            }
            Some(Body::File(file)) => self.post.head().body(vec![BodyPiece::File(*file)]),
            None => self.post.to_request(fastrand::u128(..)),
        };
        let mut request = request.map_err(invalid_head)?.map(|pieces| {
            let pieces: Vec<_> = pieces.into_iter().map(content).collect();
            form::streamed(stream::iter(pieces).flatten().boxed())
        });
        request.extensions_mut().insert(options);
        Ok(request)
    }

    /// Whether it uploads one of its job's stored files.
    pub(super) fn has_stored_upload(&self) -> bool {
        self.post.uploads.iter().any(|upload| upload.text.is_none())
    }
}

fn invalid_head(why: http::Error) -> Error {
    Error::Invalid(format!("its call cannot be written: {why}"))
}
