//! VolumeAttachments, which join a volume to a Node.

use kubectl_cleanup_sdk::prelude::*;

use crate::{Sweep, Verdict, names};

pub const TARGETS: &[&str] = &["nodes", "persistentvolumes"];

fields! {
    struct Attachment { metadata: Metadata, spec: Spec }
    struct Spec { node_name: String, source: Source }
    struct Source { persistent_volume_name: Option<String> }
}

pub fn judge(sweep: &Sweep) -> Result<()> {
    let attachments = sweep.suspects::<Attachment>(|it| &it.metadata)?;
    if attachments.is_empty() {
        return Ok(());
    }
    let nodes = names(sweep.run, Type::new("v1", "nodes"))?;
    let volumes = names(sweep.run, Type::new("v1", "persistentvolumes"))?;
    for attachment in &attachments {
        let Spec { node_name: node, source } = &attachment.spec;
        let verdict = match &source.persistent_volume_name {
            _ if nodes.contains(node) => Verdict::Stays(format!("its Node {node} exists")),
            Some(volume) if volumes.contains(volume) => {
                Verdict::Stays(format!("its volume {volume} exists"))
            }
            Some(volume) => {
                Verdict::Dangles(format!("its Node {node} and its volume {volume} are gone"))
            }
            None => Verdict::stays("its disk has no PersistentVolume to look for"),
        };
        sweep.conclude(attachment, verdict);
    }
    Ok(())
}
