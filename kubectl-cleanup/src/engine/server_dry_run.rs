//! Asks the server what it would do with steps.

use std::collections::HashSet;

use futures::StreamExt;

use super::Engine;
use super::ledger::{Entry, Seq};
use crate::gate::order::{Order, Readiness, Setback, Sink, WriteError};

impl Engine<'_> {
    /// `--dry-run=server`: one pass, without the steps whose turn would depend on others.
    pub(super) async fn try_on_server(&mut self, new: &[Seq]) {
        for (seq, error) in self.refusals(new, |it| it.step.after.is_empty()).await {
            match (self.ledger.pending(seq), error.setback) {
                (Some(step), Setback::Conflict) => step.skip("it has changed since it was judged"),
                (Some(step), _) => step.fail(error.failure),
                (None, _) => {}
            }
        }
    }

    /// Nobody has asked for the steps that go ahead of a Namespace or a CRD. So they must not
    /// destroy anything if the server is going to refuse that delete.
    pub(super) async fn try_containers_first(&mut self, new: &[Seq]) {
        let group = |it: &Entry| (it.part, it.step.group());
        let early = Vec::from_iter(new.iter().filter(|seq| self.ledger[**seq].step.is_early()));
        let groups: HashSet<_> = early.iter().map(|seq| group(&self.ledger[**seq])).collect();
        let is_ahead =
            |it: &Entry| groups.contains(&group(it)) && it.step.target.api_type().is_container();
        let mut refused = HashSet::new();
        for (seq, error) in self.refusals(new, is_ahead).await {
            if let (Some(step), Setback::Refused) = (self.ledger.pending(seq), error.setback) {
                refused.insert(group(&step));
                step.fail(error.failure);
            }
        }
        for seq in early {
            if let Some(step) = self.ledger.pending(*seq).filter(|it| refused.contains(&group(it)))
            {
                step.withhold();
            }
        }
    }

    async fn refusals(
        &mut self,
        steps: &[Seq],
        is_tried: impl Fn(&Entry) -> bool,
    ) -> Vec<(Seq, WriteError)> {
        let Some(sink) = self.write_path.sink.clone() else { return Vec::new() };
        let orders = Vec::from_iter(steps.iter().filter_map(|seq| {
            let entry = Some(&self.ledger[*seq]).filter(|it| it.is_pending() && is_tried(it))?;
            Some((*seq, Order::to_try(self.write_path.approvals.release(&entry.step)?)))
        }));
        let (concurrency, rate) = self.write_path.throttle.limits();
        let mut interruption = self.reporter.interruption.clone();
        let answers = futures::stream::iter(orders)
            .take_until(async move { drop(interruption.wait_for(Option::is_some).await) })
            .map(async |(seq, order)| {
                rate.take().await;
                Some((seq, refusal_of(&*sink, &order).await?))
            })
            .buffer_unordered(concurrency);
        answers.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }
}

/// A server dry run changes nothing, so it may wait for a slot.
async fn refusal_of(sink: &dyn Sink, order: &Order) -> Option<WriteError> {
    loop {
        match sink.slot(order.step().target.cluster()) {
            Readiness::Later(ready) => ready.await,
            Readiness::Now(slot) => match slot.write(order).await {
                Err(error) if error.setback == Setback::Unsent => {}
                answer => return answer.err(),
            },
        }
    }
}
