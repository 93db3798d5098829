//! A policy with its arguments and flags, read from a command line and checked.

use anyhow::{Result, bail};
use clap::{ArgMatches, FromArgMatches};

use super::flags::{RunFlags, ScopeFlags};
use super::{Found, parameters};
use crate::catalog::Form;
use crate::policy::manifest::NamespaceUse;
use crate::policy::{Arguments, Manifest};
use crate::record::FilterRecord;
use crate::rule::adhoc;
use crate::run::{ClusterAccess, Scope, Spec, Wish};
use crate::support::failure::Failure;

/// A [`Spec`] whose policy may not have been compiled yet.
#[derive(Clone)]
pub struct Invocation {
    pub policy: Found,
    pub arguments: Arguments,
    pub scope: Scope,
    /// Whether the scope is a default of a run file, which must hold for every target.
    pub is_scope_inherited: bool,
    pub filters: FilterRecord,
    /// The words after the first of a list of types, each of which must be a type too.
    pub further_types: Vec<String>,
}

impl Invocation {
    /// Reads the words after the policy's name.
    pub fn parse(policy: Found, words: &[String]) -> Result<(Self, RunFlags)> {
        let mut command = parameters::command(&policy.entry.manifest).no_binary_name(true);
        if policy.entry.form == Form::Where {
            command = command.override_usage(adhoc::USAGE);
        }
        let matches = command.try_get_matches_from(words)?;
        Self::from_matches(policy, &matches)
    }

    pub(super) fn from_matches(policy: Found, matches: &ArgMatches) -> Result<(Self, RunFlags)> {
        let (flags, manifest) = (RunFlags::from_arg_matches(matches)?, &policy.entry.manifest);
        parameters::refuse_stray_word(&policy.entry, matches)?;
        let (given, further_types) = match policy.entry.form {
            Form::Where => (parameters::given_to_where(manifest, matches), Vec::new()),
            _ => {
                (parameters::given(manifest, matches), parameters::further_types(manifest, matches))
            }
        };
        let arguments = given.and_then(|given| Arguments::new(manifest, given));
        let arguments = arguments.map_err(|error| Failure::from(error).usage())?;
        check_flags(manifest, &flags, matches).map_err(Failure::usage)?;
        let (scope, filters) = (flags.scope.chosen(), flags.filters.clone().into());
        let is_scope_inherited = false;
        Ok((Self { policy, arguments, scope, is_scope_inherited, filters, further_types }, flags))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.policy.entry.manifest
    }

    /// Every role that is given must be one that the policy uses, and none that it needs missing.
    pub fn check_roles(&self, given: &[String], example: impl Fn(&str) -> String) -> Result<()> {
        let Manifest { name, roles, .. } = self.manifest();
        if let Some(role) = given.iter().find(|role| !self.manifest().has_role(role)) {
            let hint = format!("`kubectl cleanup policy show {name}` lists its roles");
            bail!(Failure::new(format!("{name} has no role `{role}`")).hint(hint).usage());
        }
        if let Some(role) = roles.iter().find(|role| role.required && !given.contains(&role.name)) {
            let failure = Failure::new(format!(
                "{name} needs a cluster for the role `{}`: {}",
                role.name, role.help
            ));
            bail!(failure.hint(format!("pass `{}`", example(&role.name))).usage());
        }
        Ok(())
    }

    pub fn wish(&self) -> Wish {
        let Self { policy, arguments, scope, filters, .. } = self;
        let (entry, arguments) = (policy.entry.clone(), arguments.clone());
        Wish { entry, arguments, scope: scope.clone(), filters: filters.clone() }
    }

    pub async fn compile(self, access: &ClusterAccess) -> Result<Spec> {
        Ok(self.compile_while(async { Ok(access.clone()) }).await?.0)
    }

    pub async fn compile_while(
        mut self,
        opening: impl Future<Output = Result<ClusterAccess>>,
    ) -> Result<(Spec, ClusterAccess)> {
        let wish = self.wish();
        let (spec, access) =
            wish.settle(opening, async { Ok(self.policy.compile().await? as _) }).await?;
        if self.is_scope_inherited && spec.names_cluster_scoped {
            let failure =
                Failure::new("the default `namespace` cannot limit a type that no namespace holds");
            bail!(failure.hint("give this policy a `namespace` of its own, or `all-namespaces`"));
        }
        Ok((spec, access))
    }
}

/// A flag that would be silently ignored is an error.
fn check_flags(manifest: &Manifest, flags: &RunFlags, matches: &ArgMatches) -> Result<(), Failure> {
    let (name, ScopeFlags { namespace, all_namespaces }) = (&manifest.name, &flags.scope);
    let unused_filter =
        parameters::DELETE_FILTERS.iter().find(|id| !manifest.deletes() && matches.contains_id(id));
    match (manifest.namespace, unused_filter) {
        (NamespaceUse::None, _) if namespace.is_some() || *all_namespaces => {
            Err(Failure::new(format!("{name} takes neither `-n` nor `-A`")))
        }
        (NamespaceUse::One, _) if *all_namespaces => {
            Err(Failure::new(format!("{name} works on one namespace")).hint("pass `-n`, not `-A`"))
        }
        (_, Some(id)) => Err(Failure::new(format!(
            "`--{}` filters deletes, and {name} deletes nothing",
            id.replace('_', "-")
        ))),
        _ => Ok(()),
    }
}
