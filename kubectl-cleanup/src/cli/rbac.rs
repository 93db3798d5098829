//! `kubectl cleanup policy rbac`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use serde_json::Value;

use super::flags::RunFlags;
use super::run_file::{self, RunFile};
use super::{NAME, connect, load, parameters, request};
use crate::catalog::FileKind;
use crate::model::{Cluster, Discovery, MAIN};
use crate::policy::Manifest;
use crate::policy::manifest::NamespaceUse;
use crate::policy::rbac::{Needs, confine};
use crate::record::new_run_id;
use crate::report::{policies, terminal};
use crate::run::PolicyRequest;
use crate::support::failure::Failure;

/// Adds this command's own flags, but for any whose name a policy's parameter has.
pub fn with_flags(command: Command) -> Command {
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).help_heading("Roles")
    };
    let flags = [
        flag("read-only", "Only what a dry run needs").action(ArgAction::SetTrue),
        flag("service-account", "Also bind the roles to this account")
            .value_name("NAMESPACE:NAME")
            .value_parser(account),
        flag("name", "The name of the roles and bindings [default: kubectl-cleanup-POLICY]")
            .value_name("NAME"),
        flag("role", "For the cluster of this role instead of the main one").value_name("ROLE"),
    ];
    let free: Vec<_> = flags
        .into_iter()
        .filter(|flag| command.get_arguments().all(|taken| taken.get_long() != flag.get_long()))
        .collect();
    command.args(free)
}

pub async fn run(words: &[String]) -> Result<()> {
    let Some((name, words)) = super::take_name(words) else {
        let policy = Arg::new("POLICY")
            .required(true)
            .help("A run file, or a policy followed by the arguments of its run");
        let command = Command::new("rbac")
            .bin_name(format!("{NAME} policy rbac"))
            .about("Print the smallest RBAC roles that a run needs");
        return Ok(with_flags(command.arg(policy))
            .no_binary_name(true)
            .try_get_matches_from(words)
            .map(drop)?);
    };
    let named = |command| with_flags(command).bin_name(format!("{NAME} policy rbac {name}"));
    let is_run_file = name == "-"
        || (load::is_path(&name) && FileKind::at(Path::new(&name)) == Some(FileKind::RunFile));
    let (requests, flags, matches, default_name) = if is_run_file {
        let file = RunFile::load(Path::new(&name)).await?;
        let command =
            RunFlags::augment_args(Command::new("rbac")).mut_args(run_file::hide_if_for_an_entry);
        let matches = named(command).no_binary_name(true).try_get_matches_from(words)?;
        let flags = file.complete(RunFlags::from_arg_matches(&matches)?, &matches)?;
        (file.requests, flags, matches, "run".into())
    } else {
        let policy = load::find(&name).await?;
        let matches =
            named(parameters::command(&policy)).no_binary_name(true).try_get_matches_from(words)?;
        let name = policy.manifest.name.clone();
        let (request, flags) = request::from_matches(policy, &matches)?;
        (vec![request], flags, matches, name)
    };
    if !flags.contexts.contexts.is_empty() {
        bail!(Failure::new("roles are for one cluster").hint("pass `--context`").usage());
    }
    let role = matches.try_get_one::<String>("role").ok().flatten().map_or(MAIN, String::as_str);
    let acts_there = |it: &&PolicyRequest| role == MAIN || it.policy.manifest.has_role(role);
    let requests: Vec<_> = requests.iter().filter(acts_there).collect();
    if requests.is_empty() {
        bail!(Failure::new(format!("{name} has no role `{role}`")).usage());
    }

    // A cluster is asked only where its namespace or its types could narrow the roles.
    let narrows = requests.iter().map(|it| &it.policy.manifest).any(|manifest| {
        manifest.namespace != NamespaceUse::None
            || manifest.grants.iter().any(|grant| grant.narrowed_by.is_some())
    });
    let opened = if narrows {
        Some(connect::open(&new_run_id(), &flags.clusters, &flags.files).await)
    } else {
        None
    };
    let access = match flags.clusters.connection.context() {
        Some(_) => opened.transpose()?,
        None => opened.and_then(Result::ok),
    };
    let mut types = Discovery::well_known();
    if let Some(access) = &access {
        match access.source.discover(&Cluster::default()).await {
            Ok(served) => types.types.splice(..0, served.types).for_each(drop),
            Err(error) => terminal::warn(format!(
                "{}; types that are not well known are allowed in every namespace",
                error.failure
            )),
        }
    }
    let of_context =
        access.as_ref().and_then(|it| it.default_namespace.as_deref()).or(Some("default"));
    let default_name = format!("kubectl-cleanup-{default_name}");
    let name = matches.try_get_one::<String>("name").ok().flatten().unwrap_or(&default_name);
    let read_only = matches.try_get_one("read-only").ok().flatten() == Some(&true)
        || flags.action.dry_run() == Some(super::flags::DryRun::Client);
    let account = matches.try_get_one::<(String, String)>("service-account").ok().flatten();
    let (mut objects, mut namespaces) = (Vec::new(), BTreeSet::new());
    for request in requests {
        let (manifest, namespace) = reach(request, &types, of_context)?;
        let needs = Needs {
            name,
            manifest: &manifest,
            arguments: &request.arguments.resolve()?,
            namespace: namespace.as_deref(),
            role,
            read_only,
            filters: &request.filters,
            events: flags.action.events,
            types: &types,
        };
        objects.extend(needs.objects(account.map(|(namespace, name)| (&**namespace, &**name)))?);
        namespaces.insert(namespace);
    }
    if let (Some(access), [Some(namespace)]) = (&access, &Vec::from_iter(namespaces)[..])
        && let Some((clusters, _)) = access.live.as_ref().filter(|_| role == MAIN)
        && access.ends_at_a_namespace().await
        && let Some(held) = clusters.own_rules(namespace).await
    {
        let lacking;
        (objects, lacking) = confine(&objects, namespace, &held, &types);
        terminal::inform(format!(
            "your rights end at the namespace, so this is a Role in {namespace} alone"
        ));
        if !lacking.is_empty() {
            terminal::warn(format!(
                "you cannot grant all that it may need on {}",
                Vec::from_iter(lacking).join(", ")
            ));
        }
    }
    policies::print_manifests(&unite(objects))
}

/// A policy's manifest with the grants that it comes to here, and its namespace.
fn reach(
    request: &PolicyRequest,
    types: &Discovery,
    of_context: Option<&str>,
) -> Result<(Manifest, Option<String>)> {
    let mut manifest = request.policy.manifest.clone();
    let mut namespace = request.scope.namespace(&manifest, of_context);
    if let Some(rule) = request.rule()? {
        let reach = rule.resolve(types, request.scope.for_rule(of_context))?;
        if let Some(unknown) = reach.unplaced() {
            let failure = Failure::new(format!("no type is called `{unknown}`"));
            bail!(failure.hint("write it in full, as in `deployments.apps`").usage());
        }
        if reach.has_cluster_scoped_targets() {
            manifest.namespace = NamespaceUse::OneOrAll;
        }
        (manifest.grants, namespace) = (reach.grants(), reach.namespace);
    }
    Ok((manifest, namespace))
}

/// Of several policies' roles and bindings, one of each kind for each namespace.
fn unite(objects: Vec<Value>) -> Vec<Value> {
    let mut united: Vec<Value> = Vec::new();
    for object in objects {
        let is_alike =
            |it: &&mut Value| ["kind", "metadata"].iter().all(|key| it[key] == object[key]);
        let Some(known) = united.iter_mut().find(is_alike) else {
            united.push(object);
            continue;
        };
        if let Some(Value::Array(rules)) = known.get_mut("rules") {
            let more = object["rules"].as_array().into_iter().flatten();
            rules.extend(Vec::from_iter(more.filter(|it| !rules.contains(it)).cloned()));
        }
    }
    united
}

fn account(text: &str) -> Result<(String, String)> {
    let parts =
        text.split_once(':').filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty());
    parts
        .map(|(namespace, name)| (namespace.to_owned(), name.to_owned()))
        .context("expected NAMESPACE:NAME")
}
