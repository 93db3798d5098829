//! A Namespace is held by what is left in it, and by the API groups that might have more.

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, ServedType};

use crate::wire::{Held, Namespace};
use crate::{Stuck, can_be_stuck, finalizers};

pub const TYPE: Type = Type::new("v1", "namespaces");

const MOST_OBJECTS_NAMED: usize = 3;
/// The conditions that only count what is left, which is named instead.
const COUNTS: [&str; 2] = ["NamespaceContentRemaining", "NamespaceFinalizersRemaining"];

/// What was found in a Namespace.
#[derive(Default)]
struct Contents {
    named: Vec<String>,
    count: usize,
}

pub fn judge(run: &Run, policy: &Stuck) -> Result<()> {
    let namespaces = match run.namespace() {
        Some(name) => Vec::from_iter(run.get::<Namespace>(TYPE, name)?),
        None => run.list(TYPE)?,
    };
    let stuck: Vec<_> = namespaces
        .iter()
        .filter_map(|it| Some((it, policy.stuck_since(run, &it.metadata)?)))
        .collect();
    if stuck.is_empty() {
        return Ok(());
    }

    let discovery = run.discover(&Cluster::main())?;
    let mut contents = stuck.iter().map(|(it, _)| (&*it.name, Contents::default())).collect();
    // The controller says which types it could not list. Reading those would void the diagnosis.
    let failed = |of: &ServedType| stuck.iter().any(|(namespace, _)| failed_on(namespace, of));
    let unread = read_contents(run, &discovery, failed, &mut contents);

    for (namespace, since) in stuck {
        let mut causes = contents[&*namespace.name].describe();
        causes.extend(
            discovery.unavailable.iter().map(|down| {
                format!("the API group {} does not answer ({})", down.group, down.reason)
            }),
        );
        causes.extend(complaints(namespace));
        causes
            .extend((!unread.is_empty()).then(|| format!("{} cannot be read", unread.join(", "))));
        let is_empty = causes.is_empty();
        causes.extend(own_finalizers(namespace, is_empty));

        if is_empty {
            policy.let_go(run, namespace, &namespace.metadata, since, &causes.join("; "));
        } else {
            run.keep(namespace, format!("terminating since {since}: {}", causes.join("; ")));
        }
    }
    Ok(())
}

/// Fills in the contents, and gives the types that it could not read.
fn read_contents(
    run: &Run,
    discovery: &Discovery,
    is_broken: impl Fn(&ServedType) -> bool,
    contents: &mut HashMap<&str, Contents>,
) -> Vec<String> {
    let open = |of: &ServedType| {
        let query = of.api_type.clone().in_namespace(run.namespace()).fields(Held::fields(false));
        (!is_broken(of)).then(|| run.open::<Held>(query.optional()))
    };
    let types = discovery.types.iter().filter(|served| served.namespaced && can_be_stuck(served));
    let listings: Vec<_> = types.map(|served| (served, open(served))).collect();

    let mut unread = Vec::new();
    for (served, listing) in listings {
        let add = |object: Result<Object<Held>>| {
            let object = object.ok()?;
            if let Some(contents) = contents.get_mut(object.namespace.as_deref()?) {
                contents.add(&served.kind, &object);
            }
            Some(())
        };
        if listing.and_then(|mut listing| listing.try_for_each(add)).is_none() {
            unread.push(served.api_type.to_string());
        }
    }
    if unread.len() > MOST_OBJECTS_NAMED {
        return vec![format!("{} types", unread.len())];
    }
    unread
}

impl Contents {
    fn add(&mut self, kind: &str, object: &Object<Held>) {
        self.count += 1;
        if self.named.len() < MOST_OBJECTS_NAMED {
            let state = match &object.metadata.finalizers[..] {
                [] if !object.terminating => "which is not being deleted".to_owned(),
                [] => "which is still stopping".to_owned(),
                finalizers => finalizers::explain(finalizers),
            };
            self.named.push(format!("it holds {kind} {}, {state}", object.name));
        }
    }

    fn describe(&self) -> Vec<String> {
        let more = self.count - self.named.len();
        self.named.iter().cloned().chain((more > 0).then(|| format!("and {more} more"))).collect()
    }
}

/// What the namespace controller says has gone wrong.
fn complaints(namespace: &Namespace) -> impl Iterator<Item = String> {
    let conditions = namespace.status.conditions.iter();
    let failures = conditions.filter(|it| it.status == "True" && !COUNTS.contains(&&*it.r#type));
    failures.map(|condition| condition.message.clone())
}

/// A failed conversion reads `conversion webhook for example.com/v1, Kind=Widget failed`.
fn failed_on(namespace: &Namespace, served: &ServedType) -> bool {
    complaints(namespace).any(|message| message.contains(&format!("Kind={} ", served.kind)))
}

fn own_finalizers(Namespace { metadata, spec, .. }: &Namespace, is_empty: bool) -> Vec<String> {
    let mut causes = Vec::new();
    if !metadata.finalizers.is_empty() {
        let only_then = if is_empty { "" } else { ", which stays until it is known to be empty" };
        causes.push(format!("{}{only_then}", finalizers::explain(&metadata.finalizers)));
    }
    for name in &spec.finalizers {
        if name != "kubernetes" {
            causes.push(format!("its spec has the finalizer {name}"));
        } else if is_empty {
            causes.push("it is empty, and waits for kube-controller-manager".to_owned());
        }
    }
    causes
}
