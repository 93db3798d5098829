//! `--hold-disks`: the data of a deleted claim comes back too.

use e2e::objects::name;
use e2e::{Fault, Proxy, Signal, Value, When, eventually, json};

use super::Shop;
use crate::safety::scene::annotated;

const HELD_UNTIL: &str = "kubectl-cleanup/held-until";

fn policy_of(shop: &Shop, volume: &Value) -> Value {
    shop.cluster.get(volume)["spec"]["persistentVolumeReclaimPolicy"].clone()
}

fn provisioned_claim(shop: &Shop) -> (Value, Value) {
    let (claim, volume) = shop.claim("data", "Delete");
    let by = annotated(json!({}), "pv.kubernetes.io/provisioned-by", "disk.example.com");
    (claim, shop.cluster.patch(&volume, by))
}

fn delete(shop: &Shop) -> String {
    format!("where pvc/data -n {} --hold-disks 7d --yes", shop.name)
}

fn wait_until_released(shop: &Shop, volume: &Value) {
    eventually("it is released", || shop.cluster.get(volume)["status"]["phase"] == "Released");
}

#[test]
fn a_held_disk_comes_back_with_its_claim() {
    let shop = Shop::open();
    let (claim, volume) = provisioned_claim(&shop);
    let mut asked = shop.cli.terminal(format!("where pvc/data -n {}", shop.name));
    asked.answer("n");
    asked.wait().says("--hold-disks");

    shop.cli.run(delete(&shop)).succeeds().never_says("will be destroyed");
    wait_until_released(&shop, &volume);
    assert_eq!(policy_of(&shop, &volume), "Retain");
    shop.cli.run(format!("scan -n {}", shop.name)).says("held");

    shop.restore("").succeeds();
    assert_eq!(shop.bound(&claim)["spec"]["volumeName"], name(&volume));
    assert_eq!(policy_of(&shop, &volume), "Delete");
    assert!(shop.cluster.get(&volume)["metadata"]["annotations"][HELD_UNTIL].is_null());
}

#[test]
fn a_held_disk_is_destroyed_after_its_date_and_never_before() {
    let shop = Shop::open();
    let (_, volume) = provisioned_claim(&shop);
    shop.cli.run(delete(&shop)).succeeds();
    wait_until_released(&shop, &volume);
    let sweep = format!("released-pvs -n {} --older-than 0s --yes --wait=false", shop.name);
    for flags in ["", "--reclaim"] {
        shop.cli.run(format!("{sweep} {flags} -o json")).succeeds().has_no_steps();
    }
    shop.cluster.patch(&volume, annotated(json!({}), HELD_UNTIL, "2020-01-01T00:00:00Z"));
    shop.cli.run(sweep).succeeds();
    assert_eq!(policy_of(&shop, &volume), "Delete");
}

#[test]
fn a_claim_stays_if_its_disk_cannot_be_held_and_a_kill_between_the_two_loses_nothing() {
    let shop = Shop::open();
    let (claim, volume) = provisioned_claim(&shop);
    let proxy = Proxy::start(shop.cluster);
    let refusal = proxy.on(When::patch("persistentvolumes"), Fault::status(403));
    proxy.cli().run(delete(&shop)).exits(1);
    assert_eq!(proxy.count(When::delete("persistentvolumeclaims")), 0);
    refusal.lift();

    proxy.on(When::delete("persistentvolumeclaims").once(), Fault::hang());
    let cli = proxy.cli();
    let run = cli.spawn(delete(&shop));
    proxy.wait_for(When::delete("persistentvolumeclaims"));
    run.stop(Signal::KILL);
    assert!(shop.cluster.is_alive(&claim) && policy_of(&shop, &volume) == "Retain");
    cli.run("restore last --yes").succeeds();
    assert_eq!(policy_of(&shop, &volume), "Delete");
}

#[test]
fn a_volume_that_is_restored_by_name_waits_for_its_claim_and_is_not_reclaimed() {
    let shop = Shop::open();
    let (claim, volume) = provisioned_claim(&shop);
    shop.cli.run(format!("delete pvc/data -n {} --yes --wait=false", shop.name)).succeeds();
    wait_until_released(&shop, &volume);
    // As an operator would whose provisioner is down.
    shop.cluster.delete(&volume);
    shop.cluster.wait_until_gone(&volume);

    shop.restore(&format!("pv/{}", name(&volume))).succeeds();
    eventually("it is available", || shop.cluster.get(&volume)["status"]["phase"] == "Available");
    shop.restore("").succeeds();
    assert_eq!(shop.bound(&claim)["spec"]["volumeName"], name(&volume));
}
