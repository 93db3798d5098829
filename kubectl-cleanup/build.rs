//! Embeds whichever policies `cargo xtask policies` has built, so that the host names none.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=embedded/policies");
    let mut names = Vec::new();
    for file in fs::read_dir("embedded/policies")? {
        names.extend(file?.file_name().to_string_lossy().strip_suffix(".wasm").map(str::to_owned));
    }
    // It runs rules, and is no policy of its own.
    names.retain(|name| name != "interpreter");
    names.sort();

    let entries = names.iter().map(|name| {
        let path = format!(r#"env!("CARGO_MANIFEST_DIR"), "/embedded/policies/{name}""#);
        format!(
            r#"(include_str!(concat!({path}, ".json")), include_bytes!(concat!({path}, ".wasm"))),"#
        )
    });
    let table = format!("&[{}]", entries.collect::<String>());
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("built_in.rs"), table)?)
}
