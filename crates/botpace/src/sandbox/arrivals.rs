use std::collections::{BTreeMap, VecDeque};

use botpace_core::Time;
use botpace_profile::ImitatedCall;
use http::StatusCode;
use serde_json::json;

/// Past this the oldest arrivals are forgotten.
const MOST_BYTES: usize = 128 << 20;

/// Every call that arrived, as JSON, oldest first.
pub(super) struct Arrivals {
    started: Time,
    entries: VecDeque<String>,
    bytes: usize,
    forgotten: u64,
}

impl Arrivals {
    pub(super) fn new(started: Time) -> Self {
        Self { started, entries: VecDeque::new(), bytes: 0, forgotten: 0 }
    }

    pub(super) fn note(&mut self, request: &ImitatedCall<'_>, status: StatusCode) {
        let ImitatedCall { call, fields, now, .. } = request;
        let files = fields.files().iter();
        let files = files.map(|it| json!({ "field": it.field, "name": it.name, "size": it.size }));
        let entry = json!({
            "at_us": u64::try_from(now.since(self.started).as_micros()).unwrap_or(u64::MAX),
            "status": status.as_u16(),
            "bot": call.bot_label(),
            "route": call.route(),
            "keys": call.public_values().collect::<BTreeMap<_, _>>(),
            "fields": fields.iter().collect::<BTreeMap<_, _>>(),
            "files": files.collect::<Vec<_>>(),
        });
        let entry = entry.to_string();
        self.bytes += entry.len();
        self.entries.push_back(entry);
        while let Some(oldest) = self.entries.pop_front_if(|_| self.bytes > MOST_BYTES) {
            self.bytes -= oldest.len();
            self.forgotten += 1;
        }
    }

    pub(super) fn report(&mut self) -> String {
        let entries = self.entries.make_contiguous().join(",");
        format!(r#"{{"forgotten":{},"arrivals":[{entries}]}}"#, self.forgotten)
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.started);
    }
}
