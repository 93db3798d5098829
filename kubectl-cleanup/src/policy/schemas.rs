//! Holds the JSON schemas in `wit/` to the fields that the host reads.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::manifest::{Condition, Grant, Manifest, Parameter, Role, Scan};
use super::proposal::Proposal;

fn check<T: DeserializeOwned>(file: &str, pointer: &str) {
    let text = std::fs::read_to_string(format!("../wit/{file}.schema.json")).unwrap();
    let schema: Value = serde_json::from_str(&text).unwrap();
    let declared = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys();
    // The complaint about an unknown field lists the known ones.
    let complaint = serde_json::from_value::<T>(json!({"?": 0})).err().unwrap().to_string();
    let read: BTreeSet<_> = complaint.split('`').skip(3).step_by(2).collect();
    assert_eq!(read, declared.map(String::as_str).collect(), "{file}.schema.json#{pointer}");
}

#[test]
fn the_schemas_have_exactly_the_fields_that_the_host_reads() {
    check::<Manifest>("manifest", "");
    check::<Parameter>("manifest", "/$defs/parameter");
    check::<Role>("manifest", "/$defs/role");
    check::<Scan>("manifest", "/$defs/scan");
    check::<Grant>("manifest", "/$defs/grant");
    check::<Condition>("manifest", "/$defs/condition");
    check::<Proposal>("step", "");
}
