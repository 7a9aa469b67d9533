//! Checks that a profile's numbers are sane and its names refer to something, and links those
//! names.

use std::num::NonZeroU32;
use std::time::Duration;

use botpace_core::Leeway;

use crate::document::{Flaw, no_such};
use crate::format::{
    BLANKS, CALL_BLANKS, Cost, KeySpec, LARGEST_COUNT, LimitSpec, Meaning, Named, Refs,
    ResponseSpec, RouteSpec, Source, Spec, Template, VERSION, WaitSource, When, nonce_fields,
};

type Checked = Result<(), Flaw>;

/// This comes first, because a later format would fail on some new key with a misleading message.
pub(crate) fn check_version(table: &toml::Table) -> Checked {
    let is_number = table.get("format").is_none_or(toml::Value::is_integer);
    require(is_number, &["format"], "write the format as a number, with no quotes")?;
    let is_known = table.get("format").is_none_or(|format| format.as_integer() == Some(VERSION));
    require(is_known, &["format"], &format!("this botpace reads profiles of format {VERSION} only"))
}

pub(crate) fn check(spec: &Spec) -> Checked {
    check_bot(spec, &["bot"], &spec.bot)?;
    refer(&spec.keys, "key", &["label"], &spec.label)?;
    let label = spec.label.as_ref().and_then(|name| spec.keys.get(name));
    require(
        label.is_none_or(|key| !key.secret),
        &["label"],
        "the `label` is shown in logs, so it cannot be a secret key",
    )?;
    let jitter_rises = spec.retry.jitter.is_none_or(|[least, most]| least.0 <= most.0);
    require(jitter_rises, &["retry", "jitter"], "the shorter time goes first")?;

    check_reply_name(spec, &["failure", "reply"], spec.failure.reply.as_ref())?;

    for (name, key) in &spec.keys {
        check_key(spec, name, key)?;
    }
    for (name, reply) in &spec.replies {
        for (key, template) in reply.templates() {
            check_blanks(&["replies", name, key], template, &BLANKS)?;
        }
    }
    for (name, route) in &spec.routes {
        check_route(spec, name, route)?;
    }
    for (name, limit) in &spec.limits {
        check_limit(spec, name, limit)?;
    }
    for (name, scope) in &spec.scopes {
        link(&spec.keys, "key", &["scopes", name, "per"], &scope.per)?;
        refer(&spec.keys, "key", &["scopes", name, "split_by"], &scope.split_by)?;
        check_reply_name(spec, &["scopes", name, "refusal"], scope.refusal.as_ref())?;
    }
    for (name, response) in &spec.responses {
        check_response(spec, name, response)?;
    }
    check_numbers(&["strikes"], spec.strikes.as_ref().map(|it| it.count), None)?;
    for (name, file) in &spec.files {
        check_when(spec, &["files", name], &file.when)?;
    }
    for (name, client) in &spec.clients {
        check_when(spec, &["clients", name], &client.when)?;
    }
    for (name, advice) in &spec.advice {
        refer(&spec.routes, "route", &["advice", name, "routes"], &advice.routes)?;
        link(&spec.keys, "key", &["advice", name, "per"], &advice.per)?;
        check_when(spec, &["advice", name], &advice.when)?;
    }
    check_outbox(spec)
}

fn check_response(spec: &Spec, name: &str, response: &ResponseSpec) -> Checked {
    let at = |key| ["responses", name, key];
    refer(&spec.routes, "route", &at("routes"), response.routes.iter().flatten())?;
    refer(&spec.scopes, "scope", &at("scope"), response.scopes())?;
    check_when(spec, &["responses", name], &response.when)?;
    let uses_match = response.wait.iter().any(|source| matches!(source, WaitSource::Match));
    require(!uses_match || response.matches.is_some(), &at("wait"), "`match` needs `matches`")?;
    let waits = !response.wait.is_empty() || response.default_wait.is_some();
    let is_final = matches!(
        response.means,
        Meaning::Success | Meaning::Final | Meaning::Done | Meaning::Rejected
    );
    require(
        !is_final || !waits,
        &at("wait"),
        "a call is never repeated after `success`, `done`, `final` or `rejected`, so there is no `wait`",
    )?;
    let can_stop = !response.scopes().is_empty() && response.default_wait.is_some();
    let stop = "`stop` needs a `scope` and a `default_wait`";
    require(response.means != Meaning::Stop || can_stop, &at("means"), stop)?;
    let are_pointers = response.fields.keys().all(|field| field.starts_with('/'));
    require(are_pointers, &at("fields"), "name each field by a JSON pointer, such as \"/ok\"")?;
    require(!response.strike || spec.strikes.is_some(), &at("strike"), "this needs `[strikes]`")
}

fn check_outbox(spec: &Spec) -> Checked {
    let outbox = &spec.outbox;
    let public = spec.keys.iter().filter(|(_, key)| !key.secret).map(|(name, _)| name.as_str());
    let blanks: Vec<_> = public.chain(["now"]).collect();
    for (name, queue) in &outbox.queue {
        refer(&spec.routes, "route", &["outbox", "queue", name, "routes"], &queue.routes)?;
        check_when(spec, &["outbox", "queue", name], &queue.when)?;
        for (key, template) in queue.reply.iter().flat_map(|reply| reply.templates()) {
            check_blanks(&["outbox", "queue", name, "reply", key], template, &blanks)?;
        }
    }
    for (name, error) in &outbox.errors {
        let at = ["outbox", "errors", name, "routes"];
        refer(&spec.routes, "route", &at, error.routes.iter().flatten())?;
    }
    for (name, address) in &outbox.addresses {
        let at = |key| ["outbox", "addresses", name, key];
        let pattern = &address.pattern.0;
        require(pattern.is_match(&address.example), &at("example"), "it does not fit `pattern`")?;
        let blanks: Vec<_> = pattern.capture_names().flatten().chain(CALL_BLANKS).collect();
        for (key, call) in address.calls() {
            call.templates().try_for_each(|template| check_blanks(&at(key), template, &blanks))?;
            if let Some(nonce) = &call.nonce {
                let at = ["outbox", "addresses", name, key, "nonce"];
                check_blanks(&at, nonce, &["nonce"])?;
                let is_usable = nonce.blanks().next().is_some() && nonce_fields(nonce, 1).is_some();
                require(is_usable, &at, r#"write a JSON object, such as {"nonce":"${nonce}"}"#)?;
            }
        }
    }
    for template in outbox.headers.values() {
        check_blanks(&["outbox", "headers"], template, &CALL_BLANKS)?;
    }
    if let Some(check) = &outbox.token_check {
        check_blanks(&["outbox", "token_check", "on"], &check.on.1, &["token"])?;
    }
    if let Some(name) = outbox.bad_header() {
        return Err(Flaw::new(&["outbox", "headers"], format!("`{name}` is no header name")));
    }
    let has_price = outbox.paid.as_ref().is_none_or(|paid| paid.price > 0.0);
    require(has_price, &["outbox", "paid", "price"], "a price is above 0")?;
    refer(&outbox.parse_modes, "parse mode", &["outbox", "parse_mode"], &outbox.parse_mode)
}

fn check_bot(spec: &Spec, path: &[&str], keys: &Refs) -> Checked {
    link(&spec.keys, "key", path, keys)?;
    let is_of_caller = keys.iter().filter_map(|key| spec.keys.get(key)).any(KeySpec::is_of_caller);
    require(
        !is_of_caller,
        path,
        "name the token here, and an identity or address in a limit's `per`",
    )
}

fn check_key(spec: &Spec, name: &str, key: &KeySpec) -> Checked {
    let at = |key| ["keys", name, key];
    refer(&spec.keys, "key", &at("within"), &key.within)?;
    let stands_alone = !key.is_of_caller() || key.from.len() == 1;
    require(stands_alone, &at("from"), "an identity or address must be the only source")?;
    let endpoints = || spec.paths.iter().chain(spec.routes.values().flat_map(|route| &route.on));
    key.from.iter().try_for_each(|source| {
        let Source::Path(param) = source else { return Ok(()) };
        let is_known = endpoints().any(|endpoint| endpoint.has_param(param));
        require(is_known, &at("from"), &format!("no path has `{{{param}}}`"))
    })
}

fn check_route(spec: &Spec, name: &str, route: &RouteSpec) -> Checked {
    let at = |key| ["routes", name, key];
    check_when(spec, &["routes", name], &route.when)?;
    refer(&spec.origins, "origin", &at("origin"), &route.origin)?;
    route.bot.iter().try_for_each(|bot| check_bot(spec, &at("bot"), bot))?;
    check_reply_name(spec, &at("refusal"), route.refusal.as_ref())?;
    check_reply_name(spec, &at("failure"), route.failure.as_ref())?;
    refer(&spec.limits, "limit", &at("costs"), route.costs.keys())?;
    refer(&spec.limits, "limit", &at("spread"), &route.spread)?;
    link(&spec.keys, "key", &at("cancels"), &route.cancels)?;
    refer(&spec.keys, "key", &at("hears"), route.hears.iter().map(|hears| &hears.key))?;
    if let Some(deduplicated) = &route.deduplicated {
        check_when(spec, &at("deduplicated"), &deduplicated.when)?;
    }
    if let Some(edits) = &route.edits {
        check_when(spec, &at("edits"), &edits.when)?;
        link(&spec.keys, "key", &at("edits"), &edits.per)?;
        link(&spec.keys, "key", &at("edits"), &edits.kind)?;
        require(!route.order.is_empty(), &at("edits"), "edits need an `order`")?;
    }
    link(&spec.keys, "key", &at("order"), &route.order)?;
    refer(&spec.keys, "key", &at("reveals"), route.reveals.keys())?;
    route.reveals.link(route.reveals.keys().filter_map(|key| spec.keys.get_index_of(key)));
    link(&spec.scopes, "scope", &at("scopes"), &route.scopes)?;
    let cautious = route.cautious_limits.as_ref().map(|limits| ("cautious_limits", limits));
    for (key, limits) in [("limits", &route.limits)].into_iter().chain(cautious) {
        link(&spec.limits, "limit", &at(key), limits)?;
        let distinct = limits.iter().enumerate().all(|(i, limit)| !limits[..i].contains(limit));
        require(distinct, &at(key), "a limit is listed twice")?;
        let may_wait = !route.never_queued || limits.is_empty();
        require(may_wait, &at(key), "a route that is never queued cannot have limits")?;
    }
    let learned = spec.limits.iter().filter(|(name, limit)| {
        limit.learned.is_some() && (limit.everywhere || route.limits.contains(name))
    });
    require(learned.count() <= 1, &at("limits"), "only one of a route's limits can be learned")?;
    let own_costs = route.costs.values().map(|cost| ("costs", Some(cost)));
    let costs = [("cost", route.cost.as_ref()), ("cautious_cost", route.cautious_cost.as_ref())];
    for (key, cost) in costs.into_iter().chain(own_costs) {
        if let Some(Cost::Key(name)) = cost {
            refer(&spec.keys, "key", &at(key), [name])?;
        }
    }
    let is_last = spec.routes.last().is_some_and(|(last, _)| last == name);
    let reachable = "a route with no `on` or `when` takes every call, so it must be the last one";
    require(is_last || !route.when.is_empty() || !route.on.is_empty(), &["routes", name], reachable)
}

fn check_limit(spec: &Spec, name: &str, limit: &LimitSpec) -> Checked {
    let at = |key| ["limits", name, key];
    link(&spec.keys, "key", &at("per"), &limit.per)?;
    check_when(spec, &["limits", name], &limit.when)?;
    check_reply_name(spec, &at("refusal"), limit.refusal.as_ref())?;
    let sane = limit.window >= Duration::from_millis(1);
    require(sane, &at("window"), "a window lasts from 1ms to 366 days")?;
    check_numbers(&["limits", name], Some(limit.count), limit.burst)?;
    if let Some(burst) = &limit.reply_burst {
        check_when(spec, &at("reply_burst"), &burst.when)?;
        let most = Leeway::LARGEST_BURST;
        require(burst.count <= most, &at("reply_burst"), &format!("the most is {most}"))?;
    }
    if let Some(learned) = &limit.learned {
        let is_within = learned.route.iter().all(|key| limit.per.contains(key));
        require(is_within, &at("learned"), "the keys of its `route` must be in the limit's `per`")?;
        link(&spec.keys, "key", &at("learned"), &learned.route)?;
        let resets = learned.reset_after.is_some() || learned.reset_at.is_some();
        require(resets, &at("learned"), "name the header of `reset_after` or of `reset_at`")?;
    }
    let one_penalty = limit.block.is_none() || limit.ladder.is_empty();
    require(one_penalty, &at("block"), "a limit has a `block` or a `ladder`, not both")?;
    for (case_name, case) in &limit.cases {
        let path = ["limits", name, "cases", case_name];
        check_when(spec, &path, &case.when)?;
        check_numbers(&path, case.count, case.burst)?;
        let differs = case.unlimited || case.count.or(case.burst).is_some();
        require(differs, &path, "a case needs a `count`, a `burst` or `unlimited = true`")?;
    }
    let public = spec.keys.iter().filter(|(_, key)| !key.secret).map(|(name, _)| name.as_str());
    let blanks: Vec<_> = BLANKS.into_iter().chain(public).collect();
    limit.message.iter().try_for_each(|message| check_blanks(&at("message"), message, &blanks))
}

fn check_numbers(owner: &[&str], count: Option<NonZeroU32>, burst: Option<NonZeroU32>) -> Checked {
    [("count", count), ("burst", burst)].into_iter().try_for_each(|(key, number)| {
        let sane = number.is_none_or(|number| number.get() <= LARGEST_COUNT);
        require(sane, &[owner, &[key]].concat(), &format!("the most is {LARGEST_COUNT}"))
    })
}

/// A limit that no route lists would silently do nothing.
pub(crate) fn check_in_use(spec: &Spec, name: &str) -> Checked {
    let is_listed = spec.routes.values().flat_map(RouteSpec::listed_limits).any(|it| it == name);
    let is_everywhere = spec.limits.get(name).is_some_and(|limit| limit.everywhere);
    require(is_listed || is_everywhere, &["limits", name], "no route lists this limit")
}

fn check_blanks(path: &[&str], template: &Template, known: &[&str]) -> Checked {
    match template.blanks().find(|blank| !known.contains(blank)) {
        Some(blank) => Err(Flaw::new(path, no_such("blank", blank, known.iter().copied()))),
        None => Ok(()),
    }
}

/// `refusal` has a default, so it is always there.
fn check_reply_name(spec: &Spec, path: &[&str], name: Option<&String>) -> Checked {
    refer(&spec.replies, "reply", path, name.filter(|name| *name != "refusal"))
}

fn check_when(spec: &Spec, owner: &[&str], when: &When) -> Checked {
    for key in when.keys() {
        refer(&spec.keys, "key", &[owner, &["when", key]].concat(), [key])?;
    }
    when.link(when.keys().filter_map(|key| spec.keys.get_index_of(key)));
    Ok(())
}

fn link<T>(known: &Named<T>, kind: &str, path: &[&str], names: &Refs) -> Checked {
    refer(known, kind, path, names.iter())?;
    names.link(names.iter().filter_map(|name| known.get_index_of(name)));
    Ok(())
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
