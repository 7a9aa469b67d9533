//! Lists the dashboard's files, so that the binary holds whichever are there.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=dashboard");
    let mut entries = Vec::new();
    for file in fs::read_dir("dashboard")? {
        let path = file?.path().canonicalize()?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if [".html", ".css", ".js", ".svg"].iter().any(|ending| name.ends_with(ending)) {
            entries.push(format!("({name:?}, include_str!({path:?})),"));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out).join("dashboard.rs"), format!("&[{}]", entries.concat()))
}
