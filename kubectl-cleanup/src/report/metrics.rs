//! `/metrics` and `/healthz`, under `--watch`.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::header::CONTENT_TYPE;
use http::{Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::terminal;
use crate::engine::Event;
use crate::gate::approval::Consent;
use crate::gate::guard::Guarded;
use crate::model::Outcome;
use crate::record::Member;

/// A policy chooses its tags, and each one is a series for ever.
const MAX_TAGS: usize = 100;
const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIME: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Default)]
pub struct Metrics {
    policy: String,
    tags: HashSet<String>,
    steps: Family<Vec<(&'static str, String)>, Counter>,
    pending: Gauge,
    evaluations: Counter,
    failures: Counter,
    evaluation_time: Durations,
    last_success: Gauge,
    blind: Gauge,
}

struct Durations(Histogram);

impl Default for Durations {
    fn default() -> Self {
        Self(Histogram::new(exponential_buckets(0.002, 4.0, 8)))
    }
}

impl Metrics {
    pub async fn serve(address: &str, policy: &str) -> Result<Self> {
        let metrics = Self { policy: policy.to_owned(), ..Self::default() };
        // It cannot see until every part has answered once.
        metrics.blind.set(1);
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        terminal::inform(format!("serving metrics on http://{}", listener.local_addr()?));
        tokio::spawn(accept(listener, Arc::new(metrics.registry()), metrics.blind.clone()));
        Ok(metrics)
    }

    fn registry(&self) -> Registry {
        let mut all = Registry::with_prefix("kubectl_cleanup");
        all.register("steps", "Steps by how they ended", self.steps.clone());
        all.register(
            "pending_steps",
            "Steps that are proposed and have not ended",
            self.pending.clone(),
        );
        all.register(
            "evaluations",
            "Evaluations of a part of the policy",
            self.evaluations.clone(),
        );
        all.register("evaluation_failures", "Evaluations that failed", self.failures.clone());
        all.register(
            "evaluation_duration_seconds",
            "The time of an evaluation, with its reads",
            self.evaluation_time.0.clone(),
        );
        all.register(
            "last_success_timestamp_seconds",
            "When every required part was last judged and current",
            self.last_success.clone(),
        );
        all.register("blind", "1 while a required part cannot be judged", self.blind.clone());
        all
    }

    pub(super) fn observe(&mut self, event: &Event, consent: Consent) {
        match event {
            Event::Finished(report) => self.count(&report.step, report.outcome),
            Event::Plan(steps, _) if consent == Consent::DryRun => {
                steps.iter().for_each(|step| self.count(step, Outcome::Planned))
            }
            Event::Evaluated { took, succeeded } => {
                self.evaluations.inc();
                self.failures.inc_by((!succeeded).into());
                self.evaluation_time.0.observe(took.as_secs_f64());
            }
            Event::Status(status) => {
                let sees = status.planned && !status.blind;
                self.pending.set((status.pending + status.awaited) as i64);
                self.blind.set((!sees).into());
                if sees {
                    self.last_success.set(jiff::Timestamp::now().as_second());
                }
            }
            _ => {}
        }
    }

    fn count(&mut self, step: &Guarded, outcome: Outcome) {
        let mut tag = label(step.tag.as_deref().unwrap_or_default());
        if self.tags.len() < MAX_TAGS {
            self.tags.insert(tag.clone());
        } else if !self.tags.contains(&tag) {
            tag = "other".to_owned();
        }
        let Member { policy, context } = &**step.member();
        let mut labels = vec![
            ("policy", label(policy.as_ref().unwrap_or(&self.policy))),
            ("action", step.action.verb().to_string()),
            ("outcome", outcome.to_string()),
            ("tag", tag),
        ];
        labels.extend(context.as_deref().map(|context| ("context", label(context))));
        self.steps.get_or_create(&labels).inc();
    }
}

/// The encoder writes a label's value as it is.
fn label(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_")
}

async fn accept(listener: TcpListener, registry: Arc<Registry>, blind: Gauge) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (registry, blind) = (registry.clone(), blind.clone());
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(
                request.uri().path(),
                &registry,
                &blind,
            )))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            drop((tokio::time::timeout(CONNECTION_TIME, connection).await, place))
        });
    }
}

fn respond(path: &str, registry: &Registry, blind: &Gauge) -> Response<String> {
    let (status, content_type, body) = match path {
        "/metrics" => {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, registry)
                .expect("a String takes any write");
            (StatusCode::OK, OPEN_METRICS, text)
        }
        "/healthz" if blind.get() == 0 => (StatusCode::OK, "text/plain", "ok\n".to_owned()),
        "/healthz" => (
            StatusCode::SERVICE_UNAVAILABLE,
            "text/plain",
            "cannot judge; see the log\n".to_owned(),
        ),
        _ => (StatusCode::NOT_FOUND, "text/plain", "not found\n".to_owned()),
    };
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, content_type)
        .body(body)
        .expect("the header is valid")
}
