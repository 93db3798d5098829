//! Which Services select the Pods of which workloads.

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::Graph;
use super::graph::Address;
use super::kinds::{SERVERS, SERVICE, is_among};
use super::links::at_path;
use super::reading::{POD_LABELS, SELECTOR};
use crate::model::Target;

/// For each Service its workloads, and for each workload its Services.
pub type Selections<'a> = HashMap<Address<'a>, Vec<&'a Target>>;

impl<'a> Graph<'a> {
    /// The Services that select a workload's Pods.
    pub(super) fn services_of(&self, workload: &'a Target) -> &[&'a Target] {
        if is_among(&SERVERS, workload.api_type()) { self.paired_with(workload) } else { &[] }
    }

    /// The workloads whose Pods a Service selects.
    pub(super) fn servers_of(&self, service: &'a Target) -> &[&'a Target] {
        self.paired_with(service)
    }

    fn paired_with(&self, one: &'a Target) -> &[&'a Target] {
        self.selections.get(&Address::of(one)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn find_selections(&self) -> Selections<'a> {
        let (mut servers, mut services) = (Vec::new(), Vec::new());
        for object in self.all_described() {
            if SERVICE.is(object.api_type()) {
                services.push((object, self.labels_at(object, SELECTOR)));
            } else if is_among(&SERVERS, object.api_type()) {
                servers.push((object, self.labels_at(object, POD_LABELS)));
            }
        }
        let mut by_label = HashMap::<_, Vec<_>>::default();
        for server @ (workload, labels) in &servers {
            for label in labels {
                by_label
                    .entry((workload.cluster(), workload.namespace(), label))
                    .or_default()
                    .push(server);
            }
        }
        let mut selections = Selections::default();
        for (service, selector) in &services {
            let having = |label| by_label.get(&(service.cluster(), service.namespace(), label));
            let fewest = selector.iter().map(having).min_by_key(|it| it.map(Vec::len)).flatten();
            for (workload, labels) in fewest.into_iter().flatten() {
                if selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
                    selections.entry(Address::of(service)).or_default().push(workload);
                    selections.entry(Address::of(workload)).or_default().push(service);
                }
            }
        }
        selections
    }

    fn labels_at(&self, object: &'a Target, path: &str) -> Map<String, Value> {
        let facts = self.facts(object);
        at_path(&facts, path).first().and_then(|it| it.as_object()).cloned().unwrap_or_default()
    }
}
