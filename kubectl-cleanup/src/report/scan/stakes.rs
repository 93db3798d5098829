//! What the findings of a scan cost.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytesize::ByteSize;

use crate::gate::guard::Guarded;
use crate::model::ApiType;
use crate::record::VolumeRecord;
use crate::report::table::Table;
use crate::report::terminal::counted;

/// The tag of a step that gives one up.
const LOAD_BALANCER: &str = "load-balancer";

/// Compares by what matters most.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stakes {
    /// The bytes that the steps would destroy, at once or after a hold.
    pub freed: u64,
    pub balancers: usize,
    /// The bytes of the disks that would stay at their provider.
    pub billed: u64,
    pub count: usize,
}

impl Stakes {
    /// Counts each object and each disk once. The host's own patches are no findings.
    pub fn of<'a>(steps: impl IntoIterator<Item = &'a Guarded>) -> Self {
        let (mut seen, mut all) = (HashSet::new(), Self::default());
        let (mut freed, mut billed) = (HashMap::new(), HashMap::new());
        let findings = steps.into_iter().filter(|step| step.held_until().is_none());
        for step in
            findings.filter(|step| seen.insert((&step.member().context, &step.target.object.uid)))
        {
            let place = (&step.member().context, step.target.cluster());
            let effects = step.impact().into_iter().flat_map(|it| &it.effects);
            billed.extend(
                effects.filter_map(|it| Some(((place, &it.object.name), it.storage.as_deref()?))),
            );
            freed.extend(disks_freed(step).into_iter().map(|(disk, size)| ((place, disk), size)));
            all.balancers += usize::from(step.tag.as_deref() == Some(LOAD_BALANCER));
            all.count += 1;
        }
        Self { freed: sum(freed.into_values()), billed: sum(billed.into_values()), ..all }
    }

    pub fn describe(&self) -> Option<String> {
        let gains = [
            (self.freed > 0).then(|| format!("{} of storage", ByteSize(self.freed))),
            (self.balancers > 0).then(|| counted(self.balancers, "load balancer")),
        ];
        let gains = gains.into_iter().flatten().reduce(|all, next| format!("{all} and {next}"));
        let rest = (self.billed > 0)
            .then(|| format!("{} of disks would stay, and still be billed", ByteSize(self.billed)));
        let parts =
            gains.map(|it| format!("the commands below would free {it}")).into_iter().chain(rest);
        parts.reduce(|all, next| format!("{all}; {next}"))
    }
}

/// Empty without `--owner-key`.
pub fn by_owner<'a>(steps: impl Iterator<Item = &'a Guarded>) -> Table {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    steps.for_each(|step| owners.entry(step.owner()).or_default().push(step));
    let has_owners = owners.keys().any(Option::is_some);
    let mut rows =
        Vec::from_iter(owners.into_iter().map(|(owner, steps)| (Stakes::of(steps), owner)));
    rows.sort_by_key(|(stakes, _)| std::cmp::Reverse(*stakes));
    let cells = rows.into_iter().filter(|_| has_owners).map(|(it, owner)| {
        let owner = owner.unwrap_or("(none)").to_owned();
        [owner, it.count.to_string(), size(it.freed), size(it.billed), unless_zero(it.balancers)]
    });
    Table::new(["OWNER", "FOUND", "FREED", "STILL BILLED", "LOAD BALANCERS"], cells)
}

pub fn size(bytes: u64) -> String {
    if bytes > 0 { ByteSize(bytes).to_string() } else { String::new() }
}

pub fn unless_zero(count: usize) -> String {
    if count > 0 { count.to_string() } else { String::new() }
}

/// Each with what tells it apart, and its size. For a claim or a volume only the host knows whether
/// its disk goes too.
fn disks_freed(step: &Guarded) -> Vec<(&str, &str)> {
    let is_a_disk = step.target.is(ApiType::CLAIMS) || step.target.is(ApiType::VOLUMES);
    match step.storage.as_deref().filter(|_| !is_a_disk || step.destroys_own_disk()) {
        Some(own) => vec![(&step.target.object.uid, own)],
        None => volumes(step).map(|it| (&*it.name, &*it.storage)).collect(),
    }
}

/// What the policy says that the target holds, or else the volumes that would go with it.
pub fn storage(step: &Guarded) -> u64 {
    let of_volumes = || sum(volumes(step).map(|it| &*it.storage));
    step.storage.as_deref().and_then(quantity).unwrap_or_else(of_volumes)
}

fn volumes(step: &Guarded) -> impl Iterator<Item = &VolumeRecord> {
    step.cascade().into_iter().flat_map(|it| it.volumes.iter().chain(&it.held))
}

fn sum<'a>(quantities: impl Iterator<Item = &'a str>) -> u64 {
    quantities.filter_map(quantity).fold(0, u64::saturating_add)
}

/// `10Gi`, `500M`, `1e9` or a number of bytes.
pub fn quantity(text: &str) -> Option<u64> {
    let plain = text
        .parse::<f64>()
        .ok()
        .or_else(|| Some(text.strip_suffix('m')?.parse::<f64>().ok()? / 1000.0));
    plain.map(|bytes| bytes as u64).or_else(|| Some(text.parse::<ByteSize>().ok()?.0))
}
