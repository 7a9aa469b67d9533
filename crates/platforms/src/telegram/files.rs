use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Value, json};

/// Past either of these the oldest files are forgotten.
const MOST_BYTES: usize = 256 << 20;
const MOST_FILES: usize = 10_000;

/// The files that bots have uploaded.
#[derive(Debug, Default)]
pub(super) struct Files {
    by_number: BTreeMap<u64, Bytes>,
    last_number: u64,
    bytes: usize,
}

impl Files {
    /// Keeps a file, and returns its `file_id`.
    pub(super) fn store(&mut self, content: Bytes) -> String {
        self.last_number += 1;
        self.bytes += content.len();
        self.by_number.insert(self.last_number, content);
        while (self.bytes > MOST_BYTES || self.by_number.len() > MOST_FILES)
            && let Some((_, oldest)) = self.by_number.pop_first()
        {
            self.bytes -= oldest.len();
        }
        format!("file-{}", self.last_number)
    }

    pub(super) fn content(&self, id: &str) -> Option<&Bytes> {
        self.by_number.get(&id.strip_prefix("file-")?.parse().ok()?)
    }

    /// A message's `photo`, `video` or other `kind` of file. One object serves for every kind, so
    /// it has the required fields of all of them. A photo is a list of its sizes.
    pub(super) fn describe(&self, kind: &str, id: &str) -> Value {
        let file = json!({
            "file_id": id,
            "file_unique_id": id,
            "file_size": self.content(id).map_or(0, Bytes::len),
            "width": 1, "height": 1, "length": 1, "duration": 1,
            "type": "regular", "is_animated": false, "is_video": false,
            "mime_type": "application/octet-stream",
        });
        if kind == "photo" { json!([file]) } else { file }
    }
}
