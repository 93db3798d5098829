//! `released-pvs --reclaim`, with the test as the provisioner.

use e2e::objects::*;
use e2e::*;

use crate::fixtures::*;

#[test]
fn reclaiming_is_guarded_as_a_delete_and_waits_for_the_provisioner() {
    let cluster = cluster();
    let ns = cluster.namespace("reclaim");
    let [doomed, excluded, young] = ["doomed", "excluded", "young"]
        .map(|stem| cluster.create(&released_volume(&unique(stem), &ns, "gone")));
    for volume in [&doomed, &excluded, &young] {
        eventually("it is released", || cluster.get(volume)["status"]["phase"] == "Released");
    }
    let policy_of = |volume| cluster.get(volume)["spec"]["persistentVolumeReclaimPolicy"].clone();
    let proxy = aged(cluster);
    let command = format!("released-pvs -n {ns} --reclaim --yes");

    proxy.cli().run(format!("{command} --max-deletes 1")).exits(1).stderr_has("--max-deletes");
    assert_eq!(proxy.count(When::write()), 0);

    let mut run = proxy.cli().spawn(format!("{command} --exclude pv/excluded-*"));
    run.wait_until("the policy has changed", |_| policy_of(&doomed) == "Delete");
    assert!(run.is_running() && cluster.is_alive(&doomed));
    cluster.delete(&doomed);
    run.wait().succeeds().stdout_has(&format!("will destroy the disk vol-{}", name(&doomed)));

    assert_eq!([policy_of(&excluded), policy_of(&young)], ["Retain", "Retain"]);
    assert_eq!(proxy.count(When::delete("persistentvolumes")), 0);
}
