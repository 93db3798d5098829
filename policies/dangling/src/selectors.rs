//! What picks Pods by their labels: Services, PodDisruptionBudgets and NetworkPolicies.

use std::collections::{BTreeMap, HashSet};

use kubectl_cleanup_sdk::prelude::*;

use crate::{Sweep, Verdict, namespace_of, workloads};

const SLICES: Type = Type::new("discovery.k8s.io/v1", "endpointslices");
/// The Pods of such a Service may all be in other clusters.
const SPANS_CLUSTERS: [&str; 2] = ["io.cilium/global-service", "service.cilium.io/global"];

fields! {
    struct Service { metadata: Metadata, spec: ServiceSpec }
    struct ServiceSpec { r#type: String, selector: BTreeMap<String, String> }
    struct Slice { metadata: SliceMetadata, endpoints: Vec<Endpoint> }
    struct SliceMetadata { labels: SliceLabels }
    struct SliceLabels { #[serde(rename = "kubernetes.io/service-name")] service: String }
    struct Endpoint { addresses: Vec<String> }

    struct Selecting { metadata: Metadata, spec: SelectingSpec }
    struct SelectingSpec { #[serde(alias = "podSelector")] selector: LabelSelector }
}

impl Service {
    fn selector(&self) -> LabelSelector {
        LabelSelector { match_labels: self.spec.selector.clone(), ..LabelSelector::default() }
    }
}

pub fn judge(sweep: &Sweep) -> Result<()> {
    let suspects = sweep.suspects::<Selecting>(|it| &it.metadata)?;
    let selectors = suspects.iter().map(|it| (namespace_of(it), it.spec.selector.clone()));
    for (suspect, verdict) in suspects.iter().zip(workloads::verdicts(sweep, selectors)?) {
        let selector = Some(&suspect.spec.selector);
        sweep.conclude(
            suspect,
            sweep.unless_installed(verdict, (suspect, &suspect.metadata), selector)?,
        );
    }
    Ok(())
}

pub fn judge_services(sweep: &Sweep) -> Result<()> {
    let mut services = sweep.suspects::<Service>(|it| &it.metadata)?;
    services.retain(|service| {
        needs_no_pods(service).inspect(|why| sweep.run.keep(service, why)).is_none()
    });
    let selectors = services.iter().map(|service| (namespace_of(service), service.selector()));
    let verdicts = workloads::verdicts(sweep, selectors)?;
    let any_dangles = verdicts.iter().any(|verdict| matches!(verdict, Verdict::Dangles(_)));
    let served = if any_dangles { with_endpoints(sweep.run)? } else { HashSet::new() };

    for (service, verdict) in services.iter().zip(verdicts) {
        let selector = service.selector();
        match sweep.unless_installed(verdict, (service, &service.metadata), Some(&selector))? {
            Verdict::Dangles(_) if served.contains(&service.to_string()) => {
                sweep.run.keep(service, "it has endpoints");
            }
            Verdict::Dangles(why) if service.spec.r#type == "LoadBalancer" => {
                let why = format!("{why}; it is a load balancer, and its address will be given up");
                sweep.conclude_as("load-balancer", service, Verdict::Dangles(why));
            }
            verdict => sweep.conclude(service, verdict),
        }
    }
    Ok(())
}

fn needs_no_pods(Service { metadata, spec }: &Service) -> Option<String> {
    if spec.selector.is_empty() || spec.r#type == "ExternalName" {
        return Some("it has no selector".to_owned());
    }
    let mark = SPANS_CLUSTERS.into_iter().find(|mark| metadata.has(mark))?;
    Some(format!("its Pods may be in other clusters ({mark})"))
}

/// `namespace/name` of each Service that has an address to send to, whoever put it there.
fn with_endpoints(run: &Run) -> Result<HashSet<String>> {
    let slices = run.list::<Slice>(SLICES.in_namespace(run.namespace()))?;
    let has_address = |slice: &Slice| slice.endpoints.iter().any(|it| !it.addresses.is_empty());
    let service =
        |it: &Object<Slice>| format!("{}/{}", namespace_of(it), it.metadata.labels.service);
    Ok(slices.iter().filter(|slice| has_address(slice)).map(service).collect())
}
