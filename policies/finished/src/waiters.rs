//! Finds the workloads that wait for a Job, as with `kubectl wait job/migrate`. Without the Job,
//! none of their new Pods would start.

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::wire::{Container, Job, PodSpec, WORKLOADS, Workload};

/// Who waits, by namespace and by what they say: a word, or two that may be a label and its value.
#[derive(Default)]
pub struct Waiters(HashMap<String, HashMap<String, String>>);

impl Waiters {
    /// Adds the workloads that have no Pod at the moment. Their Pods show the others too, so a
    /// user who may list only Jobs and Pods can go on.
    pub fn add_templates(&mut self, run: &Run) {
        let open = |(of, _): &(Type, _)| of.clone().in_namespace(run.namespace()).optional();
        let listings = WORKLOADS.each_ref().map(|it| run.open::<Workload>(open(it)));
        let mut unread = Vec::new();
        for ((of, kind), listing) in WORKLOADS.iter().zip(listings) {
            match listing.all() {
                Ok(all) => all.iter().for_each(|it| self.add(kind, it, it.spec.pod())),
                Err(_) => unread.push(of.to_string()),
            }
        }
        if !unread.is_empty() {
            run.warn(format!(
                "cannot list {}, so one that waits for a Job is seen only by its Pods",
                unread.join(", ")
            ));
        }
    }

    pub fn add<T>(&mut self, kind: &str, workload: &Object<T>, pod: &PodSpec) {
        let init = pod.init_containers.iter().map(|container| (container, true));
        for (container, is_init) in init.chain(pod.containers.iter().map(|it| (it, false))) {
            let text = instructions(container);
            let lowercase = text.to_ascii_lowercase();
            let waits = is_init || lowercase.contains("wait");
            let speaks_of_jobs = lowercase.contains("job");
            if !waits && !speaks_of_jobs {
                continue;
            }
            let mut signs: Vec<_> = names(&text).map(str::to_owned).collect();
            if waits && speaks_of_jobs {
                signs.extend(labels(&text));
            }
            let own = workload.namespace.as_deref().unwrap_or_default();
            for namespace in namespaces(&text).chain([own]) {
                let known = self.0.entry(namespace.to_owned()).or_default();
                for sign in &signs {
                    known.entry(sign.clone()).or_insert_with(|| format!("{kind} {workload}"));
                }
            }
        }
    }

    pub fn of(&self, job: &Object<Job>) -> Option<&String> {
        let known = self.0.get(job.namespace.as_deref().unwrap_or_default())?;
        let mut labels = job.metadata.labels.iter().map(|(key, value)| format!("{key}={value}"));
        known.get(&job.name).or_else(|| labels.find_map(|label| known.get(&label)))
    }
}

/// A container's command, arguments and environment, with the variables filled in.
fn instructions(Container { command, args, env }: &Container) -> String {
    let mut text = [command.join(" "), args.join(" ")].join(" ");
    for variable in env {
        text.extend([" ", &variable.name, "=", &variable.value]);
    }
    // A value that holds variables itself could double the text with each of them.
    for variable in env.iter().filter(|it| it.value.len() <= 253 && !it.value.contains('$')) {
        if !text.contains('$') {
            break;
        }
        let name = &variable.name;
        for spelling in [format!("$({name})"), format!("${{{name}}}"), format!("${name}-")] {
            let dash = if spelling.ends_with('-') { "-" } else { "" };
            text = text.replace(&spelling, &format!("{}{dash}", variable.value));
        }
    }
    text
}

fn words<'a>(text: &'a str, also: &'static str) -> impl Iterator<Item = &'a str> + Clone {
    let parts = text.split(move |c: char| !c.is_ascii_alphanumeric() && !also.contains(c));
    parts.filter(|word| !word.is_empty())
}

fn names(text: &str) -> impl Iterator<Item = &str> + Clone {
    words(text, "-.").map(|word| word.trim_matches(['-', '.']))
}

fn labels(text: &str) -> impl Iterator<Item = String> {
    let words = words(text, "-._/");
    let pairs = words.clone().zip(words.skip(1));
    pairs.map(|(key, value)| format!("{}={value}", key.strip_prefix("-l").unwrap_or(key)))
}

/// What follows `-n`, `--namespace` or `JOB_NAMESPACE=`.
fn namespaces(text: &str) -> impl Iterator<Item = &str> {
    let pairs = names(text).zip(names(text).skip(1));
    let introduces = |word: &str| word == "n" || word.eq_ignore_ascii_case("namespace");
    pairs.filter(move |(word, _)| introduces(word)).map(|(_, namespace)| namespace)
}
