//! Finds the volumes that would lose their data with the disk of another.

use std::collections::{BTreeMap, HashSet};

use super::Cascade;
use crate::model::{Cluster, Disk, Key, Step, Target, Volume, key};

/// With one of these, a volume's disk is destroyed even if the volume is deleted first.
const RECLAIMING_FINALIZERS: [&str; 2] =
    ["external-provisioner.volume.kubernetes.io/finalizer", "kubernetes.io/pv-controller"];

/// The volumes that stay, by the addresses of their disks.
#[derive(Default)]
pub struct DisksInUse<'a>(BTreeMap<(&'a Cluster, Box<str>), Volumes<'a>>);

type Volumes<'a> = Vec<(&'a Target, Disk)>;

impl Step {
    /// Whether its target is a volume whose disk a provisioner will destroy because of it.
    pub fn destroys_own_disk(&self) -> bool {
        let object = &self.target.object;
        let Some(volume) = object.volume.as_ref().filter(|_| self.may_take_others()) else {
            return false;
        };
        let policy =
            self.action.body().map(|patch| &patch["spec"]["persistentVolumeReclaimPolicy"]);
        let is_reclaimed =
            object.finalizers.iter().any(|it| RECLAIMING_FINALIZERS.contains(&&**it));
        policy.is_some_and(|policy| policy == "Delete") || (volume.destroys_disk && is_reclaimed)
    }
}

/// The volumes whose disks are destroyed because of a step.
fn destroyed<'a>(step: &'a Step, cascade: &'a Cascade) -> impl Iterator<Item = &'a Target> {
    let taken = cascade.objects.iter().filter(|it| volume(it).is_some_and(|it| it.destroys_disk));
    taken.chain(step.destroys_own_disk().then_some(&step.target))
}

fn volume(target: &Target) -> Option<&Volume> {
    target.object.volume.as_deref()
}

impl<'a> DisksInUse<'a> {
    /// Of the `listed` objects, once these steps have run.
    pub fn after<'s>(
        steps: impl Iterator<Item = (&'s Step, &'s Cascade)> + Clone,
        listed: &'a [Target],
    ) -> Self {
        let mut disks = Self::default();
        if steps.clone().all(|(step, cascade)| destroyed(step, cascade).next().is_none()) {
            return disks;
        }
        let mut going = HashSet::<Key>::new();
        for (step, cascade) in steps {
            going.extend(cascade.objects.iter().map(key));
            // A bound volume outlasts its own delete.
            let goes = volume(&step.target).is_some_and(|it| !it.is_bound);
            going.extend(goes.then(|| key(&step.target)));
        }
        for (target, volume) in listed.iter().filter_map(|it| Some((it, volume(it)?))) {
            let is_being_reclaimed = volume.is_released && volume.destroys_disk;
            if !is_being_reclaimed && !going.contains(&key(target)) {
                let disk = volume.disk();
                for address in &disk.addresses {
                    let users = disks.0.entry((target.cluster(), address.clone())).or_default();
                    users.push((target, disk.clone()));
                }
            }
        }
        disks
    }

    /// Why a step must not run, if it would destroy one of these disks or a folder that holds one.
    pub fn objection(&self, step: &Step, cascade: &Cascade) -> Option<String> {
        destroyed(step, cascade).find_map(|lost| {
            let disk = volume(lost)?.disk();
            let mut users = disk.addresses.iter().flat_map(|address| {
                let from = self.0.range((lost.cluster(), address.clone())..);
                let inside = from.take_while(|((cluster, other), _)| {
                    *cluster == lost.cluster() && other.starts_with(&**address)
                });
                inside.flat_map(|(_, users)| users)
            });
            let (user, _) =
                users.find(|(it, its)| key(it) != key(lost) && its.is_in_reach_of(&disk))?;
            Some(format!("it would destroy the disk of {lost}, which {user} also points to"))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::value::to_raw_value;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Action;
    use crate::model::fixtures::{edited, target};

    fn pv(name: &str, spec: &Value) -> Target {
        let volume = Volume::parse(&to_raw_value(spec).unwrap(), None).unwrap();
        let target = target(&format!("persistentvolumes/{name}"), json!({}));
        edited(target, |it| it.volume = Some(Arc::new(volume)))
    }

    fn reclaim(volume: &Target) -> Step {
        let patch = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
        Step::new(volume.clone(), Action::Patch(patch.into()), "why".into())
    }

    #[test]
    fn one_disk_is_known_however_two_volumes_write_it() {
        let csi =
            |driver: &str, handle: &str| json!({"csi": {"driver": driver, "volumeHandle": handle}});
        let nfs = |path: &str| json!({"nfs": {"server": "filer", "path": path}});
        let local = |path: &str, node: &str| {
            let on = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
            let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [on]}]});
            json!({"local": {"path": path}, "nodeAffinity": {"required": terms}})
        };
        let lun = |lun: u8| json!({"iscsi": {"iqn": "iqn.2020-01.com.example:a", "lun": lun}});
        let attributes = json!({"server": "filer", "share": "/a", "subDir": "b"});
        let cases = [
            (csi("d", "1"), csi("d", "1"), true),
            (csi("d", "1"), csi("d", "12"), false),
            (csi("d", "1"), csi("e", "1"), false),
            (
                csi("ebs.csi.aws.com", "vol-1"),
                json!({"awsElasticBlockStore": {"volumeID": "aws://a/vol-1"}}),
                true,
            ),
            (
                csi("pd.csi.storage.gke.io", "projects/p/zones/z/disks/d"),
                json!({"gcePersistentDisk": {"pdName": "d"}}),
                true,
            ),
            (
                csi("disk.csi.azure.com", "/S/Disks/D"),
                json!({"azureDisk": {"diskURI": "/s/disks/d"}}),
                true,
            ),
            (nfs("/a/b"), nfs("/a/b/"), true),
            (nfs("/a"), nfs("/a/b"), true),
            (nfs("/a/b"), nfs("/a"), false),
            (nfs("/a/b"), nfs("/a/bc"), false),
            (
                json!({"csi": {"driver": "nfs.csi.k8s.io", "volumeHandle": "x", "volumeAttributes": attributes}}),
                nfs("/a/b"),
                true,
            ),
            (local("/mnt/a", "one"), local("/mnt/a", "one"), true),
            (local("/mnt/a", "one"), local("/mnt/a", "two"), false),
            (local("/mnt/a", "one"), json!({"hostPath": {"path": "/mnt/a"}}), true),
            (lun(0), lun(0), true),
            (lun(0), lun(1), false),
            (json!({}), json!({}), false),
        ];
        for (destroyed, staying, is_refused) in cases {
            let all = [pv("old", &destroyed), pv("new", &staying)];
            let (step, cascade) = (reclaim(&all[0]), Cascade::default());
            let disks = DisksInUse::after([(&step, &cascade)].into_iter(), &all);
            assert_eq!(
                disks.objection(&step, &cascade).is_some(),
                is_refused,
                "{destroyed} {staying}"
            );
        }
    }

    #[test]
    fn a_disk_may_go_with_all_its_volumes() {
        let spec = json!({"csi": {"driver": "d", "volumeHandle": "1"}});
        let (all, cascade) = ([pv("a", &spec), pv("b", &spec)], Cascade::default());
        let steps = all.each_ref().map(reclaim);
        let disks = DisksInUse::after(steps.iter().map(|step| (step, &cascade)), &all);
        assert_eq!(disks.objection(&steps[0], &cascade), None);
    }
}
