//! `--events`: an observer that records an Event for each notice and deletion, beside the run.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use tokio::task::JoinHandle;

use crate::cluster::{Clusters, Traffic};
use crate::engine::{Event, Mode, Observer, Remark, Report};
use crate::gate::approval::{Question, Reply};
use crate::gate::events::{EventBuilder, KubernetesEvent};
use crate::model::source::Source;
use crate::record::Member;
use crate::support::failure::Failure;

const MOST_IN_FLIGHT: usize = 16;

pub struct EventRecorder<'a> {
    next: &'a mut dyn Observer,
    builder: EventBuilder,
    clusters: Arc<Clusters>,
    queue: UnboundedSender<KubernetesEvent>,
    sending: JoinHandle<Option<Failure>>,
}

impl<'a> EventRecorder<'a> {
    pub fn start(
        builder: EventBuilder,
        (clusters, traffic): (Arc<Clusters>, Traffic),
        mode: Mode,
        next: &'a mut dyn Observer,
    ) -> Self {
        let ((queue, queued), sink) = (unbounded(), clusters.clone());
        let sending = tokio::spawn(async move {
            let publish = |event: KubernetesEvent| {
                let sink = sink.clone();
                async move { sink.publish(&event).await }
            };
            let mut results =
                queued.map(publish).buffer_unordered(traffic.concurrency.min(MOST_IN_FLIGHT));
            let (mut lost, mut first, mut is_failing) = (0, None, false);
            while let Some(result) = results.next().await {
                let was_failing = std::mem::replace(&mut is_failing, result.is_err());
                let Err(failure) = result else { continue };
                if mode == Mode::Watch && !was_failing {
                    (traffic.warn)(&format!("cannot record an Event: {failure}"));
                }
                lost += 1;
                first.get_or_insert(failure);
            }
            Some(first?.during(format!("{lost} of the run's Events could not be recorded")))
        });
        Self { next, builder, clusters, queue, sending }
    }

    /// Waits for the last Event. One that was lost is an error of the run, and undoes nothing.
    pub async fn finish(self, mut report: Report, cluster: &Arc<Member>) -> Report {
        drop(self.queue);
        if let Ok(Some(failure)) = self.sending.await {
            let error = Remark::error(failure).by(cluster);
            self.next.event(Event::Remark(error.clone()));
            report.remarks.push(error);
        }
        report
    }
}

#[async_trait(?Send)]
impl Observer for EventRecorder<'_> {
    fn event(&mut self, event: Event) {
        if let Event::Finished(report) = &event
            && let Some(event) = self.builder.of(&report.step, report.outcome, self.clusters.now())
        {
            drop(self.queue.unbounded_send(event));
        }
        self.next.event(event);
    }

    async fn confirm(&mut self, question: Question) -> Reply {
        self.next.confirm(question).await
    }
}
