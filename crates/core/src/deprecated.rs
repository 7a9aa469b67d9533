//! Released names that have been replaced. Programs that use them keep working.
//!
//! An enum or a trait is re-exported, since `use Old::Variant` and `impl Old` need more than an
//! alias.

/// Now [`SchedulerCaps`](crate::SchedulerCaps).
#[deprecated(note = "renamed to `SchedulerCaps`")]
pub type Caps = crate::SchedulerCaps;
/// Now [`GaugeReading`](crate::GaugeReading).
#[deprecated(note = "renamed to `GaugeReading`")]
pub type Reading = crate::GaugeReading;
/// Now [`LimitCheck`](crate::LimitCheck).
#[deprecated(note = "renamed to `LimitCheck`")]
pub type Toll = crate::LimitCheck;
/// Now [`WaitStats`](crate::WaitStats).
#[deprecated(note = "renamed to `WaitStats`")]
pub type Passage = crate::WaitStats;
/// Now [`SharedLesson`](crate::SharedLesson).
#[deprecated(note = "renamed to `SharedLesson`")]
pub type Teaching = crate::SharedLesson;
#[deprecated(note = "renamed to `Superseded`")]
pub use crate::Superseded as Moot;

impl crate::Scheduler {
    /// Now [`Self::wait_stats`].
    #[deprecated(note = "renamed to `wait_stats`")]
    pub fn passage(&self, id: crate::CallId) -> crate::WaitStats {
        self.wait_stats(id)
    }

    /// Now [`Self::shared_lessons`].
    #[deprecated(note = "renamed to `shared_lessons`")]
    pub fn teachings(&self, now: crate::Time) -> impl Iterator<Item = crate::SharedLesson> {
        self.shared_lessons(now)
    }
}
