//! The cascade check of one cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::CascadeReads;
use super::lists::{Area, Listed, Lists, Wanted};
use super::wishes::Wishes;
use crate::gate::surroundings::{Gap, Unseen};
use crate::model::source::{Cause, ReadError};
use crate::model::{
    ApiType, Cluster, Discovery, Object, Origin, Query, ServedType, Step, Target, key,
};
use crate::record::CascadeCheck;
use crate::relations::Graph;
use crate::relations::kinds::CLAIM;
use crate::relations::reading::bound_kinds;

/// OpenShift serves each Namespace again as one of these.
const PROJECTS: &str = "projects.project.openshift.io";

pub struct ClusterCheck<'a> {
    lists: Lists<'a>,
    check: CascadeCheck,
    /// Whether to find what may hold an object, even if the order of deletes does not depend on it.
    pub(super) wants_holders: bool,
    /// Where each type has been listed, without links and with them.
    listed: HashMap<(ApiType, bool), Area>,
    pub cluster: &'a Cluster,
    pub namespaces: HashMap<Box<str>, Arc<Object>>,
    pub objects: Vec<Target>,
    pub twins: Vec<Target>,
    pub gaps: Vec<Gap>,
    pub unread: Vec<Gap>,
    pub warnings: Vec<String>,
    pub reading: CascadeReads,
}

impl<'a> ClusterCheck<'a> {
    pub fn new(lists: Lists<'a>, check: CascadeCheck) -> Self {
        Self {
            lists,
            check,
            wants_holders: false,
            listed: HashMap::new(),
            unread: Vec::new(),
            cluster: lists.cluster,
            namespaces: HashMap::new(),
            objects: Vec::new(),
            twins: Vec::new(),
            gaps: Vec::new(),
            warnings: Vec::new(),
            reading: CascadeReads::default(),
        }
    }

    pub fn with_holders(self) -> Self {
        Self { wants_holders: true, ..self }
    }

    /// Starts from each step's objects on this cluster: its target, or what it says it takes.
    pub async fn explore(mut self, starts: Vec<(&Step, &Target)>) -> Self {
        let mut namespaces = namespaces_of(starts.iter().map(|(_, it)| *it));
        let roots = starts.iter().copied().filter(|(step, _)| step.may_take_others());
        let roots: Vec<_> = roots.collect();
        let explored = async {
            let twins = self.namespaces_in_disguise(&roots).await?;
            self.twins.clone_from(&twins);
            let containers =
                roots.iter().map(|(_, it)| *it).filter(|it| it.api_type().is_container());
            let containers: Vec<_> = containers.chain(&twins).collect();
            let searches = self.check != CascadeCheck::Off && !roots.is_empty();
            if (searches || !containers.is_empty())
                && let Some(discovery) = self.discover().await
            {
                self.list_candidates(&discovery, &roots, &containers).await;
                let reach = self.follow_up(&discovery, &roots).await;
                self.note_unknown_contents(&discovery, &reach);
                if searches {
                    self.list_controllers(&discovery, &reach).await;
                }
                self.forget_vanished_types().await;
                namespaces.append(&mut namespaces_of(reach.iter()));
            }
            self.list_claims(starts.iter().map(|(_, it)| *it)).await;
            self.read_marks(&namespaces).await
        };
        self.reading.failure = explored.await.err();
        self
    }

    /// The Namespaces that these targets are, under another type.
    async fn namespaces_in_disguise(&mut self, roots: &[(&Step, &Target)]) -> Listed {
        let suspects = roots.iter().map(|(_, target)| *target);
        let suspects: Vec<_> = suspects
            .filter(|it| it.namespace().is_none() && it.api_type().is_extension())
            .collect();
        let query = match suspects[..] {
            [] => return Ok(Vec::new()),
            [only] => self.all_namespaces().named(&only.object.name),
            _ => self.all_namespaces(),
        };
        let (listed, read) = self.lists.list(query.clone()).await;
        self.reading.dependents.extend(read);
        match listed {
            Ok(mut namespaces) => {
                let uids: HashSet<_> = suspects.into_iter().map(|it| &it.object.uid).collect();
                namespaces.retain(|namespace| uids.contains(&namespace.object.uid));
                Ok(namespaces)
            }
            // Those who work with Projects may seldom list Namespaces.
            Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotServed) => {
                let origin = Arc::new(Origin { query, kind: "Namespace".to_owned() });
                let projects = suspects.into_iter().filter(|it| it.api_type().is(PROJECTS));
                Ok(projects
                    .map(|it| Target { origin: origin.clone(), object: it.object.clone() })
                    .collect())
            }
            Err(error) => Err(error),
        }
    }

    async fn discover(&mut self) -> Option<Discovery> {
        let mut reader = self.lists.view.discovery(self.cluster);
        let discovery = reader.discovery().await;
        self.reading.dependents.push(reader.finish().await);
        let unseen = |group: &str| Unseen::Group(group.to_owned());
        let discovery = discovery
            .map_err(|error| self.gaps.push(Gap::after(self.cluster, unseen(""), error)))
            .ok()?;
        for down in discovery.unavailable.iter().filter(|down| !is_metrics(&down.group)) {
            let why = format!("the API group {} cannot be read: {}", down.group, down.reason);
            self.gaps.push(Gap::new(self.cluster, unseen(&down.group), why));
        }
        Some(discovery)
    }

    /// Lists, once for each type, wherever something could go with these objects.
    async fn list_candidates(
        &mut self,
        discovery: &Discovery,
        roots: &[(&Step, &Target)],
        containers: &[&Target],
    ) {
        let mut area = Area::default();
        let takes_any = |(step, it): &&(&Step, &Target)| {
            !step.orphans()
                || key(it) != key(&step.target)
                || bound_kinds(it.api_type()).next().is_some()
        };
        let owners = roots.iter().filter(takes_any).filter(|_| self.check != CascadeCheck::Off);
        owners.for_each(|(_, owner)| area.include(owner.namespace()));
        let (namespaces, definitions): (Vec<&Target>, Vec<_>) =
            containers.iter().partition(|it| it.api_type().is(ApiType::NAMESPACES));
        area.namespaces.extend(namespaces.iter().map(|it| it.object.name.to_string()));

        let is_defined =
            |served: &ServedType| definitions.iter().any(|it| served.api_type.is(&it.object.name));
        // A type whose links will be needed is listed with them at once.
        let wishes = self.wishes(roots.iter().map(|(_, it)| *it));
        let wanted = discovery.types.iter().filter_map(|served| {
            let area = match served {
                _ if is_defined(served) => Area::EVERYWHERE,
                _ if is_collectable(served) => area.clone(),
                _ => return None,
            };
            Some((Wanted { served, area, links: wishes.wants_links_of(&served.api_type) }, true))
        });
        let must_see_all = self.check == CascadeCheck::Strict || !containers.is_empty();
        self.list(wanted.collect(), must_see_all).await;
    }

    /// Lists what the objects that could go lead to, until they lead no further. Gives them all.
    async fn follow_up(
        &mut self,
        discovery: &Discovery,
        roots: &[(&Step, &Target)],
    ) -> Vec<Target> {
        loop {
            let starts = || roots.iter().map(|(_, it)| *it);
            let graph = Graph::new(&self.objects, starts().chain(&self.twins));
            let reach = graph.widest_reach(starts()).into_iter().flat_map(|it| graph.twins(it));
            let reach: Vec<_> = reach.cloned().collect();
            let mut wishes = self.wishes(reach.iter());
            if self.check != CascadeCheck::Off {
                wishes.add_owners(discovery, &reach);
                wishes.add_volumes(roots.iter().any(|(step, _)| step.destroys_own_disk()));
            }
            if !self.list(wishes.among(discovery), false).await {
                return reach;
            }
        }
    }

    fn wishes<'t>(&self, going: impl Iterator<Item = &'t Target>) -> Wishes {
        Wishes::around(going.filter(|_| self.check != CascadeCheck::Off))
    }

    /// Lists what has not been listed yet, and says whether there was any such thing. Each comes
    /// with whether the guard depends on it.
    pub(super) async fn list(&mut self, all: Vec<(Wanted<'_>, bool)>, must_see_all: bool) -> bool {
        let new = all.into_iter().filter(|(wanted, _)| self.note_if_new(wanted));
        let (wanted, are_essential): (Vec<_>, Vec<_>) = new.unzip();
        let lists = self.lists.of_types(&wanted, must_see_all).await;
        for (of_type, is_essential) in lists.into_iter().zip(are_essential) {
            for (found, read) in of_type {
                self.reading.dependents.extend(read);
                match found {
                    Ok(objects) => self.objects.extend(objects),
                    Err(gap) if is_essential => self.gaps.push(gap),
                    Err(gap) => self.unread.push(gap),
                }
            }
        }
        !wanted.is_empty()
    }

    fn note_if_new(&mut self, Wanted { served, area, links }: &Wanted) -> bool {
        let is_covered = [*links, true].into_iter().any(|links| {
            self.listed.get(&(served.api_type.clone(), links)).is_some_and(|it| it.covers(area))
        });
        let is_empty = !area.everywhere && (!served.namespaced || area.namespaces.is_empty());
        if !is_covered && !is_empty {
            self.listed.entry((served.api_type.clone(), *links)).or_default().widen(area);
        }
        !is_covered && !is_empty
    }

    /// A type that has gone with its CRD since discovery, perhaps in this very run, hides nothing.
    async fn forget_vanished_types(&mut self) {
        if self.gaps.iter().any(|gap| gap.is_unserved)
            && self.lists.view.source().is_live()
            && let Ok(now) = self.lists.view.source().discover(self.cluster).await
        {
            let has_vanished = |of: &ApiType| {
                now.types.iter().all(|it| !it.api_type.is(&of.to_string()))
                    && now.unavailable.iter().all(|it| it.group != of.group())
            };
            self.gaps.retain(|gap| !matches!(&gap.of, Unseen::Namespaced(of) | Unseen::ClusterScoped(of) if gap.is_unserved && has_vanished(of)));
        }
    }

    fn note_unknown_contents(&mut self, discovery: &Discovery, reach: &[Target]) {
        self.gaps.extend(reach.iter().filter_map(|target| {
            let why = why_contents_are_unknown(discovery, target)?;
            Some(Gap::new(self.cluster, Unseen::ContentsOf(target.object.name.to_string()), why))
        }));
    }

    /// A mark on a claim covers its volume.
    async fn list_claims(&mut self, targets: impl Iterator<Item = &Target>) {
        let mut area = Area::default();
        targets.filter_map(|it| it.object.bound_in()).for_each(|it| area.include(Some(it)));
        let served = ServedType::new(ApiType::named(CLAIM.resource), CLAIM.name, true, &[]);
        // Files that hold no claims hold no marks on them.
        let is_essential = self.lists.view.source().is_live();
        self.list(vec![(Wanted { served: &served, area, links: true }, is_essential)], true).await;
    }

    async fn read_marks(&mut self, names: &BTreeSet<String>) -> Result<(), ReadError> {
        let mut lists = Vec::new();
        if names.len() > 1 {
            lists.push(self.lists.follow(self.all_namespaces()).await);
        }
        if lists
            .iter()
            .all(|(listed, _)| listed.as_ref().is_err_and(|it| it.cause == Cause::Forbidden))
        {
            self.reading.marks.extend(lists.drain(..).map(|(_, read)| read));
            lists = join_all(
                names.iter().map(|name| self.lists.follow(self.all_namespaces().named(name))),
            )
            .await;
        }
        let (lists, reads): (Vec<_>, Vec<_>) = lists.into_iter().unzip();
        self.reading.marks.extend(reads);
        for listed in lists {
            match listed {
                Ok(all) => self
                    .namespaces
                    .extend(all.into_iter().map(|it| (it.object.name.clone(), it.object))),
                // Many users may not read Namespaces at all, and files seldom hold them.
                Err(error)
                    if error.cause == Cause::Forbidden || !self.lists.view.source().is_live() =>
                {
                    let warning = "Namespaces cannot be read, so a keep mark on one is not seen";
                    self.warnings.push(warning.to_owned());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn all_namespaces(&self) -> Query {
        Query::new(self.cluster, &ApiType::new("v1", ApiType::NAMESPACES))
    }
}

/// Those whose marks cover these objects.
fn namespaces_of<'t>(objects: impl Iterator<Item = &'t Target>) -> BTreeSet<String> {
    let names = objects.filter_map(|it| it.namespace().or(it.object.claimed_in()));
    BTreeSet::from_iter(names).into_iter().map(str::to_owned).collect()
}

/// A CRD is named after the type that it defines.
fn why_contents_are_unknown(discovery: &Discovery, container: &Target) -> Option<String> {
    let (of, name) = (container.api_type(), &container.object.name);
    if of.is(ApiType::NAMESPACES) && discovery.partial {
        return Some("files cannot show that they hold all of a Namespace".to_owned());
    }
    let is_unserved =
        of.is(ApiType::DEFINITIONS) && !discovery.types.iter().any(|it| it.api_type.is(name));
    is_unserved.then(|| format!("{name} are not served at present"))
}

/// Events are left out: they are many, fleeting, and of no use once restored.
pub(super) fn is_collectable(served: &ServedType) -> bool {
    let is_event = served.api_type.is("events") || served.api_type.is("events.events.k8s.io");
    served.supports("list") && served.supports("delete") && !is_event
}

/// These groups compute their answers, and store nothing.
fn is_metrics(group: &str) -> bool {
    group == "metrics.k8s.io" || group.ends_with(".metrics.k8s.io")
}
