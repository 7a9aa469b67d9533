use botpace_profile::part_head;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio_util::io::ReaderStream;

use crate::error::{Error, Result};

/// The size of the pieces in which files are read and stored. It is part of the stored format.
pub(crate) const CHUNK: usize = 512 << 10;

/// A body that is read as it is sent.
pub type Streamed = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Error>>>;

/// A `multipart/form-data` body, whose files are streamed.
pub struct Form {
    boundary: String,
    pieces: Vec<Chunks>,
}

impl Default for Form {
    fn default() -> Self {
        Self { boundary: format!("{:032x}", fastrand::u128(..)), pieces: Vec::new() }
    }
}

impl Form {
    /// Adds a field.
    pub fn text(&mut self, field: &str, text: String) {
        self.part(field, None, once(text));
    }

    /// Adds a file on disk.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn file(&mut self, field: &str, name: &str, file: &std::fs::File) -> Result<()> {
        chunks_of(file).map(|content| self.part(field, Some(name), content))
    }

    /// Its `Content-Type`, and the body.
    pub fn finish(mut self) -> (String, Streamed) {
        self.pieces.push(once(format!("--{}--\r\n", self.boundary)));
        let content_type = format!("multipart/form-data; boundary={}", self.boundary);
        (content_type, streamed(stream::iter(self.pieces).flatten().boxed()))
    }

    fn part(&mut self, field: &str, file_name: Option<&str>, content: Chunks) {
        let head = part_head(&self.boundary, field, file_name);
        self.pieces.extend([once(head), content, once("\r\n".to_owned())]);
    }
}

pub(crate) fn once(text: String) -> Chunks {
    stream::iter([Ok(text.into())]).boxed()
}

pub(crate) fn streamed(chunks: Chunks) -> Streamed {
    StreamBody::new(chunks.map_ok(Frame::data).boxed())
}

pub(crate) type Chunks = BoxStream<'static, Result<Bytes>>;

/// A file on disk, from its start.
pub(crate) fn chunks_of(file: &std::fs::File) -> Result<Chunks> {
    let mut file = file.try_clone()?;
    std::io::Seek::rewind(&mut file)?;
    Ok(ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK).err_into().boxed())
}
