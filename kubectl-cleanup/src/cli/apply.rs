//! `kubectl cleanup apply`.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use jiff::Timestamp;

use super::flags::{ActionFlags, ClusterFlags, ContextsFlag, OutputFlags, WatchFlags};
use super::launch::launch;
use super::{connect, contexts, load, names};
use crate::catalog::{self, LoadedPolicy};
use crate::files::documents;
use crate::model::Outcome;
use crate::policy::{Arguments, manifest};
use crate::record::{
    DeleteLimit, Endpoint, FilterRecord, Member, PolicyRecord, RunRecord, SavedPlan,
};
use crate::report::terminal;
use crate::run::{ClusterAccess, ClusterRun, PolicyRequest, Run, Scope};
use crate::support::failure::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The plan, or `-` for standard input
    plan: PathBuf,
    /// Where the policy's file is now, if the plan was made with one; may be repeated
    #[arg(long, value_name = "PATH")]
    policy: Vec<PathBuf>,
    /// Change nothing if more deletes would run [default: the plan's]
    #[arg(long, value_name = "N[%]")]
    max_deletes: Option<DeleteLimit>,
    #[command(flatten)]
    action: ActionFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    contexts: ContextsFlag,
    #[command(flatten)]
    clusters: ClusterFlags,
}

pub async fn run(args: Args) -> Result<u8> {
    args.clusters.start_logging();
    let failed = || format!("cannot apply {}", args.plan.display());
    let mut plan =
        documents::read_documents(&args.plan).and_then(SavedPlan::parse).with_context(failed)?;
    let Recorded { clusters, requests } = read(&plan, &args).await.with_context(failed)?;
    plan.steps
        .retain(|it| it.outcome == Outcome::Planned && clusters.contains_key(&it.member.context));

    let prepare = async |access: ClusterAccess| {
        let requests = &requests[&access.context];
        ClusterRun::prepare(access, requests).await
    };
    let open = async {
        connect::reopen(&plan.run.run, &args.clusters, clusters, false)
            .await?
            .prepare(&prepare)
            .await
    };
    let clusters = open.await.with_context(failed)?;
    let run = Run::new(RunRecord { time: Timestamp::now(), ..plan.run.clone() }, clusters);
    launch(run, Some(plan.steps), &args.action, &WatchFlags::default(), &args.output).await
}

/// What a plan asks for, by context.
#[derive(Default)]
struct Recorded {
    clusters: BTreeMap<Option<String>, Vec<Endpoint>>,
    requests: BTreeMap<Option<String>, Vec<PolicyRequest>>,
}

async fn read(plan: &SavedPlan, args: &Args) -> Result<Recorded> {
    let contexts: BTreeSet<_> =
        plan.members().iter().filter_map(|it| it.member.clone()?.context).collect();
    let chosen =
        contexts::narrow(Vec::from_iter(contexts), &args.contexts, &args.clusters.connection)?;
    let offered = try_join_all(args.policy.iter().map(|path| PolicyFile::read(path))).await?;
    let (mut recorded, mut policies) = (Recorded::default(), HashMap::new());
    for run in plan.members() {
        let Member { context, policy: label } = run.member.clone().unwrap_or_default();
        if context.as_ref().is_some_and(|it| !chosen.contains(it)) {
            continue;
        }
        let key = (&run.policy.name, &run.policy.digest);
        if let Entry::Vacant(unknown) = policies.entry(key) {
            let moved_to = offered.iter().find(|it| it.digest == run.policy.digest);
            let moved_to = moved_to.or(offered.first().filter(|_| label.is_none()));
            unknown.insert(same_policy(&run.policy, moved_to).await?);
        }
        let request = PolicyRequest { label, ..request(run, policies[&key].clone(), args)? };
        recorded.requests.entry(context.clone()).or_default().push(request);
        recorded.clusters.entry(context).or_insert_with(|| run.clusters.clone());
    }
    Ok(recorded)
}

fn request(run: &RunRecord, policy: LoadedPolicy, args: &Args) -> Result<PolicyRequest> {
    let mut filters: FilterRecord =
        serde_json::from_value(run.filters.clone()).context("its filters are not understood")?;
    filters.max_deletes = args.max_deletes.or(filters.max_deletes);
    let arguments = Arguments::new(&policy.manifest, run.arguments.clone())?;
    let scope = run.namespace.clone().map_or(Scope::All, Scope::Named);
    Ok(PolicyRequest {
        after: run.after.clone(),
        ..PolicyRequest::new(policy, arguments, scope, filters)
    })
}

#[derive(Clone)]
struct PolicyFile<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
    /// As a plan records it.
    digest: String,
}

impl<'a> PolicyFile<'a> {
    async fn read(path: &'a Path) -> Result<Self> {
        let bytes = load::read(path).await?;
        Ok(Self { path, digest: format!("sha256:{}", catalog::digest(&bytes)), bytes })
    }

    async fn read_recorded(path: &'a str) -> Result<Self, Failure> {
        Self::read(Path::new(path)).await.map_err(Failure::from).map_err(|failure| {
            match failure.hint {
                Some(_) => failure,
                None => failure.hint("say where it is now with `--policy`"),
            }
        })
    }
}

/// The digest is checked before a file is compiled: a plan may name any path. Only a built-in
/// policy may have changed, with a warning, since an upgrade leaves no old component to give.
async fn same_policy(
    recorded: &PolicyRecord,
    moved_to: Option<&PolicyFile<'_>>,
) -> Result<LoadedPolicy> {
    let PolicyRecord { name, digest: then, .. } = recorded;
    manifest::check_word("policy", name)?;
    let check = |now: &str| {
        let why = format!("it was made with {name} at the digest {then}, which is now {now}");
        let hint = "make the plan again, or give the old component with `--policy`";
        (then == now).then_some(()).ok_or(Failure::new(why).hint(hint))
    };
    let file = match (moved_to, &recorded.path) {
        (None, Some(path)) => Some(PolicyFile::read_recorded(path).await?),
        _ => moved_to.cloned(),
    };
    if let Some(PolicyFile { path, bytes, digest }) = file {
        check(&digest)?;
        return load::bytes(path, bytes).await;
    }
    let check_policy = |policy: &LoadedPolicy| check(&policy.record().digest);
    match (catalog::installed(name)?, names::built_in(name)) {
        (Some(_), Some(built_in)) if check_policy(&built_in).is_ok() => Ok(built_in),
        (Some(installed), _) => Ok(check_policy(&installed).map(|()| installed)?),
        (None, Some(built_in)) => {
            if check_policy(&built_in).is_err() {
                terminal::warn(format!(
                    "the plan was made with another release of {name}; \
                 only those of its steps run that today's built-in policy proposes too"
                ));
            }
            Ok(built_in)
        }
        (None, None) => bail!("the policy {name} is not installed"),
    }
}
