//! One chat of an audience. Its JSON is part of the stored format.

use botpace_profile::{Contact, Reach};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::list::Row;
use crate::moment::Moment;
use crate::storage::MemberRow;

/// The columns that every audience has, before those that were imported.
pub(crate) const OWN_COLUMNS: [&str; 9] = [
    "chat_id",
    "name",
    "first_name",
    "username",
    "language",
    "kind",
    "status",
    "first_seen",
    "last_seen",
];
/// The kind of chat that a job for the audience goes to.
pub(crate) const PRIVATE: &str = "private";

/// Whether jobs send to a chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemberStatus {
    /// They do.
    Active,
    /// It has blocked or removed the bot.
    Blocked,
    /// It was deleted, or the bot cannot write to it.
    Gone,
    /// An operator has opted it out. Only an operator can undo that.
    OptedOut,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Member {
    #[serde(skip)]
    pub(crate) chat: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) first_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) language: String,
    /// When it was first seen or imported.
    pub(crate) first_seen: Moment,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_seen: Option<Moment>,
    /// That it has blocked the bot or is gone, and since when that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unreachable: Option<(MemberStatus, Moment)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_opted_out: bool,
    /// Its imported cells, by place in its audience's imported columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) cells: Vec<String>,
}

impl MemberStatus {
    pub(crate) const ALL: [Self; 4] = [Self::Active, Self::Blocked, Self::Gone, Self::OptedOut];

    /// As the column `status` has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Blocked => "blocked",
            Self::Gone => "gone",
            Self::OptedOut => "opted_out",
        }
    }

    /// Why a job leaves out a chat with this status, if it does.
    pub(crate) fn reason_to_leave_out(self) -> Option<&'static str> {
        match self {
            Self::Active => None,
            Self::Blocked => Some("left out, because it has blocked the bot"),
            Self::Gone => Some("left out, because it is gone"),
            Self::OptedOut => Some("left out, because it has opted out"),
        }
    }
}

impl Member {
    pub(crate) fn status(&self) -> MemberStatus {
        let reach = self.unreachable.map_or(MemberStatus::Active, |(status, _)| status);
        if self.is_opted_out { MemberStatus::OptedOut } else { reach }
    }

    /// Takes in what a response has shown of it. Several nodes may report out of order, so an older
    /// report does not change its status.
    pub(crate) fn note(&mut self, contact: &Contact, at: Moment) {
        // A name comes whole, so a username that is missing from it has been given up.
        if contact.name.is_some() {
            self.username.clear();
        }
        let fields = [
            (&mut self.kind, &contact.kind),
            (&mut self.name, &contact.name),
            (&mut self.first_name, &contact.first_name),
            (&mut self.username, &contact.username),
            (&mut self.language, &contact.language),
        ];
        for (field, seen) in fields {
            seen.iter().for_each(|seen| seen.as_str().clone_into(field));
        }
        let unreachable = match contact.reach {
            Some(Reach::Blocked) => MemberStatus::Blocked,
            Some(Reach::Gone) => MemberStatus::Gone,
            reach => {
                self.unreachable.take_if(|(_, since)| reach.is_some() && *since <= at);
                self.last_seen = self.last_seen.max(Some(at));
                return;
            }
        };
        if self.last_seen <= Some(at) {
            self.unreachable = Some((unreachable, at));
        }
    }

    /// As a row of a list, with [`OWN_COLUMNS`] and then the imported ones.
    pub(crate) fn into_list_row(self) -> Row {
        let (status, chat) = (self.status().name().to_owned(), self.chat);
        let (first, last) = (self.first_seen.text(), self.last_seen.map(Moment::text));
        let Self { name, first_name, username, language, kind, cells, .. } = self;
        let own = [chat.clone(), name, first_name, username, language, kind, status, first];
        let cells = own.into_iter().chain([last.unwrap_or_default()]).chain(cells).collect();
        Row { number: 0, chat, cells, values: Vec::new(), id_place: 0 }
    }

    pub(super) fn to_row(&self) -> Result<MemberRow> {
        let is_left_out = self.status() != MemberStatus::Active;
        Ok(MemberRow { chat: self.chat.clone(), is_left_out, data: serde_json::to_string(self)? })
    }
}

impl From<MemberRow> for Member {
    fn from(MemberRow { chat, is_left_out, data }: MemberRow) -> Self {
        // A damaged record may have been an opt-out.
        let damaged = |_| Self { is_opted_out: is_left_out, ..Self::default() };
        Self { chat, ..serde_json::from_str(&data).unwrap_or_else(damaged) }
    }
}
