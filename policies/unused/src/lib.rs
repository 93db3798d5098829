//! Deletes ConfigMaps, Secrets, claims, accounts, roles and classes that nothing uses.
//!
//! A list of the fields that hold references can never be complete, since any operator can name a
//! Secret under any key. So every object of the cluster is searched for the candidates' names.

mod access;
mod candidate;
mod class_secrets;
mod conventions;
mod evidence;
mod kind;
mod programs;
mod search;
mod selectors;
mod strings;
#[cfg(test)]
mod tests;
mod vocabulary;
mod wire;

use kubectl_cleanup_sdk::Owners;
use kubectl_cleanup_sdk::prelude::*;

use candidate::Candidate;
use conventions::{CLOUD_IDENTITIES, DEFAULT_MARKS, FIXED_NAMES, FOUND_BY_MARK, SECRET_TYPES};
use kind::{Kind, Kinds};
use search::Search;

const HELP: &str = "\
Deletes ConfigMaps, and on request other kinds, whose name appears in no other object, of any \
type. What has an owner, what Helm, Argo CD or Flux manages, and what seems to belong to a \
workload that may read it through the API stays. --show-kept says what keeps each one. \
Cluster-scoped kinds need -A.

It cannot see every program that reads an object by a name of its own. Label such an object \
kubectl-cleanup/keep=true.

Examples:
  kubectl cleanup unused --dry-run --show-kept
  kubectl cleanup unused configmaps,secrets -A --older-than 30d";

/// A workload may be between its deletion and its next apply.
const SETTLE: Duration = Duration::from_secs(30);

/// The argument that stands for every kind in reach.
const ALL: &str = "all";

parameters! {
    pub struct Unused {
        /// What to clean up
        kinds: Vec<String> [
            positional(), value_name("KIND"), default(["configmaps"]),
            choices([&Kind::ALL.map(Kind::argument)[..], &[ALL]].concat())
        ],
        /// Do not look for references in this type, or in this API group
        ignore_type: Vec<String> [value_name("TYPE")],
        /// Look for references in the one namespace only, for users with no rights beyond it
        local_evidence: bool,
        /// Also delete what Helm, Argo CD or Flux manages, and may put back
        include_managed: bool,
    }
}

impl Policy for Unused {
    fn manifest() -> Manifest {
        let summary = "Delete ConfigMaps, Secrets, PVCs, roles and more that nothing refers to";
        let delete =
            |kind: Kind| Grant::on([kind.api_type()]).delete().when("kinds", kind.argument());
        let manifest = Manifest::new("unused", "1.0.0", summary)
            .help(HELP)
            .namespace(NamespaceUse::Targets)
            // Objects are often applied before their workload.
            .older_than(Duration::from_hours(1))
            // It guesses, and no backup holds the data on a disk.
            .hold_disks(Duration::from_hours(7 * 24))
            .scan(&[ALL])
            .grant(Grant::on_all().read().cluster_wide().when("local-evidence", false))
            .grant(Grant::on_all().read().when("local-evidence", true))
            .grant(Grant::on(Kind::ALL.map(Kind::api_type)).delete().when("kinds", ALL));
        Kind::ALL.map(delete).into_iter().fold(manifest, Manifest::grant)
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let sources = evidence::sources(run, self)?;
        let mut kinds = self.kinds_in_reach(run);
        let sees_bindings = sources.all.iter().any(|it| it.served.kind == "RoleBinding");
        if self.local_evidence && !sees_bindings && self.ignore_type.is_empty() {
            run.warn("accounts and roles are not judged, since you may not read their bindings");
            kinds = kinds.only(Kind::holds_data);
        }
        let (with_data, others) = (kinds.only(Kind::holds_data), kinds.only(|it| !it.holds_data()));

        let mut suspects = Vec::new();
        if run.part().is_none() {
            suspects = self.suspects(run, with_data)?;
            // A namespace nearly always has some role to look into. For a user who cannot read the
            // whole cluster, that alone should not make a failure of `scan`.
            if suspects.is_empty() && self.kinds == [ALL] {
                run.split_optional("accounts, roles and classes");
                return Ok(Answer::Done);
            }
        }
        suspects.extend(self.suspects(run, others)?);
        if suspects.is_empty() {
            return Ok(Answer::Done);
        }

        let mut search = Search::new(&suspects, &sources);
        evidence::read(run, self, &sources.all, |witness| search.examine(witness))?;
        for suspect in &suspects {
            match search.use_of(suspect) {
                Some(why) => run.keep(&suspect.object, why),
                None => self.delete(run, suspect, search.programs.possible_user(suspect)),
            }
        }
        Ok(Answer::Done)
    }
}

export!(Unused);

impl Unused {
    fn wants(&self, kind: Kind) -> bool {
        self.kinds.iter().any(|wanted| wanted == ALL || wanted == kind.argument())
    }

    fn kinds_in_reach(&self, run: &Run) -> Kinds {
        let in_reach = |kind: Kind| kind.is_namespaced() || run.namespace().is_none();
        for kind in Kind::ALL.into_iter().filter(|kind| !in_reach(*kind)).map(Kind::argument) {
            if self.kinds.iter().any(|named| named == kind) {
                run.problem(format!("{kind} are cluster-scoped: pass -A"));
            }
        }
        Kinds::such_that(|kind| self.wants(kind) && in_reach(kind))
    }

    /// The objects that only the search can show to be in use.
    fn suspects(&self, run: &Run, kinds: Kinds) -> Result<Vec<Candidate>> {
        let (mut suspects, mut owners, mut classes) = (Vec::new(), Owners::new(run, |_| true), 0);
        for candidate in candidate::list(run, kinds) {
            let candidate = candidate?;
            classes += usize::from(candidate.kind == Kind::StorageClass);
            let owned = match candidate.kind.is_namespaced() {
                true => candidate.metadata().why_owned(),
                false => owners.of_cluster_scoped(candidate.metadata()),
            };
            match owned.or_else(|| self.in_use_unnamed(&candidate)) {
                Some(why) => run.keep(&candidate.object, why),
                None => suspects.push(candidate),
            }
        }
        for only in suspects.extract_if(.., |it| it.kind == Kind::StorageClass && classes == 1) {
            run.keep(&only.object, "it is the only StorageClass, so any new claim needs it");
        }
        Ok(suspects)
    }

    /// Why a candidate is in use even if its name appears nowhere.
    fn in_use_unnamed(&self, candidate: &Candidate) -> Option<String> {
        found_by_convention(candidate)
            .or_else(|| tied_to_a_cloud(candidate))
            .or_else(|| part_of_the_cluster(candidate))
            .or_else(|| held_by_finalizer(candidate))
            .or_else(|| candidate.metadata().why_managed(self.include_managed))
    }

    fn delete(&self, run: &Run, unused: &Candidate, possible_user: Option<&str>) {
        let place = if self.local_evidence { " in its namespace" } else { "" };
        let mut reason = format!("nothing{place} refers to it");
        if let Some(user) = possible_user.filter(|_| unused.kind.is_read()) {
            reason += &format!(", but {user} could be reading it through the API");
        }
        let mut step = Step::delete(&unused.object, reason).settle(SETTLE);
        if let Some(size) = unused.body.storage().filter(|_| unused.kind == Kind::Claim) {
            step = step.storage(size);
        }
        run.propose(step.tag(unused.kind.argument()));
    }
}

fn tied_to_a_cloud(candidate: &Candidate) -> Option<String> {
    let is_tied = |mark: &str| candidate.kind == Kind::Account && candidate.metadata().has(mark);
    let (cloud, mark) = CLOUD_IDENTITIES.find(is_tied)?;
    Some(format!("an identity at {cloud} is tied to it ({mark})"))
}

fn found_by_convention(candidate @ Candidate { object, body, .. }: &Candidate) -> Option<String> {
    if let Some((user, name)) = FIXED_NAMES.find(|name| name == object.name) {
        return Some(format!("{user} reads it by its fixed name {name}"));
    }
    if let Some((user, of)) = SECRET_TYPES.find(|of| of == body.r#type) {
        return Some(format!("{user} finds it by its type {of}"));
    }
    let (user, mark) = FOUND_BY_MARK.find(|mark| candidate.metadata().has(mark))?;
    Some(format!("{user} finds it by {mark}"))
}

fn part_of_the_cluster(candidate @ Candidate { kind, body, .. }: &Candidate) -> Option<String> {
    let (name, metadata) = (candidate.name(), candidate.metadata());
    let is_default = body.global_default
        || (*kind == Kind::Account && name == "default")
        || DEFAULT_MARKS.iter().any(|mark| metadata.has(mark));
    if is_default {
        return Some("it is the default of its kind".to_owned());
    }
    if body.aggregation_rule.is_some() {
        return Some("it aggregates other roles".to_owned());
    }
    if let Some(label) = metadata.labels.keys().find(|key| key.contains("/aggregate-to-")) {
        return Some(format!("its rules are aggregated into another role ({label})"));
    }
    let reserved =
        Some("system-").filter(|it| *kind == Kind::PriorityClass && name.starts_with(it));
    Some(format!("it came with the cluster ({})", reserved.or(metadata.system_sign(name))?))
}

/// A controller puts its finalizer on what it depends on. Every claim has Kubernetes' own.
fn held_by_finalizer(candidate: &Candidate) -> Option<String> {
    let mut finalizers = candidate.body.metadata.finalizers.iter();
    let finalizer = finalizers.find(|finalizer| *finalizer != "kubernetes.io/pvc-protection")?;
    Some(format!("a controller holds it with the finalizer {finalizer}"))
}
