//! `kubectl cleanup scan`.

use anyhow::Result;
use clap::ArgMatches;

use super::flags::{ClusterFlags, ContextsFlag, FileFlags, OutputFlags, ScopeFlags};
use super::parameters::is_given;
use super::{NAME, contexts, load, names, request};
use crate::catalog::{Form, LoadedPolicy};
use crate::engine::{Level, Remark, Report};
use crate::policy::Manifest;
use crate::policy::manifest::NamespaceUse;
use crate::record::{FilterRecord, Member, RunRecord, new_run_id};
use crate::report::scan::{Section, print};
use crate::report::{Silent, terminal, with_spinner};
use crate::rule::OutOfScope;
use crate::run::{ClusterAccess, ClusterRun, ClusterSet, PolicyRequest, Run, Scope, check_filters};
use crate::support::failure::{Failure, Usage};

/// Flags that are no part of the command which would clean: how to print, what to judge instead
/// of a cluster, and what must not be shown.
const NOT_REPEATED: [&str; 11] = [
    "local_evidence",
    "tree",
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
    /// Look for references in the one namespace only [default: if your rights end there]
    #[arg(long, conflicts_with = "all_namespaces")]
    local_evidence: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    filters: FilterRecord,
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
    check_filters(args.filters.clone()).map_err(Failure::usage)?;
    let (policies, record) = (load::all(), RunRecord::begun(new_run_id()));
    let clusters = contexts::open(&record.run, &args.contexts, &args.clusters, &args.files).await?;
    let (scope, flags) = (scope_words(&args.scope, &clusters), repeated_flags(matches));

    // Each policy is judged on exactly the command that its section will offer.
    let (mut sections, mut requests) = (Vec::new(), Vec::new());
    let is_local = args.local_evidence || is_a_tenant(&args.scope, &clusters).await;
    let mut omitted = Vec::new();
    for policy in policies.iter().filter(|it| it.manifest.scan.is_some()) {
        let (label, is_default) = (names::of_policy(policy), args.scope.chosen() == Scope::Default);
        let Some(confinement) = confinement(&policy.manifest, is_local) else {
            omitted.push(format!("{label}, which needs rights beyond the namespace"));
            continue;
        };
        let words = [own_words(policy, is_default, &scope), confinement, flags.clone()].concat();
        let mut section =
            Section::new(&label, &policy.manifest, command_line(&label, &words), &record);
        match request::parse(policy.clone(), &words) {
            Ok((request, _)) => requests.push(PolicyRequest { label: Some(label), ..request }),
            Err(error) => section.report.remarks.push(Remark::error(error.into())),
        }
        sections.push(section);
    }
    let prepare = async |access| prepare(access, &requests).await;
    let scan = async {
        anyhow::Ok(Run::new(record, clusters.prepare(&prepare).await?).plan(&mut Silent).await)
    };
    let report = with_spinner("scanning", scan).await?;
    sections.retain_mut(|section| section.take_share(&report));

    omitted.extend(tell_of_clusters(&report));
    let is_live = args.files.filename.is_empty();
    let in_one_namespace = args.scope.namespace.is_some() || is_live && !args.scope.all_namespaces;
    omitted.extend(omissions(&policies, in_one_namespace));
    print(&sections, &omitted, args.output.format.output, args.output.show_kept)?;
    if report.exit_code() != 0 || sections.iter().any(Section::has_failed) {
        terminal::warn("some things could not be checked");
        return Ok(1);
    }
    let has_findings = sections.iter().any(|section| section.found() > 0);
    Ok(if args.fail_on_findings && has_findings { 3 } else { 0 })
}

/// Whether the user scans one namespace, and may not list ConfigMaps in all.
async fn is_a_tenant(scope: &ScopeFlags, clusters: &ClusterSet<'_, ClusterAccess>) -> bool {
    match clusters {
        ClusterSet::One(access) if !scope.all_namespaces => access.ends_at_a_namespace().await,
        _ => false,
    }
}

/// The arguments that keep a policy within one namespace. `None` if it judges objects of none.
pub(super) fn confinement(manifest: &Manifest, is_local: bool) -> Option<Vec<String>> {
    let has_flag = manifest.parameters.iter().any(|it| it.name == "local-evidence");
    let flag = (is_local && has_flag).then(|| "--local-evidence".to_owned());
    (!is_local || manifest.namespace != NamespaceUse::OneOrAll).then(|| Vec::from_iter(flag))
}

/// A rule that does not apply here is left out. A mistake in the flags is one for all policies.
async fn prepare(access: ClusterAccess, requests: &[PolicyRequest]) -> Result<ClusterRun> {
    let mut jobs = Vec::new();
    for (request, job) in ClusterRun::prepare_each(&access, requests).await {
        match job {
            Err(error) if error.is::<OutOfScope>() => {}
            Err(error) if error.is::<Usage>() && request.policy.form != Form::Rule => {
                return Err(error);
            }
            job => jobs.push((request, job)),
        }
    }
    ClusterRun::new(access, jobs)
}

/// Shows the remarks that are about no one policy, and names the contexts that were not reached.
fn tell_of_clusters(report: &Report) -> Vec<String> {
    let mut unreached = Vec::new();
    for remark in &report.remarks {
        match (remark.member.as_deref().unwrap_or(Member::NONE), remark.level) {
            (Member { policy: Some(_), .. }, _) => {}
            (Member { context: Some(context), .. }, Level::Error) => {
                terminal::complain(
                    &remark.failure.clone().during(format!("cannot scan {context}")),
                );
                unreached.push(format!("the context {context}"));
            }
            _ => terminal::warn(remark),
        }
    }
    unreached
}

fn scope_words(flags: &ScopeFlags, clusters: &ClusterSet<ClusterAccess>) -> Vec<String> {
    match (flags.chosen(), clusters) {
        (Scope::Named(name), _) => vec!["-n".to_owned(), name],
        // The one command that is offered must suit each context's namespace.
        (Scope::Default, ClusterSet::Several(_)) => Vec::new(),
        (Scope::Default, ClusterSet::One(ClusterAccess { default_namespace: Some(name), .. })) => {
            vec!["-n".to_owned(), name.clone()]
        }
        _ => vec!["-A".to_owned()],
    }
}

/// The arguments that the policy asks to be scanned with, and the scope if it takes one.
pub(super) fn own_words(
    LoadedPolicy { manifest, form, .. }: &LoadedPolicy,
    is_default_scope: bool,
    scope: &[String],
) -> Vec<String> {
    // A rule knows its own default, which for a cluster-scoped type is no namespace.
    let has_own_default = *form == Form::Rule && is_default_scope;
    let takes_scope = manifest.namespace != NamespaceUse::None && !has_own_default;
    let arguments = manifest.scan.iter().flat_map(|scan| &scan.arguments).map(|word| {
        let (flag, value) = word.split_at(word.find('=').unwrap_or(word.len()));
        let parameter =
            manifest.parameters.iter().find(|it| flag.strip_prefix("--") == Some(&it.name));
        parameter.map_or(word.clone(), |it| format!("--{}{value}", names::of_parameter(&it.name)))
    });
    arguments.chain(scope.iter().filter(|_| takes_scope).cloned()).collect()
}

fn command_line(name: &str, words: &[String]) -> String {
    let quoted = words.iter().map(|word| {
        if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
    });
    Vec::from_iter([NAME.into(), name.into()].into_iter().chain(quoted)).join(" ")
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
    let others = entries
        .iter()
        .filter(|it| it.manifest.scan.is_none() && !matches!(it.form, Form::Where | Form::Delete));
    let others: Vec<_> = others.map(|it| &*it.manifest.name).collect();
    omitted.push(format!("the policies {}", others.join(", ")));
    omitted
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:/=@".contains(c))
}

fn repeated_flags(matches: &ArgMatches) -> Vec<String> {
    let mut words = Vec::new();
    for flag in names::flags_of::<Args>() {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if is_given(matches, id) && !NOT_REPEATED.contains(&id) {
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
