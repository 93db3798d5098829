//! How a run acts on its plan.

use std::time::Duration;

use crate::engine::Mode;
use crate::gate::approval::Consent;
use crate::record::StepRecord;
use crate::undo::history::History;

pub struct RunOptions {
    pub consent: Consent,
    pub mode: Mode,
    /// The steps of a saved plan. No other step may be approved.
    pub saved_plan: Option<Vec<StepRecord>>,
    /// Where the journal goes, and for how long it is kept.
    pub journal: Option<(History, Duration)>,
    pub copies: BackupScope,
    /// Whether to record Kubernetes Events.
    pub events: bool,
}

/// Which objects the journal may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BackupScope {
    None,
    /// Secrets too only if there is a key.
    Usual,
    WithSecrets,
}

impl RunOptions {
    pub(super) const DRY_RUN: Self = Self {
        consent: Consent::DryRun,
        mode: Mode::Once { wait: false, timeout: None },
        saved_plan: None,
        journal: None,
        copies: BackupScope::None,
        events: false,
    };
}
