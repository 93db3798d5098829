//! The seam between the SDK and whoever answers it: the real host, or the test harness.

use crate::{Object, Outcome};

/// Objects whose fields are still JSON text.
pub(crate) type Page = Vec<Object<String>>;
pub(crate) type Pages = Box<dyn Iterator<Item = Result<Page, String>>>;

/// Mirrors the `host` interface of the WIT.
pub(crate) trait Host {
    fn list(&self, query: &str) -> Pages;
    fn discover(&self, cluster: &str) -> Result<String, String>;
    fn propose(&self, step: &str) -> u32;
    fn outcome_of(&self, step: &str) -> Option<Outcome>;
    fn keep(&self, object: u32, reason: &str);
    fn protect(&self, object: u32, reason: &str);
    fn note(&self, text: &str);
    fn warn(&self, text: &str);
    fn problem(&self, text: &str);
    fn wake_at(&self, time: &str);
    fn split(&self, part: &str, optional: bool);
}
