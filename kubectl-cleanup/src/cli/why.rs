//! `kubectl cleanup why`.

use anyhow::{Result, bail};

use super::flags::{ClusterFlags, FileFlags, FormatFlag};
use super::journal_flags::JournalFlags;
use super::values::namespace;
use super::{connect, load, names, request, scan};
use crate::catalog::Home;
use crate::model::{Cluster, Query, ServedType, check_name};
use crate::record::new_run_id;
use crate::report::{self, with_spinner};
use crate::rule::find_type;
use crate::run::ClusterAccess;
use crate::support::failure::Failure;
use crate::undo::history::ObjectName;
use crate::why::{Asked, Explanation};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The object, as TYPE/NAME or as TYPE NAME
    #[arg(value_name = "TYPE/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,
    /// Show every line, however many there are
    #[arg(long)]
    tree: bool,
    #[command(flatten)]
    journal: JournalFlags,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    clusters: ClusterFlags,
}

pub async fn run(args: Args) -> Result<u8> {
    args.clusters.start_logging();
    let given = ObjectName::parse(&args.object.join("/"), args.namespace.as_deref())?;
    if args.object.len() > 1 && args.object[0].contains('/') {
        bail!(Failure::new("expected one object, as TYPE/NAME or as TYPE NAME").usage());
    }
    check_name(&given.name).map_err(|error| Failure::from(error).usage())?;
    let access = connect::open(&new_run_id(), &args.clusters, &args.files).await?;
    let wanted =
        ObjectName { namespace: given.namespace.or(access.default_namespace.clone()), ..given };

    let types = access.source.discover(&Cluster::default()).await.map_err(|it| it.failure)?;
    let explanation = match find_type(&wanted.type_name, &types) {
        Ok(served) => match with_spinner("looking", explain(&served, &wanted, &access)).await? {
            Some(explanation) => explanation,
            None => {
                deletion(&args, &wanted, &access).await?.ok_or_else(|| absent(&served, &wanted))?
            }
        },
        // Its CRD may be gone too.
        Err(unknown) => deletion(&args, &wanted, &access).await?.ok_or(unknown)?,
    };
    report::why::print(&explanation, args.format.output, args.tree).map(|()| 0)
}

async fn explain(
    served: &ServedType,
    wanted: &ObjectName,
    access: &ClusterAccess,
) -> Result<Option<Explanation>> {
    let namespace = wanted.namespace.as_deref().filter(|_| served.namespaced);
    let query = Query::new(&Cluster::default(), &served.api_type).in_namespace(namespace);
    let is_local = namespace.is_some() && access.ends_at_a_namespace().await;
    Explanation::of(&query.named(&wanted.name), access, &policies(namespace, is_local)).await
}

/// The everyday policies, and the installed ones.
fn policies(namespace: Option<&str>, is_local: bool) -> Vec<Asked> {
    let scope = namespace.map_or(vec!["-A".to_owned()], |name| vec!["-n".into(), name.into()]);
    let all = load::all().into_iter();
    let asked = all.filter(|it| it.manifest.scan.is_some() || !matches!(it.home, Home::BuiltIn(_)));
    let requests = asked.map(|policy| {
        let (label, mut words) =
            (names::of_policy(&policy), scan::own_words(&policy, false, &scope));
        words.extend(scan::confinement(&policy.manifest, is_local).into_iter().flatten());
        (label, request::parse(policy, &words).ok().map(|(request, _)| request))
    });
    requests.collect()
}

/// The last run that deleted such an object on this server.
async fn deletion(
    args: &Args,
    wanted: &ObjectName,
    access: &ClusterAccess,
) -> Result<Option<Explanation>> {
    let mut sightings = args.journal.for_reading().await?.sightings(wanted).await?.into_iter();
    let found = sightings.find(|it| {
        let mut servers = it.heading.run.clusters.iter().map(|it| &it.server);
        it.was_deleted && servers.any(|it| access.endpoints.iter().any(|now| now.server == *it))
    });
    Ok(found.map(Explanation::of_deleted))
}

fn absent(served: &ServedType, ObjectName { name, namespace, .. }: &ObjectName) -> Failure {
    let place =
        namespace.as_ref().filter(|_| served.namespaced).map(|it| format!(" in namespace {it}"));
    let message = format!("{} \"{name}\" not found{}", served.api_type, place.unwrap_or_default());
    Failure::new(message)
        .hint("no journal here tells of its delete either; `--backup-dir` names another")
}
