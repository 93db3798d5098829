//! Deletes objects whose expiry marks have run out.

mod copies;
mod marks;
#[cfg(test)]
mod tests;
mod values;
mod wire;

use kubectl_cleanup_sdk::Workload;
use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, ServedType};

use copies::{Copies, SERVICES, STATEFUL_SETS};
use wire::Marked;

const HELP: &str = "\
Deletes objects whose expiry mark has run out. Of several marks, the earliest wins.

  kubectl-cleanup/ttl      label or annotation   90m, 7d: counted from creation
  kubectl-cleanup/expires  annotation            2030-01-31, 2030-01-31T18:00:00Z

The marks of kube-janitor (janitor/ttl, janitor/expires) and Kyverno \
(cleanup.kyverno.io/ttl) work too. An object with a faulty mark stays, with a warning.

Examples:
  kubectl annotate deployment demo kubectl-cleanup/ttl=8h
  kubectl cleanup expired --dry-run
  kubectl cleanup expired namespaces -A";

parameters! {
    pub struct Expired {
        /// The types to look at; by default, every type that can be listed and deleted
        types: Vec<String> [positional(), value_name("TYPE")],
        /// Count a TTL from the time in this annotation, where that is later than the creation
        deployment_time_annotation: Option<String> [value_name("KEY")],
    }
}

impl Policy for Expired {
    fn manifest() -> Manifest {
        // So that the roles for these types show whether a mark on one is a copy.
        let sources = [
            ("endpoints", SERVICES),
            ("ep", SERVICES),
            ("persistentvolumeclaims", STATEFUL_SETS),
            ("pvc", STATEFUL_SETS),
        ];
        let sources = sources.map(|(named, of)| Grant::on([of]).read().when("types", named));
        let makers =
            || Workload::TYPES.into_iter().map(|(of, _)| of).filter(|it| it.resource != "pods");
        let makers = ["pods", "pod", "po", "jobs", "job"]
            .map(|named| Grant::on(makers()).read().when("types", named));
        let manifest =
            Manifest::new("expired", "1.0.0", "Delete objects whose TTL or expiry date has passed")
                .help(HELP)
                .namespace(NamespaceUse::Targets)
                .scan(&[])
                .grant(Grant::on_all().read().delete().narrowed_by("types"));
        sources.into_iter().chain(makers).fold(manifest, Manifest::grant)
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        match run.part() {
            Some(part) => {
                judge_type(run, &type_of(part)?, self.deployment_time_annotation.as_deref())?
            }
            None if self.types.is_empty() => split_all(run, &run.discover(&Cluster::main())?),
            None => split_named(run, &run.discover(&Cluster::main())?, &self.types),
        }
        Ok(Answer::Done)
    }
}

export!(Expired);

/// Nobody asked for any one of these types, so one that the user may not read is only a warning.
fn split_all(run: &Run, discovery: &Discovery) {
    for down in &discovery.unavailable {
        let text = format!("the API group {} was not checked: {}", down.group, down.reason);
        // The metrics APIs store nothing. Any other may have objects that are due.
        if down.group.ends_with("metrics.k8s.io") { run.warn(text) } else { run.problem(text) }
    }
    for served in &discovery.types {
        let repeats_core_events = served.api_type.group() == "events.k8s.io";
        if check_in_reach(run, served).is_ok() && !repeats_core_events {
            run.split_optional(&part_for(&served.api_type));
        }
    }
}

fn split_named(run: &Run, discovery: &Discovery, names: &[String]) {
    for name in names {
        match find(discovery, name).and_then(|served| check_in_reach(run, served)) {
            Ok(of) => run.split(&part_for(of)),
            Err(why) => run.problem(why),
        }
    }
}

fn find<'a>(discovery: &'a Discovery, name: &str) -> Result<&'a ServedType> {
    discovery.find(name).with_context(|| {
        let down: Vec<_> = discovery.unavailable.iter().map(|down| down.group.as_str()).collect();
        if discovery.partial {
            format!("the files hold no objects of the type `{name}`")
        } else if down.is_empty() {
            format!("the server has no type `{name}`; `kubectl api-resources` lists its types")
        } else {
            format!("cannot find the type `{name}`; {} did not answer", down.join(", "))
        }
    })
}

fn check_in_reach<'a>(run: &Run, served: &'a ServedType) -> Result<&'a Type> {
    let of = &served.api_type;
    ensure!(served.supports("list") && served.supports("delete"), "{of} cannot be cleaned up");
    ensure!(served.namespaced || run.namespace().is_none(), "{of} are cluster-scoped: pass -A");
    Ok(of)
}

/// `apps/v1/deployments`: the whole type, so that a part needs no discovery of its own.
fn part_for(of: &Type) -> String {
    format!("{}/{}", of.api_version, of.resource)
}

fn type_of(part: &str) -> Result<Type> {
    let (api_version, resource) = part.rsplit_once('/').context("the part names no type")?;
    Ok(Type { api_version: api_version.to_owned().into(), resource: resource.to_owned().into() })
}

fn judge_type(run: &Run, of: &Type, deployed: Option<&str>) -> Result<()> {
    let query = of.clone().in_namespace(run.namespace()).fields(Marked::fields(deployed));
    let mut copies = Copies::new(run, of);
    for object in run.open::<Marked>(query) {
        let object = object?;
        if let Err(fault) = judge(run, &mut copies, &object, deployed) {
            run.warn(format!("keeping {of} {object}: {fault}"));
            run.keep(&object, fault);
        }
    }
    Ok(())
}

/// Fails on a faulty mark: whoever wrote it may have meant a later time than the others give.
fn judge(
    run: &Run,
    copies: &mut Copies,
    object: &Object<Marked>,
    deployed: Option<&str>,
) -> Result<()> {
    let Some(expiry) = marks::earliest(&object.metadata, deployed)? else { return Ok(()) };
    let (mark, propagation) = (expiry.mark, marks::propagation(&object.metadata)?);
    match (expiry.time, copies.why_it_stays(object, &mark)) {
        (_, Some(why)) => run.keep(object, why),
        (None, _) => run.keep(object, format!("{mark} never expires")),
        (Some(time), _) if time > run.now() => {
            run.keep(object, format!("{mark} expires at {time}"));
            run.wake_at(time);
        }
        (Some(time), _) => {
            let step = Step::delete(object, format!("{mark} expired at {time}"));
            run.propose(step.propagation(propagation));
        }
    }
    Ok(())
}
