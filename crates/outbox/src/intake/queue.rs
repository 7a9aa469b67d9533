//! A bot's own call is stored, and answered at once.

use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::{Fields, Post, Upload};
use botpace_tower::{Fate, PreparedCall, Sender};
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use http::Response;
use http::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, EXPECT, HOST, TRANSFER_ENCODING,
};
use http_body::Body as _;
use http_body_util::BodyExt;
use serde_json::{Map, Value};

use super::DEFAULT_LIFETIME;
use crate::error::{Error, Result};
use crate::records::{
    Body, Detail, Item, Job, JobTransaction, Kind, Phase, QueuedCall, SendOptions, Stop,
};
use crate::storage::{JobFilter, Receipt, Tables};
use crate::{JobId, Outbox, writer};

/// A larger body is stored as a file.
const LARGEST_INLINE: u64 = 16 << 10;
/// A call is held in memory to be taken apart. This is room for the largest video of an album.
const LARGEST_JOINED: u64 = 52 << 20;
/// A queue that has run empty gives way to a new job after this long, so that it can be pruned.
const REUSED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// How a queued call is to be treated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queueing {
    /// Its priority.
    pub lane: Lane,
    /// It expires if it is still unsent after this long.
    pub ttl: Option<Duration>,
    /// Send it again when its outcome is unknown.
    pub at_least_once: bool,
    /// It may be packed into an album with the calls behind it.
    pub albums: bool,
    /// It may be joined into a digest with the calls behind it.
    pub digests: bool,
}

/// A call that is on disk.
#[derive(Debug)]
#[non_exhaustive]
pub struct Queued {
    /// Its bot's queue.
    pub job: JobId,
    /// Its number within that job.
    pub number: i64,
    /// A success in the platform's shape, for its caller.
    pub response: Response<Bytes>,
}

/// All that the transaction needs.
struct Entry {
    queue: Job,
    item: Item,
    /// Its idempotency key, and a hash of the call.
    key: Option<(String, String)>,
}

impl Outbox {
    /// Stores a call that `sender` has received for this platform.
    ///
    /// # Errors
    /// If it cannot be stored. Then it will not be sent, unless only the commit's answer was lost.
    pub async fn enqueue(
        &self,
        platform: &str,
        sender: &Sender,
        prepared: &PreparedCall<'_>,
        how: Queueing,
    ) -> Result<Queued> {
        if self.is_cut_off() {
            return Err(Error::Storage("the database does not answer".to_owned()));
        }
        let (call, Queueing { at_least_once, albums, digests, .. }) = (prepared.call(), how);
        let options = SendOptions { at_least_once, albums, digests };
        let mut files = Vec::new();
        let stored = async {
            let queued = match self.taken_apart(sender, prepared, options, &mut files).await? {
                Some(post) => QueuedCall { token: call.token().to_owned(), post, body: None },
                None => self.verbatim(prepared, &mut files).await?,
            };
            let now = self.now();
            let mut queue = Job {
                kind: Kind::Queue,
                phase: Phase::Active,
                name: "Queued calls".to_owned(),
                platform: platform.to_owned(),
                bot: call.bot_label(),
                fingerprint: call.fingerprint(),
                token: self.0.key.seal(&call.token())?,
                lane: how.lane.into(),
                created: now,
                start: now,
                lifetime: DEFAULT_LIFETIME,
                ..Job::default()
            };
            queue.queue = Some(queue.queue_key());
            queue.account.open(now, now);
            let detail = Detail {
                call: Some(self.0.key.seal(&queued)?),
                files: files.clone(),
                options: Some(options),
                accepted: Some(now),
                ..Detail::default()
            };
            let item = Item {
                chat: call.chat_label(),
                line: call.to_call(Duration::ZERO).line.map(|line| line.to_bits().cast_signed()),
                due: now,
                expires: now + how.ttl.unwrap_or(DEFAULT_LIFETIME),
                detail,
                ..Item::default()
            };
            let key = prepared.head().headers.get("idempotency-key").filter(|key| !key.is_empty());
            let key = key.map(|key| {
                let name = format!("call {} {}", call.fingerprint(), blake3::hash(key.as_bytes()));
                (name, prepared.signature().to_string())
            });
            // The task outlives a caller that hangs up, so a stored call always wakes its runner.
            let outbox = self.clone();
            tokio::spawn(async move {
                let (entry, writer) = (Entry { queue, item, key }, outbox.clone());
                let place = outbox.0.storage.run(move |tables| writer.enter(tables, entry)).await?;
                outbox.nudge(place.0);
                Ok::<_, Error>(place)
            })
            .await?
        };
        let stored = stored.await;
        if stored.is_err() {
            self.discard_files(files).await;
        }
        let (job, number) = stored?;
        prepared.notify(Fate::Queued);
        let now = botpace_core::Time::EPOCH + self.now().since(Default::default());
        let fields = prepared.fields(LARGEST_INLINE * 4).await.unwrap_or_default();
        let own = sender.dialect().and_then(|dialect| dialect.queued(call, &fields, now));
        Ok(Queued { job, number, response: own.unwrap_or_else(|| call.queued(now)) })
    }

    fn enter(&self, tables: &mut dyn Tables, entry: Entry) -> Result<(JobId, i64)> {
        let (Entry { queue, mut item, key }, now) = (entry, self.now());
        let latest = tables.jobs(JobFilter::Queue(queue.queue.unwrap_or_default()), 1)?.pop();
        if let Some((key, digest)) = &key
            && let Some(receipt) = tables.receipt(key)?
        {
            item.detail.files.iter().try_for_each(|file| tables.remove_file(*file))?;
            let is_same = receipt.digest == *digest;
            return is_same.then_some((receipt.job, receipt.number)).ok_or(Error::KeyReused);
        }
        self.check_room(tables)?;
        let open = latest.map(Job::from).filter(|job| match job.phase {
            // New calls get a new queue, so that they need not wait for an operator.
            _ if job.is_damaged || job.is_restored => false,
            Phase::Active => job.finished.is_none() || now < job.created + REUSED_FOR,
            phase => matches!(phase, Phase::Paused(_)),
        });
        let id = match open {
            Some(job) if job.counts.pending >= self.caps().queued => {
                return Err(self.reached("queued_calls"));
            }
            Some(job) => job.id,
            None => self.add_job(tables, &queue)?,
        };

        let mut tx = JobTransaction::open(tables, id, now)?;
        // The platform may have been wrong about the token, and a new call is a reason to ask
        // again.
        if tx.job.phase == Phase::Paused(Stop::Token) {
            tx.job.phase = Phase::Active;
        }
        let counts = &mut tx.job.counts;
        (counts.recipients, counts.pending) = (counts.recipients + 1, counts.pending + 1);
        let number = counts.recipients.cast_signed();
        item.number = number;
        item.detail.files.iter().try_for_each(|file| tx.tables.adopt_file(*file, id))?;
        if let Some((key, digest)) = key {
            tx.tables.put_receipt(&key, &Receipt { job: id, number, digest })?;
        }
        tx.requeue(item)?;
        tx.close().map(|_| (id, number))
    }

    async fn verbatim(
        &self,
        prepared: &PreparedCall<'_>,
        files: &mut Vec<i64>,
    ) -> Result<QueuedCall> {
        let is_small = prepared.body().size_hint().lower() <= LARGEST_INLINE;
        let inline =
            if is_small { Some(prepared.body().collect().await?.to_bytes()) } else { None };
        let body = match inline.and_then(|bytes| String::from_utf8(bytes.into()).ok()) {
            Some(text) => Body::Text(text),
            None => {
                let file = self.store_file(prepared.body().into_data_stream().err_into()).await?;
                files.push(file);
                Body::File(file)
            }
        };
        let (token, post) = (prepared.call().token().to_owned(), head_of(prepared, &[]));
        Ok(QueuedCall { token, post, body: Some(body) })
    }

    /// The call as fields and files, if it could be joined with others like it.
    async fn taken_apart(
        &self,
        sender: &Sender,
        prepared: &PreparedCall<'_>,
        options: SendOptions,
        files: &mut Vec<i64>,
    ) -> Result<Option<Post>> {
        if !options.albums && !options.digests {
            return Ok(None);
        }
        let is_large = prepared.body().size_hint().lower() > LARGEST_INLINE;
        let _turn = if is_large { Some(self.0.taking_apart.lock().await) } else { None };
        let largest = if options.albums { LARGEST_JOINED } else { LARGEST_INLINE };
        let Some(fields) = prepared.fields(largest).await else { return Ok(None) };
        let mut post = head_of(prepared, &[CONTENT_TYPE, CONTENT_ENCODING]);
        post.target = prepared.head().uri.path().to_owned();
        post.fields = typed(prepared, &fields).await?.into();
        post.uploads =
            fields.files().iter().map(|it| Upload::new(&it.field, &it.name, 0)).collect();
        let pair = [post.clone(), post.clone()];
        if writer::pack(sender, options, &pair).is_none_or(|(_, taken)| taken < pair.len()) {
            return Ok(None);
        }
        for (upload, file) in post.uploads.iter_mut().zip(fields.files()) {
            upload.file = self.store_file(stream::iter([Ok(file.content.clone())])).await?;
            files.push(upload.file);
        }
        Ok(Some(post))
    }
}

/// A JSON body keeps its types. Any other field is text.
async fn typed(prepared: &PreparedCall<'_>, fields: &Fields) -> Result<Map<String, Value>> {
    let mut json = Map::new();
    if fields.files().is_empty() {
        let body = prepared.body().collect().await?.to_bytes();
        json = serde_json::from_slice(&body).unwrap_or_default();
    }
    let query = prepared.head().uri.query().unwrap_or_default();
    form_urlencoded::parse(query.as_bytes()).for_each(|(name, _)| _ = json.remove(&*name));
    let typed = fields
        .iter()
        .map(|(name, text)| (name.to_owned(), json.remove(name).unwrap_or_else(|| text.into())));
    Ok(typed.collect())
}

fn head_of(prepared: &PreparedCall<'_>, without: &[http::HeaderName]) -> Post {
    let (head, mut post) = (prepared.head(), Post::default());
    let of_this_hop = [HOST, EXPECT, CONTENT_LENGTH, TRANSFER_ENCODING];
    let kept = head.headers.iter().filter(|(name, _)| {
        // Two calls that differ in their keys alone can still be joined.
        let is_key = !without.is_empty() && *name == "idempotency-key";
        !is_key && !of_this_hop.contains(name) && !without.contains(name)
    });
    let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    post.headers = kept.map(|(name, value)| (name.to_string(), text(value))).collect();
    post.method = head.method.to_string();
    post.target = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
    post
}
