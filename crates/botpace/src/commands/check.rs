use std::io::{self, Write};

use anyhow::Result;
use botpace_core::Rule;
use botpace_profile::{Profile, Role};

use crate::cli::CheckFlags;
use crate::config::{GatewaySettings, GuardFlags, GuardSettings, ServeFlags, StartupSettings};
use crate::guard::warnings_for_deciding;
use crate::net::upstream::Connections;

const NO_SUCCESS_SHAPE: &str = "note: any 2xx counts as sent, even a captive portal's page, because \
                                no rule in `responses` has `means = \"success\"`";

pub(crate) fn run(flags: CheckFlags) -> Result<()> {
    let out = &mut io::stdout().lock();
    if !flags.is_of_guard()? {
        return check_gateway(out, &flags.serve);
    }
    let checked = if flags.serve.daemon.instance.config.is_some() { "config" } else { "profile" };
    check_guard(out, &flags.into_guard_flags())?;
    Ok(writeln!(out, "The {checked} is valid.")?)
}

fn check_gateway(out: &mut impl Write, flags: &ServeFlags) -> Result<()> {
    let settings = GatewaySettings::load(flags)?;
    let urls = settings.platforms.iter().flat_map(|platform| platform.origins.values());
    let connections = Connections::new(&settings.common.upstream, urls)?;
    write_startup(out, "gateway", &settings.common.startup)?;
    if let Some(url) = &settings.postgres {
        writeln!(out, "outbox in {url}")?;
    }
    for platform in &settings.platforms {
        let usual = &platform.usual.profile;
        writeln!(out, "{}, as of {}", platform.name, usual.as_of())?;
        for (origin, url) in &platform.origins {
            let proxy = connections.proxy_for(url).map(|proxy| format!(" through {proxy}"));
            writeln!(out, "  origin {origin}: {url}{}", proxy.unwrap_or_default())?;
        }
        write_limits(out, "  ", usual, usual.limits())?;
        write_notes(out, usual, Role::Gateway)?;
        if !usual.has_success_shapes() {
            writeln!(out, "  {NO_SUCCESS_SHAPE}")?;
        }
        if platform.usual.audience.is_some() {
            writeln!(out, "  each bot's audience is kept")?;
        }
        for (name, named) in settings.bots.iter().filter(|(_, it)| it.platform == platform.name) {
            let Some(bot) = platform.bots.get(&named.id) else { continue };
            let audience = if bot.audience.is_some() { ", whose audience is kept" } else { "" };
            writeln!(out, "  bot {name} ({}){audience}", named.label)?;
            let own = bot.profile.limits().filter(|limit| usual.limits().all(|it| it != *limit));
            write_limits(out, "    ", &bot.profile, own)?;
        }
    }
    Ok(writeln!(out, "The config is valid.")?)
}

fn check_guard(out: &mut impl Write, flags: &GuardFlags) -> Result<()> {
    let settings = GuardSettings::load(flags)?;
    let profile = &settings.profile;
    if settings.decides_only || !settings.upstreams.is_empty() {
        Connections::new(&settings.common.upstream, settings.urls())?;
        write_startup(out, "guard", &settings.common.startup)?;
        settings.upstreams.iter().try_for_each(|url| writeln!(out, "upstream {url}"))?;
    }
    if settings.decides_only {
        let proxies: Vec<_> = settings.trusted_proxies.iter().map(ToString::to_string).collect();
        writeln!(out, "it only decides, for proxies at {}", proxies.join(", "))?;
    }
    writeln!(out, "{}, as of {}", profile.name(), profile.as_of())?;
    write_limits(out, "  ", profile, profile.limits())?;
    for (part, sources) in settings.identity.sources() {
        let told = match (part, &sources[..]) {
            _ if !profile.reads_identity(part) => continue,
            ("tier", []) => "no source, so every caller gets the ordinary limits".to_owned(),
            (_, []) => {
                "no source, so each token counts as its own, shown by its fingerprint".to_owned()
            }
            _ => format!("from {}", sources.join(", then ")),
        };
        writeln!(out, "  identity {part}: {told}")?;
    }
    write_notes(out, profile, Role::Guard)?;
    let warnings = warnings_for_deciding(profile);
    if !warnings.is_empty() {
        writeln!(
            out,
            "  with --decide-only, where a proxy may not show the body or the response:"
        )?;
    }
    Ok(warnings.iter().try_for_each(|warning| writeln!(out, "    {warning}"))?)
}

fn write_notes(out: &mut impl Write, profile: &Profile, role: Role) -> io::Result<()> {
    profile.notes(role).iter().try_for_each(|note| writeln!(out, "  note: {note}"))
}

fn write_startup(out: &mut impl Write, name: &str, startup: &StartupSettings) -> io::Result<()> {
    writeln!(out, "{name} on {}", startup.listen.0)?;
    writeln!(out, "admin API on {}", startup.admin_listen.0)?;
    writeln!(out, "data in {}", startup.data_dir.display())
}

fn write_limits<'a>(
    out: &mut impl Write,
    indent: &str,
    profile: &Profile,
    mut limits: impl Iterator<Item = (&'a str, Rule)>,
) -> io::Result<()> {
    limits.try_for_each(|(name, rule)| {
        writeln!(out, "{indent}limit {name}: {}", describe(profile, name, rule))
    })
}

/// What a limit allows, in words.
pub(super) fn describe(profile: &Profile, limit: &str, rule: Rule) -> String {
    let (count, period) = (rule.count(), humantime::format_duration(rule.period()));
    let burst = rule.burst().map(|burst| format!(", in bursts of up to {burst}"));
    let shadow = if profile.is_shadow(limit) { ", in shadow mode at a guard" } else { "" };
    let learned = if profile.is_learned(limit) { ", which a gateway learns instead" } else { "" };
    format!("{count} in {period}{}{shadow}{learned}", burst.unwrap_or_default())
}
