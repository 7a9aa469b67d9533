//! From flags, variables and the config file to what a command runs with.

mod common;
mod file;
mod flags;
mod gateway;
pub(crate) mod guard;
mod guard_table;
mod identity;
pub(crate) mod profiles;
mod rate;
mod reading;
mod redis;
mod sandbox;
mod schema;
mod text_file;
mod token;
mod url_option;

pub(crate) use self::common::{DEFAULT_CONNECTIONS, SettingsFiles, StartupSettings};
pub(crate) use self::flags::{DaemonFlags, GuardFlags, InstanceFlags, LimitFlags, ServeFlags};
pub(crate) use self::gateway::{
    BotSettings, GATEWAY_DIR, GatewaySettings, NamedBot, PlatformSettings,
};
pub(crate) use self::guard::GuardSettings;
pub(crate) use self::guard_table::Network;
pub(crate) use self::identity::{Header, Id, IdentitySources, LookupSettings};
pub(crate) use self::reading::{Config, default_data_root};
pub(crate) use self::sandbox::{Fault, FaultKind, Speed};
pub(crate) use self::schema::FileKind;
pub(crate) use self::text_file::read_text;
pub(crate) use self::url_option::UrlOption;
