//! The limits as a Markdown table, for an API's own users.

use std::time::Duration;

use botpace_core::{Counts, Rule};
use indexmap::IndexSet;

use crate::Profile;
use crate::format::{Condition, Cost, Endpoint, LimitSpec, RouteSpec, When};

const HEAD: &str =
    "| Limit | Allows | Counted for each | Applies to | Notes |\n|---|---|---|---|---|\n";

impl Profile {
    /// A Markdown table with a row for each limit that a guard enforces. It shows no secret.
    pub fn limits_table(&self) -> String {
        let enforced = self.spec.limits.iter().filter(|(_, limit)| !limit.shadow);
        let rows = enforced.filter_map(|(name, limit)| {
            let calls = self.calls_paying(name, limit);
            let cells = [
                vec![code(name)],
                self.allowances(limit),
                vec![self.counted_for(name)],
                (!calls.is_empty()).then_some(calls)?,
                consequences(limit),
            ];
            Some(format!("| {} |\n", cells.map(|lines| lines.join("<br>")).join(" | ")))
        });
        [HEAD.to_owned()].into_iter().chain(rows).collect()
    }

    /// The ordinary numbers, and then those of each case.
    fn allowances(&self, limit: &LimitSpec) -> Vec<String> {
        let cases = limit.cases.values().map(|case| {
            let allows =
                if case.unlimited { "No limit".into() } else { rate(limit.rule(Some(case))) };
            allows + &self.condition(&case.when)
        });
        [rate(limit.rule(None))].into_iter().chain(cases).collect()
    }

    fn counted_for(&self, limit: &str) -> String {
        let keys: Vec<_> = self.keys_of_limit(limit).into_iter().map(code).collect();
        if keys.is_empty() { "All callers together".to_owned() } else { keys.join(" and ") }
    }

    /// The calls that pay the limit, each with its cost unless that is 1, and then the exceptions.
    fn calls_paying(&self, name: &str, limit: &LimitSpec) -> Vec<String> {
        let (mut lines, mut exceptions) = (IndexSet::new(), IndexSet::new());
        lines.extend(limit.everywhere.then(|| "Every call".to_owned()));
        for route in self.spec.routes.values().filter(|it| !self.makes_no_difference(it, name)) {
            let cost = match self.cost_on(route, name) {
                None if limit.everywhere => ", which is free".to_owned(),
                None => continue,
                Some(Cost::Fixed(1)) => String::new(),
                Some(Cost::Fixed(cost)) => format!(", which counts as {}", grouped(*cost)),
                Some(Cost::Key(key)) => format!(", which counts as its {}", code(key)),
            };
            lines.extend(self.calls_of(route).into_iter().map(|calls| calls + &cost));
            let exempting = self.exempting(route, name).filter(|_| !limit.everywhere);
            let exempting = exempting.filter(|it| !self.makes_no_difference(it, name));
            exceptions.extend(
                exempting.flat_map(|it| self.calls_of(it)).map(|it| format!("Except: {it}")),
            );
        }
        let mut lines: Vec<_> = lines.into_iter().chain(exceptions).collect();
        match (&mut lines[..], self.condition(&limit.when)) {
            ([only], condition) if !only.contains(" if ") => *only += &condition,
            ([_, ..], condition) if !condition.is_empty() => lines.push(format!("Only{condition}")),
            _ => {}
        }
        lines
    }

    fn calls_of(&self, route: &RouteSpec) -> Vec<String> {
        let written = |endpoint: &Endpoint| code(&endpoint.to_string());
        let paths =
            if route.on.is_empty() && route.when.is_empty() { &self.spec.paths } else { &route.on };
        let any = paths.is_empty().then(|| "Any call".to_owned());
        paths.iter().map(written).chain(any).map(|it| it + &self.condition(&route.when)).collect()
    }

    /// Such as " if `tier` is `pro`", or nothing.
    fn condition(&self, when: &When) -> String {
        let each = when.iter().map(|(key, condition)| {
            let is_secret = self.spec.keys.get(key).is_some_and(|key| key.secret);
            let alternatives = condition.alternatives().into_iter().map(|it| match it {
                Condition::Present(_) => it.to_string(),
                _ if is_secret => "one that was agreed".to_owned(),
                Condition::Text(_) => code(&it.to_string()),
                _ => it.to_string(),
            });
            let alternatives: IndexSet<_> = alternatives.collect();
            format!("{} is {}", code(key), Vec::from_iter(alternatives).join(" or "))
        });
        let all = each.collect::<Vec<_>>().join(" and ");
        if all.is_empty() { all } else { format!(" if {all}") }
    }
}

fn consequences(limit: &LimitSpec) -> Vec<String> {
    let ladder = limit.ladder.iter().map(|pause| length(pause.0)).collect::<Vec<_>>().join(", ");
    let notes = [
        (limit.counts() == Counts::Successes).then(|| "Only calls that succeed count.".to_owned()),
        (limit.counts() == Counts::Attempts).then(|| "Refused calls count too.".to_owned()),
        limit.block.map(|pause| format!("Crossing it blocks these calls for {}.", length(pause.0))),
        (!ladder.is_empty())
            .then(|| format!("Each attempt past it starts the next pause: {ladder}.")),
    ];
    notes.into_iter().flatten().collect()
}

fn rate(rule: Rule) -> String {
    let (count, period) = (grouped(rule.count()), length(rule.period()));
    match (rule.burst(), period.strip_prefix("1 ").unwrap_or(&period)) {
        (Some(burst), period) => {
            format!("{count} every {period}, in bursts of up to {}", grouped(burst))
        }
        (None, period) => format!("{count} in any {period}"),
    }
}

/// In the largest unit that it is a whole number of. One day is 24 hours, since windows slide.
fn length(span: Duration) -> String {
    let (millis, day) = (span.as_millis(), 86_400_000);
    if millis >= 2 * day && millis.is_multiple_of(day / 100) {
        return format!("{} days", (millis / (day / 100)) as f64 / 100.0);
    }
    let units = [(3_600_000, "hour"), (60_000, "minute"), (1_000, "second")];
    let found = units.into_iter().find(|(unit, _)| millis.is_multiple_of(*unit));
    let (unit, name) = found.unwrap_or((1, "millisecond"));
    format!("{} {name}{}", millis / unit, if millis == unit { "" } else { "s" })
}

fn grouped(number: u32) -> String {
    match number {
        0..1_000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1_000), number % 1_000),
    }
}

/// A code span that a table's cell can hold, whatever the text has in it.
fn code(text: &str) -> String {
    let text = text.replace(char::is_control, " ").replace('|', r"\|");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}
