//! The host of `kubectl cleanup`. A policy decides; this crate lists, guards, asks, backs up,
//! writes, waits and reports. `docs/architecture.md` has the map.

mod authoring;
mod catalog;
mod cli;
mod cluster;
mod delete;
mod engine;
mod files;
mod gate;
mod model;
mod policy;
mod record;
mod relations;
mod report;
mod rule;
mod run;
mod support;
mod undo;
mod view;
mod why;

pub use cli::main;

#[cfg(test)]
mod tests {
    /// A module may use only those before it.
    const LAYERS: &str = "support model record relations files view policy rule delete catalog gate cluster engine undo run \
        why report authoring cli lib main";

    #[test]
    fn no_module_imports_one_above_it() {
        let height = |module: &str| {
            let height = LAYERS.split_whitespace().position(|layer| layer == module);
            height.unwrap_or_else(|| panic!("`{module}` has no place among the layers"))
        };
        let first_word =
            |text: &str| text.split(|c: char| !c.is_ascii_lowercase()).next().unwrap().to_owned();
        for file in walkdir::WalkDir::new("src").into_iter().map(Result::unwrap) {
            let path = file.path().strip_prefix("src").unwrap().to_str().unwrap();
            // The simulation plays whole runs, and their undo.
            if file.file_type().is_file() && path != "lib.rs" && !path.contains("simulation") {
                let text = std::fs::read_to_string(file.path()).unwrap();
                for used in text.split("crate::").skip(1).map(first_word) {
                    assert!(height(&used) <= height(&first_word(path)), "{path} uses {used}");
                }
            }
        }
    }
}
