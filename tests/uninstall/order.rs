//! What must go first does, whatever order it is named in.

use e2e::objects::{config_map, crd, merged, name, object, owner_reference};
use e2e::{Fault, Proxy, When, eventually, json};

use super::cluster;
use super::stand_ins::{FINALIZER, Operator, as_file, is_going};
use crate::safety::scene::each;

/// Buckets in the operator's namespace and in another, some of them named in the file too.
fn random_install(seed: u64) -> (Operator, String, usize) {
    let (operator, mut random) = (Operator::install(), fastrand::Rng::with_seed(seed));
    let places = [operator.name.clone(), cluster().namespace("user")];
    let (mut file, count) = (operator.manifests.clone(), random.usize(1..5));
    for at in 0..count {
        let bucket = operator.bucket(&places[random.usize(..2)], &format!("bucket-{at}"));
        file.extend(random.bool().then_some(bucket));
    }
    file.push(operator.settings());
    random.shuffle(&mut file);
    (operator, as_file(&file), count)
}

#[test]
fn an_operator_is_uninstalled_with_nothing_left_hanging_and_installed_again() {
    each((0..4).map(|seed| (format!("seed {seed}"), seed)), |seed| {
        let ((operator, file, count), cli) = (random_install(seed), cluster().cli());
        let _running = operator.run();
        let run = cli.command("delete -f - --yes --timeout 80s").stdin(file).run().succeeds();
        assert_eq!(operator.released.lock().len(), count, "{run}");
        operator.wait_until_gone();

        let restore = cli.run("restore last --yes").succeeds();
        assert!(operator.manifests.iter().all(|it| cluster().is_alive(it)), "{restore}");
        assert_eq!(operator.buckets().len(), count, "{restore}");
    });
}

#[test]
fn kubectl_leaves_the_same_install_hanging() {
    let (operator, file, _) = random_install(0);
    cluster().cli().kubectl("delete -f - --wait=false").stdin(file).run().succeeds();
    // It is slower than kubectl, however busy this machine is.
    let _running = operator.run();
    eventually("a Bucket has lost its operator", || {
        !cluster().exists(&operator.manifests[5]) && operator.buckets().iter().any(is_going)
    });
}

#[test]
fn a_stage_that_does_not_end_holds_up_the_next_and_is_named() {
    let (operator, cli) = (Operator::install(), cluster().cli());
    operator.bucket(&operator.name, "photos");
    let delete = format!("delete ns {}", operator.name);
    let plan = cli.run(format!("{delete} --dry-run -o json")).succeeds();
    assert_eq!(["photos", &operator.name].map(|it| plan.step(it)["stage"].take()), [1, 2]);
    cli.run(format!("{delete} --dry-run")).says("STAGE").says("after bucket");

    cli.run(format!("{delete} --yes --timeout 1s"))
        .exits(1)
        .says("photos")
        .says("example.com/release")
        .says("stuck");
    assert!(operator.manifests.iter().all(|it| cluster().is_alive(it)));
    let _running = operator.run();
    cli.run(format!("{delete} --yes")).succeeds();
}

#[test]
fn a_circle_is_broken_and_named() {
    let operator = Operator::install();
    let owner = owner_reference(&cluster().get(&operator.manifests[5]));
    let bucket = operator.bucket(&operator.name, "photos");
    let bucket = cluster().patch(&bucket, json!({"metadata": {"ownerReferences": [owner]}}));
    let (file, _running) = (as_file(&[operator.manifests[5].clone(), bucket]), operator.run());
    let run = cluster().cli().command("delete -f - --yes").stdin(file).run();
    run.succeeds().says("does not wait for deployment.apps/manager, which waits for it");
}

#[test]
fn a_plan_that_removes_a_controller_and_leaves_its_objects_says_so() {
    let operator = Operator::install();
    operator.bucket(&cluster().namespace("user"), "photos");
    let plan = cluster().cli().run(format!("delete deploy manager -n {} --dry-run", operator.name));
    plan.succeeds().says("/photos with no controller");
}

#[test]
fn appliers_owners_and_webhooks_go_first() {
    let (operator, proxy) = (Operator::install(), Proxy::start(cluster()));
    let (ns, flux) = (&operator.name, "kustomize.toolkit.fluxcd.io/v1");
    cluster().install_crds([crd(flux, "Kustomization", "kustomizations", "Namespaced")]);
    let hook = json!({"webhooks": [{
        "name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"name": "manager", "namespace": ns}},
    }]});
    let owned_by = |owner| json!({"metadata": {"ownerReferences": [owner_reference(owner)]}});
    let one = cluster().create(&config_map(ns, "one"));
    let other = cluster().create(&merged(config_map(ns, "other"), owned_by(&one)));
    let file = [
        operator.manifests[6].clone(),
        cluster().create(&object(
            "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration",
            "",
            ns,
            hook,
        )),
        cluster().create(&object(&format!("{flux} Kustomization"), ns, "apps", json!({}))),
        other,
        one,
    ];
    let cli = proxy.cli();
    cli.write("all.yaml", as_file(&file));
    let refusal = proxy.on(When::delete("kustomizations"), Fault::status(403));
    cli.run("delete -f all.yaml --yes").exits(1).says("after configmap/one").says("which failed");
    assert!(file.iter().all(|it| cluster().is_alive(it)));
    refusal.lift();

    proxy.forget_requests();
    cli.run("delete -f all.yaml --yes").succeeds();
    let sent = proxy.requests(When::write());
    let turn =
        |at: usize| sent.iter().position(|it| it.path.ends_with(&format!("s/{}", name(&file[at]))));
    assert!(turn(2) == Some(0) && turn(1) < turn(0), "{sent:?}");
}

#[test]
fn nothing_goes_ahead_of_a_namespace_that_may_not_be_deleted() {
    let (operator, proxy) = (Operator::install(), Proxy::start(cluster()));
    let bucket = operator.bucket(&operator.name, "photos");
    proxy.on(When::delete("namespaces"), Fault::status(403));
    proxy.cli().run(format!("delete ns {} --yes", operator.name)).exits(1).says("403");
    assert!(cluster().is_alive(&bucket));
}

#[test]
fn a_namespace_waits_for_its_buckets_though_it_takes_something_else_that_is_held() {
    let (operator, cli) = (Operator::install(), cluster().cli());
    let mut role = cluster().get(&operator.manifests[3]);
    role["rules"].as_array_mut().unwrap().push(e2e::rule("update", "", "services"));
    cluster().patch(&operator.manifests[3], json!({"rules": role["rules"]}));
    let held = json!({"metadata": {"finalizers": ["example.com/balancer"]}});
    cluster().patch(&operator.manifests[6], held);
    cluster().patch(&operator.manifests[6], json!({"spec": {"selector": cluster().get(&operator.manifests[5])["spec"]["template"]["metadata"]["labels"]}}));
    operator.bucket(&operator.name, "photos");
    let plan = cli.run(format!("delete ns {} --dry-run -o json", operator.name)).succeeds();
    assert_eq!(plan.steps("planned").len(), 2, "{plan}");
    assert_eq!(["photos", &operator.name].map(|it| plan.step(it)["stage"].take()), [1, 2]);
}

#[test]
fn what_goes_ahead_of_a_definition_orphans_as_it_would_have() {
    let (operator, ns) = (Operator::install(), cluster().namespace("user"));
    let orphaning = json!({"metadata": {"finalizers": ["orphan", FINALIZER]}});
    let bucket = cluster().patch(&operator.bucket(&ns, "photos"), orphaning);
    let owned = json!({"metadata": {"ownerReferences": [owner_reference(&bucket)]}});
    let index = cluster().create(&merged(config_map(&ns, "index"), owned));
    let (file, proxy) = (as_file(&operator.manifests[1..]), Proxy::start(cluster()));
    let _running = operator.run();
    proxy.cli().command("delete -f - --yes").stdin(file).run().succeeds();
    assert_eq!(proxy.wait_for(When::delete("buckets")).json()["propagationPolicy"], "Orphan");
    assert!(cluster().is_alive(&index));
}

#[test]
fn an_aggregated_role_goes_before_its_parts() {
    let name = e2e::unique("role");
    let role = |suffix, rest| {
        object("rbac.authorization.k8s.io/v1 ClusterRole", "", &format!("{name}-{suffix}"), rest)
    };
    let gathers =
        json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"of": name}}]}});
    let roles =
        [role("part", json!({"metadata": {"labels": {"of": name}}})), role("whole", gathers)];
    let file = as_file(&cluster().create_all(roles));
    let plan =
        cluster().cli().command("delete -f - --dry-run -o json").stdin(file).run().succeeds();
    assert_eq!(
        ["whole", "part"].map(|it| plan.step(&format!("{name}-{it}"))["stage"].take()),
        [1, 2]
    );
}
