//! A job's results, or any other table, as a file.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::view::stages;
use crate::error::Result;
use crate::form::once;
use crate::intake::STARTS_FORMULA;
use crate::{JobId, Kind, Outbox, Recipient, State};

const OWN_COLUMNS: [&str; 5] = ["chat_id", "state", "message_id", "reason", "at"];
const CALL_COLUMNS: [&str; 2] = ["accepted_at", "text"];
/// Without it Excel takes UTF-8 for the system's code page.
const BOM: &str = "\u{feff}";

/// The form of an export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// A table that can be a job's list again.
    #[default]
    Csv,
    /// An array of [`Recipient`]s.
    Json,
}

/// How rows are written as a file.
pub(super) struct Table {
    pub(super) format: Format,
    /// The header and the BOM are only for CSV.
    pub(super) header: Vec<String>,
    pub(super) has_bom: bool,
}

impl Table {
    pub(super) fn stream<Row, Json: Serialize>(
        self,
        pages: impl Stream<Item = Result<Vec<Row>>> + Send + 'static,
        as_cells: impl Fn(Row) -> Vec<String> + Send + 'static,
        as_json: impl Fn(Row) -> Json + Send + 'static,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let (Self { format, header, has_bom }, mut separator) = (self, "\n");
        let (opening, closing) = match format {
            Format::Csv => (format!("{}{}", if has_bom { BOM } else { "" }, csv_of([header])?), ""),
            Format::Json => ("[".to_owned(), "\n]\n"),
        };
        let pages = pages.map(move |page| {
            let mut page = page?.into_iter();
            let text = match format {
                Format::Csv => csv_of(page.map(&as_cells)),
                Format::Json => page.try_fold(String::new(), |text, row| {
                    let before = std::mem::replace(&mut separator, ",\n");
                    Ok(text + before + &serde_json::to_string(&as_json(row))?)
                }),
            };
            text.map(Bytes::from)
        });
        Ok(once(opening).chain(pages).chain(once(closing.to_owned())).boxed())
    }
}

impl Outbox {
    /// A job's recipients in these states, or all, streamed.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn export(
        &self,
        id: JobId,
        states: &[State],
        format: Format,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        self.export_as(id, states, format, false).await
    }

    /// As [`Outbox::export`], with the text of each queued call that has not been sent. A queue's
    /// CSV gets the columns `accepted_at` and `text`.
    ///
    /// # Errors
    /// If there is no such job.
    pub async fn export_with_text(
        &self,
        id: JobId,
        states: &[State],
        format: Format,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        self.export_as(id, states, format, true).await
    }

    async fn export_as(
        &self,
        id: JobId,
        states: &[State],
        format: Format,
        with_text: bool,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let job = Arc::new(self.job(id).await?);
        let with_text = with_text && job.kind == Kind::Queue;
        let columns: Vec<_> =
            job.message.columns.iter().filter(|it| *it != "chat_id").cloned().collect();
        // A list's own column keeps its name, so that the same template fits the export.
        let own = OWN_COLUMNS.map(|it| {
            if columns.iter().any(|own| own == it) { format!("delivery_{it}") } else { it.into() }
        });
        let of_calls = CALL_COLUMNS.into_iter().filter(|_| with_text).map(str::to_owned);
        let header = own.into_iter().chain(columns.clone()).chain(of_calls).collect();
        let (outbox, items_id) = (self.clone(), job.items_id());
        let pages = self.pages(items_id, stages(states)).and_then(move |page| {
            let (outbox, job) = (outbox.clone(), job.clone());
            async move {
                if with_text {
                    return outbox.with_text(page, &job).await;
                }
                Ok(page.into_iter().map(|item| Recipient::of(item, &job)).collect())
            }
        });
        let has_bom = format == Format::Csv && (with_text || !self.is_ascii(id).await?);
        Table { format, header, has_bom }.stream(
            pages,
            move |it| cells(it, &columns, with_text),
            |it| it,
        )
    }

    /// Whether a job's export is all ASCII, judged by its first thousand rows.
    async fn is_ascii(&self, id: JobId) -> Result<bool> {
        let first = self.recipients(id, &[], 0, 1_000).await?;
        Ok(serde_json::to_string(&first)?.is_ascii())
    }
}

fn cells(recipient: Recipient, columns: &[String], with_text: bool) -> Vec<String> {
    let Recipient { chat_id, state, message_ids, reason, at, row, accepted_at, text, .. } =
        recipient;
    let state = format!("{state:?}").to_lowercase();
    let own = [chat_id, state, message_ids.join(" "), reason.unwrap_or_default(), at];
    let listed =
        columns.iter().map(|it| row.get(it).and_then(|it| it.as_str()).unwrap_or("").into());
    let of_call = [accepted_at, text].into_iter().filter(|_| with_text);
    own.into_iter().chain(listed).chain(of_call.map(Option::unwrap_or_default)).collect()
}

fn csv_of(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in rows {
        let cells = row.into_iter().map(escape_formulas);
        writer.write_record(cells).map_err(std::io::Error::from)?;
    }
    let bytes = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Puts an apostrophe before whatever a spreadsheet would run, also after a separator of its own.
/// A number, such as a group's id, stays one.
fn escape_formulas(cell: String) -> String {
    if cell.parse::<i64>().is_ok() || !cell.contains(STARTS_FORMULA) {
        return cell;
    }
    let pieces = cell.split_inclusive([';', '\t', '\r', '\n']);
    let is_formula = |piece: &str| piece.trim_start_matches([' ', '"']).starts_with(STARTS_FORMULA);
    pieces.flat_map(|piece| [if is_formula(piece) { "'" } else { "" }, piece]).collect()
}
