//! Collects the ResourceTrackers that a KubeVela application no longer needs, in every cluster.

mod abandoned;
mod clusters;
mod compression;
mod legacy;
mod managed;
mod modern;
mod references;
mod rollout;
#[cfg(test)]
mod tests;
mod wire;

use kubectl_cleanup_sdk::prelude::*;

use clusters::{GATEWAY, HUB};
use references::Finder;
use wire::{APPLICATIONS, Application, TRACKERS, Tracker};

const HELP: &str = "\
Run it against the hub. It deletes an application's outdated ResourceTrackers, and with them the \
objects that only they track, once the latest rollout has succeeded. A member cluster is reached \
by its --bind, or else through the hub's cluster gateway; one that fails does not stop the others.

Examples:
  # Collect what older revisions left behind
  kubectl cleanup vela-trackers shop -n prod

  # Clean up after an application that is gone
  kubectl cleanup vela-trackers shop -n prod --all --cluster-name east --bind west=west-admin";

parameters! {
    pub struct VelaTrackers {
        /// The application whose trackers are collected
        app: String [positional(), value_name("APP")],
        /// Delete every tracker; only if the application is terminating or gone
        all: bool,
        /// A member cluster to visit besides those that the application names
        cluster_name: Vec<String> [value_name("NAME")],
        /// The only types that the application deploys, so that `policy rbac` grants no others
        resource: Vec<String> [value_name("TYPE")],
    }
}

impl Policy for VelaTrackers {
    fn manifest() -> Manifest {
        // An application may deploy objects of any type, and its trackers own them.
        let tracked =
            || Grant::on_all().narrowed_by("resource").cluster_wide().read().delete().patch();
        let trackers = || Grant::on([TRACKERS]).cluster_wide();
        Manifest::new("vela-trackers", "1.0.0", "Delete a KubeVela application's outdated trackers")
            .help(HELP)
            .namespace(NamespaceUse::One)
            .optional_role(
                "*",
                "A member cluster, to reach it directly and not through the gateway",
            )
            .grant(Grant::on([APPLICATIONS]).read())
            .grant(trackers().read().delete())
            .grant(trackers().read().delete().role("*"))
            .grant(trackers().patch().clear_finalizers().when("all", true))
            .grant(tracked())
            .grant(tracked().under(GATEWAY).named_by("cluster-name"))
            .grant(tracked().role("*"))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let namespace = run.namespace().context("name the application's namespace with -n")?;
        let app = run
            .get::<Application>(APPLICATIONS.in_namespace(namespace), &self.app)
            .context("cannot read the applications of a KubeVela hub")?;
        let goal = self.goal(namespace, app.as_ref())?;
        let trackers = |cluster: &Cluster| {
            let query = TRACKERS.on(cluster).labelled("app.oam.dev/name", &self.app);
            query.labelled("app.oam.dev/namespace", namespace)
        };

        let finder = Finder { run, types: &self.resource };
        match run.part() {
            None => self.visit_clusters(run, app.as_ref())?,
            Some(part) => match part.strip_prefix(modern::PART) {
                Some(_) if goal.why_not_yet().is_some() => {}
                Some(name) => modern::delete(&finder, goal, &trackers(&Cluster::main()), name)?,
                None => collect(&finder, goal, part, trackers)?,
            },
        }
        Ok(Answer::Done)
    }
}

/// Which trackers are to go.
#[derive(Clone, Copy)]
enum Goal<'a> {
    /// Those of this application's earlier revisions.
    Outdated(&'a Object<Application>),
    /// All, while Vela's controller still looks after them.
    Terminating(&'a Object<Application>),
    /// All, with nobody to look after them.
    Abandoned,
}

impl Goal<'_> {
    fn why_not_yet(self) -> Option<String> {
        match self {
            Self::Outdated(app) => rollout::why_unfinished(app),
            Self::Terminating(_) | Self::Abandoned => None,
        }
    }
}

/// What becomes of a tracker, and why.
enum Fate {
    Goes(String),
    Stays(&'static str),
}

impl VelaTrackers {
    fn goal<'a>(&self, namespace: &str, app: Option<&'a Object<Application>>) -> Result<Goal<'a>> {
        match (app, self.all) {
            (Some(app), false) => Ok(Goal::Outdated(app)),
            (Some(app), true) if app.terminating => Ok(Goal::Terminating(app)),
            (Some(app), true) => {
                bail!("--all would take down the live application {app}: delete it first")
            }
            (None, true) => Ok(Goal::Abandoned),
            (None, false) => bail!(
                "there is no application {namespace}/{}: check -n, or pass --all for what it left",
                self.app
            ),
        }
    }

    /// Each cluster is a part, so that it fails alone.
    fn visit_clusters(&self, run: &Run, app: Option<&Object<Application>>) -> Result<()> {
        ensure!(
            !run.roles().iter().any(|role| role == HUB),
            "`{HUB}` is the hub: choose it with --context, not --bind"
        );
        if app.is_none() {
            run.warn(
                "the application is gone, so only the hub and the members given with \
                 --cluster-name or --bind are known",
            );
        }
        let mut names = app.map(|app| clusters::of(app)).unwrap_or_default();
        names.extend(self.cluster_name.iter().chain(run.roles()).cloned());
        clusters::with_hub(&names).into_iter().for_each(|name| run.split(name));
        Ok(())
    }
}

/// Collects the trackers of the cluster with this name.
fn collect(
    finder: &Finder,
    goal: Goal,
    name: &str,
    query: impl Fn(&Cluster) -> Query,
) -> Result<()> {
    let run = finder.run;
    let cluster = clusters::reach(run, name);
    if name != HUB && !serves_trackers(run, &cluster)? {
        return Ok(());
    }
    let trackers = run.list::<Tracker>(query(&cluster))?;
    // Such a tracker is also why the rollout does not finish.
    let blocked = match goal {
        Goal::Outdated(app) if name == HUB => modern::why_blocked(app, &trackers),
        _ => None,
    };
    if let Some(why) = blocked.or_else(|| goal.why_not_yet()) {
        keep_all(run, &trackers, &why);
        return Ok(());
    }

    let (modern, legacy): (Vec<_>, Vec<_>) = trackers.iter().partition(|it| it.is_modern());
    if name == HUB {
        modern::collect(run, goal, &modern);
    } else {
        keep_all(run, modern, &format!("{name} runs a KubeVela of its own, whose trackers stay"));
    }

    // After an upgrade of Vela, the old trackers may still own what the new ones deploy.
    if matches!(goal, Goal::Outdated(_)) && has_modern_trackers(run, query(&Cluster::main()))? {
        keep_all(run, legacy, "trackers of the 2021 layout stay once Vela has made newer ones");
        return Ok(());
    }
    legacy::collect(finder, &cluster, goal, &legacy)
}

fn serves_trackers(run: &Run, cluster: &Cluster) -> Result<bool> {
    Ok(run.discover(cluster)?.lookup_kind(&TRACKERS.api_version, "ResourceTracker")?.is_some())
}

fn has_modern_trackers(run: &Run, trackers: Query) -> Result<bool> {
    Ok(run.list::<Tracker>(trackers)?.iter().any(|tracker| tracker.is_modern()))
}

/// Keeps trackers for one reason, which is told even without `--show-kept`.
fn keep_all<'a>(run: &Run, trackers: impl IntoIterator<Item = &'a Object<Tracker>>, why: &str) {
    let mut trackers = trackers.into_iter().peekable();
    if trackers.peek().is_some() {
        run.note(why);
    }
    trackers.for_each(|tracker| run.keep(tracker, why));
}

export!(VelaTrackers);
