//! What a database must do to hold an outbox. It keeps rows, and decides nothing.
//!
//! Times are milliseconds since 1970. A row's `data` is JSON that only the outbox reads.

use std::time::Duration;

use botpace_tower::BoxError;

/// How many items one transaction takes.
pub(crate) const BATCH: usize = 4_000;

#[allow(deprecated)]
pub use crate::deprecated::{Pick, Shelf, Standing};

/// The result of a database operation.
pub type Stored<T> = Result<T, BoxError>;

/// A database. It is called on a thread that may block.
pub trait Storage: Send + 'static {
    /// Runs `work` in one transaction, which is on disk when this returns.
    ///
    /// # Errors
    /// If `work` or the commit fails. Then none of it has happened, or all of it.
    fn transact(&mut self, work: &mut dyn FnMut(&mut dyn Tables) -> Stored<()>) -> Stored<()>;

    /// Erases the earlier versions of rows that its files may still hold.
    ///
    /// # Errors
    /// If the database fails.
    fn compact(&mut self) -> Stored<()> {
        Ok(())
    }

    /// What a node needs besides, if other nodes may use the database too.
    fn sharing(&self) -> Option<Sharing> {
        None
    }
}

/// How long a node's jobs stay its own after it was last heard from, by the database's clock.
pub const LEASE: Duration = Duration::from_secs(10);

/// One node's part in a database that several use.
pub struct Sharing {
    /// More connections for the same node, since each transaction waits for the network.
    pub connections: Vec<Box<dyn Storage>>,
    /// Its hold on its jobs.
    pub lease: Box<dyn Lease>,
}

/// A node's hold on its jobs. It is called on a thread that may block.
#[allow(clippy::missing_errors_doc, reason = "each fails only if the database does")]
pub trait Lease: Send + 'static {
    /// Takes the lease, or makes it last for [`LEASE`] from now.
    fn renew(&mut self) -> Stored<LeaseStatus>;
    /// Takes some of the unfinished jobs that no live node holds.
    fn take_over(&mut self) -> Stored<()>;
    /// The node's jobs that have changed, or become its own, since it last [held](Tables::hold)
    /// them.
    fn stirred(&mut self) -> Stored<Vec<JobId>>;
    /// Gives up the lease, and with it every job.
    fn leave(&mut self) -> Stored<()>;
}

/// Whether a node has its lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseStatus {
    /// The node has its lease.
    Admitted,
    /// Another node has a lease until this time, and the two would not share their budgets.
    Barred(i64),
}

/// The rows of an outbox, within a transaction.
#[allow(clippy::missing_errors_doc, reason = "each fails only if the database does")]
pub trait Tables {
    /// The value with this name. If there is none yet, `default` becomes it.
    fn setting(&mut self, name: &str, default: &str) -> Stored<String>;
    /// How many bytes the rows take.
    fn size(&mut self) -> Stored<u64>;

    /// Adds a job under a new id, which is greater than any before it.
    fn add_job(&mut self, job: &JobRow) -> Stored<JobId>;
    /// A job, which nobody else can change until the transaction ends.
    fn job(&mut self, id: JobId) -> Stored<Option<JobRow>>;
    /// The term for which this node holds a job, which it takes if nobody has it. Each taking
    /// starts a new term. If another node has the job, that node is told that it has changed.
    fn hold(&mut self, id: JobId) -> Stored<Option<i64>>;
    /// At most `limit` jobs, newest first.
    fn jobs(&mut self, filter: JobFilter, limit: usize) -> Stored<Vec<JobRow>>;
    /// How many jobs are unfinished: of those that are queues, or of the others.
    fn count_unfinished(&mut self, queues: bool) -> Stored<u64>;
    /// Replaces a job.
    fn put_job(&mut self, job: &JobRow) -> Stored<()>;
    /// Removes a job that has no items left, with its receipts and files.
    fn remove_job(&mut self, id: JobId) -> Stored<()>;

    /// At most `limit` of a job's items.
    fn items(&mut self, job: JobId, filter: ItemFilter<'_>, limit: usize) -> Stored<Vec<ItemRow>>;
    /// Adds or replaces items. No two have one number.
    fn put_items(&mut self, job: JobId, items: &[ItemRow]) -> Stored<()>;
    /// Removes items, with their receipts.
    fn remove_items(&mut self, job: JobId, numbers: &[i64]) -> Stored<()>;

    /// What became of the request with this key. Others who ask wait until the transaction ends.
    fn receipt(&mut self, key: &str) -> Stored<Option<Receipt>>;
    /// Adds or replaces a receipt.
    fn put_receipt(&mut self, key: &str, receipt: &Receipt) -> Stored<()>;

    /// Adds a piece of a file. The first makes the file, which belongs to no job yet.
    fn put_chunk(&mut self, file: i64, index: i64, bytes: &[u8], now: i64) -> Stored<()>;
    /// A piece of a file.
    fn chunk(&mut self, file: i64, index: i64) -> Stored<Option<Vec<u8>>>;
    /// Gives a file to a job.
    fn adopt_file(&mut self, file: i64, job: JobId) -> Stored<()>;
    /// Removes a file.
    fn remove_file(&mut self, file: i64) -> Stored<()>;
    /// Removes a file, unless a job has it.
    fn discard_file(&mut self, file: i64) -> Stored<()>;
    /// Removes the files that were begun before this time and belong to no job.
    fn remove_stray_files(&mut self, before: i64) -> Stored<()>;

    /// The rows of the bots' audiences, if it can keep them.
    fn audience_tables(&mut self) -> Option<&mut dyn AudienceTables> {
        None
    }
}

/// The rows of the bots' audiences, within a transaction.
#[allow(clippy::missing_errors_doc, reason = "each fails only if the database does")]
pub trait AudienceTables {
    /// Every audience.
    fn audiences(&mut self) -> Stored<Vec<AudienceRow>>;
    /// An audience. Nobody else can change or add it until the transaction ends.
    fn audience(&mut self, key: i64) -> Stored<Option<AudienceRow>>;
    /// Adds or replaces an audience.
    fn put_audience(&mut self, audience: &AudienceRow) -> Stored<()>;
    /// Removes an audience that has no members left.
    fn remove_audience(&mut self, key: i64) -> Stored<()>;

    /// At most `limit` of an audience's members.
    fn members(
        &mut self,
        key: i64,
        filter: MemberFilter<'_>,
        limit: usize,
    ) -> Stored<Vec<MemberRow>>;
    /// Adds or replaces members. No two have one chat.
    fn put_members(&mut self, key: i64, members: &[MemberRow]) -> Stored<()>;
    /// Removes members.
    fn remove_members(&mut self, key: i64, chats: &[&str]) -> Stored<()>;
}

/// The chats that one bot is known to have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AudienceRow {
    /// A hash of its platform and its bot.
    pub key: i64,
    /// About how many bytes its members take.
    pub bytes: i64,
    /// The rest.
    pub data: String,
}

/// One chat of an audience.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberRow {
    /// Its id.
    pub chat: String,
    /// Whether jobs leave it out.
    pub is_left_out: bool,
    /// The rest.
    pub data: String,
}

/// Some of an audience's members.
#[derive(Clone, Copy, Debug)]
pub enum MemberFilter<'a> {
    /// Those with these ids, in any order.
    Chats(&'a [&'a str]),
    /// Those after this id, in the order of their ids' bytes.
    After(&'a str),
    /// The same, but only those that jobs leave out.
    LeftOutAfter(&'a str),
}

/// A job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobRow {
    /// Its id.
    pub id: JobId,
    /// Whose queued calls it takes, if it is a queue.
    pub queue: Option<i64>,
    /// When its last item ended.
    pub finished: Option<i64>,
    /// The rest.
    pub data: String,
}

/// Some jobs.
#[derive(Clone, Copy, Debug)]
pub enum JobFilter {
    /// Those with a lower id.
    Before(JobId),
    /// The unfinished ones with a lower id.
    Unfinished(JobId),
    /// Those that finished before this time.
    FinishedBefore(i64),
    /// Those of one queue. Nobody else can change or add one until the transaction ends.
    Queue(i64),
}

/// One recipient of a job, or one queued call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemRow {
    /// Its place in its job, from 1.
    pub number: i64,
    /// How far it has come.
    pub stage: Stage,
    /// Its recipient.
    pub chat: String,
    /// The items of one line go one at a time.
    pub line: Option<i64>,
    /// It does not go before this.
    pub due: i64,
    /// It does not go from this time on.
    pub expires: i64,
    /// The rest.
    pub data: String,
}

/// How far an item has come. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// An earlier item of its line has not ended.
    #[default]
    Behind = 0,
    /// It goes when it is due.
    Ready = 1,
    /// A process has taken it, and waits for its turn.
    Claimed = 2,
    /// It may have left.
    Flying = 3,
    /// The platform took it.
    Sent = 4,
    /// The platform turned it down.
    Failed = 5,
    /// It left, and no answer came.
    Unknown = 6,
    /// Its time ran out.
    Expired = 7,
    /// Its job was cancelled.
    Cancelled = 8,
}

impl Stage {
    /// Every stage, at the place of its number.
    pub const ALL: [Self; 9] = [
        Self::Behind,
        Self::Ready,
        Self::Claimed,
        Self::Flying,
        Self::Sent,
        Self::Failed,
        Self::Unknown,
        Self::Expired,
        Self::Cancelled,
    ];
}

/// Some of a job's items. They come by number, unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub enum ItemFilter<'a> {
    /// Those with these numbers.
    Numbers(&'a [i64]),
    /// Those after this number that are at one of these stages.
    After(i64, &'a [Stage]),
    /// The ready ones that are due by this time, earliest first.
    Due(i64),
    /// Those behind or ready that expire by this time, earliest first.
    Expiring(i64),
    /// The claimed and the flying ones.
    Held,
    /// Those that are behind in this line.
    Behind(i64),
    /// The one of this line that is ready, claimed or flying.
    Head(i64),
    /// Those for this recipient.
    Chat(&'a str),
}

/// What a request with a key made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The job.
    pub job: JobId,
    /// The item, for a queued call.
    pub number: i64,
    /// A hash of the request.
    pub digest: String,
}

/// A job's id. Later jobs have greater ones.
pub type JobId = i64;
