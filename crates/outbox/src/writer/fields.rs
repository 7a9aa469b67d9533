//! The extra fields of a call, with a row's cells filled into their strings.
//!
//! Each string of the JSON is a template by itself, so no cell can change the JSON's shape.

use botpace_profile::{Dialect, ParseMode};
use serde_json::{Map, Value};

use crate::template::{Escape, RowRef, Template};

#[derive(Debug)]
pub(super) struct FieldsTemplate {
    fields: Value,
    templated: Vec<TemplatedField>,
}

/// A string that differs from row to row.
#[derive(Debug)]
struct TemplatedField {
    /// Where it is among the fields, as a JSON pointer.
    pointer: String,
    template: Template,
    /// It is one expression that ends in `| int` or `| float`, and goes as a JSON number.
    is_number: bool,
}

/// Looks through fields for templates.
struct FieldVisitor<'a> {
    markup: Option<&'a ParseMode>,
    dialect: Option<&'a dyn Dialect>,
    templated: Vec<TemplatedField>,
}

impl FieldsTemplate {
    /// Fields that are the same for every row, whatever braces they hold.
    pub(super) fn fixed(fields: Map<String, Value>) -> Self {
        Self { fields: fields.into(), templated: Vec::new() }
    }

    pub(super) fn new(
        mut fields: Map<String, Value>,
        markup: Option<&ParseMode>,
        dialect: Option<&dyn Dialect>,
    ) -> Result<Self, String> {
        // Some platforms take a keyboard as a string of JSON, which a cell's quote would break.
        for value in fields.values_mut() {
            let json = value.as_str().filter(|it| Template::is_one(it)).map(str::parse);
            if let Some(Ok(inner @ (Value::Object(_) | Value::Array(_)))) = json {
                *value = inner;
            }
        }
        let (fields, mut visitor) =
            (fields.into(), FieldVisitor { markup, dialect, templated: Vec::new() });
        visitor.visit(&fields, "", Escape::Nothing)?;
        Ok(Self { fields, templated: visitor.templated })
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.templated.iter().map(|field| &field.template)
    }

    /// A field whose whole value comes out empty is left out.
    pub(super) fn fill(&self, row: RowRef<'_>) -> Result<Map<String, Value>, String> {
        let (mut fields, mut empty) = (self.fields.clone(), Vec::new());
        for TemplatedField { pointer, template, is_number } in &self.templated {
            let text = template.fill(row).map_err(|why| in_field(pointer, &why))?;
            let is_blank = || template.columns().all(|column| row.cell(column).is_empty());
            if text.is_empty() || *is_number && is_blank() && text == "0" {
                empty.push(&pointer[1..]);
            }
            let number = is_number.then(|| text.parse().ok().map(Value::Number)).flatten();
            if let Some(value) = fields.pointer_mut(pointer) {
                *value = number.unwrap_or(text.into());
            }
        }
        let Value::Object(mut fields) = fields else { return Ok(Map::new()) };
        fields.retain(|name, _| !empty.contains(&name.as_str()));
        Ok(fields)
    }
}

impl<'a> FieldVisitor<'a> {
    fn visit(&mut self, value: &Value, pointer: &str, escape: Escape<'a>) -> Result<(), String> {
        match value {
            Value::String(source) if Template::is_one(source) => {
                let template =
                    Template::new(source, escape).map_err(|it| in_field(pointer, &it))?;
                let squeezed = source.replace(char::is_whitespace, "");
                let is_number = squeezed.rfind("{{") == Some(0)
                    && ["|int}}", "|float}}"].iter().any(|end| squeezed.ends_with(end));
                self.templated.push(TemplatedField {
                    pointer: pointer.to_owned(),
                    template,
                    is_number,
                });
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(item, &format!("{pointer}/{index}"), escape)?;
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    let has_markup = self.dialect.is_some_and(|it| it.holds_markup(members, key));
                    let escape = match self.markup.filter(|_| has_markup) {
                        None if key == "url" || key.ends_with("_url") => Escape::Url,
                        markup => markup.into(),
                    };
                    let key = key.replace('~', "~0").replace('/', "~1");
                    self.visit(member, &format!("{pointer}/{key}"), escape)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn in_field(pointer: &str, why: &str) -> String {
    format!("the field `{}`: {why}", pointer.trim_start_matches('/'))
}
