//! Which Ingress would answer for a path if the one that has it were gone.
//!
//! People hide a path by sending it to a Service that does not exist.

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::backends::{Backend, Ingress};

/// Each path of each host, with the Ingress that serves it. A default backend has the empty path,
/// and the empty host stands for all.
pub struct Routes<'a>(HashMap<&'a str, Vec<(&'a str, &'a Object<Ingress>)>>);

impl<'a> Routes<'a> {
    pub fn new(
        ingresses: &'a [Object<Ingress>],
        answers: impl Fn(&Object<Ingress>, &Backend) -> bool,
    ) -> Self {
        let mut routes = HashMap::<_, Vec<_>>::new();
        for ingress in ingresses {
            let default = ingress.spec.default_backend.as_ref().filter(|it| answers(ingress, it));
            if default.is_some() && ingress.spec.rules.is_empty() {
                routes.entry("").or_default().push(("", ingress));
            }
            for rule in &ingress.spec.rules {
                let paths = rule.http.paths.iter().map(|it| (it.path.as_str(), &it.backend));
                let all = paths.chain(ingress.spec.default_backend.iter().map(|it| ("", it)));
                let live = all.filter(|(_, backend)| answers(ingress, backend));
                routes
                    .entry(rule.host.as_str())
                    .or_default()
                    .extend(live.map(|(path, _)| (path, ingress)));
            }
        }
        Self(routes)
    }

    pub fn why_it_stays(&self, ingress: &Object<Ingress>) -> Option<String> {
        ingress.spec.rules.iter().find_map(|rule| {
            let wildcard = rule.host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
            let hosts = [&*rule.host].into_iter().chain(wildcard.as_deref()).chain([""]);
            let mut others = hosts.filter_map(|host| self.0.get(host)).flatten();
            others.find_map(|(start, other)| {
                let hidden = rule.http.paths.iter().find(|it| covers(start, &it.path))?;
                Some(format!(
                    "without it, {}{} would fall to the Ingress {other}",
                    rule.host, hidden.path
                ))
            })
        })
    }
}

/// Controllers differ in how they match, so a pattern counts by the text before it.
fn covers(start: &str, path: &str) -> bool {
    let start = start.trim_start_matches('^').split(['(', '[', '*', '?', '$', '\\']).next();
    path.trim_start_matches('^').starts_with(start.unwrap_or_default().trim_end_matches(['/', '.']))
}
