//! The end-to-end tests. They are one binary, so that slow tests of any folder run beside the others.

mod authoring;
mod chart;
mod client;
mod command_line;
mod everyday;
mod harness;
mod rules;
mod safety;
mod systems;
mod team;
mod uninstall;
mod warning;
mod watch;
mod why;
