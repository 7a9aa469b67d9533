//! Keeps a request's body, so that it can be read for its chat and sent more than once.

use std::io::{self, Read};
use std::pin::pin;
use std::sync::Arc;

use botpace_profile::{Fields, Keep};
use bytes::{Buf, BufMut, Bytes};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;

use super::SpoolError;
use super::disk::{Disk, Reader, Stored, Writer};
use crate::{BoxError, Caps};

/// Any text message fits, and ten thousand waiting calls stay within a small server's memory.
const LARGEST_IN_MEMORY: usize = 64 << 10;
/// A body may unpack to this many bytes, and to this many times its own size. A compression bomb
/// unpacks to about a thousand times its size.
const UNPACKED_BYTES: u64 = 16 << 20;
const UNPACKED_TIMES: u64 = 50;

/// How many large or compressed bodies are parsed at once. Each may take tens of megabytes.
static READINGS: Semaphore = Semaphore::const_new(4);

/// A whole body.
#[derive(Clone, Debug)]
pub(crate) enum Spool {
    Memory(Bytes),
    Disk(Arc<Stored>),
}

impl Spool {
    pub(crate) async fn fill<B>(body: B, caps: &Caps, disk: &Disk) -> Result<Self, SpoolError>
    where
        B: Body<Error: Into<BoxError>>,
    {
        let mut body = pin!(body);
        let (mut memory, mut writer, mut len) = (Vec::new(), None::<Writer>, 0_u64);
        loop {
            if len.saturating_add(body.size_hint().lower()) > caps.body {
                return Err(SpoolError::TooLarge(caps.body));
            }
            let frame = match body.frame().await {
                Some(frame) => frame.map_err(|error| SpoolError::Broken(error.into()))?,
                None => break,
            };
            if let Ok(mut data) = frame.into_data() {
                let more = data.remaining();
                // A small body comes in one piece, which is kept without a copy.
                if len == 0
                    && body.is_end_stream()
                    && more as u64 <= caps.body.min(LARGEST_IN_MEMORY as u64)
                {
                    return Ok(Self::Memory(data.copy_to_bytes(more)));
                }
                len += more as u64;
                memory.put(data);
            }
            if memory.len() > LARGEST_IN_MEMORY {
                let writer = match &mut writer {
                    Some(writer) => writer,
                    None => writer.insert(disk.create(caps).await?),
                };
                writer.write(std::mem::take(&mut memory)).await?;
            }
        }
        let Some(mut writer) = writer else { return Ok(Self::Memory(memory.into())) };
        writer.write(memory).await?;
        Ok(Self::Disk(writer.finish()))
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk(stored) => stored.len(),
        }
    }

    /// Reads the fields with these names. What could take long is done off the runtime's threads.
    pub(crate) async fn fields(
        &self,
        headers: &HeaderMap,
        names: &[String],
        keep: Keep,
        largest: u64,
    ) -> Result<Fields, SpoolError> {
        let body: Box<dyn Read + Send> = match self {
            Self::Memory(bytes) if !headers.contains_key(CONTENT_ENCODING) => {
                return Ok(Fields::from_slice(headers, bytes, names, keep, largest)?);
            }
            Self::Memory(bytes) => Box::new(bytes.clone().reader()),
            Self::Disk(stored) => Box::new(Reader::new(stored.clone())),
        };
        let (headers, names) = (headers.clone(), names.to_vec());
        let largest = largest.min(UNPACKED_BYTES + UNPACKED_TIMES * self.len());
        let turn = READINGS.acquire().await;
        let read = move || {
            let _turn = turn;
            Fields::read(&headers, body, &names, keep, largest)
        };
        Ok(tokio::task::spawn_blocking(read).await.map_err(io::Error::from)??)
    }
}
