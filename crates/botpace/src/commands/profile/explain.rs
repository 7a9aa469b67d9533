//! Shows what a profile makes of a sample call, and sends nothing.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use botpace_profile::{Classified, Fields, Keep, LimitCost, Profile};
use botpace_tower::Clock;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Request, Response};

use crate::cli::ExplainFlags;
use crate::commands::check::describe;
use crate::config::profiles;

pub(super) fn run(out: &mut impl Write, flags: &ExplainFlags) -> Result<()> {
    let profile = Profile::load(&profiles::layers(&flags.profile, Path::new(""))?)?;
    let (head, body) = (head_of(flags)?, flags.data.as_deref().unwrap_or_default().as_bytes());
    let fields = Fields::read(&head.headers, body, profile.body_fields(), Keep::Named, u64::MAX)?;
    let call = profile.classify(&head, &fields).with_context(|| {
        let name = profile.name();
        format!("no route of {name} takes this {}: give the platform's own path", head.method)
    })?;

    writeln!(out, "route {}", call.route())?;
    write_keys(out, &call)?;
    for (what, names) in [
        ("in order within", call.ordered_by().join(", ")),
        ("stopped by a freeze of", Vec::from_iter(call.scope_names()).join(", ")),
    ] {
        if !names.is_empty() {
            writeln!(out, "{what} {names}")?;
        }
    }
    let [hold, longer] =
        [call.default_hold().1, call.interim_hold()].map(humantime::format_duration);
    writeln!(out, "held for up to {hold}")?;
    if call.interim_hold() != call.default_hold().1 {
        writeln!(out, "held for up to {longer} if interim responses keep its client waiting")?;
    }
    let costs = call.limit_costs(Clock::start().now());
    if costs.is_empty() {
        writeln!(out, "no limit")?;
    }
    costs.iter().try_for_each(|it| write_cost(out, &call, it))?;
    for alike in costs.chunk_by(|a, b| a.refusal.body() == b.refusal.body()) {
        let limits: Vec<_> = alike.iter().map(|it| it.limit).collect();
        writeln!(out, "refusal by {}:", limits.join(" or "))?;
        alike.iter().take(1).try_for_each(|it| write_response(out, &it.refusal))?;
    }
    Ok(())
}

/// As curl reads its flags, but a body that looks like JSON is sent as that.
fn head_of(ExplainFlags { url, method, headers, data, .. }: &ExplainFlags) -> Result<Parts> {
    let method = method.as_deref().unwrap_or(if data.is_some() { "POST" } else { "GET" });
    let mut request =
        Request::builder().method(&*method.to_uppercase()).uri(url.replace(' ', "%20"));
    for header in headers {
        let (name, value) = header.split_once(':').context("write a header as `Name: value`")?;
        request = request.header(name.trim(), value.trim());
    }
    let (mut head, ()) = request.body(()).context("this is no HTTP request")?.into_parts();
    let is_json = data.as_ref().is_some_and(|data| data.trim_start().starts_with('{'));
    let kind = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
    head.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
    Ok(head)
}

fn write_keys(out: &mut impl Write, call: &Classified<'_>) -> Result<()> {
    for key in call.profile().keys().filter(|key| call.value(key).is_some()) {
        match call.public_values().find(|(name, _)| *name == key) {
            Some((_, value)) => writeln!(out, "key {key} = {value:?}")?,
            None => writeln!(out, "key {key} is secret")?,
        }
    }
    Ok(())
}

fn write_cost(
    out: &mut impl Write,
    call: &Classified<'_>,
    limit_cost: &LimitCost<'_>,
) -> Result<()> {
    let LimitCost { limit, per, rule, cost, cautious_cost, is_paced, .. } = limit_cost;
    let whose = if per.is_empty() { "token".to_owned() } else { per.join(" and ") };
    let rule = describe(call.profile(), limit, *rule);
    write!(out, "limit {limit}: costs {cost}")?;
    if cautious_cost != cost {
        write!(out, " ({cautious_cost} when cautious)")?;
    }
    write!(out, ", for each {whose}, of {rule}")?;
    match per.iter().find(|key| call.value(key).is_none()) {
        Some(key) => writeln!(out, "; a gateway skips it, since the call has no `{key}`")?,
        None if !is_paced => writeln!(out, "; a gateway leaves it to the platform")?,
        None => writeln!(out)?,
    }
    Ok(())
}

fn write_response(out: &mut impl Write, response: &Response<Bytes>) -> Result<()> {
    writeln!(out, "  {}", response.status())?;
    for (name, value) in response.headers() {
        writeln!(out, "  {name}: {}", String::from_utf8_lossy(value.as_bytes()))?;
    }
    Ok(writeln!(out, "  {}", String::from_utf8_lossy(response.body()))?)
}
