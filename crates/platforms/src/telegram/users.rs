//! The names and languages that injected messages have given to the imitation's users.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value, json};

use crate::members::{pick, remove};

const DETAILS: [&str; 4] = ["first_name", "last_name", "username", "language_code"];
/// Telegram's limit on a first or a last name. The other details are shorter.
const LONGEST_DETAIL: usize = 64;
/// Past this, the user who was described first is forgotten.
const MOST_USERS: usize = 100_000;
/// The id of whoever writes in a group.
const GROUP_MEMBER: i64 = 1;

#[derive(Debug, Default)]
pub(super) struct Users {
    details: HashMap<i64, Map<String, Value>>,
    oldest_first: VecDeque<i64>,
}

impl Users {
    /// The `User` who sends an injected message. `id` is given for a private chat, whose user keeps
    /// these details for later messages.
    pub(super) fn sender(&mut self, id: Option<i64>, event: &Value) -> Result<Value, String> {
        let given = pick(event, &DETAILS);
        for (name, value) in &given {
            if value.as_str().is_none_or(|text| text.chars().count() > LONGEST_DETAIL) {
                return Err(format!(
                    "`{name}` must be a text of at most {LONGEST_DETAIL} characters"
                ));
            }
        }
        let mut user = match id {
            Some(id) => {
                self.remember(id, given);
                described(id, self.details.get(&id))
            }
            None => described(GROUP_MEMBER, Some(&given)),
        };
        user["is_bot"] = false.into();
        Ok(user)
    }

    /// The `Chat` with a user. Telegram shows no language there.
    pub(super) fn private_chat(&self, id: i64) -> Value {
        let mut chat = described(id, self.details.get(&id));
        remove(&mut chat, &["language_code"]);
        chat["type"] = "private".into();
        chat
    }

    fn remember(&mut self, id: i64, given: Map<String, Value>) {
        if let Some(known) = self.details.get_mut(&id) {
            known.extend(given);
        } else if !given.is_empty() {
            self.details.insert(id, given);
            self.oldest_first.push_back(id);
            if self.oldest_first.len() > MOST_USERS
                && let Some(oldest) = self.oldest_first.pop_front()
            {
                self.details.remove(&oldest);
            }
        }
    }
}

fn described(id: i64, details: Option<&Map<String, Value>>) -> Value {
    let mut object = json!({ "id": id, "first_name": "User" });
    for (name, value) in details.into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}
