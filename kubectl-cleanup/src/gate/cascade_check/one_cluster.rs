//! The cascade check of one cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::CascadeReads;
use super::lists::{Area, Listed, Lists};
use crate::gate::cascade::{Graph, key};
use crate::gate::surroundings::{Gap, Unseen, is_extension};
use crate::model::source::{Cause, ReadError};
use crate::model::{ApiType, Cluster, Discovery, Object, Origin, Query, ServedType, Step, Target};
use crate::record::CascadeCheck;

/// OpenShift serves each Namespace again as one of these.
const PROJECTS: &str = "projects.project.openshift.io";

pub struct ClusterCheck<'a> {
    lists: Lists<'a>,
    check: CascadeCheck,
    pub cluster: &'a Cluster,
    pub namespaces: HashMap<Box<str>, Arc<Object>>,
    pub objects: Vec<Target>,
    pub twins: Vec<Target>,
    pub gaps: Vec<Gap>,
    pub warnings: Vec<String>,
    pub reading: CascadeReads,
}

impl<'a> ClusterCheck<'a> {
    pub fn new(lists: Lists<'a>, check: CascadeCheck) -> Self {
        Self {
            lists,
            check,
            cluster: lists.cluster,
            namespaces: HashMap::new(),
            objects: Vec::new(),
            twins: Vec::new(),
            gaps: Vec::new(),
            warnings: Vec::new(),
            reading: CascadeReads::default(),
        }
    }

    /// Starts from each step's objects on this cluster: its target, or what it says it takes.
    pub async fn explore(mut self, starts: Vec<(&Step, &Target)>) -> Self {
        let mut namespaces: BTreeSet<_> =
            starts.iter().filter_map(|(_, it)| it.namespace()).map(str::to_owned).collect();
        let roots: Vec<_> = starts.into_iter().filter(|(step, _)| step.may_take_others()).collect();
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
                namespaces.extend(self.follow_up(&discovery, &roots).await);
            }
            self.read_marks(&namespaces).await
        };
        self.reading.failure = explored.await.err();
        self
    }

    /// The Namespaces that these targets are, under another type.
    async fn namespaces_in_disguise(&mut self, roots: &[(&Step, &Target)]) -> Listed {
        let suspects = roots.iter().map(|(_, target)| *target);
        let suspects: Vec<_> =
            suspects.filter(|it| it.namespace().is_none() && is_extension(it.api_type())).collect();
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
        let owners =
            roots.iter().filter(|(step, it)| !step.orphans() || key(it) != key(&step.target));
        for (_, owner) in owners.filter(|_| self.check != CascadeCheck::Off) {
            area.everywhere |= owner.namespace().is_none();
            area.namespaces.extend(owner.namespace().map(str::to_owned));
        }
        let (namespaces, definitions): (Vec<&Target>, Vec<_>) =
            containers.iter().partition(|it| it.api_type().is(ApiType::NAMESPACES));
        area.namespaces.extend(namespaces.iter().map(|it| it.object.name.to_string()));

        let is_defined =
            |served: &ServedType| definitions.iter().any(|it| served.api_type.is(&it.object.name));
        let areas = discovery.types.iter().filter_map(|served| match served {
            _ if is_defined(served) => Some((served, Area { everywhere: true, ..Area::default() })),
            _ if is_collectable(served) => Some((served, area.clone())),
            _ => None,
        });
        let must_see_all = self.check == CascadeCheck::Strict || !containers.is_empty();
        for (found, read) in self.lists.of_types(&Vec::from_iter(areas), must_see_all).await {
            self.reading.dependents.extend(read);
            match found {
                Ok(objects) => self.objects.extend(objects),
                Err(gap) => self.gaps.push(gap),
            }
        }
    }

    /// Reads what the objects that could go lead to. Gives the namespaces that they are in.
    async fn follow_up(
        &mut self,
        discovery: &Discovery,
        roots: &[(&Step, &Target)],
    ) -> BTreeSet<String> {
        let graph = Graph::new(&self.objects, roots.iter().map(|(_, it)| *it).chain(&self.twins));
        let (mut namespaces, mut owner_types, mut has_claims) =
            (BTreeSet::new(), HashSet::new(), false);
        for target in graph
            .widest_reach(roots.iter().map(|(_, it)| *it))
            .into_iter()
            .flat_map(|it| graph.twins(it))
        {
            namespaces.extend(target.namespace());
            has_claims |= target.api_type().is(ApiType::CLAIMS);
            if let owners @ [_, _, ..] = &*target.object.owners {
                owner_types.extend(
                    owners.iter().map(|it| (ApiType::group_of(&it.api_version), &*it.kind)),
                );
            }
            if let Some(why) = why_contents_are_unknown(discovery, target) {
                self.gaps.push(Gap::new(
                    self.cluster,
                    Unseen::ContentsOf(target.object.name.to_string()),
                    why,
                ));
            }
        }
        let namespaces = namespaces.into_iter().map(str::to_owned).collect();

        let is_listed = roots.iter().any(|(step, it)| it.namespace().is_none() && !step.orphans());
        let needs_volumes = has_claims || roots.iter().any(|(step, _)| step.destroys_own_disk());
        let wanted = discovery.types.iter().filter(|it| {
            let may_own = owner_types.contains(&(it.api_type.group(), &it.kind)) && !it.namespaced;
            let is_wanted = may_own || (needs_volumes && it.api_type.is(ApiType::VOLUMES));
            self.check != CascadeCheck::Off && is_wanted && !is_listed
        });
        let lists = wanted.map(|served| async {
            let all = Query::new(self.cluster, &served.api_type);
            (served.api_type.clone(), self.lists.list(all).await)
        });
        for (of, (listed, read)) in join_all(lists).await {
            self.reading.dependents.extend(read);
            match listed {
                Ok(objects) => self.objects.extend(objects),
                Err(error) => {
                    self.gaps.push(Gap::after(self.cluster, Unseen::ClusterScoped(of), error))
                }
            }
        }
        namespaces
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
fn is_collectable(served: &ServedType) -> bool {
    let is_event = served.api_type.is("events") || served.api_type.is("events.events.k8s.io");
    served.supports("list") && served.supports("delete") && !is_event
}

/// These groups compute their answers, and store nothing.
fn is_metrics(group: &str) -> bool {
    group == "metrics.k8s.io" || group.ends_with(".metrics.k8s.io")
}
