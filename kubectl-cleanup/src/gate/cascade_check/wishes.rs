//! Which further lists the objects that could go call for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::lists::{Area, Wanted};
use crate::model::{ApiType, Discovery, Target};
use crate::relations::kinds::{Kind, VOLUME};
use crate::relations::reading::{bound_kinds, needing_kinds, telling_kind};

/// By resource, and by whether its links are needed.
#[derive(Default)]
pub struct Wishes(BTreeMap<(String, bool), Wish>);

#[derive(Default)]
struct Wish {
    area: Area,
    /// The guard depends on it. Any other list only informs.
    is_essential: bool,
}

impl Wishes {
    /// What may go with these objects, and what may need them.
    pub fn around<'t>(going: impl Iterator<Item = &'t Target>) -> Self {
        let (mut by_type, mut namespaces) = (BTreeMap::<_, Area>::new(), BTreeSet::new());
        let going: Vec<_> = going.collect();
        for of_list in going.chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin)) {
            let area = by_type.entry(of_list[0].api_type()).or_default();
            of_list.iter().for_each(|it| area.include(it.namespace()));
            let are_namespaces = of_list[0].is(ApiType::NAMESPACES);
            namespaces.extend(of_list.iter().filter(|_| are_namespaces).map(|it| &*it.object.name));
        }

        let mut wishes = Self::default();
        for (of, mut area) in by_type {
            bound_kinds(of).for_each(|(kind, links)| wishes.add(kind, links, &area, true));
            telling_kind(of).into_iter().for_each(|kind| wishes.add(kind, true, &area, false));
            // Nothing stays in a Namespace that goes.
            area.namespaces.retain(|name| !namespaces.contains(&**name));
            needing_kinds(of).for_each(|kind| wishes.add(kind, true, &area, false));
        }
        wishes
    }

    /// `area` counts only for a namespaced kind.
    pub fn add(&mut self, kind: Kind, links: bool, area: &Area, is_essential: bool) {
        let wish = self.0.entry((kind.resource.to_owned(), links)).or_default();
        wish.area.widen(if kind.namespaced { area } else { const { &Area::EVERYWHERE } });
        wish.is_essential |= is_essential;
    }

    /// An object with several owners stays if one of them does, which may be cluster-scoped.
    pub fn add_owners(&mut self, discovery: &Discovery, going: &[Target]) {
        let owners = going.iter().filter(|it| it.object.owners.len() > 1);
        let owners = owners.flat_map(|it| &it.object.owners);
        let kinds: HashSet<_> =
            owners.map(|it| (ApiType::group_of(&it.api_version), &*it.kind)).collect();
        let types = discovery.types.iter().filter(|it| !it.namespaced);
        for served in types.filter(|it| kinds.contains(&(it.api_type.group(), &it.kind))) {
            let wish = Wish { area: Area::EVERYWHERE, is_essential: true };
            self.0.insert((served.api_type.to_string(), false), wish);
        }
    }

    /// Another volume may point to a disk that is to be destroyed.
    pub fn add_volumes(&mut self, destroys_a_disk: bool) {
        if destroys_a_disk {
            self.add(VOLUME, false, &Area::EVERYWHERE, true);
        }
    }

    pub fn wants_links_of(&self, of: &ApiType) -> bool {
        self.0.contains_key(&(of.to_string(), true))
    }

    /// Those that the cluster serves, each with whether it is essential.
    pub fn among(self, discovery: &Discovery) -> Vec<(Wanted<'_>, bool)> {
        let wanted = self.0.into_iter().filter_map(|((resource, links), wish)| {
            let served = discovery.types.iter().find(|it| it.api_type.is(&resource))?;
            Some((Wanted { served, area: wish.area, links }, wish.is_essential))
        });
        wanted.filter(|(it, _)| it.served.supports("list")).collect()
    }
}
