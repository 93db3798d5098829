//! What takes too long to compile for CI: the real programs of the systems that policies clean up
//! after, the libraries that policies may use, and the plugin as `cargo install` builds it.

mod compile;
#[path = "../authoring/conformance.rs"]
mod conformance;
mod install;
mod kcp;
mod library_types;
#[path = "../authoring/project.rs"]
mod project;
mod upsync_orphans;
