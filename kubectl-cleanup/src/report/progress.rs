//! A line on the terminal that shows long reads, writes and waits. Elsewhere it shows nothing.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::Instant;

use super::terminal::{counted, safe};
use crate::engine::Status;
use crate::support::duration;

const TICK: Duration = Duration::from_millis(120);
/// Quicker work is over before a spinner could be read.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn show(&mut self, status: &Status) {
        let bar = self.0.get_or_insert_with(spinner);
        if !bar.is_hidden() {
            bar.set_message(describe(status));
        }
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

/// Shows a message while some work lasts, if that is long.
pub async fn with_spinner<T>(message: &'static str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(PATIENCE, &mut work).await {
        return done;
    }
    let _bar = spinner().with_message(message);
    work.await
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg} {elapsed}")
        .expect("the template is valid");
    let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(TICK);
    }
    bar
}

fn describe(status: &Status) -> String {
    let Status { steps, pending, awaited, .. } = *status;
    let done = format!(
        "{} of {} finished",
        steps.saturating_sub(pending + awaited),
        counted(steps, "step")
    );
    match (status.settling, &status.waiting_for) {
        _ if !status.planned => format!("reading: {}", counted(status.objects_listed, "object")),
        (Some(until), _) => format!(
            "{done}; settling for {}",
            duration::rough(until.saturating_duration_since(Instant::now()))
        ),
        _ if pending > 0 => done,
        (_, Some(reason)) => format!("{done}; waiting for {}", safe(reason)),
        _ => format!("{done}; waiting for {} to go", counted(awaited, "object")),
    }
}
