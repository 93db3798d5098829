//! What sends requests to Services: Ingresses, webhook configurations and APIServices.

use kubectl_cleanup_sdk::Fields;
use kubectl_cleanup_sdk::prelude::*;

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
    struct Ingress { metadata: Metadata, spec: IngressSpec }
    struct IngressSpec { default_backend: Option<Backend>, rules: Vec<Rule> }
    struct Rule { http: Http }
    struct Http { paths: Vec<Path> }
    struct Path { backend: Backend }
    struct Backend { service: Option<Service> }

    struct Hooks { metadata: Metadata, webhooks: Vec<Hook> }
    struct Hook { client_config: Backend }

    struct Api { metadata: Metadata, spec: Backend }

    struct Service { name: String, namespace: Option<String> }
}

/// Where an object sends requests, or why that does not decide.
type Backends<'a> = Result<Vec<&'a Backend>, String>;

pub fn judge_ingresses(sweep: &Sweep) -> Result<()> {
    judge(sweep, &sweep.suspects::<Ingress>(|it| &it.metadata)?, |Ingress { metadata, spec }| {
        let mut keys = metadata.annotations.keys();
        if let Some(key) = keys.find(|key| ANSWERS_ALONE.iter().any(|part| key.contains(part))) {
            return Err(format!("it may answer with no Service ({key})"));
        }
        let paths = spec.rules.iter().flat_map(|rule| &rule.http.paths);
        Ok(paths.map(|path| &path.backend).chain(&spec.default_backend).collect())
    })
}

pub fn judge_hooks(sweep: &Sweep) -> Result<()> {
    judge(sweep, &sweep.suspects::<Hooks>(|it| &it.metadata)?, |hooks| {
        Ok(hooks.webhooks.iter().map(|hook| &hook.client_config).collect())
    })
}

pub fn judge_apis(sweep: &Sweep) -> Result<()> {
    judge(sweep, &sweep.suspects::<Api>(|it| &it.metadata)?, |api| Ok(vec![&api.spec]))
}

fn judge<T: Fields>(sweep: &Sweep, senders: &[Object<T>], of: fn(&T) -> Backends) -> Result<()> {
    if senders.is_empty() {
        return Ok(());
    }
    let services = Type::new("v1", "services").in_namespace(sweep.run.namespace());
    let services = names(sweep.run, services)?;
    for sender in senders {
        let target = |backend: &Backend| {
            let Service { name, namespace } = backend.service.as_ref()?;
            let service =
                format!("{}/{name}", namespace.as_deref().unwrap_or(namespace_of(sender)));
            let exists = services.contains(&service);
            Some((service, exists))
        };
        let verdict = match of(sender).map(|all| all.into_iter().map(target).collect()) {
            Ok(Some::<Vec<_>>(targets)) => Verdict::by_targets("Service", targets),
            Ok(None) => Verdict::stays("it has a backend that is no Service"),
            Err(why) => Verdict::Stays(why),
        };
        sweep.conclude(sender, verdict);
    }
    Ok(())
}
