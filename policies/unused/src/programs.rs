//! A program may use an object by a name that is compiled into it, which no search can find. What
//! shows is that the program has the right to, and that the two came in one install.

use std::cell::OnceCell;

use kubectl_cleanup_sdk::{LiveInstalls, Workload, serde_json};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::{self, Access, Rbac, Reach};
use crate::candidate::Candidate;
use crate::conventions::{COMMON_WORDS, LABEL_ANYTHING, NAMES_A_PROGRAM, SHARED_BY_STRANGERS};
use crate::evidence::{Source, Witness};
use crate::kind::{Kind, Kinds};

/// Something that a workload and an object may have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Tie {
    Label(String, String),
    /// The workload's name, or its first word, begins the object's.
    Name(String),
    /// Only that the workload may use it.
    Nothing,
}

pub struct Programs {
    rbac: Rbac,
    /// Whether every type of role and binding is read.
    sees_all_rights: bool,
    access: OnceCell<Access>,
    /// The workloads and what they may use, by where they may: a namespace, or empty for anywhere.
    ties: FxHashMap<(String, Tie), Vec<(Kinds, String)>>,
    with_workloads: FxHashSet<String>,
    /// `None` if no candidate names an install, which spares a look at every Pod.
    installs: Option<LiveInstalls>,
    custom_kinds: FxHashSet<String>,
    /// Those of the custom API groups, such as `knative.dev`.
    custom_domains: FxHashSet<String>,
}

/// The order in which types must be examined: roles and bindings before workloads, and owners
/// first, so that a reason names the Deployment and not its Pod.
pub fn turn_of(source: &Source) -> Option<usize> {
    Workload::TYPES.iter().position(|(of, _)| *of == source.served.api_type)
}

impl Programs {
    pub fn new(candidates: &[Candidate], sources: &[Source], sees_all_rights: bool) -> Self {
        let custom = sources.iter().filter(|source| source.is_custom);
        let custom_kinds = custom.clone().map(|source| source.served.kind.to_lowercase()).collect();
        let domains = custom.map(|source| domain_of(source.served.api_type.group()));
        let custom_domains =
            domains.filter(|it| !LABEL_ANYTHING.contains(it)).map(str::to_owned).collect();
        let names_an_install = |it: &Candidate| LiveInstalls::may_include(it.metadata(), None);
        Self {
            rbac: Rbac::default(),
            sees_all_rights,
            access: OnceCell::new(),
            ties: FxHashMap::default(),
            with_workloads: FxHashSet::default(),
            installs: candidates.iter().any(names_an_install).then(LiveInstalls::default),
            custom_kinds,
            custom_domains,
        }
    }

    pub fn examine(&mut self, witness: &Witness) -> serde_json::Result<()> {
        if witness.source.served.api_type.group() == access::GROUP {
            self.rbac.add(witness)
        } else if turn_of(witness.source).is_some() {
            self.add_workload(witness)
        } else {
            Ok(())
        }
    }

    /// Why a program is taken to use the candidate.
    pub fn use_of(&self, candidate: &Candidate) -> Option<String> {
        let metadata = candidate.metadata();
        if candidate.kind == Kind::ClusterRole
            && let Some(whole) = self.rbac.aggregator_of(metadata)
        {
            return Some(format!("its rules are aggregated into the ClusterRole {whole}"));
        }
        let (name, here) = (candidate.name(), candidate.namespace());
        let may = if candidate.kind.is_read() { "may read it" } else { "may put it to use" };
        let by_label = metadata.labels.iter().find_map(|(key, value)| {
            let find = |place| self.find(candidate, place, Tie::Label(key.clone(), value.clone()));
            // With no workload beside it, it may belong to a program of another namespace.
            let is_remote =
                NAMES_A_PROGRAM.contains(&&**key) && !self.with_workloads.contains(here);
            let user = find(here).or_else(|| find("").filter(|_| is_remote))?;
            Some(format!("{user} {may}, and shares its label {key}={value}"))
        });
        let by_name = || {
            beginnings(name).rev().find_map(|start| {
                let user = if self.custom_kinds.contains(start) {
                    self.possible_user(candidate)
                } else {
                    self.find(candidate, here, Tie::Name(start.to_owned()))
                };
                Some(format!("{} {may}, and its name begins with {start}", user?))
            })
        };
        let by_domain = || {
            let is_custom = |prefix| self.custom_domains.contains(domain_of(prefix));
            let mut keys = metadata.labels.keys().filter(|_| candidate.kind.is_read());
            let key = keys.find(|key| key.split_once('/').is_some_and(|(it, _)| is_custom(it)))?;
            let user = self.possible_user(candidate)?;
            Some(format!("{user} {may}, and an operator may select it by its label {key}"))
        };
        // An install puts Roles wherever it needs rights.
        let place = Some(here).filter(|it| !it.is_empty() && candidate.kind != Kind::Role);
        let by_install = || self.installs.as_ref()?.came_with(place, metadata, None);
        by_label.or_else(by_name).or_else(by_domain).or_else(by_install)
    }

    /// A workload beside the candidate that has the right to use it.
    pub fn possible_user(&self, candidate: &Candidate) -> Option<&str> {
        self.find(candidate, candidate.namespace(), Tie::Nothing)
    }

    fn find(&self, candidate: &Candidate, place: &str, tie: Tie) -> Option<&str> {
        let users = self.ties.get(&(place.to_owned(), tie))?;
        users.iter().find(|(kinds, _)| kinds.has(candidate.kind)).map(|(_, user)| user.as_str())
    }

    fn add_workload(&mut self, witness: &Witness) -> serde_json::Result<()> {
        let home = witness.namespace();
        if !self.with_workloads.contains(home) {
            self.with_workloads.insert(home.to_owned());
        }
        let access = self.access.get_or_init(|| self.rbac.access(self.sees_all_rights));
        if self.installs.is_none() && self.sees_all_rights && !access.has_any_in(home) {
            return Ok(());
        }
        let workload: Workload = serde_json::from_str(&witness.json)?;
        if let Some(installs) = &mut self.installs {
            installs.add(&witness.source.served.kind, home, &witness.name, &workload);
        }
        let account = workload.account();
        // An account of its own is there to be given rights, perhaps by a binding that is unread.
        let unseen = (!self.sees_all_rights && account != "default")
            .then(|| Reach { namespace: home.to_owned(), kinds: Kinds::such_that(|_| true) });

        let mut places = FxHashMap::<&str, Kinds>::default();
        for Reach { namespace, kinds } in access.of(home, account).chain(&unseen) {
            let reached = match namespace.as_str() {
                "" => [(home, *kinds), ("", *kinds)],
                one => [(one, *kinds), ("", kinds.only(|kind| !kind.is_namespaced()))],
            };
            for (place, kinds) in reached {
                places.entry(place).and_modify(|all| *all = all.or(kinds)).or_insert(kinds);
            }
        }
        for (place, kinds) in places.into_iter().filter(|(_, kinds)| !kinds.is_empty()) {
            for tie in ties_of(witness, &workload) {
                let users = self.ties.entry((place.to_owned(), tie)).or_default();
                if users.iter().all(|(known, _)| known.or(kinds) != *known) {
                    users.push((kinds, witness.to_string()));
                }
            }
        }
        Ok(())
    }
}

fn ties_of(witness: &Witness, workload: &Workload) -> impl Iterator<Item = Tie> {
    let tells = |key: &str| !SHARED_BY_STRANGERS.contains(&key.rsplit('/').next().unwrap_or(key));
    let labels =
        workload.all_metadata().flat_map(|it| &it.labels).filter(move |(key, _)| tells(key));
    let first_word = beginnings(&witness.name).next().filter(|word| !COMMON_WORDS.contains(word));
    let names = first_word.into_iter().chain([witness.name.as_str()]);
    labels
        .map(|(key, value)| Tie::Label(key.clone(), value.clone()))
        .chain(names.map(|name| Tie::Name(name.to_owned())))
        .chain([Tie::Nothing])
}

/// The last two parts of a name with dots.
fn domain_of(name: &str) -> &str {
    name.rmatch_indices('.').nth(1).map_or(name, |(dot, _)| &name[dot + 1..])
}

/// `a`, `a-b` and `a-b-c`.
fn beginnings(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.match_indices(['-', '.', ':']).map(|(end, _)| &name[..end]).chain([name])
}
