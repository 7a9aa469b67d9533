//! Lists the dashboard's files, so that the binary holds whichever are there.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=dashboard");
    let root = Path::new("dashboard").canonicalize()?;
    let mut entries = Vec::new();
    for path in files_under(&root)? {
        let name = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy();
        if [".html", ".css", ".js", ".svg"].iter().any(|ending| name.ends_with(ending)) {
            entries.push(format!("({name:?}, include_str!({path:?})),"));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out).join("dashboard.rs"), format!("&[{}]", entries.concat()))
}

fn files_under(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    Ok(files)
}
