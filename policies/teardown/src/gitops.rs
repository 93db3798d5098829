//! Pauses Argo CD and Flux. The host sends these patches before any delete.

use std::collections::HashSet;

use kubectl_cleanup_sdk::Workload;
use kubectl_cleanup_sdk::prelude::*;

use crate::progress::Progress;
use crate::wire::{CLAIMS, GATEWAYS, INGRESSES, SERVICES};

const APPLICATIONS: Type = Type::new("argoproj.io/v1alpha1", "applications");
const APPLICATION_SETS: Type = Type::new("argoproj.io/v1alpha1", "applicationsets");
const KUSTOMIZATIONS: Type = Type::new("kustomize.toolkit.fluxcd.io/v1", "kustomizations");
const RELEASES: Type = Type::new("helm.toolkit.fluxcd.io/v2", "helmreleases");
pub const TYPES: [Type; 4] = [APPLICATION_SETS, APPLICATIONS, KUSTOMIZATIONS, RELEASES];
const REASON: &str = "it would put back what is deleted";

fields! {
    struct Applier { metadata: Metadata, spec: ApplierSpec }
    struct ApplierSpec {
        suspend: bool,
        kube_config: Option<Nothing>,
        destination: Destination,
        sync_policy: SyncPolicy,
        template: Template,
    }
    struct Destination { server: String, name: String, namespace: String }
    struct SyncPolicy { automated: Option<Nothing> }
    struct Template { spec: TemplateSpec }
    struct TemplateSpec { sync_policy: SyncPolicy }
    struct Marked { metadata: Metadata }
}

/// An applier as its marks name it: by its group, and by `NAMESPACE/NAME` or its name or its UID.
type Mark = (String, String);

pub fn pause(progress: &mut Progress) -> Result<()> {
    let (run, mut appliers, mut unread) = (progress.run, Vec::new(), Vec::new());
    for of in TYPES {
        let Some(served) = progress.served(&of)? else { continue };
        match run.list::<Applier>(Query::from(served).optional()) {
            Ok(all) => appliers.extend(all.into_iter().map(|it| (of.clone(), it))),
            Err(error) => unread.push((of, error)),
        }
    }
    let has_any = !appliers.is_empty() || !unread.is_empty();
    let marked = if has_any { marked_in_scope(progress)? } else { Vec::new() };
    for (of, error) in unread {
        let is_marked = |it: &Metadata| {
            it.has(&format!("{}/name", of.group()))
                || (of == APPLICATIONS && it.has("argocd.argoproj.io/*"))
        };
        if marked.iter().any(is_marked) {
            progress.fail(format!("no {of} are paused, and they may put things back: {error}"));
        }
    }
    let mut marks: HashSet<_> = marked.iter().flat_map(marks_of).collect();
    // What applies an applier would take its pause back.
    loop {
        let is_concerned = |(of, it): &mut (Type, Object<Applier>)| {
            let is_here = |name| {
                it.namespace.as_deref() == Some(name) || it.spec.destination.namespace == name
            };
            let is_parent = *of == APPLICATION_SETS;
            (!is_parent && it.is_local(of) && run.namespace().is_none_or(is_here))
                || names_of(of, it).any(|it| marks.contains(&it))
        };
        let concerned: Vec<_> = appliers.extract_if(.., is_concerned).collect();
        if concerned.is_empty() {
            return Ok(());
        }
        for (of, applier) in concerned {
            marks.extend(marks_of(&applier.metadata));
            if let Some(patch) = applier.pause(&of) {
                let step = Step::patch(&applier, patch, REASON);
                if run.outcome(&step) == Some(Outcome::Skipped) {
                    progress
                        .fail(format!("{applier} could not be paused, and may put things back"));
                }
                progress.propose(&applier, step);
            }
        }
    }
}

fn marked_in_scope(progress: &Progress) -> Result<Vec<Metadata>> {
    let workloads = Workload::TYPES.into_iter().take(4).map(|(of, _)| of);
    let mut marks = Vec::new();
    for of in workloads.chain([SERVICES, INGRESSES, GATEWAYS, CLAIMS]) {
        marks.extend(progress.list::<Marked>(of)?.into_iter().map(|it| it.fields.metadata));
    }
    Ok(marks)
}

fn marks_of(metadata: &Metadata) -> Vec<Mark> {
    let of_flux = [KUSTOMIZATIONS, RELEASES].into_iter().filter_map(|of| {
        let label = |key| metadata.label(&format!("{}/{key}", of.group()));
        Some((of.group().to_owned(), format!("{}/{}", label("namespace")?, label("name")?)))
    });
    let tracked =
        metadata.annotation("argocd.argoproj.io/tracking-id").and_then(|it| it.split(':').next());
    // Argo CD may track by this label, but charts set it too.
    let is_ambiguous = tracked.is_some() || metadata.has("meta.helm.sh/release-name");
    let instance = metadata.label("app.kubernetes.io/instance").filter(|_| !is_ambiguous);
    let names = [tracked, metadata.label("argocd.argoproj.io/instance"), instance];
    let of_argo =
        names.into_iter().flatten().chain(metadata.owner_references.iter().map(|it| &*it.uid));
    of_flux
        .chain(of_argo.map(|it| (APPLICATIONS.group().to_owned(), it.replace('_', "/"))))
        .collect()
}

/// An ApplicationSet leaves no mark but as an owner.
fn names_of(of: &Type, applier: &Object<Applier>) -> impl Iterator<Item = Mark> {
    let names = (*of != APPLICATION_SETS).then(|| [applier.to_string(), applier.name.clone()]);
    names.into_iter().flatten().chain([applier.uid.clone()]).map(|it| (of.group().to_owned(), it))
}

impl Applier {
    /// Any other is paused only if something here has its mark.
    fn is_local(&self, of: &Type) -> bool {
        let Destination { server, name, .. } = &self.spec.destination;
        let is_here = server.contains("//kubernetes.default") || name == "in-cluster";
        self.spec.kube_config.is_none() && (*of != APPLICATIONS || is_here)
    }

    /// `None` if it is paused already.
    fn pause(&self, of: &Type) -> Option<Value> {
        let by_hand = json!({"syncPolicy": {"automated": null}});
        let spec = if *of == APPLICATIONS {
            self.spec.sync_policy.automated.as_ref().map(|_| by_hand)
        } else if *of == APPLICATION_SETS {
            let automated = self.spec.template.spec.sync_policy.automated.as_ref();
            automated.map(|_| json!({"template": {"spec": by_hand}}))
        } else {
            (!self.spec.suspend).then(|| json!({"suspend": true}))
        };
        spec.map(|spec| json!({"spec": spec}))
    }
}
