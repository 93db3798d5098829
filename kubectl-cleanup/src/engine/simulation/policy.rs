//! A careless policy: it deletes the free volumes of nodes that are gone, and takes a list that
//! failed for an empty one.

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
    /// The volumes are judged in a part of their own.
    pub splits: bool,
}

#[async_trait]
impl Policy for Careless {
    async fn evaluate(
        &self,
        request: &Request,
        mut session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        if self.splits && request.part.is_none() {
            session.split("volumes".to_owned(), false).unwrap();
            return (session, Ok(Answer::Done));
        }
        let mut lists = HashMap::new();
        for resource in if self.reads_nodes_first { [NODES, VOLUMES] } else { [VOLUMES, NODES] } {
            lists.insert(resource, read(&mut session, resource).await);
        }
        let nodes: HashSet<_> = lists[NODES].iter().map(|(_, name, _)| name.as_str()).collect();

        let mut proposed = HashMap::new();
        for (handle, name, volume) in &lists[VOLUMES] {
            let spec = &volume["spec"];
            if spec["free"] == true && !nodes.contains(spec["node"].as_str().unwrap()) {
                let after =
                    Vec::from_iter(spec["after"].as_str().and_then(|name| proposed.get(name)));
                let step = json!({
                    "action": "delete",
                    "target": handle,
                    "reason": "its node is gone",
                    "after": after,
                });
                let number = session.propose(&step.to_string()).unwrap();
                proposed.insert(name.as_str(), number);
            }
        }
        let waits = self.waits && !proposed.is_empty();
        (session, Ok(if waits { Answer::Waiting("volumes".to_owned()) } else { Answer::Done }))
    }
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
                serde_json::from_str(&object.fields.read()).unwrap(),
            ));
        }
    }
    objects
}
