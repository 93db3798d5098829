//! `kubectl cleanup apply`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::flags::{ActionFlags, ClusterFlags, OutputFlags, WatchFlags};
use super::launch::launch;
use super::{Found, Invocation, found, site};
use crate::files::documents;
use crate::model::Outcome;
use crate::policy::catalog::{self, Home};
use crate::policy::{Arguments, manifest};
use crate::record::{PolicyRecord, SavedPlan, StepRecord};
use crate::run::{Run, Scope};
use crate::support::failure::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The plan, or `-` for standard input
    plan: PathBuf,
    /// Where the policy's file is now, if the plan was made with one
    #[arg(long, value_name = "PATH")]
    policy: Option<PathBuf>,
    /// Change nothing if more deletes would run [default: the plan's]
    #[arg(long, value_name = "N")]
    max_deletes: Option<usize>,
    #[command(flatten)]
    action: ActionFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    clusters: ClusterFlags,
}

pub async fn run(args: Args) -> Result<u8> {
    args.clusters.start_logging();
    let prepared = prepare(&args).await;
    let (run, steps) = prepared.with_context(|| format!("cannot apply {}", args.plan.display()))?;
    launch(run, Some(steps), &args.action, &WatchFlags::default(), &args.output).await
}

async fn prepare(args: &Args) -> Result<(Run, Vec<StepRecord>)> {
    let SavedPlan { run, mut steps } = SavedPlan::parse(documents::read_documents(&args.plan)?)?;
    manifest::check_word("policy", &run.policy.name)?;
    steps.retain(|step| step.outcome == Outcome::Planned);
    let filters = serde_json::from_value(run.filters).context("its filters are not understood")?;
    let site = site::reopen(&run.run, &args.clusters, &run.clusters, false).await?;

    let (policy, warning) = same_policy(&run.policy, args.policy.as_deref()).await?;
    let arguments = Arguments::new(&policy.entry.manifest, run.arguments)?;
    let scope = run.namespace.map_or(Scope::All, Scope::Named);
    let invocation = Invocation { policy, arguments, scope, filters, further_types: Vec::new() };
    let mut run = Run::new(invocation.compile(&site).await?, &site, None).await?;
    run.max_deletes = args.max_deletes.or(run.max_deletes);
    run.warnings.extend(warning);
    Ok((run, steps))
}

/// The digest is checked before a file is compiled: a plan may name any path. Only a built-in
/// policy may have changed, with a warning, since an upgrade leaves no old component to give.
async fn same_policy(
    recorded: &PolicyRecord,
    moved_to: Option<&Path>,
) -> Result<(Found, Option<String>)> {
    let PolicyRecord { name, digest: then, .. } = recorded;
    let check = |digest: String| {
        let failure = Failure::new(format!(
            "it was made with {name} at the digest {then}, which is now sha256:{digest}"
        ));
        let same = then.strip_prefix("sha256:") == Some(&digest);
        same.then_some(())
            .ok_or(failure.hint("make the plan again, or give the old component with `--policy`"))
    };
    if let Some(path) = moved_to.or(recorded.path.as_deref().map(Path::new)) {
        let bytes = catalog::read_component(path)?;
        check(catalog::digest(&bytes))?;
        return Ok((found::load_recorded(path, bytes).await?, None));
    }
    let entry =
        catalog::find(name)?.with_context(|| format!("the policy {name} is not installed"))?;
    let warning = match check(entry.digest()) {
        Err(_) if matches!(entry.home, Home::BuiltIn { .. }) => Some(format!(
            "the plan was made with another release of {name}; \
             only those of its steps run that today's built-in policy proposes too"
        )),
        checked => checked.map(|()| None)?,
    };
    Ok((entry.into(), warning))
}
