//! `released-pvs --reclaim`, with the test as the provisioner.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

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

#[test]
fn to_the_filters_a_volume_is_in_the_namespace_of_its_claim() {
    let cluster = cluster();
    let [prod, dev] = ["prod", "dev"].map(|stem| cluster.namespace(stem));
    let [of_prod, of_dev] =
        [&prod, &dev].map(|ns| cluster.create(&released_volume(&unique("pv"), ns, "gone")));
    for volume in [&of_prod, &of_dev] {
        eventually("it is released", || cluster.get(volume)["status"]["phase"] == "Released");
    }
    let proxy = aged(cluster);
    let plan = |command: String| proxy.cli().run(format!("{command} --dry-run -o json"));
    let filters = format!("--include-namespace {prod},{dev} --exclude-namespace 'prod-*'");
    for policy in ["released-pvs", "released-pvs --reclaim", "where pv --all"] {
        let steps = plan(format!("{policy} {filters}")).succeeds().steps("planned");
        assert!(
            !steps.is_empty() && steps.iter().all(|it| it["name"] == name(&of_dev)),
            "{steps:?}"
        );
    }
    plan(format!("released-pvs -n {dev} --max-deletes 60%")).exits(1).says("1 of the 1 ");
}

#[test]
fn no_step_destroys_a_disk_that_another_volume_points_to() {
    let cluster = cluster();
    let (ns, handle) = (cluster.namespace("shared-disk"), unique("disk"));
    let volume = |claim: &str, spec: Value| {
        let volume = released_volume(&unique(claim), &ns, claim);
        let on_the_disk =
            json!({"spec": {"storageClassName": "none", "csi": {"volumeHandle": handle}}});
        cluster.create(&merged(merged(volume, on_the_disk), json!({"spec": spec})))
    };
    let old = volume("old", json!({}));
    let live = volume(
        "live",
        json!({"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"uid": null}}),
    );
    let bound =
        cluster.create(&merged(claim(&ns, "live"), json!({"spec": {"volumeName": name(&live)}})));
    eventually("the binder has seen both", || {
        cluster.get(&old)["status"]["phase"] == "Released"
            && cluster.get(&bound)["status"]["phase"] == "Bound"
    });

    let proxy = aged(cluster);
    let run =
        |command: &str| proxy.cli().run(format!("{command} -n {ns} --yes -o json --show-kept"));
    assert!(run("released-pvs --reclaim").succeeds().kept_reason(name(&old)).contains(name(&live)));
    assert!(run("where pvc/live").succeeds().kept_reason("live").contains(name(&old)));
    assert_eq!(proxy.count(When::write()), 0);
}
