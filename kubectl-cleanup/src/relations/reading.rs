//! What has to be listed to know an object's relations.

use super::kinds::*;
use super::links::REFERENCES;
use crate::model::{ApiType, Cluster, Fields, Query, Relation};

/// What the controllers of Kubernetes make each kind the owner of.
const OWNS: [(Kind, &[Kind]); 10] = [
    (DEPLOYMENT, &[REPLICA_SET]),
    (REPLICA_SET, &[POD]),
    (REPLICATION_CONTROLLER, &[POD]),
    (STATEFUL_SET, &[POD, REVISION, CLAIM]),
    (DAEMON_SET, &[POD, REVISION]),
    (CRON_JOB, &[JOB]),
    (JOB, &[POD]),
    (POD, &[CLAIM]),
    (SERVICE, &[ENDPOINT_SLICE]),
    (ENDPOINTS, &[ENDPOINT_SLICE]),
];

/// An operator may make its resource the owner of anything. These are the ones that hold data or run.
const A_CUSTOM_KIND_OWNS: [Kind; 10] = [
    CLAIM,
    CONFIG_MAP,
    SECRET,
    DEPLOYMENT,
    REPLICA_SET,
    STATEFUL_SET,
    DAEMON_SET,
    JOB,
    CRON_JOB,
    POD,
];

/// Beside those that a link says: an account takes its tokens, and a claim its volume. Every list
/// of those tells what they belong to.
const TAKES_WITHOUT_A_LINK: [(Kind, Kind); 2] = [(ACCOUNT, SECRET), (CLAIM, VOLUME)];

/// A Service finds its workloads by labels, and these may depend on that Service.
const NEED_A_SERVER: [Kind; 4] = [SERVICE, MUTATING_WEBHOOK, VALIDATING_WEBHOOK, API_SERVICE];

pub(super) const POD_LABELS: &str = "spec.template.metadata.labels";
pub(super) const SELECTOR: &str = "spec.selector";
pub(super) const LOAD_BALANCER: &str = "status.loadBalancer.ingress";
pub(super) const GATEWAY_ADDRESSES: &str = "status.addresses";

/// The fields that relations depend on, other than links.
const FACTS: [(&[Kind], &[&str]); 7] = [
    (&SERVERS, &[POD_LABELS]),
    (&[SERVICE], &[SELECTOR, LOAD_BALANCER]),
    (&[INGRESS], &[LOAD_BALANCER]),
    (&[GATEWAY], &[GATEWAY_ADDRESSES]),
    (&WEBHOOKS, &["webhooks.failurePolicy", "webhooks.clientConfig.service"]),
    (&ROLES, &["rules", "aggregationRule"]),
    // Its link tells whether it has a volume.
    (&[CLAIM], &[]),
];

/// A list with the links and the facts of each object.
pub fn query(cluster: &Cluster, of: &ApiType) -> Query {
    let facts = FACTS.iter().filter(|(kinds, _)| is_among(kinds, of)).flat_map(|(_, it)| *it);
    Query { links: true, fields: Fields::at(facts), ..Query::new(cluster, of) }
}

/// The kinds that go with an object however it is deleted, each with whether only links tell that.
pub fn bound_kinds(of: &ApiType) -> impl Iterator<Item = (Kind, bool)> {
    let linked = REFERENCES.iter().filter(|it| it.relation == Relation::GoesWith && it.to.is(of));
    let others = TAKES_WITHOUT_A_LINK.iter().filter(|(taker, _)| taker.is(of));
    linked.map(|it| (it.from, true)).chain(others.map(|(_, taken)| (*taken, false)))
}

/// The kinds that an object is known to own.
pub fn owned_kinds(of: &ApiType) -> &'static [Kind] {
    match OWNS.iter().find(|(owner, _)| owner.is(of)) {
        Some((_, owned)) => owned,
        None if of.is_extension() => &A_CUSTOM_KIND_OWNS,
        None => &[],
    }
}

/// Every kind that the delete of an object is known to take, through all levels.
pub fn all_taken_kinds(of: &ApiType) -> Vec<Kind> {
    let (mut all, mut unvisited) = (Vec::<Kind>::new(), vec![of.clone()]);
    while let Some(of) = unvisited.pop() {
        for kind in bound_kinds(&of).map(|it| it.0).chain(owned_kinds(&of).iter().copied()) {
            if all.iter().all(|known| known.resource != kind.resource) {
                all.push(kind);
                unvisited.push(ApiType::named(kind.resource));
            }
        }
    }
    all
}

/// The kinds that may need an object. One may come several times.
pub fn needing_kinds(of: &ApiType) -> impl Iterator<Item = Kind> {
    let linked = REFERENCES.iter().filter(|it| it.relation == Relation::Needs && it.to.is(of));
    linked.map(|it| it.from).chain(NEED_A_SERVER.into_iter().filter(|_| is_among(&SERVERS, of)))
}

/// The object's own kind, if what its delete does depends on more than its metadata.
pub fn telling_kind(of: &ApiType) -> Option<Kind> {
    let telling = [&SERVERS[..], &[SERVICE, INGRESS, GATEWAY, CLAIM]].concat();
    telling.into_iter().find(|kind| kind.is(of))
}
