//! Says what holds each object that has long been terminating, and on request lets go of it.

mod finalizers;
mod namespaces;
#[cfg(test)]
mod tests;
mod wire;

use std::cell::LazyCell;
use std::collections::HashMap;

use kubectl_cleanup_sdk::ServedType;
use kubectl_cleanup_sdk::prelude::*;

use wire::{ATTACHMENTS, Attachment, Held, HeldMetadata, VOLUMES};

const HELP: &str = "\
Says what holds each Namespace or object that is terminating: which object, which finalizer, \
or which API group that does not answer. It changes nothing by itself.

--finalizer removes that one finalizer from those that have been terminating for --older-than, \
so that they go without the cleanup that it stands for. Use it when the controller that would \
have removed it is gone for good.

Examples:
  kubectl cleanup stuck -A
  kubectl cleanup stuck -n shop --finalizer example.com/cleanup";

parameters! {
    pub struct Stuck {
        /// Remove this finalizer from the objects that are stuck
        finalizer: Option<String> [value_name("NAME")],
        /// Also remove it from what Helm, Argo CD or Flux manages
        include_managed: bool,
        /// Show only what has been terminating for --older-than
        overdue: bool,
    }
}

impl Policy for Stuck {
    fn manifest() -> Manifest {
        Manifest::new("stuck", "1.0.0", "Say what holds Namespaces and objects that do not go away")
            .help(HELP)
            .namespace(NamespaceUse::Targets)
            .older_than(Duration::from_hours(1))
            .scan(&["--overdue"])
            .diagnoses()
            .grant(Grant::on_all().read().patch().clear_finalizers())
            .grant(Grant::on([namespaces::TYPE]).read().patch().clear_finalizers())
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        match run.part().and_then(|part| part.rsplit_once('/')) {
            None => self.split(run)?,
            Some(("v1", "namespaces")) => namespaces::judge(run, self)?,
            Some((api_version, resource)) => {
                let (api_version, resource) = (api_version.to_owned(), resource.to_owned());
                self.judge(
                    run,
                    Type { api_version: api_version.into(), resource: resource.into() },
                )?;
            }
        }
        Ok(Answer::Done)
    }
}

export!(Stuck);

impl Stuck {
    /// A type that cannot be read may be the very reason that something is stuck.
    fn split(&self, run: &Run) -> Result<()> {
        if let Some(name) = &self.finalizer {
            finalizers::check_removable(name)?;
        }
        let discovery = run.discover(&Cluster::main())?;
        for down in &discovery.unavailable {
            run.warn(format!("the API group {} was not checked: {}", down.group, down.reason));
        }
        for served in discovery.types.iter().filter(|served| can_be_stuck(served)) {
            let of = &served.api_type;
            if served.namespaced || run.namespace().is_none() || *of == namespaces::TYPE {
                run.split_optional(&format!("{}/{}", of.api_version, of.resource));
            }
        }
        Ok(())
    }

    fn judge(&self, run: &Run, of: Type) -> Result<()> {
        let (is_of_volumes, attachments) = (of == VOLUMES, LazyCell::new(|| attachments(run)));
        let query = of.in_namespace(run.namespace());
        for object in run.open::<Held>(query.fields(Held::fields(self.finalizer.is_some()))) {
            let object = object?;
            if let Some(since) = self.stuck_since(run, &object.metadata) {
                let mut diagnosis = finalizers::explain(&object.metadata.finalizers);
                // An attacher's finalizer stays on a volume for as long as it is attached anywhere.
                let mut finalizers = object.metadata.finalizers.iter();
                if is_of_volumes && finalizers.any(|it| it.starts_with("external-attacher/")) {
                    diagnosis.extend(attachments.get(&object.name).cloned());
                }
                self.let_go(run, &object, &object.metadata, since, &diagnosis);
            }
        }
        Ok(())
    }

    /// Removes the finalizer if the object has it, and otherwise says what holds the object.
    fn let_go<T>(
        &self,
        run: &Run,
        object: &Object<T>,
        of: &HeldMetadata,
        since: Timestamp,
        held: &str,
    ) {
        let diagnosis = format!("terminating since {since}: {held}");
        let Some(name) = self.finalizer.as_ref().filter(|name| of.finalizers.contains(name)) else {
            return run.keep(object, diagnosis);
        };
        if let Some(managed) = of.marks().why_managed(self.include_managed) {
            return run.keep(object, format!("{diagnosis}; {managed}"));
        }
        if !is_overdue(run, since) {
            return run.keep(object, format!("{diagnosis}; it is too recent for --older-than"));
        }
        let others: Vec<_> = of.finalizers.iter().filter(|other| *other != name).collect();
        let patch = json!({"metadata": {"finalizers": others}});
        let reason = format!("terminating since {since}; it loses the finalizer {name}");
        run.propose(Step::patch(object, patch, reason).since(since));
    }

    /// When its deletion fell due, if it is to be shown.
    fn stuck_since(&self, run: &Run, metadata: &HeldMetadata) -> Option<Timestamp> {
        metadata.deletion_timestamp.filter(|since| !self.overdue || is_overdue(run, *since))
    }
}

/// What to add to the diagnosis of each volume, by its name.
fn attachments(run: &Run) -> HashMap<String, String> {
    let mut by_volume = HashMap::<_, String>::new();
    for it in run.list::<Attachment>(Query::from(ATTACHMENTS).optional()).unwrap_or_default() {
        let text = format!("; the VolumeAttachment {it} ties it to the node {}", it.spec.node_name);
        *by_volume.entry(it.fields.spec.source.persistent_volume_name).or_default() += &text;
    }
    by_volume
}

fn can_be_stuck(served: &ServedType) -> bool {
    served.supports("list") && served.supports("delete") && served.kind != "Event"
}

fn is_overdue(run: &Run, since: Timestamp) -> bool {
    let at = since.checked_add(run.older_than()).unwrap_or(Timestamp::MAX);
    let is_early = at > run.now() && !run.older_than().is_zero();
    if is_early {
        run.wake_at(at);
    }
    !is_early
}
