use minijinja::Value as TemplateValue;
use serde_json::{Map, Value};

/// A webhook's body from Alertmanager or Grafana, which share one format.
#[derive(Clone, Debug)]
pub struct Alerts {
    /// All but the alerts.
    group: Map<String, Value>,
    pub(super) alerts: Vec<Value>,
}

impl Alerts {
    /// Reads the JSON. A template sees all of it, and the alerts once more as `firing` and
    /// `resolved`.
    ///
    /// # Errors
    /// If it is not such a body.
    pub fn from_json(json: &[u8]) -> Result<Self, String> {
        let mut body: Map<String, Value> = serde_json::from_slice(json)
            .map_err(|why| format!("the body is not a JSON object: {why}"))?;
        let Some(Value::Array(mut alerts)) = body.remove("alerts").filter(|it| it.get(0).is_some())
        else {
            return Err(
                "the body has no `alerts`, as that of Alertmanager or Grafana has".to_owned()
            );
        };
        let of_group = body.get("status").cloned().unwrap_or_default();
        for alert in &mut alerts {
            let alert = alert.as_object_mut().ok_or("each of the `alerts` must be an object")?;
            ensure_objects(alert, &["labels", "annotations", "values"]);
            // Whatever is not known to be resolved is shown as firing.
            let status = alert.get("status").unwrap_or(&of_group).as_str().unwrap_or_default();
            let status =
                if status.eq_ignore_ascii_case("resolved") { "resolved" } else { "firing" };
            alert.insert("status".to_owned(), status.into());
        }
        ensure_objects(&mut body, &["groupLabels", "commonLabels", "commonAnnotations"]);
        Ok(Self { group: body, alerts })
    }

    /// What a template sees of them. It gets only `most` alerts, the firing ones first, and the
    /// others count as `truncatedAlerts`.
    pub(super) fn context(&self, most: usize) -> TemplateValue {
        let (mut kept, mut body) = (Vec::from_iter(&self.alerts), self.group.clone());
        if most < kept.len() {
            let by_sender = body.get("truncatedAlerts").and_then(Value::as_u64).unwrap_or(0);
            body.insert(
                "truncatedAlerts".to_owned(),
                by_sender.saturating_add((kept.len() - most) as u64).into(),
            );
            kept.sort_by_key(|alert| alert["status"] == "resolved");
            kept.truncate(most);
        }
        let all: Vec<_> =
            kept.into_iter().map(|alert| (&alert["status"], convert(alert))).collect();
        let with = |wanted: &[&str]| -> TemplateValue {
            all.iter()
                .filter(|(status, _)| wanted.iter().any(|it| *status == it))
                .map(|(_, alert)| alert.clone())
                .collect()
        };
        let lists = [
            ("alerts", with(&["firing", "resolved"])),
            ("firing", with(&["firing"])),
            ("resolved", with(&["resolved"])),
        ];
        let members = body.iter().map(|(name, value)| (name.as_str(), convert(value)));
        TemplateValue::from_pairs(members.chain(lists))
    }
}

/// Grafana writes an empty map as `null`, and a template should not have to check for that.
fn ensure_objects(members: &mut Map<String, Value>, names: &[&str]) {
    for name in names {
        if !members.get(*name).is_some_and(Value::is_object) {
            members.insert((*name).to_owned(), Map::new().into());
        }
    }
}

/// The JSON parser has limited the depth.
fn convert(json: &Value) -> TemplateValue {
    match json {
        Value::Null => TemplateValue::UNDEFINED,
        Value::Bool(it) => (*it).into(),
        Value::Number(it) => {
            it.as_i64().map_or_else(|| it.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(it) => it.as_str().into(),
        Value::Array(items) => items.iter().map(convert).collect(),
        Value::Object(members) => {
            TemplateValue::from_pairs(members.iter().map(|(name, it)| (name.as_str(), convert(it))))
        }
    }
}
