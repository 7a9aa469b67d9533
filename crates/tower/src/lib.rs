//! A platform's limits as tower layers, for either end of a call.
//!
//! A [`PaceLayer`] puts a [`Pacer`], with one profile, in front of an HTTP client. A [`GuardLayer`]
//! puts a [`Warden`] in front of the API itself.
//!
//! ```
//! use botpace_profile::Profile;
//! use botpace_tower::{PaceLayer, Pacer, Undelivered};
//! use http_body_util::Empty;
//! use tower::{Layer, ServiceExt};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let profile = Profile::load(&[botpace_platforms::DEFAULT.document().layer()?])?;
//! let client = tower::service_fn(async |_| {
//!     Ok::<_, Undelivered>(http::Response::new(Empty::<bytes::Bytes>::new()))
//! });
//! let paced = PaceLayer::new(Pacer::new(), profile.into()).layer(client);
//!
//! let send = || http::Request::get("/bot1:a/sendMessage?chat_id=7").body(String::new());
//! paced.clone().oneshot(send()?).await?;
//! let second = paced.oneshot(send()?).await?;
//! assert_eq!(second.headers()["botpace-held-by"], "chat");
//! # Ok(())
//! # }
//! ```

mod caps;
mod clock;
mod guard;
mod journal;
mod pace;
mod pacer;
#[cfg(feature = "redis")]
mod redis;
mod relay;
mod spool;
mod watch;

#[cfg(feature = "redis")]
pub use self::redis::{
    Asker, BadRedisUrl, Redis, RedisEnforcer, RedisLedger, RedisUrl, Reply, Unreachable,
};
pub use caps::Caps;
pub use clock::Clock;
pub use guard::{Guard, GuardLayer, Tally, Warden};
pub use journal::{Journal, Saved};
pub use pace::{
    Courier, Delivered, Obstruction, Options, Origin, Pace, PaceLayer, Parcel, Permit, Undelivered,
    refused,
};
pub use pacer::{Outlook, Pacer};
pub use relay::Relay;
pub use spool::Replay;
pub use tower::BoxError;
pub use watch::{Fate, Sighting, Watcher};
