//! Everything that is printed. Results go to stdout; progress, prompts, warnings and errors to
//! stderr.

mod console;
mod document;
mod editor;
mod fold;
pub mod history;
mod lines;
mod log;
mod markdown;
mod metrics;
mod plan;
pub mod policies;
mod progress;
mod prompt;
mod row;
pub mod scan;
pub mod screen;
mod summary;
mod table;
pub mod terminal;
mod tree;
mod webhook;
pub mod why;

pub use console::{Console, Presentation, Silent};
pub use document::{Document, Format};
pub use metrics::Metrics;
pub use progress::with_spinner;
pub use webhook::{Webhook, WebhookFormat};
