//! A limit that is told in response headers: a sender reads them, and the receiving end writes them.

use std::time::SystemTime;

use botpace_core::{Gauge, Reading, Standing, Time};
use http::HeaderMap;
use http::header::DATE;

use crate::Classified;
use crate::format::{Header, LearnedSpec};
use crate::outcome::seconds_in;
use crate::profile::Limit;
use crate::reply::exact_seconds;

impl<'p> Classified<'p> {
    /// Its claim on the limit that it learns from headers, if it has one.
    pub(crate) fn gauge(&self) -> Option<Gauge> {
        let (limit, learned) = self.learned_limit()?;
        let route_keys = learned.route.indexes();
        let resource = limit.spec.per.indexes().iter().filter(|key| !route_keys.contains(key));
        let route = self.key_under(self.bot, route_keys);
        Some(Gauge::new(limit.id, route, self.key_under(self.bot, resource)))
    }

    /// What a response's headers show of that limit.
    pub(crate) fn reading(&self, headers: &HeaderMap) -> Option<Reading> {
        let (limit, learned) = self.learned_limit()?;
        let text = |name: &Header| Some(headers.get(&name.0)?.to_str().ok()?.trim());
        let seconds = |name: &Option<Header>| text(name.as_ref()?);
        // The platform's own clock says how far off a moment is.
        let by_its_clock = || {
            let sent = httpdate::parse_http_date(headers.get(DATE)?.to_str().ok()?).ok()?;
            let sent = sent.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64();
            seconds_in((seconds(&learned.reset_at)?.parse::<f64>().ok()? - sent).max(0.0))
        };
        let mut reading = Reading::default();
        reading.resets_in = seconds(&learned.reset_after)
            .and_then(|text| seconds_in(text.parse().ok()?))
            .or_else(by_its_clock)?;
        reading.remaining = text(&learned.remaining)?.parse().ok()?;
        reading.count = text(&learned.count)?.parse().ok()?;
        reading.name = learned.name.as_ref().and_then(text).map(|name| self.bot.child([name]));
        if reading.remaining == 0 {
            reading.label = self.label(limit.name, limit.spec.per.iter());
        }
        Some(reading)
    }

    /// Writes where a limit stands, if it is one that senders learn.
    pub(crate) fn tell(&self, limit: Limit<'_>, it: &Standing, now: Time, headers: &mut HeaderMap) {
        let Some(learned) = &limit.spec.learned else { return };
        let is_bucket = it.rule.burst().is_some();
        let resets_in = if is_bucket { it.rule.time_for(it.used) } else { it.rule.period() };
        let name = self.key_under(self.profile.everyone, learned.route.indexes());
        let values = [
            (learned.name.as_ref(), format!("{:016x}", name.to_bits())),
            (Some(&learned.count), it.rule.capacity().to_string()),
            (Some(&learned.remaining), it.remaining.to_string()),
            (learned.reset_after.as_ref(), exact_seconds(resets_in)),
            (learned.reset_at.as_ref(), exact_seconds((now + resets_in).since(Time::EPOCH))),
        ];
        for (name, value) in values {
            if let (Some(name), Ok(value)) = (name, value.try_into()) {
                headers.insert(&name.0, value);
            }
        }
    }

    fn learned_limit(&self) -> Option<(Limit<'p>, &'p LearnedSpec)> {
        let mut limits = self.profile.learns.then(|| self.paced_limits(self.price()))?;
        limits.find_map(|limit| Some((limit, limit.spec.learned.as_ref()?)))
    }
}
