//! What the cluster in memory does with a write, and what can go wrong on the way.

use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::world::{State, VOLUMES, World, name_of};
use crate::gate::order::{Order, Readiness, Setback, Sink, WriteError, WriteSlot, Written};
use crate::model::{Action, Cluster, RestoreRequest, Step};
use crate::support::failure::Failure;
use crate::undo::stored::merged;

type Answer = Result<Written, WriteError>;

impl Sink for World {
    fn slot(&self, _: &Cluster) -> Readiness {
        match self.lock().login_ends {
            ends if ends > Instant::now() => Readiness::Later(sleep_until(ends).boxed()),
            _ => Readiness::Now(Box::new(self.clone())),
        }
    }
}

#[async_trait]
impl WriteSlot for World {
    async fn write(self: Box<Self>, order: &Order) -> Answer {
        if self.lock().login_ends > Instant::now() {
            return Err(failed(Setback::Unsent));
        }
        let (step, sent) = (order.step().clone(), Instant::now());
        // A request that has left arrives even if its sender is killed.
        let request = tokio::spawn(async move {
            self.travel(&step.target.object.name).await;
            let answer = self.change(|state| state.serve(&step, sent));
            self.travel(&step.target.object.name).await;
            answer
        });
        request.await.unwrap()
    }
}

impl State {
    fn serve(&mut self, step: &Step, sent: Instant) -> Answer {
        let setbacks =
            [Setback::Throttled(None), Setback::NotYet, Setback::Unanswered, Setback::Refused];
        let setback = match self.percent(self.faults.failing_writes) {
            _ if self.is_down() => Some(Setback::Unanswered),
            true => self.random.choice(setbacks),
            false => None,
        };
        match setback {
            Some(Setback::Unanswered) if self.percent(50) => {
                self.oracle.saw("lost answer");
                drop(self.carry_out(step, sent));
            }
            // The token was refused.
            Some(Setback::NotYet) if self.percent(50) => {
                self.oracle.saw("slow login");
                let lasting = Duration::from_secs(self.random.u64(1..40));
                self.log_in(lasting);
            }
            _ => {}
        }
        let answer = setback.map_or_else(|| self.carry_out(step, sent), |it| Err(failed(it)));
        self.log(format_args!("{} {}: {answer:?}", step.action.verb(), step.target));
        answer
    }

    fn carry_out(&mut self, step: &Step, sent: Instant) -> Answer {
        let judged = &step.target.object;
        let volume = self.objects.get(&(VOLUMES, judged.name.to_string())).cloned();
        let mut volume = match (&step.action, volume) {
            (Action::Recreate(restoration), None) => {
                let Ok(RestoreRequest::Create(json)) = restoration.request() else {
                    return Ok(Written::Gone);
                };
                return Ok(self.stored(json.get().parse().unwrap()));
            }
            (_, None) => return Ok(Written::Gone),
            (_, Some(volume)) => volume,
        };
        let metadata = &volume["metadata"];
        if metadata["uid"] != *judged.uid || metadata["resourceVersion"] != *judged.version {
            self.oracle.saw("conflict");
            return Err(failed(Setback::Conflict));
        }

        let has_finalizers = metadata["finalizers"].is_array();
        if step.action.clears_finalizers()
            && has_finalizers
            && self.percent(self.faults.failing_writes * 3)
        {
            self.oracle.saw("half a delete");
            volume["metadata"]["finalizers"].take();
            self.store(VOLUMES, volume);
            return Err(WriteError { finalizers_cleared: true, ..failed(Setback::NotYet) });
        }
        self.check_write(step, &volume, sent);
        match &step.action {
            Action::Patch(patch) => {
                let before = serde_json::value::to_raw_value(&volume).unwrap();
                let written = self.stored(merged(Some(&before), patch).get().parse().unwrap());
                if step.may_delete() {
                    self.remove(VOLUMES, &judged.name);
                }
                Ok(written)
            }
            _ if has_finalizers && !step.action.clears_finalizers() => {
                volume["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
                self.store(VOLUMES, volume);
                Ok(Written::Accepted)
            }
            _ => {
                self.remove(VOLUMES, &name_of(&volume));
                Ok(if self.percent(50) { Written::Gone } else { Written::Accepted })
            }
        }
    }

    fn stored(&mut self, volume: Value) -> Written {
        self.store(VOLUMES, volume);
        Written::Stored { version: self.events.len().to_string() }
    }
}

fn failed(setback: Setback) -> WriteError {
    setback.with(Failure::new("a write failed"))
}
