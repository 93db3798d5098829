//! What takes too long to compile for CI: the libraries that policies may use, and the plugin as
//! `cargo install` builds it.

#[path = "../authoring/conformance.rs"]
mod conformance;
mod install;
mod library_types;
#[path = "../authoring/project.rs"]
mod project;
