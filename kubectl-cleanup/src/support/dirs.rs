//! Where the plugin keeps things, and how it keeps them private.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::base_strategy::{BaseStrategy, Xdg};

/// Installed policies.
pub fn data() -> Result<PathBuf> {
    folder(Xdg::data_dir)
}

/// The key of the backups.
pub fn config() -> Result<PathBuf> {
    folder(Xdg::config_dir)
}

/// Compiled code.
pub fn cache() -> Result<PathBuf> {
    folder(Xdg::cache_dir)
}

/// Journals.
pub fn state() -> Result<PathBuf> {
    folder(|xdg| xdg.state_dir().expect("XDG has a state directory"))
}

fn folder(base: impl Fn(&Xdg) -> PathBuf) -> Result<PathBuf> {
    Ok(base(&Xdg::new().context("cannot find the home directory")?).join("kubectl-cleanup"))
}

/// Creates a file that only this user can read. It must not exist.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// A new file's name is durable only once its folder is. Windows cannot open a folder.
pub fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Creates a folder that only this user can enter.
pub fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
