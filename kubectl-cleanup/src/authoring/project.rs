//! An author's folder, in any language that has to be built.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use anyhow::{Result, bail};

use super::{cargo, go, python};
use crate::support::failure::Failure;

pub const WIT: &str = include_str!("../../embedded/policy.wit");
pub const WORLD: &str = "cleanup-policy";

pub struct Project {
    pub folder: PathBuf,
    toolchain: &'static Toolchain,
}

struct Toolchain {
    /// The file that marks a project.
    file: &'static str,
    /// What that file has if the project is a policy. Another could take minutes to fail.
    sign: &'static str,
    lack: &'static str,
    build: fn(&Path) -> Result<Vec<u8>>,
}

static TOOLCHAINS: [Toolchain; 3] = [
    Toolchain {
        file: "Cargo.toml",
        sign: "cdylib",
        lack: "builds no `cdylib`",
        build: cargo::build,
    },
    Toolchain {
        file: "go.mod",
        sign: "kubectl-cleanup/cleanup",
        lack: "does not require `kubectl-cleanup/cleanup`",
        build: go::build,
    },
    Toolchain {
        file: "app.py",
        sign: "wit_world",
        lack: "does not import `wit_world`",
        build: python::build,
    },
];

impl Project {
    /// The one that the working directory is in.
    pub fn here() -> Result<Self> {
        let here = env::current_dir()?;
        let mut cause =
            format!("there is no Cargo.toml, go.mod or app.py in {} or above it", here.display());
        if let Some(folder) = here.ancestors().find(|folder| is_project(folder)) {
            for toolchain in &TOOLCHAINS {
                let file = folder.join(toolchain.file);
                match fs::read_to_string(&file) {
                    Ok(text) if text.contains(toolchain.sign) => {
                        return Ok(Self { folder: folder.to_owned(), toolchain });
                    }
                    Ok(_) => {
                        cause =
                            format!("{} {}, so it is not a policy", file.display(), toolchain.lack)
                    }
                    Err(_) => {}
                }
            }
        }
        bail!(
            Failure::new(cause)
                .hint("go to the policy's folder; `kubectl cleanup policy new NAME` makes one")
        )
    }

    /// Its component. The compiler's messages go to standard error.
    pub fn build(&self) -> Result<Vec<u8>> {
        (self.toolchain.build)(&self.folder)
    }
}

pub fn is_project(folder: &Path) -> bool {
    TOOLCHAINS.iter().any(|toolchain| folder.join(toolchain.file).is_file())
}

/// Runs a compiler. The hint says how to get it.
pub fn run(command: &mut Command, hint: &str) -> Result<Output, Failure> {
    command.stderr(Stdio::inherit()).output().map_err(|error| {
        Failure::new(format!("cannot run {}: {error}", command.get_program().display())).hint(hint)
    })
}
