//! What the guard knows of a PersistentVolume: its claim, and the disk behind it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// For each kind of source but CSI: the kind of disk, and the fields that tell one from another.
const SOURCES: [(&str, &str, &[&str]); 21] = [
    ("awsElasticBlockStore", AWS, &["volumeID"]),
    ("azureDisk", AZURE, &["diskURI"]),
    ("azureFile", "azureFile", &["secretName", "shareName"]),
    ("cephfs", "cephfs", &["path"]),
    ("cinder", "cinder.csi.openstack.org", &["volumeID"]),
    ("fc", "fc", &["targetWWNs", "lun", "wwids"]),
    ("flexVolume", "flexVolume", &["driver", "options"]),
    ("flocker", "flocker", &["datasetName", "datasetUUID"]),
    ("gcePersistentDisk", GCE, &["pdName"]),
    ("glusterfs", "glusterfs", &["endpoints", "path"]),
    ("hostPath", ON_A_NODE, &["path"]),
    ("iscsi", "iscsi", &["iqn", "lun"]),
    ("local", ON_A_NODE, &["path"]),
    ("nfs", NFS, &["server", "path"]),
    ("photonPersistentDisk", "photon", &["pdID"]),
    ("portworxVolume", "pxd.portworx.com", &["volumeID"]),
    ("quobyte", "quobyte", &["registry", "volume"]),
    ("rbd", RBD, &["pool", "image"]),
    ("scaleIO", "scaleIO", &["system", "volumeName"]),
    ("storageos", "storageos", &["volumeNamespace", "volumeName"]),
    ("vsphereVolume", "csi.vsphere.vmware.com", &["volumePath"]),
];

/// For CSI drivers whose handles differ for one disk: the ending of the driver's name, the kind of
/// disk, and the attributes that tell one from another.
const ATTRIBUTES: [(&str, &str, &[&str]); 3] = [
    ("nfs.csi.k8s.io", NFS, &["server", "share", "subdir"]),
    ("smb.csi.k8s.io", "smb", &["source", "subdir"]),
    ("rbd.csi.ceph.com", RBD, &["pool", "imageName"]),
];

const AWS: &str = "ebs.csi.aws.com";
const AZURE: &str = "disk.csi.azure.com";
const GCE: &str = "pd.csi.storage.gke.io";
const NFS: &str = "nfs";
const RBD: &str = "rbd";
const ON_A_NODE: &str = "node";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Volume {
    /// Of the claim that it is or was bound to.
    pub claim: ClaimRef,
    /// Whether its reclaim policy has its data destroyed once its claim is gone.
    pub destroys_disk: bool,
    pub is_released: bool,
    pub is_bound: bool,
    pub size: Box<str>,
    /// The fields of its spec that say where its disk is, as JSON. Few runs need to parse them.
    location: Box<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ClaimRef {
    pub namespace: Option<Box<str>>,
    pub uid: Box<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Disk {
    /// Paths that end in a slash, so that a folder's is the beginning of those of the folders in it.
    pub addresses: Box<[Box<str>]>,
    /// For a path on a node, the nodes that it may be on. Empty is any.
    hosts: Box<[String]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status<'a> {
    phase: Option<&'a str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capacity {
    storage: Value,
}

impl Volume {
    pub fn parse(spec: &RawValue, status: Option<&RawValue>) -> serde_json::Result<Self> {
        let phase = status.map(Status::deserialize).transpose()?.and_then(|it| it.phase);
        let mut volume = Self {
            is_released: phase == Some("Released"),
            is_bound: phase == Some("Bound"),
            ..Self::default()
        };
        let mut location = BTreeMap::new();
        for (key, json) in BTreeMap::<&str, &RawValue>::deserialize(spec)? {
            match key {
                "claimRef" => volume.claim = Option::deserialize(json)?.unwrap_or_default(),
                "capacity" => {
                    let capacity: Option<Capacity> = Option::deserialize(json)?;
                    volume.size = text(&capacity.unwrap_or_default().storage).into();
                }
                "persistentVolumeReclaimPolicy" => {
                    volume.destroys_disk =
                        matches!(Option::deserialize(json)?, Some("Delete" | "Recycle"));
                }
                "csi" | "nodeAffinity" => _ = location.insert(key, json),
                _ if SOURCES.iter().any(|it| it.0 == key) => _ = location.insert(key, json),
                _ => {}
            }
        }
        Ok(Self { location: serde_json::to_string(&location)?.into(), ..volume })
    }

    pub fn disk(&self) -> Disk {
        let spec: Value = serde_json::from_str(&self.location).unwrap_or_default();
        let (mut addresses, mut hosts) = (Vec::new(), Vec::new());
        for (source, kind, keys) in SOURCES.iter().filter(|it| spec.get(it.0).is_some()) {
            addresses.extend(address(kind, keys.iter().map(|key| text(&spec[source][key]))));
            if *kind == ON_A_NODE {
                hosts = hosts_of(&spec["nodeAffinity"]).unwrap_or_default();
            }
        }
        addresses.extend(csi_addresses(&spec["csi"]));
        Disk { addresses: addresses.into(), hosts: hosts.into() }
    }

    /// What its provider calls the disk. `None` for a path on a node, which costs nothing by itself.
    pub fn handle(&self) -> Option<String> {
        let spec = BTreeMap::<&str, &RawValue>::deserialize(
            &mut serde_json::Deserializer::from_str(&self.location),
        );
        let mut remote = SOURCES.iter().filter(|(_, kind, _)| *kind != ON_A_NODE);
        let spec = spec.ok()?;
        let (source, keys) = match remote.find(|it| spec.contains_key(it.0)) {
            Some((source, _, keys)) => (*source, *keys),
            None => ("csi", &["volumeHandle"][..]),
        };
        let source = Value::deserialize(*spec.get(source)?).ok()?;
        let parts = keys.iter().map(|key| text(&source[key])).filter(|it| !it.is_empty());
        Some(Vec::from_iter(parts).join(":"))
    }
}

impl Disk {
    /// Whether equal addresses mean the same disk, which on two nodes they do not.
    pub fn is_in_reach_of(&self, other: &Self) -> bool {
        self.hosts.is_empty()
            || other.hosts.is_empty()
            || self.hosts.iter().any(|host| other.hosts.contains(host))
    }
}

fn csi_addresses(csi: &Value) -> impl Iterator<Item = Box<str>> {
    let (driver, handle) = (text(&csi["driver"]), text(&csi["volumeHandle"]));
    let by_attributes = ATTRIBUTES.iter().find(|(ending, ..)| driver.ends_with(ending));
    let by_attributes = by_attributes.and_then(|(_, kind, keys)| {
        let attributes = csi["volumeAttributes"].as_object()?;
        let attribute = |wanted: &&str| {
            let found = attributes.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted));
            match found.map(|(_, value)| text(value)) {
                // The handle of a volume that was made by hand is its image.
                None if *wanted == "imageName" => handle.clone(),
                value => value.unwrap_or_default(),
            }
        };
        address(kind, keys.iter().map(attribute))
    });
    address(&driver, [handle]).into_iter().chain(by_attributes)
}

/// The same for every way of writing it. `None` if the parts are all empty.
fn address(kind: &str, parts: impl IntoIterator<Item = String>) -> Option<Box<str>> {
    let path = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/");
    let mut names = path.split('/').filter(|name| !matches!(*name, "" | "."));
    let names: String = match kind {
        _ if path.is_empty() => return None,
        // The zone and the project before the name may be left out.
        AWS | GCE => format!("{}/", names.next_back()?),
        AZURE => names.map(|name| format!("{}/", name.to_lowercase())).collect(),
        _ => names.flat_map(|name| [name, "/"]).collect(),
    };
    Some(format!("{kind}/{names}").into())
}

/// `None` if some term of the affinity does not name its nodes.
fn hosts_of(affinity: &Value) -> Option<Vec<String>> {
    let mut hosts = Vec::new();
    for term in affinity["required"]["nodeSelectorTerms"].as_array()? {
        let lists = ["matchExpressions", "matchFields"].map(|list| term[list].as_array());
        let names_hosts = |it: &&Value| {
            it["operator"] == "In"
                && (it["key"] == "kubernetes.io/hostname" || it["key"] == "metadata.name")
        };
        let named = lists.into_iter().flatten().flatten().find(names_hosts)?;
        hosts.extend(named["values"].as_array()?.iter().map(text));
    }
    Some(hosts)
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
