//! Deletes objects that only point to others, once all of those are gone.

mod attachments;
mod autoscalers;
mod backends;
mod bindings;
mod kinds;
mod routes;
mod selectors;
#[cfg(test)]
mod tests;
mod workloads;

use std::cell::OnceCell;
use std::collections::HashSet;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Fields, LiveInstalls, Owners};

use kinds::{KINDS, Kind};

const HELP: &str = "\
Deletes objects whose every target is gone: an autoscaler with no workload, a Service that \
selects nothing, a binding whose accounts were deleted. A workload that is scaled to zero or \
between runs still counts. Cluster-scoped kinds need -A.

NetworkPolicies, webhook configurations and APIServices may be guards, and are looked at only \
when you name them.

Examples:
  kubectl cleanup dangling -A --dry-run --show-kept
  kubectl cleanup dangling svc,ing --older-than 30d";

/// A target may be between its deletion and its next apply.
const SETTLE: Duration = Duration::from_secs(30);

parameters! {
    pub struct Dangling {
        /// What to clean up
        kinds: Vec<String> [
            positional(), value_name("KIND"), choices(KINDS.map(|kind| kind.argument)),
            default(kinds::by_default())
        ],
        /// Do not look for workloads in this custom type, or in this API group
        ignore_type: Vec<String> [value_name("TYPE")],
        /// Also delete what Helm, Argo CD or Flux manages, and may put back
        include_managed: bool,
    }
}

impl Policy for Dangling {
    fn manifest() -> Manifest {
        let summary = "Delete Services, autoscalers, bindings and more whose targets are gone";
        let manifest = Manifest::new("dangling", "1.0.0", summary)
            .help(HELP)
            .namespace(NamespaceUse::Targets)
            .older_than(Duration::from_hours(24))
            .scan(&[])
            .scan_omits("NetworkPolicies, webhook configurations and APIServices");
        KINDS.iter().flat_map(Kind::grants).fold(manifest, Manifest::grant)
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        match KINDS.iter().find(|kind| Some(kind.argument) == run.part()) {
            Some(kind) => {
                (kind.judge)(&Sweep { run, policy: self, kind, installs: OnceCell::new() })?
            }
            None => self.split(run),
        }
        Ok(Answer::Done)
    }
}

export!(Dangling);

impl Dangling {
    fn may_read(&self, of: &Type) -> bool {
        let mut kinds =
            KINDS.into_iter().filter(|kind| self.kinds.iter().any(|it| it == kind.argument));
        kinds.any(|kind| kind.reads(of))
    }

    fn split(&self, run: &Run) {
        for kind in KINDS.iter().filter(|kind| self.kinds.iter().any(|it| it == kind.argument)) {
            // The stock `edit` role does not show bindings, and nobody has asked for them by name.
            let is_extra = kind.argument == "rolebindings" && self.kinds == kinds::by_default();
            if is_extra && run.namespace().is_some() {
                run.split_optional(kind.argument);
            } else if kind.namespaced || run.namespace().is_none() {
                run.split(kind.argument);
            } else if self.kinds != kinds::by_default() {
                run.problem(format!("{} are cluster-scoped: pass -A", kind.argument));
            }
        }
    }
}

/// The judging of one kind.
struct Sweep<'a> {
    run: &'a Run<'a>,
    policy: &'a Dangling,
    kind: &'a Kind,
    installs: OnceCell<Result<LiveInstalls>>,
}

enum Verdict {
    Dangles(String),
    Stays(String),
}

impl Sweep<'_> {
    /// The objects of this kind that nobody else looks after.
    fn suspects<T: Fields>(&self, metadata: fn(&T) -> &Metadata) -> Result<Vec<Object<T>>> {
        let mut owners = Owners::new(self.run, |of| self.policy.may_read(of));
        let mut suspects = Vec::new();
        for object in self.run.open(self.kind.of.clone().in_namespace(self.run.namespace())) {
            let object = object?;
            let metadata = metadata(&object);
            let owned = match self.kind.namespaced {
                true => metadata.why_owned(),
                false => owners.of_cluster_scoped(metadata),
            };
            let looked_after = owned
                .or_else(|| {
                    Some(format!(
                        "it came with the cluster ({})",
                        metadata.system_sign(&object.name)?
                    ))
                })
                .or_else(|| metadata.why_managed(self.policy.include_managed));
            match looked_after {
                Some(why) => self.run.keep(&object, why),
                None => suspects.push(object),
            }
        }
        Ok(suspects)
    }

    /// What came with a live install may be waiting for a target that appears only at run time.
    fn unless_installed<T>(
        &self,
        verdict: Verdict,
        (object, metadata): (&Object<T>, &Metadata),
        selector: Option<&LabelSelector>,
    ) -> Result<Verdict> {
        if matches!(verdict, Verdict::Stays(_)) || !LiveInstalls::may_include(metadata, selector) {
            return Ok(verdict);
        }
        let installs = self.installs.get_or_init(|| LiveInstalls::read(self.run));
        let installs = installs.as_ref().map_err(|why| anyhow!("{why:#}"))?;
        // An install puts RoleBindings wherever it needs rights.
        let namespace =
            object.namespace.as_deref().filter(|_| self.kind.argument != "rolebindings");
        Ok(installs.came_with(namespace, metadata, selector).map_or(verdict, Verdict::Stays))
    }

    fn conclude<T>(&self, object: &Object<T>, verdict: Verdict) {
        self.conclude_as(self.kind.argument, object, verdict);
    }

    fn conclude_as<T>(&self, tag: &str, object: &Object<T>, verdict: Verdict) {
        match verdict {
            Verdict::Stays(why) => self.run.keep(object, why),
            Verdict::Dangles(why) => {
                self.run.propose(Step::delete(object, why).settle(SETTLE).tag(tag));
            }
        }
    }
}

impl Verdict {
    fn stays(why: &str) -> Self {
        Self::Stays(why.to_owned())
    }

    /// Judges by targets of one kind, each with whether it exists. With none, nothing is gone.
    fn by_targets(kind: &str, targets: impl IntoIterator<Item = (String, bool)>) -> Self {
        let mut gone = Vec::new();
        for (target, exists) in targets {
            if exists {
                return Self::Stays(format!("its {kind} {target} is not gone"));
            }
            gone.push(target);
        }
        gone.sort();
        gone.dedup();
        match &gone[..] {
            [] => Self::Stays(format!("it names no {kind}")),
            [one] => Self::Dangles(format!("its {kind} {one} is gone")),
            all => Self::Dangles(format!("its {kind}s {} are gone", all.join(", "))),
        }
    }
}

/// `namespace/name`, or the name alone, of each object of a list.
fn names(run: &Run, query: impl Into<Query>) -> Result<HashSet<String>> {
    run.open::<Nothing>(query).map(|object| Ok(object?.to_string())).collect()
}

fn namespace_of<T>(object: &Object<T>) -> &str {
    object.namespace.as_deref().unwrap_or_default()
}
