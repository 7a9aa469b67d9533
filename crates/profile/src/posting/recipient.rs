//! From a call to its recipient, as a list would name that.

use botpace_core::Key;
use serde_json::Map;

use super::{Draft, PostAction, Posting};
use crate::Classified;

/// What a call says of its recipient. It is cheap to take, whereas [`Posting::address_of`] costs
/// as much as a whole call.
#[derive(Clone, Debug)]
pub struct Recipient {
    bot: Key,
    chat: Option<Key>,
    label: String,
    /// The call's value for each key that a group of an address's pattern is named after.
    values: Vec<(String, String)>,
}

impl Recipient {
    /// The bot that made the call.
    pub fn bot(&self) -> Key {
        self.bot
    }

    /// The chat's own id.
    pub fn label(&self) -> &str {
        &self.label
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.values.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

impl Posting<'_> {
    /// Keeps what [`Posting::address_of`] needs of a call.
    pub fn recipient_of(&self, call: &Classified<'_>) -> Recipient {
        let names =
            self.spec.addresses.values().flat_map(|it| it.pattern.0.capture_names()).flatten();
        let values = names.filter_map(|name| Some((name.to_owned(), call.value(name)?.to_owned())));
        Recipient {
            bot: call.bot(),
            chat: call.chat(),
            label: call.chat_label(),
            values: values.collect(),
        }
    }

    /// A recipient as a list would name it. That can take more than the chat's own id, as in
    /// `SPACE/CHANNEL`.
    pub fn address_of(&self, recipient: &Recipient) -> Option<String> {
        // The example shows where the pattern's groups stand.
        let from_keys = self.spec.addresses.values().filter_map(|address| {
            let (pattern, mut written) = (&address.pattern.0, address.example.clone());
            let groups = pattern.captures(&address.example)?;
            for name in pattern.capture_names().flatten().collect::<Vec<_>>().into_iter().rev() {
                written.replace_range(groups.name(name)?.range(), recipient.value(name)?);
            }
            Some(written)
        });
        let fields = &Map::new();
        [recipient.label.clone()].into_iter().chain(from_keys).find(|chat| {
            let send =
                self.write(PostAction::Send, Draft { token: "1:token", chat, text: "", fields });
            let send = send.and_then(|send| send.classify(self.profile));
            send.is_ok_and(|send| send.as_from(recipient.bot).chat() == recipient.chat)
        })
    }
}
