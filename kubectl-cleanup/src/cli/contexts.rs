//! `--contexts`: from globs to clusters, each of them once.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use globset::GlobBuilder;
use tokio::sync::watch;

use super::connect;
use super::flags::{ClusterFlags, ContextsFlag, FileFlags};
use crate::cluster::ConnectionFlags;
use crate::model::MAIN;
use crate::record::Endpoint;
use crate::run::{ClusterAccess, ClusterSet, Opening, Skipped};
use crate::support::failure::Failure;
use crate::undo::identity::cluster_id;

/// Of two contexts of one cluster the first by name is used, unless it is this much slower.
const COURTESY: Duration = Duration::from_millis(500);

/// The clusters that have been reached so far.
struct Register {
    taken: RefCell<Vec<Endpoint>>,
    /// For each context, whether it has been reached or has failed.
    settled: watch::Sender<Vec<bool>>,
    /// For each context, its server's address and its namespace.
    homes: Vec<Option<(String, String)>>,
}

/// The clusters of a new run.
pub async fn open<'a>(
    run: &str,
    chosen: &ContextsFlag,
    flags: &'a ClusterFlags,
    files: &FileFlags,
) -> Result<ClusterSet<'a, ClusterAccess>> {
    if chosen.contexts.is_empty() {
        return connect::open(run, flags, files).await.map(ClusterSet::One);
    }
    if !files.filename.is_empty() {
        bail!(Failure::new("`--contexts` needs clusters, not files").usage());
    }
    refuse_flags_for_one(&flags.connection)?;
    let (run, bindings) = (run.to_owned(), Rc::new(flags.bindings()?));
    let homes = flags.connection.homes()?;
    let contexts = matching(chosen, homes.keys().cloned().collect(), "the kubeconfig")?;
    let settled = watch::Sender::new(vec![false; contexts.len()]);
    let homes = contexts.iter().map(|context| homes[context].clone()).collect();
    let register = Rc::new(Register { taken: RefCell::default(), settled, homes });
    let openings = contexts.into_iter().enumerate().map(|(at, context)| {
        let connection = flags.connection.in_context(&context);
        let attempts =
            stream::repeat((run.clone(), connection, bindings.clone(), register.clone()));
        let access = attempts.then(move |(run, connection, bindings, register)| async move {
            let connecting = connect::connect(&run, flags, &connection, &bindings);
            let access = register.enter(at, connecting).await;
            register.settled.send_modify(|settled| settled[at] = true);
            access
        });
        Opening { context, attempts: access.boxed_local() }
    });
    Ok(ClusterSet::Several(openings.collect()))
}

/// Of the contexts that a plan or a journal recorded, those that the flags leave.
pub fn narrow(
    recorded: Vec<String>,
    chosen: &ContextsFlag,
    connection: &ConnectionFlags,
) -> Result<Vec<String>> {
    if recorded.is_empty() && !chosen.contexts.is_empty() {
        let failure = Failure::new("the recorded run had no `--contexts` to choose from");
        bail!(failure.hint("to name its one cluster, pass `--context`").usage());
    }
    let named = connection.context().filter(|name| recorded.iter().any(|it| it == name));
    let contexts = match named {
        _ if !chosen.contexts.is_empty() => matching(chosen, recorded, "the recorded run")?,
        Some(name) => vec![name.to_owned()],
        None => recorded,
    };
    if contexts.len() > 1 {
        refuse_flags_for_one(connection)?;
    }
    Ok(contexts)
}

/// A token that is meant for one cluster must not be shown to the others.
fn refuse_flags_for_one(connection: &ConnectionFlags) -> Result<()> {
    let Some(flag) = connection.flag_for_one_cluster() else { return Ok(()) };
    let failure = Failure::new(format!("`--{flag}` is for one cluster, and this run has several"));
    bail!(
        failure
            .hint("each context brings its own server and user; choose with `--contexts`")
            .usage()
    )
}

/// By name. Every glob must match something.
fn matching(chosen: &ContextsFlag, mut known: Vec<String>, whose: &str) -> Result<Vec<String>> {
    let mut matchers = Vec::new();
    for pattern in &chosen.contexts {
        let glob = GlobBuilder::new(pattern).backslash_escape(true).build();
        let glob = glob.map_err(|error| Failure::new(error).during("`--contexts`").usage())?;
        let matcher = glob.compile_matcher();
        if !known.iter().any(|name| matcher.is_match(name)) {
            let failure = Failure::new(format!("no context of {whose} matches `{pattern}`"));
            let hint = "put a glob in quotes; `kubectl config get-contexts` lists the contexts";
            bail!(failure.hint(hint).usage());
        }
        matchers.push(matcher);
    }
    known.retain(|name| matchers.iter().any(|glob| glob.is_match(name)));
    known.sort();
    known.dedup();
    Ok(known)
}

impl Register {
    async fn enter(
        &self,
        at: usize,
        access: impl Future<Output = Result<ClusterAccess>>,
    ) -> Result<ClusterAccess> {
        let access = access.await?;
        let id = cluster_id(&*access.source, MAIN).await.map_err(|error| error.failure)?;
        let endpoint = Endpoint { id, ..access.endpoints[0].clone() };
        let mut settled = self.settled.subscribe();
        let earlier = settled.wait_for(|settled| !settled[..at].contains(&false));
        drop(tokio::time::timeout(COURTESY, earlier).await);
        let rivals = Vec::from_iter((0..at).filter(|other| self.are_rivals(at, *other)));
        drop(settled.wait_for(|settled| rivals.iter().all(|rival| settled[*rival])).await);

        let mut taken = self.taken.borrow_mut();
        if let Some(twin) = taken.iter().find(|it| is_same_cluster(it, &endpoint)) {
            let twin = twin.context.as_deref().unwrap_or_default();
            bail!(Skipped(format!("left out: it is the same cluster as the context {twin}")));
        }
        taken.push(endpoint);
        Ok(access)
    }

    /// A slow login must not decide which of two namespaces is cleaned.
    fn are_rivals(&self, one: usize, other: usize) -> bool {
        let homes = self.homes[one].as_ref().zip(self.homes[other].as_ref());
        homes.is_some_and(|(one, other)| one.0 == other.0 && one.1 != other.1)
    }
}

/// One address may lead to several clusters, and one cluster may have several.
fn is_same_cluster(one: &Endpoint, other: &Endpoint) -> bool {
    match (&one.id, &other.id) {
        (Some(one), Some(other)) => one == other,
        _ => one.server == other.server,
    }
}
