//! Reads the workloads and the roles that tell who may take off a finalizer.

use super::lists::{Area, Wanted};
use super::one_cluster::{ClusterCheck, is_collectable};
use super::wishes::Wishes;
use crate::model::{Discovery, Target};
use crate::relations::Graph;
use crate::relations::holds::awaits_a_controller;
use crate::relations::kinds::{
    BINDINGS, CLAIM, INGRESS, Kind, NODE, ROLES, SERVERS, SERVICE, VOLUME, is_among,
};
use crate::relations::precedence::is_essential;

/// The built-in kinds that stand for something outside the cluster.
const OFTEN_HELD: [Kind; 5] = [SERVICE, INGRESS, CLAIM, VOLUME, NODE];

impl ClusterCheck<'_> {
    /// Each round of lists is made only if the one before leaves a reason for it.
    pub(super) async fn list_controllers(&mut self, discovery: &Discovery, going: &[Target]) {
        let essentials: Vec<_> = going.iter().filter(|it| is_essential(it)).collect();
        let mut area = Area::default();
        essentials.iter().for_each(|it| area.include(it.namespace()));
        if !essentials.is_empty() {
            self.describe(discovery, &[&SERVERS[..], &BINDINGS].concat(), &area).await;
            if Graph::new(&self.objects, [].into_iter()).has_a_workload_with_rights() {
                self.describe(discovery, &ROLES, &area).await;
            }
        }
        let wanted = self.types_that_may_be_held(discovery, &essentials);
        let loses_a_controller = !wanted.is_empty();
        self.list(wanted, false).await;
        if (self.wants_holders && going.iter().any(awaits_a_controller))
            || (loses_a_controller && self.objects.iter().any(awaits_a_controller))
        {
            area.everywhere = true;
            going.iter().for_each(|it| area.include(it.namespace()));
            self.describe(discovery, &[&SERVERS[..], &BINDINGS, &ROLES].concat(), &area).await;
        }
    }

    /// The types that the controllers among these may update, and where.
    fn types_that_may_be_held<'d>(
        &self,
        discovery: &'d Discovery,
        essentials: &[&Target],
    ) -> Vec<(Wanted<'d>, bool)> {
        if essentials.is_empty() {
            return Vec::new();
        }
        let graph = Graph::new(&self.objects, [].into_iter());
        let mut controllers = graph.controllers();
        let doomed = graph.doomed(essentials);
        controllers.retain(|it| doomed.disables(it));
        let types = discovery.types.iter().filter(|it| {
            is_collectable(it)
                && (it.api_type.is_extension() || is_among(&OFTEN_HELD, &it.api_type))
        });
        let wanted = types.filter_map(|served| {
            let mut places =
                controllers.iter().flat_map(|it| it.places_for(&served.api_type)).peekable();
            let mut area = places.peek().map(|_| Area::default())?;
            places.for_each(|it| area.include(it));
            Some((Wanted { served, area, links: false }, false))
        });
        wanted.collect()
    }

    async fn describe(&mut self, discovery: &Discovery, kinds: &[Kind], area: &Area) {
        let mut wishes = Wishes::default();
        kinds.iter().for_each(|kind| wishes.add(*kind, true, area, false));
        self.list(wishes.among(discovery), false).await;
    }
}
