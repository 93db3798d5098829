//! A careless policy: it gets rid of the free volumes of nodes that are gone, labels the others,
//! and takes a list that failed for an empty one.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::world::{NODES, VOLUMES};
use crate::policy::{Answer, Policy, Request, Session};
use crate::support::failure::Failure;

#[derive(Debug, Clone, Copy)]
pub struct Careless {
    pub reads_nodes_first: bool,
    /// It answers "waiting" while it has steps, and so may add more.
    pub waits: bool,
    /// How many parts of their own judge the volumes. A second one judges some of them again, so
    /// that a step can come after one that the other part owns.
    pub parts: usize,
    pub manner: Manner,
    pub labels: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manner {
    Delete,
    ClearFinalizers,
    /// It gives the volume an owner that does not exist.
    Disown,
}

#[async_trait]
impl Policy for Careless {
    async fn evaluate(
        &self,
        request: &Request,
        mut session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        if self.parts > 0 && request.part.is_none() {
            for part in &["some", "all"][2 - self.parts..] {
                session.split((*part).to_owned(), false).unwrap();
            }
            return (session, Ok(Answer::Done));
        }
        let mut lists = HashMap::new();
        for resource in if self.reads_nodes_first { [NODES, VOLUMES] } else { [VOLUMES, NODES] } {
            lists.insert(resource, read(&mut session, resource).await);
        }
        let nodes: HashSet<_> = lists[NODES].iter().map(|(_, name, _)| name.as_str()).collect();
        let is_judged =
            |name: &str| request.part.as_deref() != Some("some") || is_in_both_parts(name);
        let mut volumes: Vec<_> = lists[VOLUMES].iter().filter(|it| is_judged(&it.1)).collect();
        volumes.sort_by_key(|(_, name, _)| name);

        let mut proposed = HashMap::new();
        for (handle, name, volume) in volumes {
            let spec = &volume["spec"];
            let mut step = json!({"action": "patch", "target": handle, "reason": "why"});
            if spec["free"] == true && !nodes.contains(spec["node"].as_str().unwrap()) {
                step["after"] =
                    json!(Vec::from_iter(spec["after"].as_str().and_then(|it| proposed.get(it))));
                if self.manner == Manner::Disown {
                    step["body"] = json!({"metadata": {"ownerReferences": [{"uid": "nobody"}]}});
                } else {
                    step["action"] = "delete".into();
                    step["clearFinalizers"] = (self.manner == Manner::ClearFinalizers).into();
                }
                proposed.insert(name.as_str(), session.propose(&step.to_string()).unwrap());
            } else if self.labels && spec["free"] == false && spec["busy"].is_null() {
                step["body"] = json!({"spec": {"busy": true}});
                session.propose(&step.to_string()).unwrap();
            }
        }
        let waits = self.waits && !proposed.is_empty();
        (session, Ok(if waits { Answer::Waiting("volumes".to_owned()) } else { Answer::Done }))
    }
}

pub fn is_in_both_parts(volume: &str) -> bool {
    volume.ends_with(['0', '2', '4', '6', '8'])
}

async fn read(session: &mut Session, resource: &str) -> Vec<(u32, String, Value)> {
    let query =
        json!({"type": {"apiVersion": "v1", "resource": resource}, "fields": {"spec": true}});
    let list = session.open(serde_json::from_value(query).unwrap()).unwrap();
    let mut objects = Vec::new();
    while let Ok(Some(handles)) = session.next_page(list).await.unwrap() {
        for handle in handles {
            let object = &session.object(handle).unwrap().object;
            objects.push((
                handle,
                object.name.to_string(),
                serde_json::from_str(&object.fields.read().unwrap()).unwrap(),
            ));
        }
    }
    objects
}
