//! Writing, installing and shipping policies, and shipping the plugin itself.

mod cases;
mod completion;
mod conformance;
mod frozen;
mod frozen_run_file;
mod guide;
mod installed;
mod krew;
mod languages;
mod namesakes;
mod project;
mod python;
mod registry;
mod scaffold;
mod stub;
