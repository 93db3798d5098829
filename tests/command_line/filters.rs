//! A policy's arguments, and the host's filters on its targets.

use std::time::{Duration, Instant};

use e2e::objects::{config_map, merged, name, node};
use e2e::{Cluster, Proxy, When, json, unique};

use crate::command_line::litter::{Litter, VOLUMES};

#[test]
fn a_list_takes_repeats_commas_and_files() {
    let (first, second) = (Litter::new(1), Litter::new(1));
    let (a, b) = (&first.class, &second.class);
    let cli = first.cluster.cli();
    cli.write("classes", format!("{a}\n{b}\n"));
    cli.write("from windows", format!("\u{feff}{a}\r\n\r\n{b}\r\n"));
    let spellings =
        [&format!("{a} --storage-class={b}"), &format!("{a},{b}"), "@classes", "'@from windows'"];
    for classes in spellings {
        let run = cli.run(format!("stale-local-pvs --storage-class {classes} --dry-run -o json"));
        run.succeeds().has_steps("planned", [first.name(0), second.name(0)]);
    }
}

#[test]
fn a_required_list_refuses_to_be_empty() {
    let proxy = Proxy::start(Cluster::shared());
    let cli = proxy.cli();
    cli.write("empty", "\n");
    for classes in ["''", ",", "@empty", "@missing"] {
        let run = cli.run(format!("stale-local-pvs --storage-class {classes} --yes"));
        run.exits(2).stderr_has(classes.strip_prefix('@').unwrap_or("storage-class"));
    }
    assert_eq!(proxy.count(When::write()), 0);
}

#[test]
fn a_selector_filters_the_deletes_and_not_the_evidence() {
    let litter = Litter::new(3);
    let label = |object, tier| {
        litter.cluster.patch(object, json!({"metadata": {"labels": {"tier": tier}}}))
    };
    label(&litter.stale[0], "scratch");
    label(&litter.stale[1], "gold");
    // Its Node has no such label, and must be seen all the same.
    label(&litter.live, "scratch");
    let cli = litter.cluster.cli();

    let cases: [(_, &[usize]); 5] = [
        ("tier!=gold", &[0, 2]),
        ("tier", &[0, 1]),
        ("!tier", &[2]),
        ("tier in (gold, silver)", &[1]),
        ("tier,tier notin (gold)", &[0]),
    ];
    for (selector, chosen) in cases {
        let run = cli.run(litter.policy(format!("-l '{selector}' --dry-run -o json")));
        run.succeeds().has_steps("planned", chosen.iter().map(|index| litter.name(*index)));
    }
    let run = cli.run(litter.policy("-l tier=scratch --yes -o json")).succeeds();
    assert_eq!(run.kept_names(), [litter.name(1), litter.name(2)], "{run}");
    litter.assert_left([1, 2]);
}

#[test]
fn exclude_takes_a_type_by_any_of_its_names() {
    let litter = Litter::new(5);
    let types = ["pv", "persistentvolume", "persistentvolumes", "PersistentVolume", "configmap"];
    let flags =
        types.iter().zip(litter.names()).map(|(of, name)| format!(" --exclude {of}/{name}"));
    let run = litter.cluster.cli().run(litter.policy("--yes -o json") + &flags.collect::<String>());
    let run = run.succeeds().has_steps("done", [litter.name(4)]);
    assert!(run.kept_reason(litter.name(0)).contains("--exclude"), "{run}");
    litter.assert_left(0..4);
}

#[test]
fn an_exclusion_of_a_misspelt_type_stops_the_run() {
    let litter = Litter::new(1);
    let flags = format!("--yes --exclude persistantvolume/{}", litter.name(0));
    litter.cluster.cli().run(litter.policy(flags)).exits(2).stderr_has("persistantvolume");
    litter.assert_untouched();
}

#[test]
fn the_namespace_comes_from_the_context_or_the_flags_and_globs_exclude() {
    let (cluster, team) = (Cluster::shared(), unique("team"));
    let [dev, prod] = ["dev", "prod"].map(|stage| {
        let namespace = cluster.namespace(&format!("{team}-{stage}"));
        let marks = json!({"metadata": {"annotations": {"kubectl-cleanup/expires": "2001-01-01"}}});
        cluster.create(&merged(config_map(&namespace, stage), marks));
        namespace
    });
    let cli = cluster.admin().in_namespace(&dev).cli();
    let plan =
        |flags: &str| cli.run(format!("expired configmaps --dry-run -o json {flags}")).succeeds();

    assert_eq!(plan("").has_steps("planned", ["dev"]).step("dev")["namespace"], dev);
    plan(&format!("-n {prod}")).has_steps("planned", ["prod"]);
    plan("-A").has_steps("planned", ["dev", "prod"]);
    plan(&format!("-A --exclude-namespace '{team}-prod-*'")).has_steps("planned", ["dev"]);
}

#[test]
fn older_than_keeps_the_young() {
    let litter = Litter::new(2);
    let (proxy, old) = (Proxy::start(litter.cluster), litter.name(0).to_owned());
    let backdate = e2e::Fault::edit_objects(move |_, volume| {
        if volume["metadata"]["name"] == old {
            volume["metadata"]["creationTimestamp"] = json!("2001-01-01T00:00:00Z");
        }
    });
    proxy.on(When::resource(VOLUMES), backdate);
    for age in ["90m", "1h30m", "7d"] {
        let run = proxy.cli().run(litter.policy(format!("--older-than {age} --dry-run -o json")));
        run.succeeds().has_steps("planned", [litter.name(0)]);
    }
    let run = proxy.cli().run(litter.policy("--older-than 2w --yes -o json")).succeeds();
    assert!(run.kept_reason(litter.name(1)).contains("--older-than"), "{run}");
    litter.assert_left([1]);
}

#[test]
fn a_run_waits_for_settling_outside_its_timeout_and_a_dry_run_does_not() {
    let litter = Litter::new(1);
    let proxy = Proxy::start(litter.cluster);
    let dry_run = proxy.cli().run(litter.policy("--settle 1h --dry-run -o json"));
    dry_run.succeeds().has_steps("planned", litter.names());

    let start = Instant::now();
    proxy.cli().run(litter.policy("--settle 3s --timeout 2s --yes")).succeeds();
    assert!(proxy.wait_for(When::delete(VOLUMES)).time - start >= Duration::from_secs(3));
    litter.assert_cleaned();
}

#[test]
fn a_volume_whose_node_returns_while_it_settles_stays() {
    let litter = Litter::new(1);
    let proxy = Proxy::start(litter.cluster);
    let run = proxy.cli().spawn(litter.policy("--settle 1h --yes -o json"));
    proxy.wait_for(When::watch("nodes"));
    litter.cluster.create(&node(&litter.node));
    run.wait().succeeds().has_steps("skipped", [name(&litter.stale[0])]);
    litter.assert_untouched();
}
