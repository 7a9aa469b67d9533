//! The JSON Schemas, under a validator that botpace does not use.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{client, install};
use crate::support::{ROOT, examples};

async fn objections(kind: &str, files: &[String]) -> Vec<Value> {
    install().await;
    let (dir, mut paths) = (TempDir::new().unwrap(), vec![format!("schemas/{kind}.json")]);
    for (number, text) in files.iter().enumerate() {
        paths.push(format!("{}/{number}.toml", dir.path().display()));
        fs::write(&paths[number + 1], text).unwrap();
    }
    let program = "target/clients/venv/bin/python clients/python/validate_schema.py";
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    serde_json::from_str(&client(program, &paths).await).unwrap()
}

#[tokio::test]
async fn the_built_in_profiles_and_the_manuals_files_fit_their_schemas() {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap();
    let pages = pages.filter_map(|page| fs::read_to_string(page.unwrap().path()).ok());
    let blocks = pages.flat_map(|page| Vec::from_iter(examples(&page).into_iter().map(Into::into)));
    let built_in = botpace_platforms::all().map(|it| it.document().text().to_owned());
    let (profiles, configs): (Vec<String>, _) =
        built_in.chain(blocks).partition(|text| text.contains("format = 1"));
    for (kind, files) in [("profile", profiles), ("config", configs)] {
        assert!(files.len() > 5);
        assert_eq!(objections(kind, &files).await, vec![json!([]); files.len()]);
    }
}

#[tokio::test]
async fn the_schemas_point_at_a_misspelt_key_and_a_wrong_type() {
    let profiles = ["extends = 'slack'\nlimits.posts.cout = 1", "extends = 'slack'\nhold = 5", ""];
    let expected = [json!(["$.limits.posts"]), json!(["$.hold"]), json!(["$"])];
    assert_eq!(objections("profile", &profiles.map(Into::into)).await, expected);
    let config = "platforms.slack.overrides.limits.posts.count = 'many'".to_owned();
    let expected = json!(["$.platforms.slack.overrides.limits.posts.count"]);
    assert_eq!(objections("config", &[config]).await, [expected]);
}
