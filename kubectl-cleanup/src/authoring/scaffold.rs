//! `policy new`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::project::WIT;

/// Each project gets a copy of its SDK, since none is published.
const RUST_SDK: &[u8] = include_bytes!("../../embedded/sdk.tar");
const GO_SDK: &[u8] = include_bytes!("../../embedded/sdk-go.tar");

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Go,
    Python,
    Rule,
}

const RULE: [(&str, &str); 3] = [
    ("{{name}}.yaml", include_str!("../../templates/rule.yaml.in")),
    ("cases/scratch.yaml", include_str!("../../templates/case.yaml.in")),
    ("rule.schema.json", include_str!("../../rule.schema.json")),
];

const RUST: [(&str, &str); 5] = [
    (".gitignore", include_str!("../../templates/gitignore.in")),
    ("Cargo.toml", include_str!("../../templates/Cargo.toml.in")),
    ("README.md", include_str!("../../templates/README.md.in")),
    ("cases/scratch.yaml", include_str!("../../templates/case.yaml.in")),
    ("src/lib.rs", include_str!("../../templates/lib.rs.in")),
];

const GO: [(&str, &str); 5] = [
    (".gitignore", include_str!("../../templates/go/gitignore.in")),
    ("README.md", include_str!("../../templates/go/README.md.in")),
    ("cases/scratch.yaml", include_str!("../../templates/case.yaml.in")),
    ("go.mod", include_str!("../../templates/go/go.mod.in")),
    ("main.go", include_str!("../../templates/go/main.go.in")),
];

const PYTHON: [(&str, &str); 6] = [
    (".gitignore", include_str!("../../templates/python/gitignore.in")),
    ("README.md", include_str!("../../templates/python/README.md.in")),
    ("app.py", include_str!("../../templates/python/app.py.in")),
    ("cases/scratch.yaml", include_str!("../../templates/case.yaml.in")),
    ("pyproject.toml", include_str!("../../templates/python/pyproject.toml.in")),
    ("wit/policy.wit", WIT),
];

/// Makes a project in a new folder of that name.
pub fn create(name: &str, language: Language) -> Result<()> {
    let folder = Path::new(name);
    fs::create_dir(folder).with_context(|| format!("cannot create the folder {name}"))?;
    fill(folder, name, language).with_context(|| format!("cannot write into {name}")).inspect_err(
        |_| {
            // Half a project would stand in the way of the next attempt.
            let _ = fs::remove_dir_all(folder);
        },
    )
}

fn fill(folder: &Path, name: &str, language: Language) -> std::io::Result<()> {
    let (templates, sdk) = match language {
        Language::Rust => (&RUST[..], Some(RUST_SDK)),
        Language::Go => (&GO[..], Some(GO_SDK)),
        Language::Python => (&PYTHON[..], None),
        Language::Rule => (&RULE[..], None),
    };
    for (file, template) in templates {
        let path = folder.join(file.replace("{{name}}", name));
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, template.replace("{{name}}", name))?;
    }
    let Some(mut sdk) = sdk.map(tar::Archive::new) else { return Ok(()) };
    // With the archive's old times, cargo would not notice an SDK that replaces another.
    sdk.set_preserve_mtime(false);
    sdk.unpack(folder.join("sdk"))
}
