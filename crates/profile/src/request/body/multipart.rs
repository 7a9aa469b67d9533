use std::cell::Cell;
use std::convert::Infallible;
use std::io::{self, Read};
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::stream;
use multer::Multipart;

use super::part_headers::PartHeaders;
use super::{Collector, File, Keep};
use crate::Unreadable;
use crate::request::unreadable::{LARGEST_FIELDS, MOST_PARTS};

const CHUNK: u64 = 64 << 10;

pub(super) fn read(
    body: &mut impl Read,
    boundary: String,
    found: &mut Collector<'_>,
) -> Result<(), Unreadable> {
    if found.keep != Keep::NamedStrictly {
        return read_in_chunks(body, boundary, found).map(drop);
    }
    // Some frameworks also see parts after a bare line feed, or after the closing boundary. So the
    // boundary must stand nowhere but around the parts that were read.
    let delimiter = format!("--{boundary}");
    let mut body = Counting { body, needle: delimiter.as_bytes(), tail: Vec::new(), count: 0 };
    let parts = read_in_chunks(&mut body, boundary, found)?;
    _ = io::copy(&mut body, &mut io::sink());
    if body.count > parts + 1 {
        found.note_error(Unreadable::Malformed("multipart"));
    }
    Ok(())
}

/// Counts how often `needle` stands in what is read.
struct Counting<'n, R> {
    body: R,
    needle: &'n [u8],
    /// The end of what has been read, which may be the start of the needle.
    tail: Vec<u8>,
    count: usize,
}

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.body.read(buffer)?;
        self.tail.extend_from_slice(&buffer[..length]);
        let found = memchr::memmem::find_iter(&self.tail, self.needle);
        let (count, end) = found.fold((0, 0), |(count, _), at| (count + 1, at + self.needle.len()));
        self.count += count;
        self.tail.drain(..self.tail.len().saturating_sub(self.needle.len() - 1).max(end));
        Ok(length)
    }
}

/// Reads the parts one chunk at a time, so that memory does not depend on the size of the files.
/// Tells how many there are.
fn read_in_chunks(
    body: &mut impl Read,
    boundary: String,
    found: &mut Collector<'_>,
) -> Result<usize, Unreadable> {
    // multer swallows all of a stream that is ready. So it gets a chunk only when it runs dry.
    let (feed, fed) = mpsc::channel::<Option<Bytes>>();
    let chunks = stream::poll_fn(move |_| {
        fed.try_recv().map_or(Poll::Pending, |chunk| Poll::Ready(chunk.map(Ok::<_, Infallible>)))
    });
    let file_bytes = Cell::new(0);
    let mut parts = pin!(read_parts(Multipart::new(chunks, boundary), found, &file_bytes));
    let mut fed_bytes = 0;
    loop {
        if let Poll::Ready(result) = parts.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
        // This also bounds what multer buffers while it looks for a boundary that never comes.
        if fed_bytes > file_bytes.get() + LARGEST_FIELDS + CHUNK {
            return Err(Unreadable::Fields);
        }
        let mut chunk = Vec::new();
        // Broken compression ends the body where it breaks.
        _ = body.take(CHUNK).read_to_end(&mut chunk);
        // An empty chunk counts too, so that the loop ends whatever multer makes of the end.
        fed_bytes += if chunk.is_empty() { CHUNK } else { chunk.len() as u64 };
        _ = feed.send((!chunk.is_empty()).then(|| chunk.into()));
    }
}

async fn read_parts(
    mut parts: Multipart<'_>,
    found: &mut Collector<'_>,
    file_bytes: &Cell<u64>,
) -> Result<usize, Unreadable> {
    let mut count = 0;
    loop {
        let mut part = match parts.next_field().await {
            Ok(Some(part)) => part,
            Ok(None) => break,
            Err(_) => {
                found.note_error(Unreadable::Malformed("multipart"));
                break;
            }
        };
        count += 1;
        if count > MOST_PARTS {
            return Err(Unreadable::Parts);
        }
        let field = part.name().unwrap_or_default().to_owned();
        let file_name = part.file_name().map(str::to_owned);
        if found.keep == Keep::NamedStrictly {
            check_headers(PartHeaders::read(part.headers()), &field, found);
        }
        let wanted_as = if file_name.is_some() { None } else { found.note_field_in_form(&field) };
        let kept = file_name.is_none() || found.keep == Keep::Everything;
        let (mut size, mut content) = (0, Vec::new());
        let mut hasher = blake3::Hasher::new();
        hasher.update(file_name.as_deref().unwrap_or_default().as_bytes());
        while let Ok(Some(chunk)) = part.chunk().await {
            size += chunk.len() as u64;
            if file_name.is_some() {
                hasher.update(&chunk);
                file_bytes.update(|bytes| bytes + chunk.len() as u64);
            }
            if kept {
                content.extend_from_slice(&chunk);
            }
        }
        if let Some(name) = file_name {
            found.digest.add_file(field.clone(), hasher.finalize());
            found.add_file(File { field, name, size, content: content.into() });
        } else {
            let text = String::from_utf8_lossy(&content).into_owned();
            wanted_as.into_iter().for_each(|name| found.add(&name, &text));
            found.digest.add_text(field, text);
        }
    }
    Ok(count)
}

/// Objects to a part that the API could take for a wanted field with another value than botpace
/// does.
fn check_headers(headers: Option<PartHeaders>, field: &str, found: &mut Collector<'_>) {
    let Some(PartHeaders { name, is_plain_text }) = headers else {
        return found
            .note_error(Unreadable::Malformed("multipart: write a part's name as name=\"…\""));
    };
    if let Some(wanted) = found.taken_for(&name).filter(|_| !is_plain_text || name != field) {
        found.note_error(Unreadable::NotPlain(wanted.to_owned()));
    }
}
