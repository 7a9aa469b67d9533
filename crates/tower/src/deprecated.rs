//! Released names that have been replaced. Programs that use them keep working.

use crate::{Fate, Pace, PreparedCall, Sender, Transport};

/// Now [`Sender`](crate::Sender).
#[deprecated(note = "renamed to `Sender`")]
pub type Courier = crate::Sender;
/// Now [`PreparedCall`](crate::PreparedCall).
#[deprecated(note = "renamed to `PreparedCall`")]
pub type Parcel<'c> = crate::PreparedCall<'c>;
/// Now [`CallEvent`](crate::CallEvent).
#[deprecated(note = "renamed to `CallEvent`")]
pub type Sighting<'a> = crate::CallEvent<'a>;
/// Now [`GuardState`](crate::GuardState).
#[deprecated(note = "renamed to `GuardState`")]
pub type Warden = crate::GuardState;

impl<S: Transport + Clone + Sync> Pace<S> {
    /// Now [`Self::sender`].
    #[deprecated(note = "renamed to `sender`")]
    pub fn courier(&self) -> Sender {
        self.sender()
    }
}

impl PreparedCall<'_> {
    /// Now [`Self::notify`].
    #[deprecated(note = "renamed to `notify`")]
    pub fn sight(&self, fate: Fate<'_>) {
        self.notify(fate);
    }
}
