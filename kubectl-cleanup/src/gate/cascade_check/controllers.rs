//! Reads the workloads and the roles that tell who may take off a finalizer.

use super::lists::Area;
use super::one_cluster::ClusterCheck;
use super::wishes::Wishes;
use crate::model::{Discovery, Target};
use crate::relations::holds::awaits_a_controller;
use crate::relations::kinds::{BINDINGS, Kind, ROLES, SERVERS};

impl ClusterCheck<'_> {
    pub(super) async fn list_controllers(&mut self, discovery: &Discovery, going: &[Target]) {
        if self.wants_holders && going.iter().any(awaits_a_controller) {
            let mut area = Area::EVERYWHERE;
            going.iter().for_each(|it| area.include(it.namespace()));
            self.describe(discovery, &[&SERVERS[..], &BINDINGS, &ROLES].concat(), &area).await;
        }
    }

    async fn describe(&mut self, discovery: &Discovery, kinds: &[Kind], area: &Area) {
        let mut wishes = Wishes::default();
        kinds.iter().for_each(|kind| wishes.add(*kind, true, area, false));
        self.list(wishes.among(discovery), false).await;
    }
}
