//! Who would miss an object.

use std::collections::HashSet;

use super::kinds::POD;
use super::reading::SELECTOR;
use super::{Going, Graph};
use crate::model::{Relation, Target, key};

/// An object that needs another, and the field in which it says so.
pub type User<'a> = (&'a Target, &'static str);

impl<'a> Graph<'a> {
    /// Those that need any of these objects, and stay. A workload stands for its Pods.
    pub fn users(
        &self,
        objects: impl Iterator<Item = &'a Target>,
        going: &Going<'a>,
    ) -> Vec<User<'a>> {
        let stays = |it: &Target| !going.has(it) && !it.object.terminating;
        let mut users = Vec::new();
        for object in objects {
            users
                .extend(self.referrers(object, Relation::Needs).map(|(it, link)| (it, link.field)));
            let selecting = self.services_of(object).iter().copied();
            let abandoned = selecting.filter(|it| !self.servers_of(it).iter().copied().any(stays));
            users.extend(abandoned.map(|service| (service, SELECTOR)));
        }
        users.retain(|(user, _)| stays(user));
        if users.is_empty() {
            return users;
        }

        for (pod, field) in users.clone().into_iter().filter(|(it, _)| POD.is(it.api_type())) {
            // A ReplicaSet or a Job, and what has made that.
            let makers = std::iter::successors(self.maker(pod), |it| self.maker(it)).take(2);
            users.extend(makers.filter(|it| stays(it)).map(|it| (it, field)));
        }
        let all: HashSet<_> = users.iter().map(|(it, _)| key(it)).collect();
        let mut seen = HashSet::new();
        users.retain(|(it, _)| {
            seen.insert(key(it)) && self.maker(it).is_none_or(|maker| !all.contains(&key(maker)))
        });
        users.sort_by_cached_key(|(it, _)| it.to_string());
        users
    }

    /// The built-in workload that owns it.
    fn maker(&self, object: &'a Target) -> Option<&'a Target> {
        self.owners(object).find(|it| matches!(it.api_type().group(), "apps" | "batch"))
    }
}
