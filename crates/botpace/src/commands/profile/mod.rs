mod explain;

use std::io::{self, Write};

use anyhow::{Error, Result};

use crate::cli::{ProfileCommand, WhichLimits};
use crate::config::{Config, guard, profiles};

pub(crate) fn run(command: &ProfileCommand) -> Result<()> {
    let mut out = io::stdout().lock();
    match command {
        ProfileCommand::List => botpace_platforms::all().try_for_each(|platform| {
            let profile = platform.profile()?;
            Ok(writeln!(out, "{}  as of {}", profile.name(), profile.as_of())?)
        }),
        ProfileCommand::Explain(flags) => explain::run(&mut out, flags),
        ProfileCommand::Table(WhichLimits { limits, config }) => {
            let profile = guard::required_profile(&Config::read(config.as_deref())?, limits)?;
            Ok(out.write_all(profile.limits_table().as_bytes())?)
        }
        ProfileCommand::Schema { of } => Ok(writeln!(out, "{:#}", of.schema().to_value())?),
        ProfileCommand::Show { name } => {
            let document = profiles::built_in(name).map_err(Error::msg)?.document();
            Ok(out.write_all(document.text().as_bytes())?)
        }
    }
}
