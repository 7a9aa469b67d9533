//! What the crates must not hold, and what the manual must.

use std::fs;
use std::path::Path;

use tokio::process::Command;

use crate::support::{ROOT, run};

#[tokio::test]
async fn the_engine_names_no_platform_outside_its_doc_examples() {
    let mut grep = Command::new("grep");
    grep.current_dir(ROOT).args(["-rhi", "-e", "//[/!] ```"]);
    grep.args(botpace_platforms::all().flat_map(|platform| ["-e", platform.name()]));
    let found = run(grep.args(["core", "profile", "tower"].map(|it| format!("crates/{it}/src"))));
    let found = found.await.unwrap();
    // Doc examples are fenced, so every other stretch is outside one.
    let outside = found.split("```").step_by(2).flat_map(str::lines);
    let named: Vec<_> = outside.filter(|line| line.contains(char::is_alphabetic)).collect();
    assert!(found.contains("TELEGRAM") && named.is_empty(), "{named:#?}");
}

#[tokio::test]
async fn the_library_pulls_in_no_database_and_no_command_line() {
    let mut cargo = Command::new(env!("CARGO"));
    let args = "tree --locked --package botpace-tower --all-features --edges normal --prefix none";
    let tree = run(cargo.current_dir(ROOT).args(args.split(' '))).await.unwrap();
    assert!(tree.contains("botpace-core") && tree.contains("reqwest"));
    for unwanted in ["sqlite", "postgres", "clap", "botpace-store", "botpace-platforms"] {
        assert!(!tree.contains(unwanted), "{unwanted}");
    }
}

/// The dashboard puts a field's label where one of the outbox's messages names a flag.
#[tokio::test]
async fn the_dashboard_has_a_label_for_each_flag_that_the_outbox_names() {
    let mut grep = Command::new("grep");
    let found =
        run(grep.current_dir(ROOT).args(["-rhoE", "--", "--[a-z][a-z-]+", "crates/outbox/src"]))
            .await
            .unwrap();
    let labels = include_str!("../../dashboard/forms/labels.js");
    let has_label =
        |flag: &&str| labels.contains(&format!("\n  {}: ", flag[2..].replace('-', "_")));
    let (labelled, others): (Vec<_>, Vec<_>) = found.lines().partition(has_label);
    assert!(labelled.len() > 20 && others.is_empty(), "{others:?}");
}

#[tokio::test]
async fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let mut find = Command::new("find");
    find.current_dir(ROOT).args(["README.md", "ARCHITECTURE.md", "docs", "-name", "*.md"]);
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for page in run(&mut find).await.unwrap().lines().map(|page| Path::new(ROOT).join(page)) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = link.split(')').next().unwrap();
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let works = target.exists() && (heading.is_empty() || has_heading());
            assert!(works || link.starts_with("https://"), "{}: {link}", page.display());
        }
    }
}
