//! Checks that the host's crate could be built from its package alone.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use e2e::{repository, tools};

use crate::cargo::{self, HOST};

/// Cargo leaves out what lies beside the crate, and any folder with a `Cargo.toml` of its own.
pub fn check(binary: &Path) -> Result<()> {
    let list = ["package", "--list", "--allow-dirty", "--quiet", "--package", HOST];
    let folder = repository().join(HOST);
    let packaged: HashSet<_> = (cargo::output(tools::cargo().args(list))?.lines())
        .filter_map(|file| folder.join(file).canonicalize().ok())
        .collect();

    // A rule of make, with the binary and then every file that the compiler read.
    let rule = fs::read_to_string(binary.with_extension("d"))?;
    let files = shlex::split(&rule).context("cargo's list of sources is malformed")?;
    let is_source = |file: &&Path| file.is_file() && !file.starts_with(tools::target_dir());
    for file in files.iter().skip(1).map(Path::new).filter(is_source) {
        let is_packaged = packaged.contains(&file.canonicalize()?);
        ensure!(
            is_packaged,
            "the binary needs {}, which `cargo package` leaves out",
            file.display()
        );
    }
    Ok(())
}
