use std::io::{self, Write};

use anyhow::{Error, Result};
use botpace_profile::Profile;

use crate::cli::ProfileCommand;
use crate::config::profiles;

pub(crate) fn run(command: &ProfileCommand) -> Result<()> {
    let mut out = io::stdout().lock();
    match command {
        ProfileCommand::List => botpace_platforms::all().try_for_each(|platform| {
            let profile = Profile::load(&[platform.document().layer()?])?;
            Ok(writeln!(out, "{}  as of {}", profile.name(), profile.as_of())?)
        }),
        ProfileCommand::Show { name } => {
            let document = profiles::built_in(name).map_err(Error::msg)?.document();
            Ok(out.write_all(document.text().as_bytes())?)
        }
    }
}
