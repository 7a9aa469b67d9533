//! Uploads, kept in the storage in encrypted pieces so that memory does not depend on their size.

use std::pin::pin;

use bytes::{Bytes, BytesMut};
use futures_util::stream;
use futures_util::{Stream, StreamExt, TryStreamExt};

use crate::Outbox;
use crate::error::{Error, Result};
use crate::form::{CHUNK, Chunks};

impl Outbox {
    /// Stores a file that belongs to no job yet, and tells its number.
    pub(crate) async fn store_file(
        &self,
        content: impl Stream<Item = Result<Bytes>>,
    ) -> Result<i64> {
        let (file, mut content) = (fastrand::i64(..), pin!(content));
        let stored = async {
            let (mut buffer, mut index) = (BytesMut::new(), 0);
            loop {
                while buffer.len() < CHUNK
                    && let Some(more) = content.try_next().await?
                {
                    buffer.extend_from_slice(&more);
                }
                // A short piece is the last, even an empty one.
                let chunk = buffer.split_to(buffer.len().min(CHUNK));
                let (sealed, outbox) = (self.0.key.encrypt(&chunk)?, self.clone());
                let put = self.0.storage.run(move |tables| {
                    outbox.check_room(tables)?;
                    Ok(tables.put_chunk(file, index, &sealed, outbox.now().0)?)
                });
                put.await?;
                if chunk.len() < CHUNK {
                    return Ok(file);
                }
                index += 1;
            }
        };
        let stored = stored.await;
        if stored.is_err() {
            self.discard_files(vec![file]).await;
        }
        stored
    }

    pub(crate) fn read_file(&self, file: i64) -> Chunks {
        let next = move |(outbox, index): (Self, Option<i64>)| async move {
            let Some(index) = index else { return Ok(None) };
            let sealed = outbox.0.storage.run(move |tables| Ok(tables.chunk(file, index)?)).await?;
            let gone = || Error::Invalid("its file is no longer kept".to_owned());
            let chunk = outbox.0.key.decrypt(&sealed.ok_or_else(gone)?)?;
            let next = (chunk.len() == CHUNK).then_some(index + 1);
            Ok(Some((chunk.into(), (outbox, next))))
        };
        stream::try_unfold((self.clone(), Some(0)), next).boxed()
    }

    /// Removes the files of a request that failed, except those that a job has: a commit that
    /// seemed to fail may have worked. If this fails too, the files are pruned later.
    pub(crate) async fn discard_files(&self, files: Vec<i64>) {
        if !files.is_empty() {
            let discarded = self.0.storage.run(|tables| {
                for file in files {
                    tables.discard_file(file)?;
                }
                Ok(())
            });
            _ = discarded.await;
        }
    }
}
