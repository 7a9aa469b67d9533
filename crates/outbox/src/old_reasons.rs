//! Earlier releases stored an upstream's error as it came, also when it quoted the token. The first
//! time that such a storage is opened, the tokens are removed from those texts.

use botpace_profile::Redactor;

use crate::error::Result;
use crate::records::{Item, Job};
use crate::storage::{BATCH, ItemFilter, ItemRow, JobFilter, Stage, Storage, Tables};
use crate::storage_worker::transact;
use crate::{JobId, SecretKey};

/// No word of an error is this long, and every token is.
const LONG_WORD: usize = 24;

/// Removes tokens from stored errors, unless an earlier start has done so. It blocks.
pub(crate) fn redact_once(storage: &mut dyn Storage, key: &SecretKey) -> Result<()> {
    let mark = fastrand::u64(..).to_string();
    let redacted = transact(storage, |tables| {
        // The setting keeps its first value, so only one transaction ever reads its own mark back.
        let is_first = tables.setting("reasons_redacted", &mark)? == mark;
        is_first.then(|| redact_all(tables, key)).transpose()
    })?;
    let Some(records) = redacted else { return Ok(()) };
    if records > 0 {
        tracing::warn!(
            records,
            "removed what may be tokens from stored errors: older logs, exports and backups may \
             still hold them"
        );
    }
    // Records that were pruned or overwritten earlier may have left a token in the free space too.
    if let Err(error) = storage.compact() {
        tracing::warn!("old error texts may remain in the database's free space: {error}");
    }
    Ok(())
}

/// Tells how many records it changed.
fn redact_all(tables: &mut dyn Tables, key: &SecretKey) -> Result<usize> {
    let (mut before, mut redacted) = (JobId::MAX, 0);
    loop {
        let rows = tables.jobs(JobFilter::Before(before), BATCH)?;
        let Some(last) = rows.last() else { return Ok(redacted) };
        before = last.id;
        for job in rows.into_iter().map(Job::from) {
            redacted += redact_job(tables, key, &job)?;
        }
    }
}

fn redact_job(tables: &mut dyn Tables, key: &SecretKey, job: &Job) -> Result<usize> {
    let token = key.open::<String>(&job.token).ok();
    // A job that was changed may have had another token, which is no longer known.
    let token_may_have_changed = token.is_none() || job.revision > 0;
    let redactor = Redactor::new(token.as_deref());
    let clean = |text: &mut Option<String>, own_token: Option<&str>| {
        let Some(text) = text else { return false };
        let mut clean = Redactor::new(own_token).redact(&redactor.redact(text));
        if token_may_have_changed && own_token.is_none() {
            clean = without_long_words(&clean);
        }
        std::mem::replace(text, clean) != *text
    };

    let mut redacted = 0;
    // Only a job that changes is locked and read again, because another node may be sending it.
    if !job.is_damaged
        && clean(&mut job.trouble.clone(), None)
        && let Some(mut job) = tables.job(job.id)?.map(Job::from)
    {
        redacted += usize::from(clean(&mut job.trouble, None));
        tables.put_job(&job.to_row()?)?;
    }
    let clean_row = |row: ItemRow| {
        let mut item = row.data.contains("\"reason\"").then(|| Item::from(row))?;
        let call = item.queued_call(key);
        clean(&mut item.detail.reason, call.as_ref().map(|call| &*call.token)).then_some(item)
    };
    let unsent: Vec<_> = Stage::ALL.into_iter().filter(|stage| *stage != Stage::Sent).collect();
    let mut after = 0;
    loop {
        let rows = tables.items(job.id, ItemFilter::After(after, &unsent), BATCH)?;
        let Some(last) = rows.last() else { return Ok(redacted) };
        after = last.number;
        let numbers: Vec<_> = rows.into_iter().filter_map(clean_row).map(|it| it.number).collect();
        if !numbers.is_empty() {
            tables.job(job.id)?;
            let rows = tables.items(job.id, ItemFilter::Numbers(&numbers), numbers.len())?;
            let rows = rows.into_iter().filter_map(clean_row).map(Item::into_row);
            tables.put_items(job.id, &rows.collect::<Result<Vec<_>>>()?)?;
            redacted += numbers.len();
        }
    }
}

fn without_long_words(text: &str) -> String {
    let may_be_secret = |word: &str| {
        word.matches('/').count() > 1 || word.len() >= LONG_WORD && word.contains(char::is_numeric)
    };
    let words = text.split(' ').map(|word| if may_be_secret(word) { "[redacted]" } else { word });
    words.collect::<Vec<_>>().join(" ")
}
