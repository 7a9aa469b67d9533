//! A request that may come with a list and with files.

use std::fs::File;
use std::path::Path;

use axum::body::Body;
use axum::extract::Request;
use botpace_outbox::{Attachments, Error};
use http::header::CONTENT_TYPE;
use multer::{Constraints, Field, Multipart, SizeLimit};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;

use super::{Problem, invalid, parse};

const LARGEST_JSON: u64 = 8 << 20;
const LARGEST_PART: u64 = 2 << 30;
const LARGEST_FORM: u64 = 16 << 30;
const MOST_FILES: usize = 1_000;

/// Reads a body of JSON, or a form that has the JSON as its `job`. Files wait in `dir`.
pub(super) async fn read<T: DeserializeOwned>(
    request: Request,
    dir: &Path,
) -> Result<(T, Attachments), Problem> {
    if let Some(boundary) = boundary(&request) {
        let (json, attachments) = read_form(request.into_body(), boundary, dir).await?;
        return Ok((json.ok_or_else(|| invalid("the form has no `job`"))?, attachments));
    }
    let json = axum::body::to_bytes(request.into_body(), LARGEST_JSON as usize).await;
    let too_large = "a job in JSON takes at most 8 MiB: send a longer list as a file, in a form";
    Ok((parse(&json.map_err(|_| invalid(too_large))?)?, Attachments::default()))
}

/// Reads a form that has nothing but a list.
pub(super) async fn read_list(request: Request, dir: &Path) -> Result<File, Problem> {
    let wrong = || invalid("send the list in a form, as the file `recipients`");
    let boundary = boundary(&request).ok_or_else(wrong)?;
    let (_, attachments) = read_form::<()>(request.into_body(), boundary, dir).await?;
    attachments.list.ok_or_else(wrong)
}

fn boundary(request: &Request) -> Option<String> {
    multer::parse_boundary(String::from_utf8_lossy(request.headers().get(CONTENT_TYPE)?.as_bytes()))
        .ok()
}

async fn read_form<T: DeserializeOwned>(
    body: Body,
    boundary: String,
    dir: &Path,
) -> Result<(Option<T>, Attachments), Problem> {
    let sizes = SizeLimit::new().whole_stream(LARGEST_FORM).per_field(LARGEST_PART);
    let constraints = Constraints::new().size_limit(sizes.for_field("job", LARGEST_JSON));
    let mut parts = Multipart::with_constraints(body.into_data_stream(), boundary, constraints);
    let (mut attachments, mut json) = (Attachments::default(), None);
    while let Some(part) = parts.next_field().await.map_err(invalid)? {
        match (part.name(), part.file_name().map(str::to_owned)) {
            (Some("job"), _) if json.is_none() => {
                json = Some(parse(&part.bytes().await.map_err(invalid)?)?);
            }
            (Some("recipients"), _) if attachments.list.is_none() => {
                attachments.list = Some(spool(part, dir).await?);
            }
            (Some("file"), Some(name)) if part.index() < MOST_FILES + 2 => {
                attachments.files.insert(name, spool(part, dir).await?);
            }
            _ => {
                return Err(invalid(format!(
                    "a form has one `job`, one `recipients`, and up to {MOST_FILES} `file`s with names"
                )));
            }
        }
    }
    Ok((json, attachments))
}

/// The file has no name, so that not even a crash leaves it behind.
async fn spool(mut part: Field<'_>, dir: &Path) -> Result<File, Problem> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(dir).map_err(Error::from)?);
    while let Some(chunk) = part.chunk().await.map_err(invalid)? {
        file.write_all(&chunk).await.map_err(Error::from)?;
    }
    file.flush().await.map_err(Error::from)?;
    Ok(file.into_std().await)
}
