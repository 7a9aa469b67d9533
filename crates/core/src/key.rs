//! The names under which things are counted and frozen.
//!
//! All of them are hashes, so no token reaches a table or a journal. They are stored, which makes
//! the way they are derived part of the stored format.

/// Whom a budget or a freeze belongs to: a bot, or something within a bot such as a chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Key(u64);

/// All keys of one bot share these bits, so any of them tells which shard holds the bot.
const FAMILY_BITS: u64 = 0xff << 56;

impl Key {
    /// The key of the bot that these parts identify, such as a platform and a whole token.
    pub fn of_bot(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(hash(0, parts))
    }

    /// The key of something within this bot, such as `["chat", "42"]`.
    #[must_use]
    pub fn child(self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(self.0 & FAMILY_BITS | hash(self.0, parts) & !FAMILY_BITS)
    }

    /// A number that is the same for a bot and all its children, and evenly spread between bots.
    pub const fn family(self) -> u8 {
        self.0.to_be_bytes()[0]
    }

    /// The key that [`Key::to_bits`] stored.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The key as it is stored.
    pub const fn to_bits(self) -> u64 {
        self.0
    }
}

/// A limit, known by its name so that a reload or a restart finds the same counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LimitId(u64);

impl LimitId {
    /// Not a real limit: a call waits on it while another node has a call in flight to its chat.
    pub const ORDER: Self = Self(0);

    /// Not a real limit: a call waits on it while its address has too many
    /// [`Strikes`](crate::Strikes).
    pub const STRIKES: Self = Self(1);

    /// The limit with this name.
    pub fn named(name: &str) -> Self {
        Self(hash(0, [name]))
    }

    /// The limit that [`LimitId::to_bits`] stored.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The limit as it is stored.
    pub const fn to_bits(self) -> u64 {
        self.0
    }
}

/// A class of routes that freeze together, such as all sends or one method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ClassId(u64);

impl ClassId {
    /// The class with this name.
    pub fn named(name: &str) -> Self {
        Self(hash(0, [name]))
    }

    /// The part of this class that has one value, such as one method's name.
    #[must_use]
    pub fn split(self, value: &str) -> Self {
        Self(hash(self.0, [value]))
    }

    /// The class that [`ClassId::to_bits`] stored.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The class as it is stored.
    pub const fn to_bits(self) -> u64 {
        self.0
    }
}

/// One limit's count for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Counter {
    /// What is counted.
    pub limit: LimitId,
    /// For whom.
    pub key: Key,
}

/// What a freeze covers: a class of routes for one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Scope {
    /// Which routes.
    pub class: ClassId,
    /// For whom.
    pub key: Key,
}

fn hash(parent: u64, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    // Hashing all at once is several times faster than feeding a hasher.
    let mut bytes = smallvec::SmallVec::<[u8; 128]>::from_slice(&parent.to_le_bytes());
    for part in parts {
        let part = part.as_ref();
        // The length keeps ["ab", "c"] apart from ["a", "bc"].
        bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(&bytes).as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

/// Names one reservation. A call takes a new one each time it asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeaseId(pub u64);
