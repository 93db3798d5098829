//! What the engine says to its user, and whether it was told to stop.

use lru::LruCache;
use std::num::NonZero;
use std::sync::Arc;

use super::{Event, Interruption, Mode, Observer, Remark, Report};
use crate::record::Member;

/// How many distinct notes and warnings are remembered, so as not to repeat them.
const REMEMBERED_REMARKS: NonZero<usize> = NonZero::new(20_000).unwrap();

pub struct Reporter<'a> {
    pub(super) observer: &'a mut dyn Observer,
    pub(super) interruption: Interruption,
    pub(super) report: Report,
    /// For the remarks that are about no one policy.
    cluster: Arc<Member>,
    said: LruCache<Remark, ()>,
    mode: Mode,
    /// No new work starts.
    stopped: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(
        observer: &'a mut dyn Observer,
        interruption: Interruption,
        mode: Mode,
        cluster: Arc<Member>,
    ) -> Self {
        let (report, said) = (Report::default(), LruCache::new(REMEMBERED_REMARKS));
        Self { observer, interruption, report, cluster, said, mode, stopped: false }
    }

    pub(super) fn event(&mut self, event: Event) {
        self.observer.event(event);
    }

    /// Tells the user something, unless it has been said.
    pub fn remark(&mut self, mut remark: Remark) {
        remark.member.get_or_insert_with(|| self.cluster.clone());
        if self.said.put(remark.clone(), ()).is_none() {
            self.report.remarks.extend(self.mode.remembers().then(|| remark.clone()));
            self.event(Event::Remark(remark));
        }
    }

    pub(super) fn stop(&mut self) {
        self.stopped = true;
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.stopped
    }

    /// Also takes notice of an interruption.
    pub(super) fn is_stopping(&mut self, has_writes_in_flight: bool) -> bool {
        let before = std::mem::replace(&mut self.report.interrupted, *self.interruption.borrow());
        if self.report.interrupted.is_some() && before.is_none() && has_writes_in_flight {
            self.event(Event::Stopping);
        }
        self.stopped |= self.report.interrupted.is_some();
        self.stopped
    }
}
