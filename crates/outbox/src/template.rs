//! A text with a list's columns filled in.

use botpace_profile::{ParseMode, no_such};
use minijinja::{AutoEscape, Environment, Value};

use crate::list::column_name;

const NAME: &str = "text";
/// Far more steps than any message takes, and few enough for a million rows.
const FUEL: u64 = 20_000;
const LONGEST: usize = 256 << 10;
/// Every list has this column, whatever it calls it.
const CHAT: &str = "chat_id";

#[derive(Debug)]
pub(crate) struct Template {
    environment: Environment<'static>,
    /// Each variable as it is written, and the column that it means.
    variables: Vec<(String, String)>,
}

impl Template {
    /// Values are escaped for `markup`, unless they go through the filter `safe`.
    pub(crate) fn new(source: &str, markup: Option<ParseMode>) -> Result<Self, String> {
        if source.len() > LONGEST {
            return Err(format!("a template takes at most {} KiB", LONGEST >> 10));
        }
        let mut environment = escaping(markup, FUEL);
        let broken = |error| format!("{}; write a column as {{{{ first_name }}}}", describe(error));
        environment.add_template_owned(NAME, source.to_owned()).map_err(broken)?;
        let mut names = environment.get_template(NAME).map_err(broken)?.undeclared_variables(false);
        environment.globals().for_each(|(name, _)| _ = names.remove(name));
        let mut variables: Vec<_> =
            names.into_iter().map(|it| (it.clone(), column_name(&it))).collect();
        variables.sort_unstable();
        Ok(Self { environment, variables })
    }

    pub(crate) fn check_columns(&self, columns: &[String]) -> Result<(), String> {
        let mut wanted = self.variables.iter().map(|(_, column)| column);
        match wanted.find(|column| *column != CHAT && !columns.contains(column)) {
            Some(missing) => Err(no_such("column", missing, columns.iter().map(String::as_str))),
            None => Ok(()),
        }
    }

    /// An empty cell is undefined, so that the filter `default` fills it.
    pub(crate) fn fill(
        &self,
        chat: &str,
        columns: &[String],
        cells: &[String],
    ) -> Result<String, String> {
        let values = self.variables.iter().filter_map(|(variable, column)| {
            let cell = || cells.get(columns.iter().position(|it| it == column)?).map(|it| &**it);
            let value = if column == CHAT { chat } else { cell()? };
            (!value.is_empty()).then(|| (variable.as_str(), Value::from(value)))
        });
        let template = self.environment.get_template(NAME).map_err(describe)?;
        let text = template.render(Value::from_pairs(values)).map_err(describe)?;
        if text.len() > LONGEST {
            return Err("the template gives too long a text".to_owned());
        }
        Ok(text)
    }
}

/// An environment that escapes values for `markup`, unless they go through the filter `safe`.
pub(crate) fn escaping(markup: Option<ParseMode>, fuel: u64) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(fuel));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(move |out, _, value| {
        let text = value.to_string();
        let markup = markup.as_ref().filter(|_| !value.is_safe());
        Ok(out.write_str(&markup.map(|it| it.escape(&text)).unwrap_or(text))?)
    });
    environment
}

pub(crate) fn describe(error: minijinja::Error) -> String {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!("the template, line {}: {}{detail}", error.line().unwrap_or(1), error.kind())
}
