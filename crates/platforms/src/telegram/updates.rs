use std::collections::VecDeque;

use serde_json::Value;

const MOST_PENDING: usize = 10_000;
const MOST_PER_POLL: usize = 100;

/// The updates that no bot has confirmed yet. All bots in one sandbox share them.
#[derive(Debug, Default)]
pub(super) struct Updates {
    pending: VecDeque<(i64, Value)>,
    last_id: i64,
}

impl Updates {
    pub(super) fn push(&mut self, mut update: Value) -> Result<(), String> {
        if self.pending.len() >= MOST_PENDING {
            return Err(format!("{MOST_PENDING} updates are waiting already"));
        }
        let members = update.as_object_mut().ok_or("an update must be a JSON object")?;
        self.last_id += 1;
        members.insert("update_id".to_owned(), self.last_id.into());
        self.pending.push_back((self.last_id, update));
        Ok(())
    }

    /// Confirms the updates before `offset`, which counts from the end if it is negative.
    pub(super) fn poll(&mut self, offset: i64, limit: Option<usize>) -> Vec<Value> {
        let first = if offset < 0 { self.last_id.saturating_add(offset + 1) } else { offset };
        while self.pending.pop_front_if(|(id, _)| *id < first).is_some() {}
        let limit = limit.unwrap_or(MOST_PER_POLL).clamp(1, MOST_PER_POLL);
        self.pending.iter().take(limit).map(|(_, update)| update.clone()).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn clear(&mut self) {
        self.pending.clear();
    }
}
