//! Makes the engines of several clusters look like one to an observer: one plan, one question,
//! one status.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::take;

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot, watch};

use super::RunOptions;
use crate::engine::{Event, Observer, Status};
use crate::gate::approval::{Consent, Question, Reply};

pub struct Merger<'a> {
    /// It is locked while the user is being asked.
    observer: Mutex<&'a mut dyn Observer>,
    /// Whether plans are held back until every cluster has one.
    shows_one_plan: bool,
    statuses: watch::Sender<Vec<Status>>,
    /// Events that have not been passed on, each with the place of its cluster.
    backlog: RefCell<Vec<(usize, Event)>>,
    questions: RefCell<BTreeMap<usize, (Question, oneshot::Sender<Reply>)>>,
    is_stopping: Cell<bool>,
}

struct ClusterObserver<'m, 'a> {
    merger: &'m Merger<'a>,
    at: usize,
}

impl<'a> Merger<'a> {
    pub fn new(observer: &'a mut dyn Observer, clusters: usize, options: &RunOptions) -> Self {
        Self {
            observer: Mutex::new(observer),
            shows_one_plan: options.mode.ends() && options.consent != Consent::Given,
            statuses: watch::Sender::new(vec![Status::default(); clusters]),
            backlog: RefCell::default(),
            questions: RefCell::default(),
            is_stopping: Cell::new(false),
        }
    }

    /// The cluster has ended when this is dropped.
    pub fn observer_of(&self, at: usize) -> impl Observer {
        ClusterObserver { merger: self, at }
    }

    pub async fn has_planned(&self, at: usize) {
        drop(self.statuses.subscribe().wait_for(|all| all[at].planned).await);
    }

    fn pass_on_backlog(&self, observer: &mut dyn Observer) {
        let status =
            self.statuses.borrow().iter().fold(Status { planned: true, ..Status::default() }, sum);
        let is_due = |event: &Event| {
            status.planned
                || !self.shows_one_plan
                || !matches!(event, Event::Plan(..) | Event::Finished(_))
        };
        let mut due =
            Vec::from_iter(self.backlog.borrow_mut().extract_if(.., |(_, it)| is_due(it)));
        let mut plans = Vec::from_iter(due.extract_if(.., |(_, it)| matches!(it, Event::Plan(..))));
        plans.sort_by_key(|(at, _)| *at);
        let plan = plans.into_iter().map(|(_, plan)| plan).reduce(join_plans);
        let (endings, others): (Vec<_>, _) =
            due.into_iter().map(|(_, it)| it).partition(|it| matches!(it, Event::Finished(_)));
        let events = others.into_iter().chain(plan).chain(endings).chain([Event::Status(status)]);
        events.for_each(|event| observer.event(event));
    }

    /// Asks the questions of all clusters as one, unless another cluster has just done so.
    async fn ask(&self) {
        drop(self.statuses.subscribe().wait_for(|all| all.iter().all(|it| it.planned)).await);
        let mut observer = self.observer.lock().await;
        self.pass_on_backlog(*observer);
        let questions = Vec::from_iter(take(&mut *self.questions.borrow_mut()).into_values());
        let steps: Vec<_> = questions.iter().flat_map(|(it, _)| it.steps.clone()).collect();
        let needs_a_key = questions.iter().any(|(it, _)| it.needs_a_key);
        if !steps.is_empty()
            && let Reply::Yes { except } = observer.confirm(Question { steps, needs_a_key }).await
        {
            let mut first = 0;
            for (Question { steps, .. }, reply) in questions {
                let except = (0..steps.len()).filter(|at| except.contains(&(first + at))).collect();
                drop(reply.send(Reply::Yes { except }));
                first += steps.len();
            }
        }
    }
}

#[async_trait(?Send)]
impl Observer for ClusterObserver<'_, '_> {
    fn event(&mut self, event: Event) {
        let Self { merger, at } = *self;
        let is_urgent = matches!(event, Event::Status(_) | Event::Plan(..));
        match event {
            Event::Status(status) => merger.statuses.send_modify(|all| all[at] = status),
            Event::Stopping if merger.is_stopping.replace(true) => {}
            event => merger.backlog.borrow_mut().push((at, event)),
        }
        if is_urgent && let Ok(mut observer) = merger.observer.try_lock() {
            merger.pass_on_backlog(*observer);
        }
    }

    async fn confirm(&mut self, question: Question) -> Reply {
        let (reply, answer) = oneshot::channel();
        self.merger.questions.borrow_mut().insert(self.at, (question, reply));
        self.merger.statuses.send_modify(|all| all[self.at].planned = true);
        self.merger.ask().await;
        answer.await.unwrap_or(Reply::No)
    }
}

impl Drop for ClusterObserver<'_, '_> {
    fn drop(&mut self) {
        let Status { objects_listed, steps, .. } = self.merger.statuses.borrow()[self.at];
        self.event(Event::Status(Status {
            planned: true,
            objects_listed,
            steps,
            ..Status::default()
        }));
    }
}

fn join_plans(mut first: Event, second: Event) -> Event {
    if let (Event::Plan(steps, kept), Event::Plan(more_steps, more_kept)) = (&mut first, second) {
        steps.extend(more_steps);
        kept.append(more_kept);
    }
    first
}

fn sum(all: Status, one: &Status) -> Status {
    Status {
        planned: all.planned && one.planned,
        stopping: all.stopping || one.stopping,
        objects_listed: all.objects_listed + one.objects_listed,
        steps: all.steps + one.steps,
        pending: all.pending + one.pending,
        awaited: all.awaited + one.awaited,
        waiting_for: all.waiting_for.or_else(|| one.waiting_for.clone()),
        settling: all.settling.into_iter().chain(one.settling).min(),
        blind: all.blind || one.blind,
    }
}
