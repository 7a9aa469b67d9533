//! A text, a field or a condition with a list's columns filled in.

mod comparisons;
mod numbers;

use std::cell::Cell;

use botpace_profile::{ParseMode, no_such};
use minijinja::{AutoEscape, Environment, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use self::numbers::PlainValues;
use crate::list::{Row, cell_fault, column_name};

const NAME: &str = "text";
/// Far more steps than any message takes, and few enough for a million rows.
const FUEL: u64 = 20_000;
const LONGEST: usize = 256 << 10;
/// Every list has this column, whatever it calls it.
const CHAT: &str = "chat_id";
/// Stands before and after each value in a URL until it is encoded. No text has this noncharacter.
const VALUE_MARK: char = '\u{fdd0}';
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

thread_local! {
    /// Whether the template that this thread last filled has printed an empty value.
    static PRINTED_NOTHING: Cell<bool> = const { Cell::new(false) };
}

/// One row of a list, with the names of its columns.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowRef<'a> {
    pub(crate) chat: &'a str,
    pub(crate) columns: &'a [String],
    pub(crate) cells: &'a [String],
    /// The plain value of each cell that a sheet shows in another way, such as 0.15 for `15%`.
    pub(crate) values: &'a [(usize, String)],
}

/// What a template's values are escaped for, unless they go through the filter `safe`.
#[derive(Clone, Copy)]
pub(crate) enum Escape<'a> {
    Nothing,
    Markup(&'a ParseMode),
    /// Each value is percent-encoded, except one that the URL begins with.
    Url,
}

#[derive(Debug)]
pub(crate) struct Template {
    environment: Environment<'static>,
    variables: Vec<Variable>,
    /// Its text, if that is the same for every row.
    constant: Option<String>,
    is_url: bool,
    checks_cells: bool,
}

#[derive(Debug)]
struct Variable {
    written: String,
    column: String,
    /// It is printed somewhere without a `default`.
    is_bare: bool,
}

/// An expression that picks rows, such as `language == "uk"`.
#[derive(Debug)]
pub(crate) struct Condition(Template);

impl<'a> RowRef<'a> {
    pub(crate) fn of(row: &'a Row, columns: &'a [String]) -> Self {
        Self { chat: &row.chat, columns, cells: &row.cells, values: &row.values }
    }

    /// A cell as it is shown. It is empty if the row has no such column.
    pub(crate) fn cell(&self, column: &str) -> &'a str {
        let place = || self.columns.iter().position(|it| it == column);
        let cell = || self.cells.get(place()?).map(String::as_str);
        if column == CHAT { self.chat } else { cell().unwrap_or_default() }
    }

    /// A cell without its sheet's number format.
    pub(crate) fn plain(&self, column: &str) -> &'a str {
        let is_its =
            |(place, _): &&(usize, String)| self.columns.get(*place).is_some_and(|it| it == column);
        self.values.iter().find(is_its).map_or_else(|| self.cell(column), |(_, value)| value)
    }
}

impl<'a> From<Option<&'a ParseMode>> for Escape<'a> {
    fn from(markup: Option<&'a ParseMode>) -> Self {
        markup.map_or(Self::Nothing, Self::Markup)
    }
}

impl Template {
    pub(crate) fn new(source: &str, escape: Escape<'_>) -> Result<Self, String> {
        Self::with_rules(source, escape, true)
    }

    /// Unless it `checks_cells`, it fills them in as the first release did: each is text in every
    /// comparison, and neither an error in one nor a gap is noticed.
    pub(crate) fn with_rules(
        source: &str,
        escape: Escape<'_>,
        checks_cells: bool,
    ) -> Result<Self, String> {
        if source.len() > LONGEST {
            return Err(format!("a template takes at most {} KiB", LONGEST >> 10));
        }
        let markup = if let Escape::Markup(markup) = escape { Some(markup.clone()) } else { None };
        let (mut environment, is_url) = (escaping(markup, FUEL), matches!(escape, Escape::Url));
        if is_url {
            environment.set_formatter(|out, _, value| {
                let (text, mark) = (printed(value).replace(VALUE_MARK, ""), VALUE_MARK);
                Ok(out.write_str(&if value.is_safe() {
                    text
                } else {
                    format!("{mark}{text}{mark}")
                })?)
            });
        }
        numbers::add_filters(&mut environment);
        let broken = |error| format!("{}; write a column as {{{{ first_name }}}}", describe(error));
        let compiled =
            if checks_cells { comparisons::with_numbers(source) } else { source.to_owned() };
        environment.add_template_owned(NAME, compiled).map_err(broken)?;
        let mut names = environment.get_template(NAME).map_err(broken)?.undeclared_variables(false);
        environment.globals().for_each(|(name, _)| _ = names.remove(name));
        let squeezed = source.replace(char::is_whitespace, "").replace("{{-", "{{");
        let mut variables: Vec<_> =
            names.into_iter().map(|name| Variable::new(name, &squeezed)).collect();
        variables.sort_unstable_by(|a, b| a.written.cmp(&b.written));
        let mut template = Self { environment, variables, constant: None, is_url, checks_cells };
        if template.variables.is_empty() {
            template.constant = template.fill(RowRef::default()).ok();
        }
        Ok(template)
    }

    /// Whether a text has an expression or a statement in it.
    pub(crate) fn is_one(text: &str) -> bool {
        text.contains("{{") || text.contains("{%")
    }

    /// The columns that it reads.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| variable.column.as_str())
    }

    pub(crate) fn check_columns(&self, columns: &[String]) -> Result<(), String> {
        let known = columns.iter().map(String::as_str);
        match self.columns().find(|it| *it != CHAT && known.clone().all(|known| known != *it)) {
            Some(missing) => Err(no_such("column", missing, known)),
            None => Ok(()),
        }
    }

    /// An empty cell is undefined, so that the filter `default` fills it.
    pub(crate) fn fill(&self, row: RowRef<'_>) -> Result<String, String> {
        self.render(row, |column| row.cell(column))
    }

    /// As [`Template::fill`], with the cells' plain values, for a text that a program reads.
    pub(crate) fn fill_plain(&self, row: RowRef<'_>) -> Result<String, String> {
        self.render(row, |column| row.plain(column))
    }

    /// As [`Template::fill`]. It also gives the columns whose empty cells have left a gap.
    pub(crate) fn fill_with_gaps(&self, row: RowRef<'_>) -> Result<(String, Vec<&str>), String> {
        PRINTED_NOTHING.set(false);
        let (text, has_gap) = (self.fill(row)?, PRINTED_NOTHING.get() && self.checks_cells);
        let bare = self.variables.iter().filter(|it| has_gap && it.is_bare).map(|it| &*it.column);
        Ok((text, bare.filter(|column| row.cell(column).is_empty()).collect()))
    }

    fn render<'r>(
        &self,
        row: RowRef<'r>,
        cell: impl Fn(&str) -> &'r str,
    ) -> Result<String, String> {
        if let Some(text) = &self.constant {
            return Ok(text.clone());
        }
        let (mut values, mut plain) =
            (Vec::with_capacity(self.variables.len()), PlainValues::default());
        for Variable { written, column, .. } in &self.variables {
            let cell = cell(column);
            if let Some(fault) = cell_fault(cell).filter(|_| self.checks_cells) {
                return Err(format!("the cell under `{column}` {fault}"));
            }
            values.extend(
                (!cell.is_empty())
                    .then(|| (written.as_str(), plain.value(cell, row.plain(column)))),
            );
        }
        values.extend(plain.into_variable());
        let template = self.environment.get_template(NAME).map_err(describe)?;
        let text = template.render(Value::from_pairs(values)).map_err(describe)?;
        if text.len() > LONGEST {
            return Err("the template gives too long a text".to_owned());
        }
        Ok(if self.is_url { encode_values(text.trim()) } else { text })
    }
}

impl Variable {
    /// `squeezed` is its template without whitespace.
    fn new(written: String, squeezed: &str) -> Self {
        let is_bare = squeezed.split("{{").skip(1).any(|expression| {
            let expression = expression.split("}}").next().unwrap_or_default();
            expression.strip_prefix(&written).is_some_and(|rest| {
                matches!(rest, "" | "-") || rest.starts_with('|') && !rest.contains("|default")
            })
        });
        Self { column: column_name(&written), written, is_bare }
    }
}

impl Condition {
    pub(crate) fn new(expression: &str) -> Result<Self, String> {
        let expression = expression.trim();
        let inner = expression.strip_prefix("{{").and_then(|it| it.strip_suffix("}}"));
        let expression = inner.unwrap_or(expression);
        let source = format!("{{% if {expression} %}}yes{{% endif %}}");
        let is_whole = !expression.contains("%}");
        let template = Template::new(&source, Escape::Nothing).ok().filter(|_| is_whole);
        template.map(Self).ok_or_else(|| {
            "--where takes an expression such as `language == \"uk\" and points > 100`".to_owned()
        })
    }

    pub(crate) fn template(&self) -> &Template {
        &self.0
    }

    pub(crate) fn check_columns(&self, columns: &[String]) -> Result<(), String> {
        let hint =
            |why| format!("--where: {why} (a text needs quotes, as in `language == \"uk\"`)");
        self.0.check_columns(columns).map_err(hint)
    }

    pub(crate) fn holds(&self, row: RowRef<'_>) -> Result<bool, String> {
        let filled = self.0.fill(row).map_err(|why| why.replace("the template, line 1", "--where"));
        Ok(!filled?.is_empty())
    }
}

/// An environment that escapes values for `markup`, unless they go through the filter `safe`.
pub(crate) fn escaping(markup: Option<ParseMode>, fuel: u64) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(fuel));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(move |out, _, value| {
        let text = printed(value);
        let markup = markup.as_ref().filter(|_| !value.is_safe());
        Ok(out.write_str(&markup.map(|it| it.escape(&text)).unwrap_or(text))?)
    });
    environment
}

fn printed(value: &Value) -> String {
    let text = value.to_string();
    if text.is_empty() {
        PRINTED_NOTHING.set(true);
    }
    text
}

/// A value at the start of a URL is the URL itself. Any other must not add a part to it.
fn encode_values(marked: &str) -> String {
    marked.split(VALUE_MARK).enumerate().fold(String::new(), |mut url, (index, piece)| {
        if index % 2 == 1 && !url.is_empty() {
            url.extend(utf8_percent_encode(piece, IN_URL));
        } else {
            url.push_str(piece);
        }
        url
    })
}

pub(crate) fn describe(error: minijinja::Error) -> String {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!("the template, line {}: {}{detail}", error.line().unwrap_or(1), error.kind())
}
