//! From one entry of a run file, and the defaults, to the request that it stands for.

use clap::{Arg, ArgAction};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use serde_json::{Value, json};

use super::run_wide;
use super::syntax::{Setting, WrittenPolicy};
use crate::catalog;
use crate::catalog::LoadedPolicy;
use crate::cli::flags::ScopeFlags;
use crate::cli::{load, names, parameters, values};
use crate::policy::manifest::{NamespaceUse, Parameter, ParameterKind, check_word};
use crate::policy::{Arguments, Manifest};
use crate::record::FilterRecord;
use crate::rule::adhoc;
use crate::run::{PolicyRequest, Scope, check_filters};
use crate::support::failure::Failure;
use crate::support::suggestion::suggestion;

/// The host's flags that an entry may have as keys.
pub static FLAGS: LazyLock<Vec<Arg>> =
    LazyLock::new(|| [names::flags_of::<ScopeFlags>(), names::flags_of::<FilterRecord>()].concat());

/// An entry's own value replaces a default, but for these, where that would lift a restriction.
const CUMULATIVE: [&str; 3] = ["exclude", "exclude-namespace", "selector"];
/// With these, `where` needs no expression.
const PICKING: [&str; 2] = ["selector", "include"];

/// What a key of an entry sets.
#[derive(Clone, Copy)]
enum Key<'a> {
    Parameter(&'a Parameter),
    Filter(&'a Arg),
    Namespace,
    AllNamespaces,
    Name,
    After,
}

/// A request while its settings are read.
struct Draft<'a> {
    request: PolicyRequest,
    arguments: BTreeMap<String, Value>,
    folder: &'a Path,
    earlier: &'a [PolicyRequest],
}

pub async fn request(
    WrittenPolicy { reference, settings }: WrittenPolicy,
    defaults: &[Setting],
    folder: &Path,
    earlier: &[PolicyRequest],
) -> Result<PolicyRequest, Failure> {
    let policy =
        find_policy(reference.one()?, folder).await.map_err(|error| reference.blame(error))?;
    let manifest = &policy.manifest;
    let own = settings.iter().map(|it| Ok((it, own_key(it, manifest)?)));
    let own: Vec<_> = own.collect::<Result<_, Failure>>()?;
    let defaults = defaults.iter().map(|it| Ok((it, default_key(it, manifest, &reference)?)));
    let mut defaults: Vec<_> = defaults.collect::<Result<_, Failure>>()?;
    // To a policy that has no such choice, all namespaces is no restriction to honour.
    let has_choice = matches!(manifest.namespace, NamespaceUse::Targets | NamespaceUse::OneOrAll);
    defaults.retain(|(_, key)| has_choice || !matches!(key, Key::AllNamespaces));
    defaults
        .retain(|(_, default)| !own.iter().any(|(setting, key)| key.replaces(*default, setting)));

    let request = PolicyRequest::new(
        policy.clone(),
        Arguments::default(),
        Scope::Default,
        FilterRecord::default(),
    );
    let mut draft = Draft { request, arguments: BTreeMap::new(), folder, earlier };
    for (setting, key) in &defaults {
        draft.set(*key, setting)?;
        let unsuited = format!("this default does not suit the policy at {}", reference.place);
        draft.request.check_flags().map_err(|why| setting.blame(why.during(unsuited)))?;
    }
    draft.request.is_scope_inherited = matches!(draft.request.scope, Scope::Named(_));
    for (setting, key) in &own {
        draft.set(*key, setting)?;
        draft.request.check_flags().map_err(|why| setting.blame(why))?;
    }

    let Draft { mut request, arguments, .. } = draft;
    request.arguments =
        Arguments::new(manifest, arguments).map_err(|error| reference.blame(error))?;
    // A default narrows what `where` picks, and is not enough to pick with.
    let picks = own.iter().any(|(_, key)| key.is_filter_among(&PICKING));
    let culprit = settings.iter().find(|it| it.key == adhoc::EXPRESSION).or(settings.last());
    let rule = request.arguments.resolve().and_then(|it| policy.rule(&it, picks));
    rule.map_err(|error| culprit.unwrap_or(&reference).blame(error))?;
    request.label.get_or_insert_with(|| free_label(&manifest.name, earlier));
    Ok(request)
}

/// A file is stored, and must go on meaning the installed policy when a built-in one takes its name.
async fn find_policy(reference: &str, folder: &Path) -> Result<LoadedPolicy> {
    match catalog::installed(reference)? {
        Some(installed) => Ok(installed),
        None => load::find_from(folder, reference).await,
    }
}

/// The policy's name, or `NAME#2` if that is taken.
fn free_label(name: &str, earlier: &[PolicyRequest]) -> String {
    let mut labels = std::iter::once(name.to_owned()).chain((2..).map(|it| format!("{name}#{it}")));
    labels.find(|it| !has_label(earlier, it)).expect("there is no end to them")
}

fn has_label(requests: &[PolicyRequest], label: &str) -> bool {
    requests.iter().any(|it| it.label.as_deref() == Some(label))
}

/// A file is stored, so a parameter keeps its key when the host gains one of that name. The
/// host's is then written `host-KEY`.
fn own_key<'a>(setting: &Setting, manifest: &'a Manifest) -> Result<Key<'a>, Failure> {
    let key = &*setting.key;
    if let Some(known) = Key::of_policy(key, manifest).or(Key::of_host(key)) {
        return Ok(known);
    }
    Err(match key {
        _ if run_wide::KEYS.contains(&key) => setting
            .failure(format!("`{key}` holds for the whole run"))
            .hint("put it under `defaults`"),
        _ if names::is_host_flag(key) => not_from_a_file(setting),
        _ => setting
            .failure(format!("{} takes no `{key}`", manifest.name))
            .hint(hint_for(key, manifest)),
    })
}

/// A default is for all policies, so it must mean the same to each.
fn default_key<'a>(
    setting: &Setting,
    manifest: &'a Manifest,
    entry: &Setting,
) -> Result<Key<'a>, Failure> {
    let (key, name) = (&*setting.key, &manifest.name);
    let of_host = Key::of_host(key).filter(|it| !matches!(it, Key::Name | Key::After));
    match (of_host, Key::of_policy(key, manifest)) {
        (Some(_), Some(_)) => {
            let failure = setting.failure(format!("`{key}` is a parameter of {name} too"));
            Err(failure.hint(format!("write `host-{key}` for the flag, or move it to the entry")))
        }
        (Some(known), None) => Ok(known),
        (None, _) if names::is_host_flag(key) => Err(not_from_a_file(setting)),
        (None, Some(known)) => Ok(known),
        (None, None) if Key::of_host(key).is_some() => {
            Err(setting.failure(format!("`{key}` is for one entry, and cannot be a default")))
        }
        (None, None) => Err(setting
            .failure(format!("{name}, at {}, takes no `{key}`", entry.place))
            .hint(hint_for(key, manifest))),
    }
}

fn not_from_a_file(setting @ Setting { key, .. }: &Setting) -> Failure {
    let hint = format!(
        "approval, clusters, credentials and output are for whoever starts the run: pass `--{key}`"
    );
    setting.failure(format!("`{key}` cannot come from a file")).hint(hint)
}

fn hint_for(key: &str, manifest: &Manifest) -> String {
    let own: Vec<_> =
        manifest.parameters.iter().map(|it| &*it.name).chain(["name", "after"]).collect();
    let flags = FLAGS.iter().filter_map(Arg::get_long).chain(run_wide::KEYS);
    suggestion(key, flags.chain(own.clone()))
        .unwrap_or_else(|| format!("a key is a flag's long name, or one of {}", own.join(", ")))
}

impl<'a> Key<'a> {
    fn of_policy(key: &str, manifest: &'a Manifest) -> Option<Self> {
        manifest.parameters.iter().find(|it| it.name == key).map(Self::Parameter)
    }

    fn of_host(key: &str) -> Option<Self> {
        Some(match key.strip_prefix("host-").unwrap_or(key) {
            "namespace" => Self::Namespace,
            "all-namespaces" => Self::AllNamespaces,
            "name" => Self::Name,
            "after" => Self::After,
            key => Self::Filter(FLAGS.iter().find(|flag| flag.get_long() == Some(key))?),
        })
    }

    fn is_filter_among(self, keys: &[&str]) -> bool {
        matches!(self, Self::Filter(flag) if flag.get_long().is_some_and(|it| keys.contains(&it)))
    }

    /// `all-namespaces: false` does not take back a default `namespace`.
    fn replaces(self, default: Self, own: &Setting) -> bool {
        match (self, default) {
            (Self::Parameter(own), Self::Parameter(default)) => own.name == default.name,
            (Self::Filter(own), Self::Filter(default)) => {
                own == default && !self.is_filter_among(&CUMULATIVE)
            }
            (Self::AllNamespaces, Self::Namespace) => own.is_on() == Ok(true),
            (Self::Namespace | Self::AllNamespaces, Self::Namespace | Self::AllNamespaces) => true,
            _ => false,
        }
    }
}

impl Draft<'_> {
    fn set(&mut self, key: Key, setting: &Setting) -> Result<(), Failure> {
        match key {
            Key::Parameter(parameter) => self.set_parameter(parameter, setting)?,
            Key::Filter(flag) => self.set_filter(flag, setting)?,
            Key::Namespace => {
                self.set_scope(Scope::Named(setting.parse(values::namespace)?), setting)?
            }
            Key::AllNamespaces if setting.is_on()? => self.set_scope(Scope::All, setting)?,
            Key::AllNamespaces => {}
            Key::Name => {
                let name =
                    setting.parse(|name| check_word("name", name).map(|()| name.to_owned()))?;
                if has_label(self.earlier, &name) {
                    return Err(setting.failure(format!("an earlier entry is called `{name}` too")));
                }
                self.request.label = Some(name);
            }
            Key::After => {
                self.request.after = setting.items(self.folder);
                if let Some(unknown) =
                    self.request.after.iter().find(|it| !has_label(self.earlier, it))
                {
                    let labels = self.earlier.iter().filter_map(|it| it.label.as_deref());
                    let hint = suggestion(unknown, labels)
                        .unwrap_or("put that entry above this one".to_owned());
                    return Err(setting
                        .failure(format!("no earlier entry is called `{unknown}`"))
                        .hint(hint));
                }
            }
        }
        Ok(())
    }

    fn set_scope(&mut self, scope: Scope, setting: &Setting) -> Result<(), Failure> {
        match std::mem::replace(&mut self.request.scope, scope) {
            Scope::Default => Ok(()),
            _ => Err(setting.failure("`namespace` cannot be used with `all-namespaces`")),
        }
    }

    fn set_parameter(&mut self, parameter: &Parameter, setting: &Setting) -> Result<(), Failure> {
        let word = match parameter.kind {
            // In one word, no item can be taken for the expression of `where`.
            ParameterKind::List => setting.items(self.folder).join(","),
            ParameterKind::Bool if !setting.is_on()? => return Ok(()),
            _ => setting.one()?.to_owned(),
        };
        parameters::read(&self.request.policy, parameter, &[word], &mut self.arguments)
            .map_err(|error| setting.blame(error))
    }

    /// The filters are read from JSON, as those of a saved plan are.
    fn set_filter(&mut self, flag: &Arg, setting: &Setting) -> Result<(), Failure> {
        let mut filters = json!(self.request.filters);
        let field = &mut filters[camel_case(flag.get_id().as_str())];
        *field = match (flag.get_action(), field.take()) {
            (ArgAction::SetTrue, _) => setting.is_on()?.into(),
            (ArgAction::Append, Value::Array(earlier)) => earlier
                .into_iter()
                .chain(setting.items(self.folder).into_iter().map(Value::from))
                .collect(),
            (ArgAction::Append, _) => setting.items(self.folder).into(),
            (_, Value::String(earlier)) => format!("{earlier},{}", setting.one()?).into(),
            _ => setting.one()?.into(),
        };
        let filters =
            serde_json::from_value(filters).map_err(|error| setting.invalid(error.into()))?;
        self.request.filters = check_filters(filters).map_err(|why| setting.blame(why))?;
        Ok(())
    }
}

/// `olderThan`, of `older_than`.
fn camel_case(id: &str) -> String {
    let mut words = id.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |all, word| all + &word[..1].to_uppercase() + &word[1..])
}
