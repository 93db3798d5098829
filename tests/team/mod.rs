//! Several policies from one file, and several clusters, as one run.

mod contexts;
mod mistakes;
mod one_file;
mod order;
mod overlap;
mod support;
