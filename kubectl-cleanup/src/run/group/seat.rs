//! A member's observer, which signs all that it hears and passes it on to the chorus.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use super::report::{Share, remark_on, sign_held, sign_remark};
use super::{Attempts, Terms};
use crate::engine::{Event, KeptObjects, Mode, Observer, Remark, Report, StepReport};
use crate::gate::approval::{Question, Reply};
use crate::gate::guard::Guarded;
use crate::record::Member;

/// Sorts by cluster, and then as the policies are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeatId {
    pub venue: usize,
    /// `None` stands for the venue while it is being opened.
    pub policy: Option<usize>,
}

pub struct Seat {
    /// What its policy keeps is its result, in a group whose other members' is not.
    pub always_shows_kept: bool,
    id: SeatId,
    member: Arc<Member>,
    chorus: mpsc::UnboundedSender<(SeatId, Message)>,
}

pub enum Message {
    Plan(Vec<Arc<Guarded>>, KeptObjects),
    Question(Request),
    Finished(StepReport),
    Remark(Remark),
    Printed(String),
    Evaluated { took: Duration, succeeded: bool },
    Stopping,
    Status(Standing),
    Left,
}

pub struct Request {
    pub steps: Vec<Arc<Guarded>>,
    pub saves_secrets: bool,
    pub reply: oneshot::Sender<Reply>,
}

/// A member's latest [`Status`](crate::engine::Status).
#[derive(Default)]
pub struct Standing {
    pub planned: bool,
    pub objects_listed: usize,
    pub steps: usize,
    pub pending: usize,
    pub awaited: usize,
    pub waiting_for: Option<String>,
    pub settling: Option<Instant>,
    pub blind: bool,
}

impl Seat {
    pub fn first(
        venue: usize,
        member: Member,
        chorus: mpsc::UnboundedSender<(SeatId, Message)>,
    ) -> Self {
        Self::taken(SeatId { venue, policy: None }, member, chorus)
    }

    /// For a policy at the same venue.
    pub fn next(&self, at: usize, policy: Option<String>) -> Self {
        let member = Member { policy, context: self.member.context.clone() };
        Self::taken(SeatId { policy: Some(at), ..self.id }, member, self.chorus.clone())
    }

    fn taken(id: SeatId, member: Member, chorus: mpsc::UnboundedSender<(SeatId, Message)>) -> Self {
        let seat = Self { always_shows_kept: false, id, member: member.into(), chorus };
        seat.say(Message::Status(Standing::default()));
        seat
    }

    pub fn member(&self) -> &Arc<Member> {
        &self.member
    }

    /// The first attempt that works. If there will be none, it gives the seat up.
    pub(super) async fn obtain<T>(
        mut self,
        attempts: Attempts<'_, T>,
        terms: &Terms<'_>,
    ) -> Result<(Self, T), Share> {
        let (mut interruption, mut complaint) = (terms.interruption.clone(), None);
        let obtained = tokio::select! {
            biased;
            Ok(_) = interruption.wait_for(Option::is_some) => None,
            obtained = self.persist(attempts, terms.conduct.mode, &mut complaint) => obtained,
        };
        if let Some(obtained) = obtained {
            if complaint.is_some() {
                self.event(Event::Remark(&Remark::Note("it has started now".to_owned())));
            }
            return Ok((self, obtained));
        }
        let report = Report { remarks: Vec::from_iter(complaint), ..Report::default() };
        Err(Share { member: self.member.clone(), record: None, report })
    }

    async fn persist<T>(
        &mut self,
        attempts: Attempts<'_, T>,
        mode: Mode,
        complaint: &mut Option<Remark>,
    ) -> Option<T> {
        let mut attempts = attempts.zip(stream::iter(1..));
        loop {
            let (why, failures) = match attempts.next().await? {
                (Ok(obtained), _) => return Some(obtained),
                (Err(error), failures) => (remark_on(error), failures),
            };
            if complaint.replace(why.clone()).as_ref() != Some(&why) {
                self.event(Event::Remark(&why));
            }
            let pause =
                mode.retries_policy(failures).filter(|_| matches!(why, Remark::Error(_)))?;
            self.say(Message::Status(Standing {
                planned: true,
                blind: true,
                ..Standing::default()
            }));
            sleep(pause).await;
        }
    }

    pub fn arrange(&self, held: &mut KeptObjects) {
        if self.always_shows_kept {
            held.protected.append(&mut held.by_policy);
        }
    }

    fn signed(&self, steps: &[Arc<Guarded>]) -> Vec<Arc<Guarded>> {
        steps.iter().inspect(|step| step.sign(&self.member)).cloned().collect()
    }

    fn say(&self, message: Message) {
        // The chorus listens until the last seat is given up.
        drop(self.chorus.send((self.id, message)));
    }
}

#[async_trait(?Send)]
impl Observer for Seat {
    fn event(&mut self, event: Event<'_>) {
        self.say(match event {
            Event::Plan { steps, held } => {
                let mut held = held.clone();
                self.arrange(&mut held);
                sign_held(&mut held, &self.member);
                Message::Plan(self.signed(steps), held)
            }
            Event::Finished(report) => {
                report.step.sign(&self.member);
                Message::Finished(report.clone())
            }
            Event::Remark(remark) => Message::Remark(sign_remark(remark.clone(), &self.member)),
            Event::Printed(line) => Message::Printed(line.to_owned()),
            Event::Evaluated { took, succeeded } => Message::Evaluated { took, succeeded },
            Event::Stopping => Message::Stopping,
            Event::Status(status) => Message::Status(Standing {
                planned: status.planned,
                objects_listed: status.objects_listed,
                steps: status.steps,
                pending: status.pending,
                awaited: status.awaited,
                waiting_for: status.waiting_for.map(str::to_owned),
                settling: status.settling,
                blind: status.blind,
            }),
        });
    }

    async fn confirm(&mut self, Question { steps, saves_secrets }: Question<'_>) -> Reply {
        let (reply, answer) = oneshot::channel();
        self.say(Message::Question(Request { steps: self.signed(steps), saves_secrets, reply }));
        answer.await.unwrap_or(Reply::No)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.say(Message::Left);
    }
}
