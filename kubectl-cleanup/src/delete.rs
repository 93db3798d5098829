//! `delete`: the objects that kubectl would pick. The user has decided which objects go, so there
//! is nothing for a sandbox to hold, and nothing to compile.

pub mod files;
pub mod grammar;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::model::source::{Cause, ReadError};
use crate::model::{Action, Cluster, Discovery, Propagation, Query, ServedType, Step, Target};
use crate::policy::{Answer, Manifest, Policy, Request, Resolved, Session};
use crate::rule::find_type;
use crate::support::failure::Failure;

pub const NAME: &str = "delete";
/// Up to this many objects of one type are asked for by name, and more with one list.
const FEW_NAMES: usize = 8;

/// The arguments, as a saved plan or a run file holds them.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Selection {
    /// `TYPE`, `TYPE/NAME` or `TYPE/NAMESPACE/NAME`.
    pub targets: Vec<String>,
    pub all: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_selector: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cascade: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<u32>,
    pub ignore_not_found: bool,
    /// The targets come from files, whose types the cluster may have lost.
    pub from_files: bool,
}

pub fn manifest() -> Manifest {
    let flag =
        |name: &str, kind: &str, help: &str| json!({"name": name, "type": kind, "help": help});
    let manifest = json!({
        "name": NAME,
        "version": env!("CARGO_PKG_VERSION"),
        "summary": "Delete what `kubectl delete` would, in the right order, with a plan and undo",
        "namespace": "targets",
        "parameters": [
            {"name": "targets", "type": "list", "required": true, "positional": true,
             "valueName": "TYPE[/NAME]", "help": "Types, or objects"},
            flag("all", "bool", "Every object of the types"),
            flag("field-selector", "string", "Only objects whose fields match"),
            {"name": "cascade", "type": "string", "choices": ["background", "foreground", "orphan"],
             "help": "What becomes of dependents"},
            flag("grace-period", "integer", "The seconds that a Pod gets to stop"),
            flag("ignore-not-found", "bool", "An object that does not exist is no error"),
            flag("from-files", "bool", "A type that does not exist counts as an object that does not"),
        ],
        "grants": [{"resources": ["*"], "verbs": ["read", "delete"], "narrowedBy": "targets"}],
    });
    serde_json::from_value(manifest).expect("a test checks the built-in manifests")
}

pub struct Delete {
    lists: Vec<List>,
    selection: Selection,
    /// The named objects whose types the cluster does not have.
    unknown: Vec<String>,
    warnings: Vec<String>,
}

struct List {
    query: Query,
    /// `None` is all that the list holds.
    names: Option<BTreeSet<String>>,
}

/// What `-n`, `-A` and `-l` say.
pub struct Place<'a> {
    /// `None` is all of them.
    pub namespace: Option<&'a str>,
    pub is_explicit: bool,
    /// The terms of `-l` that a list can ask the server for. The guard checks them all.
    pub labels: BTreeMap<String, String>,
    pub has_selector: bool,
}

impl Delete {
    pub fn new(arguments: &Resolved, place: &Place, types: &Discovery) -> Result<Self> {
        let selection: Selection = serde_json::from_value(json!(arguments))?;
        let picks = selection.all || place.has_selector || selection.field_selector.is_some();
        let (mut by_list, mut unknown) = (BTreeMap::<_, Option<BTreeSet<_>>>::new(), Vec::new());
        let mut warnings = Vec::new();
        for target in &selection.targets {
            let (of, namespace, name) = grammar::parts(target)?;
            if name.is_none() && !picks {
                bail!(grammar::no_name());
            }
            let served = match types_called(of, name, types) {
                Err(_) if selection.from_files && !is_down(of, types) => {
                    unknown.push(target.clone());
                    continue;
                }
                served => served?,
            };
            for served in served {
                let namespace = namespace_of(&served, namespace, name, place)?;
                if place.is_explicit && !served.namespaced && warnings.is_empty() {
                    warnings.push(NOT_SCOPED.to_owned());
                }
                let list = (served.api_type, namespace.map(str::to_owned));
                let names = by_list.entry(list).or_insert(Some(BTreeSet::new()));
                match name {
                    Some(name) => names.iter_mut().for_each(|it| _ = it.insert(name.to_owned())),
                    None => *names = None,
                }
            }
        }
        let lists = by_list.into_iter().flat_map(|((of, namespace), names)| {
            let query = Query::new(&Cluster::default(), &of).in_namespace(namespace.as_deref());
            let (labels, field_selector) = (place.labels.clone(), selection.field_selector.clone());
            match names {
                None => vec![List { query: Query { labels, field_selector, ..query }, names }],
                Some(names) if names.len() > FEW_NAMES => vec![List { query, names: Some(names) }],
                Some(names) => Vec::from_iter(names.into_iter().map(|name| List {
                    query: query.clone().named(&name),
                    names: Some([name].into()),
                })),
            }
        });
        Ok(Self { lists: lists.collect(), selection, unknown, warnings })
    }

    /// Whether the user has named each object, and so must hear of any that stays.
    pub fn names_objects(&self) -> bool {
        self.lists.iter().all(|list| list.names.is_some())
    }

    async fn propose(
        &self,
        is_first: bool,
        session: &mut Session,
    ) -> Result<Result<(), ReadError>> {
        // A type goes with its CRD, which may be among the targets.
        let numbers = self.lists.iter().map(|list| session.open_optional(list.query.clone()));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        let mut missing = Vec::from_iter(
            self.unknown.iter().map(|it| format!("the server has no type for {it}")),
        );
        for (List { query, names }, number) in self.lists.iter().zip(numbers) {
            let mut unseen = names.clone();
            loop {
                let handles = match session.next_page(number).await? {
                    Ok(Some(handles)) => handles,
                    Err(error) if error.cause != Cause::NotServed => return Ok(Err(error)),
                    _ => break,
                };
                for handle in handles {
                    let target = session.object(handle)?.clone();
                    if unseen.as_mut().is_none_or(|names| names.remove(&*target.object.name)) {
                        session.add_step(self.step(target, names.is_some()));
                    }
                }
            }
            let unseen = unseen.into_iter().flatten();
            missing.extend(unseen.map(|name| format!("{} \"{name}\" not found", query.api_type)));
        }
        let said = session.said();
        said.warnings.clone_from(&self.warnings);
        if is_first && !self.selection.ignore_not_found {
            said.problems = missing;
        }
        Ok(Ok(()))
    }

    fn step(&self, target: Target, is_named: bool) -> Step {
        let propagation = match self.selection.cascade.as_deref() {
            Some("foreground") => Propagation::Foreground,
            Some("orphan") => Propagation::Orphan,
            _ => Propagation::Background,
        };
        let reason = match is_named {
            true => "it is named",
            false if self.selection.all => "`--all` covers it",
            false => "it is selected",
        };
        let action = Action::Delete { propagation, clear_finalizers: false };
        Step {
            grace_seconds: self.selection.grace_period,
            ..Step::new(target, action, reason.into())
        }
    }
}

#[async_trait]
impl Policy for Delete {
    async fn evaluate(
        &self,
        request: &Request,
        mut session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        let answer = match self.propose(!request.has_planned, &mut session).await {
            Ok(Ok(())) => Ok(Answer::Done),
            Ok(Err(unread)) => Err(unread.failure),
            Err(error) => Err(error.into()),
        };
        (session, answer)
    }
}

const NOT_SCOPED: &str = "deleting cluster-scoped resources, not scoped to the provided namespace";

/// A category, such as `all`, stands for several, but not before an object's name.
fn types_called(word: &str, name: Option<&str>, types: &Discovery) -> Result<Vec<ServedType>> {
    let members = types.types.iter().filter(|it| it.categories.iter().any(|it| it == word));
    let members: Vec<_> = members.filter(|_| name.is_none()).cloned().collect();
    let all = if members.is_empty() { vec![find_type(word, types)?] } else { members };
    match all.iter().find(|it| !it.supports("list") || !it.supports("delete")) {
        Some(served) => bail!("{} cannot be listed and deleted", served.api_type),
        None => Ok(all),
    }
}

fn is_down(type_name: &str, types: &Discovery) -> bool {
    types.unavailable.iter().any(|it| type_name.ends_with(&format!(".{}", it.group)))
}

fn namespace_of<'a>(
    served: &ServedType,
    own: Option<&'a str>,
    name: Option<&str>,
    place: &Place<'a>,
) -> Result<Option<&'a str>> {
    match (own, place.namespace) {
        _ if !served.namespaced => Ok(None),
        (None, None) if name.is_some() => {
            bail!("a resource cannot be retrieved by name across all namespaces")
        }
        _ => Ok(own.or(place.namespace)),
    }
}
