//! What takes too long to compile for CI: the real programs of the systems that policies clean up
//! after, and the libraries that policies may use.

mod compile;
#[path = "../authoring/conformance.rs"]
mod conformance;
mod kcp;
mod library_types;
#[path = "../authoring/project.rs"]
mod project;
mod upsync_orphans;
