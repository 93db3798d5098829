//! One policy of a run as the user asked for it: by flags, in a run file, or in a saved plan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;

use super::{ClusterAccess, filters, typos};
use crate::catalog::{self, Form, LoadedPolicy};
use crate::delete::{Delete, Place};
use crate::engine::Job;
use crate::gate::guard::{Filters, Guard, NameLists, Notice, Protection};
use crate::model::Cluster;
use crate::policy::manifest::NamespaceUse;
use crate::policy::{Arguments, Manifest, Policy};
use crate::record::{FilterRecord, Member, RunRecord};
use crate::rule::{self, Checked, Rule};
use crate::support::duration;
use crate::support::failure::Failure;

#[derive(Clone)]
pub struct PolicyRequest {
    pub policy: LoadedPolicy,
    pub arguments: Arguments,
    pub scope: Scope,
    pub filters: FilterRecord,
    /// What the output calls it, in a run of several policies.
    pub label: Option<String>,
    /// The labels of earlier policies, which must finish before it writes.
    pub after: Vec<String>,
    /// Whether the scope is a default of a run file, which must hold for every target.
    pub is_scope_inherited: bool,
    /// The words after the first of a list of types, each of which must be a type too.
    pub further_types: Vec<String>,
}

/// The namespaces that the user asked for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Default,
    Named(String),
    All,
}

impl PolicyRequest {
    pub fn new(
        policy: LoadedPolicy,
        arguments: Arguments,
        scope: Scope,
        filters: FilterRecord,
    ) -> Self {
        Self {
            policy,
            arguments,
            scope,
            filters,
            label: None,
            after: Vec::new(),
            is_scope_inherited: false,
            further_types: Vec::new(),
        }
    }

    /// `None` if the policy is a component.
    pub fn rule(&self) -> Result<Option<Rule>> {
        let is_filtered = self.filters.selector.is_some() || !self.filters.include.is_empty();
        self.policy.rule(&self.arguments.resolve()?, is_filtered)
    }

    /// Whether the user must name the cluster, to show that it is the one that they mean.
    pub fn empties_a_cluster(&self) -> bool {
        self.policy.manifest.drastic && !matches!(self.scope, Scope::Named(_))
    }

    /// A flag that would be silently ignored is an error.
    pub fn check_flags(&self) -> Result<(), Failure> {
        let (manifest, filters) = (&self.policy.manifest, &self.filters);
        let lists = filters.name_lists().map(|(flag, items)| (flag, !items.is_empty()));
        let values = [
            ("selector", &filters.selector),
            ("older-than", &filters.older_than),
            ("notice", &filters.notice),
            ("hold-disks", &filters.hold_disks),
        ];
        let mut all = values.map(|(flag, value)| (flag, value.is_some())).into_iter().chain(lists);
        let unused = all.find(|(_, is_given)| *is_given && !manifest.deletes());
        let name = &manifest.name;
        Err(match (manifest.namespace, &self.scope, unused) {
            (NamespaceUse::None, Scope::Named(_) | Scope::All, _) => {
                Failure::new(format!("{name} takes neither `-n` nor `-A`"))
            }
            (_, Scope::Default, _)
                if manifest.drastic && manifest.namespace != NamespaceUse::None =>
            {
                Failure::new(format!("{name} deletes what is in use, so it must be told where"))
                    .hint("pass `-n NAME` or `-A`")
            }
            (NamespaceUse::One, Scope::All, _) => {
                Failure::new(format!("{name} works on one namespace")).hint("pass `-n`, not `-A`")
            }
            (_, _, Some((flag, _))) => {
                Failure::new(format!("`--{flag}` filters deletes, and {name} deletes nothing"))
            }
            _ => return Ok(()),
        })
    }

    pub(super) fn member(&self, access: &ClusterAccess) -> Member {
        Member { context: access.context.clone(), policy: self.label.clone() }
    }

    /// Checks it against a cluster. A rule gets the grants and the namespace that it comes to there.
    pub async fn prepare(&self, access: &ClusterAccess) -> Result<Job> {
        let (manifest, of_context) = (&self.policy.manifest, access.default_namespace.as_deref());
        typos::refuse_names_among_types(&self.further_types, access).await?;
        let roles =
            Vec::from_iter(access.roles.iter().filter(|role| manifest.has_role(role)).cloned());
        let name_lists = NameLists::new(&self.filters, &*access.source, &roles).await?;
        let (mut grants, mut namespace) =
            (manifest.grants.clone(), self.scope.namespace(manifest, of_context));
        let mut filters = filters::parse(&self.filters, manifest)?;
        let mut insists = false;
        let policy: Arc<dyn Policy> = if self.policy.form == Form::Delete {
            let delete = self.delete(namespace.as_deref(), &filters, access).await?;
            (filters.selector_is_rule, insists) = (true, delete.names_objects());
            Arc::new(delete)
        } else if let Some(rule) = self.rule()? {
            filters.selector_is_rule = rule.is_unconditional();
            let scope = self.scope.for_rule(of_context);
            let checked =
                Checked::new(Arc::new(rule), scope, &filters.selector, &*access.source).await?;
            filters.cluster_scoped = checked.reach.has_cluster_scoped_targets();
            let scope = checked.reach.namespace.clone().map_or(Scope::All, Scope::Named);
            (grants, namespace) = (checked.reach.grants(), scope.namespace(manifest, of_context));
            checked.run_by(self.policy.sandbox().await?)
        } else {
            self.policy.sandbox().await?
        };
        if self.is_scope_inherited && filters.cluster_scoped {
            let failure =
                Failure::new("the default `namespace` cannot limit a type that no namespace holds");
            bail!(failure.hint("give this policy a `namespace` of its own, or `all-namespaces`"));
        }
        filters.namespace = namespace.clone().filter(|_| {
            manifest.namespace == NamespaceUse::Targets && self.policy.form != Form::Delete
        });
        let guard =
            Guard { insists, ..self.guard(filters, self.member(access), namespace.as_deref())? };
        let record = RunRecord {
            arguments: self.arguments.given().clone(),
            namespace,
            filters: serde_json::to_value(&self.filters)?,
            after: self.after.clone(),
            ..access.record(self.policy.record(), &guard.member)
        };
        let arguments = self.arguments.clone();
        Ok(Job { grants, arguments, roles, name_lists, ..Job::new(policy, guard, record) })
    }

    async fn delete(
        &self,
        namespace: Option<&str>,
        filters: &Filters,
        access: &ClusterAccess,
    ) -> Result<Delete> {
        let types = access.source.discover(&Cluster::default()).await.map_err(|it| it.failure)?;
        let place = Place {
            namespace,
            is_explicit: matches!(self.scope, Scope::Named(_)),
            labels: rule::split_selector(filters.selector.clone()).0,
            has_selector: self.filters.selector.is_some(),
        };
        Delete::new(&self.arguments.resolve()?, &place, &types)
    }

    fn guard(&self, filters: Filters, member: Member, namespace: Option<&str>) -> Result<Guard> {
        let given = &self.filters;
        let parse = |text: &Option<String>| text.as_deref().map(duration::parse).transpose();
        let protection = Protection {
            allow_system: given.allow_system,
            ignored_marks: given.ignore_mark.clone(),
        };
        Ok(Guard {
            member: Arc::new(member),
            protection: Some(protection),
            filters,
            settle: parse(&given.settle)?,
            cascade_check: given.cascade_check.unwrap_or_default(),
            notice: parse(&given.notice)?.map(|period| self.notice(namespace, period)),
            hold_disks: self.policy.manifest.hold_disks(given)?,
            owner_key: given.owner_key.clone(),
            max_deletes: given.max_deletes,
            insists: false,
            empties_a_cluster: self.empties_a_cluster(),
        })
    }

    /// Objects keep these texts in their annotations, so they must not change between releases.
    fn notice(&self, namespace: Option<&str>, period: Duration) -> Notice {
        let (name, arguments) = (&self.policy.manifest.name, json!(self.arguments.given()));
        let FilterRecord { selector, include, include_namespace, notice_tier, .. } = &self.filters;
        let policy = match self.policy.form {
            // Each expression is a policy of its own.
            Form::Where | Form::Delete => {
                format!("{name}-{:.8}", catalog::digest(arguments.to_string().as_bytes()))
            }
            _ => name.clone(),
        };
        let policy = policy + &notice_tier.map(|it| format!("#{it}")).unwrap_or_default();
        let scope = json!([arguments, namespace, selector, include, include_namespace]).to_string();
        Notice { period, policy, scope }
    }
}

impl Scope {
    pub fn for_rule<'a>(&'a self, of_context: Option<&'a str>) -> rule::Scope<'a> {
        let namespace = if let Self::Named(name) = self { Some(name.as_str()) } else { None };
        rule::Scope { namespace, all_namespaces: *self == Self::All, default: of_context }
    }

    /// What it means to a policy, given the context's namespace. `None` is all namespaces.
    pub fn namespace(&self, manifest: &Manifest, of_context: Option<&str>) -> Option<String> {
        let namespace = match (self, manifest.namespace) {
            (Self::Named(name), _) => Some(name.as_str()),
            (Self::Default, NamespaceUse::Targets) => of_context,
            (_, NamespaceUse::One) => of_context.or(Some("default")),
            _ => None,
        };
        namespace.map(str::to_owned)
    }
}
