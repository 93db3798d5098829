//! `--webhook`: one message for a run or, under `--watch`, for each few seconds with news.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::lines::{self, StepKind};
use super::terminal::{self, safe};
use crate::cluster::Hook;
use crate::engine::{Event, Level};
use crate::model::Outcome;
use crate::record::{Endpoint, FORMAT_VERSION, RunRecord, StepRecord};
use crate::support::failure::Failure;

/// Under `--watch`, news waits this long for more.
const BATCH: Duration = Duration::from_secs(3);
/// Further steps or errors of one message are only counted.
const MAX_LISTED: usize = 1000;
const MAX_LINES_OF_TEXT: usize = 20;
const MAX_QUOTED_CHARS: usize = 300;

/// Teams refuses 28 KB, and Google Chat 32.
const MAX_TEXT_BYTES: usize = 12_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum WebhookFormat {
    Json,
    Text,
    Teams,
}

pub struct Webhook {
    queue: UnboundedSender<News>,
    /// Ends with whether every message arrived.
    posting: JoinHandle<bool>,
}

enum News {
    Step(Box<StepRecord>),
    Error(String),
    End(u8),
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Batch {
    steps: Vec<StepRecord>,
    errors: Vec<String>,
    omitted: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<u8>,
    #[serde(skip)]
    tally: lines::Tally,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    text: String,
    format_version: u32,
    run: &'a str,
    time: Timestamp,
    policy: &'a str,
    clusters: &'a [Endpoint],
    #[serde(flatten)]
    batch: &'a Batch,
}

impl Webhook {
    pub fn start(url: &str, format: WebhookFormat, run: RunRecord, watch: bool) -> Result<Self> {
        let hook = Hook::new(url).context("cannot use the webhook's URL");
        let hook = hook.map_err(|error| Failure::from(error).usage())?;
        let (queue, news) = unbounded_channel();
        Ok(Self { queue, posting: tokio::spawn(post_all(hook, format, run, watch, news)) })
    }

    pub(super) fn observe(&self, event: &Event) {
        let news = match event {
            // The body of a patch is for the cluster alone.
            Event::Finished(report) if report.outcome != Outcome::Planned => {
                News::Step(StepRecord { body: None, ..report.record() }.into())
            }
            Event::Remark(remark) if remark.level == Level::Error => {
                News::Error(remark.to_string())
            }
            _ => return,
        };
        drop(self.queue.send(news));
    }

    /// Posts what is left, and gives the run's exit code, which a lost message makes 1.
    pub async fn finish(self, code: u8) -> u8 {
        drop(self.queue.send(News::End(code)));
        let has_arrived = self.posting.await.unwrap_or(false);
        if has_arrived || code > 3 { code } else { 1 }
    }
}

async fn post_all(
    hook: Hook,
    format: WebhookFormat,
    run: RunRecord,
    watch: bool,
    mut queue: UnboundedReceiver<News>,
) -> bool {
    let mut has_arrived = true;
    while let Some(first) = queue.recv().await {
        let (mut batch, until) = (Batch::default(), Instant::now() + BATCH);
        batch.add(first);
        while batch.exit_code.is_none() {
            let next = match watch {
                true => timeout_at(until, queue.recv()).await.ok().flatten(),
                false => queue.recv().await,
            };
            let Some(news) = next else { break };
            batch.add(news);
        }
        let has_news = !batch.steps.is_empty() || !batch.errors.is_empty();
        if (has_news || !watch)
            && let Err(failure) = hook.post(batch.body(format, &run)).await
        {
            terminal::complain(&failure.during("cannot post to the webhook"));
            has_arrived = false;
        }
        if batch.exit_code.is_some() {
            break;
        }
    }
    has_arrived
}

impl Batch {
    fn add(&mut self, news: News) {
        if let News::Step(step) = &news {
            self.tally.add(StepKind::from(&**step), step.outcome);
        }
        match news {
            News::Step(step) if self.steps.len() < MAX_LISTED => self.steps.push(*step),
            News::Error(text) if self.errors.len() < MAX_LISTED => self.errors.push(text),
            News::Step(_) | News::Error(_) => self.omitted += 1,
            News::End(code) => self.exit_code = Some(code),
        }
    }

    fn body(&self, format: WebhookFormat, run: &RunRecord) -> String {
        match format {
            WebhookFormat::Json => self.to_json(run),
            WebhookFormat::Text => json!({"text": self.text(run)}).to_string(),
            WebhookFormat::Teams => card(&self.text(run)).to_string(),
        }
    }

    fn to_json(&self, run: &RunRecord) -> String {
        let message = Message {
            text: self.text(run),
            format_version: FORMAT_VERSION,
            run: &run.run,
            time: Timestamp::now(),
            policy: &run.policy.name,
            clusters: &run.clusters,
            batch: self,
        };
        serde_json::to_string(&message).expect("a report has string keys only")
    }

    fn text(&self, run: &RunRecord) -> String {
        let result = match (self.tally.to_string(), self.exit_code) {
            (tally, _) if !tally.is_empty() => tally,
            _ if !self.errors.is_empty() => "failed".to_owned(),
            (_, Some(0)) => "nothing to do".to_owned(),
            _ => "nothing was done".to_owned(),
        };
        let clusters = run.clusters.iter().map(|it| it.context.as_ref().unwrap_or(&it.server));
        let clusters = Vec::from_iter(clusters.map(|name| quoted(name))).join(", ");
        // Under `--contexts`, each line names its own.
        let place = if clusters.is_empty() { clusters } else { format!(" on {clusters}") };
        let (policy, id) = (quoted(&run.policy.name), &run.run);
        let mut text = format!("kubectl cleanup {policy}{place}: {result} (run {id})");

        let errors = self.errors.iter().map(|error| format!("error: {}", quoted(error)));
        let steps = self.steps.iter().map(|step| {
            let owner = step.owner.as_ref().map(|owner| format!(", owner {}", quoted(owner)));
            let (what, why) = (quoted(&lines::outcome(step)), quoted(&step.reason));
            format!("{what}{}: {why}", owner.unwrap_or_default())
        });
        let mut unlisted = self.errors.len() + self.steps.len() + self.omitted;
        for line in errors.chain(steps).take(MAX_LINES_OF_TEXT) {
            if text.len() + line.len() <= MAX_TEXT_BYTES {
                text += &format!("\n• {line}");
                unlisted -= 1;
            }
        }
        if unlisted > 0 {
            text += &format!("\n… and {unlisted} more");
        }
        text
    }
}

/// An Adaptive Card. Its text runs are never read as Markdown.
fn card(text: &str) -> Value {
    let line =
        |line| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]});
    let card = json!({"type": "AdaptiveCard", "version": "1.2", "body": Value::from_iter(text.lines().map(line))});
    let attachment =
        json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
    json!({"type": "message", "attachments": [attachment]})
}

/// As code, which chat neither formats nor takes for a mention. Slack reads `<…>` even there.
fn quoted(text: &str) -> String {
    let text = safe(text);
    let end = text.char_indices().nth(MAX_QUOTED_CHARS).map(|(at, _)| at);
    let text = end.map_or(text.to_string(), |end| format!("{}…", &text[..end]));
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("`{}`", text.replace('`', "'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_chat() {
        assert_eq!(quoted("<!channel> `*a*` &\n@here"), r"`&lt;!channel&gt; '*a*' &amp;\n@here`");
    }
}
