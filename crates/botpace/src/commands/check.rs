use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use botpace_core::Rule;
use botpace_profile::Profile;

use crate::cli::CheckFlags;
use crate::config::{Settings, profiles};
use crate::upstream::Connections;

pub(crate) fn run(flags: &CheckFlags) -> Result<()> {
    let out = &mut io::stdout().lock();
    if let Some(name_or_file) = &flags.profile {
        let profile = Profile::load(&profiles::layers(name_or_file, Path::new(""))?)?;
        writeln!(out, "{}, as of {}", profile.name(), profile.as_of())?;
        write_limits(out, "  ", profile.limits())?;
        return Ok(writeln!(out, "The profile is valid.")?);
    }

    let settings = Settings::load(&flags.serve)?;
    let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
    let connections = Connections::new(&settings.reach, urls)?;
    writeln!(out, "gateway on {}", settings.fixed.listen.0)?;
    writeln!(out, "admin API on {}", settings.fixed.admin_listen.0)?;
    writeln!(out, "data in {}", settings.fixed.data_dir.display())?;
    for platform in &settings.platforms {
        let usual = &platform.usual.profile;
        writeln!(out, "{}, as of {}", platform.name, usual.as_of())?;
        for (origin, url) in &platform.origins {
            let proxy = connections.proxy_for(url).map(|proxy| format!(" through {proxy}"));
            writeln!(out, "  origin {origin}: {url}{}", proxy.unwrap_or_default())?;
        }
        write_limits(out, "  ", usual.limits())?;
        for (id, bot) in &platform.bots {
            writeln!(out, "  bot {id}")?;
            let own = bot.profile.limits().filter(|limit| usual.limits().all(|it| it != *limit));
            write_limits(out, "    ", own)?;
        }
    }
    Ok(writeln!(out, "The config is valid.")?)
}

fn write_limits<'a>(
    out: &mut impl Write,
    indent: &str,
    mut limits: impl Iterator<Item = (&'a str, Rule)>,
) -> io::Result<()> {
    limits.try_for_each(|(name, rule)| {
        let (count, period) = (rule.count(), humantime::format_duration(rule.period()));
        let burst = rule.burst().map(|burst| format!(", in bursts of up to {burst}"));
        writeln!(out, "{indent}limit {name}: {count} in {period}{}", burst.unwrap_or_default())
    })
}
