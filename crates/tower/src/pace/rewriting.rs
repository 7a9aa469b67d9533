//! A received call as fields that can be changed, and back.

use std::convert::Infallible;

use botpace_profile::{BodyPiece, Fields, Keep, Post};
use futures_util::stream;
use http::{Response, StatusCode, Uri};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::sync::Semaphore;

use super::received::ReceivedCall;
use super::{KeptWaiting, Options, partial_edit, responses};
use crate::Relay;

/// A body is held in memory while it is written anew. This is room for the largest public upload.
const LARGEST_REWRITTEN: u64 = 52 << 20;
/// How many bodies with files are in memory at once.
static REWRITINGS: Semaphore = Semaphore::const_new(2);

impl<'a> ReceivedCall<'a> {
    /// `None` for a body that is too large to be written anew.
    pub(super) async fn post(&self) -> Option<Post> {
        (self.spool.len() <= LARGEST_REWRITTEN).then_some(())?;
        let body =
            self.spool.fields(&self.head.headers, &[], Keep::AllFields, LARGEST_REWRITTEN).await;
        Some(self.layer.fitter().take_apart(&self.head, &body.ok()?))
    }

    /// Lets a newer edit replace this one, though its body was too large to be read for that when
    /// it came. A streamed answer grows that large.
    pub(super) fn make_replaceable(&mut self, post: &Post) {
        if self.edit.is_none() && self.call.edits_in_part() && post.uploads.is_empty() {
            let names = Vec::from_iter(
                post.fields.as_object().into_iter().flat_map(|it| it.keys().cloned()),
            );
            let fields = Fields::of_json(&post.fields, &names, &[]);
            self.edit = self
                .call
                .edit(self.signature)
                .and_then(|edit| partial_edit::narrowed(edit, &fields));
        }
    }

    /// A call that was made from [`ReceivedCall::post`]. The error is the response to give instead.
    pub(super) async fn rewritten(&self, post: &Post) -> Result<Self, Response<Relay>> {
        let (mut original, mut _turn) = (Fields::default(), None);
        if post.uploads.iter().any(|upload| upload.text.is_none()) {
            _turn = Some(REWRITINGS.acquire().await);
            let read = self
                .spool
                .fields(&self.head.headers, &[], Keep::Everything, LARGEST_REWRITTEN)
                .await;
            original = read.map_err(|error| responses::body_error(self.layer, &error))?;
        }
        let content = |piece| match piece {
            BodyPiece::Bytes(bytes) => Some(bytes),
            BodyPiece::File(index) => {
                Some(original.files().get(usize::try_from(index).ok()?)?.content.clone())
            }
            _ => None,
        };
        let request = post.to_request(fastrand::u128(..)).and_then(|request| {
            let (mut head, pieces) = request.into_parts();
            // A client that is no gateway needs the scheme and the host too.
            let mut uri = self.head.uri.clone().into_parts();
            uri.path_and_query = head.uri.path_and_query().cloned();
            (head.uri, head.version) = (Uri::from_parts(uri)?, self.head.version);
            head.extensions = self.head.extensions.clone();
            head.extensions.remove::<KeptWaiting>();
            let frames: Vec<_> = pieces
                .into_iter()
                .filter_map(content)
                .map(|it| Ok::<_, Infallible>(Frame::data(it)))
                .collect();
            Ok(http::Request::from_parts(head, StreamBody::new(stream::iter(frames))))
        });
        let request = request.map_err(|why| {
            let cause = format!("a part of the call cannot be written: {why}");
            responses::refused(self.layer.profile.error(StatusCode::BAD_REQUEST, &cause))
        })?;
        let options = Options { fit: false, stream: false, ..self.options };
        let mut part = Self::receive(self.layer, request, options).await?;
        part.head.headers.insert(http::header::CONTENT_LENGTH, part.spool.len().into());
        Ok(part)
    }
}
