//! A bot's own call is stored, and answered at once.

use std::time::Duration;

use botpace_core::Lane;
use botpace_profile::Post;
use botpace_tower::{Fate, PreparedCall, Sender};
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use http::Response;
use http::header::CONTENT_ENCODING;
use http_body::Body as _;
use http_body_util::BodyExt;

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
const LARGEST_TAKEN_APART: u64 = 52 << 20;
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
    /// Its text is neither split when it is too long, nor sent as plain text when its markup is
    /// rejected.
    pub verbatim: bool,
}

/// A call that is on disk.
#[derive(Debug)]
#[non_exhaustive]
pub struct Queued {
    /// Its bot's queue.
    pub job: JobId,
    /// Its number within that job.
    pub number: i64,
    /// How many messages its text will take.
    pub parts: usize,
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
    /// [`Error::Invalid`] means that its text is too long even to be split.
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
        let (call, Queueing { at_least_once, albums, digests, verbatim, .. }) =
            (prepared.call(), how);
        let options = SendOptions { at_least_once, albums, digests, fit: !verbatim };
        let (post, parts) = taken_apart(sender, prepared, options).await?;
        let mut files = Vec::new();
        let stored = async {
            let queued = match post {
                Some(post) => self.with_stored_uploads(prepared, post, &mut files).await?,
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
        Ok(Queued { job, number, parts, response: own.unwrap_or_else(|| call.queued(now)) })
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
        let number = tx.count_new_item();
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
        let (token, post) = (prepared.call().token().to_owned(), Post::of_head(prepared.head()));
        Ok(QueuedCall { token, post, body: Some(body) })
    }

    async fn with_stored_uploads(
        &self,
        prepared: &PreparedCall<'_>,
        mut post: Post,
        files: &mut Vec<i64>,
    ) -> Result<QueuedCall> {
        if !post.uploads.is_empty() {
            let _turn = self.0.taking_apart.lock().await;
            let unreadable =
                || Error::Storage("the call's files could not be read back".to_owned());
            let fields = prepared.fields(LARGEST_TAKEN_APART).await.ok_or_else(unreadable)?;
            for (upload, file) in post.uploads.iter_mut().zip(fields.files()) {
                upload.file = self.store_file(stream::iter([Ok(file.content.clone())])).await?;
                files.push(upload.file);
            }
        }
        Ok(QueuedCall { token: prepared.call().token().to_owned(), post, body: None })
    }
}

/// The call as fields and files, if it may have to be joined, split or made plain. Any other is
/// stored as it came. Also tells how many messages its text takes.
async fn taken_apart(
    sender: &Sender,
    prepared: &PreparedCall<'_>,
    options: SendOptions,
) -> Result<(Option<Post>, usize)> {
    let may_join = options.albums || options.digests;
    let may_change = options.fit || may_join;
    let Some(post) = (if may_change { prepared.post().await } else { None }) else {
        return Ok((None, 1));
    };
    let fitter = sender.fitter();
    let is_joinable = may_join
        && writer::pack(sender, options, &[post.clone(), post.clone()])
            .is_some_and(|(_, taken)| taken == 2);
    if !options.fit {
        return Ok((is_joinable.then_some(post), 1));
    }
    let parts = fitter.parts_of_send(&post).map_err(|fault| {
        prepared.note_oversized_text();
        Error::Invalid(fault.to_string())
    })?;
    // Only a small body of text can still be taken apart once its markup has been rejected.
    let is_inline = post.uploads.is_empty()
        && prepared.body().size_hint().lower() <= LARGEST_INLINE
        && !prepared.head().headers.contains_key(CONTENT_ENCODING);
    let needs_fields = is_joinable
        || parts.is_some()
        || !is_inline && fitter.rules().without_markup(&post).is_some();
    Ok((needs_fields.then_some(post), parts.map_or(1, |parts| parts.len())))
}
