//! Which guarded steps the user has agreed to.

use std::collections::HashSet;
use std::sync::Arc;

use crate::gate::guard::Guarded;
use crate::gate::quota::Quota;
use crate::model::{StepId, Target};
use crate::support::failure::Failure;

/// Where approval comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    /// None is sought, and nothing is sent.
    DryRun,
    /// Writes are sent for the server to check, not to carry out.
    ServerDryRun,
    /// `--yes`.
    Given,
    /// `--watch --yes`: for every step, now and later.
    Standing,
    /// The user is at a terminal.
    Asked,
    /// There is nobody to ask.
    Missing,
}

impl Consent {
    /// What a report says of a dry run.
    pub fn dry_run(self) -> Option<String> {
        match self {
            Self::DryRun => Some("client".to_owned()),
            Self::ServerDryRun => Some("server".to_owned()),
            _ => None,
        }
    }
}

pub struct Approvals {
    consent: Consent,
    /// With a saved plan, the only steps that can be approved.
    saved_plan: Option<HashSet<StepId>>,
    /// `None` in a run that never ends, whose limits are for each minute.
    quota: Option<Quota>,
    /// Whether a backup is encrypted, may hold a Secret's data in clear, or is not made at all.
    secrets_settled: bool,
    granted: HashSet<StepId>,
    /// The steps that the user took out of a plan, and approved the rest.
    struck: HashSet<StepId>,
}

/// A guarded step that was approved. Nothing else can build one.
#[derive(Clone)]
pub struct Approved {
    step: Arc<Guarded>,
    server_dry_run: bool,
    secrets_settled: bool,
}

/// What the prompt must say, beyond the plan.
pub struct Question {
    pub steps: Vec<Arc<Guarded>>,
    /// The backup holds Secrets, so a yes must come with a key to encrypt it.
    pub needs_a_key: bool,
}

pub enum Reply {
    No,
    /// To all but the steps at these places in the question.
    Yes {
        except: HashSet<usize>,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// Those that need approval and are eligible have it.
    Approved,
    NotApproved,
}

impl Approvals {
    pub fn new(consent: Consent) -> Self {
        Self {
            consent,
            saved_plan: None,
            quota: None,
            secrets_settled: false,
            granted: HashSet::new(),
            struck: HashSet::new(),
        }
    }

    /// `limits_whole_run` says whether `--max-deletes` counts all of the run's deletes.
    pub fn limited_to(self, saved_plan: Option<HashSet<StepId>>, limits_whole_run: bool) -> Self {
        Self { saved_plan, quota: limits_whole_run.then(Quota::default), ..self }
    }

    pub fn with_secrets_settled(self, secrets_settled: bool) -> Self {
        Self { secrets_settled, ..self }
    }

    pub fn consent(&self) -> Consent {
        self.consent
    }

    pub fn is_eligible(&self, step: &Guarded) -> bool {
        self.saved_plan.as_ref().is_none_or(|plan| plan.contains(&step.id))
    }

    /// Why these new steps cannot be approved, whatever the user answers.
    pub fn refusal(&self, steps: &[Arc<Guarded>]) -> Option<Failure> {
        let steps = self.in_need(steps);
        let lacks_consent = self.consent == Consent::Given && !self.secrets_settled;
        let secret = steps.iter().filter(|_| lacks_consent).find_map(|step| step.secret());
        let over_limit = self.quota.as_ref().and_then(|quota| quota.check(&steps).err());
        over_limit.or(secret.map(secrets_need_a_key))
    }

    /// Those that need approval, and can get it.
    fn in_need(&self, steps: &[Arc<Guarded>]) -> Vec<Arc<Guarded>> {
        steps.iter().filter(|it| !it.only_waits() && self.is_eligible(it)).cloned().collect()
    }

    /// Decides on the steps that are new to the plan, asking once for all of them. A step is there
    /// once for each policy that proposes it.
    pub async fn decide(
        &mut self,
        steps: &[Arc<Guarded>],
        ask: impl AsyncFnOnce(Question) -> Reply,
    ) -> Decision {
        let steps = self.in_need(steps);
        if steps.is_empty() || self.consent == Consent::Standing {
            return Decision::Approved;
        }
        match self.consent {
            _ if self.refusal(&steps).is_some() => return Decision::NotApproved,
            Consent::DryRun | Consent::Missing => return Decision::NotApproved,
            Consent::Given | Consent::Standing | Consent::ServerDryRun => {}
            Consent::Asked => {
                let (mut shown, mut seen) = (steps.clone(), HashSet::new());
                shown.retain(|step| seen.insert(step.id));
                let needs_a_key =
                    !self.secrets_settled && steps.iter().any(|step| step.secret().is_some());
                match ask(Question { steps: shown.clone(), needs_a_key }).await {
                    Reply::No => return Decision::NotApproved,
                    Reply::Yes { except } => {
                        self.struck.extend(except.into_iter().map(|at| shown[at].id))
                    }
                }
                self.secrets_settled |= needs_a_key;
            }
        }
        for step in steps.iter().filter(|step| !self.struck.contains(&step.id)) {
            self.granted.insert(step.id);
            self.quota.iter_mut().for_each(|quota| quota.spend(step));
        }
        Decision::Approved
    }

    pub fn was_struck(&self, step: &Guarded) -> bool {
        self.struck.contains(&step.id)
    }

    pub fn release(&self, step: &Arc<Guarded>) -> Option<Approved> {
        let approved = self.consent == Consent::Standing || self.granted.contains(&step.id);
        (approved && !step.only_waits()).then(|| Approved {
            step: step.clone(),
            server_dry_run: self.consent == Consent::ServerDryRun,
            secrets_settled: self.secrets_settled,
        })
    }
}

pub fn secrets_need_a_key(holder: &Target) -> Failure {
    Failure::new(format!(
        "the backup would hold secret data, of {holder}, and there is no key to encrypt it"
    ))
    .hint(
        "make one with `kubectl cleanup key`, or pass someone's with `--backup-recipient`; \
            `--backup-secrets` writes it in clear, and `--no-backup` goes without undo",
    )
}

impl Approved {
    pub fn step(&self) -> &Guarded {
        &self.step
    }

    pub fn is_server_dry_run(&self) -> bool {
        self.server_dry_run
    }

    pub fn may_save_secrets(&self) -> bool {
        self.secrets_settled
    }
}
