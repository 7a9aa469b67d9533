//! The journal has a thread of its own, so these run on the real clock.

use std::sync::Arc;
use std::time::Duration;

use botpace_core::{Record, Time};
use botpace_tower::{BoxError, Journal, Pacer, Saved};
use parking_lot::Mutex;

use super::rig::{Rig, accept, first, flood};

/// A slow disk, which fails as often as it is told to.
#[derive(Clone, Default)]
struct Notebook {
    written: Arc<Mutex<Vec<Record>>>,
    failures_left: u32,
}

impl Journal for Notebook {
    fn load(&mut self, _: Time) -> Result<Option<Saved>, BoxError> {
        Ok(None)
    }

    fn write(&mut self, records: &[Record], _: Time) -> Result<(), BoxError> {
        std::thread::sleep(Duration::from_millis(100));
        if let Some(left) = self.failures_left.checked_sub(1) {
            self.failures_left = left;
            return Err("the disk is full".into());
        }
        self.written.lock().extend_from_slice(records);
        Ok(())
    }
}

#[tokio::test]
async fn a_freeze_is_written_before_its_caller_hears_of_it() {
    let notebook = Notebook::default();
    let rig = Rig::build(Pacer::with_journal(notebook.clone()).unwrap(), "", first(|| flood(3600)));
    assert_eq!(rig.text(1, "hi").await.unwrap().status, 429);
    assert!(
        matches!(&notebook.written.lock()[..], [Record::Frozen(freeze)] if freeze.label.key == "1")
    );
}

#[tokio::test]
async fn calls_go_on_while_the_journal_fails_and_their_records_are_written_later() {
    let notebook = Notebook { failures_left: 1, ..Notebook::default() };
    let rig = Rig::build(Pacer::with_journal(notebook.clone()).unwrap(), "", |_, _| accept());
    assert_eq!(rig.text(-7, "hi").await.unwrap().status, 200);
    rig.pacer.flush().await;
    rig.pacer.flush().await;
    assert!(
        matches!(notebook.written.lock().last(), Some(Record::Spent(spend)) if spend.since.is_some())
    );
}
