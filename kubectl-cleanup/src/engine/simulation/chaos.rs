//! What everyone else does to the cluster meanwhile.

use std::time::Duration;

use serde_json::{Value, json};

use super::world::{NAMESPACES, NODES, State, VOLUMES, World, name_of};

pub const KEEP: &str = "kubectl-cleanup/keep";
const NODE_NAMES: u8 = 4;
const VOLUME_NAMES: u8 = 10;

pub fn populate(state: &mut State) {
    for name in ["a", "b"] {
        mark_namespace(state, name, false);
    }
    for number in 0..NODE_NAMES {
        if state.percent(40) {
            add_node(state, &format!("n{number}"));
        }
    }
    for _ in 0..state.random.u8(..12) {
        let node = any_node(state);
        add_volume(state, &node);
    }
}

/// Never rests, so a run that chases changes never ends.
pub async fn run(world: World, longest_pause_ms: u64) {
    loop {
        let pause = world.lock().random.u64(1..longest_pause_ms);
        tokio::time::sleep(Duration::from_millis(pause)).await;
        world.change(act);
    }
}

fn act(state: &mut State) {
    let (node, name) = (any_node(state), format!("v{}", state.random.u8(..VOLUME_NAMES)));
    let volume = state.objects.get(&(VOLUMES, name.clone())).cloned();
    match (state.random.u8(..13), volume) {
        (0, _) => state.remove(NODES, &node),
        (1 | 9 | 10, _) => add_node(state, &node),
        (2, _) => add_volume(state, &node),
        // A new node and its volume, of which a lagging watch shows only the second.
        (3, _) if state.events.len() < 60 => {
            let node = format!("new{}", state.events.len());
            add_node(state, &node);
            add_volume(state, &node);
        }
        (4 | 5, Some(volume)) if volume["metadata"]["deletionTimestamp"].is_string() => {
            state.remove(VOLUMES, &name)
        }
        (5, Some(volume)) => edit(state, volume, "/spec/free", |free| json!(*free != true)),
        (6, Some(volume)) => edit(state, volume, "/metadata/labels", |_| json!({KEEP: "true"})),
        (7, Some(volume)) => state.store(VOLUMES, volume),
        (8, Some(_)) => state.remove(VOLUMES, &name),
        (11 | 12, _) => {
            let (name, is_marked) = (any_namespace(state), state.percent(50));
            mark_namespace(state, name, is_marked);
        }
        _ => {}
    }
}

fn edit(state: &mut State, mut volume: Value, pointer: &str, change: impl Fn(&Value) -> Value) {
    let field = volume.pointer_mut(pointer).unwrap();
    *field = change(field);
    state.store(VOLUMES, volume);
}

/// Much happens while a lid is closed, and the connections that would have told of it are dead.
pub fn sleep_through_changes(state: &mut State) {
    state.log(format_args!("sleep"));
    state.slept += Duration::from_secs(3600);
    state.oracle.woke_at = Some(tokio::time::Instant::now());
    state.oracle.saw("sleep");
    for _ in 0..6 {
        act(state);
    }
}

fn mark_namespace(state: &mut State, name: &str, is_marked: bool) {
    let labels = if is_marked { json!({KEEP: "true"}) } else { json!({}) };
    state.store(NAMESPACES, json!({"metadata": {"name": name, "uid": name, "labels": labels}}));
}

fn any_namespace(state: &mut State) -> &'static str {
    if state.percent(70) { "a" } else { "b" }
}

fn any_node(state: &mut State) -> String {
    format!("n{}", state.random.u8(..NODE_NAMES))
}

fn add_node(state: &mut State, name: &str) {
    if !state.objects.contains_key(&(NODES, name.to_owned())) {
        state.store(NODES, json!({"metadata": {"name": name}}));
    }
}

/// It may take the place of a namesake.
fn add_volume(state: &mut State, node: &str) {
    let number = state.random.u8(..VOLUME_NAMES);
    let tied = if state.oracle.scenario.has_many_ties { 90 } else { 25 };
    let volume = json!({
        "metadata": {
            "name": format!("v{number}"),
            "namespace": if number.is_multiple_of(3) { "b" } else { "a" },
            "labels": if state.percent(10) { json!({KEEP: "true"}) } else { json!({}) },
            "finalizers": state.percent(20).then_some(["hold"]),
        },
        "spec": {
            "node": node,
            "serial": state.events.len(),
            "free": state.percent(85),
            "after": (number > 0 && state.percent(tied)).then(|| format!("v{}", number - 1)),
        },
    });
    state.remove(VOLUMES, &name_of(&volume));
    state.store(VOLUMES, volume);
}
