//! A policy's parameters as real flags.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, value_parser};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use serde_json::Value;

use super::flags::RunFlags;
use super::{NAME, names};
use crate::catalog::{Form, LoadedPolicy};
use crate::policy::Manifest;
use crate::policy::manifest::{ANY, Grant, NamespaceUse, Parameter, ParameterKind};
use crate::report::terminal::{safe, safe_lines};
use crate::rule::adhoc;
use crate::support::duration;
use crate::support::failure::Failure;

/// The flags that only a policy which deletes can honour.
const DELETE_FILTERS: [&str; 8] = [
    "hold_disks",
    "selector",
    "include",
    "include_namespace",
    "exclude",
    "exclude_namespace",
    "older_than",
    "notice",
];

/// The whole command of a run. Flags that mean nothing to this policy are hidden.
pub fn command(policy: &LoadedPolicy) -> Command {
    let (manifest, name) = (&policy.manifest, names::of_policy(policy));
    let own =
        manifest.parameters.iter().map(|parameter| argument(parameter).help_heading("Arguments"));
    let mut command = RunFlags::augment_args(Command::new(name.clone()).args(own))
        .bin_name(format!("{NAME} {name}"))
        .about(safe(&manifest.summary).into_owned())
        .long_about(safe_lines(format!("{}\n\n{}", manifest.summary, manifest.help).trim()));

    let mut hidden = Vec::new();
    match manifest.namespace {
        NamespaceUse::None => hidden.extend(["namespace", "all_namespaces"]),
        NamespaceUse::One => hidden.push("all_namespaces"),
        NamespaceUse::OneOrAll => {
            command = command.mut_arg("namespace", |flag| flag.help("The namespace [default: all]"))
        }
        NamespaceUse::Targets => {}
    }
    hidden.extend(DELETE_FILTERS.iter().filter(|_| !manifest.deletes()));
    hidden.extend(manifest.roles.is_empty().then_some("bind"));
    let roles = manifest.roles.iter().map(|role| {
        format!(
            "{}=CONTEXT: {}",
            if role.name == ANY { "NAME" } else { &role.name },
            safe(&role.help)
        )
    });
    command = command.mut_arg("bind", |flag| flag.help(roles.collect::<Vec<_>>().join("; ")));
    if let Some(seconds) = manifest.older_than_seconds {
        let default = duration::exact(Duration::from_secs(seconds.into()));
        command = command.mut_arg("older_than", |flag| {
            flag.help(format!("Delete only objects at least this old [default: {default}]"))
        });
    }
    if let Some(seconds) = manifest.hold_disks_seconds {
        let default = duration::exact(Duration::from_secs(seconds.into()));
        command = command.mut_arg("hold_disks", |flag| {
            let help = flag.get_help().cloned().unwrap_or_default();
            flag.help(format!("{help} [default: {default}]"))
        });
    }
    hidden.into_iter().fold(command, |command, id| command.mut_arg(id, |flag| flag.hide(true)))
}

/// The arguments that the user gave, as JSON.
pub fn given(policy: &LoadedPolicy, matches: &ArgMatches) -> Result<BTreeMap<String, Value>> {
    let mut given = BTreeMap::new();
    for parameter in policy.manifest.parameters.iter().filter(|it| is_given(matches, &id(it))) {
        let words = matches.get_raw(&id(parameter)).into_iter().flatten();
        let words: Vec<_> = words.map(|word| word.display().to_string()).collect();
        read(policy, parameter, &words, &mut given)?;
    }
    Ok(given)
}

/// Adds one argument to those that are given. The targets of `where` may end in its expression.
pub fn read(
    policy: &LoadedPolicy,
    parameter: &Parameter,
    words: &[String],
    given: &mut BTreeMap<String, Value>,
) -> Result<()> {
    let mut add = |name: &str, value: Value| {
        ensure!(given.insert(name.to_owned(), value).is_none(), "the {name} is given twice");
        Ok(())
    };
    if policy.form != Form::Where || parameter.name != adhoc::TARGETS {
        return add(&parameter.name, parameter.read(words)?);
    }
    let (targets, expression) = adhoc::split(words)?;
    add(adhoc::TARGETS, targets.into())?;
    expression.map_or(Ok(()), |it| add(adhoc::EXPRESSION, it.into()))
}

pub fn is_given(matches: &ArgMatches, id: &str) -> bool {
    matches.value_source(id) == Some(ValueSource::CommandLine)
}

/// If the user meant the policy's parameter, the policy would judge by its default instead.
pub fn refuse_doubtful_flag(manifest: &Manifest, matches: &ArgMatches) -> Result<()> {
    for parameter @ Parameter { name, .. } in manifest.parameters.iter().filter(|it| !it.positional)
    {
        let flag = name.replace('-', "_");
        if matches.try_contains_id(&flag).is_ok()
            && names::is_host_flag(name)
            && is_given(matches, &flag)
            && !is_given(matches, &id(parameter))
        {
            let failure = Failure::new(format!(
                "`--{name}` is the host's flag, and a parameter of {} too",
                manifest.name
            ));
            bail!(failure.hint(format!(
                "write `--{}` for the parameter; to use the flag, give both",
                id(parameter)
            )));
        }
    }
    Ok(())
}

/// Of a positional list of types, what the words after the first name.
pub fn further_types(
    LoadedPolicy { manifest, form, .. }: &LoadedPolicy,
    matches: &ArgMatches,
) -> Vec<String> {
    let names_types = |parameter: &&Parameter| {
        let narrows = |grant: &Grant| grant.narrowed_by.as_ref() == Some(&parameter.name);
        let is_open_list = parameter.kind == ParameterKind::List && parameter.choices.is_empty();
        parameter.positional && is_open_list && manifest.grants.iter().any(narrows)
    };
    let lists = manifest.parameters.iter().filter(names_types).filter(|_| *form != Form::Where);
    let words =
        lists.flat_map(|it| matches.get_many::<String>(&id(it)).into_iter().flatten().skip(1));
    let items = words.flat_map(|word| word.split(',')).map(str::trim);
    items.filter(|item| !item.is_empty() && !item.starts_with('@')).map(str::to_owned).collect()
}

/// In `--exclude a b`, the `b` would be taken for one more target.
pub fn refuse_stray_word(
    LoadedPolicy { manifest, form, .. }: &LoadedPolicy,
    matches: &ArgMatches,
) -> Result<()> {
    let mut flag_before = HashMap::new();
    for flag in ["exclude", "exclude_namespace", "include", "include_namespace"] {
        flag_before.extend(matches.indices_of(flag).into_iter().flatten().map(|at| (at + 1, flag)));
    }
    let list =
        manifest.parameters.iter().find(|it| it.positional && it.kind == ParameterKind::List);
    let words = list
        .map(id)
        .and_then(|id| Some(matches.get_many::<String>(&id)?.zip(matches.indices_of(&id)?)));
    for (word, at) in words.into_iter().flatten().skip(1) {
        if let Some(flag) = flag_before.get(&at)
            && (*form != Form::Where || adhoc::is_object(word))
        {
            let flag = flag.replace('_', "-");
            let failure =
                Failure::new(format!("`{word}` could be a target, or belong to `--{flag}`"));
            bail!(
                failure
                    .hint("join a flag's values with commas, and put targets before flags")
                    .usage()
            );
        }
    }
    Ok(())
}

/// Keeps the ids of a policy's parameters apart from the host's own.
fn id(parameter: &Parameter) -> String {
    format!("{}{}", names::PREFIX, parameter.name)
}

fn argument(parameter: &Parameter) -> Arg {
    let Parameter { name, kind, choices, .. } = parameter;
    let value_name = parameter
        .value_name
        .as_deref()
        .map_or_else(|| name.to_uppercase(), |it| safe(it).into_owned());
    let choices: Vec<_> = choices.iter().map(|choice| safe(choice).into_owned()).collect();
    let flag = Arg::new(id(parameter))
        .help(help(parameter))
        .required(parameter.required)
        .value_name(value_name);
    let flag = if parameter.positional { flag } else { flag.long(names::of_parameter(name)) };
    match kind {
        ParameterKind::Bool => flag.action(ArgAction::SetTrue).value_name(None),
        // Its choices are checked once any `@FILE` has been read.
        ParameterKind::List => {
            let candidates = ArgValueCandidates::new(move || {
                choices.iter().map(CompletionCandidate::new).collect()
            });
            flag.action(ArgAction::Append).add(candidates)
        }
        ParameterKind::String if !choices.is_empty() => {
            flag.value_parser(PossibleValuesParser::new(choices))
        }
        ParameterKind::Integer => {
            flag.allow_negative_numbers(true).value_parser(value_parser!(i64))
        }
        ParameterKind::Duration => flag.value_parser(duration::parse),
        ParameterKind::String => flag,
    }
}

fn help(Parameter { help, kind, default, choices, .. }: &Parameter) -> String {
    let default = match (kind, default) {
        (ParameterKind::Bool, _) | (_, Value::Null) => None,
        (ParameterKind::Duration, seconds) => {
            seconds.as_f64().map(|seconds| duration::exact(Duration::from_secs_f64(seconds)))
        }
        (_, Value::Array(items)) => {
            Some(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
        }
        (_, value) => Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
    };
    let default = default.map(|default| format!(" [default: {default}]")).unwrap_or_default();
    let listed = *kind == ParameterKind::List && !choices.is_empty();
    let choices = if listed { format!(" [any of: {}]", choices.join(", ")) } else { String::new() };
    safe(&format!("{help}{default}{choices}")).into_owned()
}
