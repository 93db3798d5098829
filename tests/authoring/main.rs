//! Writing, installing and shipping policies, and shipping the plugin itself.

mod cases;
mod completion;
mod frozen;
mod guide;
mod installed;
mod krew;
mod namesakes;
mod project;
mod python;
mod scaffold;
mod stub;
