//! `kubectl cleanup scan`.

use std::sync::Arc;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _, Command};
use futures::{StreamExt, stream};

use super::contexts::{self, Place};
use super::flags::{ClusterFlags, ContextsFlag, FileFlags, FilterFlags, OutputFlags, ScopeFlags};
use super::{Invocation, NAME, names};
use crate::catalog::{self, Form, LoadedPolicy};
use crate::engine::{Problem, Remark, Report};
use crate::policy::manifest::NamespaceUse;
use crate::record::{Member, PolicyRecord, RunRecord};
use crate::report::scan::{Section, print};
use crate::report::{Silent, terminal, with_spinner};
use crate::rule::OutOfScope;
use crate::run::group::{self, CLUSTERS_AT_ONCE, Share};
use crate::run::{ClusterAccess, Run, Scope, filters, typos};
use crate::support::failure::Usage;
use crate::view::Subscription;

/// Flags that are no part of the command which would clean: how to print, what to judge instead
/// of a cluster, and what must not be shown.
const NOT_REPEATED: [&str; 9] = [
    "fail_on_findings",
    "output",
    "show_kept",
    "verbosity",
    "filename",
    "assume_empty",
    "token",
    "namespace",
    "all_namespaces",
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Exit 3 if anything is found
    #[arg(long)]
    fail_on_findings: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    contexts: ContextsFlag,
    #[command(flatten)]
    clusters: ClusterFlags,
}

pub async fn run(args: Args, matches: &ArgMatches) -> Result<u8> {
    args.clusters.start_logging();
    let entries: Vec<_> = catalog::all()
        .into_iter()
        .filter_map(|entry| entry.inspect_err(|error| terminal::warn(format!("{error:#}"))).ok())
        .collect();
    let flags = repeated_flags(matches);
    let (_, places) = contexts::open(&args.contexts, &args.clusters, &args.files).await?;
    let scans = places.into_iter().enumerate().map(async |(at, Place { context, access })| {
        let member = Arc::new(Member { context, policy: None });
        let scan = async {
            scan(&access.fuse().select_next_some().await?, &member, &entries, &flags, &args).await
        };
        (at, scan.await, member)
    });
    let scans = stream::iter(scans).buffer_unordered(CLUSTERS_AT_ONCE).collect::<Vec<_>>();
    let mut scans = with_spinner("scanning", scans).await;
    scans.sort_by_key(|(at, ..)| *at);

    let (mut found, mut unreached) = (Vec::new(), Vec::new());
    for (_, scan, member) in scans {
        match (scan, &member.context) {
            (Ok(sections), _) => found.extend(sections.into_iter().map(|it| (member.clone(), it))),
            (Err(error), None) => return Err(error),
            (Err(error), Some(context)) => match group::remark_on(error) {
                Remark::Error(Problem { failure, .. }) => {
                    terminal::complain(&failure.during(format!("cannot scan {context}")));
                    unreached.push(format!("the context {context}"));
                }
                Remark::Note(why) | Remark::Warning(why) => terminal::warn(member.prefix() + &why),
            },
        }
    }
    let sections = match args.contexts.contexts.is_empty() {
        true => found.into_iter().map(|(_, section)| section).collect(),
        false => across_clusters(found),
    };
    let is_live = args.files.filename.is_empty();
    let in_one_namespace = args.scope.namespace.is_some() || is_live && !args.scope.all_namespaces;
    let omitted = [&unreached[..], &omissions(&entries, in_one_namespace)].concat();

    print(&sections, &omitted, args.output.format.output, args.output.show_kept)?;
    let code = sections.iter().map(|section| section.report.exit_code()).max().unwrap_or_default();
    let code = code.max((!unreached.is_empty()).into());
    if sections.iter().any(|section| section.failed) {
        terminal::warn("some things could not be checked");
    }
    let has_findings = sections.iter().any(|section| section.found() > 0);
    Ok(if code == 0 && args.fail_on_findings && has_findings { 3 } else { code })
}

/// One cluster's sections.
async fn scan(
    access: &ClusterAccess,
    member: &Member,
    entries: &[LoadedPolicy],
    flags: &[String],
    args: &Args,
) -> Result<Vec<Section>> {
    let filters = args.filters.clone().into();
    let unmatched = typos::unmatched_names(&args.scope.chosen(), &filters, access).await;
    unmatched.iter().for_each(|warning| terminal::warn(member.prefix() + warning));
    let view = filters::shared_view(access, &[filters])?;

    let scope = match (args.scope.chosen(), &access.default_namespace) {
        // The one command that is offered must suit each context's namespace.
        (Scope::Default, _) if member.context.is_some() => Vec::new(),
        (Scope::Named(name), _) => vec!["-n".to_owned(), name],
        (Scope::Default, Some(name)) => vec!["-n".to_owned(), name.clone()],
        _ => vec!["-A".to_owned()],
    };
    let sections = entries.iter().cloned().filter_map(|entry| {
        // A rule knows its own default, which for a cluster-scoped type is no namespace.
        let has_own_default = entry.form == Form::Rule && args.scope.chosen() == Scope::Default;
        let takes_scope = entry.manifest.namespace != NamespaceUse::None && !has_own_default;
        let scope = scope.iter().filter(|_| takes_scope);
        let words = entry
            .manifest
            .scan
            .as_ref()?
            .arguments
            .iter()
            .chain(scope)
            .cloned()
            .chain(flags.iter().map(|flag| names::host_word(&entry.manifest, flag)))
            .collect();
        Some(section(entry, words, access, view.subscribe()))
    });
    Ok(futures::future::try_join_all(sections).await?.into_iter().flatten().collect())
}

/// One section for each policy.
fn across_clusters(found: Vec<(Arc<Member>, Section)>) -> Vec<Section> {
    let mut policies: Vec<(Section, Vec<Share>)> = Vec::new();
    for (member, mut section) in found {
        let (record, report) = (Some(section.run.clone()), std::mem::take(&mut section.report));
        let share = Share { member, record, report };
        match policies.iter_mut().find(|(it, _)| it.run.policy.name == section.run.policy.name) {
            Some((whole, shares)) => {
                whole.failed |= section.failed;
                shares.push(share);
            }
            None => policies.push((section, vec![share])),
        }
    }
    let merged = policies.into_iter().map(|(mut section, shares)| {
        section.run.clusters.clear();
        Section { report: group::merge(shares), ..section }
    });
    merged.collect()
}

/// What this scan does not look for.
fn omissions(entries: &[LoadedPolicy], in_one_namespace: bool) -> Vec<String> {
    let manifests = || entries.iter().map(|entry| &entry.manifest);
    let mut omitted = Vec::new();
    if in_one_namespace {
        omitted.push("other namespaces and cluster-scoped objects (`-A` scans those)".to_owned());
    }
    omitted.extend(manifests().filter_map(|manifest| {
        Some(format!("{} (see `{}`)", manifest.scan.as_ref()?.omits.as_ref()?, manifest.name))
    }));
    omitted.push("whether workloads and custom resources are still wanted".to_owned());
    let others = entries.iter().filter(|it| it.manifest.scan.is_none() && it.form != Form::Where);
    let others: Vec<_> = others.map(|it| &*it.manifest.name).collect();
    omitted.push(format!("the policies {}", others.join(", ")));
    omitted
}

/// Judges exactly the command that the section will offer. A rule that does not apply has none.
async fn section(
    entry: LoadedPolicy,
    words: Vec<String>,
    access: &ClusterAccess,
    view: Subscription,
) -> Result<Option<Section>> {
    let (name, summary) = (entry.manifest.name.clone(), entry.manifest.summary.clone());
    let is_optional = entry.manifest.scan.as_ref().is_some_and(|scan| scan.optional);
    let diagnoses = entry.manifest.diagnoses;
    let quoted = words.iter().map(|word| {
        if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
    });
    let command =
        format!("{NAME} {name} {}", quoted.collect::<Vec<_>>().join(" ")).trim_end().to_owned();
    let is_rule = entry.form == Form::Rule;
    let judged = match Invocation::parse(entry.into(), &words) {
        Ok((invocation, _)) => match plan(invocation, access, view).await {
            Err(error) if error.is::<OutOfScope>() => return Ok(None),
            Err(error) if error.is::<Usage>() && !is_rule => return Err(error),
            judged => judged,
        },
        Err(error) => Err(error),
    };
    // One policy that cannot start does not hide what the others find.
    let (run, mut report) = judged.unwrap_or_else(|error| {
        let report = Report { remarks: vec![Remark::error(error.into())], ..Report::default() };
        (access.record(PolicyRecord { name, ..PolicyRecord::default() }), report)
    });
    let failed = report.exit_code() != 0;
    for remark in report.remarks.iter_mut().filter(|_| is_optional) {
        if let Remark::Error(problem) = remark {
            *remark = Remark::Warning(problem.failure.message.clone());
        }
    }
    Ok(Some(Section { run, summary, command, diagnoses, failed, report }))
}

async fn plan(
    invocation: Invocation,
    access: &ClusterAccess,
    view: Subscription,
) -> Result<(RunRecord, Report)> {
    Ok(Run::new(invocation.compile(access).await?, access, Some(view))
        .await?
        .plan(&mut Silent)
        .await)
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:/=@".contains(c))
}

fn repeated_flags(matches: &ArgMatches) -> Vec<String> {
    let command = Args::augment_args(Command::new("scan"));
    let mut words = Vec::new();
    for flag in command.get_arguments() {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if matches.value_source(id) == Some(ValueSource::CommandLine) && !NOT_REPEATED.contains(&id)
        {
            let values = matches.get_raw(id).into_iter().flatten();
            let takes_values = flag.get_action().takes_values();
            words.extend(values.map(|value| {
                if takes_values {
                    format!("--{long}={}", value.display())
                } else {
                    format!("--{long}")
                }
            }));
        }
    }
    words
}
