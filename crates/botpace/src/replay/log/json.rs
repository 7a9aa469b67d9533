//! The JSON access logs of Caddy and Traefik.

use std::borrow::Cow;
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use botpace_core::Time;
use http::HeaderName;
use http::header::HOST;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Entry, header_named, header_value, time_of};

/// A longer `duration` is in another unit than seconds, and is not used.
const LONGEST_REQUEST: Duration = Duration::from_secs(86_400);

/// A line's members, each still as JSON.
struct Members<'a>(HashMap<&'a str, &'a RawValue, foldhash::fast::RandomState>);

#[derive(Deserialize)]
struct CaddyRequest<'a> {
    /// Unlike `remote_ip`, it is past Caddy's trusted proxies. Caddy 2.6 does not have it.
    client_ip: Option<&'a str>,
    remote_ip: Option<&'a str>,
    method: String,
    #[serde(borrow, default)]
    host: Cow<'a, str>,
    uri: String,
    /// A log's filter can turn a header's list into a text, or leave the headers out.
    headers: Option<HashMap<&'a str, &'a RawValue>>,
}

pub(super) fn parse(line: &str, wanted: &[HeaderName]) -> Option<Entry> {
    let members = Members(serde_json::from_str(line).ok()?);
    if members.0.contains_key("request") {
        caddy(&members, wanted)
    } else {
        traefik(&members, wanted)
    }
}

/// The line that a line of Docker's own log files holds.
pub(super) fn in_docker_log(line: &str) -> Option<String> {
    Members(serde_json::from_str(line).ok()?).get("log")
}

fn caddy(line: &Members<'_>, wanted: &[HeaderName]) -> Option<Entry> {
    // Caddy's line on an error has the request and a status too, but no size.
    line.0.get("size")?;
    let request: CaddyRequest<'_> = serde_json::from_str(line.0.get("request")?.get()).ok()?;
    let seconds = |name| Duration::try_from_secs_f64(line.get(name)?).ok();
    let written = || time_of(line.get::<String>("ts")?.parse().ok()?);
    let ended = line.get("ts").and_then(unix_time).or_else(written)?;
    let took = seconds("duration").filter(|took| *took < LONGEST_REQUEST);

    let mut headers = Vec::new();
    for (name, json) in request.headers.iter().flatten() {
        let Some(name) = header_named(wanted, name) else { continue };
        let one = || serde_json::from_str(json.get()).map(|text| vec![text]).unwrap_or_default();
        let values: Vec<String> = serde_json::from_str(json.get()).unwrap_or_else(|_| one());
        // An earlier Caddy hides a secret by leaving its list empty.
        headers.extend(values.is_empty().then(|| (name.clone(), None)));
        headers.extend(values.iter().map(|value| (name.clone(), header_value(value))));
    }
    headers.extend(wanted.contains(&HOST).then(|| (HOST, header_value(&request.host))));
    let absent = wanted.iter().filter(|name| headers.iter().all(|(found, _)| found != *name));
    Some(Entry {
        arrived: ended - took.unwrap_or_default(),
        ended,
        is_timed: took.is_some(),
        address: request.client_ip.or(request.remote_ip).and_then(address),
        status: line.get("status")?,
        absent: absent.filter(|_| request.headers.is_some()).cloned().collect(),
        headers,
        user: line.get("user_id").filter(|user: &String| !user.is_empty()),
        method: request.method,
        uri: request.uri,
    })
}

/// Traefik logs only the headers that it is told to keep, so a line never shows that one was absent.
fn traefik(line: &Members<'_>, wanted: &[HeaderName]) -> Option<Entry> {
    let started = line.get::<String>("StartUTC").or_else(|| line.get("StartLocal"))?;
    let arrived = time_of(started.parse().ok()?)?;
    let headers = line.0.keys().filter_map(|member| {
        let name =
            if *member == "RequestAddr" { "host" } else { member.strip_prefix("request_")? };
        Some((header_named(wanted, name)?.clone(), header_value(&line.get::<String>(member)?)))
    });
    let client = line.get::<String>("ClientHost").or_else(|| line.get("ClientAddr"));
    Some(Entry {
        arrived,
        ended: arrived + Duration::from_nanos(line.get("Duration").unwrap_or(0)),
        is_timed: true,
        // Behind another proxy it is the whole of `X-Forwarded-For`.
        address: client.and_then(|list| address(list.rsplit(',').next()?.trim())),
        method: line.get("RequestMethod")?,
        uri: line.get("RequestPath")?,
        status: line.get("DownstreamStatus")?,
        headers: headers.collect(),
        absent: Vec::new(),
        user: line.get("ClientUsername").filter(|user| user != "-"),
    })
}

impl Members<'_> {
    fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }
}

/// Caddy can count in seconds, milliseconds or nanoseconds. Only one of those gives a likely year.
fn unix_time(number: f64) -> Option<Time> {
    let seconds =
        [number, number / 1e3, number / 1e9].into_iter().find(|it| (1e8..1e10).contains(it))?;
    Some(Time::EPOCH + Duration::from_secs_f64(seconds))
}

fn address(text: &str) -> Option<IpAddr> {
    text.parse().or_else(|_| text.parse().map(|it: SocketAddr| it.ip())).ok()
}
