use std::collections::{BTreeMap, HashMap};
use std::f64::consts::TAU;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use botpace_core::Time;
use botpace_outbox::storage::{Storage, Stored, Tables};
use botpace_outbox::{
    AudienceTracker, Error, JobId, JobState, JobView, Order, Outbox, Queued, Queueing, Recipient,
    SecretKey, Senders, Setup, State, Submission, Submitted,
};
use botpace_profile::{Document, Fields, ImitatedCall, Keep, Profile, Turn};
use botpace_store::{Sqlite, copy_database};
use botpace_tower::{Pace, PaceLayer, Pacer, Replay, Sender, Undelivered, WriteCheck};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{Instant, advance, sleep, timeout_at};
use tower::util::BoxCloneSyncService;
use tower::{Layer, service_fn};

use super::Database;

pub(crate) const TOKEN: &str = "1:s3cret";
/// The wall clock when a rig is made: a Saturday, the day before Europe's clocks go forward.
const EPOCH: &str = "2027-03-27T08:00:00Z";
pub(crate) const HOUR: f64 = 3_600.0;
pub(crate) const DAY: f64 = 24.0 * HOUR;
const ONE_WAY: Duration = Duration::from_millis(20);

/// What a script does in place of the imitation, if anything.
pub(crate) type Scripted = Option<Result<Response<Bytes>, Undelivered>>;
type Script = Box<dyn Fn(&Arrival, &[Arrival]) -> Scripted + Send>;
type Client = BoxCloneSyncService<Request<Replay>, Response<Full<Bytes>>, Undelivered>;

/// A call as the platform saw it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arrival {
    /// Seconds since the rig was made.
    pub(crate) at: f64,
    pub(crate) line: String,
    pub(crate) authorization: String,
    pub(crate) chat: String,
    pub(crate) fields: BTreeMap<String, String>,
    pub(crate) files: Vec<Bytes>,
    pub(crate) accepted: bool,
}

impl Arrival {
    pub(crate) fn get(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    /// What a calendar and a clock in this zone showed, as in `03-27 09:00`.
    pub(crate) fn wall_time(&self, zone: &str) -> String {
        let time = EPOCH.parse::<Timestamp>().unwrap() + Duration::from_secs_f64(self.at);
        time.in_tz(zone).unwrap().strftime("%m-%d %H:%M").to_string()
    }

    pub(crate) fn method(&self) -> &str {
        self.line.rsplit('/').next().unwrap()
    }
}

/// The outside world, which outlives any process.
struct World {
    /// The median of the time that an answer takes, in seconds, and what draws each.
    work: Mutex<(f64, fastrand::Rng)>,
    losses: Mutex<Option<fastrand::Rng>>,
    /// While storage is slow, each commit sends something here and waits until that is dropped.
    slow_commits: Mutex<Option<mpsc::UnboundedSender<oneshot::Sender<()>>>>,
    /// How long it takes to connect to the platform.
    connecting: Mutex<Duration>,
    /// Where the pacer's journal is, if it has one.
    journal: Mutex<Option<TempDir>>,
    /// What is laid over Telegram's profile.
    overrides: Mutex<&'static str>,
    keeps_audiences: AtomicBool,
    /// What the next poll gets.
    updates: Mutex<Vec<Value>>,
    started: Instant,
    arrivals: Mutex<Vec<Arrival>>,
    script: Mutex<Script>,
    database: Database,
}

impl World {
    /// Each process gets a copy of the last one's journal, which that one may still be writing to.
    fn pacer(&self) -> Pacer {
        let Some(dir) = &*self.journal.lock() else { return Pacer::new() };
        let path = |process: usize| dir.path().join(format!("{process}.db"));
        let process = (1..).find(|it| !path(*it).exists()).unwrap();
        if process > 1 {
            copy_database(&path(process - 1), &path(process)).unwrap();
        }
        Pacer::with_journal(Sqlite::open(&path(process)).unwrap()).unwrap()
    }

    fn draw_work(&self) -> Duration {
        let (median, dice) = &mut *self.work.lock();
        let normal = (-2.0 * (1.0 - dice.f64()).ln()).sqrt() * (TAU * dice.f64()).cos();
        Duration::from_secs_f64(*median * (0.5 * normal).exp())
    }
}

pub(crate) struct Rig {
    pub(crate) outbox: Outbox,
    pub(crate) pacer: Pacer,
    pub(crate) paces: Paces,
    /// While this is set, every transaction fails at its commit.
    pub(crate) is_broken: Arc<AtomicBool>,
    world: Arc<World>,
}

#[derive(Clone)]
pub(crate) struct Paces(pub(crate) HashMap<&'static str, Pace<Client>>);

impl Senders for Paces {
    fn courier(&self, platform: &str, _: &[&str]) -> Result<Sender, String> {
        self.0.get(platform).map(Pace::sender).ok_or_else(|| "no such platform".to_owned())
    }
}

struct Breakable<S>(S, Arc<AtomicBool>, Arc<World>);

impl<S: Storage> Storage for Breakable<S> {
    fn transact(&mut self, work: &mut dyn FnMut(&mut dyn Tables) -> Stored<()>) -> Stored<()> {
        self.0.transact(&mut |tables| {
            work(tables)?;
            let (held, released) = oneshot::channel();
            _ = self.2.slow_commits.lock().as_ref().map(move |commits| commits.send(held));
            _ = released.blocking_recv();
            if self.1.load(Ordering::SeqCst) { Err("the disk is full".into()) } else { Ok(()) }
        })?;
        let is_lost = self.2.losses.lock().as_mut().is_some_and(|dice| dice.u8(..3) == 0);
        if is_lost { Err("the answer to the commit was lost".into()) } else { Ok(()) }
    }
}

impl Rig {
    pub(crate) async fn new() -> Self {
        Self::scripted(|_, _| None).await
    }

    /// The script sees each arrival, and those before it.
    pub(crate) async fn scripted(
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + 'static,
    ) -> Self {
        let database = Database::new();
        let script = Mutex::new(Box::new(script) as Script);
        let (arrivals, losses, slow_commits, connecting, journal, overrides) = Default::default();
        let work = Mutex::new((0.0, fastrand::Rng::with_seed(7)));
        let world = World {
            work,
            started: Instant::now(),
            arrivals,
            script,
            database,
            losses,
            slow_commits,
            connecting,
            journal,
            overrides,
            keeps_audiences: AtomicBool::new(false),
            updates: Mutex::default(),
        };
        Self::open(Arc::new(world), "the key").await.unwrap()
    }

    /// Nothing more of this process reaches the disk, and another starts after this many seconds.
    pub(crate) async fn crash(&mut self, down_for: f64) {
        self.is_broken.store(true, Ordering::SeqCst);
        let outbox = self.outbox.clone();
        tokio::spawn(async move { outbox.close().await });
        wait(down_for).await;
        self.pacer.flush().await;
        *self = self.reopen("the key").await.unwrap();
    }

    pub(crate) async fn reopen(&self, key: &str) -> Result<Self, Error> {
        Self::open(self.world.clone(), key).await
    }

    async fn open(world: Arc<World>, key: &str) -> Result<Self, Error> {
        let is_broken = Arc::<AtomicBool>::default();
        let storage = Breakable(world.database.open(), is_broken.clone(), world.clone());
        Ok(Self { is_broken, ..Self::on(world, storage, key).await? })
    }

    /// Another node in the same world.
    #[allow(dead_code, reason = "only one of the stores can be shared")]
    pub(crate) async fn beside(&self, storage: impl Storage) -> Result<Self, Error> {
        Self::on(self.world.clone(), storage, "the key").await
    }

    async fn on(world: Arc<World>, storage: impl Storage, key: &str) -> Result<Self, Error> {
        let pacer = world.pacer();
        let (is_broken, tracker) = (Arc::default(), AudienceTracker::default());
        let paces = botpace_platforms::all()
            .map(|it| (it.name(), pace(it, &pacer, &tracker, world.clone())));
        let paces = Paces(paces.collect());
        let mut setup = Setup::new(storage, SecretKey::new(key), paces.clone());
        let (epoch, started) = (EPOCH.parse::<Timestamp>().unwrap(), world.started);
        setup.clock = Box::new(move || epoch + started.elapsed());
        setup.tracker = tracker;
        let outbox = Outbox::open(setup).await?;
        outbox.start().await?;
        Ok(Self { outbox, pacer, paces, is_broken, world })
    }

    /// For this many seconds, a third of the transactions commit and then seem to have failed.
    pub(crate) async fn lose_commits_answers(&self, seconds: f64) {
        *self.world.losses.lock() = Some(fastrand::Rng::with_seed(7));
        wait(seconds).await;
        *self.world.losses.lock() = None;
    }

    /// For this many seconds no commit ends.
    #[allow(dead_code, reason = "a server's own timeouts do not follow paused time")]
    pub(crate) async fn hang_storage(&self, seconds: f64) {
        self.slow_storage(seconds, seconds).await;
    }

    /// For `seconds`, each commit takes `each` seconds. Paused time stands still while a thread is
    /// blocked, so it is moved by hand.
    pub(crate) async fn slow_storage(&self, each: f64, seconds: f64) {
        let (sender, mut commits) = mpsc::unbounded_channel();
        *self.world.slow_commits.lock() = Some(sender);
        let end = Instant::now() + Duration::from_secs_f64(seconds);
        while Instant::now() < end
            && let Ok(_held) = timeout_at(end, commits.recv()).await
        {
            let done = end.min(Instant::now() + Duration::from_secs_f64(each));
            while Instant::now() < done {
                advance(Duration::from_millis(5)).await;
                for _ in 0..10 {
                    yield_now().await;
                }
            }
        }
        *self.world.slow_commits.lock() = None;
        drop(commits);
        wait(0.01).await;
    }

    /// Restarts with a journal, so that freezes outlive a crash.
    #[allow(dead_code, reason = "the journal is the same beside either store")]
    pub(crate) async fn keep_a_journal(&mut self) {
        *self.world.journal.lock() = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).ok();
        self.crash(0.0).await;
    }

    /// Restarts with a tracker on the bots' calls.
    pub(crate) async fn keep_audiences(&mut self) {
        self.world.keeps_audiences.store(true, Ordering::SeqCst);
        self.crash(0.0).await;
    }

    /// A live call of the Telegram bot.
    pub(crate) async fn call(&self, method: &str, body: Value) {
        let request = Request::post(format!("/bot{TOKEN}/{method}"))
            .header("content-type", "application/json");
        let request = request.body(Full::<Bytes>::from(body.to_string())).unwrap();
        self.paces.0["telegram"].respond(request, Default::default()).await;
    }

    /// The Telegram bot polls, and gets this update.
    pub(crate) async fn poll(&self, update: Value) {
        self.world.updates.lock().push(update);
        self.call("getUpdates", json!({})).await;
    }

    /// Restarts with these changes to Telegram's profile.
    #[allow(dead_code, reason = "limits are the same beside either store")]
    pub(crate) async fn override_profile(&mut self, overrides: &'static str) {
        *self.world.overrides.lock() = overrides;
        self.crash(0.0).await;
    }

    /// From now on each call first has to connect, which takes this many seconds.
    #[allow(dead_code, reason = "only one of the stores has leases")]
    pub(crate) fn connect_slowly(&self, seconds: f64) {
        *self.world.connecting.lock() = Duration::from_secs_f64(seconds);
    }

    /// From now on the platform answers late: by a log-normal time with this median, in seconds.
    #[allow(dead_code, reason = "slow answers are tested on one of the stores")]
    pub(crate) fn slow_down(&self, median: f64) {
        self.world.work.lock().0 = median;
    }

    pub(crate) fn rescript(
        &self,
        script: impl Fn(&Arrival, &[Arrival]) -> Scripted + Send + 'static,
    ) {
        *self.world.script.lock() = Box::new(script);
    }

    pub(crate) fn now(&self) -> f64 {
        self.world.started.elapsed().as_secs_f64()
    }

    /// The seconds from the making of the rig to a time that the outbox shows.
    pub(crate) fn seconds_to(&self, shown: &str) -> f64 {
        shown.parse::<Timestamp>().unwrap().duration_since(EPOCH.parse().unwrap()).as_secs_f64()
    }

    pub(crate) async fn submit(&self, order: Value, list: &str) -> JobId {
        self.try_submit(submission(order, list)).await.unwrap().job.id
    }

    pub(crate) async fn try_submit(&self, submission: Submission) -> Result<Submitted, Error> {
        self.outbox.submit(submission).await
    }

    /// Submits a job, and returns when it has ended or paused.
    pub(crate) async fn run(&self, order: Value, list: &str) -> JobView {
        self.until_still(self.submit(order, list).await).await
    }

    pub(crate) async fn until_still(&self, id: JobId) -> JobView {
        let started = self.now();
        loop {
            let job = self.outbox.show(id).await.unwrap();
            if job.state == JobState::Paused || job.finished_at.is_some() {
                return job;
            }
            assert!(self.now() - started < 1e6, "{job:?}");
            wait(0.2_f64.max((self.now() - started) / 20.0)).await;
        }
    }

    pub(crate) async fn queue(
        &self,
        method: &str,
        body: Value,
        set: impl FnOnce(&mut Queueing),
    ) -> Queued {
        let request = Request::post(format!("/bot{TOKEN}/{method}"))
            .header("content-type", "application/json");
        self.enqueue("telegram", request.body(body.to_string().into()).unwrap(), set).await.unwrap()
    }

    pub(crate) async fn enqueue(
        &self,
        platform: &str,
        request: Request<Full<Bytes>>,
        set: impl FnOnce(&mut Queueing),
    ) -> Result<Queued, Error> {
        let (sender, mut how) = (self.paces.courier(platform, &[]).unwrap(), Queueing::default());
        set(&mut how);
        let prepared = sender.receive(request).await.unwrap();
        assert!(prepared.call().is_queueable());
        self.outbox.enqueue(platform, &sender, &prepared, how).await
    }

    pub(crate) async fn recipients(&self, id: JobId, states: &[State]) -> Vec<Recipient> {
        self.outbox.recipients(id, states, 0, usize::MAX).await.unwrap()
    }

    pub(crate) fn arrivals(&self) -> Vec<Arrival> {
        self.world.arrivals.lock().clone()
    }

    pub(crate) fn accepted(&self) -> Vec<Arrival> {
        self.arrivals().into_iter().filter(|it| it.accepted).collect()
    }

    pub(crate) fn texts(&self) -> Vec<String> {
        self.accepted().iter().map(|it| it.get("text").to_owned()).collect()
    }

    /// The most calls that any one chat has seen.
    pub(crate) fn most_copies(&self) -> usize {
        let mut copies = HashMap::<_, usize>::new();
        self.arrivals().into_iter().for_each(|it| *copies.entry(it.chat).or_default() += 1);
        copies.into_values().max().unwrap_or(0)
    }

    /// Every byte of the database.
    pub(crate) fn on_disk(&self) -> String {
        self.database().contents()
    }

    pub(super) fn database(&self) -> &Database {
        &self.world.database
    }
}

fn pace(
    platform: botpace_platforms::Platform,
    pacer: &Pacer,
    tracker: &AudienceTracker,
    world: Arc<World>,
) -> Pace<Client> {
    let rules = platform.dialect().and_then(|it| it.audience_rules());
    let rules = rules.filter(|_| world.keeps_audiences.load(Ordering::SeqCst));
    let overrides = if platform.name() == "telegram" { *world.overrides.lock() } else { "" };
    let layers = [platform.document(), Document::new("overrides", overrides)];
    let layers = layers.map(|it| it.layer().unwrap());
    let profile = Arc::new(Profile::load(&layers).unwrap());
    let (imitation, own) = (Arc::new(Mutex::new(platform.imitation())), profile.clone());
    let client = service_fn(move |request: Request<Replay>| {
        let (world, imitation, profile) = (world.clone(), imitation.clone(), own.clone());
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            let connecting = *world.connecting.lock();
            if !connecting.is_zero() {
                sleep(connecting).await;
                if !head.extensions.get().is_none_or(WriteCheck::passes) {
                    return Err(Undelivered::NotSent("it was called off".to_owned()));
                }
            }
            sleep(ONE_WAY).await;
            let fields = Fields::read(
                &head.headers,
                &body[..],
                profile.body_fields(),
                Keep::Everything,
                u64::MAX,
            );
            let fields = fields.unwrap().under_query(head.uri.query().unwrap_or_default());
            let call = profile.classify(&head, &fields).unwrap();
            if call.route() == "updates" {
                let updates =
                    json!({ "ok": true, "result": std::mem::take(&mut *world.updates.lock()) });
                return Ok(Response::new(updates.to_string().into()));
            }
            let mut arrival = Arrival {
                at: world.started.elapsed().as_secs_f64(),
                line: format!("{} {}", head.method, head.uri.path()),
                authorization: head
                    .headers
                    .get("authorization")
                    .map_or("", |it| it.to_str().unwrap())
                    .into(),
                chat: call.chat_label(),
                fields: fields.iter().map(|(name, value)| (name.into(), value.into())).collect(),
                files: fields.files().iter().map(|file| file.content.clone()).collect(),
                accepted: false,
            };
            let scripted = world.script.lock()(&arrival, &world.arrivals.lock());
            let answer = scripted.unwrap_or_else(|| {
                match imitation.lock().answer(&ImitatedCall {
                    call: &call,
                    head: &head,
                    fields: &fields,
                    now: Time::EPOCH,
                }) {
                    Turn::Answer(response) => Ok(response),
                    _ => panic!("a long poll"),
                }
            });
            arrival.accepted = answer.as_ref().is_ok_and(|it| it.status().is_success());
            if !matches!(answer, Err(Undelivered::NotSent(_))) {
                world.arrivals.lock().push(arrival);
            }
            // Silence takes the client's whole timeout.
            let is_silent = matches!(answer, Err(Undelivered::Unknown(_)));
            sleep(if is_silent { Duration::from_secs(120) } else { ONE_WAY + world.draw_work() })
                .await;
            answer.map(|response| response.map(Full::new))
        }
    });
    let layer = PaceLayer::new(pacer.clone(), profile).dialect(platform.dialect());
    let watchers = rules.map(|rules| tracker.watcher(platform.name(), rules));
    watchers.into_iter().fold(layer, PaceLayer::watched_by).layer(Client::new(client))
}

/// On Telegram and with the text `hello`, unless the order says otherwise.
pub(crate) fn submission(order: Value, list: &str) -> Submission {
    let mut whole = json!({ "platform": "telegram", "token": TOKEN, "text": "hello" });
    whole.as_object_mut().unwrap().extend(order.as_object().unwrap().clone());
    let mut submission = Submission::default();
    submission.order = serde_json::from_value::<Order>(whole).unwrap();
    submission.list = (!list.is_empty()).then(|| file(list.as_bytes()));
    submission
}

pub(crate) fn file(content: &[u8]) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content).unwrap();
    file
}

/// A bare list of the chats from 1 up.
pub(crate) fn chats(count: u32) -> String {
    (1..=count).map(|chat| format!("{chat}\n")).collect()
}

pub(crate) async fn wait(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds)).await;
}

pub(crate) fn answer(status: u16, body: Value) -> Scripted {
    page(status, &body.to_string())
}

pub(crate) fn page(status: u16, body: &str) -> Scripted {
    Some(Ok(Response::builder().status(status).body(body.to_owned().into()).unwrap()))
}

pub(crate) fn error(status: u16, description: &str) -> Scripted {
    answer(status, json!({ "ok": false, "error_code": status, "description": description }))
}

pub(crate) fn flood(wait: f64) -> Scripted {
    answer(429, json!({ "ok": false, "parameters": { "retry_after": wait.ceil() } }))
}

pub(crate) fn unreachable() -> Scripted {
    Some(Err(Undelivered::NotSent("no route to host".to_owned())))
}

pub(crate) fn silence() -> Scripted {
    Some(Err(Undelivered::Unknown("no response came".to_owned())))
}

/// The most arrivals in any span of this many seconds.
pub(crate) fn busiest(arrivals: &[Arrival], span: f64) -> usize {
    let within = |(place, first): (usize, &Arrival)| {
        arrivals[place..].partition_point(|it| it.at < first.at + span)
    };
    arrivals.iter().enumerate().map(within).max().unwrap_or(0)
}

/// `[sent, failed, unknown, expired, cancelled]`, which must add up with those that are pending.
#[track_caller]
pub(crate) fn ended(job: &JobView) -> [u64; 5] {
    let counts = job.counts;
    let ended = [counts.sent, counts.failed, counts.unknown, counts.expired, counts.cancelled];
    assert_eq!(ended.iter().sum::<u64>() + counts.pending, counts.recipients);
    ended
}
