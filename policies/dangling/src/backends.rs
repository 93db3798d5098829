//! What sends requests to Services: Ingresses, webhook configurations and APIServices.

use std::collections::HashSet;

use kubectl_cleanup_sdk::Fields;
use kubectl_cleanup_sdk::prelude::*;

use crate::routes::Routes;
use crate::{Sweep, Verdict, names, namespace_of};

/// Parts of the annotations with which a controller answers by itself, or from somewhere else.
const ANSWERS_ALONE: [&str; 9] = [
    "/actions.",
    "/default-backend",
    "/from-to-www-redirect",
    "/permanent-redirect",
    "/redirect-to",
    "/request-redirect",
    "/temporal-redirect",
    "-snippet",
    ".middlewares",
];

fields! {
    pub struct Ingress { metadata: Metadata, spec: IngressSpec }
    pub struct IngressSpec { default_backend: Option<Backend>, rules: Vec<Rule> }
    pub struct Rule { host: String, http: Http }
    pub struct Http { paths: Vec<Path> }
    pub struct Path { path: String, backend: Backend }
    pub struct Backend { service: Option<Service> }

    struct Hooks { metadata: Metadata, webhooks: Vec<Hook> }
    struct Hook { client_config: Backend }

    struct Api { metadata: Metadata, spec: Backend }

    pub struct Service { name: String, namespace: Option<String> }
}

/// Where an object sends requests, or why that does not decide.
type Backends<'a> = Result<Vec<&'a Backend>, String>;

const SERVICES: Type = Type::new("v1", "services");

pub fn judge_ingresses(sweep: &Sweep) -> Result<()> {
    let verdicts = verdicts::<Ingress>(
        sweep,
        |it| &it.metadata,
        |Ingress { metadata, spec }| {
            let mut keys = metadata.annotations.keys();
            if let Some(key) = keys.find(|key| ANSWERS_ALONE.iter().any(|part| key.contains(part)))
            {
                return Err(format!("it may answer with no Service ({key})"));
            }
            let paths = spec.rules.iter().flat_map(|rule| &rule.http.paths);
            Ok(paths.map(|path| &path.backend).chain(&spec.default_backend).collect())
        },
    )?;
    let (mut all, mut services) = (Vec::new(), HashSet::new());
    if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Dangles(_))) {
        // Ingresses of several namespaces can share a host, as far as the user may see those.
        let (run, ingresses) = (sweep.run, || Query::from(sweep.kind.of.clone()));
        all = run
            .list(ingresses().optional())
            .or_else(|_| run.list(ingresses().in_namespace(run.namespace())))?;
        services = names(run, SERVICES.in_namespace(run.namespace()))?;
    }
    let routes = Routes::new(&all, |ingress, backend| {
        let is_unread = sweep.run.namespace().is_some_and(|it| it != namespace_of(ingress));
        is_unread || backend.service_of(ingress).is_none_or(|name| services.contains(&name))
    });
    for (ingress, verdict) in verdicts {
        let hides = matches!(verdict, Verdict::Dangles(_)).then(|| routes.why_it_stays(&ingress));
        sweep.conclude(&ingress, hides.flatten().map_or(verdict, Verdict::Stays));
    }
    Ok(())
}

pub fn judge_hooks(sweep: &Sweep) -> Result<()> {
    let verdicts = verdicts::<Hooks>(
        sweep,
        |it| &it.metadata,
        |hooks| Ok(hooks.webhooks.iter().map(|hook| &hook.client_config).collect()),
    )?;
    verdicts.into_iter().for_each(|(hooks, verdict)| sweep.conclude(&hooks, verdict));
    Ok(())
}

pub fn judge_apis(sweep: &Sweep) -> Result<()> {
    let verdicts = verdicts::<Api>(sweep, |it| &it.metadata, |api| Ok(vec![&api.spec]))?;
    verdicts.into_iter().for_each(|(api, verdict)| sweep.conclude(&api, verdict));
    Ok(())
}

fn verdicts<T: Fields>(
    sweep: &Sweep,
    metadata: fn(&T) -> &Metadata,
    backends: fn(&T) -> Backends,
) -> Result<Vec<(Object<T>, Verdict)>> {
    let senders = sweep.suspects(metadata)?;
    if senders.is_empty() {
        return Ok(Vec::new());
    }
    let services = names(sweep.run, SERVICES.in_namespace(sweep.run.namespace()))?;
    let verdicts = senders.into_iter().map(|sender| {
        let target = |backend: &Backend| {
            let service = backend.service_of(&sender)?;
            let exists = services.contains(&service);
            Some((service, exists))
        };
        let verdict = match backends(&sender).map(|all| all.into_iter().map(target).collect()) {
            Ok(Some::<Vec<_>>(targets)) => Verdict::by_targets("Service", targets),
            Ok(None) => Verdict::stays("it has a backend that is no Service"),
            Err(why) => Verdict::Stays(why),
        };
        let verdict = sweep.unless_installed(verdict, (&sender, metadata(&sender)), None)?;
        Ok((sender, verdict))
    });
    verdicts.collect()
}

impl Backend {
    /// `namespace/name`.
    fn service_of<T>(&self, sender: &Object<T>) -> Option<String> {
        let Service { name, namespace } = self.service.as_ref()?;
        Some(format!("{}/{name}", namespace.as_deref().unwrap_or(namespace_of(sender))))
    }
}
