//! `where`, rule files and Kyverno policies against a real API server.

mod adhoc;
mod cookbook;
mod files;
mod filters;
mod kyverno;
mod support;
mod typos;
