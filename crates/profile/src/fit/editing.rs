use serde_json::{Map, Value};

use crate::Post;

/// How the further messages of a long text are sent, edited and deleted.
///
/// Each call is made from one of the bot's own, so that it has the same token and headers. `place`
/// is what [`Editing::place`] has found so far.
pub trait Editing: Send + Sync {
    /// The messages that a call edits or deletes.
    fn target(&self, post: &Post) -> Option<Target>;

    /// What a success shows of where its message is, such as its thread. An edit does not say that.
    fn place(&self, _success: &Value) -> Map<String, Value> {
        Map::new()
    }

    /// A send of an edit's text, to the same place.
    fn send(&self, edit: &Post, place: &Map<String, Value>) -> Post;

    /// The same edit, of the message with this id.
    fn edit(&self, edit: &Post, id: &str) -> Post;

    /// A delete of the message with this id, in the chat of this send, edit or delete.
    fn delete(&self, post: &Post, place: &Map<String, Value>, id: &str) -> Post;
}

/// The messages that a call edits or deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Their chat, or an empty string where ids are unique without one.
    pub chat: String,
    /// Their ids.
    pub ids: Vec<String>,
    /// What the call does to them.
    pub change: Change,
}

/// What a call does to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It edits the text, and perhaps more.
    Edit,
    /// It edits only the keyboard, which a split message has on its last part.
    Keyboard,
    /// It deletes it.
    Delete,
}
