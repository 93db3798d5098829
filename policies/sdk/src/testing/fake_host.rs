//! Answers one part's calls from a [`Scenario`].

use std::cell::RefCell;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Plan, PlannedStep, Scenario};
use crate::host::{Host, Pages};
use crate::{
    Answer, Cluster, Discovery, Object, Outcome, Query, ServedType, Type, UnavailableGroup,
};

/// Each part's name, and whether it is optional.
type Splits = Vec<(String, bool)>;

pub struct FakeHost<'a> {
    scenario: &'a Scenario,
    said: RefCell<Plan>,
    splits: RefCell<Splits>,
    failed_read: RefCell<Option<String>>,
}

impl<'a> FakeHost<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            said: RefCell::default(),
            splits: RefCell::default(),
            failed_read: RefCell::default(),
        }
    }

    /// Like the real host, voids the evaluation after a failed read that the policy swallowed.
    pub fn finish(self, answer: Result<Answer>) -> Result<(Answer, Plan, Splits)> {
        let answer = answer?;
        if let Some(error) = self.failed_read.take() {
            bail!(error);
        }
        Ok((answer, self.said.take(), self.splits.take()))
    }

    fn type_of(&self, cluster: &Cluster, object: &Value) -> ServedType {
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let declared = self.scenario.served.iter().find(|(on, served)| {
            on == cluster && served.kind == kind && served.api_type.api_version == api_version
        });
        declared.map(|(_, served)| served.clone()).unwrap_or_else(|| {
            let api_type =
                Type { api_version: api_version.to_owned().into(), resource: plural(kind).into() };
            served_type(api_type, kind, object["metadata"]["namespace"].is_string())
        })
    }

    fn matches(&self, query: &Query, cluster: &Cluster, object: &Value) -> bool {
        let metadata = &object["metadata"];
        *cluster == query.cluster
            && self.type_of(cluster, object).api_type.to_string() == query.api_type.to_string()
            && query.namespace.as_ref().is_none_or(|wanted| metadata["namespace"] == *wanted)
            && query.name.as_ref().is_none_or(|wanted| metadata["name"] == *wanted)
            && query.labels.iter().all(|(key, value)| metadata["labels"][key] == *value)
    }

    fn planned(&self, step: &str) -> PlannedStep {
        let json: Value = parse(step);
        let (cluster, object) = match json["target"].as_u64() {
            Some(handle) => self.scenario.objects[handle as usize].clone(),
            None => (parse(&json["cluster"].to_string()), json["body"].clone()),
        };
        let earlier = &self.said.borrow().steps;
        let after: Option<Vec<usize>> = parse(&json["after"].to_string());
        let takes: Option<Vec<usize>> = parse(&json["takes"].to_string());
        PlannedStep {
            summary: format!("{} {}", text(&json["action"]), label(&object)),
            cluster,
            reason: text(&json["reason"]).to_owned(),
            after: after.iter().flatten().map(|id| earlier[*id].summary.clone()).collect(),
            takes: takes.iter().flatten().map(|it| label(&self.scenario.objects[*it].1)).collect(),
            json,
        }
    }
}

impl Host for FakeHost<'_> {
    fn list(&self, query: &str) -> Pages {
        let query: Query = parse(query);
        if self.scenario.unreadable.contains(&(query.cluster.clone(), query.api_type.clone())) {
            let error = format!("cannot list {}", query.api_type);
            if !query.optional {
                self.failed_read.replace(Some(error.clone()));
            }
            return Box::new(std::iter::once(Err(error)));
        }
        let page = (0..)
            .zip(&self.scenario.objects)
            .filter(|(_, (cluster, object))| self.matches(&query, cluster, object))
            .map(|(handle, (_, object))| raw_object(handle, object))
            .collect();
        Box::new(std::iter::once(Ok(page)))
    }

    fn discover(&self, cluster: &str) -> Result<String, String> {
        let cluster: Cluster = parse(cluster);
        let Scenario { served, objects, unavailable, .. } = self.scenario;
        let declared = on(&cluster, served).cloned();
        let present = on(&cluster, objects).map(|object| self.type_of(&cluster, object));
        let mut types: Vec<_> = declared.chain(present).collect();
        types.sort_by_key(|served| (served.api_type.group().to_owned(), served.kind.clone()));
        types.dedup_by_key(|served| served.api_type.to_string());
        let unavailable = on(&cluster, unavailable)
            .map(|group| UnavailableGroup { group: group.clone(), reason: "it is down".into() })
            .collect();
        Ok(json!(Discovery { types, unavailable, partial: false }).to_string())
    }

    fn propose(&self, step: &str) -> u32 {
        let step = self.planned(step);
        let steps = &mut self.said.borrow_mut().steps;
        steps.push(step);
        steps.len() as u32 - 1
    }

    fn outcome_of(&self, step: &str) -> Option<Outcome> {
        let summary = self.planned(step).summary;
        self.scenario
            .outcomes
            .iter()
            .find(|(step, _)| *step == summary)
            .map(|(_, outcome)| *outcome)
    }

    fn protect(&self, object: u32, reason: &str) {
        let (_, object) = &self.scenario.objects[object as usize];
        self.said.borrow_mut().protected.push((label(object), reason.to_owned()));
    }

    fn keep(&self, object: u32, reason: &str) {
        let (_, object) = &self.scenario.objects[object as usize];
        self.said.borrow_mut().kept.push((label(object), reason.to_owned()));
    }

    fn note(&self, text: &str) {
        self.said.borrow_mut().notes.push(text.to_owned());
    }

    fn warn(&self, text: &str) {
        self.said.borrow_mut().warnings.push(text.to_owned());
    }

    fn problem(&self, text: &str) {
        self.said.borrow_mut().errors.push(text.to_owned());
    }

    fn wake_at(&self, time: &str) {
        self.said.borrow_mut().wake_by(time.parse().expect("the SDK writes valid times"));
    }

    fn split(&self, part: &str, optional: bool) {
        self.splits.borrow_mut().push((part.to_owned(), optional));
    }
}

pub fn served_type(api_type: Type, kind: &str, namespaced: bool) -> ServedType {
    ServedType {
        names: vec![api_type.resource.to_string(), kind.to_lowercase()],
        verbs: ["create", "delete", "get", "list", "patch", "watch"].map(String::from).into(),
        kind: kind.to_owned(),
        api_type,
        namespaced,
    }
}

fn on<'a, T>(cluster: &'a Cluster, all: &'a [(Cluster, T)]) -> impl Iterator<Item = &'a T> {
    all.iter().filter(move |(on, _)| on == cluster).map(|(_, item)| item)
}

fn raw_object(handle: u32, object: &Value) -> Object<String> {
    let metadata = &object["metadata"];
    let name = text(&metadata["name"]);
    Object {
        handle,
        name: name.to_owned(),
        namespace: metadata["namespace"].as_str().map(str::to_owned),
        uid: metadata["uid"].as_str().map_or_else(|| format!("uid-{name}"), str::to_owned),
        terminating: metadata["deletionTimestamp"].is_string(),
        fields: without_nulls(object).to_string(),
    }
}

/// The host leaves out fields that are null.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key.as_str(), without_nulls(field)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

fn label(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), raw_object(0, object))
}

fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.as_bytes() {
        b"endpoints" => kind,
        [.., b's' | b'x'] => kind + "es",
        [.., before, b'y'] if !b"aeiou".contains(before) => {
            kind[..kind.len() - 1].to_owned() + "ies"
        }
        _ => kind + "s",
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).expect("the SDK writes valid JSON")
}
