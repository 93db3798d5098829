//! The fields that are read by name. All else is only searched.

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::serde::Serialize;

fields! {
    /// A candidate, of any kind.
    pub struct Body {
        metadata: BodyMetadata,
        r#type: String,
        spec: ClaimSpec,
        status: ClaimStatus,
        aggregation_rule: Option<Nothing>,
        global_default: bool,
    }
    pub struct BodyMetadata { #[serde(flatten)] common: Metadata, finalizers: Vec<String> }
    pub struct ClaimSpec { resources: Resources }
    pub struct Resources { requests: Amounts }
    pub struct ClaimStatus { capacity: Amounts }
    pub struct Amounts { storage: Option<String> }

    pub struct Role { metadata: Metadata, rules: Vec<Rule>, aggregation_rule: Option<Aggregation> }
    pub struct Rule {
        api_groups: Vec<String>,
        resources: Vec<String>,
        resource_names: Vec<String>,
        verbs: Vec<String>,
    }
    pub struct Aggregation { cluster_role_selectors: Vec<LabelSelector> }
    pub struct Binding { role_ref: Subject, subjects: Vec<Subject> }
    pub struct Subject { kind: String, name: String, namespace: String }

    /// All of a Secret that a policy may search. Asking for no more leaves its data on the server.
    #[derive(Serialize)]
    pub struct OnlyMetadata { metadata: Value }

    /// A CustomResourceDefinition without its schemas, whose prose would name almost anything.
    #[derive(Serialize)]
    pub struct Definition { metadata: Value, spec: DefinitionSpec }
    #[derive(Serialize)]
    pub struct DefinitionSpec { conversion: Value }
}

impl Body {
    /// What a claim was given or, failing that, asked for.
    pub fn storage(&self) -> Option<&String> {
        self.status.capacity.storage.as_ref().or(self.spec.resources.requests.storage.as_ref())
    }
}

impl Role {
    pub fn aggregates(&self, part: &Metadata) -> bool {
        let mut selectors = self.aggregation_rule.iter().flat_map(|it| &it.cluster_role_selectors);
        selectors.any(|selector| selector.matches(&part.labels))
    }
}
