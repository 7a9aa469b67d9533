mod explain;

use std::io::{self, Write};

use anyhow::{Error, Result};

use crate::cli::ProfileCommand;
use crate::config::profiles;

pub(crate) fn run(command: &ProfileCommand) -> Result<()> {
    let mut out = io::stdout().lock();
    match command {
        ProfileCommand::List => botpace_platforms::all().try_for_each(|platform| {
            let profile = platform.profile()?;
            Ok(writeln!(out, "{}  as of {}", profile.name(), profile.as_of())?)
        }),
        ProfileCommand::Explain(flags) => explain::run(&mut out, flags),
        ProfileCommand::Schema { of } => Ok(writeln!(out, "{:#}", of.schema().to_value())?),
        ProfileCommand::Show { name } => {
            let document = profiles::built_in(name).map_err(Error::msg)?.document();
            Ok(out.write_all(document.text().as_bytes())?)
        }
    }
}
