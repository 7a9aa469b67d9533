//! JSON Schemas of the two kinds of file, for editors.

use botpace_profile::Profile;
use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::json;

use super::file::ConfigFile;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum FileKind {
    Profile,
    Config,
}

impl FileKind {
    pub(crate) fn schema(self) -> Schema {
        match self {
            Self::Config => of::<ConfigFile>("A botpace config"),
            Self::Profile => {
                let whole = ["format", "name", "as_of", "bot", "keys"];
                let either = json!([{ "required": ["extends"] }, { "required": whole }]);
                let mut schema = of::<Profile>("A botpace profile");
                schema.insert("anyOf".to_owned(), either);
                schema
            }
        }
    }
}

/// No key is required, because any table may be a change to one in another file.
fn of<T: JsonSchema>(title: &str) -> Schema {
    let lenient = RecursiveTransform(|schema: &mut Schema| _ = schema.remove("required"));
    // TOML editors know no later draft.
    let generator = SchemaSettings::draft07().with_transform(lenient).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.insert("title".to_owned(), title.into());
    schema
}
