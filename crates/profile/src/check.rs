//! What a profile's shape cannot say: that its names refer to something, and its numbers are sane.

use std::time::Duration;

use crate::document::{Flaw, no_such};
use crate::format::{Cost, LimitSpec, Meaning, Named, RouteSpec, Spec, VERSION, WaitSource, When};

/// A window keeps eight bytes for each unit that it counts.
const LARGEST_COUNT: u32 = 10_000_000;

type Checked = Result<(), Flaw>;

/// This comes first, because a later format would fail on some new key with a misleading message.
pub(crate) fn check_version(table: &toml::Table) -> Checked {
    let is_known = table.get("format").is_none_or(|format| format.as_integer() == Some(VERSION));
    require(is_known, &["format"], &format!("this botpace reads profiles of format {VERSION} only"))
}

pub(crate) fn check(spec: &Spec) -> Checked {
    require(!spec.origins.is_empty(), &["origins"], "at least one origin is needed")?;
    refer(&spec.keys, "key", &["bot"], &spec.bot)?;
    refer(&spec.keys, "key", &["label"], &spec.label)?;
    let label = spec.label.as_ref().and_then(|name| spec.keys.get(name));
    require(label.is_none_or(|key| !key.secret), &["label"], "a secret cannot be a label")?;
    let jitter_rises = spec.retry.jitter.is_none_or(|[least, most]| least.0 <= most.0);
    require(jitter_rises, &["retry", "jitter"], "the shorter time goes first")?;

    for (name, route) in &spec.routes {
        check_route(spec, name, route)?;
    }
    for (name, limit) in &spec.limits {
        check_limit(spec, name, limit)?;
    }
    for (name, scope) in &spec.scopes {
        refer(&spec.keys, "key", &["scopes", name, "per"], &scope.per)?;
        refer(&spec.keys, "key", &["scopes", name, "split_by"], &scope.split_by)?;
    }
    for (name, response) in &spec.responses {
        let at = |key| ["responses", name, key];
        refer(&spec.routes, "route", &at("routes"), response.routes.iter().flatten())?;
        refer(&spec.scopes, "scope", &at("scope"), &response.scope)?;
        let uses_match = response.wait.iter().any(|source| matches!(source, WaitSource::Match));
        require(!uses_match || response.matches.is_some(), &at("wait"), "`match` needs `matches`")?;
        let pauses = matches!(response.means, Meaning::Pause | Meaning::PauseUnrepeated);
        require(pauses || response.wait.is_empty(), &at("wait"), "only a pause has a wait")?;
    }
    for (name, file) in &spec.files {
        check_when(spec, &["files", name], &file.when)?;
    }
    for (name, client) in &spec.clients {
        check_when(spec, &["clients", name], &client.when)?;
    }
    Ok(())
}

fn check_route(spec: &Spec, name: &str, route: &RouteSpec) -> Checked {
    let at = |key| ["routes", name, key];
    check_when(spec, &["routes", name], &route.when)?;
    refer(&spec.origins, "origin", &at("origin"), &route.origin)?;
    refer(&spec.keys, "key", &at("order"), &route.order)?;
    refer(&spec.keys, "key", &at("reveals"), route.reveals.keys())?;
    refer(&spec.scopes, "scope", &at("scopes"), &route.scopes)?;
    let cautious_limits = route.cautious_limits.as_deref().unwrap_or_default();
    for (key, limits) in [("limits", route.limits.as_slice()), ("cautious_limits", cautious_limits)]
    {
        refer(&spec.limits, "limit", &at(key), limits)?;
        let distinct = limits.iter().enumerate().all(|(i, limit)| !limits[..i].contains(limit));
        require(distinct, &at(key), "a limit is listed twice")?;
        let may_wait = !route.never_queued || limits.is_empty();
        require(may_wait, &at(key), "a route that is never queued cannot have limits")?;
    }
    for (key, cost) in [("cost", &route.cost), ("cautious_cost", &route.cautious_cost)] {
        if let Some(Cost::Key(name)) = cost {
            refer(&spec.keys, "key", &at(key), [name])?;
        }
    }
    let is_last = spec.routes.last().is_some_and(|(last, _)| last == name);
    let reachable = "a route with no `when` takes every call, so it must be the last one";
    require(is_last || !route.when.is_empty(), &["routes", name], reachable)
}

fn check_limit(spec: &Spec, name: &str, limit: &LimitSpec) -> Checked {
    let at = |key| ["limits", name, key];
    refer(&spec.keys, "key", &at("per"), &limit.per)?;
    check_when(spec, &["limits", name], &limit.when)?;
    let sane = limit.window >= Duration::from_millis(1);
    require(sane, &at("window"), "a window lasts from 1ms to 366 days")?;
    for (key, number) in [("count", Some(limit.count)), ("burst", limit.burst)] {
        let sane = number.is_none_or(|number| number.get() <= LARGEST_COUNT);
        require(sane, &at(key), &format!("the most is {LARGEST_COUNT}"))?;
    }
    Ok(())
}

/// A limit that a change adds but no route lists would silently do nothing.
pub(crate) fn check_in_use(spec: &Spec, name: &str) -> Checked {
    let lists = |route: &RouteSpec| {
        route.limits.iter().chain(route.cautious_limits.iter().flatten()).any(|it| it == name)
    };
    require(spec.routes.values().any(lists), &["limits", name], "no route lists this limit")
}

fn check_when(spec: &Spec, owner: &[&str], when: &When) -> Checked {
    when.keys()
        .try_for_each(|key| refer(&spec.keys, "key", &[owner, &["when", key]].concat(), [key]))
}

fn refer<'a, T>(
    known: &Named<T>,
    kind: &str,
    path: &[&str],
    names: impl IntoIterator<Item = &'a String>,
) -> Checked {
    match names.into_iter().find(|name| !known.contains_key(*name)) {
        Some(name) => Err(Flaw::new(path, no_such(kind, name, known.keys().map(String::as_str)))),
        None => Ok(()),
    }
}

fn require(holds: bool, path: &[&str], otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(Flaw::new(path, otherwise)) }
}
