//! `kubectl cleanup apply`.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::contexts::{self, Place};
use super::flags::{ActionFlags, ClusterFlags, ContextsFlag, OutputFlags, WatchFlags};
use super::group::{self, Candidate};
use super::launch::launch;
use super::{Found, Invocation, connect, found};
use crate::catalog::{self, Home};
use crate::files::documents;
use crate::model::Outcome;
use crate::policy::{Arguments, manifest};
use crate::record::{
    DeleteLimit, FilterRecord, Member, PolicyRecord, RunRecord, SavedPlan, StepRecord,
};
use crate::run::group::Group;
use crate::run::{Run, Scope, Work};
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
    let prepared = prepare(&args).await;
    let (work, steps) =
        prepared.with_context(|| format!("cannot apply {}", args.plan.display()))?;
    launch(work, Some(steps), &args.action, &WatchFlags::default(), &args.output).await
}

async fn prepare(args: &Args) -> Result<(Work<'_>, Vec<StepRecord>)> {
    let SavedPlan { run, members, mut steps } =
        SavedPlan::parse(documents::read_documents(&args.plan)?)?;
    steps.retain(|step| step.outcome == Outcome::Planned);
    let context_of = |run: &RunRecord| run.member.as_ref()?.context.clone();
    let recorded = members.iter().flatten().filter_map(context_of).collect::<BTreeSet<_>>();
    let chosen =
        contexts::narrow(Vec::from_iter(recorded), &args.contexts, &args.clusters.connection)?;
    let offered = try_join_all(args.policy.iter().map(|path| PolicyFile::read(path))).await?;
    let made_with = |policy: &PolicyRecord| offered.iter().find(|it| it.digest == policy.digest);
    let Some(mut members) = members else {
        let access = connect::reopen(&run.run, &args.clusters, &run.clusters, false).await?;
        let moved_to = made_with(&run.policy).or(offered.first());
        let (policy, warning) = same_policy(&run.policy, moved_to).await?;
        let spec = invocation(run, policy, args)?.compile(&access).await?;
        let mut run = Run::new(spec, &access, None).await?;
        run.warnings.extend(warning);
        return Ok((run.into(), steps));
    };

    let is_chosen = |context: &Option<String>| context.iter().all(|it| chosen.contains(it));
    members.retain(|member| is_chosen(&context_of(member)));
    steps.retain(|step| is_chosen(&step.member.context));
    let (mut policies, mut by_context) = (HashMap::new(), BTreeMap::<_, (_, Vec<_>)>::new());
    for member in members {
        let PolicyRecord { name, digest, .. } = &member.policy;
        let key = (name.clone(), digest.clone());
        if let Entry::Vacant(unknown) = policies.entry(key.clone()) {
            let moved_to = made_with(&member.policy);
            let (mut policy, warning) = same_policy(&member.policy, moved_to).await?;
            policy.compile().await?;
            unknown.insert((policy, warning));
        }
        let (policy, warning) = policies[&key].clone();
        let Member { context, policy: label } = member.member.clone().unwrap_or_default();
        let (_, candidates) =
            by_context.entry(context).or_insert_with(|| (member.clusters.clone(), Vec::new()));
        let invocation = invocation(member, policy, args)?;
        candidates.push(Candidate { label, invocation, warnings: Vec::from_iter(warning) });
    }
    let venues = by_context.into_iter().map(|(context, (clusters, candidates))| {
        let id = run.run.clone();
        let access = async move { connect::reopen(&id, &args.clusters, &clusters, false).await };
        group::venue(Place { context, access: stream::once(access).boxed_local() }, candidates)
    });
    let venues = venues.collect();
    let record = RunRecord { time: Timestamp::now(), ..run };
    Ok((Group { record, venues, is_live: true, diagnoses: false }.into(), steps))
}

fn invocation(run: RunRecord, policy: Found, args: &Args) -> Result<Invocation> {
    let mut filters: FilterRecord =
        serde_json::from_value(run.filters).context("its filters are not understood")?;
    filters.max_deletes = args.max_deletes.or(filters.max_deletes);
    let arguments = Arguments::new(&policy.entry.manifest, run.arguments)?;
    let scope = run.namespace.map_or(Scope::All, Scope::Named);
    let (is_scope_inherited, further_types) = Default::default();
    Ok(Invocation { policy, arguments, scope, is_scope_inherited, filters, further_types })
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
        let bytes = found::read(path).await?;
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
) -> Result<(Found, Option<String>)> {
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
        return Ok((found::load_recorded(path, bytes).await?, None));
    }
    let entry =
        catalog::find(name)?.with_context(|| format!("the policy {name} is not installed"))?;
    let warning = match check(&format!("sha256:{}", entry.digest())) {
        Err(_) if matches!(entry.home, Home::BuiltIn { .. }) => Some(format!(
            "the plan was made with another release of {name}; \
             only those of its steps run that today's built-in policy proposes too"
        )),
        checked => checked.map(|()| None)?,
    };
    Ok((entry.into(), warning))
}
