//! Tests a policy natively: objects in, steps out.
//!
//! This runs the policy's own logic alone. `kubectl cleanup policy test` runs the built component
//! through the real sandbox, with its grants and the host's protections.

mod fake_host;

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Answer, Cluster, Outcome, Policy, Run, ServedType, Type};
use fake_host::FakeHost;

/// An object from a header such as `apps/v1 Deployment shop/web` or `v1 Node worker`, and its other
/// fields.
pub fn object(header: &str, mut fields: Value) -> Value {
    let [api_version, kind, path] = Vec::from_iter(header.split(' '))[..] else {
        panic!("`{header}` is not `API_VERSION KIND [NAMESPACE/]NAME`")
    };
    let (namespace, name) = path.split_once('/').map_or((None, path), |(a, b)| (Some(a), b));
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    fields["metadata"]["name"] = name.into();
    fields["metadata"]["namespace"] = namespace.into();
    fields
}

/// The clusters and the command line that a policy is evaluated against.
///
/// Every type can be listed. One is discovered if an object has it or [`serves`](Self::serves)
/// names it. An object without a UID has `uid-<name>`.
#[derive(Debug, Clone)]
pub struct Scenario {
    objects: Vec<(Cluster, Value)>,
    served: Vec<(Cluster, ServedType)>,
    unreadable: Vec<(Cluster, Type)>,
    unavailable: Vec<(Cluster, String)>,
    outcomes: Vec<(String, Outcome)>,
    request: Value,
}

/// What all parts of an evaluation said. A part that failed contributes its error alone.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    pub steps: Vec<PlannedStep>,
    /// `Kind/name`, and why it stays.
    pub kept: Vec<(String, String)>,
    /// `Kind/name`, and why no step may take it along. No step is held back by it here.
    pub protected: Vec<(String, String)>,
    pub notes: Vec<String>,
    /// Includes the failures of optional parts.
    pub warnings: Vec<String>,
    /// Problems, and the failures of required parts.
    pub errors: Vec<String>,
    /// What each waiting part waits for.
    pub waiting: Vec<String>,
    pub wake_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PlannedStep {
    /// `delete Kind/name`, or `delete Kind/namespace/name`.
    pub summary: String,
    pub cluster: Cluster,
    pub reason: String,
    /// The summaries of the steps that it comes after.
    pub after: Vec<String>,
    /// `Kind/name` or `Kind/namespace/name` of each object that it takes with it.
    pub takes: Vec<String>,
    /// The step as the host would receive it, for its body and options.
    pub json: Value,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            objects: Vec::new(),
            served: Vec::new(),
            unreadable: Vec::new(),
            unavailable: Vec::new(),
            outcomes: Vec::new(),
            request: json!({"arguments": {}, "now": Self::NOW, "run": "0123abcd", "roles": []}),
        }
    }
}

impl Scenario {
    /// The time of the evaluation, unless [`at`](Self::at) sets another.
    pub const NOW: &str = "2030-01-01T00:00:00Z";

    pub fn new() -> Self {
        Self::default()
    }

    pub fn object(self, object: Value) -> Self {
        self.objects([object])
    }

    pub fn objects(self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.objects_on(&Cluster::main(), objects)
    }

    pub fn objects_on(
        mut self,
        cluster: &Cluster,
        objects: impl IntoIterator<Item = Value>,
    ) -> Self {
        self.objects.extend(objects.into_iter().map(|object| (cluster.clone(), object)));
        self
    }

    /// Makes a type known that has no objects, or whose plural is irregular.
    pub fn serves(mut self, cluster: &Cluster, of: Type, kind: &str, namespaced: bool) -> Self {
        self.served.push((cluster.clone(), fake_host::served_type(of, kind, namespaced)));
        self
    }

    /// Makes lists of a type fail, as for a user who may not list it.
    pub fn unreadable(mut self, cluster: &Cluster, of: Type) -> Self {
        self.unreadable.push((cluster.clone(), of));
        self
    }

    /// Makes an API group fail in discovery.
    pub fn unavailable(mut self, cluster: &Cluster, group: &str) -> Self {
        self.unavailable.push((cluster.clone(), group.to_owned()));
        self
    }

    /// Sets what became of the step with this [summary](PlannedStep::summary) earlier in the run.
    pub fn outcome(mut self, summary: &str, outcome: Outcome) -> Self {
        self.outcomes.push((summary.to_owned(), outcome));
        self
    }

    /// Gives a parameter, by its flag's name, a value; a duration in seconds.
    pub fn argument(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.request["arguments"][name] = value.into();
        self
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.with("namespace", namespace)
    }

    /// Sets the roles that the user has bound.
    pub fn roles(self, roles: &[&str]) -> Self {
        self.with("roles", roles)
    }

    /// Sets what [`Run::older_than`] gives. No step is held back by it.
    pub fn older_than(self, age: Duration) -> Self {
        self.with("olderThanSeconds", age.as_secs_f64())
    }

    /// Sets the time, in RFC 3339.
    pub fn at(self, time: &str) -> Self {
        self.with("now", time)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.request[key] = value.into();
        self
    }

    /// Evaluates every part once.
    pub fn evaluate<P: Policy>(&self) -> Plan {
        let mut request = self.request.clone();
        for parameter in P::declare() {
            let argument = &mut request["arguments"][&parameter.name];
            if argument.is_null() {
                *argument = parameter.default;
            }
        }

        if request["olderThanSeconds"].is_null() {
            request["olderThanSeconds"] = P::manifest().older_than_seconds.unwrap_or(0).into();
        }

        let mut plan = Plan::default();
        let mut parts = VecDeque::from([(None, false)]);
        while let Some((part, optional)) = parts.pop_front() {
            request["part"] = json!(part);
            let host = FakeHost::new(self);
            let answer = Run::evaluate::<P>(&host, &request.to_string());
            let label = part.map_or(String::new(), |part: String| format!("{part}: "));
            match host.finish(answer) {
                Ok((answer, said, splits)) => {
                    plan.add(said, answer);
                    parts.extend(splits.into_iter().map(|(part, optional)| (Some(part), optional)));
                }
                Err(error) if optional => plan.warnings.push(format!("{label}{error:#}")),
                Err(error) => plan.errors.push(format!("{label}{error:#}")),
            }
        }
        plan
    }
}

impl Plan {
    /// The [summary](PlannedStep::summary) of each step, in the order proposed.
    pub fn summary(&self) -> Vec<&str> {
        self.steps.iter().map(|step| step.summary.as_str()).collect()
    }

    /// Why the object `Kind/name` or `Kind/namespace/name` stays, if the policy said so.
    pub fn why_kept(&self, object: &str) -> Option<&str> {
        self.kept.iter().find(|(kept, _)| kept == object).map(|(_, reason)| reason.as_str())
    }

    fn add(&mut self, part: Plan, answer: Answer) {
        self.steps.extend(part.steps);
        self.kept.extend(part.kept);
        self.protected.extend(part.protected);
        self.notes.extend(part.notes);
        self.warnings.extend(part.warnings);
        self.errors.extend(part.errors);
        if let Some(time) = part.wake_at {
            self.wake_by(time);
        }
        if let Answer::Waiting(reason) = answer {
            self.waiting.push(reason);
        }
    }

    fn wake_by(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }
}
