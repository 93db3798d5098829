//! How much is deleted, how fast, and how long the run waits.

use std::time::Duration;

use e2e::{Fault, Proxy, Signal, When, eventually};

use crate::command_line::litter::{Litter, VOLUMES};

#[test]
fn a_plan_above_max_deletes_changes_nothing() {
    let litter = Litter::new(3);
    let cli = litter.cluster.cli();
    for flags in ["--max-deletes 2 --yes", "--max-deletes 0 --yes", "--max-deletes 2 --dry-run"] {
        cli.run(litter.policy(flags)).exits(1).stderr_has("--max-deletes");
    }
    litter.assert_untouched();
    cli.run(litter.policy("--max-deletes 3 --yes")).succeeds();
    litter.assert_cleaned();
}

#[test]
fn what_a_filter_keeps_does_not_count_towards_max_deletes() {
    let litter = Litter::new(2);
    let flags = format!("--max-deletes 1 --exclude pv/{} --yes", litter.name(0));
    litter.cluster.cli().run(litter.policy(flags)).succeeds();
    litter.assert_left([0]);
}

#[test]
fn the_run_waits_until_the_volume_is_gone() {
    let litter = Litter::new(1);
    litter.hold(0);
    let mut run = litter.cluster.cli().spawn(litter.policy("--yes --timeout 0 -o json"));
    run.wait_until("it is terminating", |_| !litter.cluster.is_alive(&litter.stale[0]));
    assert!(run.is_running());
    litter.release(0);
    run.wait().succeeds().has_steps("done", litter.names());
}

#[test]
fn a_timeout_is_a_failure_that_names_the_finalizer() {
    let litter = Litter::new(2);
    litter.hold(0);
    let run = litter.cluster.cli().run(litter.policy("--yes --timeout 2s -o json")).exits(1);
    let run = run.has_steps("terminating", [litter.name(0)]).has_steps("done", [litter.name(1)]);
    assert_eq!(run.step(litter.name(0))["finalizers"][0], "example.com/hold", "{run}");
}

#[test]
fn without_waiting_a_held_volume_is_terminating_and_is_not_deleted_twice() {
    let litter = Litter::new(1);
    litter.hold(0);
    let proxy = Proxy::start(litter.cluster);
    for _ in 0..2 {
        let run = proxy.cli().run(litter.policy("--yes --wait=false -o json"));
        run.succeeds().has_steps("terminating", litter.names());
    }
    assert_eq!(proxy.count(When::delete(VOLUMES)), 1);
}

#[test]
fn a_signal_while_waiting_is_never_exit_0() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let litter = Litter::new(1);
        litter.hold(0);
        let mut run = litter.cluster.cli().spawn(litter.policy("--yes -o json"));
        run.wait_until("it is terminating", |_| !litter.cluster.is_alive(&litter.stale[0]));
        run.stop(signal).exits(code).has_steps("terminating", litter.names());
    }
}

#[test]
fn concurrency_is_used_and_not_passed() {
    for concurrency in [1, 4] {
        let litter = Litter::new(9);
        let proxy = Proxy::start(litter.cluster);
        let gate = proxy.on(When::delete(VOLUMES), Fault::hang());
        proxy.on(When::delete(VOLUMES), Fault::delay(Duration::from_millis(20)));
        let run = proxy.cli().spawn(litter.policy(format!("--yes --concurrency {concurrency}")));
        eventually("that many are in flight", || gate.hits() >= concurrency);
        gate.lift();
        run.wait().succeeds();
        assert_eq!(proxy.most_writes_in_flight(), concurrency);
        litter.assert_cleaned();
    }
}

#[test]
fn qps_spreads_the_requests() {
    let litter = Litter::new(16);
    let proxy = Proxy::start(litter.cluster);
    proxy.cli().run(litter.policy("--yes --qps 8")).succeeds();

    // Two seconds' worth, of which the first may come as a burst.
    let requests = proxy.requests(When::any());
    assert!(requests[requests.len() - 1].time - requests[0].time >= Duration::from_secs(1));
    litter.assert_cleaned();
}
