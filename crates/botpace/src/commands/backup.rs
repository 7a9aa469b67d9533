//! `backup` and `restore`. A backup is a directory with a copy of each database, and no secret key.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use botpace_outbox::pause_restored;
use botpace_store::{Sqlite, SqliteOutbox, copy_database};

use crate::cli::BackupFlags;
use crate::config::Config;
use crate::data_dir::{DATABASE, DataDir, DirLock, OUTBOX, SECRET, has_database};

const IN_POSTGRES: &str = "Jobs in PostgreSQL are not in a backup. Save them with `pg_dump \
                           --schema=botpace`, and after restoring them start the first node with \
                           `botpace serve --start-paused`.";

/// Names a backup's databases, one on each line, so that `restore` notices a missing one.
const CONTENTS: &str = "contents.txt";

pub(crate) fn back_up(BackupFlags { path, profile, instance }: &BackupFlags) -> Result<()> {
    let config = Config::read(instance.config.as_deref())?;
    let data_dir = instance.data_dir(&config, profile.as_deref())?;
    ensure!(
        has_database(&data_dir),
        "no botpace has used {}: pass its --data-dir, or a guard's --profile",
        data_dir.display()
    );
    let is_free = fs::read_dir(path).map_or(!path.exists(), |mut files| files.next().is_none());
    ensure!(is_free, "{} is in use: give a new or an empty directory", path.display());
    let copied =
        fs::create_dir_all(path).map_err(Into::into).and_then(|()| copy_all(&data_dir, path));
    let unfinished =
        copied.with_context(|| format!("cannot make the backup {}", path.display()))?;

    fs::write(path.join(CONTENTS), databases_in(path).join("\n") + "\n")?;

    let (out, key) = (&mut io::stdout(), data_dir.join(SECRET));
    writeln!(out, "Copied {} to {}.", data_dir.display(), path.display())?;
    if let Some(jobs) = unfinished {
        writeln!(out, "Unfinished jobs and queues in it: {jobs}.")?;
        let key =
            if key.exists() { key.display().to_string() } else { "BOTPACE_SECRET_KEY".into() };
        writeln!(
            out,
            "The secret key is not in the backup, and its jobs cannot be opened without it. \
             Keep a copy of {key} in another place."
        )?;
    }
    advise_on_postgres(&config, unfinished.is_none() && profile.is_none())
}

pub(crate) fn restore(BackupFlags { path, profile, instance }: &BackupFlags) -> Result<()> {
    let config = Config::read(instance.config.as_deref())?;
    let data_dir = instance.data_dir(&config, profile.as_deref())?;
    ensure!(
        has_database(path),
        "{} is not a backup: give a directory that `botpace backup` has made",
        path.display()
    );
    let contents = fs::read_to_string(path.join(CONTENTS)).unwrap_or_default();
    if let Some(lost) = contents.lines().find(|name| !path.join(name).exists()) {
        bail!("the backup {} has lost its {lost}, so nothing was restored", path.display());
    }
    let DirLock::Ours(_lock) = DataDir::claim(&data_dir)? else {
        bail!("a botpace is using {}: stop it, or pass another --data-dir", data_dir.display());
    };
    // A write-ahead log that was left behind would be applied to the restored database.
    let mut files =
        [DATABASE, OUTBOX].into_iter().flat_map(|it| [it.to_owned(), format!("{it}-wal")]);
    if let Some(file) = files.find(|file| data_dir.join(file).exists()) {
        bail!(
            "{} is not empty, since it has {file}: move it away, or pass another --data-dir",
            data_dir.display()
        );
    }
    let paused = copy_all(path, &data_dir).map_err(|error| match error.downcast_ref() {
        // The store's own advice is to restore a backup.
        Some(botpace_store::OpenError::Damaged(cause)) => {
            anyhow!("{error}: it is damaged ({cause}), so use another backup")
        }
        _ => error,
    });
    let paused = paused.context("nothing was restored")?;

    let (out, key) = (&mut io::stdout(), data_dir.join(SECRET));
    writeln!(out, "Restored {} to {}.", path.display(), data_dir.display())?;
    if let Some(jobs @ 1..) = paused {
        writeln!(
            out,
            "Paused jobs and queues: {jobs}. What was pending at the backup may have been sent \
             since, and would go twice. See them with `botpace jobs list --unfinished`. Then \
             resume or cancel each, or resume all that were running with `botpace jobs resume --restored`."
        )?;
    }
    if paused.is_some() {
        writeln!(
            out,
            "The jobs need the secret key that they were made with: copy it to {}, or set \
             BOTPACE_SECRET_KEY.",
            key.display()
        )?;
    }
    advise_on_postgres(&config, paused.is_none() && profile.is_none())
}

/// Copies the databases from one directory to another, and pauses the copy's jobs, so that it sends
/// nothing twice however it is put to use. Tells how many are paused, if there is an outbox.
fn copy_all(from: &Path, to: &Path) -> Result<Option<usize>> {
    let private = fs::Permissions::from_mode(0o700);
    let scratch =
        tempfile::Builder::new().prefix("unfinished-").permissions(private).tempdir_in(to)?;
    let names = databases_in(from);
    let mut paused = None;
    for &name in &names {
        let (original, copy) = (from.join(name), scratch.path().join(name));
        let mut copy_and_check = || {
            // An empty file would open as a new database.
            ensure!(original.metadata()?.len() > 0, "it is empty");
            copy_database(&original, &copy)?;
            if name == OUTBOX {
                paused = Some(pause_restored(&mut SqliteOutbox::open(&copy)?)?);
            } else {
                Sqlite::open(&copy)?;
            }
            // Lists and results are in the clear.
            Ok(fs::set_permissions(&copy, fs::Permissions::from_mode(0o600))?)
        };
        copy_and_check().with_context(|| format!("cannot copy {}", original.display()))?;
    }
    names.iter().try_for_each(|name| fs::rename(scratch.path().join(name), to.join(name)))?;
    File::open(to)?.sync_all()?;
    Ok(paused)
}

/// The journal comes last, because a directory that has one counts as whole.
fn databases_in(dir: &Path) -> Vec<&'static str> {
    [OUTBOX, DATABASE].into_iter().filter(|name| dir.join(name).exists()).collect()
}

fn advise_on_postgres(config: &Config, gateway_lacks_outbox: bool) -> Result<()> {
    let is_named = config.file.postgres.is_some() || std::env::var_os("BOTPACE_POSTGRES").is_some();
    if is_named || gateway_lacks_outbox && config.file.guard.is_none() {
        writeln!(io::stdout(), "{IN_POSTGRES}")?;
    }
    Ok(())
}
