//! From a command line to the request for one policy.

use anyhow::{Result, bail};
use clap::ArgMatches;
use clap::FromArgMatches;

use super::flags::RunFlags;
use super::help;
use super::parameters;
use crate::catalog::{Form, LoadedPolicy};
use crate::policy::{Arguments, Manifest};
use crate::rule::adhoc;
use crate::run::{PolicyRequest, check_filters};
use crate::support::failure::Failure;

/// Reads the words after the policy's name.
pub fn parse(policy: LoadedPolicy, words: &[String]) -> Result<(PolicyRequest, RunFlags)> {
    let mut command = parameters::command(&policy).no_binary_name(true);
    if help::is_asked_for(words) {
        command = help::without_rare_flags(command);
    }
    if policy.form == Form::Where {
        command = command.override_usage(adhoc::USAGE);
    }
    from_matches(policy, &command.try_get_matches_from(words)?)
}

pub fn from_matches(
    policy: LoadedPolicy,
    matches: &ArgMatches,
) -> Result<(PolicyRequest, RunFlags)> {
    let flags = RunFlags::from_arg_matches(matches)?;
    let read = || {
        parameters::refuse_stray_word(&policy, matches)?;
        parameters::refuse_doubtful_flag(&policy.manifest, matches)?;
        let arguments = Arguments::new(&policy.manifest, parameters::given(&policy, matches)?)?;
        let further_types = parameters::further_types(&policy, matches);
        let filters = check_filters(flags.filters.clone())?;
        let request = PolicyRequest {
            further_types,
            ..PolicyRequest::new(policy, arguments, flags.scope.chosen(), filters)
        };
        request.check_flags()?;
        anyhow::Ok(request)
    };
    Ok((read().map_err(|error| Failure::from(error).usage())?, flags))
}

/// Each role that is given must be some policy's, and each policy must get those that it needs.
/// `example` says how a role would be given.
pub fn check_roles(
    requests: &[PolicyRequest],
    given: &[String],
    example: impl Fn(&str) -> String,
) -> Result<()> {
    let manifests = || requests.iter().map(|it| &it.policy.manifest);
    if let Some(role) = given.iter().find(|role| !manifests().any(|it| it.has_role(role))) {
        let [PolicyRequest { policy, .. }] = requests else {
            bail!(Failure::new(format!("no policy of the file has a role `{role}`")).usage());
        };
        let name = &policy.manifest.name;
        let hint = format!("`kubectl cleanup policy show {name}` lists its roles");
        bail!(Failure::new(format!("{name} has no role `{role}`")).hint(hint).usage());
    }
    for Manifest { name, roles, .. } in manifests() {
        if let Some(role) = roles.iter().find(|role| role.required && !given.contains(&role.name)) {
            let failure = Failure::new(format!(
                "{name} needs a cluster for the role `{}`: {}",
                role.name, role.help
            ));
            bail!(failure.hint(format!("pass `{}`", example(&role.name))).usage());
        }
    }
    Ok(())
}
