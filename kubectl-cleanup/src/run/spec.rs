//! What decides a run's plan. A saved plan records all of it.

use std::sync::Arc;

use anyhow::Result;
use futures::future::OptionFuture;

use super::ClusterAccess;
use super::names::Lists;
use crate::catalog::LoadedPolicy;
use crate::model::parse_selector;
use crate::policy::manifest::NamespaceUse;
use crate::policy::{Arguments, Manifest, Policy};
use crate::record::FilterRecord;
use crate::rule::{self, Checked, Rule};

pub struct Spec {
    pub entry: LoadedPolicy,
    pub policy: Arc<dyn Policy>,
    pub arguments: Arguments,
    pub scope: Scope,
    pub filters: FilterRecord,
    pub(super) lists: Arc<Lists>,
    /// Whether it is a rule that names a cluster-scoped type, which then needs no `-A`.
    pub names_cluster_scoped: bool,
    /// Whether it is a rule that leaves the choice of objects to `--selector`.
    pub(super) is_unconditional: bool,
}

/// A [`Spec`] as it was asked for, before its access has been seen.
pub struct Wish {
    pub entry: LoadedPolicy,
    pub arguments: Arguments,
    pub scope: Scope,
    pub filters: FilterRecord,
}

/// The namespaces that the user asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Default,
    Named(String),
    All,
}

impl Wish {
    pub fn rule(&self) -> Result<Option<Rule>> {
        let is_filtered = self.filters.selector.is_some() || !self.filters.include.is_empty();
        self.entry.rule(&self.arguments.resolve()?, is_filtered)
    }

    /// Checks it against its access, while its component is being compiled. A rule gets the grants
    /// and the namespace that it comes to there.
    pub async fn settle(
        self,
        access: impl Future<Output = Result<ClusterAccess>>,
        component: impl Future<Output = Result<Arc<dyn Policy>>>,
    ) -> Result<(Spec, ClusterAccess)> {
        let rule = self.rule()?.map(Arc::new);
        let is_unconditional = rule.as_deref().is_some_and(Rule::is_unconditional);
        let Self { mut entry, arguments, mut scope, filters } = self;
        let check = async {
            let access = access.await?;
            let selector = filters.selector.as_deref().map(parse_selector).transpose()?;
            let (selector, scope) =
                (selector.unwrap_or_default(), scope.for_rule(access.default_namespace.as_deref()));
            let checked = rule.map(|rule| Checked::new(rule, scope, &selector, &*access.source));
            let checked = OptionFuture::from(checked).await.transpose()?;
            Ok((checked, Lists::new(&filters, &access).await?, access))
        };
        let (mut policy, (checked, lists, access)) = tokio::try_join!(biased; component, check)?;
        let mut names_cluster_scoped = false;
        if let Some(checked) = checked {
            let reach = &checked.reach;
            entry.manifest.grants = reach.grants();
            scope = reach.namespace.clone().map_or(Scope::All, Scope::Named);
            names_cluster_scoped = reach.has_cluster_scoped_targets();
            policy = checked.run_by(policy, lists.clone());
        }
        let (policy, arguments) = (lists.clone().before(policy), arguments.beside(lists.files()));
        let spec = Spec {
            entry,
            policy,
            arguments,
            scope,
            filters,
            lists,
            names_cluster_scoped,
            is_unconditional,
        };
        Ok((spec, access))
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
