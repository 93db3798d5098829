//! Makes what the members say sound like one run: one plan, one question, and each step once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::seat::{Message, Request, SeatId, Standing};
use crate::engine::{Event, Interruption, KeptObjects, Mode, Observer, Status, StepReport};
use crate::gate::approval::{Consent, Question, Reply};
use crate::gate::guard::Guarded;
use crate::model::{Outcome, StepId};

/// How far a cluster's first plan has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Planning,
    Planned,
    Shown,
}

/// Whom a member's first plan waits for before it is shown.
#[derive(Clone, Copy)]
enum Company {
    Nobody,
    ItsCluster,
    Everybody,
}

pub struct Chorus<'a> {
    observer: &'a mut dyn Observer,
    company: Company,
    stages: Vec<watch::Sender<Stage>>,
    standings: BTreeMap<SeatId, Standing>,
    plans: Vec<(SeatId, Vec<Arc<Guarded>>, KeptObjects)>,
    /// These come after the plan that they are in.
    endings: Vec<(SeatId, StepReport)>,
    requests: BTreeMap<SeatId, Request>,
    /// By cluster, the steps that have been shown and have not ended for all who proposed them.
    open: HashMap<(usize, StepId), Proposers>,
    is_stopping: bool,
}

#[derive(Default)]
struct Proposers {
    seats: Vec<SeatId>,
    is_carried_out: bool,
}

impl<'a> Chorus<'a> {
    pub fn new(
        observer: &'a mut dyn Observer,
        consent: Consent,
        mode: Mode,
        stages: Vec<watch::Sender<Stage>>,
    ) -> Self {
        let company = match (mode, consent) {
            (Mode::Watch, _) => Company::Nobody,
            (_, Consent::Given) => Company::ItsCluster,
            _ => Company::Everybody,
        };
        let (standings, plans, endings, requests, open, is_stopping) = Default::default();
        Self { observer, company, stages, standings, plans, endings, requests, open, is_stopping }
    }

    /// Ends when every seat has been given up.
    pub async fn perform(
        mut self,
        mut messages: mpsc::UnboundedReceiver<(SeatId, Message)>,
        mut interruption: Interruption,
    ) {
        let mut batch = Vec::new();
        while messages.recv_many(&mut batch, usize::MAX).await > 0 {
            batch.drain(..).for_each(|(seat, message)| self.hear(seat, message));
            self.advance_stages();
            self.show_plans();
            self.show_endings();
            if !self.requests.is_empty() && self.stages.iter().all(is_shown) {
                self.ask(&mut interruption).await;
            }
            self.show_status();
        }
    }

    fn hear(&mut self, seat: SeatId, message: Message) {
        match message {
            Message::Plan(steps, held) => self.plans.push((seat, steps, held)),
            Message::Question(request) => {
                self.standings.entry(seat).or_default().planned = true;
                self.requests.insert(seat, request);
            }
            Message::Finished(report) => self.endings.push((seat, report)),
            Message::Remark(remark) => self.observer.event(Event::Remark(&remark)),
            Message::Printed(line) => self.observer.event(Event::Printed(&line)),
            Message::Evaluated { took, succeeded } => {
                self.observer.event(Event::Evaluated { took, succeeded })
            }
            Message::Stopping if self.is_stopping => {}
            Message::Stopping => {
                self.is_stopping = true;
                self.observer.event(Event::Stopping);
            }
            Message::Status(standing) => drop(self.standings.insert(seat, standing)),
            Message::Left => {
                let standing = self.standings.entry(seat).or_default();
                let Standing { objects_listed, steps, .. } = *standing;
                *standing =
                    Standing { planned: true, objects_listed, steps, ..Standing::default() };
                self.requests.remove(&seat);
            }
        }
    }

    /// Members whose cluster has come to `Shown` may write once this task yields.
    fn advance_stages(&mut self) {
        let planning = self.standings.iter().filter(|(_, it)| !it.planned);
        let planning: HashSet<_> = planning.map(|(seat, _)| seat.venue).collect();
        for (venue, stage) in self.stages.iter().enumerate() {
            let now = match self.company {
                _ if planning.contains(&venue) => Stage::Planning,
                Company::Everybody if !planning.is_empty() => Stage::Planned,
                _ => Stage::Shown,
            };
            stage.send_if_modified(|stage| std::mem::replace(stage, now) != now);
        }
    }

    fn is_audible(&self, seat: SeatId) -> bool {
        matches!(self.company, Company::Nobody) || is_shown(&self.stages[seat.venue])
    }

    fn show_plans(&mut self) {
        let (mut due, later): (Vec<_>, _) =
            take(&mut self.plans).into_iter().partition(|(seat, ..)| self.is_audible(*seat));
        self.plans = later;
        if due.is_empty() {
            return;
        }
        due.sort_by_key(|(seat, ..)| *seat);
        let (mut steps, mut held) = (Vec::new(), KeptObjects::default());
        for (seat, proposed, kept) in due {
            steps.extend(proposed.into_iter().filter(|step| {
                let proposers = self.open.entry((seat.venue, step.id)).or_default();
                proposers.seats.retain(|known| *known != seat);
                proposers.seats.push(seat);
                proposers.seats.len() == 1
            }));
            held.append(kept);
        }
        self.observer.event(Event::Plan { steps: &steps, held: &held });
    }

    fn show_endings(&mut self) {
        for (seat, report) in take(&mut self.endings) {
            if !self.is_audible(seat) {
                self.endings.push((seat, report));
            } else if self.is_news(seat, &report) {
                self.observer.event(Event::Finished(&report));
            }
        }
    }

    /// That one member no longer proposes a step says nothing while another still does.
    fn is_news(&mut self, seat: SeatId, StepReport { step, outcome, .. }: &StepReport) -> bool {
        let key = (seat.venue, step.id);
        let Some(proposers) = self.open.get_mut(&key) else { return true };
        // A step that has failed may be tried again.
        let has_failed = *outcome == Outcome::Failed;
        proposers.seats.retain(|known| has_failed || *known != seat);
        let is_last = proposers.seats.is_empty();
        let is_news =
            has_failed || !proposers.is_carried_out && (is_last || outcome.is_carried_out());
        proposers.is_carried_out |= outcome.is_carried_out();
        if is_last {
            self.open.remove(&key);
        }
        is_news
    }

    async fn ask(&mut self, interruption: &mut Interruption) {
        let (requests, mut seen) = (take(&mut self.requests), HashSet::new());
        let steps = requests.iter().flat_map(|(seat, it)| it.steps.iter().map(|it| (*seat, it)));
        let steps = steps.filter(|(seat, step)| seen.insert((seat.venue, step.id)));
        let (venues, steps): (Vec<_>, Vec<_>) =
            steps.map(|(seat, step)| (seat.venue, step.clone())).unzip();
        let saves_secrets = requests.values().any(|it| it.saves_secrets);
        let reply = tokio::select! {
            biased;
            Ok(_) = interruption.wait_for(Option::is_some) => Reply::No,
            reply = self.observer.confirm(Question { steps: &steps, saves_secrets }) => reply,
        };
        // Without a yes, each member takes its request's end for a no.
        let Reply::Yes { except } = reply else { return };
        let struck: HashSet<_> = except.into_iter().map(|at| (venues[at], steps[at].id)).collect();
        for (seat, Request { steps, reply, .. }) in requests {
            let except =
                (0..steps.len()).filter(|at| struck.contains(&(seat.venue, steps[*at].id)));
            drop(reply.send(Reply::Yes { except: except.collect() }));
        }
    }

    fn show_status(&mut self) {
        let all = || self.standings.values();
        let sum = |count: fn(&Standing) -> usize| all().map(count).sum();
        // The members on a cluster count the objects of one view.
        let mut listed = vec![0; self.stages.len()];
        for (seat, standing) in &self.standings {
            listed[seat.venue] = standing.objects_listed.max(listed[seat.venue]);
        }
        self.observer.event(Event::Status(&Status {
            planned: all().all(|it| it.planned),
            stopping: self.is_stopping,
            objects_listed: listed.iter().sum(),
            steps: sum(|it| it.steps),
            pending: sum(|it| it.pending),
            awaited: sum(|it| it.awaited),
            waiting_for: all().find_map(|it| it.waiting_for.as_deref()),
            settling: all().filter_map(|it| it.settling).min(),
            blind: all().any(|it| it.blind),
        }));
    }
}

fn is_shown(stage: &watch::Sender<Stage>) -> bool {
    *stage.borrow() == Stage::Shown
}
