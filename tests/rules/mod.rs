//! `where`, rule files and Kyverno policies against a real API server.

mod adhoc;
mod cookbook;
mod evidence;
mod files;
mod filters;
mod kyverno;
mod oracle;
mod support;
mod typos;
