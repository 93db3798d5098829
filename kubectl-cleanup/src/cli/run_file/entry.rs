//! From one entry of a run file, and the defaults, to the invocation that it stands for.

use std::path::Path;

use anyhow::{Result, bail};
use clap::{Arg, Command};

use super::keys::{self, Reach};
use super::syntax::{Setting, WrittenPolicy};
use crate::cli::{Found, Invocation, found, parameters};
use crate::policy::manifest::NamespaceUse;
use crate::support::failure::Failure;

/// A policy's own value replaces a default, but for these, where that would lift a restriction.
const CUMULATIVE: [&str; 3] = ["exclude", "exclude_namespace", "selector"];
/// With these, `where` needs no expression.
const PICKING: [&str; 2] = ["selector", "include"];
/// Two ways to say one thing.
const SCOPE: [&str; 2] = ["namespace", "all_namespaces"];

/// A setting, and the flag that it stands for.
#[derive(Clone)]
struct Given {
    setting: Setting,
    flag: Arg,
}

pub async fn invocation(
    WrittenPolicy { reference, settings }: WrittenPolicy,
    defaults: &[Setting],
    folder: &Path,
) -> Result<Invocation> {
    let policy = found::find_from(folder, &reference.values[0]).await;
    let policy = policy.map_err(|error| Failure::from(error).during(&reference.place))?;
    let reader = Reader { command: command(&policy), policy, reference, folder };
    let own: Vec<_> = settings.into_iter().map(|it| reader.own(it)).collect::<Result<_>>()?;
    let defaults = defaults.iter().map(|it| reader.default(it.clone()));
    let mut all = defaults.collect::<Result<Vec<_>>>()?;
    // To a policy that has no such choice, all namespaces is no restriction to honour.
    let has_choice = matches!(
        reader.policy.entry.manifest.namespace,
        NamespaceUse::Targets | NamespaceUse::OneOrAll
    );
    all.retain(|it| has_choice || it.id() != "all_namespaces");
    all.retain(|default| {
        CUMULATIVE.contains(&default.id()) || !own.iter().any(|it| it.replaces(default))
    });
    let is_scope_inherited = all.iter().any(|it| it.id() == "namespace");
    let joined =
        |defaults: Vec<Given>| reader.read(&[&defaults[..], &own].concat(), defaults.len());
    let invocation = joined(all.clone())?;
    // A default narrows what `where` picks, and is not enough to pick with.
    if all.extract_if(.., |it| PICKING.contains(&it.id())).count() > 0 {
        joined(all)?;
    }
    Ok(Invocation { is_scope_inherited, ..invocation })
}

/// The policy's own command, in which a positional parameter has a name too.
fn command(policy: &Found) -> Command {
    let command = parameters::command(&policy.entry.manifest).no_binary_name(true);
    command.mut_args(|flag| match flag.get_long() {
        Some(_) => flag,
        None => {
            let name = flag.get_id().to_string();
            flag.long(name)
        }
    })
}

/// Beside a parameter of its name, a flag is written `host-NAME`.
fn host_flag(key: &str) -> Option<&'static Arg> {
    keys::host_flag(key.strip_prefix("host-").unwrap_or(key))
}

struct Reader<'a> {
    policy: Found,
    command: Command,
    reference: Setting,
    folder: &'a Path,
}

impl Reader<'_> {
    /// As on the command line, a parameter has the right to its name.
    fn own(&self, setting: Setting) -> Result<Given> {
        if let Some(flag) = self.parameter(&setting.key) {
            return Ok(Given { setting, flag });
        }
        let key = &setting.key;
        let Some(flag) = host_flag(key) else {
            let failure = setting.failure(format!("{} takes no `{key}`", self.name()));
            bail!(failure.hint(self.hint_for(key)));
        };
        match keys::reach(flag) {
            Reach::Policy => {
                Ok(Given { flag: self.flag(flag.get_id().as_str()).unwrap(), setting })
            }
            Reach::CommandLine => bail!(keys::not_from_a_file(&setting)),
            Reach::Run => {
                let failure = setting.failure(format!("`{key}` holds for the whole run"));
                bail!(failure.hint("put it under `defaults`"))
            }
        }
    }

    /// A default is for all policies, so it must mean the same to each.
    fn default(&self, setting: Setting) -> Result<Given> {
        let key = &setting.key;
        let of_host = host_flag(key).filter(|flag| keys::reach(flag) == Reach::Policy);
        let flag = match (of_host, self.parameter(key)) {
            (Some(_), Some(_)) => {
                let failure =
                    setting.failure(format!("`{key}` is a parameter of {} too", self.name()));
                bail!(
                    failure
                        .hint(format!("write `host-{key}` for the flag, or move it to the entry"))
                );
            }
            (Some(flag), None) => self.flag(flag.get_id().as_str()),
            (None, parameter) => parameter,
        };
        let Some(flag) = flag else {
            let (name, place) = (self.name(), &self.reference.place);
            let failure = setting.failure(format!("{name}, at {place}, takes no `{key}`"));
            bail!(failure.hint(self.hint_for(key)));
        };
        Ok(Given { setting, flag })
    }

    /// The first `inherited` settings are defaults.
    fn read(&self, all: &[Given], inherited: usize) -> Result<Invocation> {
        let failure = match self.parse(&self.command, &self.words(all)?) {
            Ok(invocation) => return Ok(invocation),
            Err(failure) => failure,
        };
        // The culprit is the setting with which this failure first appears.
        let mut lenient = self.policy.clone();
        lenient.entry.manifest.parameters.iter_mut().for_each(|it| it.required = false);
        let (command, reference) = (command(&lenient), self.reference.clone());
        let lenient = Reader { policy: lenient, command, reference, folder: self.folder };
        let fails_alike = |count: &usize| {
            let words = self.words(&all[..*count]).unwrap_or_default();
            lenient.parse(&lenient.command, &words).is_err_and(|it| it == failure)
        };
        bail!(match (0..=all.len()).find(fails_alike).and_then(|count| count.checked_sub(1)) {
            None => failure.during(&self.reference.place),
            Some(at) if at >= inherited => failure.during(&all[at].setting.place),
            Some(at) => failure.during(format!(
                "{}: this default does not suit the policy at {}",
                all[at].setting.place, self.reference.place
            )),
        })
    }

    fn words(&self, all: &[Given]) -> Result<Vec<String>> {
        let (selectors, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|it| it.id() == "selector");
        let mut words = Vec::new();
        for Given { setting, flag } in others {
            let mut setting = setting.clone();
            // In one word, no item of a list can be taken for the expression of `where`.
            if flag.get_id().as_str().starts_with(parameters::OWN) {
                setting.values = vec![setting.values.join(",")];
            }
            words.extend(keys::words(&setting, flag, self.folder)?);
        }
        if let Some(Given { setting, flag }) = selectors.last() {
            let terms = Vec::from_iter(selectors.iter().flat_map(|it| it.setting.values.clone()));
            let both = Setting { values: vec![terms.join(",")], ..setting.clone() };
            words.extend(keys::words(&both, flag, self.folder)?);
        }
        Ok(words)
    }

    fn parse(&self, command: &Command, words: &[String]) -> Result<Invocation, Failure> {
        let parse = || {
            let matches = command.clone().try_get_matches_from(words)?;
            let (invocation, _) = Invocation::from_matches(self.policy.clone(), &matches)?;
            invocation.wish().rule()?;
            // Here a list is written as one, so its items cannot be taken for names.
            anyhow::Ok(Invocation { further_types: Vec::new(), ..invocation })
        };
        parse().map_err(|error| {
            let Failure { message, hint } = keys::explain(error);
            Failure { message: message.replace(&format!("--{}", parameters::OWN), "--"), hint }
        })
    }

    fn name(&self) -> &str {
        &self.policy.entry.manifest.name
    }

    fn parameter(&self, name: &str) -> Option<Arg> {
        self.flag(&format!("{}{name}", parameters::OWN))
    }

    fn flag(&self, id: &str) -> Option<Arg> {
        self.command.get_arguments().find(|flag| flag.get_id() == id).cloned()
    }

    fn hint_for(&self, key: &str) -> String {
        let parameters = self.policy.entry.manifest.parameters.iter().map(|it| &*it.name);
        let parameters: Vec<_> = parameters.collect();
        let flags = keys::host_flags().iter().filter(|it| keys::reach(it) != Reach::CommandLine);
        let known: Vec<_> = flags.filter_map(Arg::get_long).chain(parameters.clone()).collect();
        match similar::get_close_matches(key, &known, 1, 0.7).pop() {
            Some(close) => format!("did you mean `{close}`?"),
            None if parameters.is_empty() => "a key is a flag's long name".to_owned(),
            None => format!("a key is a flag's long name, or one of {}", parameters.join(", ")),
        }
    }
}

impl Given {
    fn id(&self) -> &str {
        self.flag.get_id().as_str()
    }

    /// `all-namespaces: false` does not take back a default `namespace`.
    fn replaces(&self, default: &Self) -> bool {
        let is_scope = |it: &Self| SCOPE.contains(&it.id());
        let is_off = !self.flag.get_action().takes_values() && self.setting.values[0] == "false";
        self.id() == default.id() || (is_scope(self) && is_scope(default) && !is_off)
    }
}
